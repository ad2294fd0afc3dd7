"""`prober.yaml`: what holds for every room and suite of a home."""

import re
from datetime import UTC, time
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from prober.config.schedule import QuietHours, Retention, ScheduleEntry, TimeOfDay, next_time
from prober.config.sounds import Names, Voice
from prober.config.subject import Profile
from prober.config.values import AnyCase, Duration, Metres, Number, OneOrMore, Text, Url
from prober.config.yaml_file import ExistingFile, Model, PlacedError
from prober.secret import TOKEN_VARIABLE

MIN_SHIFT_MS = 200.0  # about the smallest change in a pause that people notice in conversation
Share = Annotated[Number, Field(gt=0, le=0.9999)]
Positive = Annotated[Number, Field(gt=0)]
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
    topics: dict[int, int] = Field(default_factory=dict)  # by chat: the topic that gets the reports
    shared_group: bool = False  # the bots of other rooms are in it too
    reports: Annotated[Literal["every_run", "changes", "daily"], AnyCase] = "every_run"
    digest_at: TimeOfDay = time(8)
    page: Annotated[Literal["none", "shareable", "with_audio"], AnyCase] = "none"


def is_this_machine(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(?:\.\d+){3}|::1", urlsplit(url).hostname or ""))


def _on_this_machine(url: str) -> str:
    if not is_this_machine(url):
        raise ValueError("transcripts stay on this machine. Use an address like http://127.0.0.1:8080.")
    return url


class LanguageModel(Model):
    url: Annotated[Url, AfterValidator(_on_this_machine)]
    model: Text = "default"
    timeout_s: Annotated[Number, Field(gt=0, le=600)] = 120


class Targets(Model):
    """The defaults are those that Robby's test protocol proposes."""

    turn_recall: Share = 0.95
    stop_recall: Share = 0.95
    false_replies_per_hour: Positive = 0.1
    aborts_per_hour: Positive = 0.1
    stop_p95_ms: Positive = 1000
    onset_p95_ms: Positive = 2000


class Checklist(Model):
    rooms: Names = ("quiet", "reflective")
    distances: Annotated[tuple[Metres, ...], OneOrMore] = (1.0, 2.0)


class Settings(_WithoutSecrets):
    recogniser: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$"), AnyCase] = "whisper"
    whisper_model: Text = "small"
    voices: dict[Voice, Voice] = Field(default_factory=dict)  # each name by which a suite's voice is replaced
    telegram: Telegram = Telegram()
    subject: Profile = Profile()
    checklist: Checklist = Checklist()
    judge: LanguageModel | None = None
    targets: Targets = Targets()
    min_shift_ms: Positive = MIN_SHIFT_MS
    schedule: tuple[ScheduleEntry, ...] = ()
    quiet_hours: QuietHours | None = None
    retry_every: Duration = 300.0
    wait_up_to: Duration = 7200.0
    retention: Retention = Retention()
    heartbeat_every: Duration = 300.0

    @model_validator(mode="after")
    def _nothing_is_due_in_quiet_hours(self) -> Self:
        for index, entry in enumerate(self.schedule):
            for at in filter(self.quiet_hours.hold, entry.times) if self.quiet_hours else ():
                raise PlacedError(
                    ("schedule", index, "times"), f"{at:%H:%M} lies in the quiet hours. Move one of them."
                )
            if entry.cron and next_time([entry.cron], 0, UTC, self.quiet_hours) is None:
                raise PlacedError(
                    ("schedule", index, "cron"), "all its times lie in the quiet hours. Move one of them."
                )
        return self
