"""Least squares on a residual, weighted so that double talk steers nothing.

Each cell of time and frequency counts by the inverse of the residual's power there. Where the subject speaks the
residual is loud, and so those cells count for little. This is iteratively reweighted least squares, for a near end
that is Gaussian with a variance that changes from cell to cell.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from prober.audio.levels import SILENCE_POWER
from prober.audio.sound import Array
from prober.measure.spectra import TIGHT_STFT, power, smooth_power

_LEAST_OF_USUAL = 0.3  # of the mean residual echo; at this, good gear loses under 0.5 dB of cancelling
_BEST_RESIDUAL = 1e-4  # of the echo's power: no cell is trusted to be fitted better than this

Operator = Callable[[Array], Array]


class Weighting:
    """The inverse covariance of a residual, estimated from 16 kHz samples of it and of the echo."""

    def __init__(self, residual: Array, echo: Array) -> None:
        powers, echo_powers = (power(TIGHT_STFT.forward(x)) for x in (residual, echo))
        # A microphone's gate leaves no residual at all if the echo is taken to be none. Against that, quiet cells
        # count for no more than those with a little of the usual residual echo.
        echo_level = echo_powers.sum(axis=1) + SILENCE_POWER
        loud = echo_level >= echo_level.mean()
        usual_ratio = min(float(np.quantile(powers.sum(axis=1)[loud] / echo_level[loud], 0.25)), 1.0)
        powers += _BEST_RESIDUAL * echo_powers + _LEAST_OF_USUAL * usual_ratio * echo_powers.mean(axis=0)
        self.cells: Array = 1 / smooth_power(powers + 1e-8 * powers.mean(), 3, 5)

    def __call__(self, samples: Array) -> Array:
        return TIGHT_STFT.inverse(TIGHT_STFT.forward(samples) * self.cells, len(samples))


def solve(normal: Operator, gradient: Array, precondition: Operator, n_iterations: int) -> Array:
    """Some steps of preconditioned conjugate gradients towards `normal(x) = gradient`, for a real array `x`."""

    def flat(operator: Operator) -> LinearOperator:
        shape = (gradient.size, gradient.size)
        return LinearOperator(shape, lambda x: operator(x.reshape(gradient.shape)).ravel(), dtype=gradient.dtype)

    solution, _ = cg(flat(normal), gradient.ravel(), M=flat(precondition), maxiter=n_iterations)
    return np.asarray(solution.reshape(gradient.shape))
