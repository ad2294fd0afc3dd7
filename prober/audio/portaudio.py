"""Real sound devices, found by name and driven from a child process that can be killed."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from prober.audio import sound_server
from prober.audio.duplex import CapturedBlock
from prober.audio.pipe import DEADLINE_S, WRITE_AHEAD_S, PipeDevice
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, resample
from prober.errors import InputError, RigError
from prober.outcomes import Reason

CHILD = [sys.executable, "-m", "prober.audio.portaudio_child"]
# Silence queued before the first frame. With the pipe's write-ahead, it is how long we may stall unheard.
CUSHION_S = 0.3

# Systems play a mono stream on both loudspeakers, and may mix both inputs into one.
MIN_CHANNELS = 2
WATCH_EVERY_S = 2.0  # shorter than a step; asking the sound server starts up to four small processes

Direction = Literal["input", "output"]
SERVER_KINDS: dict[Direction, sound_server.Kind] = {"output": "sink", "input": "source"}


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    host_api: str
    n_channels: dict[Direction, int]
    default_for: list[Direction]
    lacks_rate_for: list[Direction] = field(default_factory=list)


@dataclass(frozen=True)
class Route:
    """How a name such as `default` leads to a device of the sound server."""

    kind: sound_server.Kind
    variable: str  # of the environment, which overrides the server's default

    def current(self) -> sound_server.ServerDevice | None:
        return sound_server.current(self.kind, self.variable)


def _child(task: str, **request: Any) -> list[str]:
    return [*CHILD, task, json.dumps(request | {"rate_hz": DEVICE_RATE_HZ})]


def _last_words(error: subprocess.CalledProcessError | subprocess.TimeoutExpired) -> str:
    lines = (error.stderr or b"").decode(errors="replace").strip().splitlines()
    return f" It said: {lines[-1].rstrip('.')}." if lines else ""


def list_devices() -> tuple[str, list[DeviceInfo]]:
    """PortAudio's version, and the devices that are there right now."""
    try:
        done = subprocess.run(_child("list"), capture_output=True, timeout=DEADLINE_S, check=True)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = _last_words(error)
        reason = Reason.NO_SOUND_SERVER if "PulseAudio" in said else Reason.DEVICE_FAILED
        raise RigError(reason, f"The sound system did not list its devices.{said}") from None
    answer = json.loads(done.stdout)
    if "missing" in answer:
        raise InputError(
            f"PortAudio cannot be loaded ({answer['missing']}). "
            "Install it: on Debian or Ubuntu, `sudo apt install libportaudio2`."
        )
    return answer["version"], [DeviceInfo(**device) for device in answer["devices"]]


def route(devices: list[DeviceInfo], device: DeviceInfo, direction: Direction) -> Route | None:
    """None if the name is that of a real device."""
    kind, name = SERVER_KINDS[direction], device.name
    if (device.host_api, name) == ("ALSA", "default"):
        # It may also be a card. If it is a server's plugin, it has that plugin's made-up number of channels.
        alike = {other.name for other in devices if other.n_channels[direction] == device.n_channels[direction]}
        name = next((plugin for plugin in ("pipewire", "pulse") if plugin in alike), name)
    if (device.host_api, name) == ("ALSA", "pipewire"):
        return Route(kind, "PIPEWIRE_NODE")
    if (device.host_api, name) in (("ALSA", "pulse"), ("PulseAudio", f"Default {kind.title()}")):
        return Route(kind, f"PULSE_{kind.upper()}")
    return None


def _named(devices: list[DeviceInfo], fragment: str) -> list[DeviceInfo]:
    wanted = fragment.casefold()
    exact = [device for device in devices if device.name.casefold() == wanted]
    matching = exact or [device for device in devices if wanted in device.name.casefold()]
    if "monitor" not in wanted:  # a monitor is a copy of an output, under that output's name
        matching = [device for device in matching if not device.name.endswith(".monitor")]
    # ALSA lists a card only while the server does not hold it, so only the server's name is always there.
    return [device for device in matching if device.host_api == "PulseAudio"] or matching


def _require_channels(name: str, direction: Direction, n_there: int, n_needed: int) -> None:
    if n_there < n_needed:
        raise RigError(Reason.WRONG_DEVICE, f"'{name}' has no {direction} channel {n_needed - 1}, counting from 0.")


def choose(devices: list[DeviceInfo], fragment: str | None, direction: Direction, n_channels: int) -> DeviceInfo:
    """The one device that `fragment` names, or the system's default. Never a substitute."""
    usable = [device for device in devices if device.n_channels[direction]]
    matching = [one for one in usable if direction in one.default_for] if fragment is None else _named(usable, fragment)
    if not matching:
        which = f"{direction} device named '{fragment}'" if fragment else f"default {direction} device"
        raise RigError(Reason.DEVICE_MISSING, f"There is no {which}, or another program holds it.")
    if len(matching) > 1:
        names = ", ".join(repr(device.name) for device in matching)
        raise RigError(Reason.WRONG_DEVICE, f"'{fragment}' fits several {direction} devices: {names}.")
    (device,) = matching
    _require_channels(device.name, direction, device.n_channels[direction], n_channels)
    if direction in device.lacks_rate_for:
        finding = f"The {direction} '{device.name}' does not run at {DEVICE_RATE_HZ / 1000:g} kHz."
        raise RigError(Reason.UNSUPPORTED_RATE, finding)
    return device


def play(samples: Array, output: str | None) -> None:
    """16 kHz samples for a listener, with nothing recorded."""
    device = choose(list_devices()[1], output, "output", 1)
    command = _child("play", output=[device.name, device.host_api])
    data = resample(samples, RATE_HZ, DEVICE_RATE_HZ).astype("<f4").tobytes()
    try:
        subprocess.run(
            command, input=data, capture_output=True, timeout=len(samples) / RATE_HZ + DEADLINE_S, check=True
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        raise RigError(Reason.DEVICE_FAILED, f"The sound device did not play.{_last_words(error)}") from None


class PortAudioDevice:
    """Beside the devices, `names` has the sound server's `sink` and `source`, and the `channels` that are open.

    With `exact_channels`, no more channels are opened than are in use, and `channels` is left out.
    """

    buffer_s = WRITE_AHEAD_S + CUSHION_S

    def __init__(
        self, output: str | None, input_: str | None, n_outputs: int, n_inputs: int, exact_channels: bool = False
    ) -> None:
        version, devices = list_devices()
        self.names: dict[str, str] = {}
        self._n_inputs = n_inputs
        self._routes: list[Route] = []
        self._exact_channels = exact_channels
        loudspeaker, self._n_open_outputs = self._find(devices, output, "output", n_outputs)
        microphone, n_recorded = self._find(devices, input_, "input", n_inputs)
        if not exact_channels:
            self.names["channels"] = f"{self._n_open_outputs} out and {n_recorded} in"
        self.names["driver"] = version
        command = _child(
            "duplex",
            output=[loudspeaker.name, loudspeaker.host_api],
            input=[microphone.name, microphone.host_api],
            n_outputs=self._n_open_outputs,
            n_inputs=n_recorded,
            cushion_s=CUSHION_S,
        )
        # The child adds one channel, which is 1 where the driver reported a glitch.
        self._pipe = PipeDevice(command, n_recorded + 1)
        self._moved: str | None = None
        self._closed = threading.Event()
        if self._routes:
            threading.Thread(target=self._watch, daemon=True).start()

    def _find(
        self, devices: list[DeviceInfo], fragment: str | None, direction: Direction, n_used: int
    ) -> tuple[DeviceInfo, int]:
        """Notes the device's names, and returns it with the number of channels to open."""
        device = choose(devices, fragment, direction, n_used)
        self.names[direction] = name = device.name
        n_there = device.n_channels[direction]
        if (way := route(devices, device, direction)) and (real := way.current()):
            self._routes.append(way)
            self.names[way.kind] = name = real.name
            n_there = real.n_channels
        if self._exact_channels:
            return device, n_used
        _require_channels(name, direction, n_there, n_used)
        return device, max(n_used, min(MIN_CHANNELS, n_there))

    def _watch(self) -> None:
        """A sound server silently moves a stream when its device is unplugged or the default changes."""
        while not (self._moved or self._closed.wait(WATCH_EVERY_S)):
            for way in self._routes:
                if (now := way.current()) and now.name != (then := self.names[way.kind]):
                    self._moved = f"The sound server's {way.kind} changed from {then!r} to {now.name!r} while in use."

    def exchange(self, played: Array) -> CapturedBlock:
        if self._moved:
            raise RigError(Reason.WRONG_DEVICE, self._moved)
        heard = self._pipe.exchange(np.pad(played, ((0, 0), (0, self._n_open_outputs - played.shape[1]))))
        return CapturedBlock(heard.samples[:, : self._n_inputs], heard.glitched or bool(heard.samples[:, -1].any()))

    def close(self) -> None:
        self._closed.set()
        self._pipe.close()


def n_open_inputs(names: dict[str, str], n_used: int) -> int:
    """Of a device with these `names`. Without `channels`, it had just those open that it used."""
    return int(names["channels"].split()[-2]) if "channels" in names else n_used
