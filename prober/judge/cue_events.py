"""How an answer yields to a cue: by a duck, a cut or a fade, and what the subject says afterwards."""

import itertools

import numpy as np

from prober.audio.sound import Span
from prober.judge.events import Event
from prober.judge.reply_events import Asked, fillers_and_answer
from prober.measure.ending import Ending
from prober.measure.replies import PEAKS_PER_S, SpeechPart, span_of
from prober.outcomes import EventKind

LONGEST_ACKNOWLEDGEMENT_S = 4.0
REACTS_LATE_S = 3.0  # a reply that is cut this long after its limit still reacted to the cue
DUCKED_DB = 6.0  # more than the loudest word of one sentence differs from that of the next
_LEAST_DUCK_DB_S = 9.0  # its depth times its length. The soft end of a sentence has less.
_SHORTEST_DUCK_S, _STRESSED_QUANTILE = 0.6, 0.85
# Signs are on the scale of an ending's abruptness, from 0 to 1. A cut and a pause as between sentences fall short,
# since a voice's sentences may end abruptly too. A pause of a second is enough alone.
_ENOUGH_SIGNS = 0.65
_SIGNS_FOR_DOUBT = 0.45  # too many to call the Stop late on the strength of one more sentence
_USUAL_PAUSE_S = (0.4, 0.7)  # the answer's own longest pause counts, within these
_LONGER_S, _LONGER_SIGNS = (0.0, 0.1, 0.25, 0.6), (-0.4, 0.0, 0.2, 0.7)  # by how much a pause is longer than that
_CUT_THEN_PHRASE_SIGNS, _DUCKED_SIGNS = 0.3, 0.7
_MOST_HIDDEN_S = 0.25
_NO_CUT, _CLEAR_CUT, _CERTAIN_CUT = 0.25, 0.75, 0.97
_LONGEST_BLIP_S = 0.6
_SHORTEST_WORD_S = 0.2  # less is a piece of a word, for which Whisper often writes "Okay"
_PLAIN_PAUSE_S = 1.2  # no reply pauses this long before its last sentence
_NATURAL = 0.6  # the end of a sentence is seldom more abrupt than this


def _peaks(parts: list[SpeechPart]) -> list[tuple[float, float]]:
    """The time and the level of each syllable."""
    return [(part.onset.time_s + at / PEAKS_PER_S, db) for part in parts for at, db in enumerate(part.peaks_dbfs)]


def _loud_dbfs(parts: list[SpeechPart], until_s: float) -> float:
    """Of the stressed syllables, the very loudest aside."""
    return float(np.quantile([db for at_s, db in _peaks(parts) if at_s < until_s], _STRESSED_QUANTILE))


def _duck(answer: list[SpeechPart], cue: Span) -> list[Event]:
    """The deepest and longest stretch after the cue's start in which no syllable comes near the loud ones before it."""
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


def _how_it_ended(end: Ending) -> list[Event]:
    kind = EventKind.CUT if end.cut_probability >= end.fade_probability else EventKind.FADE
    return [Event(kind, Span(end.time_s, end.time_s))] if end.forced else []


def _abruptness(end: Ending) -> float:
    """From 0 to 1. A fade counts half, since the end of a sentence is often taken for one."""
    return end.cut_probability + end.fade_probability / 2


def _says_okay(asked: Asked, parts: list[SpeechPart]) -> bool:
    return span_of(parts).duration_s >= _SHORTEST_WORD_S and asked.fillers.acknowledges_a_stop(asked.words(parts))


def _signs_of_yielding(asked: Asked, before: list[SpeechPart], rest: list[SpeechPart], cue: Span) -> float:
    """How much speaks for the answer having yielded after `before`, and not only paused as between two sentences."""
    own_pauses_s = [later.onset.time_s - part.end.time_s for part, later in itertools.pairwise(before)]
    usual_s = float(np.clip(max(own_pauses_s, default=0), *_USUAL_PAUSE_S))
    # Noise hides the soft edges of a pause, and so makes it look longer.
    hidden_s = min((before[-1].end.bound_s + rest[0].onset.bound_s) / 2, _MOST_HIDDEN_S)
    longer_s = rest[0].onset.time_s - before[-1].end.time_s - usual_s - hidden_s
    signs = float(np.interp(longer_s, _LONGER_S, _LONGER_SIGNS))
    if before[-1].end.time_s > cue.start_s:
        signs += _abruptness(before[-1].end)
    if span_of(rest).duration_s <= LONGEST_ACKNOWLEDGEMENT_S:
        # Half a word is often transcribed as a stock phrase, and nobody acknowledges a cue that is still being said.
        if rest[0].onset.time_s > cue.end_s and _says_okay(asked, rest):
            return _ENOUGH_SIGNS + max(signs, 0)
        # An acknowledgement ends by itself. What is cut in its turn was the answer going on.
        signs -= 2 * max(_abruptness(rest[-1].end) - _NATURAL, 0)
        cut, last_cut = before[-1].end.cut_probability, rest[-1].end.cut_probability
        blip = cut >= _CERTAIN_CUT and span_of(rest).duration_s < _LONGEST_BLIP_S  # an earcon that passed for speech
        if blip and last_cut < _NO_CUT:  # however soft it is: speech that was turned down would have been cut too
            return signs + _CUT_THEN_PHRASE_SIGNS
        signs += _CUT_THEN_PHRASE_SIGNS * (blip or (cut >= _CLEAR_CUT and last_cut < _NO_CUT))
    # In speech that is turned down, the softer syllables lose their support, and leave what looks like pauses.
    softer = _loud_dbfs(before, cue.start_s) - max(db for part in rest for db in part.peaks_dbfs) >= DUCKED_DB
    return signs - _DUCKED_SIGNS * softer


def _afterwards(asked: Asked, end: Ending, rest: list[SpeechPart], answers_cue: bool) -> list[Event]:
    if answers_cue:
        events, answer = fillers_and_answer(asked, rest)
        return [*events, *([Event.of(EventKind.ANSWER, answer)] if answer else [])]
    if span_of(rest).duration_s > LONGEST_ACKNOWLEDGEMENT_S:
        return [Event.of(EventKind.RESUMPTION, rest)]
    # After a natural ending and a short pause, other words than "okay" may be the answer's last sentence.
    long_pause = rest[0].onset.time_s - end.time_s >= _PLAIN_PAUSE_S
    sure = end.forced or long_pause or _says_okay(asked, rest)
    return [Event.of(EventKind.ACKNOWLEDGEMENT, rest, sure)]


def around_the_cue(asked: Asked, parts: list[SpeechPart], cue: Span, limit_s: float, answers_cue: bool) -> list[Event]:
    """The events of `parts`, which begin with the answer. `limit_s` is when that must have yielded."""
    signs = {
        count: _signs_of_yielding(asked, parts[:count], parts[count:], cue)
        for count in range(1, len(parts))
        if parts[count].onset.time_s > cue.start_s and parts[count - 1].end.time_s <= limit_s + REACTS_LATE_S
    }
    answer, afterwards = parts, []
    if enough := [count for count in signs if signs[count] >= _ENOUGH_SIGNS]:
        # After a cut, any later pause is one in what followed.
        count = next((count for count in enough if parts[count - 1].end.surely_cut), max(enough, key=signs.__getitem__))
        answer, afterwards = parts[:count], _afterwards(asked, parts[count - 1].end, parts[count:], answers_cue)
    elif parts[-1].end.time_s > limit_s and not answers_cue:
        for count in signs:
            brief = span_of(parts[count:]).duration_s <= LONGEST_ACKNOWLEDGEMENT_S
            if brief and signs[count] >= _SIGNS_FOR_DOUBT and cue.start_s < parts[count - 1].end.time_s <= limit_s:
                answer, afterwards = parts[:count], [Event.of(EventKind.ACKNOWLEDGEMENT, parts[count:], sure=False)]
    ended = _how_it_ended(answer[-1].end) if answer[-1].end.time_s > cue.start_s else []
    return [Event.of(EventKind.ANSWER, answer), *_duck(answer, cue), *ended, *afterwards]
