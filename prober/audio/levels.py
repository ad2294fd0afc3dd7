"""Decibels, envelopes, and the support of a sound.

A sound's support is its active region: where its centred 20 ms RMS envelope reaches 5 % of that
envelope's peak. That is the test protocol's definition, and no word boundary. Levels in dBFS are
against an RMS of 1, so a full-scale sine has −3 dBFS.
"""

import numpy as np
from scipy import ndimage

from prober.audio.sound import RATE_HZ, Array, Samples16k, Span

ENVELOPE_S = 0.02
SUPPORT_FRACTION = 0.05  # of the envelope's peak, in amplitude
PEAK_LIMIT_DBFS = -1.0  # leaves room for peaks between samples
SILENCE_POWER = 1e-20  # keeps the logarithm of digital silence finite


def power_db(power: float) -> float:
    return float(10 * np.log10(power + SILENCE_POWER))


def amplitude_db(amplitude: float) -> float:
    return power_db(float(amplitude) ** 2)


def amplitude_of(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def power_of(level_db: float) -> float:
    return float(10 ** (level_db / 10))


def rms_dbfs(samples: Array) -> float:
    return power_db(float(np.mean(np.square(samples, dtype=np.float64))))


def moving_power(samples: Samples16k, window_s: float) -> Array:
    """Returns the mean square in a window centred on each sample, with silence around the ends."""
    squares = np.square(samples, dtype=np.float64)
    means = ndimage.uniform_filter1d(squares, round(window_s * RATE_HZ), mode="constant")
    return np.asarray(means.clip(0))


def support(samples: Samples16k) -> Array:
    """Returns a boolean for each sample: whether it is in the sound's support."""
    power = moving_power(samples, ENVELOPE_S)
    return np.asarray(power >= SUPPORT_FRACTION**2 * power.max())


def support_span(samples: Samples16k) -> Span:
    """Returns the first to the last moment of support, which may lie just outside the samples."""
    n_pad = round(ENVELOPE_S * RATE_HZ)
    inside = np.flatnonzero(support(np.pad(samples, n_pad))) - n_pad
    return Span(int(inside[0]) / RATE_HZ, int(inside[-1] + 1) / RATE_HZ)


def runs(mask: Array, bridge: int = 0) -> list[tuple[int, int]]:
    """Returns the (start, stop) of each stretch of True, joining those at most `bridge` apart."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0))
    starts, stops = edges[::2], edges[1::2]
    if not len(starts):
        return []
    apart = starts[1:] - stops[:-1] > bridge
    starts = starts[np.r_[True, apart]]
    stops = stops[np.r_[apart, True]]
    return list(zip(starts.tolist(), stops.tolist(), strict=True))
