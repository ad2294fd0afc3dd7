"""Runs the reference exchange in simulated rooms, and holds every method against what really happened."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span, read
from prober.config.home import Home
from prober.config.room import SOUND_M_PER_S, Microphone, Room, Site
from prober.config.subject import Profile
from prober.errors import InputError
from prober.measure import take as takes
from prober.measure.calibration import Calibration, Geometry
from prober.measure.clock import Clock, retime
from prober.outcomes import Outcome
from prober.results.plan import make_plan
from prober.results.store import Store
from prober.run.hooks import Hooks
from prober.run.open_record import NoProgress
from prober.run.session import NO_TRANSCRIPTION, Session
from prober.run.stage import RealStage
from prober.simulate import acoustics, reference
from prober.simulate.subject import Deed, Subject
from prober.simulate.world import SENSITIVITY_DBFS, SimulatedDevice, scene_for
from prober.stimulus import fixtures
from prober.verify import rivals
from prober.verify.errors import PROBER, Error, against

MAX_RESPONSE_S = 2.0


@dataclass(frozen=True)
class Cell:
    room: float | Path  # a reverberation time, or a measured impulse response
    beside: Literal["subject", "loudspeaker"]
    snr_db: float | None
    distance_m: float
    seed: int

    @property
    def condition(self) -> str:
        room = self.room.name if isinstance(self.room, Path) else f"{self.room:g} s"
        return f"{room}, beside {self.beside}, " + ("no TV" if self.snr_db is None else f"TV at {self.snr_db:g} dB")


def paths(room: float | Path, geometry: Geometry) -> acoustics.Paths:
    if not isinstance(room, Path):
        return acoustics.shoebox(room, geometry)
    response = read(room).at(RATE_HZ)[: round(MAX_RESPONSE_S * RATE_HZ), 0]
    if not np.isfinite(response).all() or len(response) < 0.05 * RATE_HZ or not response.any():
        raise InputError(f"{room}: holds no impulse response. Give one of 0.05 s or more that begins within a second.")
    return acoustics.measured(response, geometry)


def _last_sound_s(reply: Deed, cut: Deed) -> float:
    """A cut that falls into a pause leaves an earlier last sound."""
    said = reply.reaction.say
    assert said is not None
    start_s = reply.at_s - levels.support_span(said).start_s
    supported = np.flatnonzero(levels.support(said)[Span(0, cut.at_s - start_s).indices()])
    return start_s + int(supported[-1] + 1) / RATE_HZ


def _rival_errors(take: takes.Take, calibration: Calibration, onset_ms: float, cancel_ms: float | None) -> list[Error]:
    """They are given the true ends of prompt and cue, the device delay and the flight times."""
    notes, geometry = take.notes, calibration.geometry
    heard = retime(take.recording.heard[:, 0], Clock(notes.delay_s, calibration.drift_ppm))
    flights_s, errors = geometry.to_subject_s + geometry.from_subject_s, []

    def error_ms(found_s: float | None, zero: Span, true_ms: float) -> float | None:
        return None if found_s is None else (found_s - zero.end_s - flights_s) * 1000 - true_ms

    for method, detect in rivals.DETECTORS.items():
        speech = detect(heard)
        if prompt := notes.prompt:
            errors.append(Error(method, "onset", error_ms(rivals.onset_s(speech, prompt.end_s), prompt, onset_ms)))
        if (cue := notes.cue) and cancel_ms is not None:
            errors.append(Error(method, "cancel", error_ms(rivals.end_s(speech, cue.end_s), cue, cancel_ms)))
    return errors


def run_cell(cell: Cell) -> list[Error]:
    room = Room(microphone=Microphone(beside=cell.beside, dbfs_at_94_db_spl=SENSITIVITY_DBFS))
    site = Site(reference.SUITE_NAME, room, cell.distance_m, simulated=True)
    suite, random = reference.suite(cell.snr_db, cell.seed), np.random.default_rng(cell.seed)
    loaded = fixtures.load(suite)
    script = reference.script(loaded, cell.seed)
    scene = scene_for(site, paths(cell.room, Geometry.of(site)))
    scene = replace(scene, drift_ppm=random.uniform(-150, 150))
    subject = Subject(script)
    subjects = iter([None, subject])  # nobody is there while the room is calibrated

    def open_device() -> SimulatedDevice:
        return SimulatedDevice(replace(scene, delay_s=random.uniform(0.05, 1)), next(subjects, None), cell.seed)

    with tempfile.TemporaryDirectory() as scratch:
        store, plan = Store(Home(Path(scratch))), make_plan(reference.SUITE_NAME, suite, loaded, site)
        hooks = Hooks(Profile(), Path(scratch))
        run = Session(
            store, site, plan, loaded, open_device, NO_TRANSCRIPTION, NoProgress(), hooks, RealStage(hooks)
        ).run()
        if run.status != "complete":
            raise KeyboardInterrupt
        calibration = store.calibration(site)
        errors = []
        for step in run.steps:
            if not (step.take and calibration):
                errors.append(Error(PROBER, "onset", None))
                continue
            take = takes.load(store.run_folder(run.id) / step.take)
            # Where the noise kept the subject from hearing its prompt, there is nothing to time.
            if truth_ms := _truth_ms(take, subject.deeds, cell.distance_m):
                errors += against(step, *truth_ms) + _rival_errors(take, calibration, *truth_ms)
            elif step.outcome is Outcome.BLOCKED:
                errors.append(Error(PROBER, "onset", None))
    return errors


def _truth_ms(take: takes.Take, deeds: list[Deed], distance_m: float) -> tuple[float, float | None] | None:
    """From when the subject really spoke and when our clips really reached it, not from when it thought they did."""
    notes = take.notes
    arrival_s = notes.origin_s + distance_m / SOUND_M_PER_S
    own = [deed for deed in deeds if 0 < deed.at_s - notes.origin_s < take.recording.duration_s]
    if not (own and notes.prompt and own[0].reaction.say is not None):
        return None
    onset_ms = (own[0].at_s - arrival_s - notes.prompt.end_s) * 1000
    if len(own) > 1 and notes.cue:
        return onset_ms, (_last_sound_s(own[0], own[1]) - arrival_s - notes.cue.end_s) * 1000
    return onset_ms, None
