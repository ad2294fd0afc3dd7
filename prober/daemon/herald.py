"""All that the daemon itself says to the owner. What the disk cannot take waits in memory."""

import contextlib
import logging
from collections import deque
from pathlib import Path

from prober.config.home import Home
from prober.config.settings import Telegram
from prober.errors import InputError
from prober.files import read_stored
from prober.report.outbox import Held, Message, Outbox, texts
from prober.report.rig_watch import RigWatch
from prober.report.telegram import Sender

_MAX_UNSTORED = 100
_MAX_DIGEST_LINES = 20

log = logging.getLogger(__name__)


def _line(path: Path) -> str:
    try:
        return read_stored(path, Held, "").line
    except InputError:
        return f"Run {path.stem}: see /last or `prober show`."


class Herald:
    def __init__(self, home: Home, settings: Telegram) -> None:
        self.settings, self.outbox, self.watch = settings, Outbox(home.root), RigWatch(home.state)
        self._unstored: deque[tuple[int, Message]] = deque(maxlen=_MAX_UNSTORED)
        self._unstored_breakdowns: dict[str, str] = {}

    def tell(self, lines: list[str], chat_id: int | None = None) -> None:
        log.info("%s", " ".join(lines[:2]))
        for chat in self.settings.chat_ids if chat_id is None else (chat_id,):
            try:
                self.outbox.put((chat,), texts(lines))
            except OSError:
                self._unstored.extend((chat, message) for message in texts(lines))

    def broken(self, title: str, finding: str) -> None:
        told = self._unstored_breakdowns.pop(title, None)
        try:
            self.watch.note(title, finding, log.debug if told else self.tell)
        except OSError:
            self._unstored_breakdowns[title] = finding

    def catch_up(self) -> None:
        """Store what a full disk kept out, so that the owner hears when the rig is back."""
        for title, finding in list(self._unstored_breakdowns.items()):
            self.broken(title, finding)

    async def send(self, sender: Sender) -> None:
        await sender.round()
        with contextlib.suppress(Exception):  # it is tried again
            if self._unstored:
                await sender.send(*self._unstored[0])
                self._unstored.popleft()

    def digest(self, status: list[str]) -> None:
        """Also when there was no run, so that a day without it means trouble."""
        held = self.outbox.held()
        lines = [_line(path) for path in held]
        # Those that passed are the first to be left out.
        shown = sorted(sorted(range(len(lines)), key=lambda n: (" PASSED" not in lines[n], n))[-_MAX_DIGEST_LINES:])
        more = [f"and {len(lines) - len(shown)} more"] if len(lines) > len(shown) else []
        self.tell([f"Daily digest: {len(lines)} runs. {status[0]}", *status[1:], "", *(lines[n] for n in shown), *more])
        for path in held:
            path.unlink()
