"""Installs the daemon as a systemd user unit, from the template in `deploy/`, or as a launchd agent."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import Template

from prober import SHIPPED, locks
from prober.config.home import Home
from prober.config.settings import is_this_machine
from prober.daemon import status
from prober.errors import InputError
from prober.files import write_private
from prober.run.hooks import LOCAL_NETWORK
from prober.sleep import holds_within

UNIT, LABEL = "prober.service", "local.prober"
# Where programs, models, sound devices and the network are found. Never the token.
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
_PASSED_ON = (
    *("PATH", "TZ", "PROBER_CACHE", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "HF_HUB_OFFLINE"),
    *("PULSE_SINK", "PULSE_SOURCE", "PULSE_SERVER", "PIPEWIRE_NODE", "PA_ALSA_PLUGHW"),
    *(*_PROXIES, *map(str.lower, _PROXIES), "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)
_GUARDED_ON_MACOS = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents")
_EXIT_S = 70  # for the daemon to end its run, and say farewell
_BOOTSTRAP_S = 15.0  # in which launchd may still refuse a job that has just gone
FIRST_HEARTBEAT_S = 45.0


@dataclass(frozen=True)
class Service:
    path: Path
    text: str
    log: str
    under_launchd: bool


def _quoted(word: str) -> str:
    """For systemd, to which % and \\ mean something even inside quotes."""
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'


def service(home: Path, system: str = sys.platform) -> Service:
    command = [sys.executable, "-P", "-m", "prober", "--home", str(home), "daemon"]
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    if system == "darwin":
        log = str(Path.home() / "Library/Logs/prober.log")
        agent = {
            "Label": LABEL,
            "ProgramArguments": command,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": 30,
            "ExitTimeOut": _EXIT_S,
            "ProcessType": "Interactive",  # any other type is throttled, and loses samples
            "StandardErrorPath": log,
        }
        return Service(
            Path.home() / "Library/LaunchAgents" / f"{LABEL}.plist", plistlib.dumps(agent).decode(), log, True
        )
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", UNIT)
    text = Template((SHIPPED / "deploy" / UNIT).read_text()).substitute(
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
        environment=" ".join(_quoted(f"{name}={value}") for name, value in environment.items()),
    )
    return Service(path, text, "`journalctl --user -u prober`", False)


def launchd_warnings(home: Home) -> Iterator[str]:
    """Of what macOS allows a terminal and not a service."""
    guarded = [Path.home() / name for name in _GUARDED_ON_MACOS]
    for place in dict.fromkeys(Path(one).resolve() for one in (home.root, sys.prefix, SHIPPED)):
        for folder in filter(place.is_relative_to, guarded):
            yield (
                f"{place} lies in {folder.name}, which macOS keeps a service from reading. Move it, or give "
                f"{Path(sys.executable).resolve()} Full Disk Access under System Settings > Privacy & Security."
            )
    if (url := home.settings().subject.state_url) and not is_this_machine(url):
        yield f"subject.state_url is on another machine. {LOCAL_NETWORK}"


def _succeeds(*command: str) -> bool:
    try:
        return subprocess.run(command, check=False, capture_output=True, timeout=120).returncode == 0
    except (OSError, subprocess.SubprocessError):
        return False


def _start(made: Service) -> None:
    commands = [("systemctl", "--user", *verb) for verb in (["daemon-reload"], ["enable", UNIT], ["restart", UNIT])]
    if made.under_launchd:
        domain = f"gui/{os.getuid()}"
        _succeeds("launchctl", "bootout", f"{domain}/{LABEL}")  # it returns before the job has gone
        holds_within(lambda: not _succeeds("launchctl", "print", f"{domain}/{LABEL}"), _EXIT_S + _BOOTSTRAP_S)
        commands = [("launchctl", "bootstrap", domain, str(made.path))]
    for command in commands:
        if not holds_within(partial(_succeeds, *command), _BOOTSTRAP_S * made.under_launchd):
            raise InputError(
                f"{made.path} is written, but `{' '.join(command)}` failed. Run that from your desktop session."
            )


def install(made: Service, home: Home, start: bool) -> None:
    """With `start`, it returns only when the new daemon has given its first heartbeat."""
    write_private(made.path, made.text)  # a proxy's address may hold a password
    if not start:
        return
    before = status.read_notes(home)

    def has_started() -> bool:
        notes = status.read_notes(home)
        return bool(notes and notes.started_s != (before and before.started_s) and status.is_alive(home))

    _start(made)
    if not holds_within(has_started, FIRST_HEARTBEAT_S):
        other = " Another daemon holds this home: stop that one." * locks.is_held(home.daemon_lock)
        raise InputError(
            f"{made.path} is written, but the daemon gave no heartbeat within {FIRST_HEARTBEAT_S:g} s.{other} "
            f"See {made.log}."
        )
