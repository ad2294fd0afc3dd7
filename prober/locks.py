"""Locks between processes. The system frees them however their holder ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prober.errors import RigError
from prober.outcomes import Reason

_PATIENCE_S = 1.0  # `is_held` takes a lock for an instant
_POLL_S = 0.05


@contextmanager
def trying(path: Path, patience_s: float = _PATIENCE_S) -> Iterator[bool]:
    """Tries for `patience_s` to lock a file for the block, and yields whether that worked."""
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + patience_s
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                got = True
            except BlockingIOError:
                got = False
            if got or time.monotonic() >= deadline:
                break
            time.sleep(_POLL_S)
        yield got


def is_held(path: Path) -> bool:
    """Whether any process holds the lock at this moment."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def holding_the_room(path: Path) -> Iterator[None]:
    """Holds a home's room lock for the block, or raises a `RigError` if another run has it."""
    with trying(path) as got:
        if not got:
            raise RigError(Reason.RIG_IN_USE, "Another run is under way in this home.")
        yield
