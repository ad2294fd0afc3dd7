"""Making runs the baseline. What the baseline knew of a step is kept unless the new runs know that step too."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from prober.errors import InputError
from prober.files import read_before_replacing, write_stored
from prober.outcomes import Outcome
from prober.results.baseline import compare, unlike
from prober.results.record import RunRecord
from prober.results.store import Baseline, Store

_MOST_NAMED = 3


def _check_usable(run: RunRecord) -> None:
    if run.status != "complete":
        raise InputError(f"Run {run.id} did not finish, so it cannot be a baseline. Promote a complete run.")
    if run.invalid:
        raise InputError(f"Run {run.id} cannot be a baseline. {run.invalid}")
    if not any(step.judged for step in run.steps):
        raise InputError(f"No step of run {run.id} passed or failed, so it cannot be a baseline. Run again.")


def _passed(runs: Sequence[RunRecord]) -> set[str]:
    return {step.key for run in runs for step in run.steps if step.outcome is Outcome.PASS}


def _judged(runs: Sequence[RunRecord]) -> set[str]:
    return {step.key for run in runs for step in run.steps if step.judged}


def _named(keys: set[str]) -> str:
    more = f" and {len(keys) - _MOST_NAMED} more" if len(keys) > _MOST_NAMED else ""
    return ", ".join(sorted(keys)[:_MOST_NAMED]) + more


def _kept(earlier: list[RunRecord], runs: list[RunRecord]) -> Iterator[RunRecord]:
    """The earlier runs, each cut down to the steps that the new ones left out or could not judge."""
    judged, planned = _judged(runs), {step.key for run in runs for step in run.steps}
    partial = all(run.selection.is_partial for run in runs)
    for old in earlier:
        steps = [one for one in old.steps if one.judged and one.key not in judged and (partial or one.key in planned)]
        if steps and not any(unlike(run, old) for run in runs):
            yield old.model_copy(update={"steps": steps, "summary": None, "comparison": None})


def _notes(
    earlier: list[RunRecord], runs: list[RunRecord], kept: list[RunRecord], whole: list[RunRecord]
) -> Iterator[str]:
    """All in which the baseline is weaker than it was, or than its suite."""
    if kept:
        yield f"It keeps its earlier results of the steps that were not judged now: {_named(_judged(kept))}."
    if failing := _passed(earlier) & (_judged(runs) - _passed(runs)):
        yield f"These steps passed before, and a failure of theirs may now count as known: {_named(failing)}."
    if dropped := _judged(earlier) - _judged(whole):
        yield f"It no longer holds {_named(dropped)}."
    if unknown := {step.key for run in runs for step in run.steps if step.required} - _passed(whole) - failing:
        yield f"It has no pass of {_named(unknown)}, so no regression can show there."
    if not earlier and all(run.selection.only for run in runs):
        yield "It holds only a part of the suite."
    shifts = (shift for run in runs for shift in compare(run, earlier).shifts)
    if any(shift.finding == "slower" or shift.looks_slower for shift in shifts):
        yield "It is slower than the baseline before it."


def promote(store: Store, *runs: RunRecord, add: bool = False, force: bool = False) -> Baseline:
    """With `add`, they join the baseline's runs. `force` takes runs that fail half or more of what passed there."""
    for run in runs:
        _check_usable(run)
    joined = store.baseline_runs(runs[0]) if add else []
    # An analysis is the same sound again, and no second trial.
    pooled = list({run.analysis_of or run.id: run for run in (*joined, *runs)}.values())
    for index, run in enumerate(pooled):
        for other in pooled[:index]:
            if what := unlike(run, other):
                raise InputError(f"Runs {other.id} and {run.id} differ in {what}. Pool only runs that are alike.")
    before = read_before_replacing(path := store.baseline_file(runs[0]), Baseline)
    earlier = before.runs if before else []
    tried_again = _passed(earlier) & _judged(runs)
    if (failing := tried_again - _passed(runs)) and 2 * len(failing) >= len(tried_again) and not force:
        raise InputError(
            f"{len(failing)} of {len(tried_again)} steps that pass in the baseline fail in run {runs[0].id}, so later "
            "runs would be held against too little. Promote a better run, or use `prober baseline promote --force`."
        )
    kept = list(_kept(earlier, pooled))
    notes = list(_notes(earlier, list(runs), kept, [*pooled, *kept]))
    baseline = Baseline(promoted=datetime.now(UTC), runs=[*pooled, *kept], notes=notes)
    write_stored(path, baseline)
    return baseline


def described(baseline: Baseline) -> list[str]:
    first, listed = baseline.runs[0], ", ".join(f"{run.id} ({run.verdict})" for run in baseline.runs)
    return [f"The {'simulated ' * first.simulated}baseline of {first.title} is now {listed}.", *baseline.notes]
