"""The daemon's jobs, on the side of the process that does them. `run --deliver` shares the settling."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import tzlocal

from prober import locks
from prober.cli import setup
from prober.config.home import Home
from prober.config.room import Site
from prober.config.schedule import Entry
from prober.config.selection import Selection
from prober.daemon.job import Answer, Request
from prober.daemon.status import lacks_space
from prober.errors import InputError, ProberError, RigError
from prober.outcomes import Reason
from prober.report.dispatch import dispatch
from prober.report.outbox import Outbox, texts
from prober.report.rollup import headline, rollup
from prober.report.terminal import Terminal
from prober.results import baseline, rig_changes
from prober.results.record import RunRecord
from prober.results.retention import prune
from prober.results.store import RECORD_FILE, Store
from prober.run import courtesy
from prober.run.recovery import recover
from prober.run.session import Session

_SOUND_AHEAD_S = 3.0  # that lies in buffers, or still rings


def settle(store: Store, terminal: Terminal) -> None:
    """Make every report that is owed. The caller holds the room's lock."""
    outbox, chat_ids = Outbox(store.home.root), store.home.settings().telegram.chat_ids
    for marker in outbox.owed():
        if (store.run_folder(marker.stem) / RECORD_FILE).exists():
            try:
                run = recover(store, store.read(marker.stem), partial(setup.transcription, store.home, terminal))
                dispatch(store, run, asked=marker.suffix == ".asked")
            except OSError:  # a full disk: the report stays owed
                raise
            except Exception as error:  # trying again would fail again, and hold up later reports
                why = str(error) if isinstance(error, InputError) else f"A bug in the prober ({type(error).__name__})."
                outbox.put(chat_ids, texts([f"Run {marker.stem} cannot be reported in full.", why]))
        else:
            store.remove_unstarted(marker.stem)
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
                    if courtesy.room_in_use(device, session.site.room.audio)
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


def _run(store: Store, entry: Entry, asked: bool, terminal: Terminal) -> Answer:
    home, zone = store.home, tzlocal.get_localzone()
    settings = home.settings()
    with suppress(InputError):  # a damaged baseline: the run's report says so, and nothing is pruned
        prune(store, settings.retention, time.time())
    if full := lacks_space(home):
        return Answer(state="failed", lines=[full])
    site, selection = (
        home.site(entry.room, entry.distance, entry.simulate),
        Selection(quick=entry.quick, duration_s=entry.duration),
    )
    session = setup.session(home, site, entry.suite, terminal, selection)
    if why := _obstacle(session, asked):
        return Answer(state="deferred", lines=[why])
    if quiet := settings.quiet_hours:
        open_device = session.open_device
        session = replace(
            session,
            open_device=lambda: courtesy.Curfew(
                open_device(), lambda: quiet.hold_within(time.time(), _SOUND_AHEAD_S, zone)
            ),
        )
    run = run_calibrated(replace(session, on_start=partial(Outbox(home.root).owe, asked=asked)), asked)
    settle(store, terminal)
    return Answer(state="done", lines=[headline(run)])


def do(home: Home, request: Request) -> Answer:
    store, terminal = Store(home), Terminal(transcripts=False)
    try:
        if request.action == "last":
            return Answer(state="done", lines=rollup(store.run(request.run)))
        if request.action == "promote":
            return Answer(state="done", lines=[baseline.described(baseline.promote(store, store.run(request.run)))])
        with locks.trying(home.room_lock) as got:
            if not got:
                return Answer(state="deferred", lines=["A run by hand was under way."])
            if request.entry:
                with courtesy.awake():
                    return _run(store, request.entry, request.asked, terminal)
            settle(store, terminal)
            return Answer(state="done")
    except (ProberError, OSError) as error:
        return Answer(state="failed", lines=[str(error)])
