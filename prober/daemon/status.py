"""How the daemon is doing, told from its files alone."""

import shutil
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from prober import locks
from prober.config.home import Home
from prober.config.values import duration_label
from prober.errors import InputError
from prober.files import Stored, read_stored
from prober.notify.outbox import Outbox, queued_s
from prober.notify.rig_watch import RigWatch

HEARTBEAT_S = 20.0
SILENT_S = 120.0  # without a heartbeat, a daemon that still holds its lock has hung
LATE_S = 300.0  # for a message to have left the outbox
MIN_FREE_BYTES = 200_000_000  # the audio of half an hour
CHECKED = "check "  # begins the names of what a check of the files found


class Contact(Stored):
    """How the owner was last reached, for when the settings cannot say."""

    chat_ids: tuple[int, ...]
    base_url: str
    token_file: Path | None
    topics: dict[int, int]


class Findings(Stored):
    """Of a check of the files."""

    problems: list[str] = Field(default_factory=list)  # these keep a run from starting, or from being compared
    remarks: list[str] = Field(default_factory=list)


class DaemonState(Stored):
    """What the daemon writes down for `prober status`, and for its own next start."""

    schema_version: int = 1
    doing: str = ""
    last_run: str | None = None
    done_until_s: float | None = None  # all runs due before were started, or given up
    next_digest_s: float | None = None
    problems: dict[str, str] = Field(default_factory=dict)
    remarks: dict[str, str] = Field(default_factory=dict)  # the owner hears of them, and the daemon is still healthy
    contact: Contact | None = None
    started_s: float | None = None
    running: str | None = None  # the title of the run under way
    paused: bool = False
    stopped: bool = False  # in order, and the owner was told


class Status(Stored):
    state: Literal["healthy", "paused", "degraded", "down"]
    problems: list[str]
    doing: str
    last_run: str | None
    n_waiting_messages: int
    remarks: list[str] = Field(default_factory=list)

    def lines(self) -> list[str]:
        heading = "PAUSED on purpose" if self.state == "paused" else self.state.upper()
        last = [f"Last run: {self.last_run}"] if self.last_run else []
        return [heading, *self.problems, *filter(None, [self.doing]), *last, *self.remarks]


def clock(at_s: float) -> str:
    return f"{datetime.fromtimestamp(at_s):%a %d %b %H:%M}"


def read_notes(home: Home) -> DaemonState | None:
    """None if there are none, or damaged ones. A daemon that runs writes them anew."""
    try:
        return read_stored(home.daemon_notes, DaemonState, "")
    except InputError:
        return None


def last_heartbeat_s(home: Home) -> float | None:
    return home.daemon_lock.stat().st_mtime if home.daemon_lock.exists() else None


def lacks_space(home: Home) -> str | None:
    free = shutil.disk_usage(home.root).free
    return (
        f"The disk is nearly full ({free / 1e6:.0f} MB free). Make room, or lower retention.max_gb."
        if free < MIN_FREE_BYTES
        else None
    )


def is_alive(home: Home) -> bool:
    beat_s = last_heartbeat_s(home)
    return bool(locks.is_held(home.daemon_lock) and beat_s and abs(time.time() - beat_s) < SILENT_S)


def _undelivered(outbox: Outbox) -> Iterator[str]:
    waiting = outbox.waiting()
    if waiting and (waited_s := abs(time.time() - queued_s(waiting[0]))) > LATE_S:
        yield f"{len(waiting)} messages wait, the oldest for {duration_label(waited_s)}."
    if rejected := outbox.rejected():
        yield f"{len(rejected)} messages were rejected, and the owner has not heard of them. See {outbox.folder}."


def status(home: Home, fresh: Findings | None = None, notes: DaemonState | None = None) -> Status:
    """`fresh` findings join the daemon's own, since its environment may be another. It gives its `notes` itself."""
    notes, outbox = notes or read_notes(home), Outbox(home.root)
    problems = [] if notes or not is_alive(home) else [f"The daemon is starting, or cannot write {home.daemon_notes}."]
    notes, fresh = notes or DaemonState(), fresh or Findings()
    problems += [*notes.problems.values(), *fresh.problems]
    broken = RigWatch(home.state).findings()
    problems += [f"{title}: {text}" for title, text in broken.items() if not any(text in one for one in problems)]
    problems += [*filter(None, [lacks_space(home)]), *_undelivered(outbox)]
    state, doing = "paused" if home.pause_file.exists() else "degraded" if problems else "healthy", notes.doing
    if not is_alive(home):
        seen = f"It was last seen on {clock(at_s)}." if (at_s := last_heartbeat_s(home)) else "It has never run here."
        state, doing = "down", f"The daemon is not running, or has hung. {seen} See `prober service install`."
    return Status.model_validate(
        {
            "state": state,
            "problems": list(dict.fromkeys(problems)),
            "doing": doing,
            "last_run": notes.last_run,
            "n_waiting_messages": len(outbox.waiting()),
            "remarks": list(dict.fromkeys([*notes.remarks.values(), *fresh.remarks])),
        }
    )
