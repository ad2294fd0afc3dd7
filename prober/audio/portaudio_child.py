"""The only module that imports sounddevice. It runs as a program and speaks the pipe device's protocol.

PortAudio can hang in C, freezes its device list at start, and needs callbacks that no other Python work
delays. A process of its own answers all three. Input and output are separate streams, because duplex
streams across two clocks drop samples without saying so.
"""

import json
import os
import queue
import sys
import threading
from typing import Any

import numpy as np

LATENCY_S = 0.1  # what PortAudio's documentation suggests for Python callbacks
EXTRA_CUSHION_S = 0.1  # added whenever the queue runs dry, so that it does not do so again at once


class _Bridge:
    def __init__(self, request: dict[str, Any]) -> None:
        self._bytes_per_s = request["rate_hz"] * request["n_outputs"] * 4
        self._to_play = bytearray(round(request["cushion_s"] * self._bytes_per_s))
        self._lock = threading.Lock()
        self._glitched = False
        self.recorded: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def on_output(self, buffer: Any, _frames: int, _time: Any, status: Any) -> None:
        with self._lock:
            if starved := len(self._to_play) < len(buffer):
                self._to_play += bytes(len(buffer) + round(EXTRA_CUSHION_S * self._bytes_per_s))
            buffer[:] = self._to_play[: len(buffer)]
            del self._to_play[: len(buffer)]
            self._glitched |= starved or status.output_underflow

    def on_input(self, samples: Any, frames: int, _time: Any, status: Any) -> None:
        with self._lock:
            glitched, self._glitched = self._glitched or status.input_overflow, False
        self.recorded.put(np.c_[samples, np.full(frames, glitched)].astype("<f4").tobytes())

    def read_until_closed(self) -> None:
        while data := os.read(0, 1 << 16):
            with self._lock:
                self._to_play += data
        # Stopping a stream can deadlock on macOS. Ending the process silences it at once and cannot.
        os._exit(0)


def _index_of(sounddevice: Any, name: str, direction: str) -> int:
    for device in sounddevice.query_devices():
        if device["name"] == name and device[f"max_{direction}_channels"]:
            return int(device["index"])
    sys.exit(f"the {direction} device {name!r} has gone")


def _stream(sounddevice: Any, request: dict[str, Any]) -> None:
    bridge = _Bridge(request)
    common = {"samplerate": request["rate_hz"], "dtype": "float32", "latency": LATENCY_S}
    microphone = _index_of(sounddevice, request["input"], "input")
    loudspeaker = _index_of(sounddevice, request["output"], "output")
    recording = sounddevice.InputStream(
        device=microphone, channels=request["n_inputs"], callback=bridge.on_input, **common
    )
    playing = sounddevice.RawOutputStream(
        device=loudspeaker, channels=request["n_outputs"], callback=bridge.on_output, **common
    )
    threading.Thread(target=bridge.read_until_closed, daemon=True).start()
    recording.start()
    first = bridge.recorded.get()  # play only once the input runs, or a slow start eats the cushion
    playing.start()
    sys.stdout.buffer.write(first)
    while playing.active:
        sys.stdout.buffer.write(bridge.recorded.get())
        sys.stdout.buffer.flush()
    sys.exit("the output stream stopped")


def _describe(sounddevice: Any) -> dict[str, Any]:
    directions = ("input", "output")
    defaults = dict(zip(directions, sounddevice.default.device, strict=True))
    devices = [
        {
            "name": device["name"],
            "host_api": sounddevice.query_hostapis(device["hostapi"])["name"],
            "n_channels": {direction: device[f"max_{direction}_channels"] for direction in directions},
            "default_for": [direction for direction in directions if defaults[direction] == device["index"]],
        }
        for device in sounddevice.query_devices()
    ]
    return {"version": sounddevice.get_portaudio_version()[1], "devices": devices}


def main() -> None:
    try:
        import sounddevice
    except OSError as error:
        print(json.dumps({"missing": str(error)}))
        return
    if sys.argv[1] == "list":
        print(json.dumps(_describe(sounddevice)))
    elif sys.argv[1] == "play":
        samples = np.frombuffer(sys.stdin.buffer.read(), "<f4")
        sounddevice.play(samples, int(sys.argv[3]), device=_index_of(sounddevice, sys.argv[2], "output"), blocking=True)
    else:
        _stream(sounddevice, json.loads(sys.argv[2]))


if __name__ == "__main__":
    main()
