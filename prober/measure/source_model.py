"""The fitted model of who is sounding in each 16 ms of a residual.

It is a temporal convolutional network (Bai, Kolter and Koltun, 2018) on `sound_features`, which
sees two seconds to each side. `benchmarks/fit_sources.py` fits it to synthetic voices and sounds in
statistical rooms, with the microphone beside the subject and far from it.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prober.audio.sound import Array

FILE = Path(__file__).with_name("source_model.npz")
DILATIONS = (1, 2, 4, 8, 16, 32, 64, 1)  # in frames

# The columns of its output. Each is the log-odds that, in a frame:
SUBJECT = 0  # sound leaves the subject's place
STRANGER = 1  # sound leaves a place that is not known. Until its place is, that is the subject too.
MASKED = 2  # the background is louder than all else, or it and strangers are than a known subject
VOICE = 3  # what leaves the subject, or else a stranger, is a voice and no tone or noise
N_OUTPUTS = 4


def with_neighbours(hidden: Array, dilation: int) -> Array:
    """Turns (..., frames, n) into (..., frames, 3 n), with the frames that far before and after."""
    before, after = np.zeros_like(hidden), np.zeros_like(hidden)
    before[..., dilation:, :] = hidden[..., :-dilation, :]
    after[..., :-dilation, :] = hidden[..., dilation:, :]
    return np.concatenate([before, hidden, after], axis=-1)


@dataclass(frozen=True)
class SourceModel:
    """The fitted numbers. The names of the fields are the keys of `FILE`."""

    input_weights: Array  # (features, n)
    input_offsets: Array  # (n,)
    kernels: Array  # (layers, 3 n, n)
    kernel_offsets: Array  # (layers, n)
    mixers: Array  # (layers, n, n)
    output_weights: Array  # (n, outputs)
    output_offsets: Array  # (outputs,)

    def log_odds(self, columns: Array) -> Array:
        """Turns (frames, features) into (frames, `N_OUTPUTS`)."""
        hidden = columns @ self.input_weights + self.input_offsets
        for layer, dilation in enumerate(DILATIONS):
            taps = with_neighbours(hidden, dilation)
            active = np.maximum(taps @ self.kernels[layer] + self.kernel_offsets[layer], 0)
            hidden = hidden + active @ self.mixers[layer]
        return np.asarray(hidden @ self.output_weights + self.output_offsets)


@functools.cache
def fitted() -> SourceModel:
    """Loads the model that ships with the package."""
    with np.load(FILE) as arrays:
        return SourceModel(**arrays)
