"""Comparing a run with its baseline."""

from collections.abc import Iterator

from prober.config.settings import MIN_SHIFT_MS
from prober.results import changes, expectations
from prober.results.changes import Pair, n_failed
from prober.results.record import MIN_COMPARED_SHARE, Comparison, RunRecord, Shift
from prober.results.step_result import TIMINGS, StepResult
from prober.results.summary import grouped


def unlike(one: RunRecord, other: RunRecord) -> str | None:
    """What keeps two runs from being compared."""
    audio = [name for name, old in other.fixtures_sha256.items() if one.fixtures_sha256.get(name, old) != old]
    differences = {
        "the suite": (one.suite, one.selection.variant) != (other.suite, other.selection.variant),
        "the room": one.room != other.room,
        "the distance": one.distance_m != other.distance_m,
        "being simulated": one.simulated != other.simulated,
        f"the audio of {', '.join(audio[:3])}": bool(audio),
    }
    return next((what for what, differs in differences.items() if differs), None)


def _conditions(step: StepResult) -> tuple[object, ...] | None:
    levels = (step.snr_db, step.talker_db_spl, step.background_db_spl)
    return (step.key, step.kind, step.prompt, *(level and level.asked for level in levels)) if step.judged else None


def paired(run: RunRecord, bases: list[RunRecord]) -> list[Pair]:
    """The steps that were judged under the same conditions here and in a baseline run."""
    before = [grouped(base.steps, _conditions) for base in bases]
    pairs = (([steps.get(key, []) for steps in before], now) for key, now in grouped(run.steps, _conditions).items())
    return [(runs, now) for runs, now in pairs if any(runs)]


def _notes(run: RunRecord, bases: list[RunRecord]) -> Iterator[str]:
    rigs = [base.calibration for base in bases if base.calibration]
    if any(run.models.get("transcriber") != base.models.get("transcriber") for base in bases):
        yield "The transcriber has changed since the baseline."
    if (rig := run.calibration) and any(
        (rig.devices, rig.geometry, rig.wiring) != (x.devices, x.geometry, x.wiring) for x in rigs
    ):
        yield "The rig has changed since the baseline."
    elif rig and rigs and all(rig.created != other.created for other in rigs):
        yield "The rig was calibrated again since the baseline."
    if any((run.subject, run.signature) != (base.subject, base.signature) for base in bases):
        yield "The subject's software or declared settings have changed since the baseline."


def _fails_beyond_chance(pairs: list[Pair], newly_failing: set[str]) -> tuple[bool, float]:
    """Over all steps, and over each kind: a subject that is deaf to Stop fails few steps, but all of one kind."""
    kinds = {now[0].kind for _, now in pairs}
    strata = [pairs, *([pair for pair in pairs if pair[1][0].kind is kind] for kind in kinds)]
    chances = [changes.chance_of_failures(stratum) for stratum in strata]
    before = ([step for run in runs for step in run] for runs, _ in pairs)
    if not any(0 < n_failed(steps) < len(steps) for steps in before):  # no flakiness is known that could explain one
        return any(now[0].key in newly_failing for _, now in pairs), min(chances)
    beyond = any(chance <= changes.failure_alpha(len(one)) for chance, one in zip(chances, strata, strict=True))
    return beyond, min(chances)


def _not_run(run: RunRecord, bases: list[RunRecord]) -> list[str]:
    """Those that a whole run lacks are no longer in the suite."""
    played = {step.key for step in run.steps}
    wanted = (step.key for base in bases for step in base.steps if step.required and run.selection.is_partial)
    return [key for key in dict.fromkeys(wanted) if key not in played]


def _shifts(
    run: RunRecord, bases: list[RunRecord], pairs: list[Pair], not_run: list[str], min_ms: float
) -> tuple[list[Shift], list[str]]:
    """And the figures that this run lacks. A step that failed is no gap, since it is counted as a failure."""
    failed = {step.key for step in run.steps if step.outcome.failed}
    expected = {step.key for step in run.steps if step.required}.union(not_run) - failed
    shifts, untimed = [], []
    for name, value in TIMINGS.items():
        n_before = len(expected & {step.key for base in bases for step in base.steps if value(step) is not None})
        if not (shift := changes.shift(name, value, pairs, min_ms)):
            untimed += [name] * bool(n_before)
        elif shift.finding != "slower" and shift.n_pairs <= MIN_COMPARED_SHARE * n_before:
            shifts.append(shift.model_copy(update={"doubtful": True}))
        else:
            shifts.append(shift)
    return shifts, untimed


def compare(run: RunRecord, bases: list[RunRecord], min_shift_ms: float = MIN_SHIFT_MS) -> Comparison:
    if not bases:
        return Comparison(status="no_baseline")
    ids = [base.id for base in bases]
    what = next(filter(None, (unlike(run, base) for base in bases)), None)
    invalid = any(one.invalid for one in (run, *bases))
    if invalid or what or not (pairs := paired(run, bases)):
        why = f"They differ in {what}. Promote a new baseline." if what else "No step was judged alike in both."
        return Comparison(status="not_comparable", baseline_runs=ids, notes=[] if invalid else [why])

    changed = [now[0].key for runs, now in pairs if expectations.have_changed((runs, now))]
    changed_keys = set(changed)
    pairs = [expectations.words_aside(pair) if pair[1][0].key in changed_keys else pair for pair in pairs]
    listed: dict[str, list[str]] = {"newly_failing": [], "fixed": [], "flaky": [], "never_passed": []}
    for runs, now in pairs:
        before = [step for steps in runs for step in steps]
        if n_failed(before) == len(before) and n_failed(now):
            listed["never_passed"].append(now[0].key)
        if n_failed(now) and (
            not n_failed(before) or changes.chance_of_failures([(runs, now)]) <= changes.FAILURE_ALPHA
        ):
            listed["newly_failing"].append(now[0].key)
        elif n_failed(before) == len(before) and not n_failed(now):
            listed["fixed"].append(now[0].key)
        elif 0 < n_failed([*before, *now]) < len(before) + len(now):
            listed["flaky"].append(now[0].key)
    required = [pair for pair in pairs if pair[1][0].required]
    more_failures, chance = _fails_beyond_chance(required, set(listed["newly_failing"]))
    not_run = _not_run(run, bases)
    shifts, untimed = _shifts(run, bases, required, not_run, min_shift_ms)
    compared, notes = {now[0].key for _, now in pairs}, list(_notes(run, bases))
    if any(step.usual_answer_ms not in (None, step.onset_ms) for step in run.steps) and not any(
        step.answer_ms is not None for base in bases for step in base.steps
    ):
        notes.append("The subject uses fillers, and the baseline has no times of answers. Promote a new baseline.")
    if changed:
        notes.append(
            f"What {len(changed)} of the steps expect has changed since the baseline, so their words are not compared. "
            "Promote a new baseline."
        )
    if more_failures and chance > changes.FAILURE_ALPHA:
        notes.append("The baseline shows no flakiness, but is too small to rule chance out.")
    return Comparison(
        status="compared",
        baseline_runs=ids,
        notes=notes,
        newly_failing=listed["newly_failing"],
        fixed=listed["fixed"],
        flaky=listed["flaky"],
        expectation_changed=changed,
        not_compared=list(dict.fromkeys(step.key for step in run.steps if step.key not in compared)),
        not_run=not_run,
        never_passed=listed["never_passed"],
        chance_of_failures=round(chance, 4),
        more_failures=more_failures,
        shifts=shifts,
        untimed=untimed,
        regressed=more_failures or any(one.finding == "slower" for one in shifts),
    )
