"""A run of the schedule. Nobody attends it, so it looks after the room and its calibration."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import tzlocal

from prober import sleep
from prober.api import wiring
from prober.api.reports import send_pending_reports
from prober.api.request import RunRequest
from prober.config.home import Home
from prober.config.room import Site
from prober.config.schedule import ScheduleEntry
from prober.errors import InputError, RigError, warn
from prober.notify.outbox import Outbox
from prober.outcomes import Reason
from prober.pipeline.progress import Progress
from prober.plan.selection import Selection
from prober.results import rig_changes
from prober.results.record import RunRecord
from prober.results.store import Store
from prober.run.session import Session
from prober.run.unattended import RunGuard, RunStoppedError, room_in_use

_SOUND_AHEAD_S = 3.0  # that lies in buffers, or still rings
_SLEPT_S = 2.0  # no buffer bridges so much


def _session(home: Home, entry: ScheduleEntry, progress: Progress, dry: bool) -> Session:
    site = home.site(entry.room, entry.distance, entry.simulate)
    selection = Selection(quick=entry.quick, duration_s=entry.duration)
    session = wiring.session(home, RunRequest(site, entry.suite, selection), progress, dry)
    missing = session.hooks.missing_programs()
    if "reset" in missing and all(one.reset for one in session.plan.scenarios.values()):
        raise InputError(missing["reset"])
    return session


def check(home: Home, entry: ScheduleEntry, progress: Progress) -> None:
    session = _session(home, entry, progress, dry=True)
    session.warnings()
    for missing in session.hooks.missing_programs().values():
        warn(missing)


def _obstacle(session: Session, asked: bool) -> str | None:
    """Why the run should wait. A broken rig is no reason: the run is to find and record that."""
    quiet = session.store.home.settings().quiet_hours
    if quiet and quiet.hold_within(time.time(), session.plan.length_s(), tzlocal.get_localzone()):
        return "It would reach into the quiet hours."
    try:
        session.hooks.signature()
        if not asked:
            with closing(session.open_device()) as device:
                if room_in_use(device, session.site.room.audio):
                    return "People were talking in the room."
    except RunStoppedError as why:
        return str(why)
    except RigError as error:
        if error.reason is Reason.SUBJECT_BUSY:
            return "The subject was in use."
    return None


def has_stale_calibration(store: Store, site: Site) -> bool:
    """Whether the last run that used the site's calibration found it too stale to set levels."""
    last = next(store.runs_at(site), None)
    calibration = store.last_calibration(site)
    if not (last and last.calibration and calibration):
        return False
    is_the_same = last.calibration.created == calibration.created
    return is_the_same and rig_changes.stale_calibration(last) is not None


def run_calibrated(session: Session, asked: bool) -> RunRecord:
    """Calibrates first if the last run asks for it, and plays again if steps were lost to that."""
    stale = has_stale_calibration(session.store, session.site)
    record = replace(session, calibrate_again=stale).run()
    lost_steps = any(step.reason is Reason.VOLUME_CHANGED for step in record.steps)
    if lost_steps and not stale and record.status == "complete" and not _obstacle(session, asked):
        return replace(session, calibrate_again=True).run()
    return record


def guarded(session: Session) -> Session:
    """The same session, which ends at the quiet hours and after a sleep, which spoils its takes."""
    quiet = session.store.home.settings().quiet_hours
    zone = tzlocal.get_localzone()
    slept_before_s = sleep.slept_s()

    def why_not() -> str | None:
        if sleep.slept_s() - slept_before_s > _SLEPT_S:
            return (
                "The laptop fell asleep during the run. "
                "Keep its lid open, and turn its automatic sleep off."
            )
        if quiet and quiet.hold_within(time.time(), _SOUND_AHEAD_S, zone):
            return "The quiet hours began."
        return None

    return replace(session, open_device=lambda: RunGuard(session.open_device(), why_not))


def run(home: Home, entry: ScheduleEntry, asked: bool, progress: Progress) -> RunRecord | str:
    with sleep.awake() as trouble:
        session = _session(home, entry, progress, dry=False)
        if trouble and not session.plan.simulated:
            session.plan.warnings.append(trouble)
        if why := _obstacle(session, asked):
            return why
        mark_pending = partial(Outbox(home.root).mark_report_pending, asked=asked)
        record = run_calibrated(replace(guarded(session), on_start=mark_pending), asked)
        send_pending_reports(session.store, progress)
    return record
