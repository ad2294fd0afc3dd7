"""Validates what a run needs besides the rig: users' files, fixtures and models. Plays nothing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from prober.audio.sound import read_mono
from prober.config import yaml_file
from prober.config.home import Home
from prober.config.microphone_file import read_response
from prober.config.room import Room
from prober.config.settings import Settings
from prober.config.suite import Suite
from prober.errors import InputError
from prober.judge.whisper import Whisper, check_language, local_model
from prober.measure import silero
from prober.stimulus import fixtures
from prober.stimulus.fixtures import Fixture

_BY_FOLDER: dict[str, type[yaml_file.Model]] = {"cases": Suite, "rooms": Room}


def _model_of(path: Path) -> type[yaml_file.Model]:
    if model := _BY_FOLDER.get(path.absolute().parent.name):
        return model
    if path.stem == "prober":
        return Settings
    keys = yaml_file.top_level_keys(path)
    models: list[type[yaml_file.Model]] = [Suite, Room, Settings]
    return max(models, key=lambda model: len(keys & set(model.model_fields)))


def check_file(path: Path) -> str:
    """Returns what the file holds, in a few words."""
    loaded = yaml_file.load(path, _model_of(path))
    if isinstance(loaded, Room):
        microphone = loaded.microphone
        if microphone.response_file:
            read_response(microphone.response_file)
        return f"a room, {loaded.talker_db_spl:g} dB SPL, microphone {microphone.gap:g} m from the {microphone.beside}"
    if not isinstance(loaded, Suite):
        return "settings"
    check_language(loaded.language)
    for clip in loaded.clips.values():
        if clip.file:
            Fixture.from_file(clip.file)
    for background in loaded.backgrounds.values():
        for file in background.files:
            read_mono(file)
    return f"a suite in '{loaded.language}', {len(list(loaded.steps()))} steps, {len(loaded.clips)} clips"


def check_models(home: Home) -> Iterator[str]:
    silero.speech_probability(np.zeros(silero.WINDOW))
    yield "Silero runs."
    name = home.settings().whisper_model
    if not (folder := local_model(name, home.root)):
        raise InputError(f"Whisper '{name}' is not on this machine. Run `prober demo` once, with internet.")
    Whisper(folder)
    yield f"Whisper '{name}' loads."


def check_fixtures(home: Home, suite_name: str) -> Iterator[str]:
    name, suite = home.suite(suite_name)
    loaded = fixtures.load(suite)
    yield f"The fixtures of {name} are playable (clips: {len(loaded.clips)}, backgrounds: {len(loaded.backgrounds)})."
