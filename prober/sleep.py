"""The laptop's sleep: holding it off, and noticing it. Also waiting for something, by the steady clock."""

import contextlib
import re
import select
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator

# GNOME keeps inhibitors of its own, and before systemd 257 it suspends in spite of its user's lock in logind.
_INHIBITORS = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=prober", "--why=A test is running", "cat"),
    ("gnome-session-inhibit", "--inhibit", "suspend", "--reason", "A test is running", "cat"),
)
_ANSWER_S = 5.0
_POLL_S = 0.5


def holds_within(holds: Callable[[], bool], within_s: float) -> bool:
    """Asks at least once, and again until it holds or the time is over."""
    deadline_s = time.monotonic() + within_s
    while not (held := holds()) and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)
    return held


def elapsed_s() -> float:
    """A clock that nobody can set, and that runs on in sleep. On macOS, that is what CLOCK_MONOTONIC does."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def slept_s() -> float:
    """Grows by the length of each sleep."""
    return elapsed_s() - time.monotonic()


def in_dark_wake() -> bool:
    """A Mac wakes for maintenance without its graphics, and `caffeinate` cannot keep it up then."""
    try:
        state = subprocess.run(["pmset", "-g", "systemstate"], capture_output=True, timeout=_ANSWER_S, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    capabilities = re.search(rb"Capabilities are:(.*)", state.stdout)
    return capabilities is not None and b"Graphics" not in capabilities[1]


def _holds(inhibitor: subprocess.Popen[bytes]) -> bool:
    """It starts `cat` only once it has its lock, so an echo proves that it has."""
    assert inhibitor.stdin and inhibitor.stdout
    with contextlib.suppress(BrokenPipeError):
        inhibitor.stdin.write(b"\n")
    if select.select([inhibitor.stdout], [], [], _ANSWER_S)[0]:
        return inhibitor.stdout.read(1) == b"\n"
    inhibitor.kill()
    return False


@contextlib.contextmanager
def awake() -> Iterator[str | None]:
    """Yields a warning if the system refused. The inhibitors read our pipe, so they end with us however we end."""
    commands, pipe = [command for command in _INHIBITORS if shutil.which(command[0])], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        held = [
            _holds(stack.enter_context(subprocess.Popen(one, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)))
            for one in commands
        ]
        refused = " and ".join(command[0] for command in commands)
        warning = f"The laptop may fall asleep during the run, since {refused} failed. Turn its automatic sleep off."
        yield warning if commands and not any(held) else None
