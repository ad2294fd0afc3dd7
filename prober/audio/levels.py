"""Decibels, envelopes, and the support of a sound."""

import numpy as np
from scipy import ndimage

from prober.audio.sound import RATE_HZ, Array, Span

ENVELOPE_S = 0.02
SUPPORT_FRACTION = 0.05  # of the envelope's peak: the test protocol's definition of where a sound is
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


def moving_power(samples: Array, window_s: float) -> Array:
    """Centred mean square, with silence around the samples."""
    squares = np.square(samples, dtype=np.float64)
    return np.asarray(ndimage.uniform_filter1d(squares, round(window_s * RATE_HZ), mode="constant").clip(0))


def support(samples: Array) -> Array:
    """Mask of the samples whose 20 ms RMS envelope reaches 5 % of its peak."""
    power = moving_power(samples, ENVELOPE_S)
    return np.asarray(power >= SUPPORT_FRACTION**2 * power.max())


def support_span(samples: Array) -> Span:
    """From the first to the last moment of support, which may lie just outside the samples."""
    n_pad = round(ENVELOPE_S * RATE_HZ)
    inside = np.flatnonzero(support(np.pad(samples, n_pad))) - n_pad
    return Span(int(inside[0]) / RATE_HZ, int(inside[-1] + 1) / RATE_HZ)


def runs(mask: Array, bridge: int = 0) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch of True, joining those at most `bridge` apart."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0))
    starts, stops = edges[::2], edges[1::2]
    if not len(starts):
        return []
    apart = starts[1:] - stops[:-1] > bridge
    return list(zip(starts[np.r_[True, apart]].tolist(), stops[np.r_[apart, True]].tolist(), strict=True))
