"""Progress and results in the terminal. Users' text and transcripts are never read as markup."""

import re
import sys
from typing import Self

from rich.console import Console
from rich.table import Table
from rich.text import Text

from prober.config.room import Site
from prober.measure.calibration import Calibration
from prober.outcomes import Outcome
from prober.pipeline.progress import Progress
from prober.report.calibration import describe
from prober.report.rollup import rollup
from prober.report.tables import timing_text
from prober.results.labels import Label
from prober.results.record import RunRecord
from prober.results.step_result import StepResult

_COLOURS = {
    Outcome.PASS: "green",
    Outcome.PARTIAL: "red",
    Outcome.FAIL: "red",
    Outcome.UNCERTAIN: "yellow",
    Outcome.BLOCKED: "magenta",
}
_VERDICT_COLOURS = {"passed": "green", "failed": "red", "regressed": "red", "inconclusive": "yellow"}
_TRANSCRIPT_CHARACTERS = 90


def _plain(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)


def _step(index: int, n_steps: int, result: StepResult, note: str = "", whole: bool = False) -> Text:
    line = _plain(f"{index + 1:>{len(str(n_steps))}}/{n_steps} ")
    line.append(f"{result.outcome.upper():<9}", _COLOURS[result.outcome])
    line.append(_plain(f" {result.label}{note}  {timing_text(result)}"))
    words = result.transcript or ""
    shortened = words if whole or len(words) <= _TRANSCRIPT_CHARACTERS else f"{words[:_TRANSCRIPT_CHARACTERS]}…"
    more = [(result.detail, ""), (shortened and f"“{shortened}”", "dim")]
    if whole:
        more += [(check.line, "") for check in result.checks]
        if verdict := result.model_verdict:
            more.append((f"Model-labelled by {verdict.model}: {verdict.outcome}. {verdict.reason}", "italic"))
    for text, style in more:
        if text:
            line.append(_plain(f"\n      {text}", style))
    return line


class Terminal(Progress):
    """Progress goes to standard error, so that standard output can be JSON."""

    def __init__(self, transcripts: bool = True) -> None:
        """Without `transcripts`, progress is fit for a log."""
        self._transcripts = transcripts
        self._out = Console(highlight=False, soft_wrap=True)
        self._progress = Console(stderr=True, highlight=False, soft_wrap=True)
        self._status = self._progress.status("")

    def __enter__(self) -> Self:
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def note(self, text: str, style: str = "") -> None:
        self._progress.print(_plain(text, style))

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}", "yellow")

    def tell(self, text: str) -> None:
        self.note(text, "bold reverse")

    @property
    def attended(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty() and self._progress.is_terminal)

    def wait_for(self, request: str) -> None:
        self._status.stop()
        self.tell(f"{request} Then press Enter.")
        if not sys.stdin.readline():
            raise KeyboardInterrupt
        self._status.start()

    def show(self, lines: list[str], first_style: str = "bold") -> None:
        for index, line in enumerate(lines):
            self._out.print(_plain(line, "" if index else first_style))

    def table(self, headings: list[str], rows: list[list[str]]) -> None:
        table = Table(box=None, pad_edge=False)
        for heading in headings:
            table.add_column(_plain(heading), overflow="fold")
        for row in rows:
            table.add_row(*map(_plain, row))
        Console(highlight=False, width=None if self._out.is_terminal else 1000).print(table)

    def doing(self, what: str) -> None:
        self._status.update(_plain(what))

    def calibrated(self, site: Site, calibration: Calibration) -> None:
        for line in describe(site, calibration):
            self.note(line)

    def finished(self, index: int, n_steps: int, result: StepResult, revised: bool) -> None:
        shown = result if self._transcripts else result.without_words()
        self._progress.print(_step(index, n_steps, shown, " (revised)" * revised))

    def steps(self, run: RunRecord, labels: list[Label]) -> None:
        for index, result in enumerate(run.steps):
            self._out.print(_step(index, len(run.steps), result, whole=True))
            for label in (label for label in labels if label.step == result.label):
                self._out.print(_plain(f"      A listener: {label.verdict}. {label.reason}", "italic"))

    def result(self, run: RunRecord, as_json: bool = False) -> None:
        self._status.stop()
        if as_json:
            print(run.model_dump_json(indent=1, ensure_ascii=True))
            return
        self._progress.print()
        self.show(rollup(run), f"bold {_VERDICT_COLOURS[run.verdict]}")
