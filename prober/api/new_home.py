"""Makes a home, from what the tester has answered. It overwrites nothing that they wrote."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from prober import SHIPPED
from prober.config.home import Home, yaml_files
from prober.errors import InputError, warn
from prober.stimulus.voices import NATURAL_GERMAN

_HEADING = "# Every key is optional. The reference has them all.\n"
_SUBJECT_EXAMPLE = """
# subject:
#   name: Robby
#   settings: {wake_mode: off, stay_with_partner: on, speech_pause_ms: 1200}
#   reset: ask
"""
_SCHEDULE_EXAMPLE = """
# quiet_hours: 22:00-7:00
# schedule:
#   - {suite: room-checklist, room: reflective, distance: 2m, times: ["9:00"]}
"""
_ROOM_NAME = re.compile(r"\w[\w.-]{0,60}")
_HOLD_AUDIO = ("fixtures", "results", "baselines")  # a home with any of them keeps its voices


@dataclass(frozen=True)
class RoomAnswers:
    """None leaves a key as the shipped room has it."""

    name: str
    output: str | None = None
    input: str | None = None
    beside: str | None = None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # JSON's strings are YAML's too


def _settings(wake_phrase: str | None, with_voices: bool) -> str:
    subject = f"\nsubject:\n  wake_phrase: {_quoted(wake_phrase)}\n" if wake_phrase else ""
    voices = "".join(f"  {_quoted(old)}: {new}\n" for old, new in NATURAL_GERMAN.items())
    voices = f"\nvoices:  # Piper speaks German in place of espeak-ng\n{voices}"
    return (
        _HEADING
        + (subject or _SUBJECT_EXAMPLE)
        + (voices if with_voices else "")
        + _SCHEDULE_EXAMPLE
    )


def _write_settings(home: Home, wake_phrase: str | None) -> None:
    path = home.settings_file()
    if path is None:
        is_new = not any((home.root / name).exists() for name in _HOLD_AUDIO)
        (home.root / "prober.yaml").write_text(_settings(wake_phrase, is_new), encoding="utf-8")
    elif wake_phrase and path.read_bytes() == _settings(None, True).encode():
        path.write_text(_settings(wake_phrase, True), encoding="utf-8")
    elif wake_phrase and wake_phrase != Home(home.root).settings().subject.wake_phrase:
        line = f"wake_phrase: {_quoted(wake_phrase)}"
        warn(f"{path}: is left as it is. Add `{line}` under `subject` there.")


def _shipped_room(name: str) -> Path:
    rooms = yaml_files(SHIPPED / "rooms")
    return rooms.get(name.lower(), rooms["quiet"])


def check_room_name(home: Home, name: str) -> None:
    """Raises unless a room of that name can be written without losing one of the tester's."""
    if not _ROOM_NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a room. Use letters, digits and hyphens.")
    own = next(iter(yaml_files(home.root / "rooms", name.lower()).values()), None)
    if own and (
        home.root.resolve() == SHIPPED or own.read_bytes() != _shipped_room(name).read_bytes()
    ):
        raise InputError(
            f"{own}: is set up already. Choose another room's name, or edit that file."
        )


def _write_room(home: Home, answers: RoomAnswers) -> None:
    shipped = _shipped_room(answers.name)
    text = shipped.read_text(encoding="utf-8")
    changes = {
        r"# output: .*": answers.output and f"output: {_quoted(answers.output)}",
        r"# input: .*": answers.input and f"input: {_quoted(answers.input)}",
        r"beside: \w+": answers.beside and f"beside: {answers.beside}",
        # Nothing is known of a room with a name of its own.
        r"(?s)\A.*?\ncharacter: \w+": None
        if shipped.stem == answers.name.lower()
        else "# A room. The reference has every key.",
    }
    for pattern, line in changes.items():
        if line and (found := re.search(pattern, text)):
            text = text[: found.start()] + line + text[found.end() :]
    existing = yaml_files(home.root / "rooms", answers.name.lower()).values()
    next(iter(existing), home.root / "rooms" / f"{answers.name}.yaml").write_text(
        text, encoding="utf-8"
    )


def make_home(home: Home, room: RoomAnswers | None = None, wake_phrase: str | None = None) -> None:
    """Raises `InputError`, and writes nothing, if the room is there already."""
    if room:
        check_room_name(home, room.name)
    for name in ("rooms", "cases"):
        (home.root / name).mkdir(parents=True, exist_ok=True)
    _write_settings(home, wake_phrase)
    for name, path in yaml_files(SHIPPED / "rooms").items():
        if not yaml_files(home.root / "rooms", name):
            shutil.copyfile(path, home.root / "rooms" / path.name)
    if room:
        _write_room(home, room)
