"""One run from plan to record. Whatever happens, the record on disk is whole and holds the finished steps."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from prober.audio.duplex import Duplex
from prober.calibration.gains import Gains, LeveledClip, Mix, check_ceiling, step_mix
from prober.config.room import Site
from prober.errors import RigError, warnings_to
from prober.files import write_stored
from prober.measure.calibration import Calibration
from prober.outcomes import Reason
from prober.pipeline.open_record import OpenRecord
from prober.pipeline.progress import Progress
from prober.pipeline.transcription import NO_TRANSCRIPTION, Transcription
from prober.plan import timeline
from prober.plan.plan import Plan
from prober.results.record import RunRecord
from prober.results.store import CALIBRATION_FILE, Store
from prober.run.calibrate import calibrate
from prober.run.devices import check_same_devices
from prober.run.hooks import Hooks
from prober.run.operator import Operator
from prober.run.scenario_setup import ScenarioSetup, preflight_warnings
from prober.run.step_runner import Silencer, StepRunner
from prober.run.stream_scheduler import StreamScheduler
from prober.run.worker import Worker
from prober.stimulus.fixtures import Fixtures

# Two sound cards 150 ppm apart drift 0.18 s in this time, which their buffers still hold.
LONGEST_STREAM_S = 1200.0


class _Stream:
    """The sound device, opened when it is needed."""

    def __init__(
        self, open_scheduler: Callable[[], StreamScheduler], make_runner: Callable[[StreamScheduler], StepRunner]
    ) -> None:
        self._open_scheduler, self._make_runner = open_scheduler, make_runner
        self._open: tuple[StreamScheduler, StepRunner] | None = None
        self._before_s = 0.0

    @property
    def age_s(self) -> float:
        return self._open[0].now_s if self._open else 0.0

    @property
    def played_s(self) -> float:
        return self._before_s + self.age_s

    def runner(self) -> StepRunner:
        if not self._open:
            scheduler = self._open_scheduler()
            self._open = scheduler, self._make_runner(scheduler)
        return self._open[1]

    def close(self) -> None:
        self._before_s, was_open, self._open = self.played_s, self._open, None
        if was_open:
            was_open[0].device.close()


@dataclass(frozen=True)
class Session:
    store: Store
    site: Site
    plan: Plan
    fixtures: Fixtures
    open_device: Callable[[], Duplex]
    transcription: Transcription
    progress: Progress
    hooks: Hooks
    operator: Operator
    on_start: Callable[[str], None] | None = None  # is given the run's id before anything is stored
    calibrate_again: bool = False  # though there is a calibration. The talker stays as loud as that one had it.

    def warnings(self) -> list[str]:
        """Raises if the plan cannot be played at all."""
        for planned in self.plan.steps:
            step = planned.step
            levels = (planned.prompt_db_spl, planned.talker_db_spl + step.cue_level_db, step.background_db_spl or 0)
            check_ceiling(self.site.room, f"Step '{planned.key}'", max(levels))
        foreseen = preflight_warnings(self.plan, self.hooks.profile, self.site.simulated)
        return [*self.plan.warnings, *foreseen, *self.hooks.missing_programs().values()]

    def run(self) -> RunRecord:
        """Ctrl-C silences the loudspeaker and assesses the finished takes. A second one gives those up too."""
        warnings = self.warnings()
        with warnings_to(warnings.append):
            calibration = self.store.calibration(self.site)
        subject = self.hooks.profile.declared()
        record = OpenRecord(
            self.store, self.plan, self.transcription.models, self.progress, self.on_start, subject=subject
        )
        fault, n_interrupts = None, 0
        try:
            timeline.write(record.folder / timeline.TIMELINE_FILE, self.plan, self.fixtures)
            for warning in warnings:
                record.warn(warning)
            with closing(Worker(self.transcription.make, self.plan, record.folder, record.set_step)) as worker:
                try:
                    self._play(calibration, record, worker)
                except RigError as error:
                    fault = error
                except KeyboardInterrupt as interrupt:
                    n_interrupts += 1
                    for cause in interrupt.args:
                        record.warn(cause)
                finally:
                    self.progress.doing("transcribing the last replies")
                    while n_interrupts < 2:
                        try:
                            worker.finish()
                            break
                        except KeyboardInterrupt:
                            n_interrupts += 1
            if fault:
                record.block_the_rest(fault)
        except BaseException:
            with contextlib.suppress(OSError):
                record.close(interrupted=True)
            raise
        return record.close(interrupted=n_interrupts > 0)

    def _doing(self, index: int, what: str) -> None:
        self.progress.doing(f"{index + 1}/{len(self.plan.steps)} {self.plan.steps[index].key}: {what}")

    def _calibrate(self) -> Calibration:
        before = self.store.last_calibration(self.site)
        calibration = calibrate(
            self.open_device,
            self.site,
            lambda what: self.progress.doing(f"calibrating: {what}"),
            before,
            keep_loudness=self.calibrate_again,
        )
        self.store.save_calibration(self.site, calibration)
        self.progress.calibrated(self.site, calibration)
        return calibration

    def _silence(self, record: OpenRecord) -> None:
        try:
            self.hooks.run("silence", self.hooks.profile.silence or ())
        except RigError as error:
            record.warn(f"A reply could not be ended. {error}")

    def _stream(self, calibration: Calibration, gains: Gains, worker: Worker, silence: Callable[[], object]) -> _Stream:
        def open_scheduler() -> StreamScheduler:
            with contextlib.ExitStack() as on_failure:
                device = on_failure.enter_context(closing(self.open_device()))
                check_same_devices(device, calibration)
                on_failure.pop_all()
            return StreamScheduler(device, self.site.room.audio)

        cue = None
        if name := self.plan.end_reply_with:
            with contextlib.suppress(RigError):  # too loud for this rig, as its steps will say
                clip = self.fixtures.clips[name]
                cue = clip, gains.mix(f"'{name}'", LeveledClip(clip, self.site.room.talker_db_spl)).prompt
        silencer = Silencer(cue, silence if self.hooks.profile.silence else None)
        recognise = None if self.transcription is NO_TRANSCRIPTION else worker.recognise
        return _Stream(
            open_scheduler,
            lambda scheduler: StepRunner(
                scheduler, calibration, gains, self.fixtures, self.operator, silencer, recognise
            ),
        )

    def _mixes(self, gains: Gains, record: OpenRecord) -> dict[int, Mix]:
        self.progress.doing("preparing")
        mixes = {}
        for index, planned in enumerate(self.plan.steps):
            try:
                mixes[index] = step_mix(gains, self.fixtures, planned)
            except RigError as error:
                record.block(index, error)
        return mixes

    def _play(self, calibration: Calibration | None, record: OpenRecord, worker: Worker) -> None:
        scenario_setup = ScenarioSetup(self.plan, self.hooks, self.operator, record, lambda: stream.close())
        scenario_setup.open()
        if calibration is None or self.calibrate_again:
            calibration = self._calibrate()
        gains = Gains(calibration, self.site.room)
        write_stored(record.folder / CALIBRATION_FILE, calibration)
        record.update(calibration=calibration.conditions(), levels=gains.basis)
        mixes = self._mixes(gains, record)
        worker.begin(calibration, gains.basis, self.transcription.rubrics)
        beside = ThreadPoolExecutor(1)  # the stream must keep running
        stream: _Stream = self._stream(calibration, gains, worker, partial(beside.submit, self._silence, record))
        with beside, closing(scenario_setup), closing(stream):
            for index, mix in mixes.items():
                planned = self.plan.steps[index]
                if self.plan.duration_s and stream.played_s >= self.plan.duration_s:
                    record.keep_only(index)
                    break
                if stream.age_s > LONGEST_STREAM_S and not planned.step.needs:
                    stream.close()
                try:
                    scenario_setup.prepare(planned, stream.played_s)
                except RigError as error:
                    record.block(index, error)
                    continue
                take = stream.runner().run_step(self.plan, index, mix, partial(self._doing, index))
                worker.submit(index, take)
                if (fault := take.notes.fault) and fault.reason is Reason.DEVICE_FAILED:
                    raise RigError(fault.reason, fault.finding)
