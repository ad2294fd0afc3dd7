"""What the way from the subject to the microphone does to a voice, estimated from the calibrated response.

The echo follows the statistical model of Habets, Gannot and Cohen (2009): in each band, reverberant power
decays exponentially and is fed by the direct sound.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio.sound import Array
from prober.measure.impulse_response import direct_sound_index
from prober.measure.spectra import STFT_16MS, power

_EARLY_FRAMES = 3  # reflections within 12 ms cannot be told from the direct sound
_DECAY_FRAMES = (8, 45)  # the decay is read 30 to 180 ms after that, where it meets the ends of words
_DECAY_LIMITS = (0.72, 0.99)  # reverberation times of 0.17 and 5.5 s
_RESPONSE_BAND_HZ = (120, 6000)  # outside it, the response is that of our loudspeaker's limits
_MAX_POWER_GAIN = 100.0
_SMEAR_S = 0.015  # the error that early reflections add to an edge when they carry all of the sound


@dataclass(frozen=True)
class ReverbModel:
    """For each bin of `STFT_16MS`."""

    decay: Array  # the share of reverberant power that is left a frame later
    late_to_early: Array
    magnitude_response: Array  # the power gain by octave, against its median
    compression_db: float = 0.0  # the most by which the microphone may raise soft sound against loud

    @classmethod
    def of(cls, response: Array, compression_db: float = 0.0) -> "ReverbModel":
        padded = np.pad(response, (0, STFT_16MS.hop * (_EARLY_FRAMES + _DECAY_FRAMES[1])))
        energy = power(STFT_16MS.forward(padded)).astype(np.float64)
        smoothed = ndimage.uniform_filter1d(energy, 17, axis=1, mode="nearest").clip(1e-30)
        remaining = np.cumsum(smoothed[::-1], axis=0)[::-1]
        late = direct_sound_index(response) // STFT_16MS.hop + _EARLY_FRAMES
        first, last = (late + n_frames for n_frames in _DECAY_FRAMES)
        decay = (remaining[last] / remaining[first]) ** (1 / (last - first))
        gain = energy.sum(axis=0)
        centres_hz = STFT_16MS.frequencies_hz.clip(*_RESPONSE_BAND_HZ)
        magnitude_response = np.array([gain[STFT_16MS.band(hz / 1.4, min(hz * 1.4, 7000))].mean() for hz in centres_hz])
        return cls(
            decay.clip(*_DECAY_LIMITS),
            remaining[late] / (remaining[0] - remaining[late]),
            (magnitude_response / np.median(magnitude_response)).clip(1 / _MAX_POWER_GAIN, _MAX_POWER_GAIN),
            compression_db,
        )

    @classmethod
    def of_cable(cls) -> "ReverbModel":
        ones = np.ones(len(STFT_16MS.frequencies_hz))
        return cls(_DECAY_LIMITS[0] * ones, 0 * ones, ones)

    def direct_share(self, speech_powers: Array) -> float:
        """Of the power of a voice that is given in `STFT_32MS` frames."""
        spectrum = speech_powers.sum(axis=0)[::2]
        return float(np.sum(spectrum / (1 + self.late_to_early)) / spectrum.sum())

    @staticmethod
    def smear_s(direct_share: float) -> float:
        return _SMEAR_S * (1 - direct_share)

    def reverberation(self, powers: Array, factors: tuple[float, ...]) -> Array:
        """The part of `STFT_16MS` powers that earlier frames explain, as (factors, frames, bins).

        Each factor is how many times as live as calibrated the room is taken to be.
        """
        feeds = np.minimum(np.outer(factors, (1 - self.decay) * self.late_to_early), 1 / _EARLY_FRAMES)
        feeds, decay = feeds.astype(np.float32), self.decay.astype(np.float32)
        late = np.zeros((len(powers), *feeds.shape), np.float32)
        for frame in range(_EARLY_FRAMES, len(powers)):
            fresh = powers[frame - _EARLY_FRAMES] - late[frame - _EARLY_FRAMES]
            late[frame] = decay * late[frame - 1] + feeds * fresh
        return np.asarray(late.clip(0).transpose(1, 0, 2))
