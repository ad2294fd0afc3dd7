"""Follows the subject's reply while it is spoken: whether its answer has come, and where that
began.

It tells a filler from an answer as the assessment does, by its length and its words. In doubt it
waits, which costs only time. Nothing that it decides becomes a figure.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from enum import Enum, auto

from prober.audio.sound import Array, Span, joined
from prober.judge.fillers import Fillers, Filling, asks_if_anybody_is_there
from prober.judge.reply_events import EARLY_S, LONGEST_BACKCHANNEL_S
from prober.judge.step_words import LONGEST_FILLER_S
from prober.run.live_monitor import LiveMonitor
from prober.run.stream_scheduler import StreamScheduler

# Between two stretches, as the monitor hears them: each holds some of the room's decay.
_PAUSE_S = 0.7
_SHORTEST_HOLDING_S = 0.4
_MARGIN_S = 0.2

# Begins to transcribe 16 kHz speech, and returns at once.
Recogniser = Callable[[Array, Fillers], Future[str]]


class _Is(Enum):
    ANSWER = auto()
    NO_ANSWER = auto()
    NOT_YET_KNOWN = auto()


class ReplyWatch:
    """Without a recogniser, a filler is taken for the answer."""

    def __init__(
        self,
        scheduler: StreamScheduler,
        monitor: LiveMonitor,
        recognise: Recogniser | None,
        fillers: Fillers,
        asked_s: float,
    ) -> None:
        self._scheduler, self._monitor, self._asked_s = scheduler, monitor, asked_s
        self._recognise, self._fillers = recognise, fillers
        # By a stretch's start, and whether it was whole.
        self._words: dict[tuple[float, bool], Future[str]] = {}
        # A moment inside a holding phrase that the speech has gone on from.
        self._holding_until_s = -1.0
        self._answer_s: float | None = None  # its start, once the monitor knows of it
        self.promised = False  # a holding phrase was heard

    def _stretches(self) -> list[Span]:
        return joined(self._monitor.speech, _PAUSE_S)

    def _text(self, span: Span, whole: bool) -> str | None:
        """None until the words are there, and "" if recognising them failed."""
        assert self._recognise
        near = (key for key in self._words if abs(key[0] - span.start_s) < _PAUSE_S)
        key = next((key for key in near if key[1] == whole), None)
        if key is None:
            key = (span.start_s, whole)
            speech = self._monitor.residual(Span(span.start_s - _MARGIN_S, span.end_s))
            self._words[key] = self._recognise(speech, self._fillers)
        # A device that is faster than real time would else run on for as long as this computer is
        # slow.
        words = self._words[key]
        wait([words], timeout=None if self._scheduler.can_wait else 0)
        if not words.done():
            return None
        return "" if words.exception() else words.result()

    def _what(self, stretch: Span, may_interrupt: bool) -> _Is:
        if stretch.duration_s > LONGEST_FILLER_S:
            return _Is.ANSWER
        if self._monitor.heard_until_s - stretch.end_s < _PAUSE_S:
            return _Is.NOT_YET_KNOWN
        early = stretch.start_s < self._asked_s - EARLY_S
        if early and (not may_interrupt or stretch.duration_s < LONGEST_BACKCHANNEL_S + _MARGIN_S):
            return _Is.NO_ANSWER
        if not self._recognise:
            return _Is.ANSWER
        if (text := self._text(stretch, whole=True)) is None:
            return _Is.NOT_YET_KNOWN
        self.promised |= self._fillers.filling(text) is Filling.HOLDING
        self._monitor.heard_holding_phrase |= self.promised
        if not text or self._fillers.is_filler(text) or asks_if_anybody_is_there(text):
            return _Is.NO_ANSWER
        return _Is.ANSWER

    def answered(self, may_interrupt: bool = False, from_s: float = 0.0) -> bool:
        """By speech that began after `from_s`."""
        for stretch in self._stretches():
            if stretch.start_s >= from_s and self._what(stretch, may_interrupt) is _Is.ANSWER:
                self._answer_s = self._answer_s or stretch.start_s
                return True
        return False

    def short_answer(self) -> str | None:
        """The words of an answer that is over, if they are known and nothing has followed them."""
        if self._answer_s is None or not self._recognise or self.went_on_after_a_pause():
            return None
        answer = self._stretches()[-1]
        is_over = self._monitor.silent_s >= _PAUSE_S
        is_short = answer.duration_s <= LONGEST_FILLER_S
        return self._text(answer, whole=True) if is_over and is_short else None

    def went_on_after_a_pause(self) -> bool:
        """Whether anything followed the answer, or ran into the prompt. It asks for no words."""
        stretches = self._stretches()
        follows = self._answer_s is not None and any(
            one.start_s > self._answer_s + _PAUSE_S for one in stretches
        )
        return follows or any(one.start_s < self._asked_s - EARLY_S for one in stretches)

    def answer_start_s(self) -> float | None:
        """When the answer began, or speech that may still be it. A cue is timed from this."""
        stretches = self._stretches()
        for stretch in stretches:
            what = self._what(stretch, may_interrupt=False)
            if what is _Is.NO_ANSWER or (
                what is _Is.NOT_YET_KNOWN and stretch is not stretches[-1]
            ):
                continue
            if not stretch.start_s <= self._holding_until_s <= stretch.end_s:
                return stretch.start_s
            # The answer follows the holding phrase after any breath, or else when that cannot go on
            # any longer.
            starts_s = (one.start_s for one in self._monitor.speech)
            later = (start_s for start_s in starts_s if start_s > self._holding_until_s)
            return next(later, stretch.start_s if what is _Is.ANSWER else None)
        return None

    def may_be_a_filler(self) -> bool:
        """Of the speech that is going on, when its cue is due.

        Waiting for its words would hold up the cue in a real room, so there it is done only for a
        subject that has used a holding phrase before.
        """
        stretch = self._stretches()[-1]
        if not self._recognise or stretch.duration_s > LONGEST_FILLER_S or self.answered():
            return False
        if self._holding_until_s >= stretch.start_s or not (
            self._scheduler.can_wait or self._monitor.heard_holding_phrase
        ):
            return False
        if (text := self._text(stretch, whole=False)) is None:
            return True
        if self._fillers.begins_by_holding(text):
            self._holding_until_s = stretch.start_s + _SHORTEST_HOLDING_S
            self.promised = self._monitor.heard_holding_phrase = True
        return self._holding_until_s >= stretch.start_s
