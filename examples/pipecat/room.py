"""The assistant in a simulated room, behind a socket: `room.py FOLDER [--filler] [--okay]`.

It is a server, since the prober opens its device anew for calibrating and for running. `client.py` connects the two.
What the assistant really said, and when, goes to FOLDER/spoken.jsonl, in seconds of each connection's sound.
"""

import argparse
import contextlib
import json
import socket
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from assistant import RATE_HZ, Assistant, Manners
from livekit import rtc
from lockstep import RoomLoop
from loguru import logger
from pipecat.frames.frames import InputAudioRawFrame
from pipecat.workers.runner import WorkerRunner

from prober import hub
from prober.asr.whisper import find_weights
from prober.audio import levels
from prober.config.home import Home
from prober.simulate.acoustics import Convolver
from prober.simulate.world import Scene, SimulatedDevice, scene_for
from prober.stimulus.voices import PIPER_REPOSITORY

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
N_FRAME = RATE_HZ // 100  # WebRTC works on 10 ms
VOICE_RMS = 0.14  # of Piper's speech, at which the room's subject has its set level
MICROPHONE_GAIN = 2.0  # from the room's units, in which 1.0 is 94 dB SPL
OWN_DELAY_MS = 50  # from the assistant's output to its own microphone
# Against the path to a microphone 0.3 m away. At 0 dB, WebRTC suppresses a short "Stop" with the echo, and it goes on.
OWN_ECHO_DB = -20.0
SILENT_FRAMES = 50  # of an idle loudspeaker, after which an utterance is logged


def _pcm(samples: np.ndarray) -> bytes:
    return (samples.clip(-1, 1) * 32767).astype(np.int16).tobytes()


class SpokenLog:
    """The support of each utterance, from the samples that the assistant's loudspeaker really got."""

    def __init__(self, path: Path) -> None:
        self._file, self.connection = path.open("w", buffering=1), 0
        self.begin_connection()

    def begin_connection(self) -> None:
        self.connection += 1
        self._n_frames, self._frames, self._saying = 0, [], ("", "")

    def note(self, frame: np.ndarray, saying: tuple[str, str]) -> None:
        self._n_frames += 1
        if self._frames and (saying != self._saying or not np.any(self._frames[-SILENT_FRAMES:])):
            start_s = (self._n_frames - 1 - len(self._frames)) * N_FRAME / RATE_HZ
            samples = np.trim_zeros(np.concatenate(self._frames), "b")
            support = levels.support_span(samples)
            end_s = min(support.end_s, len(samples) / RATE_HZ)
            times = {"start_s": round(start_s + support.start_s, 4), "end_s": round(start_s + end_s, 4)}
            kind, text = self._saying
            print(json.dumps({"connection": self.connection, "kind": kind, "text": text} | times), file=self._file)
            self._frames = []
        if self._frames or frame.any():
            self._frames.append(frame)
            self._saying = saying


class Subject:
    """The assistant as the simulated room wants it: 16 kHz in, and as many samples out."""

    def __init__(self, assistant: Assistant, loop: RoomLoop, scene: Scene, log: SpokenLog) -> None:
        self._assistant, self._loop, self._log = assistant, loop, log
        self._canceller = rtc.AudioProcessingModule(echo_cancellation=True, high_pass_filter=True)
        own_path = (
            scene.paths.to_microphone["subject"]
            * levels.amplitude_of(scene.subject_db_spl - 94 + OWN_ECHO_DB)
            / VOICE_RMS
        )
        self._own_echo = Convolver([np.pad(own_path, (OWN_DELAY_MS * RATE_HZ // 1000, 0))], N_FRAME)

    def _frame(self, heard: np.ndarray) -> np.ndarray:
        buffered = self._assistant.loudspeaker.buffered
        said = np.frombuffer(bytes(buffered[: 2 * N_FRAME]).ljust(2 * N_FRAME, b"\0"), np.int16) / 32768
        del buffered[: 2 * N_FRAME]
        self._log.note(said, self._assistant.table.saying)
        recorded = rtc.AudioFrame(_pcm(MICROPHONE_GAIN * (heard + self._own_echo([said]))), RATE_HZ, 1, N_FRAME)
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
    """The prober's pipe protocol, with one output channel."""
    pending = b""
    while data := connection.recv(1 << 16):
        pending += data
        n_whole = len(pending) // 4 * 4
        played, pending = np.frombuffer(pending[:n_whole], "<f4")[:, None], pending[n_whole:]
        connection.sendall(device.exchange(played).samples.astype("<f4").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--filler", action="store_true")
    parser.add_argument("--okay", action="store_true")
    options = parser.parse_args()
    logger.remove()
    logger.add(options.folder / "pipecat.log", level="DEBUG")
    whisper_folder = find_weights("base", options.folder, lambda text: print(text, file=sys.stderr)).parent
    hub.fetch(PIPER_REPOSITORY, f"{VOICE}.json")
    voice_file = hub.fetch(PIPER_REPOSITORY, VOICE)
    scene = scene_for(Home(options.folder).site("pipecat", 2.0, True))
    loop, log = RoomLoop(), SpokenLog(options.folder / "spoken.jsonl")

    async def start() -> Assistant:
        assistant = Assistant(Manners(options.filler, options.okay), whisper_folder, voice_file)
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(assistant.worker)
        running.append(loop.create_task(runner.run()))
        return assistant

    running = [loop.create_task(start())]
    for _ in range(100):
        loop.advance(0.01)
    subject = Subject(running[0].result(), loop, scene, log)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(options.folder / "room.socket"))
        server.listen()
        print("ready", flush=True)
        while True:
            with server.accept()[0] as connection, contextlib.suppress(ConnectionError):
                log.begin_connection()
                serve(connection, SimulatedDevice(replace(scene, delay_s=0.05 + 0.013 * log.connection), subject))


if __name__ == "__main__":
    main()
