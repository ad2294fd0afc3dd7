"""Finding the owner's chat, and storing what `prober telegram setup` learns."""

import asyncio
import os
import secrets
from collections.abc import Callable
from pathlib import Path

import telegram
from telegram import error as errors

from prober.config import yaml_file
from prober.config.home import Home
from prober.config.settings import Telegram
from prober.errors import InputError
from prober.files import replacing
from prober.report.telegram import REFUSED_TOKEN, connected
from prober.secret import redacted

_WAIT_S = 300


async def _chat_that_says_the_code(bot: telegram.Bot, tell: Callable[[str], None]) -> int:
    """Anybody can write to a bot, so the first to do so need not be the owner."""
    code, name, offset = secrets.token_hex(3), (await bot.get_me()).username, None
    tell(f"In the chat that is to get the reports, send:  /start@{name} {code}")
    async with asyncio.timeout(_WAIT_S):
        while True:
            for update in await bot.get_updates(offset, timeout=20):
                offset = update.update_id + 1
                if update.message and code in (update.message.text or "").split():
                    return update.message.chat_id


def greet(settings: Telegram, token: str, chat_id: int | None, tell: Callable[[str], None]) -> int:
    """Send a test message, and return the chat that got it."""

    async def run() -> int:
        async with connected(settings, token) as bot:
            found = chat_id or await _chat_that_says_the_code(bot, tell)
            await bot.send_message(found, "This is a test. The prober will send its reports here.")
            return found

    try:
        return asyncio.run(run())
    except errors.InvalidToken:
        raise InputError(REFUSED_TOKEN) from None
    except TimeoutError:
        raise InputError("The code did not arrive within five minutes. Run this again.") from None
    except errors.TelegramError as error:
        raise InputError(f"Telegram: {redacted(error.message, token)}. Check the network and the chat.") from None


def store_token(path: Path, token: str) -> None:
    with replacing(path) as draft, os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(f"{token}\n")


def add_chat(home: Home, chat_id: int) -> bool:
    """Only to a file without a `telegram` section, since editing one would lose its comments."""
    path = home.settings_file() or home.root / "prober.yaml"
    text = yaml_file.read_text(path) if path.exists() else ""
    if text.lstrip().startswith("{") or (text and "telegram" in yaml_file.top_level_keys(path)):
        return False
    with replacing(path) as draft:
        draft.write_text(f"{text.rstrip()}\n\ntelegram:\n  chat_ids: [{chat_id}]\n".lstrip(), encoding="utf-8")
    return True
