"""The one interface to the air: play a block, and get back as many recorded frames."""

from dataclasses import dataclass
from typing import Protocol

from prober.audio.sound import DEVICE_RATE_HZ, Frames48k, Samples48k, Span


@dataclass(frozen=True)
class CapturedBlock:
    samples: Frames48k  # a column for each input channel
    glitched: bool = False  # the driver admits to having lost or inserted samples about here


class Duplex(Protocol):
    """An open sound device at 48 kHz. Time is counted in frames. Failures are `RigError`s."""

    @property
    def names(self) -> dict[str, str]:
        """The names of what was opened, to tell later whether it is still the same."""

    @property
    def buffer_s(self) -> float:
        """The part of the round trip that the prober's own buffering adds."""

    def exchange(self, played: Frames48k) -> CapturedBlock:
        """Plays a block, and returns as many recorded frames. It waits until they are there."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Recording:
    """The same stretch of frames as it was played and as it was heard."""

    played: Frames48k
    heard: Frames48k
    glitches_s: tuple[float, ...] = ()  # when the driver reported lost or inserted samples

    @property
    def duration_s(self) -> float:
        return len(self.played) / DEVICE_RATE_HZ

    def excerpt(self, span: Span, delay_s: float) -> "Recording":
        """Returns `span` and `delay_s` more, so that all that was played in it is also heard."""
        frames = Span(span.start_s, span.end_s + delay_s).indices(DEVICE_RATE_HZ)
        return Recording(self.played[frames], self.heard[frames])

    def input(self, channel: int, span: Span) -> Samples48k:
        """Returns what one input channel heard in `span`."""
        return self.heard[span.indices(DEVICE_RATE_HZ), channel]
