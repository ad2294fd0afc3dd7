"""Sends a roll-up to the owner's chats."""

import asyncio
import html
import logging
import os
import re
import time
import warnings
from datetime import timedelta

import telegram
from telegram import error as errors
from telegram.warnings import PTBDeprecationWarning

from prober.config.settings import TOKEN_VARIABLE, Telegram
from prober.config.yaml_file import read_text
from prober.errors import InputError

DEADLINE_S = 60.0
MAX_UTF16_UNITS = 4096
_FIRST_PAUSE_S = 1.0  # Telegram takes about one message a second for each chat
_LONGEST_PAUSE_S = 10.0


def read_token(settings: Telegram) -> str:
    """Raises unless a message could be addressed and signed. Call it before a run, not after."""
    if not settings.chat_ids:
        raise InputError("prober.yaml: --deliver needs a chat. Add `telegram: {chat_ids: [1234]}`.")
    token = os.environ.get(TOKEN_VARIABLE) or (read_text(settings.token_file) if settings.token_file else "")
    if not token.strip():
        raise InputError(f"--deliver needs the bot's token. Set {TOKEN_VARIABLE}, or telegram.token_file.")
    if not re.fullmatch(r"[\w:-]+", token.strip(), re.ASCII):
        raise InputError("The bot's token holds spaces or quotes. Copy it from BotFather again, as it is.")
    return token.strip()


def messages(lines: list[str]) -> list[str]:
    """Lines as HTML messages that fit, the first line in bold. Cut first and escape second."""
    limit = MAX_UTF16_UNITS // 2  # in characters, each of which may take two units
    pieces = [line[start : start + limit] for line in lines for start in range(0, len(line) or 1, limit)]
    groups: list[list[str]] = [[]]
    for piece in pieces:
        if len("\n".join([*groups[-1], piece])) > limit:
            groups.append([])
        groups[-1].append(piece)
    escaped = [[html.escape(piece) for piece in group] for group in groups]
    escaped[0][0] = f"<b>{escaped[0][0]}</b>"
    return [text for group in escaped if (text := "\n".join(group).strip())]


async def _send(bot: telegram.Bot, chat_id: int, text: str, deadline: float) -> None:
    pause_s = _FIRST_PAUSE_S
    while True:
        try:
            await bot.send_message(chat_id, text, parse_mode="HTML")
            return
        except errors.BadRequest:  # a NetworkError by descent, but sending it again cannot help
            raise
        except errors.ChatMigrated as moved:
            chat_id, wait_s = moved.new_chat_id, 0.0
            if time.monotonic() > deadline:
                raise
        except (errors.RetryAfter, errors.NetworkError) as error:
            asked = getattr(error, "retry_after", pause_s)
            wait_s = asked.total_seconds() if isinstance(asked, timedelta) else asked
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            if time.monotonic() + wait_s > deadline:
                raise
        await asyncio.sleep(wait_s)


async def _send_all(settings: Telegram, token: str, texts: list[str], deadline_s: float) -> list[str]:
    deadline = time.monotonic() + deadline_s
    request = telegram.request.HTTPXRequest(connection_pool_size=len(settings.chat_ids))

    async def to_chat(bot: telegram.Bot, chat_id: int) -> str | None:
        try:
            for text in texts:
                await _send(bot, chat_id, text, deadline)
        except errors.InvalidToken:
            return f"Chat {chat_id}: Telegram refused the token. Check it, and telegram.base_url."
        except errors.TelegramError as error:
            return f"Chat {chat_id}: {error.message}".replace(token, "<token>")
        return None

    async with request:
        bot = telegram.Bot(token, base_url=settings.base_url, request=request, get_updates_request=request)
        problems = await asyncio.gather(*(to_chat(bot, chat_id) for chat_id in settings.chat_ids))
    return [problem for problem in problems if problem]


def deliver(settings: Telegram, token: str, lines: list[str], deadline_s: float = DEADLINE_S) -> list[str]:
    """Returns a sentence for each chat that was not reached."""
    # Both libraries log URLs, and every URL holds the token.
    for name in ("httpx", "httpcore", "telegram"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PTBDeprecationWarning)
        try:
            return asyncio.run(_send_all(settings, token, messages(lines), deadline_s))
        except Exception as error:  # a proxy or a server that is not Telegram; its text may hold the token
            return [f"Sending failed ({type(error).__name__}). Check telegram.base_url and any proxy settings."]
