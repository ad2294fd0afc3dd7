"""Where runs, calibrations and baselines lie in a home. Simulated calibrations and baselines are kept apart."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import Field

from prober.config.home import Home
from prober.config.room import Site
from prober.config.values import distance_label
from prober.config.yaml_file import suggest
from prober.errors import InputError
from prober.files import Stored, keep_out_of_git, read_stored, remove_drafts, write_stored
from prober.measure.calibration import Calibration, Geometry, Wiring
from prober.results.record import Heading, RunRecord

RECORD_FILE = "run.json"
PLAN_FILE = "plan.json"
CALIBRATION_FILE = "calibration.json"
_OWN_ID = re.compile(r"\d{8}T\d{6}Z")


class Baseline(Stored):
    """Holds whole records, so that it outlives the runs' folders."""

    schema_version: int = 1
    promoted: datetime
    runs: list[RunRecord] = Field(min_length=1)


def take_folder(index: int) -> str:
    return f"takes/{index + 1:03}"


class Store:
    def __init__(self, home: Home) -> None:
        self.home, self._root = home, home.root

    def _site_file(self, folder: str, room: str, distance_m: float, simulated: bool, suite: str = "") -> Path:
        apart = f"{folder}/simulated" if simulated else f"{folder}/real"
        return self._root / apart / suite / f"{room}-{distance_label(distance_m)}.json"

    def calibration_file(self, site: Site) -> Path:
        return self._site_file("calibration", site.name, site.distance_m, site.simulated)

    def calibration(self, site: Site) -> Calibration | None:
        """None if there is none, or if the room file now describes another rig."""
        path = self.calibration_file(site)
        if not path.exists():
            return None
        stored = read_stored(path, Calibration, "Run `prober calibrate` again.")
        return stored if (stored.geometry, stored.wiring) == (Geometry.of(site), Wiring.of(site)) else None

    def last_calibration(self, site: Site) -> Calibration | None:
        """What a new calibration may keep an absolute level from: one with the same microphone in the same role."""
        try:
            stored = read_stored(self.calibration_file(site), Calibration, "")
        except InputError:  # there is none, or a damaged one, which calibrating again mends
            return None
        same = (Geometry.of(site).beside, Wiring.of(site).microphone)
        return stored if (stored.geometry.beside, stored.wiring.microphone) == same else None

    def save_calibration(self, site: Site, calibration: Calibration) -> None:
        write_stored(self.calibration_file(site), calibration)

    def baseline_file(self, run: RunRecord) -> Path:
        suite = "+".join(filter(None, [run.suite, run.selection.variant]))
        return self._site_file("baselines", run.room, run.distance_m, run.simulated, suite)

    def baseline(self, run: RunRecord) -> Baseline | None:
        path = self.baseline_file(run)
        return read_stored(path, Baseline, "Promote a run again.") if path.exists() else None

    def baseline_runs(self, run: RunRecord) -> list[RunRecord]:
        baseline = self.baseline(run)
        return baseline.runs if baseline else []

    def compared_runs(self, run: RunRecord) -> list[RunRecord]:
        """Those that `run` was compared with, as far as they are still there."""
        ids = run.comparison.baseline_runs if run.comparison and run.comparison.status == "compared" else []
        held = {base.id: base for base in self.baseline_runs(run)} if ids else {}
        return [
            held.get(one) or self.read(one)
            for one in ids
            if one in held or (self.run_folder(one) / RECORD_FILE).exists()
        ]

    def run_calibration(self, run: RunRecord) -> Calibration | None:
        path = self.run_folder(run.id) / CALIBRATION_FILE
        return read_stored(path, Calibration, "Choose another run.") if path.exists() else None

    def run_folder(self, run_id: str) -> Path:
        return self._root / "results" / run_id

    def new_run(self, started: datetime, simulated: bool) -> str:
        """Claim a folder that no other run has. Ids are in UTC, so they sort by time."""
        keep_out_of_git(self._root / "results")
        stem = f"{started:%Y%m%dT%H%M%SZ}{'-simulated' if simulated else ''}"
        for count in itertools.count(1):
            run_id = stem if count == 1 else f"{stem}-{count}"
            try:
                self.run_folder(run_id).mkdir()
            except FileExistsError:
                continue
            break
        return run_id

    def remove_unstarted(self, run_id: str) -> None:
        """The folder of a run that was killed before it had a record."""
        remove_drafts(folder := self.run_folder(run_id))
        (folder / PLAN_FILE).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.rmdir()

    def baseline_evidence(self) -> set[str]:
        """The runs that hold the audio of any baseline."""
        baselines = (
            read_stored(path, Baseline, "Promote a run again.") for path in self._root.glob("baselines/*/*/[!.]*.json")
        )
        return {run.analysis_of or run.id for baseline in baselines for run in baseline.runs}

    def save_run(self, run: RunRecord) -> None:
        write_stored(self.run_folder(run.id) / RECORD_FILE, run)

    def run_ids(self) -> list[str]:
        return sorted((path.parent.name for path in self._root.glob(f"results/*/{RECORD_FILE}")), key=self._place)

    def _place(self, run_id: str) -> tuple[str, str]:
        """In time. A folder that the tester renamed keeps that of its first name."""
        with contextlib.suppress(OSError, ValueError):
            if not _OWN_ID.match(run_id):
                return self._heading(run_id).id, run_id
        return run_id, run_id

    def _heading(self, run_id: str) -> Heading:
        return Heading.model_validate_json((self.run_folder(run_id) / RECORD_FILE).read_bytes())

    def run(self, name: str = "latest") -> RunRecord:
        """By id, by the path of its folder or record, or the latest."""
        ids = self.run_ids()
        if not ids:
            raise InputError(f"{self._root / 'results'}: holds no run. Make one with `prober run`.")
        run_id = ids[-1] if name == "latest" else Path(name.removesuffix(RECORD_FILE)).name
        if run_id not in ids:
            raise InputError(f"{self._root / 'results'}: there is no run '{name}'. {suggest(run_id, ids)}")
        return self.read(run_id)

    def runs(self, fits: Callable[[Heading], bool] = lambda _: True, until: str | None = None) -> Iterator[RunRecord]:
        """The newest first. Only those that fit are read whole, as they are asked for. Damaged ones are left out."""
        last = until and self._place(until)
        for run_id in reversed([one for one in self.run_ids() if not last or self._place(one) <= last]):
            with contextlib.suppress(InputError, OSError, ValueError):
                if fits(self._heading(run_id)):
                    yield self.read(run_id)

    def read(self, run_id: str) -> RunRecord:
        record = read_stored(self.run_folder(run_id) / RECORD_FILE, RunRecord, "Choose another run.")
        return record.model_copy(update={"id": run_id})  # the tester may have renamed the folder


def open_store(root: Path) -> Store:
    Home(root).require()
    return Store(Home(root))
