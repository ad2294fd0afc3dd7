"""The subject's profile in `prober.yaml`: what the tester declares about it, and the hooks that reach it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from prober.config.sounds import Names
from prober.config.values import AnyCase, Command, Duration, Number, Text, Url, Words
from prober.config.yaml_file import Model

ROBBY_SESSION_S = 1800.0
ASK = ("ask",)


def _ask(value: Any) -> Any:
    return ASK if isinstance(value, str) and value.lower() == ASK[0] else value


class Declared(Model):
    """The part that goes into a record. Commands and the URL may hold secrets, and do not."""

    name: Text | None = None
    wake_phrase: Words | None = None
    state: Annotated[Literal["warm", "cold"], AnyCase] | None = None
    settings: dict[str, Text] = Field(default_factory=dict)


class Profile(Declared):
    wake_before_stop: bool = False
    reset: Annotated[Command, BeforeValidator(_ask)] | None = None
    configure: Command | None = None
    silence: Command | None = None
    commands: dict[str, Command] = Field(default_factory=dict)
    command_deadline_s: Annotated[Number, Field(gt=0, le=600)] = 60
    state_url: Url | None = None
    signature: Names = ("source_sha256", "llm_default", "asr_default_model")
    session_limit: Duration = ROBBY_SESSION_S

    def declared(self) -> Declared:
        return Declared(**{name: getattr(self, name) for name in Declared.model_fields})
