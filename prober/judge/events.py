"""A take as an ordered list of events. Times are seconds in the take, at the subject's place."""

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
    sure: bool = True  # False for speech that may be the subject's, and for what may be an event of another kind
    size_db: float = 0.0  # of a duck
    spoken: bool = False  # of another's sound: it is speech

    @classmethod
    def of(cls, kind: EventKind, parts: Sequence[SpeechPart], sure: bool = True) -> "Event":
        return cls(kind, span_of(parts), tuple(parts), sure)


@dataclass(frozen=True)
class Conversation:
    """All that the rules of a step go by."""

    prompt: Span
    events: list[Event]
    cue: Span | None = None
    common_bound_s: float = 0.0  # the error that clock, geometry and residual echo add to any interval
    prompt_found: bool = True
    unheard: list[Span] = field(default_factory=list)  # where the subject may have spoken without being noticed

    def of_kind(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    def first(self, *kinds: EventKind) -> Event | None:
        return next(iter(self.of_kind(*kinds)), None)

    @property
    def doubtful(self) -> list[Span]:
        """Where the subject's silence is not certain."""
        return [*self.unheard, *(event.span for event in self.of_kind(EventKind.OTHER) if not event.sure)]
