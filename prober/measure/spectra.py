"""Short-time spectra of 16 kHz samples. Frame `k` is centred on sample `k * hop`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array

_SHORT_SUM = 9  # up to this many terms, adding shifted copies is faster than a running sum
_LOUD_SHARE, _LOUD_WITHIN_S = 1 / 30, 0.5  # of the loudest frame nearby. A fainter one may be reverberation.
_QUIETEST_DBFS = -100.0  # stands in for the floor of a line that has none


@dataclass(frozen=True)
class Stft:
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

    def loud_frames(self, level: Array) -> Array:
        """From each frame's power: whether it is within 15 dB of the loudest nearby, and so not mere reverberation."""
        return np.asarray(level >= _LOUD_SHARE * ndimage.maximum_filter1d(level, round(_LOUD_WITHIN_S * self.per_s)))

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


class TightStft(Stft):
    """A transform whose inverse is also its adjoint, as a least-squares fit needs. `hop` is half of `size`.

    The window is a sine, scaled so that white noise has its variance as the power of every bin.
    """

    @cached_property
    def _window(self) -> Array:
        return np.asarray(np.sin(np.pi * np.arange(self.size) / self.size) * np.sqrt(2 / self.size), np.float32)

    def forward(self, samples: Array) -> Array:
        return super().forward(np.pad(samples, (0, -len(samples) % self.hop)))

    def inverse(self, spectra: Array, n_samples: int) -> Array:
        pieces = fft.irfft(spectra, self.size) * (self._window * self.hop)
        return np.asarray((pieces[:-1, self.hop :] + pieces[1:, : self.hop]).ravel()[:n_samples])


STFT_32MS = Stft(512, 128)  # 32 ms parts the harmonics of a voice and still follows its syllables
STFT_16MS = Stft(256, 64)  # 16 ms holds a pitch period; a frame every 4 ms
TIGHT_STFT = TightStft(512, 256)


def power(spectra: Array) -> Array:
    return np.asarray(spectra.real**2 + spectra.imag**2)


def smooth(values: Array, n_frames: int, n_bins: int) -> Array:
    """The mean over that many frames and bins around each cell. The edges are continued."""
    for axis, count in enumerate((n_frames, n_bins)):
        if count > _SHORT_SUM:
            values = ndimage.uniform_filter1d(values, count, axis, mode="nearest")
        elif count > 1:
            padding = [(0, 0), (0, 0)]
            padding[axis] = (count // 2, (count - 1) // 2)
            rows = np.moveaxis(np.pad(values, padding, "edge"), axis, 0)
            total = rows[: values.shape[axis]] + rows[1 : 1 + values.shape[axis]]
            for shift in range(2, count):
                total += rows[shift : shift + values.shape[axis]]
            values = np.moveaxis(total, 0, axis) / count
    return values


def smooth_power(powers: Array, n_frames: int, n_bins: int) -> Array:
    """As `smooth`, and above zero: running sums leave rounding errors of either sign."""
    return np.asarray(np.maximum(smooth(powers, n_frames, n_bins), 1e-18))


def floor_spectrum(powers: Array) -> Array:
    """The steady noise in each bin of `STFT_32MS` powers, from the quietest moments of each band."""
    # For Gaussian noise, this quantile of this average lies 2 dB under the mean.
    quietest = np.quantile(smooth_power(powers, 15, 5)[::4], 0.1, axis=0) * levels.power_of(2.0)
    return np.asarray(np.maximum(quietest, levels.power_of(_QUIETEST_DBFS) / powers.shape[1]), np.float32)
