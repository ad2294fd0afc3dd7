"""A suite file: clips, backgrounds, and scenarios of steps."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Self

import regex
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from prober.config.values import AnyCase, Number, OneOrMore, Text
from prober.config.yaml_file import ExistingFile, Model, Place, PlacedError, suggest
from prober.errors import InputError

Seconds = Annotated[Number, Field(gt=0, le=600)]


class Kind(StrEnum):
    REPLY = "reply"
    NO_REPLY = "no_reply"
    STOP = "stop"
    NO_STOP = "no_stop"

    @property
    def wants_speech(self) -> bool:
        return self is not Kind.NO_REPLY

    @property
    def has_cue(self) -> bool:
        return self in (Kind.STOP, Kind.NO_STOP)


def _identifier(text: str) -> str:
    if "/" in text:
        raise ValueError("may not hold '/', which separates scenario and step. Use '-' instead.")
    return text


def _pattern(text: str) -> str:
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"not a regular expression ({error}). Put \\ before a literal ( [ + * or ?.") from None
    return text


def _has_words(text: str) -> str:
    if not any(character.isalnum() for character in text):
        raise ValueError(f"{text!r} holds no word or number. Write it as it is spoken.")
    return text


def _language(text: str) -> str:
    if not (match := regex.fullmatch(r"([a-z]{2,3})(?:[-_][a-z]{2})?", text)):
        raise ValueError(f"{text!r} is not a language code. Write one like de or en.")
    return str(match[1])


Id = Annotated[str, StringConstraints(min_length=1, max_length=100), AfterValidator(_identifier)]
Words = Annotated[str, AfterValidator(_has_words)]


class Clip(Model):
    file: ExistingFile | None = None
    text: Words | None = None
    voice: Text | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if not (self.file or self.text):
            raise PlacedError((), "a clip needs a 'file', or a 'text' to speak. Add one.")
        if self.file and self.voice:
            raise PlacedError(("voice",), "'voice' has no effect on a clip with a 'file'. Remove one.")
        return self


class Background(Model):
    files: Annotated[tuple[ExistingFile, ...], OneOrMore] = ()
    clips: Annotated[tuple[Text, ...], OneOrMore] = ()

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.files or self.clips):
            raise PlacedError((), "a background needs 'files' or 'clips'. Add one.")
        return self


class Expect(Model):
    min_words: Annotated[int, Field(ge=1)] | None = None
    contains: Annotated[tuple[Words, ...], OneOrMore] = ()
    matches: Annotated[tuple[Annotated[Text, AfterValidator(_pattern)], ...], OneOrMore] = ()
    differs_from_previous: bool = False


class Timing(Model):
    """The times that conduct and judge the steps of a suite."""

    timeout_s: Seconds = 15
    grace_s: Seconds = 3
    quiet_s: Annotated[Number, Field(ge=1, le=60)] = 3
    max_reply_s: Seconds = 180
    cue_after_s: Seconds = 2
    cue_overlap_ms: Annotated[Number, Field(ge=0)] = 200
    stop_within_ms: Annotated[Number, Field(gt=0, le=60_000)] = 1500
    speaks_on_from_s: Seconds = 1.5
    speaks_on_until_s: Seconds = 4.5

    @model_validator(mode="after")
    def _window_is_open(self) -> Self:
        if self.speaks_on_until_s <= self.speaks_on_from_s:
            raise PlacedError((), "speaks_on_until_s must be later than speaks_on_from_s. Raise it.")
        return self


class Step(Model):
    id: Id
    kind: Annotated[Kind, AnyCase]
    say: Text | None = None
    cue: Text | None = None
    background: Text | None = None
    snr_db: Annotated[Number, Field(ge=-20, le=60)] | None = None
    talker_db_spl: Annotated[Number, Field(ge=20)] | None = None
    timeout_s: Seconds | None = None
    expect: Expect | None = None
    needs: Annotated[tuple[Text, ...], OneOrMore] = ()
    required: bool = True
    simulated_reply: Words | None = None

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if not self.say and not (self.kind is Kind.NO_REPLY and self.background):
            raise PlacedError((), f"step '{self.id}' plays nothing. Add 'say' with the name of a clip.")
        if self.kind.has_cue and not self.cue:
            raise PlacedError((), f"a {self.kind} step needs a 'cue'. Add the clip that interrupts.")
        if self.background and self.snr_db is None:
            raise PlacedError(("background",), "a background needs a level. Add 'snr_db', such as 12.")
        unused = {
            "cue": not self.kind.has_cue and f"in a {self.kind} step",
            "snr_db": not self.background and "without a 'background'",
            "expect": self.kind is Kind.NO_REPLY and "in a no_reply step",
            "simulated_reply": self.kind is Kind.NO_REPLY and "in a no_reply step",
        }
        for key, where in unused.items():
            if where and getattr(self, key) is not None:
                raise PlacedError((key,), f"'{key}' has no effect {where}. Remove it.")
        return self


class Scenario(Model):
    id: Id
    steps: Annotated[tuple[Step, ...], Field(min_length=1)]


def step_key(scenario: str, step: str) -> str:
    """A step's name within its suite. `step` may be such a name already."""
    return step if "/" in step else f"{scenario}/{step}"


class Suite(Model):
    language: Annotated[str, AnyCase, AfterValidator(_language)] = "de"
    seed: Annotated[int, Field(ge=0)] = 1
    timing: Timing = Timing()
    clips: dict[str, Clip] = Field(default_factory=dict)
    backgrounds: dict[str, Background] = Field(default_factory=dict)
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1)]

    def steps(self) -> Iterator[tuple[str, Step]]:
        """Each step with the id of its scenario, in playing order."""
        return ((scenario.id, step) for scenario in self.scenarios for step in scenario.steps)

    def step(self, name: str) -> Step:
        """By its id, or by SCENARIO/ID."""
        by_key = {step_key(scenario, step.id): step for scenario, step in self.steps()}
        found = [key for key, step in by_key.items() if name in (key, step.id)]
        if len(found) > 1:
            raise InputError(f"Several scenarios have a step '{name}'. Write one of: {', '.join(found)}.")
        if not found:
            raise InputError(f"The suite has no step '{name}'. {suggest(name, {s.id for s in by_key.values()})}")
        return by_key[found[0]]

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, background in self.backgrounds.items():
            for clip in background.clips:
                _require(clip, set(self.clips), "clip", ("backgrounds", name, "clips"))
        clips, backgrounds, earlier = set(self.clips), set(self.backgrounds), set[str]()
        for n_scenario, scenario in enumerate(self.scenarios):
            for n_step, step in enumerate(scenario.steps):
                here = ("scenarios", n_scenario, "steps", n_step)
                _require(step.say, clips, "clip", (*here, "say"))
                _require(step.cue, clips, "clip", (*here, "cue"))
                _require(step.background, backgrounds, "background", (*here, "background"))
                for need in step.needs:
                    _require(step_key(scenario.id, need), earlier, "earlier step", (*here, "needs"))
                if step_key(scenario.id, step.id) in earlier:
                    raise PlacedError((*here, "id"), f"step id '{step.id}' is used twice. Rename one.")
                earlier.add(step_key(scenario.id, step.id))
        return self


def _require(name: str | None, known: set[str], what: str, place: Place) -> None:
    if name is not None and name not in known:
        raise PlacedError(place, f"there is no {what} '{name}'. {suggest(name, known)}")
