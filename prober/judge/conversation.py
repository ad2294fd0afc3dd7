"""Puts all that was observed in a take into one ordered list of events."""

from collections.abc import Iterator

from prober.audio.sound import Span
from prober.config.step import Step, Timing
from prober.judge.cue_events import around_the_cue
from prober.judge.events import Conversation, Event
from prober.judge.reply_events import Asked, before_the_answer
from prober.measure.observation import Observation
from prober.measure.replies import SpeechPart, grouped
from prober.outcomes import EventKind

LONGEST_EARCON_S = 2.0  # with its decay


def speech_events(
    step: Step, timing: Timing, asked: Asked, parts: list[SpeechPart], cue: Span | None
) -> list[Event]:
    """Sort the parts of the subject's speech into events, before and after any cue."""
    events, parts = before_the_answer(asked, parts)
    doubted = [event for event in events if not event.sure]
    replied = parts or any(event.kind is EventKind.FILLER for event in events)
    if doubted and step.kind.wants_speech and not (replied or asked.answer_owed):
        # Speech in mid-prompt that nothing follows is the reply of a subject that interrupts.
        events = events[: events.index(doubted[-1])]
        parts = list(doubted[-1].parts)
    if not parts:
        return events
    if cue and parts[0].onset.time_s < cue.start_s:
        limit_s = cue.end_s + timing.stop_within_ms / 1000
        answers_cue = bool(step.cue_answer)
        return events + around_the_cue(asked, parts, cue, limit_s, answers_cue)
    answer, *later = grouped(parts, timing.quiet_s)
    unasked = [Event.of(EventKind.UNASKED, stretch) for stretch in later]
    return [*events, Event.of(EventKind.ANSWER, answer), *unasked]


def _other_events(seen: Observation) -> Iterator[Event]:
    for sound in seen.loud_sounds:
        signal = EventKind.EARCON if sound.span.duration_s <= LONGEST_EARCON_S else EventKind.SOUND
        yield Event(signal if sound.is_signal else EventKind.OTHER, sound.span, spoken=sound.spoken)
    yield from (Event(EventKind.OTHER, span, sure=False, spoken=True) for span in seen.unattributed)


def conversation_of(step: Step, timing: Timing, asked: Asked, seen: Observation) -> Conversation:
    """Return the subject's speech and the other sounds of a take as events, in order of time."""
    events = speech_events(step, timing, asked, seen.speech.parts, seen.cue)
    events += _other_events(seen)
    events.sort(key=lambda event: event.span.start_s)
    return Conversation(
        seen.prompt,
        events,
        seen.cue,
        seen.common_bound_s,
        seen.prompt_found,
        seen.unheard,
        seen.earlier_answer_until_s,
    )
