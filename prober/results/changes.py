"""Tests of whether paired steps fail more often, or take longer, than chance explains."""

from collections.abc import Callable
from statistics import median_low

import numpy as np
from scipy import stats

from prober.results.record import Shift
from prober.results.step_result import StepResult

# One-sided. Exact tests on few trials raise far fewer false alarms than their level: see `benchmarks/alarms.py`.
FAILURE_ALPHA = 0.035
SHIFT_ALPHA = 0.005
MIN_PAIRS = 3
_RUN_SCATTERS = 2.0  # a shift must also exceed this many standard deviations between whole baseline runs
_STRAY_MS, _STRAY_SHARE = 1000.0, 0.05  # a cold start is this much slower than its step, and this rare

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


def _reined_in(rows: Timings) -> Timings:
    """Winsorises the few slowest, before and now alike. One cold start would else hide any change in its scatter."""
    moved_ms = np.median([np.median(now) - np.median(np.concatenate(runs)) for runs, now in rows])
    usual_ms = [median_low([*np.concatenate(runs), *np.subtract(now, moved_ms)]) for runs, now in rows]

    def caps_ms(timings: list[list[float]], centres_ms: list[float]) -> list[float]:
        over_ms = [ms - centre for own, centre in zip(timings, centres_ms, strict=True) for ms in own]
        most_ms = max(float(np.quantile(over_ms, 1 - _STRAY_SHARE, method="lower")), _STRAY_MS)
        return [centre + most_ms for centre in centres_ms]

    before = caps_ms([[ms for run in runs for ms in run] for runs, _ in rows], usual_ms)
    after = caps_ms([now for _, now in rows], [ms + moved_ms for ms in usual_ms])
    return [
        ([[min(ms, old) for ms in run] for run in runs], [min(ms, new) for ms in now])
        for (runs, now), old, new in zip(rows, before, after, strict=True)
    ]


def shift(figure: str, value: Callable[[StepResult], float | None], pairs: list[Pair], min_ms: float) -> Shift | None:
    def timed(steps: list[StepResult]) -> list[float]:
        return [ms for step in steps if (ms := value(step)) is not None]

    rows = [([timed(run) for run in runs], timed(now)) for runs, now in pairs]
    if not (rows := [(runs, now) for runs, now in rows if now and any(runs)]):
        return None
    all_before, all_after = (
        [ms for runs, _ in rows for run in runs for ms in run],
        [ms for _, now in rows for ms in now],
    )
    rows = _reined_in(rows)
    before, after = [np.concatenate(runs) for runs, _ in rows], [np.array(now) for _, now in rows]
    changes = np.array([new.mean() - old.mean() for old, new in zip(before, after, strict=True)])
    weights = np.array([1 / (1 / len(old) + 1 / len(new)) for old, new in zip(before, after, strict=True)])
    change_ms, finding, scatter_ms = float(np.average(changes, weights=weights)), "too_few", None
    if len(rows) >= MIN_PAIRS:
        # The scatter of one timing shows within each step, and in how unevenly the steps changed.
        squares = sum(len(one) * one.var() for one in (*before, *after)) + weights @ (changes - change_ms) ** 2
        freedom = sum(len(one) - 1 for one in (*before, *after)) + len(rows) - 1
        by_chance_ms = stats.t.isf(SHIFT_ALPHA, freedom) * np.sqrt(squares / freedom / weights.sum())
        by_run = zip(
            *([[ms - old.mean() for ms in run] for run in runs] for (runs, _), old in zip(rows, before, strict=True)),
            strict=True,
        )
        offsets_ms = [np.mean(joined) for run in by_run if len(joined := np.concatenate(run))]
        between_ms = np.std(offsets_ms, ddof=1) * np.sqrt(1 + 1 / len(offsets_ms)) if len(offsets_ms) > 1 else 0
        scatter_ms = round(float(max(by_chance_ms, _RUN_SCATTERS * between_ms)), 1)
        finding = "unchanged" if abs(change_ms) <= max(scatter_ms, min_ms) else "slower" if change_ms > 0 else "faster"
    return Shift.model_validate(
        {
            "figure": figure,
            "n_pairs": len(rows),
            "baseline_p50_ms": np.median(all_before).round(1),
            "baseline_p95_ms": np.percentile(all_before, 95).round(1),
            "p50_ms": np.median(all_after).round(1),
            "change_ms": round(change_ms, 1),
            "scatter_ms": scatter_ms,
            "finding": finding,
        }
    )
