"""What a response and a noise floor say about a room (after ISO 3382 and IEC 61672)."""

from typing import Literal

import numpy as np
from scipy import signal

from prober.audio.levels import moving_power, power_db
from prober.audio.sound import RATE_HZ, Array
from prober.files import Stored
from prober.measure import impulse_response as responses

Weighting = Literal["A", "C", "Z"]

OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000)
_NOISE_MARGIN_DB = 10  # the end of a fitted decay must lie this far above the noise


class Decay(Stored):
    """Reverberation times of one octave. None where the decay sinks into noise too early."""

    octave_hz: int
    t20_s: float | None
    t30_s: float | None


class Acoustics(Stored):
    decays: list[Decay]
    c50_db: float
    direct_to_reverberant_db: float

    @property
    def reverberation_s(self) -> float | None:
        """The mean of the 500 Hz and 1 kHz octaves."""
        middle = [decay.t30_s or decay.t20_s for decay in self.decays if decay.octave_hz in (500, 1000)]
        known = [time_s for time_s in middle if time_s]
        return sum(known) / len(known) if known else None


def reverberation_time_s(band: Array, range_db: float) -> float | None:
    """Schroeder's backward integral of a response that starts at its direct sound and ends in noise."""
    noise = float(np.mean(band[-len(band) // 5 :] ** 2))
    level = moving_power(band, 0.02)
    if power_db(level.max()) - power_db(noise) < 5 + range_db + _NOISE_MARGIN_DB:
        return None
    top = int(level.argmax())
    end = top + int(np.argmax(level[top:] < 1.5 * noise))
    remaining = np.cumsum((band[:end] ** 2 - noise)[::-1])[::-1]
    if not len(remaining) or remaining[0] <= 0:
        return None
    decay_db = 10 * np.log10(np.maximum(remaining / remaining[0], 1e-12))
    fitted = np.arange(np.argmax(decay_db <= -5), np.argmax(decay_db <= -5 - range_db))
    if len(fitted) < 0.01 * RATE_HZ:
        return None
    return round(float(-60 / np.polyfit(fitted / RATE_HZ, decay_db[fitted], 1)[0]), 2)


def _ratio_db(upper: Array, lower: Array) -> float:
    return round(power_db(float(np.sum(upper**2))) - power_db(float(np.sum(lower**2))), 1)


def describe(response: Array) -> Acoustics:
    """`response` must still end in its noise."""
    start = responses.direct_sound_index(response)
    decays = []
    for octave_hz in OCTAVES_HZ:
        edges_hz = (octave_hz / np.sqrt(2), octave_hz * np.sqrt(2))
        band = signal.sosfilt(signal.butter(3, edges_hz, "bandpass", fs=RATE_HZ, output="sos"), response)[start:]
        t20_s, t30_s = (reverberation_time_s(band, range_db) for range_db in (20, 30))
        decays.append(Decay(octave_hz=octave_hz, t20_s=t20_s, t30_s=t30_s))
    clean, early = responses.denoise(response), start + round(0.05 * RATE_HZ)
    return Acoustics(
        decays=decays,
        c50_db=_ratio_db(clean[:early], clean[early:]),
        direct_to_reverberant_db=_ratio_db(*responses.split(clean)),
    )


def weights(frequencies_hz: Array, weighting: Weighting) -> Array:
    """A sound level meter's curve, as a factor on power that is 1 at 1 kHz."""
    f2 = np.r_[frequencies_hz, 1000.0] ** 2
    curve = np.ones(len(f2))
    if weighting in ("A", "C"):
        curve *= (f2 / (f2 + 20.6**2) / (f2 + 12194**2)) ** 2
    if weighting == "A":
        curve *= f2**2 / (f2 + 107.7**2) / (f2 + 737.9**2)
    return np.asarray(curve[:-1] / curve[-1])
