"""The statistical model of speech that ends in a decaying room. `benchmarks/fit_timing.py` fits its numbers.

It is a change-point model. The log posterior that the speech's support ends in frame t, in the manner m, is

    a_m(t) + the sum of b(u) over all later frames u

up to a constant. `a` is the evidence of an edge at t: of a cut, of a fade's end or of a natural one. `b` is the
evidence that a frame holds only the room's decay and noise. Both are a regression, with one hidden layer, on the means
of the decay evidence in windows around the frame, fitted by maximum likelihood. The same regression gives the log-odds
that a frame has support at all.
"""

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from prober.audio.sound import Array

FILE = Path(__file__).with_name("timing_model.npz")
MANNERS = ("cut", "fade", "natural")
AT_THE_END, SILENCE, SUPPORT, N_OUTPUTS = slice(0, 3), 3, 4, 5  # the outputs: `a`, `b`, and the log-odds of support
# In frames of 4 ms. The nearest place a cut, and the furthest tell a fade from the end of a sentence.
_WINDOW_EDGES = (-120, -70, -35, -16, -8, -4, -2, 0, 2, 4, 8, 16, 35, 70)
N_BEFORE, N_AFTER = -_WINDOW_EDGES[0], _WINDOW_EDGES[-1]
_DB_PER_UNIT = 10.0


def window_means(columns_db: Array) -> Array:
    """From (..., frames, columns) to (..., frames, windows * columns), less the frames that are only context."""
    n_frames = columns_db.shape[-2] - N_BEFORE - N_AFTER
    scaled = (columns_db - columns_db[..., :1, :]) / _DB_PER_UNIT  # so that the sums stay small
    sums = np.cumsum(scaled, axis=-2) - scaled
    at_edges = [sums[..., N_BEFORE + edge :, :][..., :n_frames, :] for edge in _WINDOW_EDGES]
    means = [
        (later - earlier) / n_between + columns_db[..., :1, :] / _DB_PER_UNIT
        for (earlier, later), n_between in zip(
            itertools.pairwise(at_edges), np.diff(_WINDOW_EDGES).tolist(), strict=True
        )
    ]
    return np.concatenate(means, axis=-1)


@dataclass(frozen=True)
class TimingModel:
    hidden_weights: Array  # (inputs, hidden)
    hidden_offsets: Array
    output_weights: Array  # (hidden, outputs)
    output_offsets: Array
    # Each bound is the sum of an estimate's own signs of doubt, times these.
    ending_bound_factors: Array
    onset_bound_factors: Array

    def outputs(self, columns_db: Array, frames: range) -> Array:
        """(frames, outputs), from the decay evidence. Its first and last frames are continued."""
        context = columns_db.take(np.arange(frames.start - N_BEFORE, frames.stop + N_AFTER), axis=0, mode="clip")
        hidden = np.maximum(window_means(context) @ self.hidden_weights + self.hidden_offsets, 0)
        return np.asarray(hidden @ self.output_weights + self.output_offsets)


@functools.cache
def fitted() -> TimingModel:
    with np.load(FILE) as arrays:
        return TimingModel(**arrays)


def posterior(outputs: Array) -> Array:
    """(frames, manners): the probability that the support ends there and so, given that it ends in these frames."""
    silence = outputs[:, SILENCE].astype(np.float64)
    later = np.cumsum(silence[::-1])[::-1] - silence
    return np.asarray(special.softmax(outputs[:, AT_THE_END] + later[:, None]))
