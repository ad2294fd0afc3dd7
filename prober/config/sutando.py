"""Reads the case files of Sutando's voice tests as they are, and turns them into a suite."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from prober.config.model import Model, PlacedError
from prober.config.sounds import Clip, Names
from prober.config.step import Effect, Id, Seconds, Step
from prober.config.suite import Scenario, Suite
from prober.config.values import Number, Text, Words
from prober.errors import suggest

_SILENCE_S = 10.0  # listened to by a test that says nothing and names no timeout
_MAX_ID_STEM = 90  # of a test's id, so that a turn's number fits behind it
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


class _Draft(NamedTuple):
    """A step before its clip is made."""

    id: str
    text: str | None
    keys: dict[str, Any]  # the other keys of the `Step`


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
        """Drops the keys that are left blank. `barge_in` is easily taken for a switch."""
        if not isinstance(data, dict):
            return data
        barge_in = str(data.get("barge_in")).lower()
        if barge_in == "true":
            message = "'barge_in' takes the words to interrupt with. Write them."
            raise PlacedError(("barge_in",), message)
        blank = {key for key in cls.model_fields.keys() - {"prompt"} if data.get(key) in (None, "")}
        if barge_in == "false":
            blank.add("barge_in")
        return {key: value for key, value in data.items() if key not in blank}

    @property
    def spoken(self) -> bool:
        return _has_words(self.prompt)

    @property
    def refers_back(self) -> bool:
        """Whether its first words lean on the turn before, as "Repeat that" does."""
        first_words = self.prompt or (self.steps[0].say if self.steps else "")
        return bool(_REFERS_BACK.search(first_words))

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        forms = ("expect_silence", "barge_in", "effect", "steps")
        given = [key for key in forms if getattr(self, key)]
        if len(given) > 1:
            message = f"'{given[1]}' does not go with '{given[0]}'. Make two tests of them."
            raise PlacedError((given[1],), message)
        if not (given or "prompt" in self.model_fields_set):
            message = f"test '{self.id}' says nothing. Add a 'prompt', 'steps' or 'expect_silence'."
            raise PlacedError((), message)
        if (self.barge_in or self.effect) and not self.spoken:
            raise PlacedError((given[0],), f"'{given[0]}' needs a 'prompt'. Add one.")
        return self

    def drafts(self) -> list[_Draft]:
        """Returns a step for the prompt, and one for each further turn."""
        common = {
            "group": self.category,
            "required": not self.soft,
            "timeout_s": self.timeout_s,
            "note": self._note(),
        }
        if not (self.spoken or self.steps):
            listening = {"kind": "no_reply", "timeout_s": self.timeout_s or _SILENCE_S}
            return [_Draft(self.id, None, common | listening)]
        common["wake"] = not self.wake_word
        drafts = []
        if self.spoken:
            drafts.append(_Draft(self.id, self.prompt, common | self._keys_of_prompt()))
        for number, turn in enumerate(self.steps, 1):
            expected = turn.expect
            if not (expected or self.spoken) and number == len(self.steps):
                expected = self.expected  # without a prompt, that is about the last turn
            keys = common | _reply_keys(expected) | {"timeout_s": turn.timeout_s or self.timeout_s}
            drafts.append(_Draft(f"{self.id[:_MAX_ID_STEM]}.{number}", turn.say, keys))
        return drafts

    def _note(self) -> str | None:
        remarks = [
            f"Primary: {self.primary}." if self.primary else None,
            self.expected,
            self.effect.expected if self.effect else None,
        ]
        return " ".join(remark for remark in remarks if remark is not None) or None

    def _keys_of_prompt(self) -> dict[str, Any]:
        if self.expect_silence:
            return {"kind": "no_reply", "wake": False}
        if self.barge_in:
            return {"kind": "stop", "cue": f"{self.id}/barge-in"}
        effect = None
        if self.effect:
            at_s, window_s = self.effect.fire_after_s, self.effect.listen_window_s
            effect = Effect(sound_at_s=at_s, within_s=window_s)
        return _reply_keys(self.expected) | {"effect": effect}


def _has_words(text: str | None) -> bool:
    return any(character.isalnum() for character in text or "")


def _reply_keys(expected: str | None) -> dict[str, Any]:
    return {"kind": "reply"} | ({"expect": {"rubric": expected}} if _has_words(expected) else {})


class CaseFile(Model):
    suite: Text | None = None
    version: Text | None = None
    tests: Annotated[tuple[_Test, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _ids_resolve(self) -> Self:
        earlier: set[str] = set()
        for index, test in enumerate(self.tests):
            unknown = [need for need in test.depends_on if need not in earlier]
            if unknown:
                message = f"there is no earlier test '{unknown[0]}'. {suggest(unknown[0], earlier)}"
                raise PlacedError(("tests", index, "depends_on"), message)
            ids = {test.id, *(draft.id for draft in test.drafts())}
            if ids & earlier:
                message = f"test id '{test.id}' is used twice. Rename one."
                raise PlacedError(("tests", index, "id"), message)
            earlier |= ids
        return self

    def _in_order(self) -> list[_Test]:
        """Returns the tests so that each follows the one that it depends on, and leans on.

        Tests that refer to the turn before them stay behind it, and so come first.
        """
        # A test's sort key is that of the last test that it leans on, with its own index added.
        sort_keys: dict[str, tuple[int, ...]] = {}
        for index, test in enumerate(self.tests):
            leans_on = test.depends_on
            if not leans_on and index > 0 and test.refers_back:
                leans_on = (self.tests[index - 1].id,)
            behind = max((sort_keys[need] for need in leans_on if need in sort_keys), default=())
            sort_keys[test.id] = (*behind, index)
        return sorted(self.tests, key=lambda test: sort_keys[test.id])

    def as_suite(self) -> Suite:
        """Returns the tests as one English scenario, with synthesised clips."""
        clips = {}
        steps = []
        last_step_of: dict[str, str] = {}
        for test in self._in_order():
            needs = tuple(last_step_of.get(need, need) for need in test.depends_on)
            if test.barge_in:
                clips[f"{test.id}/barge-in"] = Clip(text=test.barge_in)
            for draft in test.drafts():
                say: tuple[str, ...] = ()
                if draft.text:
                    say = (f"{draft.id}/prompt",)
                    clips[say[0]] = Clip(text=draft.text)
                steps.append(Step(id=draft.id, say=say, needs=needs, **draft.keys))
                last_step_of[test.id] = draft.id
        version = self.version or "not given"
        return Suite(
            description=f"Sutando cases: {self.suite or 'unnamed'}, version {version}",
            language="en",
            clips=clips,
            scenarios=(Scenario(id="tests", steps=tuple(steps)),),
        )
