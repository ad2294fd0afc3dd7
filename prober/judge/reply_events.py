"""Sorts the subject's speech before any cue into backchannels, unasked speech, fillers and the answer."""

from dataclasses import dataclass

from prober.audio.sound import Span
from prober.judge.events import PAUSE_S, Event, Words
from prober.judge.fillers import Fillers, Filling, asks_if_anybody_is_there
from prober.measure.replies import SpeechPart, grouped, span_of
from prober.outcomes import EventKind

EARLY_S = 0.5  # a quick assistant may answer during the prompt's last word, and no sooner
LONGEST_BACKCHANNEL_S = 1.0
LONGEST_FILLER_S = 5.0  # of one sentence or two
_BREATH_S = 0.4  # a backchannel has no longer pause in it
_MAX_FILLER_PARTS = 3  # each costs a transcription


@dataclass(frozen=True)
class Asked:
    """What is known of a step besides the subject's speech."""

    prompt: Span
    words: Words
    fillers: Fillers
    prompt_pauses_s: tuple[float, ...] = ()
    may_interrupt: bool = False  # the step is about turns, or its prompt is a television's
    answer_owed: bool = False  # the step before got no answer


def _during_the_prompt(asked: Asked, parts: list[SpeechPart]) -> Event | None:
    """What the first of `parts` are, if they begin well before the prompt's end and are no reply to it."""
    if parts[0].onset.time_s > asked.prompt.end_s - EARLY_S:
        return None
    breath, stretch = grouped(parts, _BREATH_S)[0], grouped(parts, PAUSE_S / 2)[0]
    later = parts[len(breath) :]
    brief = span_of(breath).duration_s < LONGEST_BACKCHANNEL_S
    lets_it_finish = not later or later[0].onset.time_s > asked.prompt.end_s - EARLY_S
    if brief and (asked.fillers.is_filler(asked.words(breath)) or (later and lets_it_finish)):
        return Event.of(EventKind.BACKCHANNEL, breath)
    if span_of(stretch).duration_s <= LONGEST_FILLER_S and asks_if_anybody_is_there(asked.words(stretch)):
        return Event.of(EventKind.UNASKED, stretch)
    stretch = grouped(parts, PAUSE_S)[0]
    if asked.may_interrupt or any(at_s < parts[0].onset.time_s for at_s in asked.prompt_pauses_s):
        return Event.of(EventKind.UNASKED, stretch, sure=False) if asked.answer_owed else None
    # Nobody answers in mid-sentence. But with nothing after it, it may be the reply of a subject that does.
    return Event.of(EventKind.UNASKED, stretch, sure=asked.answer_owed or len(stretch) < len(parts))


def _n_filler_parts(asked: Asked, stretch: list[SpeechPart]) -> int:
    """How many of the first parts of speech without a long pause are a filler."""
    if span_of(stretch[:1]).duration_s > LONGEST_FILLER_S:
        return 0
    text = asked.words(stretch)
    if span_of(stretch).duration_s <= LONGEST_FILLER_S and asked.fillers.is_filler(text):
        return len(stretch)
    n_parts = 0
    if asked.fillers.begins_with_filler(text):
        while n_parts < min(len(stretch) - 1, _MAX_FILLER_PARTS):
            if not asked.fillers.is_filler(asked.words(stretch[: n_parts + 1])):
                break
            n_parts += 1
    return n_parts


def fillers_and_answer(asked: Asked, parts: list[SpeechPart]) -> tuple[list[Event], list[SpeechPart]]:
    """The events before the answer, and the parts from the answer on."""
    events: list[Event] = []
    while parts:
        stretch = grouped(parts, PAUSE_S)[0]
        if span_of(stretch).duration_s <= LONGEST_FILLER_S and asks_if_anybody_is_there(asked.words(stretch)):
            events.append(Event.of(EventKind.UNASKED, stretch))
        elif n_parts := _n_filler_parts(asked, stretch):
            events.append(Event.of(EventKind.FILLER, stretch[:n_parts]))
        else:
            break
        parts = parts[len(events[-1].parts) :]
    fillers = [event for event in events if event.kind is EventKind.FILLER]
    # "Okay." is the whole answer to a command, unless a holding phrase has promised more.
    if (
        fillers
        and not parts
        and all(asked.fillers.filling(asked.words(one.parts)) < Filling.HOLDING for one in fillers)
    ):
        return [event for event in events if event is not fillers[-1]], list(fillers[-1].parts)
    return events, parts


def before_the_answer(asked: Asked, parts: list[SpeechPart]) -> tuple[list[Event], list[SpeechPart]]:
    """As `fillers_and_answer`, for all the subject's speech in a take."""
    early: list[Event] = []
    while parts and (event := _during_the_prompt(asked, parts)):
        early.append(event)
        parts = parts[len(event.parts) :]
    events, parts = fillers_and_answer(asked, parts)
    return early + events, parts
