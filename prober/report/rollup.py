"""The roll-up: a run in a few lines of plain text, verdict first, to be read on a phone."""

from collections import Counter

import numpy as np

from prober.config.suite import Kind
from prober.config.values import distance_label
from prober.outcomes import Outcome
from prober.results.record import Comparison, RunRecord, StepResult

MAX_LISTED = 6  # steps under one heading; the record has them all
_FIGURES = {"onset_ms": "Replies", "cancel_ms": "Stops"}
_LEVEL_NOTES = {
    "uncalibrated": "Levels are uncalibrated: the microphone's sensitivity is not known.",
    "estimate": "Levels at the subject are an estimate.",
}


def _section(heading: str, steps: list[StepResult]) -> list[str]:
    """Steps with the same finding share a line. No transcript is ever in one."""
    by_detail: dict[str, list[str]] = {}
    for step in steps:
        by_detail.setdefault(step.detail, []).append(step.key + ("" if step.required else " (optional)"))
    lines = []
    for detail, keys in list(by_detail.items())[:MAX_LISTED]:
        names = ", ".join(keys) if len(keys) <= 3 else f"{keys[0]} and {len(keys) - 1} more"
        lines.append(f"• {names}: {detail}" if detail else f"• {names}")
    if len(by_detail) > MAX_LISTED:
        lines.append(f"• and {sum(map(len, list(by_detail.values())[MAX_LISTED:]))} more")
    return ["", f"{heading}:", *lines] if steps else []


def _counts(steps: list[StepResult]) -> str:
    counts = Counter(step.outcome for step in steps)
    n_judged = len(steps) - counts[Outcome.BLOCKED]
    uncertain = f", {counts[Outcome.UNCERTAIN]} uncertain" if counts[Outcome.UNCERTAIN] else ""
    return f"{counts[Outcome.PASS]} of {n_judged} passed{uncertain}, {counts[Outcome.BLOCKED]} blocked"


def _timing(label: str, values: list[float | None]) -> list[str]:
    known = [value for value in values if value is not None]
    if not known:
        return []
    p50, p95 = np.percentile(known, (50, 95))
    return [f"{label}: p50 {p50:.0f} ms, p95 {p95:.0f} ms (n = {len(known)})"]


def _against_baseline(comparison: Comparison | None) -> list[str]:
    if comparison is None or comparison.status == "no_baseline":
        return ["No baseline yet, so nothing was compared. Set one with `prober baseline promote`."]
    if comparison.status == "not_comparable":
        return ["Not compared with the baseline.", *comparison.notes]
    lines = [
        f"{_FIGURES[shift.figure]} are {abs(shift.change_ms):.0f} ms {shift.finding} than the baseline "
        f"(p50 {shift.baseline_p50_ms:.0f} → {shift.p50_ms:.0f} ms)."
        for shift in comparison.shifts
        if shift.finding in ("slower", "faster")
    ]
    if not comparison.regressed:
        lines.append("No regression against the baseline.")
    if comparison.not_compared:
        lines.append(f"{len(comparison.not_compared)} of the steps could not be compared.")
    return lines + comparison.notes


def rollup(run: RunRecord) -> list[str]:
    """The first line is the headline."""
    steps, comparison = run.steps, run.comparison
    required, optional = ([step for step in steps if step.required == wanted] for wanted in (True, False))
    newly_failing, fixed = (set(comparison.newly_failing), set(comparison.fixed)) if comparison else (set(), set())
    label = " (SIMULATED)" if run.simulated else ""
    stops = [step for step in required if step.kind is Kind.STOP and not step.cancel_is_bound]
    return [
        f"{run.verdict.upper()}{label}: {run.suite} in {run.room} at {distance_label(run.distance_m)}",
        *(["The room and the subject were simulated."] if run.simulated else []),
        *([f"An analysis of the audio of run {run.analysis_of}."] if run.analysis_of else []),
        *(["The run was interrupted."] if run.status != "complete" else []),
        *_against_baseline(comparison),
        *_section("Newly failing", [step for step in steps if step.key in newly_failing]),
        *_section("Failed", [step for step in steps if step.outcome.failed and step.key not in newly_failing]),
        *_section("Fixed", [step for step in steps if step.key in fixed]),
        *_section("Needs a listener", [step for step in steps if step.outcome is Outcome.UNCERTAIN]),
        *_section("Blocked, not the subject's failure", [s for s in steps if s.outcome is Outcome.BLOCKED]),
        "",
        _counts(required),
        *([f"Optional: {_counts(optional)}"] if optional else []),
        *_timing("Reply onset", [step.onset_ms for step in required if step.kind.wants_speech]),
        *_timing("Stop", [step.cancel_ms for step in stops]),
        *([_LEVEL_NOTES[run.levels]] if run.levels in _LEVEL_NOTES else []),
        f"Run {run.id}" + (f", baseline {comparison.baseline}" if comparison and comparison.baseline else ""),
    ]
