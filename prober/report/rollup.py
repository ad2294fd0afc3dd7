"""The roll-up: a run in a few lines of plain text, verdict first, to be read on a phone."""

import numpy as np

from prober.config.step import Kind
from prober.config.values import duration_label
from prober.outcomes import Outcome
from prober.results.record import Comparison, RunRecord
from prober.results.statistics import Hourly
from prober.results.step_result import StepResult
from prober.results.summary import Summary, Tally, summarise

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
        by_detail.setdefault(step.detail, []).append(step.label)
    lines = []
    for detail, keys in list(by_detail.items())[:MAX_LISTED]:
        names = ", ".join(keys) if len(keys) <= 3 else f"{keys[0]} and {len(keys) - 1} more"
        lines.append(f"• {names}: {detail}" if detail else f"• {names}")
    if len(by_detail) > MAX_LISTED:
        lines.append(f"• and {sum(map(len, list(by_detail.values())[MAX_LISTED:]))} more")
    return ["", f"{heading}:", *lines] if steps else []


def counts(tally: Tally) -> str:
    uncertain = f", {tally.n_uncertain} uncertain" if tally.n_uncertain else ""
    return f"{tally.passed.n} of {tally.passed.of} passed{uncertain}, {tally.n_blocked} blocked"


def _hourly(label: str, rate: Hourly | None) -> list[str]:
    if not rate:
        return []
    within = f"{rate.n} in {duration_label(rate.exposure_s)}"
    return [f"{label}: {within}, so {rate.per_hour:.1f} an hour (at most {rate.at_most:.1f})"]


def _rates(summary: Summary, swept: bool) -> list[str]:
    lines = [f"{name}: {counts(tally)}" for name, tally in list(summary.groups.items())[: 2 * MAX_LISTED]]
    lines += _hourly("False replies", summary.false_replies) + _hourly("Aborts", summary.aborts)
    if half := summary.half_point:
        lines.append(f"Half the requests succeed at {half.snr_db:g} dB SNR ({half.low_db:g} to {half.high_db:g})")
    elif swept:
        lines.append("The SNR at which half the requests succeed does not lie among those swept. Sweep further.")
    return lines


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
    steps, comparison, summary = run.steps, run.comparison, run.summary or summarise(run.steps)
    required, diagnostic = ([step for step in steps if step.required == wanted] for wanted in (True, False))
    newly_failing, fixed = (set(comparison.newly_failing), set(comparison.fixed)) if comparison else (set(), set())
    label = " (SIMULATED)" if run.simulated else ""
    stops = [step for step in required if step.kind is Kind.STOP and not step.cancel_is_bound]
    failed = [step for step in required if step.outcome.failed]
    return [
        f"{run.verdict.upper()}{label}: {run.title}",
        *filter(None, [run.invalid]),
        *(["The room and the subject were simulated."] if run.simulated else []),
        *([f"An analysis of the audio of run {run.analysis_of}."] if run.analysis_of else []),
        *(["The run was interrupted."] if run.status != "complete" else []),
        *_against_baseline(comparison),
        *_section("Newly failing", [step for step in failed if step.key in newly_failing]),
        *_section("Failed", [step for step in failed if step.key not in newly_failing]),
        *_section("Fixed", [step for step in steps if step.key in fixed]),
        *_section("Needs a listener", [step for step in required if step.outcome is Outcome.UNCERTAIN]),
        *_section("Blocked, not the subject's failure", [s for s in required if s.outcome is Outcome.BLOCKED]),
        *_section("Diagnostic, not passed", [step for step in diagnostic if step.outcome is not Outcome.PASS]),
        "",
        *([counts(summary.required)] if required else []),
        *([f"Diagnostic: {counts(summary.diagnostic)}"] if summary.diagnostic else []),
        *_timing("Reply onset", [step.onset_ms for step in required if step.kind.wants_speech]),
        *_timing("Stop", [step.cancel_ms for step in stops]),
        *_rates(summary, bool(run.selection.sweep_snr_db)),
        *run.warnings,
        *([_LEVEL_NOTES[run.levels]] if run.levels in _LEVEL_NOTES else []),
        f"Run {run.id}" + (f", baseline {comparison.baseline}" if comparison and comparison.baseline else ""),
    ]
