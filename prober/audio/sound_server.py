"""Asks PulseAudio or PipeWire, through `pactl`, to which real device its default leads."""

import os
import re
import subprocess
from dataclasses import dataclass
from typing import Literal

Kind = Literal["sink", "source"]

DEADLINE_S = 3.0  # a server answers in milliseconds, unless it hangs
# A line of `pactl list short`: the device's number, its name, and its number of channels.
_DEVICE_LINE = re.compile(r"(?m)^(\d+)\t([^\t]+)\t.* (\d+)ch ")


@dataclass(frozen=True)
class ServerDevice:
    name: str
    n_channels: int


def _pactl(*arguments: str) -> str:
    """Returns what `pactl` prints, or nothing if it or the server is missing."""
    try:
        return subprocess.run(
            ["pactl", *arguments],
            env=os.environ | {"LC_ALL": "C"},  # its labels are translated
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=DEADLINE_S,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def listed(kind: Kind) -> dict[str, ServerDevice]:
    """Returns the server's sinks or sources by their numbers."""
    lines = _DEVICE_LINE.findall(_pactl("list", "short", f"{kind}s"))
    return {number: ServerDevice(name, int(n_channels)) for number, name, n_channels in lines}


def current(kind: Kind, asked: str) -> ServerDevice | None:
    """Returns the device that a stream would get now, or None if the server does not say.

    That is the one whose name or number was `asked` for, or else the default.
    """
    devices = listed(kind)
    if not devices:
        return None
    devices |= {device.name: device for device in devices.values()}
    if asked in devices:
        return devices[asked]
    default = re.search(rf"(?m)^Default {kind.title()}: (.+)$", _pactl("info"))
    return devices.get(default[1]) if default else None
