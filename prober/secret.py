"""Keeps secrets and terminal escape codes out of messages, and the bot's token from the programs that we start."""

import os
import re
from functools import cache

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"


@cache
def take_token_from_environment() -> str:
    """The first call removes it, so that no child inherits it. Later calls give the same."""
    return os.environ.pop(TOKEN_VARIABLE, "")


def redacted(text: str, token: str | None = None) -> str:
    """Without that bot token, or anything that looks like one."""
    text = text.replace(token, "<token>") if token else text
    return re.sub(r"\d{5,}(?::|%3A)[\w-]{10,}", "<token>", text)


def printable(text: str) -> str:
    """With control characters spelt out as JSON spells them, so that no terminal acts on them. Lines and tabs stay."""
    return re.sub(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)
