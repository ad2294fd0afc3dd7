"""Asks PulseAudio or PipeWire, through `pactl`, which real device a stream without a device of its own gets."""

import os
import re
import subprocess
from dataclasses import dataclass
from typing import Literal

Kind = Literal["sink", "source"]

DEADLINE_S = 3.0  # a server answers in milliseconds, unless it hangs


@dataclass(frozen=True)
class ServerDevice:
    name: str
    n_channels: int


def _pactl(*arguments: str) -> str:
    """Empty without `pactl` or without a server."""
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


def current(kind: Kind, variable: str) -> ServerDevice | None:
    """The device whose name or number is in the environment's `variable`, or else the server's default."""
    devices: dict[str, ServerDevice] = {}
    for number, name, n_channels in re.findall(
        r"(?m)^(\d+)\t([^\t]+)\t.* (\d+)ch ", _pactl("list", "short", f"{kind}s")
    ):
        devices[number] = devices[name] = ServerDevice(name, int(n_channels))
    if asked := devices.get(os.environ.get(variable, "")):
        return asked
    default = re.search(rf"(?m)^Default {kind.title()}: (.+)$", _pactl("info")) if devices else None
    return devices.get(default[1]) if default else None
