"""Writes the part that a simulated subject plays in a suite."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array, Span, faded, read_mono
from prober.config.suite import Kind, Step
from prober.results.plan import Plan
from prober.simulate.subject import Reaction, Script
from prober.stimulus import voices
from prober.stimulus.fixtures import Fixtures, seeded

ONSET_S = (0.7, 1.1)
CANCEL_S = (0.3, 0.5)
_STORY_WORDS = 36  # about 12 s, which outlasts a cue and the time allowed after it
SENTENCES = {
    "en": (
        "The old lighthouse keeper climbed the stairs every evening.",
        "He lit the great lamp and watched the grey sea below.",
        "One night a small boat came drifting towards the rocks.",
        "In it sat a brown dog with a letter in its mouth.",
        "The keeper ran down to the shore as fast as he could.",
    ),
    "de": (
        "Der alte Wärter stieg jeden Abend auf seinen Leuchtturm.",
        "Er zündete die große Lampe an und sah auf das Meer.",
        "Eines Nachts trieb ein kleines Boot auf die Felsen zu.",
        "Darin saß ein brauner Hund mit einem Brief im Maul.",
        "Der Wärter lief so schnell er konnte zum Ufer.",
    ),
}


@dataclass(frozen=True)
class Manner:
    """How the subject falls short of a good one."""

    slower_s: float = 0.0
    obeys_stop: bool = True


def subject_voice(language: str) -> str:
    return "en_US-ljspeech-medium" if language == "en" else f"{voices.ESPEAK_PREFIX}{language}+f2"


def utterance(path: Path) -> Array:
    """Speech as a subject says it: 16 kHz, with unit RMS over its support and little silence around it."""
    samples = np.pad(read_mono(path).at(RATE_HZ), RATE_HZ // 10)
    span = levels.support_span(samples)
    kept = faded(samples[Span(span.start_s - 0.08, span.end_s + 0.08).indices()], 80)
    return kept / levels.amplitude_of(levels.rms_dbfs(kept[levels.support(kept)]))


def _reply_text(step: Step, turn: int, language: str) -> str:
    """What the suite offers, or else the expected phrases and enough of a story."""
    if step.simulated_reply:
        return step.simulated_reply
    sentences = SENTENCES.get(language, SENTENCES["en"])
    n_words = max((step.expect and step.expect.min_words) or 0, _STORY_WORDS if step.kind.has_cue else 4)
    text = [f"{phrase}." for phrase in step.expect.contains] if step.expect else []
    while len(" ".join(text).split()) < n_words + 2:
        text.append(sentences[(turn + len(text)) % len(sentences)])
    return " ".join(text)


def write_script(plan: Plan, fixtures: Fixtures, manner: Manner) -> Script:
    steps = {planned.key: planned.step for planned in plan.steps}
    texts = {
        key: _reply_text(step, turn, plan.language)
        for turn, (key, step) in enumerate(steps.items())
        if step.kind.wants_speech
    }
    files = voices.speak(texts.values(), subject_voice(plan.language))
    speech = {text: utterance(path) for text, path in files.items()}
    reactions = []
    for key, step in steps.items():
        random = seeded(plan.seed, f"subject/{key}")
        if step.say:
            onset_s = random.uniform(*ONSET_S) + manner.slower_s
            reactions.append(Reaction(step.say, onset_s, speech[texts[key]] if key in texts else None))
        if step.cue:
            stops = step.kind is Kind.STOP and manner.obeys_stop
            reactions.append(Reaction(step.cue, random.uniform(*CANCEL_S), turn_down_to=0.0 if stops else None))
    return Script({reaction.clip: fixtures.clips[reaction.clip] for reaction in reactions}, reactions)
