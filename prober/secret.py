"""Keeps secrets and escape codes out of messages, and the bot's token from child processes."""

import os
import re
from functools import cache

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
_CONTROL_CHARACTER = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


@cache
def take_token_from_environment() -> str:
    """Returns the bot's token, and removes it from the environment so that no child inherits it."""
    return os.environ.pop(TOKEN_VARIABLE, "")


def redacted(text: str, token: str | None = None) -> str:
    """Returns the text with `<token>` in place of that bot token, and of anything like one."""
    if token:
        text = text.replace(token, "<token>")
    return re.sub(r"\d{5,}(?::|%3A)[\w-]{10,}", "<token>", text)


def printable(text: str) -> str:
    """Spells out control characters as JSON does, so that no terminal acts on them.

    Line ends and tabs stay.
    """
    return _CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
