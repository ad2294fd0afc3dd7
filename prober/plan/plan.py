"""The plan of a run: everything that is decided before any sound."""

import itertools
import math
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from prober.audio.sound import DEVICE_RATE_HZ
from prober.config.room import Site
from prober.config.sounds import MAIN_SPEAKER
from prober.config.step import Kind, Step, Timing, longer_id, step_key
from prober.config.suite import Scenario, Suite
from prober.errors import InputError
from prober.files import Stored
from prober.plan.selection import Selection
from prober.stimulus.fixtures import Fixtures, seeded

MAX_STEPS = 10_000  # two days of sound
OPENING_S = 12.0  # waking the rig and listening to the idle room
_AROUND_STEP_S = 1.5  # its marker and the lead-in of its prompt
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples spread evenly over 0 to 1, however many there are
_USUAL_REPLY_S = 8.0  # from the end of a prompt to the end of its reply


class PlannedStep(Stored):
    scenario: str
    attempt: int = 1
    step: Step
    timing: Timing
    speaker: str = MAIN_SPEAKER
    television: bool = False  # the speaker is a voice from it
    words: str | None = None  # of the prompt
    prompt_s: float = 0.0
    talker_db_spl: float
    channel: int
    cue_channel: int
    background_offset: int  # the frame of the background's loop at which it starts
    live_background: bool = False

    @property
    def key(self) -> str:
        return step_key(self.scenario, self.step.id)

    @property
    def timeout_s(self) -> float:
        return self.timing.timeout_s

    @property
    def prompt_db_spl(self) -> float:
        return self.talker_db_spl + self.step.level_db

    @property
    def is_exposure(self) -> bool:
        """Only the background speaks, so any reply is a false one that counts per hour."""
        return self.step.kind is Kind.NO_REPLY and (self.television if self.step.say else bool(self.step.background))

    def length_s(self, reply_s: float = _USUAL_REPLY_S) -> float:
        step, timing = self.step, self.timing
        after_s = min(timing.timeout_s + timing.grace_s, reply_s + timing.quiet_s)
        if step.kind is Kind.NO_REPLY:
            after_s = timing.timeout_s + timing.grace_s
        elif step.effect and step.effect.sound_at_s:
            after_s = step.effect.sound_at_s + step.effect.within_s
        return _AROUND_STEP_S + self.prompt_s + after_s + (reply_s if step.cue_answer else 0)


class Preconditions(Stored):
    """What a scenario asks for before its first step."""

    reset: bool = True
    settings: dict[str, str] = Field(default_factory=dict)


class Plan(Stored):
    schema_version: int = 1
    suite: str
    room: str
    distance_m: float
    simulated: bool
    language: str
    aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    fillers: tuple[str, ...] = ()
    seed: int
    selection: Selection = Selection()
    duration_s: float | None = None  # after which the run ends, with steps to spare
    keep_audio: Literal["all", "incidents"] = "all"
    end_reply_with: str | None = None
    fixtures_sha256: dict[str, str]
    stand_ins: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    scenarios: dict[str, Preconditions]
    steps: list[PlannedStep]

    def background_plays_on(self, index: int) -> bool:
        """From that step into the next, as a television does while a scenario lasts."""
        pair = self.steps[index : index + 2]
        scenarios = {(planned.scenario, planned.attempt) for planned in pair}
        return (
            len(pair) == 2
            and len(scenarios) == 1
            and all(one.step.background and not one.live_background for one in pair)
        )

    def length_s(self) -> float:
        """An estimate, since the subject decides how long it talks."""
        return self.duration_s or OPENING_S + sum(planned.length_s() for planned in self.steps)


def _ordered(scenario: Scenario, seed: int, attempt: int) -> Iterator[Step]:
    """Neighbours that may come in any order are shuffled among themselves."""
    random = seeded(seed, f"order/{scenario.id}/{attempt}")
    for free, neighbours in itertools.groupby(scenario.steps, lambda step: step.any_order):
        steps = list(neighbours)
        yield from (steps[index] for index in random.permutation(len(steps))) if free else steps


def _words(step: Step, fixtures: Fixtures) -> str | None:
    texts = [fixtures.entries[name].text or "" for name in step.said]
    return " ".join(texts) if texts and all(texts) else None


def _planned(
    scenario: str, step: Step, attempt: int, suite: Suite, fixtures: Fixtures, site: Site
) -> list[PlannedStep]:
    audio, said = site.room.audio, next(reversed(step.said), None)

    def channel(clip: str | None) -> int:
        usual = audio.background_channel if clip and suite.speaker_of(clip).television else audio.talker_channel
        own = {name.lower(): number for name, number in audio.speaker_channels.items()}
        return own.get(suite.clips[clip].speaker.lower(), usual) if clip else usual

    timing = suite.timing.changed_by(step.timing).changed_by(
        Timing(timeout_s=step.timeout_s) if step.timeout_s else None
    )
    if step.cue:
        later_s = timing.cue_spread_s * ((attempt - 1) * _GOLDEN_RATIO % 1)
        timing = timing.model_copy(update={"cue_after_s": round(timing.cue_after_s + later_s, 3)})
    loop = fixtures.backgrounds.get(step.background or "")
    random = seeded(suite.seed, step_key(scenario, step.id) + (f"/{attempt}" if attempt > 1 else ""))
    planned = PlannedStep(
        scenario=scenario,
        attempt=attempt,
        step=step,
        timing=timing,
        speaker=suite.clips[said].speaker if said else MAIN_SPEAKER,
        television=bool(said and suite.speaker_of(said).television),
        words=_words(step, fixtures),
        prompt_s=round(fixtures.clips.duration_s(step.prompt), 3),
        talker_db_spl=step.talker_db_spl or site.room.talker_db_spl,
        channel=channel(said),
        cue_channel=channel(step.cue),
        background_offset=int(random.integers(loop.n_frames if loop else 1)),
        live_background=bool(step.background and not loop),
    )
    if step.live and not planned.words:
        raise InputError(f"Step '{planned.key}' is spoken live, so its clips need a 'text'. Add it.")
    if not (loop and step.whole_background):
        return [planned]
    n_parts = math.ceil(loop.duration_s / timing.timeout_s)
    part_timing = timing.model_copy(update={"timeout_s": round(loop.duration_s / n_parts, 2)})
    return [
        planned.model_copy(
            update={
                "step": step.model_copy(update={"id": longer_id(step.id, f"-{part + 1}") if part else step.id}),
                "timing": part_timing,
                "background_offset": round(part * loop.duration_s / n_parts * DEVICE_RATE_HZ),
            }
        )
        for part in range(n_parts)
    ]


def _corpus_warnings(suite: Suite, fixtures: Fixtures, steps: list[PlannedStep]) -> Iterator[str]:
    for origin, what in (
        ("stand-in", "are synthesised stand-ins for a pack's"),
        ("unpublished pack", "come from a pack that is not the published one"),
    ):
        if count := sum(entry.origin == origin for entry in fixtures.entries.values()):
            yield f"A different corpus: {count} of the clips {what}."
    asked = [planned for planned in steps if planned.step.kind is Kind.REPLY]
    # Playing the same audio again shows nothing new.
    negatives = {one.key: one.timeout_s for one in steps if one.is_exposure}
    have = {
        "utterances": len({planned.step.said[-1] for planned in asked}),
        "speakers": len({planned.speaker for planned in asked}),
        "hours": sum(negatives.values()) / 3600,
    }
    short = [f"{round(have[key], 2):g} of {least:g} {key}" for key, least in suite.enough if have[key] < least]
    if short:
        yield f"The corpus is too small to trust its rates: {', '.join(short)}."


def make_plan(name: str, suite: Suite, fixtures: Fixtures, site: Site, selection: Selection | None = None) -> Plan:
    """`suite` is already arranged by the selection."""
    selection = selection or Selection()
    steps: list[PlannedStep] = []
    shortest_s = 0.0
    for attempt in itertools.count(1):
        if shortest_s >= suite.duration if suite.duration else attempt > selection.repeat:
            break
        for scenario in suite.scenarios:
            for step in _ordered(scenario, suite.seed, attempt):
                planned = _planned(scenario.id, step, attempt, suite, fixtures, site)
                steps += planned
                shortest_s += sum(one.length_s(reply_s=0) - _AROUND_STEP_S for one in planned)
        if len(steps) > MAX_STEPS:
            raise InputError(f"That makes more than {MAX_STEPS} steps. Choose fewer repeats or a shorter duration.")
    return Plan(
        suite=name,
        room=site.name,
        distance_m=site.distance_m,
        simulated=site.simulated or site.room.audio.simulated,
        language=suite.language,
        aliases=suite.aliases,
        fillers=suite.fillers,
        seed=suite.seed,
        selection=selection,
        duration_s=suite.duration,
        keep_audio=suite.keep_audio,
        end_reply_with=suite.end_reply_with,
        fixtures_sha256=fixtures.sha256,
        stand_ins=[name for name, entry in fixtures.entries.items() if entry.origin == "stand-in"],
        warnings=list(_corpus_warnings(suite, fixtures, steps)),
        scenarios={one.id: Preconditions(reset=one.reset, settings=one.settings) for one in suite.scenarios},
        steps=steps,
    )
