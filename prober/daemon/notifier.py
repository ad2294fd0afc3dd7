"""All that the daemon itself says to the owner. What the disk cannot take waits in memory."""

import contextlib
import logging
import time
from collections import defaultdict, deque
from pathlib import Path

from prober.config.home import Home
from prober.config.settings import Telegram
from prober.daemon.status import clock
from prober.errors import InputError
from prober.files import read_before_replacing, read_stored
from prober.notify.outbox import Held, Message, Outbox, chat_of, is_queued_name, queued_s, texts
from prober.notify.rig_watch import RigWatch
from prober.notify.telegram import RefusedError, Sender

_MAX_UNSTORED = 100
_MAX_DIGEST_LINES = 20
_REPEATED_WHOLE, _REPEATED_IN_BRIEF = 5, 15  # of the newest rejected messages, and of those before them
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0

log = logging.getLogger(__name__)


def _line(path: Path) -> str:
    held = read_before_replacing(path, Held)
    return held.line if held else f"Run {path.stem}: see /last or `prober show`."


def _repeated(rejected: Path, whole: bool) -> list[str]:
    if not is_queued_name(rejected):
        return [f"{rejected.stem}.json lay in the outbox, and is no message that the prober queued."]
    try:
        message = read_stored(rejected, Message, "")
    except InputError:
        return [f"The message of {clock(queued_s(rejected))} is damaged ({rejected.name}). Send /last and /status."]
    why = f"The message of {clock(queued_s(rejected))} was rejected: {message.refusal or 'no reason is known.'}"
    return [why, *message.lines[: None if whole else 1]]


def _summary_of(rejected: list[Path]) -> list[str]:
    lines = [f"Messages that could not be sent before: {len(rejected)}", "Later ones may have overtaken them."]
    for path in rejected[-_REPEATED_WHOLE - _REPEATED_IN_BRIEF :]:
        lines += ["", *_repeated(path, path in rejected[-_REPEATED_WHOLE:])]
    return lines


class Notifier:
    def __init__(self, home: Home, settings: Telegram) -> None:
        self.settings, self.outbox, self.watch = settings, Outbox(home.root), RigWatch(home.state)
        self.may_store = True  # not while the home is gone, since storing would make a new one
        self._unstored: deque[tuple[int, Message]] = deque(maxlen=_MAX_UNSTORED)
        self._unstored_breakdowns: dict[str, tuple[str, bool]] = {}
        self._repeat_at_s, self._repeat_pause_s = 0.0, _FIRST_PAUSE_S
        self._repeated: set[Path] = set()  # and not yet archived

    def allows(self, chat_id: int) -> bool:
        return any(chat_id in (one, self.outbox.current_id(one)) for one in self.settings.chat_ids)

    def tell(self, lines: list[str], chat_id: int | None = None, topic: int | None = None) -> None:
        log.info("%s", " ".join(lines[:2]))
        chats = self.settings.chat_ids if chat_id is None else (chat_id,)
        self._unstored.extend((chat, message) for chat in chats for message in texts(lines, topic))
        self._store()

    def _store(self) -> None:
        with contextlib.suppress(OSError):
            while self._unstored and self.may_store:
                chat_id, message = self._unstored[0]
                self.outbox.put((chat_id,), [message])
                self._unstored.popleft()

    @property
    def n_unstored(self) -> int:
        return len(self._unstored)

    def broken(self, title: str, finding: str, of_rig: bool = True, told: bool = False) -> None:
        told |= self._unstored_breakdowns.pop(title, None) is not None
        try:
            self.watch.note(title, finding, log.debug if told else self.tell, of_rig)
        except OSError:
            self._unstored_breakdowns[title] = finding, of_rig

    def breakdowns(self) -> list[str]:
        """The findings of all that the owner has been told of."""
        return [*self.watch.findings().values(), *(finding for finding, _ in self._unstored_breakdowns.values())]

    def catch_up(self) -> None:
        """Store what a full disk kept out, so that the owner hears when the rig is back."""
        self._store()
        for title, (finding, of_rig) in list(self._unstored_breakdowns.items()):
            self.broken(title, finding, of_rig)

    async def send(self, sender: Sender) -> None:
        """One round of texts."""
        try:
            await sender.round()
        finally:
            await self._send_unstored(sender)
        await self._repeat_rejected(sender)

    async def _send_unstored(self, sender: Sender) -> None:
        for waiting in list(self._unstored):
            try:
                if waiting in self._unstored and await sender.offer(*waiting) and waiting in self._unstored:
                    self._unstored.remove(waiting)
            except RefusedError as error:  # it cannot be set aside, so it is offered again
                sender.wait(waiting[0], str(error))

    async def _repeat_rejected(self, sender: Sender) -> None:
        """Until the owner has heard what they said. A new message may be taken where they were not."""
        if time.monotonic() < self._repeat_at_s or not self.settings.chat_ids:
            return
        by_chat = defaultdict(list)
        for path in (path for path in self.outbox.rejected() if path not in self._repeated):
            is_ours = is_queued_name(path) and self.allows(chat_of(path))
            by_chat[chat_of(path) if is_ours else self.settings.chat_ids[0]].append(path)
        for chat_id, paths in by_chat.items():
            with contextlib.suppress(RefusedError):
                if all([await sender.offer(chat_id, message) for message in texts(_summary_of(paths))]):
                    self._repeated.update(paths)
        for path in list(self._repeated):
            with contextlib.suppress(OSError):  # a full disk: it is tried again, and not sent again
                self.outbox.archive(path)
        left = self.outbox.rejected()
        self._repeated.intersection_update(left)
        self._repeat_pause_s = min(2 * self._repeat_pause_s, _LONGEST_PAUSE_S) if left else _FIRST_PAUSE_S
        self._repeat_at_s = time.monotonic() + self._repeat_pause_s

    def digest(self, status: list[str]) -> None:
        """Also when there was no run, so that a day without it means trouble."""
        held = self.outbox.held()
        lines = [_line(path) for path in held]
        # Those that passed are the first to be left out.
        shown = sorted(sorted(range(len(lines)), key=lambda n: (" PASSED" not in lines[n], n))[-_MAX_DIGEST_LINES:])
        more = [f"and {len(lines) - len(shown)} more"] if len(lines) > len(shown) else []
        self.tell([f"Daily digest: {len(lines)} runs. {status[0]}", *status[1:], "", *(lines[n] for n in shown), *more])
        for path in held:
            path.unlink(missing_ok=True)
