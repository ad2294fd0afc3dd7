"""Sorts the subject's sounds into speech and signals, which are earcons, music or noises.

Method: the log-odds of `source_model` that a sound is a voice, and those of a recogniser that it
has words, are added. So a strange voice is speech by its words, and a sigh by its sound. A signal
is remembered, and is known by its waveform when it comes again.

Singing is speech. So is an earcon that is a recorded word.
"""

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import signal, special

from prober.audio.sound import RATE_HZ, Samples16k, Span, joined
from prober.measure.attribution import Attribution, Segment, Source

# The probability that 16 kHz samples hold words, or None if that is not known.
HasWords = Callable[[Span, Samples16k], float | None]

_SURELY_VOICE = 3.0  # log-odds, from which no words are asked for. Less counts as this, negated.
# Whisper gives earcons and music 0.25 to 0.55, a drawn-out "oh" 0.5 to 0.8, and a word 0.9 or more.
# That is a third of the log-odds that would be true.
_WORDS_WEIGHT = 3.0
_IN_DOUBT = 2.0  # log-odds either way: a probability of 0.12 to 0.88
BESIDE_SPEECH_S = 1.0  # a reply has no longer pause after a laugh or a sigh that opens it
_SHORTEST_WORD_S = 0.12
_MARGIN_S = 0.05  # around what a recogniser hears
_SAME_WAVEFORM = 0.8  # the correlation. One voice's "oh" reaches 0.6 with its next at most.
_COMPARED_S = 1.0  # of a signal's start
_KEPT_SIGNALS = 16


@dataclass
class Earcons:
    """The signals that one subject has made."""

    _known: deque[Samples16k] = field(default_factory=lambda: deque(maxlen=_KEPT_SIGNALS))

    def remember(self, samples: Samples16k) -> None:
        self._known.append(samples[: round(_COMPARED_S * RATE_HZ)].copy())

    def has(self, samples: Samples16k) -> bool:
        """Whether the samples are one of them, or its start, and hold little else."""
        for known in self._known:
            compared = known[: len(samples)]
            scale = np.linalg.norm(samples) * np.linalg.norm(compared)
            if np.abs(signal.correlate(samples, compared)).max() > _SAME_WAVEFORM * scale:
                return True
        return False


@dataclass(frozen=True)
class Speech:
    """The subject's sounds in one recording, roughly timed."""

    utterances: list[Segment]
    signals: list[Span]
    doubtful: list[Span]  # sounds that may or may not be the subject's speech
    lone: list[Span]  # signals that would be speech if sure speech lay beside them

    def possible_replies(self, unclear: list[Span], quiet_s: float) -> list[Span]:
        """Returns the `unclear` voices and the lone sounds that no timing's bound stands for."""
        spoken = [one.span for one in self.utterances]
        replies = joined(spoken + self.lone, quiet_s)
        found = [reply for reply in replies if not any(map(reply.overlaps, spoken))]
        for span in unclear:
            reaches_s = (max(one.start_s - span.start_s, span.end_s - one.end_s) for one in spoken)
            if not any(0 < reach_s < BESIDE_SPEECH_S for reach_s in reaches_s):
                found.append(span)
        return found


def _speech_log_odds(
    segment: Segment, residual: Samples16k, has_words: HasWords | None, earcons: Earcons
) -> float:
    span, log_odds = segment.span, max(segment.voice_log_odds, -_SURELY_VOICE)
    if log_odds >= _SURELY_VOICE or span.duration_s < _SHORTEST_WORD_S:
        return log_odds
    samples = residual[Span(span.start_s - _MARGIN_S, span.end_s).indices()]
    if not samples.any():  # others were louder throughout
        return log_odds
    if earcons.has(samples):
        return -np.inf
    if has_words and (probability := has_words(span, samples)) is not None:
        log_odds += _WORDS_WEIGHT * float(special.logit(probability))
    if log_odds < -_IN_DOUBT:
        earcons.remember(samples)
    return log_odds


def find_speech(
    attribution: Attribution, has_words: HasWords | None = None, earcons: Earcons | None = None
) -> Speech:
    """Sorts the subject's segments. Signals that are new are added to `earcons`."""
    segments, residual = attribution.of(Source.SUBJECT), attribution.without_others()
    sounds, earcons = attribution.features.activity.sounds, earcons or Earcons()
    utterances: list[Segment] = []
    signals, sure, doubtful = [], [], [one.span for one in attribution.voices(Source.UNCLEAR)]
    follows_speech = False
    for before, segment in itertools.pairwise([*segments[:1], *segments]):
        log_odds = _speech_log_odds(segment, residual, has_words, earcons)
        unbroken = before.end_range is None and any(
            sound.overlaps(before.span) and sound.overlaps(segment.span) for sound in sounds
        )
        if log_odds <= 0:
            signals.append(segment.span)
        elif follows_speech and unbroken:
            utterances[-1] = utterances[-1].through(segment)
        else:
            utterances.append(segment)
        if log_odds >= _IN_DOUBT:
            sure.append(segment.span)
        elif log_odds > -_IN_DOUBT:
            doubtful.append(segment.span)
        follows_speech = log_odds > 0

    lone = []
    for phrase in joined([one.span for one in utterances], BESIDE_SPEECH_S):
        if not (inside := list(filter(phrase.overlaps, sure))):
            lone.append(phrase)
            continue
        rims = Span(phrase.start_s, inside[0].start_s), Span(inside[-1].end_s, phrase.end_s)
        doubtful += [rim for rim in rims if rim.duration_s > 0]
    utterances = [one for one in utterances if not any(map(one.span.overlaps, lone))]
    return Speech(utterances, joined([*signals, *lone], 0), doubtful, lone)
