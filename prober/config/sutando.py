"""Sutando's case files, read as they are and turned into a suite."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from prober.config.sounds import Clip, Names
from prober.config.step import Effect, Id, Seconds, Step
from prober.config.suite import Scenario, Suite
from prober.config.values import Number, Text, Words
from prober.config.yaml_file import Model, PlacedError, suggest

_SILENCE_S = 10.0  # listened to by a test that says nothing and names no timeout
_REFERS_BACK = re.compile(
    r"\b(?:that|those|them|again|repeat|last|same|previous|another|instead|(?<!is )it(?! is|'s))\b"
    r"|^(?:and|what about|how about)\b",
    re.IGNORECASE,
)


class _Effect(Model):
    fire_after_s: Seconds
    listen_window_s: Annotated[Number, Field(gt=0, le=120)] = 15
    expected: Text | None = None


class _Turn(Model):
    say: Words
    expect: Words | None = None
    timeout_s: Seconds | None = None


class _Test(Model):
    id: Id
    category: Text | None = None
    prompt: str | None = None
    expected: str | None = None
    primary: Text | None = None
    timeout_s: Seconds | None = None
    soft: bool = False
    depends_on: Names = ()
    barge_in: Words | None = None
    wake_word: bool = False
    expect_silence: bool = False
    effect: _Effect | None = None
    steps: tuple[_Turn, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        """Beside its neighbours, `barge_in` is easily taken for a switch."""
        if not isinstance(data, dict):
            return data
        barge_in = str(data.get("barge_in")).lower()
        if barge_in == "true":
            raise PlacedError(("barge_in",), "'barge_in' takes the words to interrupt with. Write them.")
        blank = {key for key in cls.model_fields.keys() - {"prompt"} if data.get(key) in (None, "")}
        blank |= {"barge_in"} if barge_in == "false" else set()
        return {key: value for key, value in data.items() if key not in blank}

    @property
    def spoken(self) -> bool:
        return any(character.isalnum() for character in self.prompt or "")

    @property
    def refers_back(self) -> bool:
        return bool(_REFERS_BACK.search(self.prompt or next((turn.say for turn in self.steps), "")))

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        ways = [key for key in ("expect_silence", "barge_in", "effect", "steps") if getattr(self, key)]
        if len(ways) > 1:
            raise PlacedError((ways[1],), f"'{ways[1]}' does not go with '{ways[0]}'. Make two tests of them.")
        if not (ways or "prompt" in self.model_fields_set):
            raise PlacedError((), f"test '{self.id}' says nothing. Add a 'prompt', 'steps' or 'expect_silence'.")
        if (self.barge_in or self.effect) and not self.spoken:
            raise PlacedError((ways[0],), f"'{ways[0]}' needs a 'prompt'. Add one.")
        return self

    def turns(self) -> list[tuple[str, str | None, dict[str, Any]]]:
        """The id, the words and the keys of each step."""
        remarks = [self.primary and f"Primary: {self.primary}.", self.expected, self.effect and self.effect.expected]
        common = {
            "group": self.category,
            "required": not self.soft,
            "timeout_s": self.timeout_s,
            "note": " ".join(remark for remark in remarks if isinstance(remark, str)) or None,
        }
        if not (self.spoken or self.steps):
            return [(self.id, None, common | {"kind": "no_reply", "timeout_s": self.timeout_s or _SILENCE_S})]
        common["wake"] = not self.wake_word
        turns: list[tuple[str, str | None, dict[str, Any]]] = []
        if self.expect_silence:
            turns.append((self.id, self.prompt, common | {"kind": "no_reply", "wake": False}))
        elif self.barge_in:
            turns.append((self.id, self.prompt, common | {"kind": "stop", "cue": f"{self.id}/barge-in"}))
        elif self.spoken:
            effect = self.effect and Effect(sound_at_s=self.effect.fire_after_s, within_s=self.effect.listen_window_s)
            turns.append((self.id, self.prompt, common | _reply(self.expected) | {"effect": effect}))
        for number, turn in enumerate(self.steps, 1):
            overall = self.expected if number == len(self.steps) and not self.spoken else None
            keys = common | _reply(turn.expect or overall) | {"timeout_s": turn.timeout_s or self.timeout_s}
            turns.append((f"{self.id[:90]}.{number}", turn.say, keys))
        return turns


def _reply(expected: str | None) -> dict[str, Any]:
    has_words = any(character.isalnum() for character in expected or "")
    return {"kind": "reply", "expect": {"rubric": expected} if has_words else None}


class CaseFile(Model):
    suite: Text | None = None
    version: Text | None = None
    tests: Annotated[tuple[_Test, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _ids_resolve(self) -> Self:
        earlier: set[str] = set()
        for index, test in enumerate(self.tests):
            for need in set(test.depends_on) - earlier:
                message = f"there is no earlier test '{need}'. {suggest(need, earlier)}"
                raise PlacedError(("tests", index, "depends_on"), message)
            if (ids := {test.id, *(name for name, _, _ in test.turns())}) & earlier:
                raise PlacedError(("tests", index, "id"), f"test id '{test.id}' is used twice. Rename one.")
            earlier |= ids
        return self

    def _in_order(self) -> list[_Test]:
        """A test follows the one that it depends on, since it leans on that turn.

        Tests that refer to the turn before them, as "Repeat that" does, stay behind it, and so come first.
        """
        places: dict[str, tuple[int, ...]] = {}
        for index, test in enumerate(self.tests):
            leans_on = test.depends_on or ([self.tests[index - 1].id] if index and test.refers_back else [])
            places[test.id] = (*max((places[need] for need in leans_on if need in places), default=()), index)
        return sorted(self.tests, key=lambda test: places[test.id])

    def as_suite(self) -> Suite:
        clips, steps, last = {}, [], dict[str, str]()
        for test in self._in_order():
            needs = [last.get(need, need) for need in test.depends_on]
            if test.barge_in:
                clips[f"{test.id}/barge-in"] = Clip(text=test.barge_in)
            for name, text, keys in test.turns():
                if text:
                    clips[f"{name}/prompt"] = Clip(text=text)
                steps.append(Step(id=name, say=(f"{name}/prompt",) if text else (), needs=tuple(needs), **keys))
                last[test.id] = name
        return Suite(
            description=f"Sutando cases: {self.suite or 'unnamed'}, version {self.version or 'not given'}",
            language="en",
            clips=clips,
            scenarios=(Scenario(id="tests", steps=tuple(steps)),),
        )
