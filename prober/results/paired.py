"""The paired difference between two arms of an experiment, with its interval.

The unit is the *trial*: one conversation, played once by each arm. Its steps share the subject's
state, so they are summed and are not taken for independent. The estimate is the sum of the trials'
differences over the sum of their weights, and its interval is Student's. Where conversations were
repeated, the scatter is that between the repeats of each, so the result holds for this suite.

A few trials may agree by chance and show no scatter. So the variance gets that of one further
difference of the figure's `grain`, as in Agresti and Min's interval for paired proportions.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

_LEAST_FREEDOM = 2  # with fewer degrees, the scatter between conversations is used too


@dataclass(frozen=True)
class Trial:
    conversation: str
    difference: float  # of the two arms' sums, in the figure's unit
    weight: float  # the steps or the hours that were summed


@dataclass(frozen=True)
class Estimate:
    """A difference for each unit of weight."""

    value: float
    n_trials: int
    n_means: int  # that were fitted to find the scatter
    trial_variance: float
    weight: float
    grain: float

    def standard_error(self, times: float = 1.0) -> float:
        """As it is, or as it would be with `times` as many trials."""
        variance = times * self.n_trials * self.trial_variance + self.grain**2
        return math.sqrt(variance) / (times * self.weight)

    def half_width(self, alpha: float, times: float = 1.0) -> float:
        """Of the two-sided interval that misses with a chance of `alpha`. It may be infinite."""
        from scipy import special  # late, since reports need this module and no interval

        freedom = round(times * self.n_trials) - self.n_means
        if freedom < 1:
            return math.inf
        return float(special.stdtrit(freedom, 1 - alpha / 2)) * self.standard_error(times)


def _ratio(trials: list[Trial]) -> float:
    return sum(one.difference for one in trials) / sum(one.weight for one in trials)


def estimate(trials: list[Trial], grain: float) -> Estimate | None:
    """Returns None without trials.

    Args:
        grain: The smallest difference that one trial can show, such as one step.
    """
    if not trials:
        return None
    repeats = defaultdict(list)
    for trial in trials:
        repeats[trial.conversation].append(trial)
    groups = list(repeats.values()) if len(trials) - len(repeats) >= _LEAST_FREEDOM else [trials]
    squares = 0.0
    for group in groups:
        mean = _ratio(group)
        squares += sum((one.difference - mean * one.weight) ** 2 for one in group)
    return Estimate(
        value=_ratio(trials),
        n_trials=len(trials),
        n_means=len(groups),
        trial_variance=squares / max(len(trials) - len(groups), 1),
        weight=sum(one.weight for one in trials),
        grain=grain,
    )
