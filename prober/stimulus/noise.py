"""Seeded test noise: the loopback marker, and the periodic noise that measures a response."""

import functools

import numpy as np
from scipy import fft

from prober.audio.sound import DEVICE_RATE_HZ, Samples48k, faded

MARKER_S = 0.5
PERIOD_S = 2.048  # longer than the decay of any room that people talk in, and a fast FFT size
CREST_DB = 14.0  # how far the peaks of these noises lie over their RMS
_RAMP_FRAMES = 480  # 10 ms
_FLAT_BELOW_HZ = 200


def band_noise(
    duration_s: float, seed: int, low_hz: float, high_hz: float, slope: float
) -> Samples48k:
    """Returns one period of band-limited noise with unit RMS, as a multisine with random phases.

    Args:
        slope: Above 200 Hz, power falls as 1 / f**slope: 0 is white, 1 pink and 2 brown.
    """
    n_frames = round(duration_s * DEVICE_RATE_HZ)
    frequency_hz = fft.rfftfreq(n_frames, 1 / DEVICE_RATE_HZ)
    in_band = (low_hz <= frequency_hz) & (frequency_hz <= high_hz)
    magnitude = np.where(in_band, np.maximum(frequency_hz, _FLAT_BELOW_HZ) ** (-slope / 2), 0)
    phase = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(frequency_hz))
    samples = fft.irfft(magnitude * np.exp(1j * phase), n_frames)
    return np.asarray(samples / samples.std(), np.float32)


def marker(seed: int, duration_s: float = MARKER_S) -> Samples48k:
    """Returns a burst of noise that any loudspeaker can play. No two seeds' bursts match."""
    return faded(band_noise(duration_s, seed, 300, 7000, slope=0.5), _RAMP_FRAMES)


@functools.cache
def period() -> Samples48k:
    """Returns pink noise that repeats without a seam, and fills the whole band of the analysis."""
    return band_noise(PERIOD_S, 0, 20, 7950, slope=1)


def periods(count: int) -> Samples48k:
    """Returns that many periods in a row, faded in and out."""
    return faded(np.tile(period(), count), _RAMP_FRAMES)
