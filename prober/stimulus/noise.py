"""Seeded test noise: the loopback marker, and the periodic noise that measures a response."""

import functools

import numpy as np
from scipy import fft

from prober.audio.sound import DEVICE_RATE_HZ, Array, faded

MARKER_S = 0.5
PERIOD_S = 2.048  # longer than the decay of any room that people talk in, and a fast FFT size
CREST_DB = 14.0  # how far the peaks of these noises lie over their RMS
_RAMP_FRAMES = 480


def band_noise(duration_s: float, seed: int, low_hz: float, high_hz: float, slope: float) -> Array:
    """One period of unit-RMS noise whose power falls as frequency to the `slope`, inside a band."""
    n_frames = round(duration_s * DEVICE_RATE_HZ)
    frequency_hz = fft.rfftfreq(n_frames, 1 / DEVICE_RATE_HZ)
    magnitude = np.maximum(frequency_hz, 200) ** (-slope / 2) * (low_hz <= frequency_hz) * (frequency_hz <= high_hz)
    phase = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(frequency_hz))
    samples = fft.irfft(magnitude * np.exp(1j * phase), n_frames)
    return np.asarray(samples / samples.std(), np.float32)


def marker(seed: int, duration_s: float = MARKER_S) -> Array:
    """Noise that any loudspeaker can play. Each seed gives one that matches no other."""
    return faded(band_noise(duration_s, seed, 300, 7000, slope=0.5), _RAMP_FRAMES)


@functools.cache
def period() -> Array:
    """Pink noise that repeats without a seam, and fills the whole band of the analysis."""
    return band_noise(PERIOD_S, 0, 20, 7950, slope=1)


def periods(count: int) -> Array:
    return faded(np.tile(period(), count), _RAMP_FRAMES)
