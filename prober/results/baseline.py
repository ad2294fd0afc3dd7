"""Promoting a run to baseline, and comparing later runs with it."""

from datetime import UTC, datetime
from typing import Literal

import numpy as np
from scipy import stats

from prober.errors import InputError
from prober.files import write_stored
from prober.outcomes import Outcome
from prober.results.record import Comparison, RunRecord, Shift
from prober.results.step_result import StepResult
from prober.results.store import Baseline, Store

MIN_SHIFT_MS = 200.0  # about the smallest change in a pause that people notice in conversation
MIN_PAIRS = 3
SHIFT_ALPHA = 0.01  # one-sided, so that a nightly run raises a false alarm only a few times a year


def _judged(step: StepResult) -> bool:
    return step.outcome is Outcome.PASS or step.outcome.failed


def promote(store: Store, run: RunRecord) -> None:
    if run.status != "complete":
        raise InputError(f"Run {run.id} did not finish, so it cannot be a baseline. Promote a complete run.")
    if run.invalid:
        raise InputError(f"Run {run.id} cannot be a baseline. {run.invalid}")
    if not any(map(_judged, run.steps)):
        raise InputError(f"No step of run {run.id} passed or failed, so it cannot be a baseline. Run again.")
    write_stored(store.baseline_file(run), Baseline(promoted=datetime.now(UTC), runs=[run]))


def _shift(figure: Literal["onset_ms", "cancel_ms"], pairs: list[tuple[StepResult, StepResult]]) -> Shift | None:
    timed = [
        (getattr(old, figure), getattr(new, figure))
        for old, new in pairs
        if old.required and not (figure == "cancel_ms" and (old.cancel_is_bound or new.cancel_is_bound))
    ]
    values = np.array([pair for pair in timed if None not in pair])
    if not len(values):
        return None
    changes = values[:, 1] - values[:, 0]
    change_ms, finding = float(changes.mean()), "too_few"
    if len(changes) >= MIN_PAIRS:
        scatter_ms = stats.t.isf(SHIFT_ALPHA, len(changes) - 1) * stats.sem(changes)
        moved = abs(change_ms) > max(scatter_ms, MIN_SHIFT_MS)
        finding = "unchanged" if not moved else "slower" if change_ms > 0 else "faster"
    before_ms, now_ms = np.median(values, axis=0).round(1)
    return Shift.model_validate(
        {
            "figure": figure,
            "n_pairs": len(changes),
            "baseline_p50_ms": before_ms,
            "p50_ms": now_ms,
            "change_ms": round(change_ms, 1),
            "finding": finding,
        }
    )


def _conditions(step: StepResult) -> tuple[object, ...]:
    return step.kind, *(level and level.asked for level in (step.snr_db, step.talker_db_spl))


def compare(run: RunRecord, baseline: Baseline | None) -> Comparison:
    if baseline is None:
        return Comparison(status="no_baseline")
    if run.invalid:
        return Comparison(status="not_comparable")
    (base,) = baseline.runs
    changed = [name for name, old in base.fixtures_sha256.items() if run.fixtures_sha256.get(name, old) != old]
    if changed:
        note = f"The audio of {', '.join(changed[:3])} has changed since the baseline. Promote a new one."
        return Comparison(status="not_comparable", baseline=base.id, notes=[note])

    before = {step.key: step for step in base.steps if _judged(step)}
    pairs = [
        (before[step.key], step)
        for step in run.steps
        if step.key in before and _judged(step) and _conditions(step) == _conditions(before[step.key])
    ]
    if not pairs:
        note = "No step was judged under the same conditions in both runs."
        return Comparison(status="not_comparable", baseline=base.id, notes=[note])
    paired = {new.key for _, new in pairs}
    failing = [new for old, new in pairs if new.outcome.failed and not old.outcome.failed]
    shifts = [shift for shift in (_shift("onset_ms", pairs), _shift("cancel_ms", pairs)) if shift]
    notes = []
    if run.models != base.models:
        notes.append("The transcriber has changed since the baseline.")
    if run.calibration and base.calibration and run.calibration.created != base.calibration.created:
        notes.append("The rig was calibrated again since the baseline.")
    return Comparison(
        status="compared",
        baseline=base.id,
        notes=notes,
        newly_failing=[step.key for step in failing],
        fixed=[new.key for old, new in pairs if old.outcome.failed and not new.outcome.failed],
        not_compared=[step.key for step in run.steps if step.key not in paired],
        shifts=shifts,
        regressed=any(step.required for step in failing) or any(s.finding == "slower" for s in shifts),
    )
