"""One run from plan to record. Whatever happens, the record on disk is whole and holds the finished steps."""

import contextlib
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from prober.audio.duplex import Duplex
from prober.audio.sound import Array
from prober.config.room import Site
from prober.errors import InputError, RigError
from prober.files import sha256, write_stored
from prober.judge.assess import blocked
from prober.judge.whisper import Transcriber
from prober.measure.calibration import Calibration
from prober.measure.gains import Gains, Mix, check_ceiling
from prober.outcomes import Reason
from prober.results import provenance
from prober.results.baseline import compare
from prober.results.plan import Plan, PlannedStep
from prober.results.record import Comparison, Model, RunRecord, StepResult
from prober.results.store import CALIBRATION_FILE, PLAN_FILE, Store
from prober.run.calibrate import calibrate
from prober.run.conductor import Conductor
from prober.run.devices import check_same_devices
from prober.run.tape import Tape
from prober.run.worker import Worker
from prober.stimulus.fixtures import Fixtures


class Progress(Protocol):
    def doing(self, what: str) -> None: ...

    def calibrated(self, site: Site, calibration: Calibration) -> None: ...

    def finished(self, index: int, n_steps: int, result: StepResult, revised: bool) -> None: ...


@dataclass(frozen=True)
class Transcription:
    make: Callable[[], Transcriber]  # called in another process
    models: dict[str, Model]


def _no_words(speech: Array, language: str) -> str:
    return ""


def _no_transcriber() -> Transcriber:
    return _no_words


NO_TRANSCRIPTION = Transcription(_no_transcriber, {})  # for suites that expect no words


class OpenRecord:
    """A record that is written again after each change."""

    def __init__(self, store: Store, plan: Plan, models: dict[str, Model], progress: Progress, **more: Any) -> None:
        self._store, self._plan, self._progress = store, plan, progress
        self._lock = threading.RLock()
        started = datetime.now(UTC)
        run_id = store.new_run(started, plan.simulated)
        self.folder = store.run_folder(run_id)
        write_stored(self.folder / PLAN_FILE, plan)
        self.record = RunRecord(
            id=run_id,
            status="running",
            simulated=plan.simulated,
            suite=plan.suite,
            room=plan.room,
            distance_m=plan.distance_m,
            started=started,
            plan_sha256=sha256(self.folder / PLAN_FILE),
            seed=plan.seed,
            fixtures_sha256=plan.fixtures_sha256,
            versions=provenance.versions(),
            models=models,
            steps=[blocked(step, Reason.NOT_RUN, "The run ended before this step did.") for step in plan.steps],
        )
        self.update(**more)

    def update(self, **fields: Any) -> None:
        with self._lock:
            self.record = self.record.model_copy(update=fields)
            self._store.save_run(self.record)

    def set_step(self, index: int, result: StepResult) -> None:
        with self._lock:
            steps, before = list(self.record.steps), self.record.steps[index]
            if result != before:
                steps[index] = result
                self.update(steps=steps)
            first = before.reason is Reason.NOT_RUN
            if first or result.outcome is not before.outcome:
                self._progress.finished(index, len(steps), result, revised=not first)

    def block_the_rest(self, error: RigError) -> None:
        pairs = zip(self._plan.steps, self.record.steps, strict=True)
        self.update(
            steps=[
                blocked(planned, error.reason, str(error)) if result.reason is Reason.NOT_RUN else result
                for planned, result in pairs
            ]
        )

    def close(self, interrupted: bool) -> RunRecord:
        self.update(status="interrupted" if interrupted else "complete", finished=datetime.now(UTC))
        try:
            comparison = compare(self.record, self._store.baseline(self.record))
        except InputError as error:
            comparison = Comparison(status="not_comparable", notes=[str(error)])
        self.update(comparison=comparison)
        return self.record


def step_mix(gains: Gains, fixtures: Fixtures, planned: PlannedStep) -> Mix:
    step, background = planned.step, None
    if step.background and step.snr_db is not None:
        background = fixtures.backgrounds[step.background], planned.background_offset, step.snr_db
    prompt, cue = (fixtures.clips[name] if name else None for name in (step.say, step.cue))
    return gains.mix(f"Step '{planned.key}'", planned.talker_db_spl, prompt, cue, background)


@dataclass(frozen=True)
class Session:
    store: Store
    site: Site
    plan: Plan
    fixtures: Fixtures
    open_device: Callable[[], Duplex]
    transcription: Transcription
    progress: Progress

    def run(self) -> RunRecord:
        """Ctrl-C silences the loudspeaker and assesses the finished takes. A second one gives those up too."""
        for planned in self.plan.steps:
            check_ceiling(self.site.room, f"Step '{planned.key}'", planned.talker_db_spl)
        calibration = self.store.calibration(self.site)
        record = OpenRecord(self.store, self.plan, self.transcription.models, self.progress)
        fault, interrupted = None, True
        try:
            with closing(Worker(self.transcription.make, self.plan, record.folder, record.set_step)) as worker:
                try:
                    self._play(calibration or self._calibrate(), record, worker)
                    interrupted = False
                except RigError as error:
                    fault, interrupted = error, False
                except KeyboardInterrupt:
                    pass
                finally:
                    self.progress.doing("transcribing the last replies")
                    try:
                        worker.finish()
                    except KeyboardInterrupt:
                        interrupted = True
            if fault:
                record.block_the_rest(fault)
        except BaseException:
            with contextlib.suppress(OSError):
                record.close(interrupted=True)
            raise
        return record.close(interrupted)

    def _doing(self, index: int, what: str) -> None:
        self.progress.doing(f"{index + 1}/{len(self.plan.steps)} {self.plan.steps[index].key}: {what}")

    def _calibrate(self) -> Calibration:
        before = self.store.last_calibration(self.site)
        calibration = calibrate(self.open_device, self.site, lambda x: self.progress.doing(f"calibrating: {x}"), before)
        self.store.save_calibration(self.site, calibration)
        self.progress.calibrated(self.site, calibration)
        return calibration

    def _play(self, calibration: Calibration, record: OpenRecord, worker: Worker) -> None:
        gains = Gains(calibration, self.site.room)
        write_stored(record.folder / CALIBRATION_FILE, calibration)
        record.update(calibration=calibration.conditions(), levels=gains.basis)
        self.progress.doing("preparing")
        mixes: dict[int, Mix] = {}
        for index, planned in enumerate(self.plan.steps):
            try:
                mixes[index] = step_mix(gains, self.fixtures, planned)
            except RigError as error:
                record.set_step(index, blocked(planned, error.reason, str(error)))
        worker.begin(calibration, gains.basis)
        with closing(self.open_device()) as device:
            check_same_devices(device, calibration)
            tape = Tape(device, self.site.room.audio)
            conductor = Conductor(tape, calibration, gains, self.fixtures, self.plan.timing)
            for index, mix in mixes.items():
                take = conductor.conduct(self.plan.steps[index], mix, partial(self._doing, index))
                worker.submit(index, take)
                if (fault := take.notes.fault) and fault.reason is Reason.DEVICE_FAILED:
                    raise RigError(fault.reason, fault.finding)
