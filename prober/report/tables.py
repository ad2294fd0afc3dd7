"""Runs as rows of text, for the terminal and the page alike."""

from collections.abc import Callable

from prober.config.settings import Targets
from prober.config.step import Kind
from prober.config.values import distance_label
from prober.outcomes import UNANSWERED, Reason
from prober.report.headline import change_seen
from prober.report.rollup import counts, hourly_text
from prober.results.baseline import compare, unlike
from prober.results.record import RunRecord
from prober.results.statistics import Interval, Spread
from prober.results.step_result import StepResult
from prober.results.summary import Tally
from prober.results.targets import target_statuses

Rows = list[list[str]]
_HARD_CONSTRAINTS: dict[str, Callable[[StepResult], bool]] = {
    "Replies that were not asked for": lambda step: step.reason is Reason.UNWANTED_REPLY,
    "Turns lost or split": lambda step: step.reason in (*UNANSWERED, Reason.TURN_SPLIT),
    "Stops missed": lambda step: step.kind is Kind.STOP and step.behaved is False and step.onset_ms is not None,
    "Any required step failed": lambda step: step.outcome.failed,
}


def bound_text(uncertainty_ms: float | None) -> str:
    return " (no bound)" if uncertainty_ms is None else f" ± {uncertainty_ms:.0f} ms"


def _bounded(label: str, timing_ms: float, uncertainty_ms: float | None) -> str:
    return f"{label} {timing_ms:.0f}{' ms' * (uncertainty_ms is None)}{bound_text(uncertainty_ms)}"


def timing_text(step: StepResult) -> str:
    texts = []
    if step.cancel_ms is not None:
        label = "silent from" if step.cancel_is_bound else "stopped in"
        texts.append(_bounded(label, step.cancel_ms, step.uncertainty_ms))
    elif step.onset_ms is not None:
        texts.append(_bounded("onset", step.onset_ms, step.uncertainty_ms))
        if step.answer_ms is not None and step.answer_ms != step.onset_ms:
            texts.append(_bounded("answer", step.answer_ms, step.answer_uncertainty_ms))
    if step.cue_answer_ms is not None:
        texts.append(_bounded("cue answered in", step.cue_answer_ms, step.cue_answer_uncertainty_ms))
    return ", ".join(texts)


def _tally(tally: Tally, by_scenario: Interval | None = None) -> str:
    rate = tally.passed
    wilson = f"; bounds {rate.low:.0%} to {rate.high:.0%}" if rate.low is not None and rate.high is not None else ""
    return (
        counts(tally)
        + wilson
        + (f"; by scenario {by_scenario.low:.0%} to {by_scenario.high:.0%}" if by_scenario else "")
    )


def _spread(spread: Spread, unit: str = " ms", digits: int = 0) -> str:
    p50, p95, most = (f"{value:.{digits}f}" for value in (spread.p50, spread.p95, spread.max))
    interval = spread.p50_by_scenario
    resampled = f"; p50 by scenario {interval.low:.{digits}f} to {interval.high:.{digits}f}" if interval else ""
    return f"p50 {p50}, p95 {p95}, max {most}{unit} (n = {spread.n}){resampled}"


def figures(run: RunRecord) -> dict[str, str]:
    summary = run.figures
    found = {
        "Required steps": _tally(summary.required, summary.passed_by_scenario) if summary.n_scenarios else None,
        "Diagnostic steps": _tally(summary.diagnostic) if summary.diagnostic else None,
        "Scenarios": str(summary.n_scenarios),
        "Reply onset": _spread(summary.onset_ms) if summary.onset_ms else None,
        "Answer": _spread(summary.answer_ms) if summary.answer_ms else None,
        "Stop": _spread(summary.cancel_ms) if summary.cancel_ms else None,
        "Answer to a cue": _spread(summary.cue_answer_ms) if summary.cue_answer_ms else None,
        "Clarity": _spread(summary.clarity, " of 5", 1) if summary.clarity else None,
        "False replies": hourly_text(summary.false_replies) if summary.false_replies else None,
        "Aborts": hourly_text(summary.aborts) if summary.aborts else None,
    } | {f"Group {name}": _tally(tally) for name, tally in summary.groups.items()}
    return {name: text for name, text in found.items() if text}


def targets(runs: list[RunRecord], wanted: Targets) -> Rows:
    steps = [step for run in runs if not run.invalid for step in run.steps]
    return [[one.name, one.target, one.seen, one.finding] for one in target_statuses(steps, wanted)]


def subject(run: RunRecord) -> dict[str, str]:
    declared = run.subject.model_dump(exclude_none=True, exclude={"settings"}) | run.subject.settings
    for scenario, settings in run.settings_set.items():
        declared[f"set for {scenario}"] = ", ".join(f"{key} = {value}" for key, value in settings.items())
    return declared | (run.signature or {})


def listing(runs: list[RunRecord]) -> Rows:
    return [
        [
            run.id,
            run.verdict + ("" if run.status == "complete" else f" ({run.status})"),
            "+".join(filter(None, [run.suite, run.selection.variant])),
            f"{run.room} {distance_label(run.distance_m)}{', SIMULATED' * run.simulated}",
            counts(run.figures.required),
        ]
        for run in runs
    ]


def side_by_side(runs: list[RunRecord], min_shift_ms: float) -> Rows:
    """A column for each run. What rules a run out comes first, then what can be traded."""
    first, subjects, measured = runs[0], [subject(run) for run in runs], [figures(run) for run in runs]

    def broken(run: RunRecord, applies: Callable[[StepResult], bool]) -> int:
        return sum(step.required and applies(step) for step in run.steps)

    def ruling(run: RunRecord) -> str:
        if run.invalid:
            return "invalid"
        if broken(run, lambda step: step.outcome.failed):
            return "BROKEN"
        return "not shown" if broken(run, lambda step: not step.judged) or not run.figures.n_scenarios else "kept"

    def against_first(run: RunRecord) -> str:
        if what := unlike(run, first):
            return f"not comparable: they differ in {what}"
        changed = compare(run, [first], min_shift_ms)
        shifts = [f"{change_seen(one)}, {'too few' if one.undecided else one.finding}" for one in changed.shifts]
        steps = [f"{len(changed.newly_failing)} newly failing, {len(changed.fixed)} fixed"]
        return (
            ". ".join(["; ".join(steps + shifts), " ".join(changed.notes)]).strip()
            if changed.status == "compared"
            else "not comparable"
        )

    keys = dict.fromkeys(key for one in subjects for key in one)
    return [
        ["Hard constraints", *map(ruling, runs)],
        *([f"  {name}", *(str(broken(run, applies)) for run in runs)] for name, applies in _HARD_CONSTRAINTS.items()),
        [
            "Run of",
            *(
                run.title + ", SIMULATED" * run.simulated + f", {run.status}" * (run.status != "complete")
                for run in runs
            ),
        ],
        *([key, *values] for key in keys if len(set(values := [one.get(key, "-") for one in subjects])) > 1),
        *(
            [name, *(one.get(name, "-") for one in measured)]
            for name in dict.fromkeys(x for one in measured for x in one)
        ),
        ["Against the first", "", *map(against_first, runs[1:])],
    ]
