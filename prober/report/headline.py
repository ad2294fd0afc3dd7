"""The first line of a report, which may be all that the owner reads: the verdict, and what limits or explains it."""

import itertools
from collections import Counter

from prober.outcomes import EventKind, Outcome, Reason
from prober.results.record import RunRecord, Shift
from prober.results.step_result import StepResult

FIGURES = {"onset_ms": "Replies", "answer_ms": "Answers", "cancel_ms": "Stops", "cue_answer_ms": "Answers to a cue"}
# The gravest first: speaking unasked, then not yielding, then losing a turn. All other failures follow.
_GRAVEST = (
    *(Reason.UNWANTED_REPLY, Reason.STOP_IGNORED, Reason.STOP_RESUMED, Reason.STOP_DUCKED, Reason.UNWANTED_STOP),
    *(Reason.NO_REPLY, Reason.NO_ANSWER, Reason.STOP_TOO_SLOW, Reason.TURN_SPLIT, Reason.LATE_REPLY),
)
_FELL_SILENT_STEPS = 3  # unanswered requests at a run's end that are more than chance
_MOST_NAMED = 3


def gravity(step: StepResult) -> int:
    """0 is the gravest."""
    return _GRAVEST.index(step.reason) if step.reason in _GRAVEST else len(_GRAVEST)


def _is_silent(step: StepResult) -> bool:
    heard = step.first_sound_ms is not None or any(event.kind is not EventKind.OTHER for event in step.events)
    return step.reason is Reason.NO_REPLY and not heard


def silence(run: RunRecord) -> str | None:
    """If the subject gave no sign of life, in the whole run or from some step to its end."""
    signs = [step for step in run.steps if step.outcome.failed or (step.kind.wants_speech and step.judged)]
    silent = list(itertools.takewhile(_is_silent, reversed(signs)))
    if silent and len(silent) == len(signs) and all(step.onset_ms is None for step in run.steps):
        return "the subject answered nothing"
    return f"the subject answered nothing from {silent[-1].label} on" if len(silent) >= _FELL_SILENT_STEPS else None


def distinct_shifts(run: RunRecord) -> list[Shift]:
    """Without fillers, the answers moved as the onsets did, and are not told of twice."""
    shifts = run.comparison.shifts if run.comparison else []
    onsets = [(shift.change_ms, shift.finding) for shift in shifts if shift.figure == "onset_ms"]
    return [one for one in shifts if not (one.figure == "answer_ms" and (one.change_ms, one.finding) in onsets)]


def change_seen(shift: Shift) -> str:
    name, tail = FIGURES[shift.figure], shift.tail
    if tail and tail.n < tail.of and shift.finding != "faster" and (shift.only_in_tail or shift.undecided):
        return f"{tail.n} of {tail.of} {name} +{tail.by_ms:.0f} ms"
    return f"{name} {shift.change_ms:+.0f} ms"


def _failures(run: RunRecord) -> list[str]:
    failed = sorted((step for step in run.steps if step.required and step.outcome.failed), key=gravity)
    if not (failed and failed[0].reason):
        return []
    n_gravest = Counter(step.reason for step in failed)[failed[0].reason]
    others = f" and {len(failed) - n_gravest} more failed" if len(failed) > n_gravest else ""
    return [f"{failed[0].reason.replace('_', ' ')} ({n_gravest}){others}"]


def _against_baseline(run: RunRecord) -> list[str]:
    comparison, shifts = run.comparison, distinct_shifts(run)
    if not comparison or run.no_regression or run.invalid:
        return []
    if comparison.status == "no_baseline":
        return ["its baseline is gone"] if comparison.notes else []
    if comparison.status == "not_comparable":
        return ["the baseline cannot be read" if comparison.baseline_unreadable else "not compared with the baseline"]
    if comparison.regressed:
        return [change_seen(shift) for shift in shifts if shift.finding == "slower"]
    n_compared, n_steps = run.steps_compared
    seen = [] if run.has_enough_steps_compared else [f"{n_compared} of {n_steps} steps compared"]
    seen += ["more failures than usual"] * comparison.seems_to_fail_more
    seen += [f"{FIGURES[figure]} not timed" for figure in comparison.untimed]
    seen += [change_seen(shift) for shift in shifts if shift.undecided]
    return [f"too few to tell a regression ({', '.join(seen)})"]


def _coverage(run: RunRecord) -> list[str]:
    only, diagnostic = run.selection.only, [step.outcome for step in run.steps if not step.required]
    parts = [f"only {', '.join(only[:_MOST_NAMED])}{' and more' * (len(only) > _MOST_NAMED)}"] if only else []
    if run.status != "complete":
        parts.append("interrupted")
    n_passed, n_steps = diagnostic.count(Outcome.PASS), len(diagnostic)
    if n_passed < n_steps or n_steps == len(run.steps):
        parts.append(f"{n_passed} of {n_steps} diagnostic steps passed")
    required = [step.outcome for step in run.steps if step.required]
    if n_blocked := required.count(Outcome.BLOCKED):
        parts.append(f"{n_blocked} of {len(required)} steps blocked")
    return parts


def qualifiers(run: RunRecord) -> list[str]:
    """What went wrong, the gravest first, and then what the run did not cover."""
    if silent := silence(run):
        return [silent, *_coverage(run)]
    return [*_failures(run), *_against_baseline(run), *_coverage(run)]


def headline(run: RunRecord) -> str:
    return "; ".join([f"{run.verdict.upper()}{' (SIMULATED)' * run.simulated}: {run.title}", *qualifiers(run)])
