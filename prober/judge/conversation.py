"""Puts all that was observed in a take into one ordered list of events."""

from collections.abc import Iterator

from prober.judge.cue_events import around_the_cue
from prober.judge.events import Conversation, Event
from prober.judge.other_steps import OtherSteps
from prober.judge.reply_events import before_the_answer
from prober.judge.step_words import StepWords
from prober.measure.observation import Observation
from prober.measure.replies import grouped
from prober.outcomes import EventKind
from prober.plan.plan import PlannedStep

LONGEST_EARCON_S = 2.0  # with its decay


def _speech_events(planned: PlannedStep, words: StepWords, others: OtherSteps) -> list[Event]:
    """Sort the parts of the subject's speech into events, before and after any cue."""
    step, timing, cue = planned.step, planned.timing, words.seen.cue
    answer_owed = others.unanswered is not None
    may_interrupt = bool(step.turn or planned.is_exposure)
    events, parts = before_the_answer(words, may_interrupt, answer_owed)
    doubted = [event for event in events if not event.sure]
    replied = parts or any(event.kind is EventKind.FILLER for event in events)
    if doubted and step.kind.wants_speech and not (replied or answer_owed):
        # Speech in mid-prompt that nothing follows is the reply of a subject that interrupts.
        events = events[: events.index(doubted[-1])]
        parts = list(doubted[-1].parts)
    if not parts:
        return events
    if cue and parts[0].onset.time_s < cue.start_s:
        limit_s = cue.end_s + timing.stop_within_ms / 1000
        return events + around_the_cue(words, parts, cue, limit_s, bool(step.cue_answer))
    answer, *later = grouped(parts, timing.quiet_s)
    unasked = [Event.of(EventKind.UNASKED, stretch) for stretch in later]
    return [*events, Event.of(EventKind.ANSWER, answer), *unasked]


def _other_events(seen: Observation) -> Iterator[Event]:
    for sound in seen.loud_sounds:
        signal = EventKind.EARCON if sound.span.duration_s <= LONGEST_EARCON_S else EventKind.SOUND
        yield Event(signal if sound.is_signal else EventKind.OTHER, sound.span, spoken=sound.spoken)
    yield from (Event(EventKind.OTHER, span, sure=False, spoken=True) for span in seen.unattributed)


def conversation_of(planned: PlannedStep, words: StepWords, others: OtherSteps) -> Conversation:
    """Return the subject's speech and the other sounds of a take as events, in order of time."""
    seen, timing = words.seen, planned.timing
    events = [*_speech_events(planned, words, others), *_other_events(seen)]
    talk = Conversation(seen, sorted(events, key=lambda event: event.span.start_s))
    due_s = seen.prompt.end_s + timing.timeout_s
    opening, answer = talk.first(EventKind.FILLER, EventKind.ANSWER), talk.first(EventKind.ANSWER)
    if not planned.step.kind.wants_speech:
        opening = talk.first(EventKind.BACKCHANNEL, EventKind.FILLER, EventKind.ANSWER)
    if opening is None or opening.span.start_s > due_s:
        return Conversation(seen, talk.events, late=opening)
    if answer and answer.span.start_s > max(due_s, opening.span.end_s + timing.quiet_s):
        return Conversation(seen, talk.events, opening, late=answer)
    return Conversation(seen, talk.events, opening, answer)
