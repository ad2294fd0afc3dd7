"""Validates a user's file, with all the audio that it names, and plays nothing."""

from pathlib import Path

from prober.audio.sound import read_mono
from prober.config import yaml_file
from prober.config.room import Room
from prober.config.settings import Settings
from prober.config.suite import Suite
from prober.judge.whisper import check_language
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
