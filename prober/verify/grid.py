"""Runs the reference exchange in simulated rooms, and holds every method against what really happened."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from prober.api import wiring
from prober.audio.sound import RATE_HZ, Span, read
from prober.config.home import Home
from prober.config.room import Microphone, Room, Site
from prober.errors import InputError, RigError
from prober.measure import take as takes
from prober.measure.calibration import Calibration, Geometry
from prober.measure.clock import Clock, align
from prober.pipeline.progress import Progress
from prober.results.store import Store
from prober.run.calibrate import calibrate
from prober.simulate import acoustics, reference
from prober.simulate.conditions import CONDITIONS
from prober.simulate.subject import Subject
from prober.simulate.world import SENSITIVITY_DBFS, SimulatedDevice, scene_for
from prober.stimulus import fixtures
from prober.verify import reference_methods
from prober.verify.cells import Cell
from prober.verify.errors import PROBER, Error, no_reply
from prober.verify.truth import Truth, prober_errors, truth_of

MAX_RESPONSE_S = 2.0
_MOST_DRIFT_PPM = 150.0  # two cheap crystals that are off in opposite directions
_DELAYS_S = (0.05, 1.0)  # from a sound card to a network


def paths(room: float | Path, geometry: Geometry) -> acoustics.Paths:
    if not isinstance(room, Path):
        return acoustics.shoebox(room, geometry)
    response = read(room).at(RATE_HZ)[: round(MAX_RESPONSE_S * RATE_HZ), 0]
    if not np.isfinite(response).all() or len(response) < 0.05 * RATE_HZ or not response.any():
        raise InputError(f"{room}: holds no impulse response. Give one of 0.05 s or more that begins within a second.")
    return acoustics.measured(response, geometry)


def _reference_errors(take: takes.Take, calibration: Calibration, truth: Truth | None) -> list[Error]:
    """They are given the true ends of prompt and cue, the device delay and the flight times."""
    notes, geometry = take.notes, calibration.geometry
    if not notes.prompt:
        return []
    heard = align(take.recording.heard[:, 0], Clock(notes.delay_s, calibration.drift_ppm))
    flights_s, errors = geometry.to_subject_s + geometry.from_subject_s, []

    def error_ms(found_s: float | None, zero: Span, true_ms: float) -> float | None:
        return None if found_s is None else (found_s - zero.end_s - flights_s) * 1000 - true_ms

    for method, detect in reference_methods.DETECTORS.items():
        speech = detect(heard)
        onset_s = reference_methods.onset_s(speech, notes.prompt.end_s)
        if truth is None:
            # Our closing marker is not held against them.
            until_s = notes.markers[-1].start_s if len(notes.markers) > 1 else take.recording.duration_s
            errors.append(
                no_reply(method, reported=onset_s is not None and onset_s < until_s - reference_methods.LOOK_AHEAD_S)
            )
            continue
        errors.append(Error(method, "onset", error_ms(onset_s, notes.prompt, truth.onset_ms)))
        if (cue := notes.cue) and truth.cancel_ms is not None:
            errors.append(
                Error(method, "cancel", error_ms(reference_methods.end_s(speech, cue.end_s), cue, truth.cancel_ms))
            )
    return errors


class _Room:
    """The simulated room of a cell. As on real hardware, the delay is another each time that the device is opened."""

    def __init__(self, cell: Cell, site: Site) -> None:
        self._cell, self._random = cell, np.random.default_rng(cell.seed)
        scene = scene_for(site, paths(cell.room, Geometry.of(site)))
        self._scene = replace(scene, drift_ppm=self._random.uniform(-_MOST_DRIFT_PPM, _MOST_DRIFT_PPM))
        self._in_run: SimulatedDevice | None = None

    def open_to_calibrate(self) -> SimulatedDevice:
        scene = CONDITIONS[self._cell.condition].at_calibration(self._scene)
        return SimulatedDevice(replace(scene, delay_s=self._random.uniform(*_DELAYS_S)), None, self._cell.seed)

    def open_to_run(self, subject: Subject) -> SimulatedDevice:
        """The subject is only in the first stream, since its actions are timed from the start of that."""
        scene = CONDITIONS[self._cell.condition].at_run(self._scene)
        scene = replace(scene, delay_s=self._random.uniform(*_DELAYS_S))
        device = SimulatedDevice(scene, None if self._in_run else subject, self._cell.seed)
        self._in_run = self._in_run or device
        return device

    def link_delay_s(self, time_s: float) -> float:
        assert self._in_run
        return self._in_run.link_delay_s(time_s)


def run_cell(cell: Cell) -> list[Error]:
    """Calibrates the room, lets it change, and runs the reference exchange in it."""
    microphone = Microphone(beside=cell.beside, dbfs_at_94_db_spl=SENSITIVITY_DBFS)
    site = Site(reference.SUITE_NAME, Room(microphone=microphone), cell.distance_m, simulated=True)
    suite = reference.suite(cell.snr_db, cell.seed, unanswered=True)
    room, subject = _Room(cell, site), Subject(reference.script(fixtures.load(suite), cell.seed))
    try:
        calibration = calibrate(room.open_to_calibrate, site, lambda _: None)
    except RigError as refusal:
        return [Error(PROBER, "onset", None, missed_for=refusal.reason)] * len(list(suite.steps()))

    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Home(Path(scratch)))
        store.save_calibration(site, calibration)
        device = partial(room.open_to_run, subject)
        run = wiring.timing_session(store, site, reference.SUITE_NAME, suite, device, Progress()).run()
        if run.status != "complete":
            raise KeyboardInterrupt
        errors = []
        for step in run.steps:
            if not step.take:
                errors.append(Error(PROBER, "onset", None, missed_for=step.reason))
                continue
            take = takes.load(store.run_folder(run.id) / step.take)
            truth = truth_of(take, subject.actions, cell.distance_m, room.link_delay_s)
            errors += prober_errors(step, truth, cued=take.notes.cue is not None)
            errors += _reference_errors(take, calibration, truth)
    return errors
