"""Predicts the room's echo of a sound from that sound's own past, to tell fresh sound from decay.

The model is the statistical one of Habets, Gannot and Cohen (2009): in each band, reverberant power decays
exponentially and is fed by the direct sound.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio.sound import Array
from prober.measure.response import arrival
from prober.measure.spectra import Frames, power

FINE = Frames(256, 32)  # 16 ms holds a pitch period; a frame every 2 ms
_EARLY_FRAMES = 6  # reflections within 12 ms cannot be told from the direct sound
_DECAY_FRAMES = (15, 90)  # the decay is read 30 to 180 ms after that, where it meets the ends of words


@dataclass(frozen=True)
class Reverberation:
    """For each bin of `FINE`."""

    decay: Array  # the share of reverberant power that is left a frame later
    late_to_early: Array

    @classmethod
    def of(cls, response: Array) -> "Reverberation":
        padded = np.pad(response, (0, FINE.hop * (_EARLY_FRAMES + _DECAY_FRAMES[1])))
        energy = ndimage.uniform_filter1d(
            power(FINE.forward(padded)).astype(np.float64), 17, axis=1, mode="nearest"
        )
        remaining = np.cumsum(energy.clip(1e-30)[::-1], axis=0)[::-1]
        late = arrival(response) // FINE.hop + _EARLY_FRAMES
        first, last = (late + n_frames for n_frames in _DECAY_FRAMES)
        decay = (remaining[last] / remaining[first]) ** (1 / (last - first))
        return cls(decay.clip(0.85, 0.995), remaining[late] / (remaining[0] - remaining[late]))

    def echo(self, powers: Array) -> Array:
        """The part of each frame's power that earlier frames explain."""
        feed = np.minimum((1 - self.decay) * self.late_to_early, 1 / _EARLY_FRAMES)
        echo = np.zeros(powers.shape)
        for frame in range(_EARLY_FRAMES, len(powers)):
            fresh = powers[frame - _EARLY_FRAMES] - echo[frame - _EARLY_FRAMES]
            echo[frame] = self.decay * echo[frame - 1] + feed * fresh
        return echo.clip(0)
