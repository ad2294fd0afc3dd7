"""Going on from a stored run: with what it did not reach, or with what did not pass.

The new record begins with every step that the earlier run played, whose takes stay where they are.
The earlier record is not changed.
"""

import itertools
import os.path
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from prober.config.step import step_key
from prober.config.subject import Declared
from prober.errors import InputError
from prober.outcomes import Outcome, Reason
from prober.pipeline.open_record import RecordFields
from prober.plan.plan import Plan, PlannedStep
from prober.results.record import Continuation, RunRecord
from prober.results.step_result import StepResult

_NEW_RUN = "Begin a new run, with --only if you like."
_OF_THE_WHOLE_PLAN = {"simulated", "language", "aliases", "fillers", "failures", "scenarios"}
_OF_A_STEP = {"step", "timing", "words", "channel", "cue_channel", "talker_db_spl"}


class Continued(NamedTuple):
    """A stored run, the plan that it played, and how to go on from it."""

    run: RunRecord
    plan: Plan
    how: Continuation


@dataclass(frozen=True)
class Earlier:
    """What a run takes over. `steps` are the first of its plan, and are not played."""

    steps: list[StepResult]
    fields: RecordFields


def _is_unplayed(step: StepResult) -> bool:
    """Whether the run ended, or its device did, before this step's turn."""
    return step.reason is Reason.NOT_RUN or (step.reason is Reason.DEVICE_FAILED and not step.take)


def _wanted(run: RunRecord, how: Continuation) -> set[int]:
    """Returns the indices of the steps to play. Raises if there is none."""
    if run.analysis_of:
        raise InputError(f"Run {run.id} is an analysis. Name the run itself, {run.analysis_of}.")
    if run.invalid:
        raise InputError(f"Run {run.id} cannot be continued. {run.invalid}")
    if how == "resume":
        wanted = {index for index, step in enumerate(run.steps) if _is_unplayed(step)}
        if_none = "has no step left. To play again what did not pass, use --retry."
    elif run.selection.vary:
        raise InputError(
            f"Run {run.id} is an experiment, and playing only its failures would bias it. "
            "Use --resume, or run it with more repeats."
        )
    else:
        open_steps = (
            (index, step) for index, step in enumerate(run.steps) if not step.played_again
        )
        wanted = {index for index, step in open_steps if step.outcome is not Outcome.PASS}
        if run.selection.duration_s:  # its spare steps were never meant to be played
            wanted = {index for index in wanted if not _is_unplayed(run.steps[index])}
        if_none = "has nothing to play again, since the last attempt at each step passed."
    if not wanted:
        raise InputError(f"Run {run.id} {if_none}")
    return wanted


def _with_needs(steps: list[PlannedStep], wanted: set[int]) -> list[int]:
    """Adds the steps that the wanted ones need, and returns all indices in order."""
    places = {(one.attempt, one.arm, one.key): index for index, one in enumerate(steps)}
    chosen = set(wanted)
    for index in reversed(range(len(steps))):
        if index in chosen:
            one = steps[index]
            keys = (step_key(one.scenario, need) for need in one.step.needs)
            needed = (places.get((one.attempt, one.arm, key)) for key in keys)
            chosen.update(place for place in needed if place is not None)
    return sorted(chosen)


def _as_new_attempts(
    steps: list[PlannedStep], chosen: list[int], played: set[int]
) -> list[PlannedStep]:
    """Gives an attempt the next free number if any of its chosen steps was played before."""
    free = itertools.count(max(planned.attempt for planned in steps) + 1)
    numbers: dict[int, int] = defaultdict(lambda: next(free))
    repeated = {steps[index].attempt for index in chosen if index in played}
    return [
        one.model_copy(update={"attempt": numbers[one.attempt]}) if one.attempt in repeated else one
        for one in (steps[index] for index in chosen)
    ]


def _test_in(plan: Plan) -> dict[str, object]:
    """Returns all that a plan plays and asks, by the name of each part, whatever its attempts."""
    parts: dict[str, object] = {
        "The suite's audio": plan.fixtures_sha256,
        "The suite or the room": plan.model_dump(mode="json", include=_OF_THE_WHOLE_PLAN),
    }
    for one in sorted(plan.steps, key=lambda one: one.attempt):  # later ones put their cue later
        asked = one.model_dump(mode="json", include=_OF_A_STEP, exclude={"step": {"note"}})
        parts.setdefault(f"Step '{one.key}', or its channel or level,", asked)
    return parts


def _check_is_the_same(run: RunRecord, stored: Plan, fresh: Plan, subject: Declared) -> None:
    """The stored plan is what gets played, so an edit would else be ignored without a word."""
    then = _test_in(stored) | {"The declared subject": run.subject.model_dump()}
    now = _test_in(fresh) | {"The declared subject": subject.model_dump()}
    for part in then | now:
        if then.get(part) != now.get(part):
            raise InputError(f"{part} has changed since run {run.id}. {_NEW_RUN}")


def check_same_subject(run: RunRecord, signature: dict[str, str] | None) -> None:
    if run.signature and signature and run.signature != signature:
        raise InputError(f"The subject's software has changed since run {run.id}. {_NEW_RUN}")


def _carried(run: RunRecord, step: StepResult, played_again: bool) -> StepResult:
    take = os.path.normpath(f"../{run.id}/{step.take}") if step.take else None
    again = step.played_again or played_again
    changes = {"take": take, "from_run": step.from_run or run.id, "played_again": again}
    return step.model_copy(update=changes)


def continued(before: Continued, fresh: Plan, subject: Declared) -> tuple[Plan, Earlier]:
    """Returns the plan of the run that goes on from a stored one, and what it takes over.

    Args:
        fresh: The plan that the same request gives today.
        subject: What is declared of the subject today.

    Raises:
        InputError: If nothing is left to play, or it would not be the same test.
    """
    run, stored, how = before
    wanted = _wanted(run, how)
    _check_is_the_same(run, stored, fresh, subject)
    played = [index for index, step in enumerate(run.steps) if not _is_unplayed(step)]
    chosen = _with_needs(stored.steps, wanted)
    steps = [stored.steps[index] for index in played]
    steps += _as_new_attempts(stored.steps, chosen, set(played))
    duration_s = None
    if how == "resume" and stored.duration_s:
        spent_s = sum(step.length_s for step in run.steps if not step.from_run)
        duration_s = max(stored.duration_s - spent_s, 1.0)
    changes = {"steps": steps, "duration_s": duration_s, "warnings": fresh.warnings}
    fields: RecordFields = {
        "continues": [*run.continues, run.id],
        "continued_by": how,
        "resets": list(run.resets),
        "settings_set": dict(run.settings_set),
        "warnings": list(run.warnings),
    }
    carried = [_carried(run, run.steps[index], index in chosen) for index in played]
    return stored.model_copy(update=changes), Earlier(carried, fields)
