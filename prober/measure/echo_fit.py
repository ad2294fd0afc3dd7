"""Fits the echo of all loudspeakers to a stretch of recording that is aligned with what was played.

Signals are 16 kHz samples of one length. The stages, each a weighted least-squares fit (`weighted_fit`), are one gain
for each loudspeaker, its echo path, and, where those leave much, its level-dependent gain.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from prober.audio import levels
from prober.audio.sound import Array
from prober.measure import impulse_response as responses
from prober.measure.convolution import LEAD, through
from prober.measure.echo_path import EchoPath, refit_paths
from prober.measure.loudspeaker_gain import Bands, GainCurve, GainFit, drive
from prober.measure.spectra import TIGHT_STFT
from prober.measure.weighted_fit import Weighting

_BLOCK = 32
_FRAME = 64 * _BLOCK  # the echo removed is judged in frames of about a syllable
_LOUD_DB = 15.0  # frames of the echo within this of its loudest are judged
_TEACHES_DB = 12.0  # over the floor: fainter sound, such as a marker, gives a gain but no path
_SIGNIFICANT = 4.0  # standard errors: a smaller change of a loudspeaker's gain is chance
_WELL_KNOWN = 0.1  # a gain to within this is good to 1 dB
_UNHEARD_GAIN = 0.1  # under this there may be no echo at all, and the path would be fitted to other sound
_ENOUGH_DB = 30.0  # with this much removed, the gain is taken to be steady
_FAR_OFF_DB = 15.0  # a model that removes less gives delays that are off by tens of microseconds
_WORTHWHILE_DB = 1.0  # a stage that removes less has found nothing
_CONVERGED_DB = 3.0  # after a round that removes less, the next would add under 1 dB


@dataclass(frozen=True)
class Loudspeaker:
    """What is known of the way from one output channel to the microphone."""

    path: EchoPath
    curve: GainCurve | None = None  # None while its gain is steady


EchoModel = dict[int, Loudspeaker]  # by output channel


def model_of(calibrated: dict[int, Array]) -> EchoModel:
    return {channel: Loudspeaker(EchoPath.of(response)) for channel, response in calibrated.items()}


def _frame_powers(samples: Array) -> Array:
    """Each 2 ms lose their mean first, which takes out most of what lies under 200 Hz: hum and rumble."""
    blocks = np.pad(samples, (0, -len(samples) % _FRAME), "wrap").reshape(-1, _FRAME // _BLOCK, _BLOCK)
    return np.asarray(blocks.var(axis=2).mean(axis=1))


class _Source:
    """One loudspeaker while it is fitted."""

    def __init__(self, played: Array, known: Loudspeaker) -> None:
        self.played, self.known = played, known
        self.echo = through(known.path.response, self.driven)

    @functools.cached_property
    def bands(self) -> Bands:
        return Bands(self.played)

    @property
    def driven(self) -> Array:
        return drive(self.bands, self.played, self.known.curve) if self.known.curve else self.played


class EchoFit:
    def __init__(self, heard: Array, played: dict[int, Array], model: EchoModel, floor_dbfs: float) -> None:
        self._heard = heard
        self._sources = {channel: _Source(samples, model[channel]) for channel, samples in played.items()}
        self._floor = min(float(np.quantile(_frame_powers(heard), 0.05)), levels.power_of(floor_dbfs))
        self.was_far_off = False  # the model as it came removed little, and fitting helped

    @property
    def echoes(self) -> dict[int, Array]:
        return {channel: source.echo for channel, source in self._sources.items()}

    @property
    def model(self) -> EchoModel:
        return {channel: source.known for channel, source in self._sources.items()}

    def _echo(self) -> Array:
        return functools.reduce(np.add, self.echoes.values())

    def _weighted_residual(self) -> tuple[Array, Weighting]:
        echo = self._echo()
        residual = self._heard - echo
        return residual, Weighting(residual, echo)

    def _removed_db(self) -> float:
        """In the better quarter of the echo's loud frames, which are those without double talk. The floor aside."""
        echo = self._echo()
        echo_powers, left = _frame_powers(echo), _frame_powers(self._heard - echo)
        loud = echo_powers >= echo_powers.max() / levels.power_of(_LOUD_DB)
        ratios = np.maximum(left - self._floor, left / 10)[loud] / (echo_powers[loud] + levels.SILENCE_POWER)
        return -levels.power_db(float(np.quantile(ratios, 0.25)))

    def _gains(self, columns: list[Array]) -> tuple[Array, Array]:
        """The best factor on each of these parts of the echo, which is 1 unless it surely is not, and its error."""
        gains, others = np.ones(len(columns), np.float32), self._heard - self._echo()
        stacked = np.stack(columns)
        # As real and imaginary parts, so that the sums over cells are products of real matrices.
        cells = (
            np.stack([TIGHT_STFT.forward(x) for x in (*columns, others)]).view(np.float32).reshape(len(columns) + 1, -1)
        )
        for _ in range(2):
            weighting = Weighting(others + (1 - gains) @ stacked, gains @ stacked)
            sums = ((cells[:-1] * np.repeat(weighting.cells, 2)) @ cells.T).astype(np.float64)
            covariance = np.linalg.inv(sums[:, :-1] + np.eye(len(columns)))
            change = (covariance @ sums[:, -1]).astype(np.float32)
            errors = np.sqrt(np.diag(covariance))
            gains = 1 + change * (np.abs(change) > _SIGNIFICANT * errors)
            if np.abs(gains - 1).max() < _WELL_KNOWN:
                break
        return gains, errors

    def _fit_volumes(self) -> list[_Source]:
        """Scale each echo by the larger of the gains of its direct sound and of its reflections.

        A changed path can only lower either, and warmer air or moved furniture leave the direct sound alone.
        Returns the loudspeakers that are heard well enough to learn from.
        """
        sources = list(self._sources.values())
        direct = [through(responses.split(one.known.path.response[: 3 * LEAD])[0], one.driven) for one in sources]
        rooms = [one.echo - part for one, part in zip(sources, direct, strict=True)]
        gains, errors = (x.reshape(2, -1).T for x in self._gains(direct + rooms))
        teaching = []
        for source, both, error in zip(sources, gains, errors, strict=True):
            gain = float(max(both[error <= max(_WELL_KNOWN, error.min())], key=abs))
            source.echo = source.echo * gain
            over_floor = _frame_powers(source.echo).max() / (self._floor + levels.SILENCE_POWER)
            if abs(gain) > _UNHEARD_GAIN and over_floor > levels.power_of(_TEACHES_DB):
                source.known = replace(source.known, path=source.known.path.scaled(gain))
                teaching.append(source)
        return teaching

    def _fit_paths(self, sources: list[_Source]) -> None:
        paths, added = refit_paths(
            [one.known.path for one in sources], [one.driven for one in sources], *self._weighted_residual()
        )
        for source, path, echo in zip(sources, paths, added, strict=True):
            source.known, source.echo = replace(source.known, path=path), source.echo + echo

    def _gain_fit(self, source: _Source) -> GainFit:
        return GainFit(source.bands, source.known.path.response, *self._weighted_residual())

    def _fit_curve(self, source: _Source) -> None:
        curve, added = self._gain_fit(source).curve(source.known.curve)
        source.known, source.echo = replace(source.known, curve=curve), source.echo + added

    def _try_first_curve(self, source: _Source, before_db: float) -> float:
        """It is kept only if it helps. Takes and returns the echo removed."""
        before = source.known, source.echo
        self._fit_curve(source)
        if (after_db := self._removed_db()) < before_db + _WORTHWHILE_DB:
            source.known, source.echo = before
            return before_db
        return after_db

    def adapt(self, max_rounds: int) -> "EchoFit":
        sources = self._fit_volumes()
        if not (sources and max_rounds):
            return self
        first_db = removed_db = self._removed_db()
        for _ in range(max_rounds):
            for source in sources:
                if source.known.curve:
                    self._fit_curve(source)
            self._fit_paths(sources)
            # A first curve is tried on the loudest loudspeaker that has none, since its residual hides the others'.
            steady = [source for source in sources if not source.known.curve]
            path_db = self._removed_db()
            # A caller who allows one round is short of time, and leaves the curve until the path has settled.
            if steady and path_db < _ENOUGH_DB and (max_rounds > 1 or path_db < removed_db + _CONVERGED_DB):
                loudest = max(steady, key=lambda source: float(np.abs(source.echo).max()))
                path_db = self._try_first_curve(loudest, path_db)
            before_db, removed_db = removed_db, path_db
            if removed_db >= _ENOUGH_DB or removed_db < before_db + _CONVERGED_DB:
                break
        self.was_far_off = first_db < _FAR_OFF_DB and removed_db > first_db + _CONVERGED_DB
        for source in sources:
            if source.known.curve:
                source.echo = source.echo + self._gain_fit(source).frames()
        return self
