"""Installs the daemon as a systemd user unit, or as a launchd agent, from the templates in `deploy/`."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template
from xml.sax.saxutils import escape

from prober import SHIPPED
from prober.errors import InputError
from prober.files import replacing

UNIT, LABEL = "prober.service", "local.prober"
# Where programs, models and the cache are found. Never the token: a service's environment is no secret.
_PASSED_ON = ("PATH", "PROBER_CACHE", "HF_HOME", "XDG_CACHE_HOME", "TZ")


@dataclass(frozen=True)
class Service:
    path: Path
    text: str
    start: list[list[str]]
    stop: list[str] | None = None  # of one that may be there already


def _quoted(word: str) -> str:
    """For systemd, to which % and \\ mean something even inside quotes."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def service(home: Path, system: str = sys.platform) -> Service:
    command = [sys.executable, "-P", "-m", "prober", "--home", str(home), "daemon"]
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    if system == "darwin":
        path, domain = Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist", f"gui/{os.getuid()}"
        text = Template((SHIPPED / "deploy" / path.name).read_text()).substitute(
            command="".join(f"<string>{escape(word)}</string>" for word in command),
            environment="".join(
                f"<key>{name}</key><string>{escape(value)}</string>" for name, value in environment.items()
            ),
            log=escape(str(Path.home() / "Library/Logs/prober.log")),
        )
        return Service(
            path, text, [["launchctl", "bootstrap", domain, str(path)]], ["launchctl", "bootout", f"{domain}/{LABEL}"]
        )
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", UNIT)
    text = Template((SHIPPED / "deploy" / UNIT).read_text()).substitute(
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        environment=" ".join(_quoted(f"{name}={value}") for name, value in environment.items()),
    )
    return Service(
        path,
        text,
        [["systemctl", "--user", *verb] for verb in (["daemon-reload"], ["enable", UNIT], ["restart", UNIT])],
    )


def install(made: Service, start: bool) -> None:
    with replacing(made.path) as draft:
        draft.write_text(made.text, encoding="utf-8")
    for command in filter(None, [made.stop, *made.start]) if start else ():
        try:
            subprocess.run(command, check=command is not made.stop, capture_output=True, timeout=120)
        except (OSError, subprocess.SubprocessError):
            raise InputError(
                f"{made.path} is written, but `{' '.join(command)}` failed. Run that from your desktop session."
            ) from None
