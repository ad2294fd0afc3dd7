"""Validates what a run needs besides the rig: users' files, fixtures and models. Plays nothing."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from prober.audio import decoding
from prober.config import yaml_file
from prober.config.home import Home, read_suite
from prober.config.microphone_file import read_response
from prober.config.room import Room
from prober.config.selection import Selection, arrange
from prober.config.settings import Settings
from prober.config.suite import Suite
from prober.errors import InputError
from prober.judge.whisper import Whisper, knows_language, local_model
from prober.measure import silero
from prober.stimulus import corpus, fixtures
from prober.stimulus.fixtures import Fixture, Fixtures
from prober.stimulus.packs import Packs

_BY_FOLDER: dict[str, type[yaml_file.Model]] = {"cases": Suite, "rooms": Room}


def _model_of(path: Path) -> type[yaml_file.Model]:
    if model := _BY_FOLDER.get(path.absolute().parent.name):
        return model
    if path.stem.lower() == "prober":
        return Settings
    keys = yaml_file.top_level_keys(path)
    if "tests" in keys:
        return Suite
    models: list[type[yaml_file.Model]] = [Suite, Room, Settings]
    return max(models, key=lambda model: len(keys & set(model.model_fields)))


def _check_languages(suite: Suite, path: Path) -> None:
    places: dict[yaml_file.Place, str | None] = {("language",): suite.language}
    for n_scenario, scenario in enumerate(suite.scenarios):
        for n_step, step in enumerate(scenario.steps):
            places["scenarios", n_scenario, "steps", n_step, "expect"] = step.expect.language if step.expect else None
            if step.cue_answer:
                places["scenarios", n_scenario, "steps", n_step, "cue_answer", "expect"] = (
                    step.cue_answer.expect.language
                )
    for place, language in places.items():
        if language and not knows_language(language):
            raise yaml_file.error_at(path, place, f"Whisper knows no language '{language}'. Write one like de or en.")


def check_file(path: Path) -> str:
    """Returns what the file holds, in a few words."""
    model = _model_of(path)
    loaded = read_suite(path) if model is Suite else yaml_file.load(path, model)
    if isinstance(loaded, Room):
        microphone = loaded.microphone
        if microphone.response_file:
            read_response(microphone.response_file)
        return f"a room, {loaded.talker_db_spl:g} dB SPL, microphone {microphone.gap:g} m from the {microphone.beside}"
    if not isinstance(loaded, Suite):
        return "settings"
    _check_languages(loaded, path)
    variants = [variant.clips.values() for variant in (loaded.quick, loaded.held_out) if variant]
    with yaml_file.blaming(path):
        for clip in itertools.chain(loaded.clips.values(), *variants):
            for file in decoding.files_in(clip.folder) if clip.folder else filter(None, [clip.file]):
                Fixture.from_file(file)
        for background in loaded.backgrounds.values():
            for file in (*background.files, *(decoding.files_in(background.folder) if background.folder else ())):
                collections.deque(decoding.blocks(file), maxlen=0)
    return f"a suite in '{loaded.language}', {len(list(loaded.steps()))} steps, {len(loaded.clips)} clips"


def check_models(home: Home) -> Iterator[str]:
    silero.speech_probability(np.zeros(silero.WINDOW))
    yield "Silero runs."
    name = home.settings().whisper_model
    if not (folder := local_model(name, home.root)):
        raise InputError(f"Whisper '{name}' is not on this machine. Run `prober models` once, with internet.")
    Whisper(folder)
    yield f"Whisper '{name}' loads."


def check_fixtures(home: Home, suite_name: str, simulated: bool) -> Iterator[str]:
    name, _, loaded = prepare(home, suite_name, Selection(stand_ins=simulated))
    yield f"The fixtures of {name} are playable (clips: {len(loaded.entries)}, backgrounds: {len(loaded.backgrounds)})."


def prepare(home: Home, suite_name: str, selection: Selection) -> tuple[str, Suite, Fixtures]:
    """A suite's name, the suite as it is to be played, and its sounds."""
    name, written = home.suite(suite_name)
    _check_languages(written, home.suite_file(suite_name))
    settings = home.settings()
    with yaml_file.blaming(home.suite_file(suite_name)):
        suite = arrange(written, selection, settings.subject.wake_phrase, settings.subject.wake_before_stop)
        entries = corpus.gather(suite, Packs(home.root), selection.stand_ins, settings.voices)
        return name, suite, fixtures.load(suite, entries)
