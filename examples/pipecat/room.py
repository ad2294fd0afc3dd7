"""The assistant in a simulated room, behind a socket: `room.py FOLDER [--filler] [--okay]`.

It is a server, since the prober opens its device anew for calibrating and for running. `client.py`
connects the two. What the assistant really said, and when, goes to FOLDER/spoken.jsonl, on the same
clock as the frames in FOLDER/frames.jsonl. The prober gets only the frames.
"""

import argparse
import contextlib
import json
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from assistant import RATE_HZ, Assistant, Manners
from livekit import rtc
from lockstep import RoomLoop
from loguru import logger
from pipecat.frames.frames import InputAudioRawFrame
from pipecat.workers.runner import WorkerRunner

from prober.asr.whisper import find_weights
from prober.audio import levels
from prober.config.home import Home
from prober.simulate.acoustics import Convolver
from prober.simulate.world import Scene, SimulatedDevice, pascals_of, scene_for
from prober.stimulus.voices import piper_model

VOICE = "en_US-ljspeech-medium"
N_FRAME = RATE_HZ // 100  # WebRTC works on 10 ms
VOICE_RMS = 0.14  # of Piper's speech, at which the room's subject has its set level
MICROPHONE_GAIN = 2.0  # from the room's units, in which 1.0 is 94 dB SPL
OWN_DELAY_MS = 50  # from the assistant's output to its own microphone
# Against the path to a microphone 0.3 m away. At 0 dB, WebRTC suppresses a short "Stop" with the
# echo, and the assistant goes on.
OWN_ECHO_DB = -20.0
SILENT_FRAMES = 50  # of an idle loudspeaker, after which an utterance is logged


def _pcm(samples: np.ndarray) -> bytes:
    return (samples.clip(-1, 1) * 32767).astype(np.int16).tobytes()


class SpokenLog:
    """Logs the support of each utterance, from the samples that the loudspeaker really got."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", buffering=1)
        self.connection = 0
        self.begin_connection()

    def begin_connection(self) -> None:
        self.connection += 1
        self._began_s = time.time()
        print(json.dumps({"kind": "connection", "at_s": self._began_s}), file=self._file)
        self._n_frames = 0
        self._frames = []
        self._saying = ("", "")

    def note(self, frame: np.ndarray, saying: tuple[str, str]) -> None:
        if self._frames and (saying != self._saying or not np.any(self._frames[-SILENT_FRAMES:])):
            self._write_utterance()
            self._frames = []
        self._n_frames += 1
        if self._frames or frame.any():
            self._frames.append(frame)
            self._saying = saying

    def _write_utterance(self) -> None:
        start_s = self._began_s + (self._n_frames - len(self._frames)) * N_FRAME / RATE_HZ
        samples = np.trim_zeros(np.concatenate(self._frames), "b")
        support = levels.support_span(samples)
        end_s = min(support.end_s, len(samples) / RATE_HZ)
        kind, text = self._saying
        line = {
            "kind": kind,
            "text": text,
            "start_s": round(start_s + support.start_s, 4),
            "end_s": round(start_s + end_s, 4),
        }
        print(json.dumps(line), file=self._file)


class Subject:
    """The assistant as the simulated room wants it: 16 kHz in, and as many samples out."""

    def __init__(self, assistant: Assistant, loop: RoomLoop, scene: Scene, log: SpokenLog) -> None:
        self._assistant = assistant
        self._loop = loop
        self._log = log
        self._canceller = rtc.AudioProcessingModule(echo_cancellation=True, high_pass_filter=True)
        echo_gain = pascals_of(scene.subject_db_spl + OWN_ECHO_DB)
        own_path = scene.paths.to_microphone["subject"] * echo_gain / VOICE_RMS
        n_delay = OWN_DELAY_MS * RATE_HZ // 1000
        self._own_echo = Convolver([np.pad(own_path, (n_delay, 0))], N_FRAME)

    def _frame(self, heard: np.ndarray) -> np.ndarray:
        buffered = self._assistant.loudspeaker.buffered
        pcm = bytes(buffered[: 2 * N_FRAME]).ljust(2 * N_FRAME, b"\0")
        said = np.frombuffer(pcm, np.int16) / 32768
        del buffered[: 2 * N_FRAME]
        self._log.note(said, self._assistant.table.saying)
        with_echo = MICROPHONE_GAIN * (heard + self._own_echo([said]))
        recorded = rtc.AudioFrame(_pcm(with_echo), RATE_HZ, 1, N_FRAME)
        self._canceller.process_reverse_stream(rtc.AudioFrame(_pcm(said), RATE_HZ, 1, N_FRAME))
        self._canceller.set_stream_delay_ms(OWN_DELAY_MS)
        self._canceller.process_stream(recorded)
        frame = InputAudioRawFrame(bytes(recorded.data), RATE_HZ, 1)
        self._loop.create_task(self._assistant.microphone.push_audio_frame(frame))
        self._loop.advance(N_FRAME / RATE_HZ)
        return said / VOICE_RMS

    def respond(self, heard: np.ndarray) -> np.ndarray:
        return np.concatenate([self._frame(frame) for frame in heard.reshape(-1, N_FRAME)])


def serve(connection: socket.socket, device: SimulatedDevice) -> None:
    """Speaks the prober's pipe protocol, with one output channel."""
    pending = b""
    while data := connection.recv(1 << 16):
        pending += data
        n_whole = len(pending) // 4 * 4
        played = np.frombuffer(pending[:n_whole], "<f4")[:, None]
        pending = pending[n_whole:]
        connection.sendall(device.exchange(played).samples.astype("<f4").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--filler", action="store_true")
    parser.add_argument("--okay", action="store_true")
    options = parser.parse_args()
    logger.remove()
    logger.add(options.folder / "pipecat.log", level="DEBUG")
    weights = find_weights("base", options.folder, lambda text: print(text, file=sys.stderr))
    voice_file = piper_model(VOICE)
    scene = scene_for(Home(options.folder).site("pipecat", 2.0, True))
    loop = RoomLoop()
    log = SpokenLog(options.folder / "spoken.jsonl")

    async def start() -> Assistant:
        manners = Manners(options.filler, options.okay)
        assistant = Assistant(manners, weights.parent, voice_file, options.folder / "frames.jsonl")
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(assistant.worker)
        running.append(loop.create_task(runner.run()))
        return assistant

    running = [loop.create_task(start())]
    for _ in range(100):
        loop.advance(0.01)
    assistant = running[0].result()
    subject = Subject(assistant, loop, scene, log)
    settings_file = options.folder / "settings.json"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(options.folder / "room.socket"))
        server.listen()
        print("ready", flush=True)
        while True:
            with server.accept()[0] as connection, contextlib.suppress(ConnectionError):
                log.begin_connection()
                settings = json.loads(settings_file.read_bytes()) if settings_file.exists() else {}
                if pause_ms := settings.get("speech_pause_ms"):
                    running.append(
                        loop.create_task(assistant.set_speech_pause(int(pause_ms) / 1000))
                    )
                delayed = replace(scene, delay_s=0.05 + 0.013 * (log.connection % 8))
                serve(connection, SimulatedDevice(delayed, subject))


if __name__ == "__main__":
    main()
