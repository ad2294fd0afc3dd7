"""One step of a suite: what is played, and what the subject must do."""

import itertools
import math
import zlib
from enum import StrEnum
from typing import Annotated, Self

import regex
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from prober.config.sounds import MAX_CLIP_S, Augmentation, Names, pause_s
from prober.config.values import AnyCase, Language, Number, OneOrMore, Phrases, Text, Words
from prober.config.yaml_file import Model, PlacedError

ANY_LANGUAGE = "any"
MAX_ID = 100
MAX_PATTERN, _MAX_REPEATS = 1000, 100_000
PATTERN_DEADLINE_S = 2.0  # a sane pattern takes microseconds
Seconds = Annotated[Number, Field(gt=0, le=600)]  # a take is held in memory while it is measured
RelativeDb = Annotated[Number, Field(ge=-50, le=20)]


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


class Turn(StrEnum):
    """What the subject must make of a prompt with a pause in it, or of a long one."""

    WHOLE = "whole"
    SPLIT = "split"
    INTERJECTED = "interjected"


def _identifier(text: str) -> str:
    if "/" in text:
        raise ValueError("may not hold '/', which separates scenario and step. Use '-' instead.")
    return text


def _pattern(text: str) -> str:
    if "\b" in text:
        raise ValueError("in double quotes, \\b is a backspace. Put 'single quotes' around the pattern.")
    counts = [max(int(count), 1) for count in regex.findall(r"\{\s*(\d{1,20})", text)]
    if len(text) > MAX_PATTERN or math.prod(sorted(counts)[-5:]) > _MAX_REPEATS:
        raise ValueError(f"longer than {MAX_PATTERN} characters, or repeats too often. Split or shorten it.")
    try:
        compiled = regex.compile(text, regex.IGNORECASE)
        # What makes a pattern run for ever is a long run of what it repeats.
        for piece in {"a ", "1", *regex.findall(r"\w", text)[:20]}:
            compiled.search(piece * 40 + "!", timeout=PATTERN_DEADLINE_S)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error}). Put \\ before a literal ( [ + * or ?.") from None
    except TimeoutError:
        raise ValueError("takes too long to match. Remove its nested repetitions.") from None
    return text


Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID), AfterValidator(_identifier)]


def longer_id(name: str, ending: str) -> str:
    whole = name + ending
    return whole if len(whole) <= MAX_ID else f"{whole[: MAX_ID - 9]}~{zlib.crc32(whole.encode()):08x}"


def step_key(scenario: str, step: str) -> str:
    """A step's name within its suite. `step` may be such a name already."""
    return step if "/" in step else f"{scenario}/{step}"


class Expect(Model):
    min_words: Annotated[int, Field(ge=1)] | None = None
    max_words: Annotated[int, Field(ge=1)] | None = None
    answer: Phrases = ()
    contains: Phrases = ()
    forbids: Phrases = ()
    matches: Annotated[tuple[Annotated[Text, AfterValidator(_pattern)], ...], OneOrMore] = ()
    number: Number | None = None
    tolerance: Annotated[Number, Field(ge=0)] = 0
    language: Language | None = None
    does_task: bool = False
    responds: bool = False
    story: bool = False
    about: Phrases = ()
    no_repeats: bool = False
    differs_from_previous: bool = False
    rubric: Words | None = None

    @property
    def phrases(self) -> tuple[str, ...]:
        """Those that a good reply says."""
        return (*self.answer, *self.contains)

    @property
    def names_an_answer(self) -> bool:
        """Whether the answer to another question would fail it, with its rubric left aside."""
        return bool(self.phrases or self.matches) or self.number is not None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.tolerance and self.number is None:
            raise PlacedError(("tolerance",), "'tolerance' has no effect without a 'number'. Remove it.")
        if self.max_words and (self.min_words or 0) > self.max_words:
            raise PlacedError(("max_words",), "max_words is under min_words. Raise it.")
        return self


class Effect(Model):
    """What must really happen after a reply. Times count from the end of the prompt."""

    sound_at_s: Seconds | None = None
    command: Text | None = None  # the name of one in the subject's profile
    within_s: Annotated[Number, Field(gt=0, le=120)] = 15

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.sound_at_s is None) == (self.command is None):
            raise PlacedError((), "an effect is either a 'sound_at_s' or a 'command'. Give one.")
        return self


class CueAnswer(Model):
    """The answer that a cue must get once it has ended the reply. Its words tell it from the reply going on."""

    expect: Expect
    within_s: Seconds = 8  # of the cue's end
    simulated_reply: Words | None = None

    @model_validator(mode="after")
    def _tells_it_from_the_reply(self) -> Self:
        if not (self.expect.names_an_answer or self.expect.rubric):
            message = (
                "the reply going on would meet this too. Add 'answer', 'contains', 'matches', 'number' or 'rubric'."
            )
            raise PlacedError(("expect",), message)
        return self


class Timing(Model):
    """The times that conduct and judge steps."""

    timeout_s: Seconds = 15
    grace_s: Seconds = 3
    quiet_s: Annotated[Number, Field(ge=1, le=60)] = 3
    max_reply_s: Seconds = 180
    cue_after_s: Seconds = 2
    cue_spread_s: Annotated[Number, Field(ge=0, le=60)] = 2  # repeats put their cue up to this much later
    cue_overlap_ms: Annotated[Number, Field(ge=0)] = 200
    stop_within_ms: Annotated[Number, Field(gt=0, le=60_000)] = 1500
    speaks_on_from_s: Seconds = 1.5
    speaks_on_until_s: Seconds = 4.5

    def changed_by(self, other: "Timing | None") -> "Timing":
        return self.model_copy(update=other.model_dump(exclude_unset=True) if other else {})


class Step(Augmentation):
    id: Id
    kind: Annotated[Kind, AnyCase]
    say: Names = ()
    cue: Text | None = None
    cue_answer: CueAnswer | None = None
    wake: bool | None = None
    live: bool = False
    background: Text | None = None
    snr_db: Annotated[Number, Field(ge=-20, le=60)] | None = None
    background_db_spl: Annotated[Number, Field(ge=10)] | None = None
    whole_background: bool = False
    talker_db_spl: Annotated[Number, Field(ge=20)] | None = None
    level_db: RelativeDb = 0
    cue_level_db: RelativeDb = 0
    timeout_s: Seconds | None = None
    timing: Timing | None = None
    expect: Expect | None = None
    turn: Annotated[Turn, AnyCase] | None = None
    chime_counts: bool = False
    effect: Effect | None = None
    needs: Names = ()
    required: bool = True
    any_order: bool = False
    group: Text | None = None
    note: Text | None = None
    simulated_reply: Words | None = None

    @property
    def said(self) -> list[str]:
        """The clips of `say`, without its pauses."""
        return [item for item in self.say if pause_s(item) is None]

    @property
    def expectations(self) -> list[Expect]:
        """Of its reply and of its cue's answer."""
        return [one for one in (self.expect, self.cue_answer and self.cue_answer.expect) if one]

    @property
    def prompt(self) -> str | None:
        """The name of `say` as it is played, among the fixtures."""
        changes = [f"({key} {value})" for key, value in self.delivery.model_dump(exclude_defaults=True).items()]
        return " ".join([" + ".join(self.say), *changes]) if self.say else None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.say and not (self.kind is Kind.NO_REPLY and (self.background or self.timeout_s)):
            raise PlacedError((), f"step '{self.id}' plays nothing. Add 'say' with the name of a clip.")
        pauses_s = [pause_s(item) for item in self.say]
        if self.say and (pauses_s[0], pauses_s[-1]) != (None, None):
            raise PlacedError(("say",), "a pause belongs between two clips. Move or remove it.")
        if any(None not in pair for pair in itertools.pairwise(pauses_s)):
            raise PlacedError(("say",), "two pauses follow each other. Make one of them.")
        if sum(filter(None, pauses_s)) > MAX_CLIP_S:
            raise PlacedError(("say",), f"a prompt lasts at most {MAX_CLIP_S:g} s. Shorten its pauses.")
        if self.kind.has_cue and not self.cue:
            raise PlacedError((), f"a {self.kind} step needs a 'cue'. Add the clip that interrupts.")
        if self.turn in (Turn.WHOLE, Turn.SPLIT) and len(self.said) < 2:
            raise PlacedError(("turn",), f"a {self.turn} turn needs two clips, as in say: [first, 0.5s, second].")
        if self.turn is Turn.WHOLE and not self.expect:
            raise PlacedError(("turn",), "only an answer that needs both clips shows a whole turn. Add 'expect'.")
        return self

    @model_validator(mode="after")
    def _keys_have_an_effect(self) -> Self:
        here = f"in a {self.kind} step"
        unused = {
            ("cue", "cue_level_db"): not self.kind.has_cue and here,
            ("snr_db", "background_db_spl", "whole_background"): not self.background and "without a 'background'",
            ("background_db_spl",): self.snr_db is not None and "beside 'snr_db'",
            ("expect", "simulated_reply"): self.kind is Kind.NO_REPLY and here,
            ("cue_answer",): self.kind is not Kind.STOP and here,
            ("turn", "effect"): self.kind is not Kind.REPLY and here,
            ("chime_counts",): (self.kind.has_cue and here)
            or ((self.expect or self.turn or self.effect) and "where words must come"),
            ("whole_background",): self.say and "beside 'say'",
            ("wake", "live", "level_db", *Augmentation.model_fields): not self.say and "without 'say'",
            ("turn",): self.live and "in a live step",
        }
        for keys, where in unused.items():
            for key in keys:
                if where and getattr(self, key) != type(self).model_fields[key].default:
                    raise PlacedError((key,), f"'{key}' has no effect {where}. Remove it.")
        return self
