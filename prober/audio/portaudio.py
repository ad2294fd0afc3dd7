"""Real sound devices, found by name and driven from a child process that can be killed."""

import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

from prober.audio.duplex import Heard
from prober.audio.pipe import DEADLINE_S, WRITE_AHEAD_S, PipeDevice
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, resample
from prober.errors import InputError, RigError
from prober.outcomes import Reason

CHILD = [sys.executable, "-m", "prober.audio.portaudio_child"]
# Silence queued before the first frame. With the pipe's write-ahead, it is how long we may stall unheard.
CUSHION_S = 0.3

Direction = Literal["input", "output"]


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    host_api: str
    n_channels: dict[Direction, int]
    default_for: list[Direction]


def list_devices() -> tuple[str, list[DeviceInfo]]:
    """PortAudio's version, and the devices that are there right now."""
    try:
        done = subprocess.run([*CHILD, "list"], capture_output=True, timeout=DEADLINE_S, check=True)
    except subprocess.SubprocessError:
        raise RigError(Reason.DEVICE_FAILED, "The sound system did not list its devices.") from None
    answer = json.loads(done.stdout)
    if "missing" in answer:
        raise InputError(
            f"PortAudio cannot be loaded ({answer['missing']}). "
            "Install it: on Debian or Ubuntu, `sudo apt install libportaudio2`."
        )
    return answer["version"], [DeviceInfo(**device) for device in answer["devices"]]


def choose(devices: list[DeviceInfo], fragment: str | None, direction: Direction, n_channels: int) -> DeviceInfo:
    """The one device that `fragment` names, or the system's default. Never a substitute."""
    usable = [device for device in devices if device.n_channels[direction]]
    if fragment is None:
        matching = [device for device in usable if direction in device.default_for]
    else:
        wanted = fragment.casefold()
        exact = [device for device in usable if device.name.casefold() == wanted]
        matching = exact or [device for device in usable if wanted in device.name.casefold()]
    if not matching:
        which = f"{direction} device named '{fragment}'" if fragment else f"default {direction} device"
        raise RigError(Reason.DEVICE_MISSING, f"There is no {which}, or another program holds it.")
    if len(matching) > 1:
        names = ", ".join(repr(device.name) for device in matching)
        raise RigError(Reason.WRONG_DEVICE, f"'{fragment}' fits several {direction} devices: {names}.")
    (device,) = matching
    if device.n_channels[direction] < n_channels:
        finding = f"'{device.name}' has no {direction} channel {n_channels - 1}, counting from 0."
        raise RigError(Reason.WRONG_DEVICE, finding)
    return device


def play(samples: Array, output: str | None) -> None:
    """16 kHz samples for a listener, with nothing recorded."""
    command = [*CHILD, "play", choose(list_devices()[1], output, "output", 1).name, str(DEVICE_RATE_HZ)]
    data = resample(samples, RATE_HZ, DEVICE_RATE_HZ).astype("<f4").tobytes()
    try:
        subprocess.run(
            command, input=data, capture_output=True, timeout=len(samples) / RATE_HZ + DEADLINE_S, check=True
        )
    except subprocess.SubprocessError:
        raise RigError(Reason.DEVICE_FAILED, "The sound device did not play.") from None


class PortAudioDevice:
    buffer_s = WRITE_AHEAD_S + CUSHION_S

    def __init__(self, output: str | None, input_: str | None, n_outputs: int, n_inputs: int) -> None:
        version, devices = list_devices()
        self.names = {
            "output": choose(devices, output, "output", n_outputs).name,
            "input": choose(devices, input_, "input", n_inputs).name,
            "driver": version,
        }
        request = self.names | {
            "n_outputs": n_outputs,
            "n_inputs": n_inputs,
            "rate_hz": DEVICE_RATE_HZ,
            "cushion_s": CUSHION_S,
        }
        # The child adds one channel, which is 1 where the driver reported a glitch.
        self._pipe = PipeDevice([*CHILD, "stream", json.dumps(request)], n_inputs + 1)

    def exchange(self, played: Array) -> Heard:
        heard = self._pipe.exchange(played)
        return Heard(heard.samples[:, :-1], heard.glitched or bool(heard.samples[:, -1].any()))

    def close(self) -> None:
        self._pipe.close()
