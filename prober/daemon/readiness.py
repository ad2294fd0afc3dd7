"""Whether the scheduled runs can start and be compared. Each is prepared, and none is played."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from prober import Prober, Progress, Stage, stages
from prober.asr import recogniser
from prober.config.home import Home
from prober.daemon.status import Findings
from prober.errors import InputError, ProberError, skipping_damaged, warnings_to
from prober.files import read_stored
from prober.measure.calibration import Calibration
from prober.notify.rig_watch import Breakdown, RigWatch
from prober.report.terminal import Terminal
from prober.results.labels import read_labels
from prober.results.store import Store, read_baseline


class _Remarks(Progress):
    """Keeps the warnings, and passes the stages on to whoever was told them before."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._tell = stages.listener()

    def warn(self, text: str) -> None:
        if text not in self.texts:
            self.texts.append(text)

    def stage(self, stage: Stage) -> None:
        self._tell(stage)


def _check_folders(home: Home) -> None:
    for name in ("", "results", "outbox", "outbox/digest", "state", "state/broken"):
        folder = home.root / name
        is_writable = folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)
        if os.path.lexists(folder) and not is_writable:
            raise InputError(
                f"{folder}: is no folder that can be written to. Check it and its permissions."
            )


def _checks(
    home: Home, remarks: _Remarks, may_download: bool
) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields each check, after the words with which its message begins."""
    settings = home.settings()
    yield "", partial(_check_folders, home)
    for entry in settings.schedule:
        yield f"{entry.title}: ", partial(Prober(home, remarks).check_scheduled, entry)
    announce = Terminal().note if may_download else None
    name, model = settings.recogniser, settings.whisper_model
    yield "", lambda: recogniser.named(name).find_weights(model, home.root, announce)
    for path in Store(home).baseline_files():
        yield "", partial(read_baseline, path)
    remedy = (
        "The next run there takes the last run's copy, if there is one. "
        "Else run `prober calibrate`."
    )
    for path in sorted(home.root.glob("calibration/*/[!.]*.json")):
        yield "", partial(read_stored, path, Calibration, remedy)
    yield "", partial(_look_at_the_rest, home)


def _look_at_the_rest(home: Home) -> None:
    """Warns of damage that stops nothing."""
    store = Store(home)
    if latest := next(store.runs(), None):
        read_labels(store.run_folder(latest.id))
    for path in RigWatch(home.state).files():
        with skipping_damaged():
            read_stored(path, Breakdown, "The next run shows whether the rig works.")


def check(home: Home, may_download: bool) -> Findings:
    """With `may_download`, a missing model is fetched and is no problem."""
    problems: list[str] = []
    remarks = _Remarks()
    with warnings_to(remarks.warn):
        try:
            checks = list(_checks(home, remarks, may_download))
        except InputError as error:
            return Findings(problems=[str(error)])
        for opening, one in checks:
            try:
                one()
            except (ProberError, OSError) as error:
                problems.append(f"{opening}{error}")
    return Findings(problems=list(dict.fromkeys(problems)), remarks=remarks.texts)
