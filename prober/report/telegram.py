"""Sends what waits in the outbox, in order, through Telegram's Bot API."""

import asyncio
import base64
import contextlib
import logging
import re
import time
import warnings
from collections.abc import AsyncIterator
from datetime import timedelta
from pathlib import Path

import telegram
from telegram import error as errors
from telegram.warnings import PTBDeprecationWarning

from prober import locks
from prober.config.home import Home
from prober.config.settings import Telegram
from prober.config.yaml_file import read_text
from prober.errors import InputError
from prober.files import read_stored
from prober.report.outbox import Message, Outbox, chat_of
from prober.secret import TOKEN_VARIABLE, redacted, take_token_from_environment

DEADLINE_S = 60.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 20.0
_REQUEST_S = 30.0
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


@contextlib.asynccontextmanager
async def connected(settings: Telegram, token: str) -> AsyncIterator[telegram.Bot]:
    """Makes no request, so it works without a network."""
    for name in ("httpx", "httpcore", "telegram"):  # they log URLs, and every URL holds the token
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", category=PTBDeprecationWarning)
    async with telegram.request.HTTPXRequest(connection_pool_size=4, read_timeout=_REQUEST_S) as request:
        yield telegram.Bot(token, base_url=settings.base_url, request=request, get_updates_request=request)


class Sender:
    """A send that timed out may have arrived. It is sent again, since a duplicate is better than a loss."""

    def __init__(self, bot: telegram.Bot, outbox: Outbox) -> None:
        self._bot, self._outbox = bot, outbox
        self._not_before: dict[int, float] = {}
        self._pauses_s: dict[int, float] = {}
        self.problems: dict[int, str] = {}  # the last one of each chat that still waits
        self.rejections: dict[Path, str] = {}  # the last ten

    async def send(self, chat_id: int, message: Message) -> None:
        try:
            await self._send(self._outbox.current_id(chat_id), message)
        except errors.ChatMigrated as moved:
            with contextlib.suppress(OSError):
                self._outbox.note_move(chat_id, moved.new_chat_id)
            await self._send(moved.new_chat_id, message)

    async def _send(self, chat_id: int, message: Message) -> None:
        if message.kind == "text":
            await self._bot.send_message(chat_id, message.content, parse_mode="HTML")
        else:
            send = self._bot.send_photo if message.kind == "photo" else self._bot.send_document
            await send(chat_id, base64.b64decode(message.content), filename=message.filename, disable_notification=True)

    def _wait(self, chat_id: int, problem: str, asked: float | timedelta | None = None) -> None:
        pause_s = self._pauses_s[chat_id] = min(2 * self._pauses_s.get(chat_id, _FIRST_PAUSE_S / 2), _LONGEST_PAUSE_S)
        wait_s = asked.total_seconds() if isinstance(asked, timedelta) else asked or pause_s
        self._not_before[chat_id], self.problems[chat_id] = (
            time.monotonic() + wait_s,
            redacted(problem, self._bot.token),
        )

    async def _try(self, path: Path) -> str | None:
        """Returns why the message can never be sent, if so."""
        chat_id, message = chat_of(path), None
        try:
            message = read_stored(path, Message, "")
            await self.send(chat_id, message)
        except InputError as error:
            return str(error).strip()
        except (errors.BadRequest, errors.Forbidden) as error:  # the first is a NetworkError by descent
            return error.message
        except errors.InvalidToken:
            # A file follows a text that went through, so it is the method that the server does not know.
            if message and message.kind != "text":
                return "The server does not take files."
            self._wait(chat_id, REFUSED_TOKEN)
        except errors.TelegramError as error:
            if "too large" in error.message.lower():
                return error.message
            self._wait(chat_id, error.message[:200], getattr(error, "retry_after", None))
        except Exception as error:  # a proxy, or a server that is not Telegram
            self._wait(chat_id, f"Sending failed ({type(error).__name__}). Check telegram.base_url and any proxy.")
        else:
            path.unlink(missing_ok=True)
            self._pauses_s.pop(chat_id, None)
            self.problems.pop(chat_id, None)
        return None

    async def round(self) -> None:
        """Try all that is due, once. A chat that must wait holds up only itself."""
        if not self._outbox.waiting():
            self.problems.clear()
            return
        with locks.trying(self._outbox.lock, patience_s=0) as got:
            stuck: set[int] = set()
            for path in self._outbox.waiting() if got else ():
                chat_id = chat_of(path)
                due = chat_id not in stuck and time.monotonic() >= self._not_before.get(chat_id, 0)
                if due and (why := await self._try(path)):
                    self._outbox.reject(path)
                    self.rejections = dict(list(self.rejections.items())[-9:]) | {path: redacted(why, self._bot.token)}
                if path.exists():
                    stuck.add(chat_id)

    async def drain(self, paths: list[Path], deadline_s: float) -> None:
        """Until those are gone, whoever sent them."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(deadline_s):
                while True:
                    await self.round()
                    if not any(path.exists() for path in paths):
                        return
                    await asyncio.sleep(0.1)


def deliver(settings: Telegram, token: str, outbox: Outbox, deadline_s: float = DEADLINE_S) -> list[str]:
    """Send all that waits, with no daemon. Returns a sentence for each thing that did not go."""
    paths = outbox.waiting()

    async def run() -> list[str]:
        async with connected(settings, token) as bot:
            await (sender := Sender(bot, outbox)).drain(paths, deadline_s)
        rejected = [path for path in paths if path.with_suffix(".rejected").exists()]
        return [
            *dict.fromkeys(
                f"Chat {chat_of(path)} rejected a message: {sender.rejections.get(path, '')}" for path in rejected
            ),
            *(
                f"Chat {chat_id}: {sender.problems.get(chat_id, 'No answer.')} It stays in the outbox for next time."
                for chat_id in sorted({chat_of(path) for path in paths if path.exists()})
            ),
        ]

    try:
        return asyncio.run(run())
    except (ImportError, ValueError) as error:  # from a proxy in the environment that cannot be used
        return [f"Sending failed ({type(error).__name__}). Check the proxy settings. It stays in the outbox."]
