"""Choosing, finding and replacing voices."""

import json
import os

import pytest
import soundfile
from huggingface_hub import constants

from prober import hub
from prober.errors import InputError, warnings_to
from prober.stimulus import voices

JOHN, MISSING = "en_US-john-medium", "de_DE-thorsten-medium"


@pytest.fixture
def without_thorsten(monkeypatch):
    fetch = hub.fetch

    def refusing(repository, *filenames, **options):
        if "thorsten" in filenames[0]:
            raise hub.DownloadError("offline")
        return fetch(repository, *filenames, **options)

    monkeypatch.setattr(hub, "fetch", refusing)


def test_a_home_replaces_a_robotic_voice_by_a_piper_one():
    chosen, files = voices.speak_as_set(["Stop."], "espeak:de", {"espeak:de": JOHN}, False)
    assert (chosen, files) == (JOHN, voices.speak(["Stop."], JOHN))


@pytest.mark.usefixtures("without_thorsten")
def test_a_voice_that_cannot_be_had_is_never_switched_silently():
    texts = ["A text that Thorsten has never spoken."]
    with pytest.raises(InputError, match=f"{MISSING} is not here.*prober models.*choose {JOHN}"):
        voices.speak_as_set(texts, JOHN, {JOHN: MISSING}, stand_ins=False)
    warnings = []
    with warnings_to(warnings.append):
        assert voices.speak_as_set(texts, JOHN, {JOHN: MISSING}, stand_ins=True)[0] == JOHN
    assert f"{JOHN} stands in" in warnings[0]


@pytest.fixture
def three_speakers(tmp_path, monkeypatch):
    config = {"num_speakers": 3, "speaker_id_map": {"2422": 0, "anna": 2}}
    (tmp_path / "voice.onnx.json").write_text(json.dumps(config))
    monkeypatch.setattr(voices, "piper_model", lambda _: tmp_path / "voice.onnx")
    monkeypatch.setenv("PROBER_CACHE", str(tmp_path))


@pytest.mark.usefixtures("three_speakers")
@pytest.mark.parametrize(("speaker", "number"), [("1", 1), ("anna", 2)])
def test_piper_is_given_the_speaker_in_the_form_that_it_documents(monkeypatch, speaker, number):
    def piper(command, *_):
        commands.append(command)
        raise InputError("not run")

    commands = []
    monkeypatch.setattr(voices, "_run", piper)
    with pytest.raises(InputError, match="not run"):
        voices.speak(["Hallo."], f"de_DE-mls-medium+{speaker}")
    assert f"--speaker={number}" in commands[0]


@pytest.mark.usefixtures("three_speakers")
@pytest.mark.parametrize("speaker", ["3", "bob"])
def test_a_speaker_that_the_voice_lacks_is_refused(speaker):
    with pytest.raises(InputError, match=f"no speaker '{speaker}'. Choose a number from 0 to 2"):
        voices.make_ready(f"de_DE-mls-medium+{speaker}")


def test_a_voice_is_found_offline_in_any_snapshot_that_has_it_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    snapshots = tmp_path / "models--some--voices/snapshots"
    for age, (snapshot, names) in enumerate([("new", "a"), ("pinned", "bc"), ("old", "abc")]):
        (snapshots / snapshot).mkdir(parents=True)
        for name in names:
            (snapshots / snapshot / name).touch()
        os.utime(snapshots / snapshot, (0, 1000 - age))
    assert hub.fetch("some/voices", "a", "b", revision="pinned") == snapshots / "old/a"
    assert hub.fetch("some/voices", "b", "c", revision="pinned") == snapshots / "pinned/b"
    with pytest.raises(hub.DownloadError, match="once with internet"):
        hub.fetch("some/voices", "d")


def test_espeak_speaks_german_for_the_homes_that_name_no_other_voice(needs, tmp_path, monkeypatch):
    needs("espeak-ng")
    monkeypatch.setenv("PROBER_CACHE", str(tmp_path))
    (file,) = voices.speak(["Guten Tag."], voices.default_voice("de")).values()
    assert 0.5 < soundfile.info(file).duration < 3
