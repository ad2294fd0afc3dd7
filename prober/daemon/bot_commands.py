"""What each of the owner's commands does, and what it answers."""

import time
from typing import Protocol

from prober.config.home import Home
from prober.daemon.configuration import Configuration
from prober.daemon.job import Job, Request
from prober.daemon.notifier import Notifier
from prober.daemon.polling import BotCommand
from prober.daemon.scheduler import Scheduler
from prober.errors import ProberError

# Telegram sends a command at a tap, so the one that replaces the baseline is not written as one.
_HELP = [
    "/status, /last, /run [SUITE or NUMBER], /stop, /pause, /resume",
    "To make the last run the baseline, type promote after a slash. A run's id may follow.",
]
_FOR_ONE_ROOM = ("run", "resume", "promote")


class DaemonControl(Protocol):
    """The part of the daemon that commands reach."""

    home: Home
    configuration: Configuration
    scheduler: Scheduler
    notifier: Notifier

    @property
    def running(self) -> Job | None: ...

    @property
    def trouble_with_files(self) -> str | None: ...

    def pause(self, paused: bool) -> None: ...

    def answer_with(self, request: Request, order: BotCommand) -> None: ...

    def answer_with_status(self, order: BotCommand) -> None: ...


def _run(daemon: DaemonControl, order: BotCommand) -> list[str]:
    entries, wanted = daemon.configuration.settings.schedule, " ".join(order.arguments).lower()
    chosen = [entry for number, entry in enumerate(entries, 1) if wanted in ("", str(number), entry.suite.lower())]
    obstacles = {
        "It is paused. Send /resume first.": daemon.home.pause_file.exists(),
        "These are quiet hours.": daemon.scheduler.is_quiet(time.time()),
        "A run is under way. /stop ends it.": daemon.running,
        str(daemon.trouble_with_files): daemon.trouble_with_files,
    }
    if obstacle := next((text for text, applies in obstacles.items() if applies), None):
        return ["Not started.", obstacle]
    if not chosen:
        name = f"@{order.bot_name}" * order.in_a_group
        listed = (f"/run_{number}{name}: {entry.title}" for number, entry in enumerate(entries, 1))
        return ["Only what is in the schedule can be run:", *listed]
    daemon.scheduler.ask(chosen[0], time.time())
    return [f"Starting {chosen[0].title}."]


def _stop(daemon: DaemonControl) -> list[str]:
    if not (daemon.running or daemon.scheduler.waiting):
        return ["The daemon has no run under way."]
    daemon.scheduler.waiting.clear()
    if daemon.running:
        daemon.running.stop()
    return ["Stopping. The finished steps are kept."]


def _who_obeyed(order: BotCommand) -> list[str]:
    """In a group, Telegram gives a command without a name only to the bot that wrote last."""
    only_here = f"This holds for @{order.bot_name}. Any other room's bot needs the command with its own @name."
    return [only_here] if order.in_a_group and not order.addressed else []


def _at_once(daemon: DaemonControl, order: BotCommand) -> list[str]:
    if order.command == "run":
        return _run(daemon, order)
    if order.command == "stop":
        return [*_stop(daemon), *_who_obeyed(order)]
    if order.command in ("pause", "resume"):
        daemon.pause(paused := order.command == "pause")
        return ["Paused. Nothing is tested until /resume." if paused else "Resumed.", *_who_obeyed(order)]
    return ["The commands are:", *_HELP]


def obey(daemon: DaemonControl, order: BotCommand) -> None:
    shared = daemon.notifier.settings.shared_group and order.in_a_group
    lines = []
    try:
        if shared and order.command in _FOR_ONE_ROOM and not order.addressed:
            lines = [f"Several rooms share this group. For this one, add @{order.bot_name} to the command."]
        elif order.command == "status":
            daemon.answer_with_status(order)
        elif order.command in ("last", "promote"):
            run = order.arguments[0] if order.arguments else "latest"
            daemon.answer_with(Request.model_validate({"action": order.command, "run": run}), order)
        else:
            lines = _at_once(daemon, order)
    except (OSError, ProberError) as error:
        lines = ["That failed.", str(error)]
    if lines:
        daemon.notifier.tell(lines, order.chat_id, order.topic)
