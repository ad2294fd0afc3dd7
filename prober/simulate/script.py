"""Writes the part that a simulated subject plays in each step of a plan."""

import functools
import math
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from prober.audio import levels
from prober.audio.decoding import read_mono
from prober.audio.sound import RATE_HZ, Array, Span, faded
from prober.config.sounds import ESPEAK_PREFIX
from prober.config.step import Kind, Step, Turn
from prober.results.plan import Plan, PlannedStep
from prober.simulate.subject import Reaction, Script
from prober.stimulus import voices
from prober.stimulus.fixtures import Fixture, Fixtures, seeded

ONSET_S = (0.7, 1.1)
CANCEL_S = (0.3, 0.5)
SLOWER_S = 0.6
_WORDS_PER_S = 3.0
_OUTLASTS_CUE_S = 8.0
SENTENCES = {
    "en": (
        "The old lighthouse keeper climbed the stairs every evening.",
        "He lit the great lamp and watched the grey sea below.",
        "One night a small boat came drifting towards the rocks.",
        "In it sat a brown dog with a letter in its mouth.",
        "The keeper ran down to the shore as fast as he could.",
        "He pulled the boat onto the sand and opened the letter.",
        "It came from his sister, who had sailed away long ago.",
        "She wrote that she would be home before the winter.",
    ),
    "de": (
        "Der alte Wärter stieg jeden Abend auf seinen Leuchtturm.",
        "Er zündete die große Lampe an und sah auf das Meer.",
        "Eines Nachts trieb ein kleines Boot auf die Felsen zu.",
        "Darin saß ein brauner Hund mit einem Brief im Maul.",
        "Der Wärter lief so schnell er konnte zum Ufer.",
        "Er zog das Boot auf den Sand und öffnete den Brief.",
        "Seine Schwester war vor vielen Jahren über das Meer gefahren.",
        "Nun wollte sie noch vor dem Winter nach Hause kommen.",
    ),
}


class Defect(StrEnum):
    """How the subject falls short of a good one."""

    SLOW = "slow"
    IGNORES_STOP = "ignores-stop"
    STOPS_AT_ANYTHING = "stops-at-anything"
    ANSWERS_TELEVISION = "answers-television"
    ADMITS_STRANGERS = "admits-strangers"
    SPLITS_TURNS = "splits-turns"
    BREAKS_PROMISES = "breaks-promises"


def subject_voice(language: str) -> str:
    return "en_US-ljspeech-medium" if language == "en" else f"{ESPEAK_PREFIX}{language}+f2"


def spoken(samples: Array) -> Array:
    """16 kHz speech with unit RMS over its support, and little silence around it."""
    padded = np.pad(samples, RATE_HZ // 10)
    span = levels.support_span(padded)
    kept = faded(padded[Span(span.start_s - 0.08, span.end_s + 0.08).indices()], 80)
    return kept / levels.amplitude_of(levels.rms_dbfs(kept[levels.support(kept)]))


@functools.lru_cache(maxsize=16)
def utterance(path: Path) -> Array:
    return spoken(read_mono(path).at(RATE_HZ))


def alarm(duration_s: float = 2.0) -> Array:
    time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    return np.asarray(np.sin(2 * np.pi * 1320 * time_s) * np.sin(2 * np.pi * 2 * time_s).clip(0, 0.3) * 4, np.float32)


class Playwright:
    def __init__(self, plan: Plan, fixtures: Fixtures, defects: frozenset[Defect] = frozenset()) -> None:
        self._plan, self._fixtures, self._defects = plan, fixtures, defects
        self._story = SENTENCES.get(plan.language, SENTENCES["en"])
        self._turns = {key: turn for turn, key in enumerate(dict.fromkeys(one.key for one in plan.steps))}
        texts = {*self._story, *(text for planned in plan.steps for text in self._sentences(planned))}
        self._files = voices.speak(sorted(texts), subject_voice(plan.language))

    def _sentences(self, planned: PlannedStep) -> list[str]:
        """What the suite offers, or else the expected phrases, and then enough of a story."""
        step, expect = planned.step, planned.step.expect
        text = (
            [step.simulated_reply] if step.simulated_reply else [f"{x}." for x in (expect.contains if expect else ())]
        )
        n_words = expect.min_words + 2 if expect and expect.min_words else 0 if step.simulated_reply else 4
        if step.cue:
            outlast_s = planned.timing.cue_after_s + self._fixtures.clips.duration_s(step.cue) + _OUTLASTS_CUE_S
            n_words = max(n_words, math.ceil(_WORDS_PER_S * outlast_s))
        while len(" ".join(text).split()) < n_words:
            text.append(self._story[(self._turns[planned.key] + len(text)) % len(self._story)])
        return text

    def speech(self, sentences: list[str]) -> Array:
        return np.concatenate([utterance(self._files[text]) for text in sentences])

    def story(self) -> Array:
        return self.speech(list(self._story))

    def _answers(self, planned: PlannedStep) -> bool:
        if planned.step.kind.wants_speech:
            return True
        from_television = planned.television or (planned.step.background and not planned.step.say)
        return (Defect.ANSWERS_TELEVISION if from_television else Defect.ADMITS_STRANGERS) in self._defects

    def _trigger(self, step: Step, clip: Fixture) -> Fixture:
        """The part of the prompt at whose end the subject takes its turn."""
        splits = step.turn is Turn.SPLIT or (step.turn is Turn.WHOLE and Defect.SPLITS_TURNS in self._defects)
        if splits and clip.last_pause:
            return replace(clip, support=Span(clip.support.start_s, clip.last_pause.start_s))
        if step.turn is Turn.INTERJECTED:
            return replace(clip, support=Span(clip.support.start_s, clip.support.end_s / 2))
        return clip

    def script(self, planned: PlannedStep) -> Script:
        step, defects = planned.step, self._defects
        random = seeded(self._plan.seed, f"subject/{planned.key}/{planned.attempt}")
        if not (self._answers(planned) and (step.prompt or step.background)):
            return Script({}, [])
        onset_s, said = (
            random.uniform(*ONSET_S) + SLOWER_S * (Defect.SLOW in defects),
            self.speech(self._sentences(planned)),
        )
        if step.effect and step.effect.sound_at_s and Defect.BREAKS_PROMISES not in defects:
            n_before = max(round((step.effect.sound_at_s - onset_s) * RATE_HZ), len(said))
            said = np.r_[said, np.zeros(n_before - len(said), np.float32), alarm()]
        if not step.prompt:
            return Script({}, [], unprompted=Reaction("background", 2 + onset_s, said))
        clips, reactions = (
            {"prompt": self._trigger(step, self._fixtures.clips[step.prompt])},
            [Reaction("prompt", onset_s, said)],
        )
        stops = Defect.IGNORES_STOP not in defects if step.kind is Kind.STOP else Defect.STOPS_AT_ANYTHING in defects
        if step.cue and stops:
            clips["cue"] = self._fixtures.clips[step.cue]
            reactions.append(Reaction("cue", random.uniform(*CANCEL_S), turn_down_to=0.0))
        return Script(clips, reactions, look_ahead=1)
