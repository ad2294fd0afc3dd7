"""A loudspeaker whose gain follows the level of what it plays: a compressor, a limiter, or a mute for faint sound.

This is a Hammerstein model. Before the echo path, each band of the played sound is multiplied by a gain that is a
piecewise linear function of the bands' recent levels. What that curve misses is fitted frame by frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, signal

from prober.audio.sound import RATE_HZ, Array
from prober.measure.convolution import LEAD, Blocks
from prober.measure.spectra import TIGHT_STFT, power
from prober.measure.weighted_fit import Weighting, solve

_CROSSOVERS_HZ = (300, 1200, 4000)  # first-order slopes, so that these bands add up to any other split
_HOP = 128  # 8 ms, about the attack time of a compressor
_RELEASE_S = 0.12  # usual for speech; the gains of single frames make up for another
_KNOTS_DBFS = np.arange(-60, -10, 10)
_KNOT_SPACING_DB = 10.0
_CURVE_DEVIATION = 0.1  # of the gain, from one knot to the next
_FRAME_DEVIATION = 0.05  # of the gain in one frame, around the curve
# What one fit hands on. Its frames are far from independent, and the echo path moves under it.
_KEPT_PRECISION, _KEPT_INFORMATION = 0.7, 0.1
_N_CURVE_ITERATIONS, _N_FRAME_ITERATIONS = 3, 4


@dataclass(frozen=True)
class GainCurve:
    slopes: Array  # (level features, bands): what each feature adds to a band's gain
    information: Array  # the inverse covariance of `slopes` that earlier takes have given


class Bands:
    """16 kHz played samples, split into bands that add up to them."""

    def __init__(self, played: Array) -> None:
        self._played = played
        lows = [signal.lfilter(*signal.butter(1, hz, fs=RATE_HZ), played) for hz in _CROSSOVERS_HZ]
        bands = np.diff([np.zeros(len(played)), *lows, played], axis=0).astype(np.float32)
        self._framed = np.pad(bands, ((0, 0), (0, -len(played) % _HOP))).reshape(len(bands), -1, _HOP)
        self._rise = (np.arange(1, _HOP + 1) / _HOP).astype(np.float32)

    @cached_property
    def features(self) -> Array:
        """(frames + 1, features) at the frames' edges: a constant, and a ramp from each knot for each detector.

        The detectors are those of the three lower bands and of the whole, now and one frame earlier.
        """
        detected = np.r_[self._framed[:-1], self._framed.sum(axis=0, keepdims=True)]
        level_db = 10 * np.log10(np.pad(np.mean(detected**2, axis=2), ((0, 0), (1, 0))) + 1e-12)
        released_db = 10 * np.log10(np.e) * _HOP / RATE_HZ / _RELEASE_S * np.arange(level_db.shape[1])
        held_db = np.maximum.accumulate(level_db + released_db, axis=1) - released_db
        ramps = ((held_db.T[:, :, None] - _KNOTS_DBFS) / _KNOT_SPACING_DB).clip(0, 1).reshape(held_db.shape[1], -1)
        return np.asarray(np.c_[np.ones(len(ramps)), ramps, np.r_[ramps[:1], ramps[:-1]]], np.float32)

    def times(self, gains: Array) -> Array:
        """The sum of the bands, each times its gain. `gains` is (frames + 1, bands), and is interpolated."""
        before, after = (np.einsum("fb,bfn->fn", edge, self._framed) for edge in (gains[:-1], gains[1:]))
        return np.asarray((before + (after - before) * self._rise).ravel()[: len(self._played)])

    def correlate(self, samples: Array) -> Array:
        """The adjoint of `times`."""
        framed = np.pad(samples, (0, -len(samples) % _HOP)).reshape(-1, _HOP)
        before, after = (np.einsum("fn,bfn->fb", framed * ramp, self._framed) for ramp in (1 - self._rise, self._rise))
        return np.asarray(np.pad(before, ((0, 1), (0, 0))) + np.pad(after, ((1, 0), (0, 0))))

    @cached_property
    def _spectra(self) -> Array:
        return np.stack([TIGHT_STFT.forward(band.ravel()[: len(self._played)]) for band in self._framed], axis=1)

    def information(self, response: Array, weighting: Weighting) -> Array:
        """(frames + 1, bands, bands): about how well the recording shows the gains at each edge."""
        path_powers = power(TIGHT_STFT.forward(response))
        n_frames = len(weighting.cells)
        later = np.pad(weighting.cells, ((LEAD // TIGHT_STFT.hop, len(path_powers)), (0, 0)))
        weights = sum(powers * later[lag : lag + n_frames] for lag, powers in enumerate(path_powers))
        weighted = self._spectra * np.asarray(weights)[:, None]
        coarse = _HOP * (weighted @ self._spectra.conj().transpose(0, 2, 1)).real
        return np.asarray(coarse[(np.arange(len(self.features)) * _HOP + TIGHT_STFT.hop // 2) // TIGHT_STFT.hop])


def drive(bands: Bands, played: Array, curve: GainCurve) -> Array:
    """What the loudspeaker sends into the room."""
    return np.asarray(played + bands.times(bands.features @ curve.slopes))


class GainFit:
    """Fits one loudspeaker's gains to a residual, with its echo path held. Each fit returns the sound that it adds."""

    def __init__(self, bands: Bands, response: Array, residual: Array, weighting: Weighting) -> None:
        self._bands, self._residual, self._weighting = bands, residual, weighting
        self._blocks = Blocks(len(residual), len(response))
        self._path = self._blocks.of_response(response)
        self._information = bands.information(response, weighting).astype(np.float64)

    def _echo(self, gains: Array) -> Array:
        return self._blocks.heard(self._path * self._blocks.of_played(self._bands.times(gains)))

    def _correlated(self, samples: Array) -> Array:
        return self._bands.correlate(self._blocks.correlated_with_response(self._weighting(samples), self._path))

    def curve(self, before: GainCurve | None) -> tuple[GainCurve, Array]:
        features, n_bands = self._bands.features, self._information.shape[1]
        shape, size = (features.shape[1], n_bands), features.shape[1] * n_bands
        before = before or GainCurve(np.zeros(shape, np.float32), np.zeros((size, size)))
        prior = before.information + np.eye(size) / _CURVE_DEVIATION**2
        weighted = (self._information[:, :, None, :] * features[:, None, :, None]).reshape(len(features), -1)
        information = (features.T @ weighted).reshape(size, size)
        factors = linalg.lu_factor(prior + information)

        def normal(slopes: Array) -> Array:
            explained = features.T @ self._correlated(self._echo(features @ slopes.astype(np.float32)))
            return np.asarray(explained + (prior @ slopes.ravel()).reshape(shape))

        gradient = (features.T @ self._correlated(self._residual)).astype(np.float64)
        change = solve(normal, gradient, lambda x: linalg.lu_solve(factors, x.ravel()), _N_CURVE_ITERATIONS)
        change = change.astype(np.float32)
        handed_on = _KEPT_PRECISION * before.information + _KEPT_INFORMATION * information
        return GainCurve(before.slopes + change, handed_on), self._echo(features @ change)

    def frames(self) -> Array:
        precision = 1 / _FRAME_DEVIATION**2
        covariances = np.linalg.inv(self._information + precision * np.eye(self._information.shape[1]))

        def normal(gains: Array) -> Array:
            return np.asarray(self._correlated(self._echo(gains)) + precision * gains)

        def precondition(gains: Array) -> Array:
            return np.asarray(np.einsum("fab,fb->fa", covariances, gains), np.float32)

        return self._echo(solve(normal, self._correlated(self._residual), precondition, _N_FRAME_ITERATIONS))
