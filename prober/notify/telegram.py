"""Sends what waits in the outbox, in order, through Telegram's Bot API."""

import asyncio
import contextlib
import logging
import os
import re
import time
import warnings
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import timedelta
from pathlib import Path

import httpx
import telegram
from telegram import error as errors
from telegram.warnings import PTBDeprecationWarning

from prober import locks
from prober.config.home import Home
from prober.config.settings import Telegram
from prober.config.yaml_file import read_text
from prober.errors import InputError
from prober.files import read_stored
from prober.notify.outbox import Message, Outbox, chat_of
from prober.secret import TOKEN_VARIABLE, redacted, take_token_from_environment

DEADLINE_S = 60.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 20.0
_REQUEST_S = 30.0
_SLOWEST_BYTES_PER_S = 16_000  # an uplink of 128 kbit/s
_MOST_UPLOADS = 3  # tries of one file, before it is set aside
MESSAGE_UPDATES = ("message", "channel_post")  # an edit is neither
REFUSED_TOKEN = "Telegram refused the token. Check it, and telegram.base_url."


def checked_token(text: str) -> str:
    if not re.fullmatch(r"[\w:-]+", text.strip(), re.ASCII):
        raise InputError("The bot's token holds spaces or quotes. Copy it from BotFather again, as it is.")
    return text.strip()


def find_token(home: Home, settings: Telegram) -> str | None:
    path = settings.token_file or home.token_file
    text = take_token_from_environment() or (read_text(path) if path.exists() else "")
    return checked_token(text) if text.strip() else None


def read_token(home: Home, settings: Telegram) -> str:
    """Raises unless a message could be addressed and signed. Call it before a run, not after."""
    if not settings.chat_ids:
        raise InputError("prober.yaml: sending needs a chat. Run `prober telegram setup`, or add telegram.chat_ids.")
    if not (token := find_token(home, settings)):
        raise InputError(f"Sending needs the bot's token. Run `prober telegram setup`, or set {TOKEN_VARIABLE}.")
    return token


def keep_addresses_out_of_logs() -> None:
    """These libraries log URLs, and every URL holds a secret."""
    for name in ("httpx", "httpcore", "telegram"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


@contextlib.asynccontextmanager
async def connected(
    settings: Telegram, token: str, on_response: Callable[[httpx.Response], Awaitable[None]] | None = None
) -> AsyncIterator[telegram.Bot]:
    """Makes no request, so it works without a network."""
    keep_addresses_out_of_logs()
    warnings.filterwarnings("ignore", category=PTBDeprecationWarning)
    hooks = {"event_hooks": {"response": [on_response] if on_response else []}}
    async with telegram.request.HTTPXRequest(4, read_timeout=_REQUEST_S, httpx_kwargs=hooks) as request:
        yield telegram.Bot(token, base_url=settings.base_url, request=request, get_updates_request=request)


class RefusedError(Exception):
    """Sending the message again as it is would not help."""


class Sender:
    """A send that timed out may have arrived. It is sent again, since a duplicate is better than a loss.

    Texts and files go in rounds of their own, so that no upload holds up an alarm.
    """

    def __init__(self, bot: telegram.Bot, outbox: Outbox, topics: dict[int, int] | None = None) -> None:
        self._bot, self._outbox, self.topics = bot, outbox, topics or {}
        # These three are by chat, and by whether it is its files that wait.
        self._not_before: dict[tuple[int, bool], float] = {}
        self._pauses_s: dict[tuple[int, bool], float] = {}
        self.problems: dict[tuple[int, bool], str] = {}
        self._n_failed_uploads = Counter[int]()
        self._is_file: dict[Path, bool] = {}
        self._sent: set[Path] = set()  # and not yet deleted
        self.rejections: dict[Path, str] = {}  # the last ten
        self.uploading = False

    async def _send(self, chat_id: int, message: Message, topic: int | None) -> None:
        if message.kind == "text":
            await self._bot.send_message(chat_id, message.content, parse_mode="HTML", message_thread_id=topic)
            return
        send, data = (self._bot.send_photo if message.kind == "photo" else self._bot.send_document), message.data
        allowed_s = _REQUEST_S + len(data) / _SLOWEST_BYTES_PER_S  # also for the answer: buffers take the bytes at once
        self.uploading = True
        try:
            await send(
                chat_id,
                data,
                filename=message.filename,
                disable_notification=True,
                message_thread_id=topic,
                write_timeout=allowed_s,
                read_timeout=allowed_s,
            )
        finally:
            self.uploading = False

    async def _send_wherever_it_moved(self, chat_id: int, message: Message) -> None:
        topic = (self.topics.get(chat_id) if message.topic is None else message.topic) or None
        try:
            await self._send(self._outbox.current_id(chat_id), message, topic)
        except errors.ChatMigrated as moved:
            self._outbox.note_move(chat_id, moved.new_chat_id)
            await self._send(moved.new_chat_id, message, topic)

    def _wait(self, queue: tuple[int, bool], problem: str, asked: float | timedelta | None = None) -> None:
        chat_id, is_file = queue
        self._n_failed_uploads[chat_id] += is_file and not asked
        if is_file and self._n_failed_uploads[chat_id] >= _MOST_UPLOADS:
            raise RefusedError(f"Its upload failed {_MOST_UPLOADS} times: {problem}")
        pause_s = self._pauses_s[queue] = min(2 * self._pauses_s.get(queue, _FIRST_PAUSE_S / 2), _LONGEST_PAUSE_S)
        wait_s = asked.total_seconds() if isinstance(asked, timedelta) else asked or pause_s
        self._not_before[queue], self.problems[queue] = time.monotonic() + wait_s, redacted(problem, self._bot.token)

    def wait(self, chat_id: int, problem: str) -> None:
        """Before the chat's next text."""
        self._wait((chat_id, False), problem)

    def _is_due(self, queue: tuple[int, bool]) -> bool:
        return time.monotonic() >= self._not_before.get(queue, 0)

    async def offer(self, chat_id: int, message: Message) -> bool:
        """Returns whether it was sent. If not, offer it again later. Raises `RefusedError`."""
        queue = (chat_id, message.kind != "text")
        if not self._is_due(queue):
            return False
        try:
            await self._send_wherever_it_moved(chat_id, message)
        except (errors.BadRequest, errors.Forbidden) as error:  # the first is a NetworkError by descent
            raise RefusedError(error.message) from None
        except errors.InvalidToken:
            # A file follows a text that went through, so it is the method that the server does not know.
            if message.kind != "text":
                raise RefusedError("The server does not take files.") from None
            self._wait(queue, REFUSED_TOKEN)
        except errors.TelegramError as error:
            if "too large" in error.message.lower():
                raise RefusedError(error.message) from None
            self._wait(queue, error.message[:200], getattr(error, "retry_after", None))
        except Exception as error:  # a proxy, or a server that is not Telegram
            self._wait(queue, f"Sending failed ({type(error).__name__}). Check telegram.base_url and any proxy.")
        else:
            self._forget(queue)
            return True
        return False

    def _forget(self, queue: tuple[int, bool]) -> None:
        self._pauses_s.pop(queue, None)
        self.problems.pop(queue, None)
        if queue[1]:
            del self._n_failed_uploads[queue[0]]

    def _reject(self, path: Path, why: str) -> None:
        self._outbox.reject(path, why := redacted(why.strip(), self._bot.token))
        self.rejections = dict(list(self.rejections.items())[-9:]) | {path: why}

    async def _try(self, path: Path, queue: tuple[int, bool]) -> None:
        try:
            if path in self._sent or await self.offer(chat_of(path), read_stored(path, Message, "")):
                self._sent.add(path)
                path.unlink(missing_ok=True)
                self._sent.remove(path)
        except (InputError, RefusedError) as error:
            self._forget(queue)
            if os.path.lexists(path):
                self._reject(path, str(error))

    def _holds_a_file(self, path: Path) -> bool:
        """A damaged message counts as a text."""
        if path not in self._is_file:
            self._is_file[path] = False
            with contextlib.suppress(InputError):
                self._is_file[path] = read_stored(path, Message, "").kind != "text"
        return self._is_file[path]

    async def round(self, files: bool = False) -> None:
        """Try all texts that are due, or all files, once. A chat that must wait holds up only itself."""
        for path in [] if files else self._outbox.strays():
            self._reject(path, "The prober did not queue a file of this name.")
        waiting = self._outbox.waiting()
        self._is_file = {path: self._holds_a_file(path) for path in waiting}
        queues = {(chat_of(path), is_file) for path, is_file in self._is_file.items()}
        self.problems = {queue: text for queue, text in self.problems.items() if queue in queues}
        if files not in self._is_file.values():
            return
        with locks.trying(self._outbox.folder / ("upload.lock" if files else "sender.lock"), patience_s=0) as got:
            stuck: set[int] = set()
            for path in filter(os.path.lexists, waiting) if got else ():
                chat_id, is_file = queue = chat_of(path), self._holds_a_file(path)
                if is_file == files and chat_id not in stuck and self._is_due(queue):
                    await self._try(path, queue)
                if os.path.lexists(path) and (files or not is_file):  # a file follows the texts before it
                    stuck.add(chat_id)

    async def drain(self, paths: list[Path], deadline_s: float) -> None:
        """Until those are gone, whoever sent them. An upload that is under way at the deadline may finish."""

        async def keep_on(files: bool) -> None:
            while any(path.exists() for path in paths):
                await self.round(files)
                await asyncio.sleep(0.1)

        rounds = [asyncio.create_task(keep_on(files)) for files in (False, True)]
        done, _ = await asyncio.wait(rounds, timeout=deadline_s, return_when=asyncio.FIRST_EXCEPTION)
        while self.uploading:
            await asyncio.sleep(0.1)
        for one in rounds:
            one.cancel()
        await asyncio.wait(rounds)
        for one in done:
            one.result()


def deliver(settings: Telegram, token: str, outbox: Outbox, deadline_s: float = DEADLINE_S) -> list[str]:
    """Send all that waits, with no daemon. Returns a sentence for each thing that did not go."""
    paths = outbox.waiting()

    async def run() -> list[str]:
        async with connected(settings, token) as bot:
            await (sender := Sender(bot, outbox, settings.topics)).drain(paths, deadline_s)
        problems = {chat_id: text for (chat_id, _), text in sender.problems.items()}
        rejected = [path for path in paths if path.with_suffix(".rejected").exists()]
        return [
            *dict.fromkeys(
                f"Chat {chat_of(path)} rejected a message: {sender.rejections.get(path, '')}" for path in rejected
            ),
            *(
                f"Chat {chat_id}: {problems.get(chat_id, 'No answer.')} It stays in the outbox for next time."
                for chat_id in sorted({chat_of(path) for path in paths if path.exists()})
            ),
        ]

    try:
        return asyncio.run(run())
    except (ImportError, ValueError) as error:  # from a proxy in the environment that cannot be used
        return [f"Sending failed ({type(error).__name__}). Check the proxy settings. It stays in the outbox."]
