"""When speech ended: the last moment of its support as it left the subject. After it, the room only decays.

The estimate is the highest peak of the posterior that `ending_model` gives, and the bound follows from how far that
spreads. It fails where a soft last sound lies under the reverberation of a loud one, and the bound then says so.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from prober.audio import levels
from prober.audio.sound import Array, Span
from prober.measure import ending_model
from prober.measure.activity import VOICE_BAND, Activity
from prober.measure.decay_evidence import decay_evidence
from prober.measure.ending_model import SUPPORT
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_16MS, STFT_32MS

_CANDIDATES = Span(-1.6, 0.3)  # around an utterance's rough end, which may hold the decay or lack a soft last sound
_DOUBT_QUANTILES = np.array([(0.16, 0.84), (0.025, 0.975), (0.005, 0.995)])
# Real reverberation ripples more than that of the rooms in which the model was fitted, and the ripples after a cut pass
# for a soft ending. So for the estimate, though not for its bound, each of `MANNERS` counts this much.
_MANNER_WEIGHTS = (8.0, 1.0, 1.0)
_PEAK_FRAMES = 3  # on each side
_SHORTEST_PAUSE_S = 0.22  # the closure of a consonant is shorter
_SILENT, _SOUNDING = 0.4, 0.7  # the probability of support in a pause, and what a part between pauses must reach
_BEFORE_SUPPORT_S = 0.02  # a part is handed on from this much earlier, so that its onset lies inside it
_MASKED_DB, _MASKED_BOUND_S = 10.0, 1.0  # nothing that peaks less over the noise was fitted, so no bound is known
_LIKELY_CUT, _LIKELY_FORCED, _SURE = 0.35, 0.7, 0.9


@dataclass(frozen=True)
class Ending:
    time_s: float
    bound_s: float
    cut_probability: float  # that the speech was cut in mid-sound
    fade_probability: float  # that it was faded out. What is left of 1 is the probability of a natural ending.

    @property
    def forced_probability(self) -> float:
        return self.cut_probability + self.fade_probability

    @property
    def forced(self) -> bool:
        """Cut or faded out. More is asked of a fade, since the end of a sentence is much like one."""
        return self.cut_probability >= _LIKELY_CUT or self.forced_probability >= _LIKELY_FORCED

    @property
    def surely_cut(self) -> bool:
        return self.cut_probability >= _SURE


def _quantiles(weights: Array, edges: Array, shares: Array | float) -> Array:
    return np.asarray(np.interp(shares, np.r_[0, np.cumsum(weights)] / weights.sum(), edges))


def _likeliest(posterior: Array) -> Array:
    """The frames' weights within the highest peak of a (frames, manners) posterior, and zero elsewhere."""
    weights = posterior @ np.array(_MANNER_WEIGHTS)
    peak = int(ndimage.convolve1d(weights, np.hanning(2 * _PEAK_FRAMES + 1), mode="constant").argmax())
    return np.asarray(weights * (np.abs(np.arange(len(weights)) - peak) <= _PEAK_FRAMES))


class Endings:
    """Of one utterance and the parts of it. `threshold` is the power at which the support of its direct sound ends."""

    def __init__(
        self,
        activity: Activity,
        utterance: Span,
        path: ReverbModel,
        threshold: float,
        model: ending_model.TimingModel | None = None,
    ) -> None:
        self._utterance, self._model = utterance, model or ending_model.fitted()
        self.evidence = decay_evidence(activity, utterance, path, threshold)
        powers, noise = (
            x[utterance.indices(STFT_32MS.per_s), VOICE_BAND].sum(axis=1) for x in (activity.powers, activity.noise)
        )
        self._masked = bool(np.all(powers < levels.power_of(_MASKED_DB) * noise))
        self._next_s = min((one.start_s for one in activity.sounds if one.start_s >= utterance.end_s), default=np.inf)

    def _outputs(self, frames: range) -> Array:
        return self._model.outputs(self.evidence.columns_db, frames)

    def _time_s(self, frame: float) -> float:
        return self.evidence.start_s + frame / STFT_16MS.per_s

    def parts(self) -> list[Span]:
        """The utterance, split at the pauses that the room's reverberation had filled. Each holds its decay."""
        first, stop = self.evidence.frame(self._utterance.start_s), self.evidence.frame(self._utterance.end_s) + 1
        support = special.expit(self._outputs(range(first, stop))[:, SUPPORT])
        stretches = levels.runs(support > _SILENT, round(_SHORTEST_PAUSE_S * STFT_16MS.per_s))
        later = [start for start, end in stretches if support[start:end].max() > _SOUNDING][1:]
        edges_s = [self._time_s(first + start) - _BEFORE_SUPPORT_S for start in later]
        return list(map(Span, [self._utterance.start_s, *edges_s], [*edges_s, self._utterance.end_s]))

    def candidates(self, part: Span) -> range:
        """The frames of the evidence in which `part` may end."""
        latest_s = min(part.end_s + _CANDIDATES.end_s, self._next_s)
        if part.end_s < self._utterance.end_s:
            latest_s = max(part.end_s - _SHORTEST_PAUSE_S / 2, part.start_s)
        first = self.evidence.frame(max(part.start_s, part.end_s + _CANDIDATES.start_s))
        return range(first, max(self.evidence.frame(latest_s), first) + 1)

    def estimate(self, part: Span) -> tuple[float, Array, Array]:
        """The time, the signs of doubt from which its bound is made, and the probability of each manner."""
        frames = self.candidates(part)
        posterior = ending_model.posterior(self._outputs(frames))
        edges = np.arange(frames.start, frames.stop + 1) - 0.5
        frame = _quantiles(_likeliest(posterior), edges, 0.5)
        apart_s = np.abs(_quantiles(posterior.sum(axis=1), edges, _DOUBT_QUANTILES) - frame) / STFT_16MS.per_s
        doubts_s = np.array([1 / STFT_16MS.per_s, *apart_s.max(axis=1)])
        return self._time_s(float(frame)), doubts_s, posterior.sum(axis=0)

    def of(self, part: Span) -> Ending:
        time_s, doubts_s, (cut, fade, _) = self.estimate(part)
        bound_s = float(doubts_s @ self._model.ending_bound_factors)
        return Ending(time_s, max(bound_s, _MASKED_BOUND_S * self._masked), float(cut), float(fade))
