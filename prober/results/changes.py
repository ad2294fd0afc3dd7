"""Tests of whether paired steps fail more often, or take longer, than chance explains."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from scipy import stats

from prober.results.record import MIN_COMPARED, Shift, Tail
from prober.results.step_result import StepResult

# One-sided. Exact tests on few trials raise far fewer false alarms than their level: see `benchmarks/alarms.py`.
FAILURE_ALPHA = 0.035
_MANY_STEPS, _FAILURE_ALPHA_OF_MANY = 10, 0.015
SHIFT_ALPHA = 0.003
TAIL_ALPHA = 0.01
_RULED_OUT_ALPHA = 0.05
_MATTERS = 2.5  # times the least change that is called one: half a second by default, which nobody overlooks
_TAIL_SCATTERS = 3.0  # robust standard deviations over its step's usual time, from which a timing is in the tail
_MAD_TO_DEVIATION = 1.4826  # for a normal distribution
_NEW_TAIL_SHARE = 1 / 6  # over three times that of cold starts. It is enough against a baseline without any tail.
_RUN_SCATTERS = 2.0  # a shift must also exceed this many standard deviations between whole baseline runs
_STRAY_MS, _STRAY_SHARE = 1000.0, 0.1  # a cold start is this much slower than its step, and rarer than this

Timings = list[tuple[list[list[float]], list[float]]]
Pair = tuple[list[list[StepResult]], list[StepResult]]  # one step's attempts in each baseline run, and now


def n_failed(steps: list[StepResult]) -> int:
    return sum(step.outcome.failed for step in steps)


def chance_of_failures(pairs: list[Pair]) -> float:
    """Of as many failures now or more, had each step's failures fallen on its attempts at random.

    This is the exact Cochran-Mantel-Haenszel test.
    """
    chances = np.ones(1)
    for runs, now in pairs:
        attempts = [*now, *(step for run in runs for step in run)]
        if n := n_failed(attempts):
            chances = np.convolve(chances, stats.hypergeom.pmf(np.arange(len(now) + 1), len(attempts), n, len(now)))
    return float(chances[sum(n_failed(now) for _, now in pairs) :].sum())


def failure_alpha(n_steps: int) -> float:
    return FAILURE_ALPHA if n_steps < _MANY_STEPS else _FAILURE_ALPHA_OF_MANY


def _winsorise(rows: Timings) -> Timings:
    """Winsorises the few slowest, before and now alike. One cold start would else hide any change in its scatter."""
    moved_ms = np.median([np.median(now) - np.median(np.concatenate(runs)) for runs, now in rows])
    usual_ms = [median_low([*np.concatenate(runs), *np.subtract(now, moved_ms)]) for runs, now in rows]

    over_ms = [
        ms - usual - shifted
        for (runs, now), usual in zip(rows, usual_ms, strict=True)
        for timings, shifted in ((np.concatenate(runs), 0), (now, moved_ms))
        for ms in timings
    ]
    most_ms = max(float(np.quantile(over_ms, 1 - _STRAY_SHARE, method="lower")), _STRAY_MS)
    return [
        (
            [[min(ms, usual + most_ms) for ms in run] for run in runs],
            [min(ms, usual + moved_ms + most_ms) for ms in now],
        )
        for (runs, now), usual in zip(rows, usual_ms, strict=True)
    ]


def _tail(rows: Timings, least_ms: float) -> Tail | None:
    """A step's usual time is its median over the baseline and this run, so that both are counted alike."""
    before_ms, now_ms = list[float](), list[float]()
    for runs, now in rows:
        usual_ms = median_low([*np.concatenate(runs), *now])
        before_ms += [ms - usual_ms for run in runs for ms in run]
        now_ms += [ms - usual_ms for ms in now]
    apart_ms = np.sort(np.abs([*before_ms, *now_ms]))[len(rows) :]  # without each step's median itself
    limit_ms = max(least_ms, _TAIL_SCATTERS * _MAD_TO_DEVIATION * float(np.median(apart_ms)))
    if not (slow_ms := [ms for ms in now_ms if ms > limit_ms]):
        return None
    return Tail(
        n=len(slow_ms),
        of=len(now_ms),
        n_in_baseline=sum(ms > limit_ms for ms in before_ms),
        of_in_baseline=len(before_ms),
        by_ms=round(float(np.median(slow_ms)), 1),
    )


def _is_beyond_chance(tail: Tail) -> bool:
    """By Fisher's exact test, or because the baseline has no tail that could explain this one."""
    if tail.n < MIN_COMPARED:
        return False
    chance = stats.hypergeom.sf(tail.n - 1, tail.of + tail.of_in_baseline, tail.n + tail.n_in_baseline, tail.of)
    return bool(chance <= TAIL_ALPHA) or (not tail.n_in_baseline and tail.n >= _NEW_TAIL_SHARE * tail.of)


def _has_grown(tail: Tail) -> bool:
    """By more than one timing, which may be a cold start."""
    return tail.n - tail.of * tail.n_in_baseline / tail.of_in_baseline > 1


@dataclass(frozen=True)
class _MeanChange:
    ms: float
    scatter_ms: float | None = None  # the change that chance explains
    at_most_ms: float = math.inf


def _between_runs_ms(rows: Timings) -> float:
    """The standard deviation that the offsets of whole baseline runs let one expect of this run's."""
    over_ms = [[np.subtract(run, np.concatenate(runs).mean()) for run in runs] for runs, _ in rows]
    offsets_ms = [joined.mean() for run in zip(*over_ms, strict=True) if len(joined := np.concatenate(run))]
    return float(np.std(offsets_ms, ddof=1) * np.sqrt(1 + 1 / len(offsets_ms))) if len(offsets_ms) > 1 else 0.0


def _mean_change(rows: Timings) -> _MeanChange:
    """A t-test of the steps' changes, each weighted by its number of timings."""
    before, after = [np.concatenate(runs) for runs, _ in rows], [np.array(now) for _, now in rows]
    changes = np.array([new.mean() - old.mean() for old, new in zip(before, after, strict=True)])
    weights = np.array([1 / (1 / len(old) + 1 / len(new)) for old, new in zip(before, after, strict=True)])
    change_ms = float(np.average(changes, weights=weights))
    if sum(map(len, after)) < MIN_COMPARED:
        return _MeanChange(change_ms)
    # The scatter of one timing shows within each step, and in how unevenly the steps changed.
    squares = sum(len(one) * one.var() for one in (*before, *after)) + weights @ (changes - change_ms) ** 2
    freedom = sum(len(one) - 1 for one in (*before, *after)) + len(rows) - 1
    error_ms = np.sqrt(squares / freedom / weights.sum())
    by_chance_ms, bound_ms = stats.t.isf((SHIFT_ALPHA, _RULED_OUT_ALPHA), freedom) * error_ms
    scatter_ms = max(by_chance_ms, _RUN_SCATTERS * _between_runs_ms(rows))
    return _MeanChange(change_ms, round(float(scatter_ms), 1), change_ms + float(bound_ms))


def shift(figure: str, value: Callable[[StepResult], float | None], pairs: list[Pair], min_ms: float) -> Shift | None:
    """None if no step has this timing both now and in the baseline."""

    def timed(steps: list[StepResult]) -> list[float]:
        return [ms for step in steps if (ms := value(step)) is not None]

    rows = [([timed(run) for run in runs], timed(now)) for runs, now in pairs]
    if not (rows := [(runs, now) for runs, now in rows if now and any(runs)]):
        return None
    mean, tail, finding = _mean_change(_winsorise(rows)), _tail(rows, _MATTERS * min_ms), "too_few"
    if mean.scatter_ms is not None:
        finding = "unchanged" if abs(mean.ms) <= max(mean.scatter_ms, min_ms) else "slower" if mean.ms > 0 else "faster"
    only_in_tail = finding != "slower" and tail is not None and _is_beyond_chance(tail)
    finding, tail_grew = "slower" if only_in_tail else finding, tail is not None and _has_grown(tail)
    before_ms = [ms for runs, _ in rows for run in runs for ms in run]
    # Among so few, the slowest is no stray to be capped.
    change_ms = _mean_change(rows).ms if finding == "too_few" else mean.ms
    return Shift.model_validate(
        {
            "figure": figure,
            "n_pairs": len(rows),
            "baseline_p50_ms": np.median(before_ms).round(1),
            "baseline_p95_ms": np.percentile(before_ms, 95).round(1),
            "p50_ms": np.median([ms for _, now in rows for ms in now]).round(1),
            "change_ms": round(change_ms, 1),
            "scatter_ms": mean.scatter_ms,
            "finding": finding,
            "tail": tail,
            "only_in_tail": only_in_tail,
            "doubtful": finding != "slower" and (tail_grew or mean.at_most_ms > _MATTERS * min_ms),
            "looks_slower": change_ms > min_ms or tail_grew,
        }
    )
