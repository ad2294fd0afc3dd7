"""The finding of an experiment: which arm to choose, and how sure that is.

Every pair of arms is compared on every figure. The intervals share one error rate of 5 %
(Bonferroni), so equal arms get a winner at most that often. One arm *beats* another if it is
clearly better on the hard constraints, or clearly better on something and clearly worse on
nothing. It never beats an arm that seems to keep the hard constraints better.
"""

import itertools
import math
from statistics import NormalDist

import numpy as np

from prober.plan.arms import arms_of
from prober.plan.selection import Selection
from prober.results.arm_figures import HARD_CONSTRAINTS, ArmFigure, figures_in
from prober.results.experiment import (
    LEAST_TRIALS,
    MOST_REPEATS,
    Arm,
    ArmValue,
    Conclusion,
    Difference,
    Experiment,
)
from prober.results.paired import Estimate
from prober.results.rates import CONFIDENCE
from prober.results.step_result import StepResult
from prober.results.summary import verdict_of

_FOR_POWER = 0.84  # standard errors beyond the interval, for a chance of 80 % to show a difference


class _Comparisons:
    """All paired differences between the arms of one experiment."""

    def __init__(self, steps: dict[str, list[StepResult]], figures: list[ArmFigure]) -> None:
        self.figures = figures
        self.verdicts = {arm: verdict_of(own) for arm, own in steps.items()}
        self._estimates: dict[tuple[str, str], dict[ArmFigure, Estimate]] = {}
        for one, other in itertools.permutations(steps, 2):
            found = {figure: figure.difference(steps[one], steps[other]) for figure in figures}
            self._estimates[one, other] = {name: it for name, it in found.items() if it}
        # A figure in which no two arms ever differ cannot give a false finding.
        differing = {
            figure
            for estimates in self._estimates.values()
            for figure, one in estimates.items()
            if one.value or one.trial_variance
        }
        self.n_intervals = max(len(differing) * math.comb(len(steps), 2), 1)
        self.alpha = (1 - CONFIDENCE) / self.n_intervals
        # In standard errors. An arm as safe as its rivals seems less safe in 5 % of experiments.
        self._seems_worse = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / max(len(steps) - 1, 1))

    def between(self, one: str, other: str) -> dict[ArmFigure, Estimate]:
        return self._estimates.get((one, other), {})

    def clearly_better(self, one: str, other: str) -> list[ArmFigure]:
        return [
            figure
            for figure, found in self.between(one, other).items()
            if figure.gain(found.value) > found.half_width(self.alpha)
        ]

    def seems_less_safe(self, one: str, other: str) -> bool:
        """Whether it alone broke a hard constraint, or seems to break them more often."""
        if self.verdicts[one] == "failed" and self.verdicts[other] == "passed":
            return True
        failures = self.between(one, other).get(HARD_CONSTRAINTS)
        return bool(failures and failures.value > self._seems_worse * failures.standard_error())

    def beats(self, one: str, other: str) -> bool:
        better = self.clearly_better(one, other)
        if HARD_CONSTRAINTS in better:
            return True
        at_a_cost = self.clearly_better(other, one) or self.seems_less_safe(one, other)
        return bool(better) and not at_a_cost

    def are_alike(self, one: str, other: str, min_shift_ms: float) -> bool:
        """Whether no count differs, and no timing can differ by as much as `min_shift_ms`."""
        estimates = self.between(one, other)
        timings = [found for figure, found in estimates.items() if figure.unit == "ms"]
        counts = [found for figure, found in estimates.items() if figure.unit != "ms"]
        widest_ms = max((abs(it.value) + it.half_width(self.alpha) for it in timings), default=None)
        same_counts = not any(found.value for found in counts)
        return same_counts and widest_ms is not None and widest_ms < min_shift_ms

    def repeats_to_beat(self, one: str, other: str, repeat: int) -> int | None:
        """Forecasts the repeats in all that would show `one` better, if its lead holds."""
        estimates = self.between(one, other)
        n_trials = max((found.n_trials for found in estimates.values()), default=0)
        if 0 < n_trials < LEAST_TRIALS:
            return math.ceil(repeat * (LEAST_TRIALS + 1) / n_trials)
        if self.clearly_better(other, one):  # only the hard constraints could outweigh that
            estimates = {name: it for name, it in estimates.items() if name is HARD_CONSTRAINTS}
        for total in range(repeat + 1, MOST_REPEATS + 1):
            times = total / repeat
            for figure, found in estimates.items():
                margin = _FOR_POWER * math.sqrt(found.trial_variance * found.n_trials / times)
                needed = found.half_width(self.alpha, times) + margin / found.weight
                if figure.gain(found.value) > needed:
                    return total
        return None


def _value(figure: ArmFigure, steps: list[StepResult]) -> ArmValue | None:
    observed = figure.observed(steps).values()
    if not observed:
        return None
    amounts, weights = np.array(list(observed)).T
    p95 = round(np.percentile(amounts, 95), 1) if figure.unit == "ms" else None
    value = round(amounts.sum() / weights.sum(), 1)
    return ArmValue(value=value, weight=round(weights.sum(), 6), p95=p95)


def _difference(figure: ArmFigure, found: Estimate, alpha: float) -> Difference:
    half = found.half_width(alpha)
    gain = figure.gain(found.value)
    most = 100 if figure.unit == "%" else math.inf
    return Difference(
        value=round(found.value, 1),
        low=round(max(found.value - half, -most), 1) if half < math.inf else None,
        high=round(min(found.value + half, most), 1) if half < math.inf else None,
        n_trials=found.n_trials,
        finding="better" if gain > half else "worse" if -gain > half else "unclear",
    )


def _choice(steps: dict[str, list[StepResult]], compared: _Comparisons) -> str:
    """Of the arms that none beats, the one with the best figures, the weightiest first."""

    def merit(arm: str) -> list[float]:
        values = [(figure, _value(figure, steps[arm])) for figure in compared.figures]
        gains = [figure.gain(one.value) if one else -math.inf for figure, one in values]
        return [compared.verdicts[arm] == "passed", *gains]

    unbeaten = [arm for arm in steps if not any(compared.beats(other, arm) for other in steps)]
    return max(unbeaten or steps, key=merit)


def _finding(
    choice: str, rivals: list[str], compared: _Comparisons, min_shift_ms: float
) -> Conclusion:
    if not any(compared.between(choice, other) for other in compared.verdicts):
        return "not_compared"
    if not rivals:
        return "better"
    if any(compared.clearly_better(rival, choice) for rival in rivals):
        return "trade_off"
    if all(compared.are_alike(choice, rival, min_shift_ms) for rival in rivals):
        return "alike"
    return "undecided"


def compare_arms(
    all_steps: list[StepResult], selection: Selection, min_shift_ms: float
) -> Experiment:
    """Compares the arms of a run.

    Args:
        min_shift_ms: Arms whose timings surely differ by less are called alike.
    """
    settings = arms_of(selection.vary)
    steps = {name: [step for step in all_steps if step.arm == name] for name in settings}
    compared = _Comparisons(steps, figures_in(all_steps))
    choice = _choice(steps, compared)
    rivals = [name for name in steps if name != choice and not compared.beats(choice, name)]
    finding = _finding(choice, rivals, compared, min_shift_ms)
    more_repeats = None
    if finding in ("undecided", "trade_off"):
        totals = [compared.repeats_to_beat(choice, rival, selection.repeat) for rival in rivals]
        if None not in totals:
            more_repeats = max(filter(None, totals)) - selection.repeat

    def described(name: str) -> Arm:
        figures = {}
        for figure in compared.figures:
            if value := _value(figure, steps[name]):
                found = compared.between(name, choice).get(figure)
                difference = _difference(figure, found, compared.alpha) if found else None
                figures[figure.name] = value.model_copy(update={"difference": difference})
        verdict = compared.verdicts[name]
        return Arm(name=name, settings=settings[name], verdict=verdict, figures=figures)

    return Experiment(
        arms=[described(name) for name in steps],
        finding=finding,
        choice=choice,
        rivals=rivals,
        more_repeats=more_repeats,
        n_intervals=compared.n_intervals,
    )
