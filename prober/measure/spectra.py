"""Short-time spectra. Frame `k` is centred on sample `k * hop`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from prober.audio.sound import RATE_HZ, Array


@dataclass(frozen=True)
class Frames:
    """A transform scaled so that a frame's powers add up to the signal's mean square there.

    scipy's ShortTimeFFT loops over frames in Python, which is too slow to listen with.
    """

    size: int
    hop: int

    @property
    def per_s(self) -> float:
        return RATE_HZ / self.hop

    @cached_property
    def frequencies_hz(self) -> Array:
        return np.asarray(fft.rfftfreq(self.size, 1 / RATE_HZ))

    @cached_property
    def _window(self) -> Array:
        hann = np.hanning(self.size + 1)[:-1]
        return np.asarray(hann * np.sqrt(2 / self.size / np.sum(hann**2)), np.float32)

    def band(self, low_hz: float, high_hz: float) -> slice:
        return slice(*np.searchsorted(self.frequencies_hz, (low_hz, high_hz)))

    def forward(self, samples: Array) -> Array:
        """As (frames, bins)."""
        padded = np.pad(samples.astype(np.float32), self.size // 2)
        pieces = np.lib.stride_tricks.sliding_window_view(padded, self.size)[:: self.hop]
        return np.asarray(fft.rfft(pieces * self._window))

    def inverse(self, spectra: Array, n_samples: int) -> Array:
        pieces = (fft.irfft(spectra, self.size) * self._window).reshape(len(spectra), -1, self.hop)
        squares = (self._window**2).reshape(-1, self.hop)
        total = np.zeros((len(spectra) + len(squares), self.hop), np.float32)
        weight = np.zeros_like(total)
        for part, square in enumerate(squares):
            total[part : part + len(spectra)] += pieces[:, part]
            weight[part : part + len(spectra)] += square
        kept = slice(self.size // 2, self.size // 2 + n_samples)
        return np.asarray(total.ravel()[kept] / weight.ravel()[kept])


# 32 ms parts the harmonics of a voice and still follows its syllables.
SPEECH = Frames(512, 128)


def power(spectra: Array) -> Array:
    return np.asarray(spectra.real**2 + spectra.imag**2)


def smooth(values: Array, n_frames: int, n_bins: int) -> Array:
    return np.asarray(ndimage.uniform_filter(values, (n_frames, n_bins), mode="nearest"))


def smooth_power(powers: Array, n_frames: int, n_bins: int) -> Array:
    """As `smooth`, and above zero: running sums leave rounding errors of either sign."""
    return np.asarray(np.maximum(smooth(powers, n_frames, n_bins), 1e-18))
