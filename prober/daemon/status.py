"""How the daemon is doing, told from its files alone."""

import shutil
import time
from datetime import datetime
from typing import Literal

from pydantic import Field

from prober import locks
from prober.config.home import Home
from prober.config.values import duration_label
from prober.errors import InputError
from prober.files import Stored, read_stored
from prober.report.outbox import Outbox, queued_s
from prober.report.rig_watch import RigWatch

HEARTBEAT_S = 20.0
SILENT_S = 120.0  # without a heartbeat, a daemon that still holds its lock has hung
LATE_S = 300.0  # for a message to have left the outbox
MIN_FREE_BYTES = 200_000_000  # the audio of half an hour
_DAY_S = 86_400.0


class Notes(Stored):
    """What the daemon writes down for `prober status`, and for its own next start."""

    schema_version: int = 1
    doing: str = ""
    last_run: str | None = None
    done_until_s: float | None = None  # all runs due before were started, or given up
    next_digest_s: float | None = None
    problems: dict[str, str] = Field(default_factory=dict)


class Status(Stored):
    state: Literal["healthy", "paused", "degraded", "down"]
    problems: list[str]
    doing: str
    last_run: str | None
    n_waiting_messages: int

    def lines(self) -> list[str]:
        heading = "PAUSED on purpose" if self.state == "paused" else self.state.upper()
        last = [f"Last run: {self.last_run}"] if self.last_run else []
        return [heading, *self.problems, *filter(None, [self.doing]), *last]


def clock(at_s: float) -> str:
    return f"{datetime.fromtimestamp(at_s):%a %d %b %H:%M}"


def read_notes(home: Home) -> Notes:
    try:
        return read_stored(home.daemon_notes, Notes, "")
    except InputError:  # there are none, or damaged ones, which the daemon writes anew
        return Notes()


def last_heartbeat_s(home: Home) -> float | None:
    return home.daemon_lock.stat().st_mtime if home.daemon_lock.exists() else None


def lacks_space(home: Home) -> str | None:
    free = shutil.disk_usage(home.root).free
    return (
        f"The disk is nearly full ({free / 1e6:.0f} MB free). Make room, or lower retention.max_gb."
        if free < MIN_FREE_BYTES
        else None
    )


def status(home: Home) -> Status:
    notes, outbox, now_s, beat_s = read_notes(home), Outbox(home.root), time.time(), last_heartbeat_s(home)
    waiting = outbox.waiting()
    problems = [f"{title}: {one.finding}" for title, one in RigWatch(home.state).breakdowns().items()]
    problems += filter(None, [*notes.problems.values(), lacks_space(home)])
    if waiting and now_s - queued_s(waiting[0]) > LATE_S:
        problems.append(f"{len(waiting)} messages wait, the oldest for {duration_label(now_s - queued_s(waiting[0]))}.")
    if rejected := [path for path in outbox.rejected() if now_s - queued_s(path) < _DAY_S]:
        problems.append(f"Telegram rejected {len(rejected)} of the last day's messages. They are in {outbox.folder}.")
    state, doing = "paused" if home.pause_file.exists() else "degraded" if problems else "healthy", notes.doing
    if not (locks.is_held(home.daemon_lock) and beat_s and now_s - beat_s < SILENT_S):
        seen = f"It was last seen on {clock(beat_s)}." if beat_s else "It has never run here."
        state, doing = "down", f"The daemon is not running, or has hung. {seen} See `prober service install`."
    found = {"problems": problems, "doing": doing, "last_run": notes.last_run, "n_waiting_messages": len(waiting)}
    return Status.model_validate(found | {"state": state})
