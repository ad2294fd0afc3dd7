"""The roll-up: a run in a few lines of plain text, verdict first, to be read on a phone. It holds no transcript."""

from collections.abc import Callable

from prober.config.values import duration_label
from prober.outcomes import Outcome
from prober.report.headline import FIGURES, change_seen, distinct_shifts, gravity, headline, silence
from prober.results.record import Comparison, RunRecord, Shift
from prober.results.statistics import Hourly, Spread
from prober.results.step_result import StepResult
from prober.results.summary import Tally, grouped

MAX_LISTED = 4  # lines under one heading; the record has them all
MAX_GROUPS = 10
_IF_SILENT = (
    "The subject answered nothing, so this may be its set-up and not its quality. Check that it is on, connected and "
    "unmuted, and that its wake phrase is set. Robby ends a session 30 minutes after its page was loaded, while its "
    "state still says ready: reload the page, or have subject.reset do so."
)
_UNPROVEN = "{} of silence do not count against false replies, since the subject was not heard to answer afterwards."
_LEVEL_NOTES = {
    "unreliable": "Levels are unreliable: the loudspeaker or the microphone changes its gain with the level.",
    "uncalibrated": "Levels are uncalibrated: the microphone's sensitivity is not known.",
    "estimate": "Levels at the subject are an estimate.",
}


def standing_of_the_run(run: RunRecord) -> list[str]:
    """What a reader must know before any figure."""
    return [
        *filter(None, [run.invalid]),
        *(["The room and the subject were simulated."] if run.simulated else []),
        *([f"An analysis of the audio of run {run.analysis_of}."] if run.analysis_of else []),
        *(["The run was interrupted."] if run.status != "complete" else []),
        *([_IF_SILENT] if silence(run) else []),
    ]


def _moved(shift: Shift) -> str:
    name, tail = FIGURES[shift.figure], shift.tail
    if tail and shift.only_in_tail:
        return f"{name} are slower than the baseline in {tail.n} of {tail.of} cases, by about {tail.by_ms:.0f} ms."
    return f"{name} are {abs(shift.change_ms):.0f} ms {shift.finding} than the baseline."


def _without_regression(run: RunRecord, comparison: Comparison) -> list[str]:
    """What is said of a run that has not regressed."""
    undecided = [shift for shift in distinct_shifts(run) if shift.undecided]
    seen = [f"Seen, but too few to tell: {change_seen(shift)} (steps timed: {shift.n_pairs})." for shift in undecided]
    seen += [f"{FIGURES[figure]} were not timed, so they are not compared." for figure in comparison.untimed]
    if run.no_regression:
        aside = "".join(f", {FIGURES[one]} aside" for one in (*(x.figure for x in undecided), *comparison.untimed))
        flaky = ", beyond its flakiness" * bool(comparison.newly_failing)
        return [f"No regression against the baseline{aside}{flaky}.", *seen]
    seen += ["Seen, but too few to tell: more steps fail than usual."] * comparison.seems_to_fail_more
    n_compared, n_steps = run.steps_compared
    few = f"Only {n_compared} of {n_steps} required steps could be compared, which is too few to tell a regression."
    return [*([] if run.has_enough_steps_compared else [few]), *seen]


def against_baseline(run: RunRecord) -> list[str]:
    if (comparison := run.comparison) is None:
        return ["Not compared with a baseline."]
    if comparison.status == "no_baseline":
        return ["No baseline yet, so nothing was compared. Set one with `prober baseline promote`.", *comparison.notes]
    if comparison.status == "not_comparable":
        return ["Not compared with the baseline.", *comparison.notes]
    shifts = distinct_shifts(run)
    lines = [_moved(shift) for finding in ("slower", "faster") for shift in shifts if shift.finding == finding]
    if comparison.more_failures:
        lines.append("More steps fail than in the baseline.")
    if not comparison.regressed:
        lines += _without_regression(run, comparison)
    lines += [
        f"{FIGURES[shift.figure]} were far slower than usual in {shift.tail.n} of {shift.tail.of} cases, by about "
        f"{shift.tail.by_ms:.0f} ms."
        for shift in shifts
        if shift.tail and shift.tail.n < shift.tail.of and not (shift.only_in_tail or shift.undecided)
    ]
    if comparison.not_compared and (comparison.regressed or run.has_enough_steps_compared):
        lines.append(f"{len(comparison.not_compared)} of the steps could not be compared.")
    return lines + comparison.notes


def findings(run: RunRecord) -> dict[str, list[StepResult]]:
    """The steps worth telling of, each under one heading. The gravest failures come first."""
    changed = run.comparison or Comparison(status="no_baseline")
    newly_failing, fixed, flaky = map(set, (changed.newly_failing, changed.fixed, changed.flaky))
    headings: dict[str, Callable[[StepResult], bool]] = {
        "Newly failing": lambda step: step.required and step.outcome.failed and step.key in newly_failing,
        "Failed, and known to be flaky": lambda step: step.required and step.outcome.failed and step.key in flaky,
        "Failed": lambda step: step.required and step.outcome.failed,
        "Fixed": lambda step: step.outcome is Outcome.PASS and step.key in fixed,
        "Flaky, but passed": lambda step: step.outcome is Outcome.PASS and step.key in flaky,
        "Needs a listener": lambda step: step.required and step.outcome is Outcome.UNCERTAIN,
        "Blocked, not the subject's failure": lambda step: step.required and step.outcome is Outcome.BLOCKED,
        "Diagnostic, not passed": lambda step: step.outcome is not Outcome.PASS,
    }
    steps = sorted(run.steps, key=gravity)
    found = grouped(steps, lambda step: next((name for name, fits in headings.items() if fits(step)), None))
    failures = [name for name in found if found[name][0].required and found[name][0].outcome.failed]
    failures.sort(key=lambda name: (gravity(found[name][0]), list(headings).index(name)))
    return {name: found[name] for name in (*failures, *headings) if name in found}


def _section(heading: str, steps: list[StepResult]) -> list[str]:
    """Steps with the same finding share a line."""
    by_detail = list(grouped(steps, lambda step: "" if step.outcome is Outcome.PASS else step.detail).items())
    lines = []
    for detail, own in by_detail[:MAX_LISTED]:
        names = ", ".join(step.label for step in own) if len(own) <= 3 else f"{own[0].label} and {len(own) - 1} more"
        lines.append(f"• {names}: {detail}" if detail else f"• {names}")
    if left := sum(len(own) for _, own in by_detail[MAX_LISTED:]):
        lines.append(f"• and {left} more")
    return ["", f"{heading}:", *lines]


def counts(tally: Tally) -> str:
    uncertain = f", {tally.n_uncertain} uncertain" if tally.n_uncertain else ""
    return f"{tally.passed.n} of {tally.passed.of} passed{uncertain}, {tally.n_blocked} blocked"


def _timing(label: str, figure: str, spread: Spread | None, comparison: Comparison | None) -> list[str]:
    shifts = (shift for shift in (comparison.shifts if comparison else ()) if shift.figure == figure)
    before = "".join(f" (baseline {one.baseline_p50_ms:.0f} / {one.baseline_p95_ms:.0f})" for one in shifts)
    return [f"{label} p50 / p95: {spread.p50:.0f} / {spread.p95:.0f} ms{before}, n = {spread.n}"] if spread else []


def hourly_text(rate: Hourly) -> str:
    return f"{rate.n} in {duration_label(rate.exposure_s)}, so {rate.per_hour:.1f} an hour (at most {rate.at_most:.1f})"


def half_point_text(run: RunRecord) -> list[str]:
    if half := run.figures.half_point:
        return [f"Half the requests succeed at {half.snr_db:g} dB SNR (95 %: {half.low_db:g} to {half.high_db:g})."]
    beyond = "The SNR at which half the requests succeed does not lie among those swept. Sweep further."
    return [beyond] if run.selection.sweep_snr_db else []


def caveats(run: RunRecord) -> list[str]:
    n_modelled = run.figures.n_model_labelled
    return [
        *([f"{n_modelled} of the verdicts are model-labelled."] if n_modelled else []),
        *([_UNPROVEN.format(duration_label(unproven_s))] if (unproven_s := run.figures.unproven_exposure_s) else []),
        *run.warnings,
        *run.rig_notes,
        *([_LEVEL_NOTES[run.levels]] if run.levels in _LEVEL_NOTES else []),
    ]


def rollup(run: RunRecord) -> list[str]:
    """The first line is the headline."""
    summary = run.figures
    rates = {"False replies": summary.false_replies, "Aborts": summary.aborts}
    return [
        headline(run),
        *standing_of_the_run(run),
        *against_baseline(run),
        *(line for heading, steps in findings(run).items() for line in _section(heading, steps)),
        "",
        *([counts(summary.required)] if summary.n_scenarios else []),
        *([f"Diagnostic: {counts(summary.diagnostic)}"] if summary.diagnostic else []),
        *_timing("Onset", "onset_ms", summary.onset_ms, run.comparison),
        *_timing("Answer", "answer_ms", summary.answer_ms, run.comparison),
        *_timing("Stop", "cancel_ms", summary.cancel_ms, run.comparison),
        *_timing("Answer to a cue", "cue_answer_ms", summary.cue_answer_ms, run.comparison),
        *([f"Clarity: {summary.clarity.p50:.1f} of 5"] if summary.clarity else []),
        *(f"{name}: {counts(tally)}" for name, tally in list(summary.groups.items())[:MAX_GROUPS]),
        # Seconds of exposure give a rate that says nothing.
        *(f"{name}: {hourly_text(rate)}" for name, rate in rates.items() if rate and rate.exposure_s >= 30),
        *half_point_text(run),
        *caveats(run),
        f"Run {run.id}",
    ]
