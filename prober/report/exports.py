"""A run for other programs: JUnit XML and CSV."""

import csv
import io
import re
from xml.etree import ElementTree

from prober.outcomes import Outcome
from prober.report.headline import headline
from prober.report.rollup import against_baseline, caveats, standing_of_the_run
from prober.report.tables import timing_text
from prober.results.labels import Label
from prober.results.record import RunRecord

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STEP_COLUMNS = (
    "scenario id attempt kind required group live outcome reason detail onset_ms cancel_ms cancel_is_bound "
    "uncertainty_ms reply_length_ms exposure_s n_unwanted transcript"
)
_LAST_COLUMNS = "answer_ms answer_uncertainty_ms cue_answer_ms cue_answer_uncertainty_ms"


def junit(run: RunRecord) -> str:
    """A required step that is blocked or uncertain is an error. A diagnostic one that did not pass is skipped."""
    suite = ElementTree.Element("testsuite", name=run.title + " (SIMULATED)" * run.simulated, id=run.id)
    suite.set("timestamp", f"{run.started:%Y-%m-%dT%H:%M:%S}")

    def case(scenario: str, name: str, problem: str | None, kind: str, message: str, output: str) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=f"{run.suite}.{scenario}", name=name)
        if problem:
            ElementTree.SubElement(
                element, problem, {"message": message} | ({} if problem == "skipped" else {"type": kind})
            )
        ElementTree.SubElement(element, "system-out").text = output

    for step in run.steps:
        problem = "skipped" if not step.required else "failure" if step.outcome.failed else "error"
        output = "\n".join(
            filter(None, [timing_text(step), "model-labelled" * bool(step.model_verdict), step.transcript])
        )
        name = step.label.partition("/")[2]
        case(
            step.scenario,
            name,
            None if step.outcome is Outcome.PASS else problem,
            step.reason or "",
            step.detail,
            output,
        )
    problem_of_run = {"regressed": "failure", "inconclusive": "error"}.get(run.verdict)
    about = " ".join([*standing_of_the_run(run), *against_baseline(run), *caveats(run)])
    case("run", "verdict", problem_of_run, run.verdict, about, f"{headline(run)}\n{about}")
    for name, tag in {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }.items():
        suite.set(name, str(len(suite.findall(tag))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return _NOT_IN_XML.sub(" ", f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n')


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def as_csv(run: RunRecord, labels: list[Label]) -> str:
    """A row for each step, after the mark by which Excel knows UTF-8."""
    latest = {label.step: label.verdict for label in labels}
    rows = [
        {"run": run.id, "simulated": run.simulated, "suite": run.suite, "room": run.room, "distance_m": run.distance_m}
        | {name: getattr(step, name) for name in _STEP_COLUMNS.split()}
        | {
            "snr_db": step.snr_db.asked if step.snr_db else None,
            "clarity": step.clarity.score if step.clarity else None,
            "model_verdict": step.model_verdict.outcome if step.model_verdict else None,
            "listener_verdict": latest.get(step.label),
        }
        | {name: getattr(step, name) for name in _LAST_COLUMNS.split()}
        for step in run.steps
    ]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([*rows[:1], *(map(_cell, row.values()) for row in rows)])
    return f"\ufeff{text.getvalue()}"
