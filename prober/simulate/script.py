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
from prober.config.step import CueAnswer, Kind, Step, Turn
from prober.plan.plan import Plan, PlannedStep
from prober.simulate.subject import Reaction, Script
from prober.stimulus import voices
from prober.stimulus.fixtures import Fixture, Fixtures, seeded

ONSET_S = (0.7, 1.1)
CANCEL_S = (0.3, 0.5)
SLOWER_S = 0.6
THINKING_S = 3.5  # between a filler and the answer
FADE_S = 0.5
AFTER_THE_CUT_S = 0.9  # until an acknowledgement
CUE_ANSWER_S = 1.6  # from the cut to the cue's answer
_DUCKED_TO = 0.3
_EARCON_LEAD_S = 0.5
_BACKCHANNEL_LEAD_S = 1.0  # before the prompt's end
_OKAY = "Okay."
_FILLERS = {
    "en": "One moment, please.",
    "de": "Einen Moment, bitte.",
}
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


class Manner(StrEnum):
    """What an ordinary assistant does besides answering. None of it is a fault."""

    EARCON = "earcon"
    FILLER = "filler"
    BACKCHANNEL = "backchannel"
    DUCK = "duck"
    FADE = "fade"
    ACKNOWLEDGEMENT = "acknowledgement"


Trait = Defect | Manner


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


def _cue_answer(wanted: CueAnswer) -> str:
    return wanted.simulated_reply or f"{', '.join(wanted.expect.phrases) or wanted.expect.number}."


def earcon() -> Array:
    """Two rising notes, a little softer than speech."""
    time_s = np.arange(round(0.16 * RATE_HZ)) / RATE_HZ
    notes = [np.sin(2 * np.pi * hz * time_s) * np.exp(-time_s / 0.1) for hz in (784, 1175)]
    return np.concatenate([faded(note.astype(np.float32), 64) for note in notes])


class ScriptBuilder:
    def __init__(self, plan: Plan, fixtures: Fixtures, traits: frozenset[Trait] = frozenset()) -> None:
        self._plan, self._fixtures, self._traits = plan, fixtures, traits
        self._story = SENTENCES.get(plan.language, SENTENCES["en"])
        self._turns = {key: turn for turn, key in enumerate(dict.fromkeys(one.key for one in plan.steps))}
        texts = {*self._story, *(text for planned in plan.steps for text in self._sentences(planned))}
        self._filler = _FILLERS.get(plan.language, _FILLERS["en"])
        texts |= {self._filler, _OKAY} if traits & set(Manner) else set()
        texts |= {_cue_answer(one.step.cue_answer) for one in plan.steps if one.step.cue_answer}
        self._files = voices.speak(sorted(texts), subject_voice(plan.language))

    def _sentences(self, planned: PlannedStep) -> list[str]:
        """What the suite offers, or else the expected phrases, and then enough of a story."""
        step, expect = planned.step, planned.step.expect
        text = [step.simulated_reply] if step.simulated_reply else [f"{x}." for x in (expect.phrases if expect else ())]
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
        return (Defect.ANSWERS_TELEVISION if from_television else Defect.ADMITS_STRANGERS) in self._traits

    def _trigger(self, step: Step, clip: Fixture) -> Fixture:
        """The part of the prompt at whose end the subject takes its turn."""
        splits = step.turn is Turn.SPLIT or (step.turn is Turn.WHOLE and Defect.SPLITS_TURNS in self._traits)
        if splits and clip.last_pause:
            return replace(clip, support=Span(clip.support.start_s, clip.last_pause.start_s))
        if step.turn is Turn.INTERJECTED:
            return replace(clip, support=Span(clip.support.start_s, clip.support.end_s / 2))
        return clip

    def _reply(self, planned: PlannedStep, onset_s: float) -> Reaction:
        effect, said = planned.step.effect, self.speech(self._sentences(planned))
        if Manner.FILLER in self._traits:
            said = np.r_[self.speech([self._filler]), np.zeros(round(THINKING_S * RATE_HZ), np.float32), said]
        if effect and effect.sound_at_s and Defect.BREAKS_PROMISES not in self._traits:
            n_before = max(round((effect.sound_at_s - onset_s) * RATE_HZ), len(said))
            said = np.r_[said, np.zeros(n_before - len(said), np.float32), alarm()]
        chimes = (Reaction("prompt", onset_s - _EARCON_LEAD_S, earcon()),) if Manner.EARCON in self._traits else ()
        return Reaction("prompt", onset_s, said, then=chimes)

    def _yielding(self, step: Step, cancel_s: float) -> Reaction:
        actions = [Reaction("cue", cancel_s, turn_down_to=0.0)]
        if Manner.FADE in self._traits:
            actions = [Reaction("cue", cancel_s + FADE_S, turn_down_to=0.0, fade_s=FADE_S)]
        if Manner.DUCK in self._traits:
            ducking = Reaction("cue", 0.05, turn_down_to=_DUCKED_TO, fade_s=0.05)
            actions = [replace(actions[0], after_s=actions[0].after_s + FADE_S), ducking]
        if step.cue_answer:
            actions.append(
                Reaction("cue", actions[0].after_s + CUE_ANSWER_S, self.speech([_cue_answer(step.cue_answer)]))
            )
        elif Manner.ACKNOWLEDGEMENT in self._traits:
            actions.append(Reaction("cue", actions[0].after_s + AFTER_THE_CUT_S, self.speech([_OKAY])))
        return replace(actions[0], then=tuple(actions[1:]))

    def script(self, planned: PlannedStep) -> Script:
        step, traits = planned.step, self._traits
        random = seeded(self._plan.seed, f"subject/{planned.key}/{planned.attempt}")
        if not (self._answers(planned) and (step.prompt or step.background)):
            return Script({}, [])
        reply = self._reply(planned, random.uniform(*ONSET_S) + SLOWER_S * (Defect.SLOW in traits))
        if not step.prompt:
            return Script({}, [], unprompted=Reaction("background", 2 + reply.after_s, reply.say))
        prompt = self._trigger(step, self._fixtures.clips[step.prompt])
        clips, reactions = {"prompt": prompt}, [reply]
        if Manner.BACKCHANNEL in traits and prompt.support.duration_s > 2 * _BACKCHANNEL_LEAD_S:
            clips["so far"] = replace(
                prompt, support=Span(prompt.support.start_s, prompt.support.end_s - _BACKCHANNEL_LEAD_S)
            )
            reactions.insert(0, Reaction("so far", 0.0, self.speech([_OKAY])))
        stops = Defect.IGNORES_STOP not in traits if step.kind is Kind.STOP else Defect.STOPS_AT_ANYTHING in traits
        if step.cue and stops:
            clips["cue"] = self._fixtures.clips[step.cue]
            reactions.append(self._yielding(step, random.uniform(*CANCEL_S)))
        return Script(clips, reactions, look_ahead=1)
