"""Room acoustic figures from an impulse response, and the weightings of a sound level meter.

T20, T30 and C50 are after ISO 3382, with the decay curve from backward integration (Schroeder,
1965). Where that integral is truncated is this project's own heuristic. It needs a response that
ends in noise, and gives no reverberation time where the decay sinks into that noise too early.
The A and C weightings are those of IEC 61672.
"""

from typing import Literal

import numpy as np
from scipy import signal

from prober.audio.levels import moving_power, power_db
from prober.audio.sound import RATE_HZ, Array, Samples16k
from prober.measure import impulse_response
from prober.measure.conditions import Acoustics, Decay

Weighting = Literal["A", "C", "Z"]

OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000)
_OCTAVE_FILTER_ORDER = 3
_EARLY_S = 0.05  # C50 is the energy before this over the energy after it
_FIT_START_DB = 5  # the fit starts this far down the decay curve, past the direct sound
_MIN_FIT_S = 0.01  # a shorter stretch of the decay curve gives no slope
_NOISE_MARGIN_DB = 10  # the end of a fitted decay must lie this far above the noise
_NOISE_TAIL_PARTS = 5  # the noise is measured in the last fifth of the response
_ENVELOPE_S = 0.02  # the window of the level that is compared with the noise
_TRUNCATION_OVER_NOISE = 1.5  # the integral ends where the power falls to this times the noise
_C_POLES_HZ = (20.6, 12194.0)
_A_POLES_HZ = (107.7, 737.9)  # A has these besides those of C


def reverberation_time_s(band: Samples16k, range_db: float) -> float | None:
    """Return the time for a decay by 60 dB, or None if the noise hides too much of the decay.

    Args:
        band: One band of an impulse response, from its direct sound on. It must end in noise.
        range_db: How much of the decay curve is fitted: 20 for T20, and 30 for T30.
    """
    noise = float(np.mean(band[-len(band) // _NOISE_TAIL_PARTS :] ** 2))
    level = moving_power(band, _ENVELOPE_S)
    if power_db(level.max()) - power_db(noise) < _FIT_START_DB + range_db + _NOISE_MARGIN_DB:
        return None
    peak = int(level.argmax())
    end = peak + int(np.argmax(level[peak:] < _TRUNCATION_OVER_NOISE * noise))
    remaining = np.cumsum((band[:end] ** 2 - noise)[::-1])[::-1]
    if not len(remaining) or remaining[0] <= 0:
        return None
    decay_db = 10 * np.log10(np.maximum(remaining / remaining[0], 1e-12))
    fit_start = np.argmax(decay_db <= -_FIT_START_DB)
    fit_stop = np.argmax(decay_db <= -_FIT_START_DB - range_db)
    fitted = np.arange(fit_start, fit_stop)
    if len(fitted) < _MIN_FIT_S * RATE_HZ:
        return None
    slope_db_per_s = np.polyfit(fitted / RATE_HZ, decay_db[fitted], 1)[0]
    return round(float(-60 / slope_db_per_s), 2)


def _energy_ratio_db(upper: Array, lower: Array) -> float:
    return round(power_db(float(np.sum(upper**2))) - power_db(float(np.sum(lower**2))), 1)


def describe(response: Samples16k) -> Acoustics:
    """Return the room's figures from an impulse response that has not been denoised."""
    start = impulse_response.direct_sound_index(response)
    decays = []
    for octave_hz in OCTAVES_HZ:
        edges_hz = (octave_hz / np.sqrt(2), octave_hz * np.sqrt(2))
        sos = signal.butter(_OCTAVE_FILTER_ORDER, edges_hz, "bandpass", fs=RATE_HZ, output="sos")
        band = signal.sosfilt(sos, response)[start:]
        t20_s = reverberation_time_s(band, 20)
        t30_s = reverberation_time_s(band, 30)
        decays.append(Decay(octave_hz=octave_hz, t20_s=t20_s, t30_s=t30_s))
    denoised = impulse_response.denoise(response)
    n_early = start + round(_EARLY_S * RATE_HZ)
    return Acoustics(
        decays=decays,
        c50_db=_energy_ratio_db(denoised[:n_early], denoised[n_early:]),
        direct_to_reverberant_db=_energy_ratio_db(*impulse_response.split(denoised)),
    )


def weights(frequencies_hz: Array, weighting: Weighting) -> Array:
    """Return a meter's weighting at each frequency, as a factor on power that is 1 at 1 kHz."""
    f2 = np.r_[frequencies_hz, 1000.0] ** 2
    curve = np.ones(len(f2))
    if weighting in ("A", "C"):
        low_hz, high_hz = _C_POLES_HZ
        curve *= (f2 / (f2 + low_hz**2) / (f2 + high_hz**2)) ** 2
    if weighting == "A":
        low_hz, high_hz = _A_POLES_HZ
        curve *= f2**2 / (f2 + low_hz**2) / (f2 + high_hz**2)
    return np.asarray(curve[:-1] / curve[-1])
