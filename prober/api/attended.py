"""A run that a person or a script has asked for now."""

from dataclasses import replace
from functools import partial

from prober import stages
from prober.api import wiring
from prober.api.reports import send_pending_reports
from prober.api.request import RunRequest
from prober.api.rig import the_room
from prober.config.home import Home
from prober.notify import telegram
from prober.notify.outbox import Outbox
from prober.pipeline.progress import Progress
from prober.plan.plan import Plan
from prober.results.record import RunRecord


def plan(home: Home, request: RunRequest, progress: Progress, deliver: bool = False) -> Plan:
    """The plan that `run` would play, with all warnings that are known before any sound."""
    if deliver:
        telegram.read_token(home, home.settings().telegram)
    session = wiring.session(home, request, progress, dry=True)
    return session.to_play.model_copy(update={"warnings": session.warnings()})


def run(home: Home, request: RunRequest, progress: Progress, deliver: bool = False) -> RunRecord:
    """Plays the request. With `deliver`, its report goes to the home's Telegram chats."""
    chats, outbox = home.settings().telegram, Outbox(home.root)
    token = telegram.read_token(home, chats) if deliver else None
    session = wiring.session(home, request, progress)
    if token:
        session = replace(session, on_start=partial(outbox.mark_report_pending, asked=True))
    with the_room(home, request.site):
        record = session.run()
        progress.ended(record)
        if token:
            send_pending_reports(session.store, progress)
    if token:
        stages.report("Sending the report")
        progress.delivered(telegram.deliver(chats, token, outbox))
    return record
