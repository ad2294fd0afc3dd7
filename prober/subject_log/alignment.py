"""Sets the subject's clock against a stream's, and states the error of that.

A cause comes before its effect. The subject logs its first audio before that is heard, and its
cancelling before the sound ends: the offset can be no larger. It notices speech, ends a turn and
cancels only after our sound has reached it: the offset can be no smaller. As in NTP, nothing can
tell where between the two it lies, so their distance is the error.
"""

import bisect
from dataclasses import dataclass

from prober.audio.sound import Span
from prober.outcomes import EventKind, Outcome
from prober.results.step_result import StepResult
from prober.subject_log.events import LogEntry, LogKind
from prober.subject_log.matching import Landmark, rough_offsets_s

_NEAR_S = 0.5  # to the rough offset, for an entry that comes with a sound
_TEXT_WINDOW = Span(-2.5, 0.8)  # around a reply's onset, for its first text
_LONGEST_OUTPUT_S = 1.0  # from first audio to sound. Robby's page buffers up to 0.65 s.
_LONGEST_SYNTHESIS_S = 2.5  # from first text to sound
_ROUGH_ERROR_S = 2.0  # of an offset that rests on words alone
_MOST_CONTRADICTION_S = 0.3  # by which the two limits may cross, from jitter and drift
_DRIFT = 150e-6  # between two computers' clocks, at most
_EDGE_ERROR_S = 0.02  # of our own times


@dataclass(frozen=True)
class PlacedStep:
    """A measured step on the time line of its stream."""

    result: StepResult
    zero_s: float  # the end of its prompt

    def at_s(self, ms: float) -> float:
        return self.zero_s + ms / 1000

    @property
    def span(self) -> Span:
        return Span(
            self.at_s(-(self.result.prompt_ms or 0)), self.at_s(self.result.listened_ms or 0)
        )

    @property
    def reply_s(self) -> float | None:
        """When the subject began to speak, in time or not."""
        starts_ms = (self.result.onset_ms, self.result.late_reply_ms)
        return next((self.at_s(ms) for ms in starts_ms if ms is not None), None)

    @property
    def cut_s(self) -> float | None:
        """When a reply that was heard to yield to the cue had ended."""
        step = self.result
        yielded = any(event.kind in (EventKind.CUT, EventKind.FADE) for event in step.events)
        if not (yielded and step.cue) or step.cancel_ms is None:
            return None
        return self.at_s(step.cue.end_ms + step.cancel_ms)


@dataclass(frozen=True)
class Alignment:
    offset_s: float  # is added to the log's times
    error_s: float


def _landmarks(steps: list[PlacedStep], kinds: set[LogKind]) -> list[Landmark]:
    reply_kind = LogKind.FIRST_AUDIO if LogKind.FIRST_AUDIO in kinds else LogKind.FIRST_TEXT
    found = []
    for step in steps:
        if step.result.words:
            found.append(Landmark(step.zero_s, LogKind.HEARD, step.result.words))
        if step.reply_s is not None:
            found.append(Landmark(step.reply_s, reply_kind))
        if step.cut_s is not None:
            found.append(Landmark(step.cut_s, LogKind.CANCELLED))
    return [landmark for landmark in found if landmark.kind in kinds]


def entries_in(entries: list[LogEntry], span: Span, offset_s: float) -> list[LogEntry]:
    """Returns the entries that lie in a span of the stream."""
    first, stop = (
        bisect.bisect_left(entries, time_s - offset_s, key=lambda entry: entry.time_s)
        for time_s in (span.start_s, span.end_s)
    )
    return entries[first:stop]


class _Limits:
    """Collects the limits of one stream's offset, from the entries near a rough one."""

    def __init__(self, entries: list[LogEntry], rough_s: float) -> None:
        self._entries, self._rough_s = entries, rough_s
        self.by_sound: list[float] = []  # upper limits
        self.by_text: list[float] = []  # upper limits, far less tight
        self.lower: list[float] = []

    def _times_s(self, kind: LogKind, span: Span) -> list[float]:
        near = entries_in(self._entries, span, self._rough_s)
        return [entry.time_s for entry in near if entry.kind is kind]

    def add(self, step: PlacedStep) -> None:
        """Where several entries fit, the one that gives the widest limit is taken."""
        result, near = step.result, Span(-_NEAR_S, _NEAR_S)
        if step.cut_s is not None and result.cue:
            cue_s = step.at_s(result.cue.start_ms)
            if cancels_s := self._times_s(LogKind.CANCELLED, Span(cue_s - 1, step.cut_s + 1)):
                self.by_sound.append(step.cut_s - cancels_s[0])
                self.lower.append(cue_s - cancels_s[-1])
        if step.reply_s is None:
            return
        if audio_s := self._times_s(LogKind.FIRST_AUDIO, near.shifted(step.reply_s)):
            self.by_sound.append(step.reply_s - audio_s[0])
        if texts_s := self._times_s(LogKind.FIRST_TEXT, _TEXT_WINDOW.shifted(step.reply_s)):
            self.by_text.append(step.reply_s - texts_s[0])
        # Under a background, or where it took its turn early, the prompt need not be the cause.
        if result.outcome is Outcome.PASS and result.has_usual_reply and not result.background:
            until_reply = Span(step.span.start_s - 1, step.reply_s + _TEXT_WINDOW.end_s)
            if starts_s := self._times_s(LogKind.SPEECH_STARTED, until_reply):
                self.lower.append(step.span.start_s - starts_s[-1])
            ends_s = self._times_s(LogKind.TURN_ENDED, until_reply)
            if ends_s and step.reply_s - step.zero_s > 0:
                self.lower.append(step.zero_s - ends_s[-1])


def _refined(steps: list[PlacedStep], entries: list[LogEntry], rough_s: float) -> Alignment | None:
    """Returns None if the log contradicts the sound."""
    limits = _Limits(entries, rough_s)
    for step in steps:
        limits.add(step)
    if not (limits.by_sound or limits.by_text):
        return Alignment(rough_s, _ROUGH_ERROR_S)
    upper_s = min(limits.by_sound + limits.by_text)
    longest_s = _LONGEST_OUTPUT_S if limits.by_sound else _LONGEST_SYNTHESIS_S
    lower_s = max([upper_s - longest_s, *limits.lower])
    if lower_s > upper_s + _MOST_CONTRADICTION_S:
        return None
    width_s = abs(upper_s - lower_s)
    allowance_s = _EDGE_ERROR_S + _DRIFT * (steps[-1].span.end_s - steps[0].span.start_s)
    if limits.by_sound:  # sound follows its entry more closely than an entry follows our sound
        return Alignment(upper_s, width_s + allowance_s)
    return Alignment((upper_s + lower_s) / 2, width_s / 2 + allowance_s)


def align(streams: list[list[PlacedStep]], entries: list[LogEntry]) -> list[Alignment | None]:
    """Returns the alignment of each stream, or None where the log does not fit it.

    Args:
        streams: In the order of playing.
        entries: In order of time.
    """
    kinds = {entry.kind for entry in entries}
    roughs_s = rough_offsets_s([_landmarks(steps, kinds) for steps in streams], entries)
    return [
        None if rough_s is None else _refined(steps, entries, rough_s)
        for steps, rough_s in zip(streams, roughs_s, strict=True)
    ]
