"""Where runs, calibrations and baselines lie in a home. Simulated calibrations and baselines are kept apart."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import Field

from prober.config.home import Home
from prober.config.room import Site
from prober.config.values import distance_label
from prober.config.yaml_file import suggest
from prober.errors import InputError, skipping_damaged, warn
from prober.files import Stored, keep_out_of_git, read_before_replacing, read_stored, remove_drafts, write_stored
from prober.measure.calibration import Calibration, Geometry, Wiring
from prober.results.record import Change, Heading, RunRecord

RECORD_FILE = "run.json"
JOURNAL_FILE = "journal.jsonl"
PLAN_FILE = "plan.json"
CALIBRATION_FILE = "calibration.json"
_OWN_ID = re.compile(r"\d{8}T\d{6}Z")
_ID_TIME = "%Y%m%dT%H%M%SZ"
_CLOCKS_DIFFER_BY = timedelta(minutes=10)  # at most, where runs are copied from another laptop


class Baseline(Stored):
    """Holds whole records, so that it outlives the runs' folders."""

    schema_version: int = 1
    promoted: datetime
    runs: list[RunRecord] = Field(min_length=1)
    notes: list[str] = Field(default_factory=list)  # on what its promotion kept, lost or lacks


def read_baseline(path: Path) -> Baseline:
    return read_stored(path, Baseline, "Promote a run again.")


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
        try:
            stored = read_stored(path, Calibration, "Run `prober calibrate` again.")
        except InputError:
            if not (copy := self._calibration_of_last_run(site)):
                raise
            self.save_calibration(site, stored := copy)
            warn(f"{path}: is restored from the last run here. If you calibrated since, run `prober calibrate` again.")
        return stored if (stored.geometry, stored.wiring) == (Geometry.of(site), Wiring.of(site)) else None

    def _calibration_of_last_run(self, site: Site) -> Calibration | None:
        here = (site.name, site.distance_m, site.simulated or site.room.audio.simulated)
        runs = self.runs(lambda run: (run.room, run.distance_m, run.simulated) == here)
        last = next((run for run in runs if run.calibration and not run.analysis_of), None)
        return self.run_calibration(last) if last else None

    def last_calibration(self, site: Site) -> Calibration | None:
        """What a new calibration may keep an absolute level from: one with the same microphone in the same role."""
        try:
            stored = read_stored(self.calibration_file(site), Calibration, "")
        except InputError:  # there is none, or a damaged one, which calibrating again mends
            return None
        same = (Geometry.of(site).beside, Wiring.of(site).microphone)
        return stored if (stored.geometry.beside, stored.wiring.microphone) == same else None

    def save_calibration(self, site: Site, calibration: Calibration) -> None:
        read_before_replacing(self.calibration_file(site), Calibration)
        write_stored(self.calibration_file(site), calibration)

    def baseline_file(self, run: Heading) -> Path:
        suite = "+".join(filter(None, [run.suite, run.selection.variant]))
        return self._site_file("baselines", run.room, run.distance_m, run.simulated, suite)

    def baseline_files(self) -> list[Path]:
        return sorted(self._root.glob("baselines/*/*/[!.]*.json"))

    def baseline(self, run: RunRecord) -> Baseline | None:
        path = self.baseline_file(run)
        return read_baseline(path) if os.path.lexists(path) else None

    def baseline_runs(self, run: RunRecord) -> list[RunRecord]:
        baseline = self.baseline(run)
        return baseline.runs if baseline else []

    def compared_runs(self, run: RunRecord) -> list[RunRecord]:
        """Those that `run` was compared with, as far as they are still there and whole."""
        ids = run.comparison.baseline_runs if run.comparison and run.comparison.status == "compared" else []
        held: dict[str, RunRecord] = {}
        with skipping_damaged():
            held = {base.id: base for base in self.baseline_runs(run)} if ids else {}
        for run_id in ids:
            with skipping_damaged():
                if run_id not in held and (self.run_folder(run_id) / RECORD_FILE).exists():
                    held[run_id] = self.read(run_id)
        return [held[run_id] for run_id in ids if run_id in held]

    def run_calibration(self, run: RunRecord) -> Calibration | None:
        """The run's own copy. In place of a damaged one, that of its site, if it is still the same."""
        own = self.run_folder(run.id) / CALIBRATION_FILE
        with skipping_damaged():
            if own.exists():
                return read_stored(own, Calibration, "The run's audio needs it.")
        with contextlib.suppress(InputError):
            of_site = self._site_file("calibration", run.room, run.distance_m, run.simulated)
            stored = read_stored(of_site, Calibration, "")
            return stored if run.calibration and stored.created == run.calibration.created else None
        return None

    def run_folder(self, run_id: str) -> Path:
        return self._root / "results" / run_id

    def new_run(self, started: datetime, simulated: bool) -> str:
        """Claim a folder that no other run has. Ids are in UTC, so they sort by time."""
        keep_out_of_git(self._root / "results")
        stem = f"{started:{_ID_TIME}}{'-simulated' if simulated else ''}"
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
        if not (folder / "takes").exists():
            (folder / PLAN_FILE).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.rmdir()

    def save_run(self, run: RunRecord) -> None:
        write_stored(self.run_folder(run.id) / RECORD_FILE, run)
        (self.run_folder(run.id) / JOURNAL_FILE).unlink(missing_ok=True)

    def note_change(self, run_id: str, change: Change) -> None:
        """As safe as saving the whole record, at a cost that does not grow with it."""
        with (self.run_folder(run_id) / JOURNAL_FILE).open("a", encoding="utf-8") as file:
            file.write(change.model_dump_json() + "\n")
            file.flush()
            os.fsync(file.fileno())

    def _changes(self, run_id: str) -> list[Change]:
        changes = []
        with contextlib.suppress(FileNotFoundError):
            for line in (self.run_folder(run_id) / JOURNAL_FILE).read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # half written: that step is assessed again from its take
                    changes.append(Change.model_validate_json(line))
        return changes

    def run_ids(self) -> list[str]:
        """The oldest first."""
        return sorted((path.parent.name for path in self._root.glob(f"results/*/{RECORD_FILE}")), key=self._place)

    def _place(self, run_id: str) -> tuple[bool, str, str]:
        """In time. A folder that the tester renamed keeps that of its first name.

        A run that is dated in the future was made under a wrong clock, so it is older than those made since.
        """
        first_id = run_id
        with contextlib.suppress(OSError, ValueError):
            first_id = run_id if _OWN_ID.match(run_id) else self._heading(run_id).id
        misdated = _OWN_ID.match(first_id) and first_id > f"{datetime.now(UTC) + _CLOCKS_DIFFER_BY:{_ID_TIME}}"
        return not misdated, first_id, run_id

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
        """The newest first. Only those that fit are read whole, as they are asked for. Damaged ones are warned of."""
        last = until and self._place(until)
        for run_id in reversed([one for one in self.run_ids() if not last or self._place(one) <= last]):
            with contextlib.suppress(OSError, ValueError):  # reading it whole says what is wrong
                if not fits(self._heading(run_id)):
                    continue
            found = None
            with skipping_damaged():
                found = self.read(run_id)
            if found:
                yield found

    def read_as_stored(self, run_id: str) -> RunRecord:
        """With the id that it had before the tester may have renamed its folder."""
        return read_stored(self.run_folder(run_id) / RECORD_FILE, RunRecord, "Choose another run.")

    def read(self, run_id: str) -> RunRecord:
        changes = self._changes(run_id)  # first, since saving the record removes them
        record = self.read_as_stored(run_id).model_copy(update={"id": run_id})
        return record.with_changes(changes) if record.status == "running" else record


def open_store(root: Path) -> Store:
    Home(root).require()
    return Store(Home(root))
