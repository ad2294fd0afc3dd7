"""The terminal of `prober run`, which shows the result before its report is sent."""

from pathlib import Path

from prober.config.home import Home
from prober.report import subject_log
from prober.report.terminal import Terminal
from prober.results.record import RunRecord
from prober.results.store import Store
from prober.subject_log.events import stored_log


class RunTerminal(Terminal):
    def __init__(self, home: Path, as_json: bool) -> None:
        super().__init__()
        self._store = Store(Home(home))
        self._as_json = as_json

    def ended(self, record: RunRecord) -> None:
        log = stored_log(self._store.run_folder(record.id))
        for line in subject_log.overview(record, log):
            self.note(line)
        self.result(record, self._as_json)

    def delivered(self, problems: list[str]) -> None:
        for problem in problems:
            self.note(f"Not delivered. {problem}", "red")
        if not problems:
            self.note("Delivered over Telegram.")
