"""`prober.yaml`: what holds for every room and suite of a home."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from prober.config.sounds import Names
from prober.config.subject import Profile
from prober.config.values import Metres, OneOrMore, Text
from prober.config.yaml_file import ExistingFile, Model, PlacedError

TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
_TOKEN = re.compile(r"\d:[\w-]{30,}")


def _bot_url(url: str) -> str:
    if not (url.startswith(("http://", "https://")) and url.endswith("/bot")):
        raise ValueError("must begin with http:// or https:// and end in /bot, without the token.")
    return url


class _WithoutSecrets(Model):
    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if not isinstance(value, dict) and (key == "token" or _TOKEN.search(f"{key} {value}")):
                remedy = f"Remove it, and set {TOKEN_VARIABLE} or name a 'token_file'."
                raise PlacedError((key,), f"the token does not belong in this file. {remedy}")
        return data


class Telegram(_WithoutSecrets):
    chat_ids: Annotated[tuple[int, ...], OneOrMore] = ()
    base_url: Annotated[str, AfterValidator(_bot_url)] = "https://api.telegram.org/bot"
    token_file: ExistingFile | None = None


class Checklist(Model):
    rooms: Names = ("quiet", "reflective")
    distances: Annotated[tuple[Metres, ...], OneOrMore] = (1.0, 2.0)


class Settings(_WithoutSecrets):
    whisper_model: Text = "small"
    voices: dict[str, Text] = Field(default_factory=dict)  # each name by which a suite's voice is replaced
    telegram: Telegram = Telegram()
    subject: Profile = Profile()
    checklist: Checklist = Checklist()
