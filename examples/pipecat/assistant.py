"""A small Pipecat assistant that answers from a table.

Turn-taking and interruption are Pipecat's defaults.
"""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from frame_log import FrameLog
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams

RATE_HZ = 16_000
THINKING_S = 0.4  # stands for the time that its models would take
LOOKING_UP_S = 3.5  # from the start of a filler to the answer
FILLER = "One moment, please."
STORY = (
    "Far out on the northern cliffs there stood a white lighthouse. "
    "Every night its keeper carried oil up two hundred steps. "
    "One stormy evening the flame went out, and a fishing boat was still at sea. "
    "He lit every candle in the house and set them before the great mirror. "
    "At dawn the boat lay safe in the harbour, and the whole village sang."
)
ANSWERS = {
    r"hear me": "Yes, I can hear you clearly.",
    r"plus|\+": "Sixty plus eight is sixty-eight.",
    r"italy": "The capital of Italy is Rome.",
    r"spain": "The capital of Spain is Madrid.",
    r"story": STORY,
    r"timer": "Your timer is running now.",
}
TIMERS_S = {r"(two|2) minutes": 120, r"(thirty|30) seconds": 30}


@dataclass(frozen=True)
class Manners:
    filler: bool = False
    okay: bool = False  # after a Stop


class Microphone(BaseInputTransport):
    async def start(self, frame: frames.StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)


class Loudspeaker(BaseOutputTransport):
    """As a sound card does, it takes more sound only when its buffer has room."""

    BUFFER_BYTES = 2 * RATE_HZ * 60 // 1000

    def __init__(self, params: TransportParams) -> None:
        super().__init__(params)
        self.buffered = bytearray()

    async def start(self, frame: frames.StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame: frames.OutputAudioRawFrame) -> bool:
        self.buffered += frame.audio
        while len(self.buffered) > self.BUFFER_BYTES:
            await asyncio.sleep(0.005)
        return True


class Table(FrameProcessor):
    """Stands in for a language model. `saying` is the kind and the text of what it said last."""

    def __init__(self, manners: Manners) -> None:
        super().__init__()
        self._manners = manners
        self.saying = ("", "")

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame):
            await self._answer(str(frame.context.get_messages()[-1]["content"]).lower())
        else:
            await self.push_frame(frame, direction)

    async def _say(self, kind: str, text: str) -> None:
        self.saying = (kind, text)
        await self.push_frame(frames.LLMFullResponseStartFrame())
        await self.push_frame(frames.LLMTextFrame(text))
        await self.push_frame(frames.LLMFullResponseEndFrame())

    async def _answer(self, heard: str) -> None:
        await asyncio.sleep(THINKING_S)
        answers = (text for pattern, text in ANSWERS.items() if re.search(pattern, heard))
        answer = next(answers, None)
        if answer is None:  # a Stop, or what its recogniser made of one
            if self._manners.okay:
                await self._say("acknowledgement", "Okay.")
            return
        for pattern, length_s in TIMERS_S.items():
            if re.search(pattern, heard):
                self.create_task(self._ring(length_s))
        if self._manners.filler:
            await self._say("filler", FILLER)
            await asyncio.sleep(LOOKING_UP_S)
        await self._say("answer", answer)

    async def _ring(self, after_s: float) -> None:
        await asyncio.sleep(after_s)
        time_s = np.arange(2 * RATE_HZ) / RATE_HZ
        envelope = np.sin(2 * np.pi * 2 * time_s).clip(0, 0.3)
        beeps = 6000 * np.sin(2 * np.pi * 1000 * time_s) * envelope / 0.3
        pcm = beeps.astype(np.int16).tobytes()
        self.saying = ("alarm", "")
        await self.push_frame(frames.OutputAudioRawFrame(pcm, RATE_HZ, 1))


class Assistant:
    def __init__(
        self, manners: Manners, whisper_folder: Path, voice_file: Path, log_file: Path
    ) -> None:
        params = TransportParams(audio_in_enabled=True, audio_out_enabled=True)
        self.microphone = Microphone(params)
        self.loudspeaker = Loudspeaker(params)
        self.table = Table(manners)
        user_params = LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
        turns = LLMContextAggregatorPair(LLMContext(), user_params=user_params)
        whisper = WhisperSTTService.Settings(model=str(whisper_folder))
        recogniser = WhisperSTTService(device="cpu", compute_type="int8", settings=whisper)
        piper = PiperTTSService.Settings(voice=voice_file.stem)
        voice = PiperTTSService(download_dir=voice_file.parent, settings=piper)
        listening = [self.microphone, recogniser, turns.user()]
        speaking = [voice, self.loudspeaker, turns.assistant()]
        pipeline = Pipeline([*listening, self.table, *speaking])
        rates = PipelineParams(audio_in_sample_rate=RATE_HZ, audio_out_sample_rate=RATE_HZ)
        self.worker = PipelineWorker(
            pipeline,
            params=rates,
            idle_timeout_secs=None,
            enable_rtvi=False,
            observers=[FrameLog(log_file)],
        )

    async def set_speech_pause(self, pause_s: float) -> None:
        """Sets the silence after which the turn model is asked. Pipecat's default is 0.2 s."""
        await self.worker.queue_frame(frames.VADParamsUpdateFrame(VADParams(stop_secs=pause_s)))
