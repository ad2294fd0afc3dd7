"""A take as an ordered list of events. Times are seconds in the take, at the subject's place."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prober.audio.sound import Span
from prober.measure.replies import SpeechPart, span_of
from prober.outcomes import EventKind

PAUSE_S = 1.0  # longer than the gaps between the sentences of one reply

# The words of consecutive parts, or "" where there are none or they are not known.
Words = Callable[[Sequence[SpeechPart]], str]


@dataclass(frozen=True)
class Event:
    kind: EventKind
    span: Span
    parts: tuple[SpeechPart, ...] = ()  # of the subject's speech
    # False for speech that may be the subject's, and for what may be an event of another kind.
    sure: bool = True
    size_db: float = 0.0  # of a duck
    spoken: bool = False  # of another's sound: it is speech

    @classmethod
    def of(cls, kind: EventKind, parts: Sequence[SpeechPart], sure: bool = True) -> "Event":
        return cls(kind, span_of(parts), tuple(parts), sure)


@dataclass(frozen=True)
class Conversation:
    """The prompt, the cue and the events of a take: all that the rules of a step go by."""

    prompt: Span
    events: list[Event]
    cue: Span | None = None
    # The error that clock, geometry and residual echo add to any interval.
    common_bound_s: float = 0.0
    prompt_found: bool = True
    # Where the subject may have spoken without being noticed.
    unheard: list[Span] = field(default_factory=list)
    # Speech that begins before this may belong to the step before, which was left early.
    earlier_answer_until_s: float = -math.inf

    def of_kind(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    def first(self, *kinds: EventKind) -> Event | None:
        return next(iter(self.of_kind(*kinds)), None)

    @property
    def doubtful(self) -> list[Span]:
        """The spans in which the subject's silence is not certain."""
        unattributed = [event.span for event in self.of_kind(EventKind.OTHER) if not event.sure]
        return [*self.unheard, *unattributed]
