"""The daemon's jobs, on the side of the process that does them. `run --deliver` makes its report here too."""

import errno
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import tzlocal

from prober import locks, sleep
from prober.api import wiring
from prober.config.home import Home
from prober.config.room import Site
from prober.config.schedule import ScheduleEntry
from prober.daemon import readiness
from prober.daemon.configuration import settings_sha256
from prober.daemon.job import Answer, Request
from prober.daemon.status import lacks_space
from prober.errors import InputError, ProberError, RigError, warnings_to
from prober.notify.dispatch import dispatch, has_tested
from prober.notify.outbox import Outbox, texts
from prober.outcomes import Reason
from prober.pipeline.recovery import recover
from prober.report.headline import headline
from prober.report.rollup import rollup
from prober.report.terminal import Terminal
from prober.results import promotion, rig_changes
from prober.results.record import RunRecord
from prober.results.retention import prune
from prober.results.store import RECORD_FILE, Store
from prober.run import unattended
from prober.run.session import Session

_SOUND_AHEAD_S = 3.0  # that lies in buffers, or still rings
_SLEPT_S = 2.0  # no buffer bridges so much


def send_pending_reports(store: Store, terminal: Terminal) -> None:
    """Make every report that is owed. The caller holds the room's lock."""
    outbox, chat_ids = Outbox(store.home.root), store.home.settings().telegram.chat_ids
    for marker in outbox.pending_reports():
        damage: list[str] = []
        if (store.run_folder(marker.stem) / RECORD_FILE).exists():
            try:
                with warnings_to(damage.append):
                    run = recover(store, store.read(marker.stem), partial(wiring.transcription, store.home, terminal))
                    dispatch(store, run, asked=marker.suffix == ".asked")
            except OSError:  # a full disk: the report stays owed
                raise
            except Exception as error:  # trying again would fail again, and hold up later reports
                why = str(error) if isinstance(error, InputError) else f"A bug in the prober ({type(error).__name__})."
                outbox.put(chat_ids, texts([f"Run {marker.stem} cannot be reported in full.", why]))
        else:
            store.remove_unstarted(marker.stem)
            why = "It was ended before its first step, or its record is gone."
            outbox.put(chat_ids, texts([f"Run {marker.stem} cannot be reported.", why]))
        if damage:
            outbox.put(chat_ids, texts(["A file needs a look.", *damage]))
        marker.unlink()


def _obstacle(session: Session, asked: bool) -> str | None:
    """Why the run should wait. A broken rig is no reason: the run is to find that, and record it."""
    quiet = session.store.home.settings().quiet_hours
    if quiet and quiet.hold_within(time.time(), session.plan.length_s(), tzlocal.get_localzone()):
        return "It would reach into the quiet hours."
    try:
        session.hooks.signature()
        if not asked:
            with closing(session.open_device()) as device:
                return (
                    "People were talking in the room."
                    if unattended.room_in_use(device, session.site.room.audio)
                    else None
                )
    except RigError as error:
        return "The subject was in use." if error.reason is Reason.SUBJECT_BUSY else None
    return None


def has_stale_calibration(store: Store, site: Site) -> bool:
    """Whether the last run that used the site's calibration found it too stale to set levels."""
    here = (site.name, site.distance_m, site.simulated)
    last = next(store.runs(lambda run: (run.room, run.distance_m, run.simulated) == here), None)
    calibration = store.last_calibration(site)
    if not (last and last.calibration and calibration and last.calibration.created == calibration.created):
        return False
    return rig_changes.stale_calibration(last) is not None


def run_calibrated(session: Session, asked: bool) -> RunRecord:
    """With a new calibration if the last run asks for one. A run that loses steps to a stale one is done again."""
    stale = has_stale_calibration(session.store, session.site)
    run = replace(session, calibrate_again=stale).run()
    lost_steps = any(step.reason is Reason.VOLUME_CHANGED for step in run.steps)
    if lost_steps and not stale and run.status == "complete" and not _obstacle(session, asked):
        return replace(session, calibrate_again=True).run()
    return run


def guarded(session: Session) -> Session:
    """So that it ends at the quiet hours, and after a sleep, which spoils its takes."""
    quiet, zone, slept_s = session.store.home.settings().quiet_hours, tzlocal.get_localzone(), sleep.slept_s()

    def why_not() -> str | None:
        if sleep.slept_s() - slept_s > _SLEPT_S:
            return "The laptop fell asleep during the run. Keep its lid open, and turn its automatic sleep off."
        return "The quiet hours began." if quiet and quiet.hold_within(time.time(), _SOUND_AHEAD_S, zone) else None

    return replace(session, open_device=lambda: unattended.RunGuard(session.open_device(), why_not))


def _run(store: Store, entry: ScheduleEntry, request: Request, terminal: Terminal) -> Answer:
    home, asked = store.home, request.asked
    if not asked and sleep.in_dark_wake():
        return Answer(state="deferred", lines=["The laptop was asleep, and woke only for maintenance."])
    # Under a clock that is ahead, audio would seem older than it is.
    prune(store, home.settings().retention, time.time() - max(request.clock_ahead_s, 0))
    if full := lacks_space(home):
        return Answer(state="failed", lines=[full])
    with sleep.awake() as trouble:
        session = readiness.session_of(home, entry, terminal)
        if trouble and not session.plan.simulated:
            session.plan.warnings.append(trouble)
        if why := _obstacle(session, asked):
            return Answer(state="deferred", lines=[why])
        run = run_calibrated(
            replace(guarded(session), on_start=partial(Outbox(home.root).mark_report_pending, asked=asked)), asked
        )
        send_pending_reports(store, terminal)
    return Answer(state="done", lines=[headline(run)], has_tested=has_tested(run))


def _has_the_daemons_settings(home: Home, request: Request) -> bool:
    """They are read here, once for the whole job."""
    try:
        home.settings()
    except InputError:
        return False
    return request.settings_sha256 in (None, settings_sha256(home))


def do(home: Home, request: Request) -> Answer:
    store, terminal = Store(home), Terminal(transcripts=False)
    try:
        if request.action == "last":
            return Answer(state="done", lines=rollup(store.run(request.run)))
        if request.action == "promote":
            return Answer(state="done", lines=promotion.described(promotion.promote(store, store.run(request.run))))
        if request.action == "check":
            findings = readiness.check(home, may_download=True)
            return Answer(state="done", findings=findings if _has_the_daemons_settings(home, request) else None)
        if not _has_the_daemons_settings(home, request):
            return Answer(state="deferred", lines=["The settings were being changed."])
        with locks.trying(home.room_lock) as got:
            if not got:
                return Answer(state="deferred", lines=["A run by hand was under way."])
            if request.entry:
                return _run(store, request.entry, request, terminal)
            send_pending_reports(store, terminal)
            return Answer(state="done")
    except (ProberError, OSError) as error:
        full = isinstance(error, OSError) and error.errno == errno.ENOSPC and lacks_space(home)
        return Answer(state="failed", lines=[full or str(error)], of_rig=not isinstance(error, InputError))
