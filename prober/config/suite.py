"""A suite file: what it plays, and its scenarios of steps."""

from collections.abc import Collection, Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prober.config.sounds import MAIN_SPEAKER, Background, Clip, Names, Speaker, pause_s
from prober.config.step import Id, Step, Timing, step_key
from prober.config.values import AnyCase, Duration, Language, Number, Phrases, Text, Words
from prober.config.yaml_file import Model, Place, PlacedError, suggest
from prober.errors import InputError


class Scenario(Model):
    id: Id
    reset: bool = True
    settings: dict[str, Text] = Field(default_factory=dict)  # of the subject, that its steps assume
    steps: Annotated[tuple[Step, ...], Field(min_length=1)]


class Variant(Model):
    """Another form of a suite. Its clips and steps replace those of the same name."""

    clips: dict[str, Clip] = Field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    skip: Names = ()


class Enough(Model):
    """The least corpus from which a rate means something."""

    utterances: int = 0
    speakers: int = 0
    hours: Number = 0


class Suite(Model):
    description: Text | None = None
    language: Language = "de"
    aliases: dict[Words, Phrases] = Field(default_factory=dict)
    fillers: Phrases = ()
    seed: Annotated[int, Field(ge=0)] = 1
    timing: Timing = Timing()
    duration: Duration | None = None
    keep_audio: Annotated[Literal["all", "incidents"], AnyCase] = "all"
    wake: bool = True
    wake_phrase: Words = "Hey Robby"
    end_reply_with: Text | None = None
    enough: Enough = Enough()
    speakers: dict[str, Speaker] = Field(default_factory=dict)
    clips: dict[str, Clip] = Field(default_factory=dict)
    backgrounds: dict[str, Background] = Field(default_factory=dict)
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1)]
    quick: Variant | None = None
    held_out: Variant | None = None

    def steps(self) -> Iterator[tuple[str, Step]]:
        """Each step with the id of its scenario, as written."""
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

    def speaker_of(self, clip: str) -> Speaker:
        return self.speakers.get(self.clips[clip].speaker, Speaker())

    @model_validator(mode="after")
    def _sounds_resolve(self) -> Self:
        single = {name for name, clip in self.clips.items() if not clip.is_set}
        _require(self.end_reply_with, single, "clip", ("end_reply_with",))
        for name, clip in self.clips.items():
            self._check_clip(name, clip, single, ("clips", name))
        for name, background in self.backgrounds.items():
            for key in ("clips", "programme"):
                for member in getattr(background, key):
                    _require(member, single, "clip", ("backgrounds", name, key))
        return self

    def _check_clip(self, name: str, clip: Clip, single: set[str], here: Place) -> None:
        if pause_s(name) is not None:
            raise PlacedError(here, f"'{name}' would be read as a pause. Rename the clip.")
        _require(clip.speaker, {MAIN_SPEAKER, *self.speakers}, "speaker", (*here, "speaker"))
        for member in clip.each:
            _require(member, single, "clip", (*here, "each"))

    @model_validator(mode="after")
    def _steps_resolve(self) -> Self:
        earlier: set[str] = set()
        names: dict[str, int] = {}
        for n_scenario, scenario in enumerate(self.scenarios):
            if names.setdefault(scenario.id, n_scenario) != n_scenario:
                message = f"scenario id '{scenario.id}' is used twice. Rename one."
                raise PlacedError(("scenarios", n_scenario, "id"), message)
            free: set[str] = set()
            for n_step, step in enumerate(scenario.steps):
                here, key = ("scenarios", n_scenario, "steps", n_step), step_key(scenario.id, step.id)
                self._check_step(step, here)
                free = free if step.any_order else set()
                for need in (step_key(scenario.id, need) for need in step.needs):
                    if need not in earlier and any(need == step_key(name, one.id) for name, one in self.steps()):
                        message = (
                            f"'{need}' does not come before this step, as in a cycle. Move it, or remove the need."
                        )
                        raise PlacedError((*here, "needs"), message)
                    _require(need, earlier, "earlier step", (*here, "needs"))
                    if need in free:
                        raise PlacedError((*here, "needs"), f"'{need}' may come later. Remove 'any_order' from one.")
                if key in earlier:
                    raise PlacedError((*here, "id"), f"step id '{step.id}' is used twice. Rename one.")
                earlier.add(key)
                free |= {key} if step.any_order else set()
        return self

    def _check_step(self, step: Step, here: Place) -> None:
        timing = self.timing.changed_by(step.timing)
        if step.cue and timing.speaks_on_until_s <= timing.speaks_on_from_s:
            place = (*here, "timing") if step.timing else ("timing",)
            raise PlacedError(place, "speaks_on_until_s must be later than speaks_on_from_s. Raise it.")
        for name in step.said:
            _require(name, self.clips, "clip", (*here, "say"))
            if step.live and not (self.clips[name].text or self.clips[name].pack or self.clips[name].each):
                raise PlacedError(
                    (*here, "live"), f"a person must be told what to say. Give the clip '{name}' a 'text'."
                )
        _require(step.cue, self.clips, "clip", (*here, "cue"))
        _require(step.background, self.backgrounds, "background", (*here, "background"))
        if step.background:
            live, has_level = (
                self.backgrounds[step.background].live,
                (step.snr_db, step.background_db_spl) != (None,) * 2,
            )
            if not (live or has_level):
                raise PlacedError((*here, "background"), "a background needs a level. Add 'snr_db', such as 12.")
            if live and (has_level or step.whole_background):
                raise PlacedError((*here, "background"), "a live background has no level or length to set. Remove it.")

    @model_validator(mode="after")
    def _variants_resolve(self) -> Self:
        ids = {step.id for _, step in self.steps()}
        single = {name for name, clip in self.clips.items() if not clip.is_set}
        for key, variant in (("quick", self.quick), ("held_out", self.held_out)):
            for name in variant.skip if variant else ():
                _require(name, ids, "step", (key, "skip"))
            for name, clip in variant.clips.items() if variant else ():
                _require(name, single, "clip", (key, "clips", name))
                self._check_clip(name, clip, set(), (key, "clips", name))
            for index, step in enumerate(variant.steps if variant else ()):
                _require(step.id, ids, "step", (key, "steps", index, "id"))
                if step.needs and all(step.needs != one.needs for _, one in self.steps() if one.id == step.id):
                    message = "this step keeps the 'needs' of the one that it replaces. Remove them here."
                    raise PlacedError((key, "steps", index, "needs"), message)
                self._check_step(step, (key, "steps", index))
        return self


def _require(name: str | None, known: Collection[str], what: str, place: Place) -> None:
    if name is not None and name not in known:
        raise PlacedError(place, f"there is no {what} '{name}'. {suggest(name, known)}")
