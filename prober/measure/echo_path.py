"""The echo path of a loudspeaker, estimated again from each stretch of sound that it plays.

The estimate is the most probable impulse response, given the one before and how far each of its cells of delay and
frequency may have moved. That variance is carried forward as a frequency-domain Kalman filter carries it (Enzner and
Vary, 2006), and is raised wherever the recording shows a larger change.
"""

import functools
from dataclasses import dataclass

import numpy as np

from prober.audio.sound import RATE_HZ, Array
from prober.measure.convolution import LEAD, Blocks
from prober.measure.spectra import TIGHT_STFT, power, smooth_power
from prober.measure.weighted_fit import Weighting, solve

_LEAST_TAPS = RATE_HZ // 2
# These are shares of the response's own power around a cell.
_PROCESS_VARIANCE = 1e-3  # air and furniture move a path by -30 dB from one step to the next
_MAX_VARIANCE = 2.0  # that of a response which has been exchanged for an unrelated one
_CHANCE_GRADIENT = 2.0  # twice what noise alone gives a cell's squared gradient, in units of its information
_KEPT_INFORMATION = 0.3  # cells overlap and the fit stops early, so a take teaches less than it seems to
# Of conjugate gradients. Fifteen remove no more than six, and a path that has hardly moved needs three.
_MAX_ITERATIONS, _MIN_ITERATIONS = 6, 3
_SETTLED_SHARE = 10 ** (-20 / 10)  # of a response's power: with less variance than this, it has hardly moved


@dataclass(frozen=True)
class EchoPath:
    response: Array  # 16 kHz taps, with the direct sound at `LEAD`
    variance: Array  # of its error, in (frames, bins) of `TIGHT_STFT`
    least_envelope: Array  # the power around each cell, as far as the response itself does not show more

    @classmethod
    def of(cls, response: Array) -> "EchoPath":
        """From a measured response."""
        padded = np.pad(response, (0, max(_LEAST_TAPS - len(response), 0))).astype(np.float32)
        envelope = _envelope(padded)
        return cls(padded, _PROCESS_VARIANCE * envelope, envelope)

    def scaled(self, gain: float) -> "EchoPath":
        return EchoPath(self.response * np.float32(gain), self.variance, self.least_envelope)


def _envelope(response: Array) -> Array:
    return smooth_power(power(TIGHT_STFT.forward(response)), 3, 17)


def _information(path: EchoPath, played: Array, weighting: Weighting) -> Array:
    """For each cell of a response: the inverse of the variance with which this recording alone would give it."""
    n_frames, n_lead = len(weighting.cells), LEAD // TIGHT_STFT.hop
    powers = power(TIGHT_STFT.forward(played))
    weights = np.pad(weighting.cells, ((n_lead, len(path.variance)), (0, 0)))
    sums = [np.einsum("tb,tb->b", powers, weights[lag : lag + n_frames]) for lag in range(len(path.variance))]
    return np.asarray(TIGHT_STFT.hop * np.stack(sums) + np.float32(1e-6))


def refit_paths(
    paths: list[EchoPath], played: list[Array], residual: Array, weighting: Weighting
) -> tuple[list[EchoPath], list[Array]]:
    """The paths that explain `residual` better, and the echo that each of them adds. Signals are 16 kHz, of one length.

    The unknowns are the changes of all cells, each in units of its standard deviation.
    """
    n_taps = [len(path.response) for path in paths]
    blocks = Blocks(len(residual), max(n_taps))
    spectra = [blocks.of_played(samples) for samples in played]
    splits = np.cumsum([len(path.variance) for path in paths])[:-1]

    def correlated(samples: Array) -> Array:
        """With what was played, as the cells of all paths below each other."""
        heard = blocks.of_heard(weighting(samples))
        taps = (blocks.correlated_with_played(heard, one)[:count] for one, count in zip(spectra, n_taps, strict=True))
        return np.concatenate([TIGHT_STFT.forward(one) for one in taps])

    gradient = correlated(residual)
    information = np.concatenate([_information(path, x, weighting) for path, x in zip(paths, played, strict=True)])
    envelope = np.concatenate([np.maximum(_envelope(path.response), path.least_envelope) for path in paths])
    # The method of moments: a squared gradient has the mean `information * (1 + information * variance)`.
    surplus = (smooth_power(power(gradient) / information, 3, 33) - _CHANCE_GRADIENT).clip(0)
    shown = np.minimum(surplus / smooth_power(information, 3, 33), _MAX_VARIANCE * envelope)
    variance = np.maximum(np.concatenate([path.variance for path in paths]), shown)
    deviation = np.sqrt(variance)
    deviation[:, [0, -1]] = 0

    def changes(unknowns: Array) -> list[Array]:
        cells = np.split(deviation * unknowns.view(np.complex64), splits)
        return [TIGHT_STFT.inverse(one, count) for one, count in zip(cells, n_taps, strict=True)]

    def products(taps: list[Array]) -> list[Array]:
        return [one * blocks.of_response(change) for one, change in zip(spectra, taps, strict=True)]

    def normal(unknowns: Array) -> Array:
        echo = blocks.heard(functools.reduce(np.add, products(changes(unknowns))))
        return np.asarray(unknowns + (deviation * correlated(echo)).view(np.float32))

    diagonal = np.repeat(1 + variance * information, 2, axis=1)
    n_iterations = _MIN_ITERATIONS if shown.sum() < _SETTLED_SHARE * envelope.sum() else _MAX_ITERATIONS
    found = changes(solve(normal, (deviation * gradient).view(np.float32), lambda x: x / diagonal, n_iterations))
    left = np.split(variance / (1 + _KEPT_INFORMATION * variance * information) + _PROCESS_VARIANCE * envelope, splits)
    refitted = [
        EchoPath(path.response + change, np.minimum(variance_left, _MAX_VARIANCE * limit), path.least_envelope)
        for path, change, variance_left, limit in zip(paths, found, left, np.split(envelope, splits), strict=True)
    ]
    return refitted, [blocks.heard(product) for product in products(found)]
