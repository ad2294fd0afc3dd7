"""`Prober`: a home, and all that can be done in it from Python."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

from prober import DEFAULT_SUITE
from prober.api import wiring
from prober.config.home import Home
from prober.config.room import Site
from prober.config.values import parse_distance_m, parse_duration_s
from prober.errors import InputError, warnings_to
from prober.measure.calibration import Calibration
from prober.pipeline import analysis, pair
from prober.pipeline.progress import Progress
from prober.plan.selection import Selection
from prober.results import baseline, promotion
from prober.results.record import Comparison, RunRecord
from prober.results.store import Baseline, Store, open_store
from prober.run.calibrate import calibrate
from prober.simulate.script import Defect, Manner, Trait

AnyPath = str | os.PathLike[str]
Run = RunRecord | str  # a record, an id, the path of a run's folder, or "latest"
_Trait = TypeVar("_Trait", Defect, Manner)


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _traits(kind: type[_Trait], names: str | Iterable[str]) -> set[_Trait]:
    if unknown := [name for name in _names(names) if name not in set(kind)]:
        raise InputError(f"There is no {kind.__name__.lower()} '{unknown[0]}'. Choose from: {', '.join(kind)}.")
    return set(map(kind, _names(names)))


def _site(home: Home, room: str, distance: str | float, simulate: bool) -> Site:
    try:
        distance_m = parse_distance_m(distance)
    except ValueError as error:
        raise InputError(f"distance: {error}") from None
    return home.site(room, distance_m, simulate)


def _record(store: Store, run: Run) -> RunRecord:
    return run if isinstance(run, RunRecord) else store.run(run)


class Prober:
    """Runs and reads the tests of one home.

    Each method reads the home's settings once. It raises `InputError` for a file or an argument that cannot be used.

    Args:
        home: The folder with settings, rooms, suites and results.
        progress: Is told what happens, and of files that were skipped. Without it, nothing is printed.
    """

    def __init__(self, home: AnyPath = ".", progress: Progress | None = None) -> None:
        self.home = Path(home).expanduser().absolute()
        self._progress = progress or Progress()

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with warnings_to(self._progress.warn):
            yield open_store(self.home)

    def run(
        self,
        room: str,
        distance: str | float,
        suite: str = DEFAULT_SUITE,
        *,
        simulate: bool = False,
        only: str | Iterable[str] = (),
        repeat: int = 1,
        duration: str | float | None = None,
        seed: int | None = None,
        quick: bool = False,
        held_out: bool = False,
        settings: Mapping[str, str] | None = None,
        state: Literal["warm", "cold"] | None = None,
        defects: str | Iterable[str] = (),
        manners: str | Iterable[str] = (),
    ) -> RunRecord:
        """Plays a suite at the subject, and stores its record. A site without a calibration is calibrated first.

        A fault of the rig blocks steps, and Ctrl-C ends the run in order. Neither raises.

        Args:
            room: The name of a file of `rooms/`.
            distance: From the loudspeaker to the subject, as in "150cm". A number is metres.
            suite: The name of a suite, or the path of its file.
            simulate: Use a simulated room and subject, and play no sound.
            only: Scenarios, steps or groups. What they need is played too.
            repeat: How often to play it all.
            duration: Instead of `repeat`, how long to go on, as in "30min". A number is seconds.
            seed: For another order of the steps, and other backgrounds.
            quick: The suite's short form.
            held_out: The suite's other scripts.
            settings: Of the subject, as they are now. They are kept in the record.
            state: Of the subject, for the record.
            defects: Of a simulated subject, such as "slow".
            manners: Of a simulated subject, such as "filler".

        Raises:
            RigError: Another run is under way in this home.
        """
        traits: frozenset[Trait] = frozenset({*_traits(Defect, defects), *_traits(Manner, manners)})
        if traits and not simulate:
            raise InputError("Defects and manners are those of a simulated subject. Add simulate=True.")
        if repeat < 1 or (duration and repeat > 1) or (seed or 0) < 0:
            raise InputError("Give a repeat of 1 or more or else a duration, and a seed of 0 or more.")
        try:
            duration_s = None if duration is None else parse_duration_s(duration)
        except ValueError as error:
            raise InputError(f"duration: {error}") from None
        selection = Selection(
            only=_names(only), repeat=repeat, seed=seed, duration_s=duration_s, quick=quick, held_out=held_out
        )
        with warnings_to(self._progress.warn):
            home = Home(self.home)
            site, subject = _site(home, room, distance, simulate), wiring.declared(home, settings or {}, state)
            session = wiring.session(home, site, suite, self._progress, selection, subject, traits)
            with wiring.the_room(home, site):
                return session.run()

    def calibrate(self, room: str, distance: str | float, *, simulate: bool = False) -> Calibration:
        """Measures a room and its rig with about a minute of noise, and stores the result.

        The arguments are those of `run`.

        Raises:
            RigError: The rig has a fault, which its `reason` names.
        """
        with warnings_to(self._progress.warn):
            store = Store(Home(self.home))
            site = _site(store.home, room, distance, simulate)
            with wiring.the_room(store.home, site):
                found = calibrate(wiring.device_for(site), site, self._progress.doing, store.last_calibration(site))
            store.save_calibration(site, found)
            return found

    def analyze(self, run: Run = "latest", *, suite: str | None = None) -> RunRecord:
        """Measures and judges a run's stored audio again, as a new record.

        Args:
            run: A record, an id, or "latest".
            suite: Judge the words by what this suite expects now.
        """
        with self._store() as store:
            old, current = _record(store, run), store.home.suite(suite)[1] if suite else None
            words = wiring.transcription(store.home, self._progress)
            return analysis.analyze(store, old, words, self._progress, current)

    def analyze_pair(self, played: AnyPath, heard: AnyPath) -> pair.PairResult:
        """Times the replies in any two recordings. It needs no room or calibration, and stores nothing.

        Args:
            played: An audio file of what the loudspeaker played.
            heard: One of what a microphone heard meanwhile. It may start up to 3 s apart, at another rate.
        """
        with warnings_to(self._progress.warn):
            transcriber = functools.cache(lambda: wiring.transcription(Home(self.home), self._progress).make())
            self._progress.doing("measuring")
            return pair.analyze_pair(Path(played), Path(heard), lambda speech: transcriber()(speech, None).text)

    def record(self, run: str = "latest") -> RunRecord:
        """A stored run, by its id or the path of its folder."""
        with self._store() as store:
            return store.run(run)

    def runs(self, *, suite: str | None = None, room: str | None = None, last: int | None = None) -> list[RunRecord]:
        """The stored runs, the newest first.

        Args:
            suite: Only those of this suite.
            room: Only those in this room.
            last: At most so many.
        """
        with self._store() as store:
            fitting = store.runs(lambda run: suite in (None, run.suite) and room in (None, run.room))
            return list(itertools.islice(fitting, last))

    def compare(self, run: Run, *against: Run) -> Comparison:
        """Holds `run` against the pooled runs `against`, or else against its present baseline. It stores nothing."""
        with self._store() as store:
            record = _record(store, run)
            bases = [_record(store, one) for one in against] or store.baseline_runs(record)
            return baseline.compare(record, bases, store.home.settings().min_shift_ms)

    def promote(self, *runs: Run, add: bool = False, force: bool = False) -> Baseline:
        """Makes the runs, or else the latest, the baseline of their suite and site. Read its `notes`.

        Args:
            add: Pool them with the runs of the present baseline.
            force: Take them even if they fail half or more of the steps that pass in it.
        """
        with self._store() as store:
            records = [_record(store, run) for run in runs or ["latest"]]
            return promotion.promote(store, *records, add=add, force=force)
