"""The one interface to the air: play a block, and get back as many recorded frames."""

from dataclasses import dataclass
from typing import Protocol

from prober.audio.sound import DEVICE_RATE_HZ, Array, Span


@dataclass(frozen=True)
class CapturedBlock:
    samples: Array  # (frames, input channels)
    glitched: bool = False  # the driver admits to having lost or inserted samples about here


class Duplex(Protocol):
    """An open sound device at 48 kHz. Time is counted in frames. Failures are `RigError`s."""

    @property
    def names(self) -> dict[str, str]:
        """What was opened, to tell later whether it is still the same."""

    @property
    def buffer_s(self) -> float:
        """The part of the round trip that the prober's own buffering adds."""

    def exchange(self, played: Array) -> CapturedBlock: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Recording:
    """The same stretch of frames as played and as heard, each (frames, channels) at 48 kHz."""

    played: Array
    heard: Array
    glitches_s: tuple[float, ...] = ()

    @property
    def duration_s(self) -> float:
        return len(self.played) / DEVICE_RATE_HZ

    def excerpt(self, span: Span, delay_s: float) -> "Recording":
        """Long enough to hear all that was played in `span`."""
        frames = Span(span.start_s, span.end_s + delay_s).indices(DEVICE_RATE_HZ)
        return Recording(self.played[frames], self.heard[frames])

    def input(self, channel: int, span: Span) -> Array:
        return self.heard[span.indices(DEVICE_RATE_HZ), channel]
