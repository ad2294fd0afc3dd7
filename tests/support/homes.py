"""Homes for tests that run the prober as a program."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import yaml
from click.testing import CliRunner
from rigs import make_suite

from prober.cli import cli
from prober.simulate.script import subject_voice
from prober.simulate.subject import Script
from prober.stimulus import fixtures
from prober.stimulus.voices import NATURAL_GERMAN

SITE = ["--room", "test", "--distance", "2m"]
ENGLISH_VOICES = dict.fromkeys(NATURAL_GERMAN, "en_US-john-medium") | {
    subject_voice("de"): subject_voice("en")
}


def command(home, *arguments):
    return [sys.executable, "-m", "prober", "--home", str(home), *map(str, arguments)]


def prober(home, *arguments, env=None):
    return subprocess.run(
        command(home, *arguments), capture_output=True, text=True, timeout=600, env=env, check=False
    )


def invoke(home, *arguments):
    """Runs a command in this process, which saves a new one's 2 s of imports.

    Returns click's `Result`.
    """
    return CliRunner().invoke(cli, ["--home", str(home), *map(str, arguments)])


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(data))


def write_suite(home, steps, **more):
    """As `test`. Returns it."""
    suite = make_suite(steps, **more)
    write(home / "cases/test.yaml", suite.model_dump(mode="json", exclude_defaults=True))
    return suite


def make_home(home, rig, steps, reactions, audio=None, **suite_keys):
    """Returns the command of a room with this subject in it.

    Without `audio`, the room file names it as a pipe.
    """
    suite = write_suite(home, steps, **suite_keys)
    (home / "room.pickle").write_bytes(
        pickle.dumps((rig.scene, Script(dict(fixtures.load(suite).clips), reactions)))
    )
    program = [
        sys.executable,
        str(Path(__file__).with_name("room_program.py")),
        str(home / "room.pickle"),
    ]
    room = rig.site.room.model_dump(mode="json", exclude_defaults=True)
    write(
        home / "rooms/test.yaml",
        room | {"audio": room.get("audio", {}) | (audio or {"command": program})},
    )
    return program


def stored_runs(home):
    return [json.loads(path.read_text()) for path in sorted(home.glob("results/*/run.json"))]


def without_espeak(home):
    """Has English Piper voices speak the German suites, so that the tests need no espeak-ng."""
    write(home / "prober.yaml", {"voices": ENGLISH_VOICES})
