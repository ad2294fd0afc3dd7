"""Finding the owner's chat, and storing what `prober telegram setup` learns."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass

import telegram
from telegram import error as errors

from prober.config import yaml_file
from prober.config.home import Home
from prober.config.settings import Telegram
from prober.errors import InputError
from prober.files import replacing
from prober.notify.telegram import MESSAGE_UPDATES, REFUSED_TOKEN, connected
from prober.secret import redacted

_WAIT_S = 300


@dataclass(frozen=True)
class Place:
    chat_id: int
    topic: int | None = None


async def _where_the_code_is_said(bot: telegram.Bot, tell: Callable[[str], None]) -> Place:
    """Anybody can write to a bot, so the first to do so need not be the owner."""
    code, name, offset = secrets.token_hex(3), (await bot.get_me()).username, None
    tell(f"In the chat that is to get the reports, send:  /start@{name} {code}")
    async with asyncio.timeout(_WAIT_S):
        while True:
            for update in await bot.get_updates(offset, timeout=20, allowed_updates=MESSAGE_UPDATES):
                offset, message = update.update_id + 1, update.message or update.channel_post
                if message and code in (message.text or "").split():
                    await bot.get_updates(offset, timeout=0)  # confirms it, or the daemon would be given it again
                    return Place(message.chat_id, message.message_thread_id if message.is_topic_message else None)


def greet(settings: Telegram, token: str, chat_id: int | None, tell: Callable[[str], None]) -> Place:
    """Send a test message, and return where it went."""

    async def run() -> Place:
        async with connected(settings, token) as bot:
            found = (
                Place(chat_id, settings.topics.get(chat_id)) if chat_id else await _where_the_code_is_said(bot, tell)
            )
            text = "This is a test. The prober will send its reports here."
            await bot.send_message(found.chat_id, text, message_thread_id=found.topic)
            return found

    try:
        return asyncio.run(run())
    except errors.InvalidToken:
        raise InputError(REFUSED_TOKEN) from None
    except TimeoutError:
        raise InputError("The code did not arrive within five minutes. Run this again.") from None
    except errors.TelegramError as error:
        raise InputError(f"Telegram: {redacted(error.message, token)}. Check the network and the chat.") from None


def add_chat(home: Home, place: Place) -> bool:
    """Only to a file without a `telegram` section, since editing one would lose its comments."""
    path = home.settings_file() or home.root / "prober.yaml"
    text = yaml_file.read_text(path) if path.exists() else ""
    if text.lstrip().startswith("{") or (text and "telegram" in yaml_file.top_level_keys(path)):
        return False
    section = f"telegram:\n  chat_ids: [{place.chat_id}]\n"
    section += f"  topics: {{{place.chat_id}: {place.topic}}}\n" if place.topic else ""
    with replacing(path) as draft:
        draft.write_text(f"{text.rstrip()}\n\n{section}".lstrip(), encoding="utf-8")
    return True
