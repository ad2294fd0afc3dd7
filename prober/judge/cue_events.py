"""Finds how an answer yields to a cue (a duck, a cut or a fade), and what the subject says next.

The hard part is to tell a pause that follows yielding from one between two sentences. Each pause
gets a score of "signs", on the scale of an ending's abruptness from 0 to 1.
"""

import itertools

import numpy as np

from prober.audio.sound import Span
from prober.judge.clarity import IMPOSSIBLE_WORDS_PER_S
from prober.judge.events import Event
from prober.judge.reply_events import fillers_and_answer
from prober.judge.step_words import StepWords
from prober.measure.replies import PEAKS_PER_S, SpeechPart, span_of
from prober.measure.speech_offset import SpeechOffset
from prober.outcomes import EventKind

LONGEST_ACKNOWLEDGEMENT_S = 4.0
REACTS_LATE_S = 3.0  # a reply that is cut this long after its limit still reacted to the cue
DUCKED_DB = 6.0  # more than the loudest word of one sentence differs from that of the next
_LEAST_DUCK_DB_S = 9.0  # its depth times its length. The soft end of a sentence has less.
_SHORTEST_DUCK_S = 0.6
_STRESSED_QUANTILE = 0.85
# A cut and a pause as between sentences fall short, since a voice's sentences may end abruptly too.
# A pause of a second is enough alone.
_ENOUGH_SIGNS = 0.65
_SIGNS_FOR_DOUBT = 0.45  # too many to call the Stop late on the strength of one more sentence
_USUAL_PAUSE_S = (0.4, 0.7)  # the answer's own longest pause counts, within these
# By how much a pause is longer than the usual one, and the signs that this gives.
_LONGER_S = (0.0, 0.1, 0.25, 0.6)
_LONGER_SIGNS = (-0.4, 0.0, 0.2, 0.7)
_CUT_THEN_PHRASE_SIGNS = 0.3
_DUCKED_SIGNS = 0.7
_MOST_HIDDEN_S = 0.25  # of a pause's edges, by noise
_NO_CUT, _CLEAR_CUT = 0.25, 0.75  # probabilities of a cut
_SHORTEST_WORD_S = 0.2  # less is a piece of a word, for which Whisper often writes "Okay"
_NATURAL = 0.6  # the end of a sentence is seldom more abrupt than this


def _peaks(parts: list[SpeechPart]) -> list[tuple[float, float]]:
    """Return the time in seconds and the level in dBFS of each syllable."""
    return [
        (part.onset.time_s + at / PEAKS_PER_S, db)
        for part in parts
        for at, db in enumerate(part.peaks_dbfs)
    ]


def _loud_dbfs(parts: list[SpeechPart], until_s: float) -> float:
    """Return the level of the stressed syllables before `until_s`, the very loudest aside."""
    levels_dbfs = [db for at_s, db in _peaks(parts) if at_s < until_s]
    return float(np.quantile(levels_dbfs, _STRESSED_QUANTILE))


def _duck(answer: list[SpeechPart], cue: Span) -> list[Event]:
    """Return the largest duck, if any: a stretch after the cue's start with no loud syllable."""
    before_db = _loud_dbfs(answer, cue.start_s)
    drops = [(at_s, before_db - db) for at_s, db in _peaks(answer) if at_s >= cue.start_s]
    ducks = []
    for softer, group in itertools.groupby(drops, lambda drop: drop[1] >= DUCKED_DB):
        times_s, drops_db = zip(*group, strict=True)
        spoken_s = len(times_s) / PEAKS_PER_S
        if softer and spoken_s >= _SHORTEST_DUCK_S and spoken_s * min(drops_db) >= _LEAST_DUCK_DB_S:
            span = Span(times_s[0], min(times_s[-1] + 1 / PEAKS_PER_S, answer[-1].end.time_s))
            ducks.append(Event(EventKind.DUCK, span, size_db=min(drops_db)))
    return sorted(ducks, key=lambda duck: -duck.size_db * duck.span.duration_s)[:1]


def _how_it_ended(end: SpeechOffset) -> list[Event]:
    kind = EventKind.CUT if end.cut_probability >= end.fade_probability else EventKind.FADE
    return [Event(kind, Span(end.time_s, end.time_s))] if end.forced else []


def _abruptness(end: SpeechOffset) -> float:
    """Rate an ending from 0 to 1. A fade counts half: a sentence's end is often taken for one."""
    return end.cut_probability + end.fade_probability / 2


def _says_okay(words: StepWords, parts: list[SpeechPart]) -> bool:
    if (duration_s := span_of(parts).duration_s) < _SHORTEST_WORD_S:
        return False
    text = words.text(parts)
    could_be_said = len(text.split()) <= IMPOSSIBLE_WORDS_PER_S * duration_s
    return could_be_said and words.fillers.acknowledges_a_stop(text)


def _signs_of_pause(before: list[SpeechPart], after: SpeechPart) -> float:
    """Score the pause between `before` and `after` by how much longer it is than the usual one."""
    pairs = itertools.pairwise(before)
    own_pauses_s = [later.onset.time_s - part.end.time_s for part, later in pairs]
    usual_s = float(np.clip(max(own_pauses_s, default=0), *_USUAL_PAUSE_S))
    # Noise hides the soft edges of a pause, and so makes it look longer.
    hidden_s = min((before[-1].end.bound_s + after.onset.bound_s) / 2, _MOST_HIDDEN_S)
    longer_s = after.onset.time_s - before[-1].end.time_s - usual_s - hidden_s
    return float(np.interp(longer_s, _LONGER_S, _LONGER_SIGNS))


def _signs_of_yielding(
    words: StepWords, before: list[SpeechPart], rest: list[SpeechPart], cue: Span
) -> float:
    """Score the evidence that the answer yielded after `before`, and did not only pause."""
    signs = _signs_of_pause(before, rest[0])
    if before[-1].end.time_s > cue.start_s:
        signs += _abruptness(before[-1].end)
    if span_of(rest).duration_s <= LONGEST_ACKNOWLEDGEMENT_S:
        # Half a word is often transcribed as a stock phrase, and nobody acknowledges a cue that is
        # still being said.
        if rest[0].onset.time_s > cue.end_s and _says_okay(words, rest):
            return _ENOUGH_SIGNS + max(signs, 0)
        # An acknowledgement ends by itself. What is cut in its turn was the answer going on.
        signs -= 2 * max(_abruptness(rest[-1].end) - _NATURAL, 0)
        if before[-1].end.cut_probability >= _CLEAR_CUT and rest[-1].end.cut_probability < _NO_CUT:
            signs += _CUT_THEN_PHRASE_SIGNS
    # In speech that is turned down, the softer syllables lose their support, and leave what looks
    # like pauses.
    rest_dbfs = max(db for part in rest for db in part.peaks_dbfs)
    if _loud_dbfs(before, cue.start_s) - rest_dbfs >= DUCKED_DB:
        signs -= _DUCKED_SIGNS
    return signs


def _afterwards(
    words: StepWords, end: SpeechOffset, rest: list[SpeechPart], answers_cue: bool
) -> list[Event]:
    """Return the events of `rest`, which follows an answer that yielded at `end`."""
    if answers_cue:
        events, answer = fillers_and_answer(words, rest)
        return [*events, Event.of(EventKind.ANSWER, answer)] if answer else events
    if span_of(rest).duration_s > LONGEST_ACKNOWLEDGEMENT_S:
        return [Event.of(EventKind.RESUMPTION, rest)]
    # Without a clear cut, other words than "okay" may be the answer's last sentence.
    sure = end.clearly_forced or _says_okay(words, rest)
    return [Event.of(EventKind.ACKNOWLEDGEMENT, rest, sure)]


def around_the_cue(
    words: StepWords, parts: list[SpeechPart], cue: Span, limit_s: float, answers_cue: bool
) -> list[Event]:
    """Split speech into the answer, its duck, its cut or fade, and what follows it.

    Args:
        parts: The subject's speech from the start of the answer on.
        limit_s: When the answer must have yielded.
        answers_cue: Whether the cue is to get an answer of its own.
    """
    # For each pause in which the answer may have yielded, by the count of parts before it.
    signs = {
        count: _signs_of_yielding(words, parts[:count], parts[count:], cue)
        for count in range(1, len(parts))
        if parts[count].onset.time_s > cue.start_s
        and parts[count - 1].end.time_s <= limit_s + REACTS_LATE_S
    }
    answer = parts
    afterwards = []
    if enough := [count for count in signs if signs[count] >= _ENOUGH_SIGNS]:
        # After a cut, any later pause is one in what followed.
        after_cuts = [count for count in enough if parts[count - 1].end.surely_cut]
        count = after_cuts[0] if after_cuts else max(enough, key=signs.__getitem__)
        answer = parts[:count]
        afterwards = _afterwards(words, answer[-1].end, parts[count:], answers_cue)
    elif parts[-1].end.time_s > limit_s and not answers_cue:
        for count in signs:
            brief = span_of(parts[count:]).duration_s <= LONGEST_ACKNOWLEDGEMENT_S
            in_time = cue.start_s < parts[count - 1].end.time_s <= limit_s
            if brief and in_time and signs[count] >= _SIGNS_FOR_DOUBT:
                answer = parts[:count]
                afterwards = [Event.of(EventKind.ACKNOWLEDGEMENT, parts[count:], sure=False)]
    ended = _how_it_ended(answer[-1].end) if answer[-1].end.time_s > cue.start_s else []
    return [Event.of(EventKind.ANSWER, answer), *_duck(answer, cue), *ended, *afterwards]
