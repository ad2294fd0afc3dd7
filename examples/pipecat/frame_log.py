"""Writes the frames of a Pipecat pipeline that the prober can set beside a run's steps."""

import json
import time
from pathlib import Path

from pipecat.frames import frames
from pipecat.observers.base_observer import BaseObserver, FramePushed
from pipecat.processors.frame_processor import FrameDirection

LOGGED = (
    frames.VADUserStartedSpeakingFrame,
    frames.TranscriptionFrame,
    frames.LLMContextFrame,
    frames.LLMTextFrame,
    frames.BotStartedSpeakingFrame,
    frames.InterruptionFrame,
)


class FrameLog(BaseObserver):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._file = path.open("a", buffering=1, encoding="utf-8")
        self._is_speaking = False

    async def on_push_frame(self, data: FramePushed) -> None:
        frame = data.frame
        if not data.first_push or data.direction is not FrameDirection.DOWNSTREAM:
            return
        if isinstance(frame, frames.BotStartedSpeakingFrame | frames.BotStoppedSpeakingFrame):
            self._is_speaking = isinstance(frame, frames.BotStartedSpeakingFrame)
        # Pipecat sends one whenever the user begins, also with nothing to cancel.
        is_idle_interruption = isinstance(frame, frames.InterruptionFrame) and not self._is_speaking
        if isinstance(frame, LOGGED) and not is_idle_interruption:
            text = getattr(frame, "text", None)
            entry = {"time_s": time.time(), "frame": type(frame).__name__, "text": text}
            print(json.dumps(entry), file=self._file)
