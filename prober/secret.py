"""Keeps the bot's token out of messages, and away from the programs that we start."""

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
