"""Fast convolution of one fixed signal with many responses, and of one fixed response with many signals.

Both use overlap-save blocks, whose FFTs are computed together and so several times faster than one long FFT. Signals
are 16 kHz samples, and stay on their own time line: a response has its direct sound at `LEAD`.
"""

import numpy as np
from scipy import fft

from prober.audio.sound import Array

# The talker's direct sound is at this index of every response. Other loudspeakers may be 11 m nearer.
LEAD = 512
_BLOCKS_AT_ONCE = 4  # the FFT works on this many in one instruction


class Blocks:
    """The layout for `n_samples` and responses of up to `n_taps`. Spectra are (blocks, bins)."""

    def __init__(self, n_samples: int, n_taps: int) -> None:
        self._n_samples, self._n_taps = n_samples, n_taps
        self._n_blocks = _BLOCKS_AT_ONCE * max(round(n_samples / (3 * n_taps * _BLOCKS_AT_ONCE)), 1)
        self._hop = max(-(-n_samples // self._n_blocks), 1)
        self._n_fft = fft.next_fast_len(self._hop + n_taps, real=True)

    def _overlapping(self, samples: Array, n_before: int) -> Array:
        padded = np.zeros(self._n_blocks * self._hop + self._n_fft, np.float32)
        padded[n_before : n_before + len(samples)] = samples
        windows = np.lib.stride_tricks.sliding_window_view(padded, self._n_fft)
        return np.asarray(fft.rfft(windows[:: self._hop][: self._n_blocks]))

    def of_played(self, samples: Array) -> Array:
        return self._overlapping(samples, self._n_taps - LEAD)

    def of_response(self, response: Array) -> Array:
        """One row of bins, which holds for every block."""
        return np.asarray(fft.rfft(response.astype(np.float32), self._n_fft))

    def heard(self, product: Array) -> Array:
        """From the product of `of_played` and `of_response`."""
        kept = fft.irfft(product, self._n_fft)[:, self._n_taps : self._n_taps + self._hop]
        return np.asarray(kept.ravel()[: self._n_samples])

    def of_heard(self, samples: Array) -> Array:
        """The adjoint of `heard`."""
        rows = np.zeros((self._n_blocks, self._n_fft), np.float32)
        flat = np.pad(samples, (0, self._n_blocks * self._hop - len(samples)))
        rows[:, self._n_taps : self._n_taps + self._hop] = flat.reshape(self._n_blocks, -1)
        return np.asarray(fft.rfft(rows))

    def correlated_with_played(self, heard: Array, played: Array) -> Array:
        """One value for each tap, from `of_heard` and `of_played`."""
        return np.asarray(fft.irfft((heard * played.conj()).sum(axis=0), self._n_fft)[: self._n_taps])

    def correlated_with_response(self, heard: Array, response: Array) -> Array:
        """One value for each played sample, from 16 kHz samples as heard and `of_response`."""
        rows = fft.irfft(self._overlapping(heard, LEAD) * response.conj(), self._n_fft)
        return np.asarray(rows[:, : self._hop].ravel()[: self._n_samples])


def through(response: Array, samples: Array) -> Array:
    """`samples` as they arrive."""
    blocks = Blocks(len(samples), max(len(response), LEAD))
    return blocks.heard(blocks.of_played(samples) * blocks.of_response(response))
