"""`Prober`: a home, and all that can be done in it from Python."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from prober import DEFAULT_SUITE
from prober.api import again, attended, models, rig
from prober.api.again import AgainOptions
from prober.api.request import AnyPath, RunOptions, run_request, site_of
from prober.asr.recogniser import Transcript
from prober.audio.sound import Samples16k
from prober.config.home import Home
from prober.errors import warnings_to
from prober.measure.calibration import Calibration
from prober.pipeline import analysis, pair
from prober.pipeline.progress import Progress
from prober.plan.plan import Plan
from prober.results import baseline, promotion
from prober.results.record import Comparison, Continuation, RunRecord
from prober.results.store import Baseline, Store, open_store
from prober.run.calibrate import calibrate
from prober.stages import stages_to
from prober.subject_log.attach import attach
from prober.subject_log.events import SubjectLog, stored_log
from prober.subject_log.readers import read_log

Run = RunRecord | str  # a record, an id, the path of a run's folder, or "latest"


def _record(store: Store, run: Run) -> RunRecord:
    return run if isinstance(run, RunRecord) else store.run(run)


class Prober:
    """Runs and reads the tests of one home.

    Each method reads the home's settings once. It raises `InputError` for a file or an argument
    that cannot be used.

    Args:
        home: The folder with settings, rooms, suites and results.
        progress: Is told what happens, and of files that were skipped. Without it, nothing is
            printed.
    """

    def __init__(self, home: AnyPath = ".", progress: Progress | None = None) -> None:
        self.home = Path(home).expanduser().absolute()
        self._progress = progress or Progress()

    @contextmanager
    def _home(self) -> Iterator[Home]:
        with warnings_to(self._progress.warn), stages_to(self._progress.stage):
            yield Home(self.home)

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with self._home() as home:
            yield open_store(home.root)

    def run(
        self,
        room: str,
        distance: str | float,
        suite: str = DEFAULT_SUITE,
        *,
        deliver: bool = False,
        **options: Unpack[RunOptions],
    ) -> RunRecord:
        """Plays a suite at the subject, and stores its record.

        A site without a calibration is calibrated first. A fault of the rig blocks steps, and
        Ctrl-C ends the run in order. Neither raises.

        Args:
            room: The name of a file of `rooms/`.
            distance: From the loudspeaker to the subject, as in "150cm". A number is metres.
            suite: The name of a suite, or the path of its file.
            deliver: Send the roll-up over Telegram.
            **options: Such as `simulate`, `only` and `repeat`. `RunOptions` describes them all.

        Raises:
            RigError: Another run is under way in this home.
        """
        with self._home() as home:
            request = run_request(home, room, distance, suite, options)
            return attended.run(home, request, self._progress, deliver)

    def plan(
        self,
        room: str,
        distance: str | float,
        suite: str = DEFAULT_SUITE,
        *,
        deliver: bool = False,
        **options: Unpack[RunOptions],
    ) -> Plan:
        """Checks all that `run` would, and returns the plan. It plays and stores nothing."""
        with self._home() as home:
            request = run_request(home, room, distance, suite, options)
            return attended.plan(home, request, self._progress, deliver)

    def resume(
        self, run: Run = "latest", *, deliver: bool = False, **options: Unpack[AgainOptions]
    ) -> RunRecord:
        """Plays the steps that an interrupted run did not reach, and those that they need.

        The new record holds every earlier attempt too, and the earlier record stays as it is.

        Args:
            run: A record, an id, or "latest".
            deliver: Send the roll-up over Telegram.
            **options: None is needed. Those of `run`, with `room`, `distance` and `suite`, are
                refused unless the stored run had them too.
        """
        return self._go_on(run, "resume", deliver, options)

    def retry(
        self, run: Run = "latest", *, deliver: bool = False, **options: Unpack[AgainOptions]
    ) -> RunRecord:
        """As `resume`, but plays every step that did not pass. A failure of before still counts."""
        return self._go_on(run, "retry", deliver, options)

    def _go_on(
        self, run: Run, how: Continuation, deliver: bool, options: AgainOptions
    ) -> RunRecord:
        with self._store() as store:
            record = again.made_ready(store, _record(store, run), self._progress)
            request = again.request_to_continue(store, record, how, options)
            return attended.run(store.home, request, self._progress, deliver)

    def plan_again(
        self, run: Run, how: Continuation, *, deliver: bool = False, **options: Unpack[AgainOptions]
    ) -> Plan:
        """Returns the steps that "resume" or "retry" would play. It plays and stores nothing."""
        with self._store() as store:
            request = again.request_to_continue(store, _record(store, run), how, options)
            return attended.plan(store.home, request, self._progress, deliver)

    def subject_log(self, run: Run = "latest", file: AnyPath | None = None) -> SubjectLog:
        """Returns the subject's own log, as it is set beside a run's steps.

        Args:
            run: A record, an id, or "latest".
            file: A log to align with the run first, and to keep with it.
        """
        with self._store() as store:
            record = _record(store, run)
            if file:
                return attach(store, record, read_log(Path(file).expanduser()))
            return stored_log(store.run_folder(record.id))

    def calibrate(self, room: str, distance: str | float, *, simulate: bool = False) -> Calibration:
        """Measures a room and its rig with about a minute of noise, and stores the result.

        The arguments are those of `run`.

        Raises:
            RigError: The rig has a fault, which its `reason` names.
        """
        with self._home() as home:
            store, site = Store(home), site_of(home, room, distance, simulate)
            with rig.the_room(home, site):
                before = store.last_calibration(site)
                found = calibrate(rig.device_for(site), site, self._progress.doing, before)
            store.save_calibration(site, found)
            return found

    def analyze(self, run: Run = "latest", *, suite: str | None = None) -> RunRecord:
        """Measures and judges a run's stored audio again, as a new record.

        Args:
            run: A record, an id, or "latest".
            suite: Judge the words by what this suite expects now.
        """
        with self._store() as store:
            old = _record(store, run)
            current = store.home.suite(suite)[1] if suite else None
            words = models.transcription(store.home, self._progress)
            return analysis.analyze(store, old, words, self._progress, current)

    def analyze_pair(self, played: AnyPath, heard: AnyPath) -> pair.PairResult:
        """Times the replies in any two recordings. It needs no room, and stores nothing.

        Args:
            played: An audio file of what the loudspeaker played.
            heard: One of what a microphone heard meanwhile. It may start up to 3 s apart, and
                have another rate.
        """
        with self._home() as home:
            # The recogniser is loaded only if there is a reply.
            load = functools.cache(lambda: models.transcription(home, self._progress).make())

            def transcribe(
                speech: Samples16k, language: str | None, detect_language: bool = False
            ) -> Transcript:
                return load()(speech, language, detect_language)

            self._progress.doing("measuring")
            return pair.analyze_pair(Path(played), Path(heard), transcribe)

    def record(self, run: str = "latest") -> RunRecord:
        """A stored run, by its id or the path of its folder."""
        with self._store() as store:
            return store.run(run)

    def runs(
        self, *, suite: str | None = None, room: str | None = None, last: int | None = None
    ) -> list[RunRecord]:
        """The stored runs, the newest first.

        Args:
            suite: Only those of this suite.
            room: Only those in this room.
            last: At most so many.
        """
        with self._store() as store:
            return store.listed(suite, room, last)

    def compare(self, run: Run, *against: Run) -> Comparison:
        """Holds `run` against the pooled runs `against`, or else against its baseline."""
        with self._store() as store:
            record = _record(store, run)
            bases = [_record(store, one) for one in against] or store.baseline_runs(record)
            return baseline.compare(record, bases, store.home.settings().min_shift_ms)

    def promote(self, *runs: Run, add: bool = False, force: bool = False) -> Baseline:
        """Makes the runs, or else the latest, the baseline of their suite and site.

        Its `notes` say where it is weaker than the one before.

        Args:
            add: Pool them with the runs of the present baseline.
            force: Take them even if they fail half or more of the steps that pass in it.
        """
        with self._store() as store:
            records = [_record(store, run) for run in runs or ["latest"]]
            return promotion.promote(store, *records, add=add, force=force)
