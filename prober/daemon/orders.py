"""What each of the owner's commands does, and what it answers."""

import time
from typing import Protocol

from prober.config.home import Home
from prober.config.settings import Settings
from prober.daemon import status
from prober.daemon.agenda import Agenda
from prober.daemon.herald import Herald
from prober.daemon.job import Job, Request
from prober.errors import ProberError

_HELP = "/status, /last, /run [SUITE or NUMBER], /stop, /pause, /resume, /promote [RUN]"


class Obeying(Protocol):
    """The part of the daemon that commands reach."""

    home: Home
    settings: Settings
    agenda: Agenda
    herald: Herald
    problems: dict[str, str]

    @property
    def running(self) -> Job | None: ...

    def answer_with(self, request: Request, chat_id: int) -> None: ...


def _run(daemon: Obeying, wanted: str) -> list[str]:
    entries = daemon.settings.schedule
    chosen = [entry for number, entry in enumerate(entries, 1) if wanted in ("", str(number), entry.suite.lower())]
    obstacles = {
        "It is paused. Send /resume first.": daemon.home.pause_file.exists(),
        "These are quiet hours.": daemon.agenda.is_quiet(time.time()),
        "A run is under way. /stop ends it.": daemon.running,
        "The settings have a mistake. See /status.": "settings" in daemon.problems,
    }
    if obstacle := next((text for text, applies in obstacles.items() if applies), None):
        return ["Not started.", obstacle]
    if not chosen:
        listed = (f"/run {number}: {entry.title}" for number, entry in enumerate(entries, 1))
        return ["Only what is in the schedule can be run:", *listed]
    daemon.agenda.ask(chosen[0], time.time())
    return [f"Starting {chosen[0].title}."]


def _stop(daemon: Obeying) -> list[str]:
    if not (daemon.running or daemon.agenda.waiting):
        return ["The daemon has no run under way."]
    daemon.agenda.waiting.clear()
    if daemon.running:
        daemon.running.stop()
    return ["Stopping. The finished steps are kept."]


def _at_once(daemon: Obeying, command: str, arguments: list[str]) -> list[str]:
    if command == "status":
        return status.status(daemon.home).lines()
    if command == "run":
        return _run(daemon, " ".join(arguments).lower())
    if command == "stop":
        return _stop(daemon)
    if command in ("pause", "resume"):
        daemon.home.pause(command == "pause")
        return ["Paused. Nothing is tested until /resume." if command == "pause" else "Resumed."]
    return ["The commands are:", _HELP]


def obey(daemon: Obeying, chat_id: int, command: str, arguments: list[str]) -> None:
    try:
        if command in ("last", "promote"):
            run = arguments[0] if arguments else "latest"
            daemon.answer_with(Request.model_validate({"action": command, "run": run}), chat_id)
        else:
            daemon.herald.tell(_at_once(daemon, command, arguments), chat_id)
    except (OSError, ProberError) as error:
        daemon.herald.tell(["That failed.", str(error)], chat_id)
