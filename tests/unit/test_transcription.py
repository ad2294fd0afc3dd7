"""Whisper `tiny` on synthetic speech in a statistical room, finding its model, and adding another
recogniser.
"""

from unittest.mock import Mock

import faster_whisper
import httpx
import huggingface_hub
import numpy as np
import pytest
from click.testing import CliRunner
from homes import write
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RepositoryNotFoundError
from rigs import outcomes, says, step
from scipy import signal

import prober.asr
from prober.asr import pieces, recogniser, whisper, whisper_files
from prober.audio.sound import RATE_HZ
from prober.cli import cli
from prober.config.step import Expect
from prober.errors import InputError
from prober.judge.checks import WordJudge
from prober.language.inventions import without_inventions
from prober.language.text import normalise
from prober.simulate.script import SENTENCES, subject_voice, utterance
from prober.stimulus import voices

STORY = SENTENCES["en"]


@pytest.fixture(scope="module")
def transcribe(tmp_path_factory):
    return whisper.load(whisper.find_weights("tiny", tmp_path_factory.mktemp("home"), print))


def in_a_room(*sentences, gap_s=0.2):
    files = voices.speak(sorted(set(sentences)), subject_voice("en"))
    dry = np.concatenate(
        [np.pad(utterance(files[text]), (0, round(gap_s * RATE_HZ))) for text in sentences]
    )
    random, time_s = np.random.default_rng(1), np.arange(RATE_HZ // 2) / RATE_HZ
    response = np.r_[1, 0.02 * random.standard_normal(len(time_s)) * 10 ** (-3 * time_s / 0.4)]
    heard = signal.fftconvolve(dry, response)[: len(dry)]
    return (heard + 0.02 * random.standard_normal(len(dry))).astype(np.float32)


@pytest.mark.parametrize("order", [(1, 1), (0, 4, 4, 7)])
def test_a_sentence_that_is_spoken_twice_appears_twice(transcribe, order):
    heard = transcribe(in_a_room(*(STORY[index] for index in order)), "en")
    assert WordJudge("en").judge(Expect(no_repeats=True), heard).outcome == "fail"


def test_a_long_reply_loses_no_sentence_and_gains_none(transcribe):
    heard = transcribe(in_a_room(*STORY), "en")
    one_of_each = {"stairs", "lamp", "rocks", "dog", "fast", "opened", "sister", "winter"}
    assert one_of_each <= set(normalise(heard.text, "en"))
    assert WordJudge("en").judge(Expect(no_repeats=True), heard).outcome == "pass"


@pytest.mark.parametrize("word", ["Paris.", "Yes.", "Seven."])
def test_a_reply_of_one_word_is_heard(transcribe, word):
    assert normalise(transcribe(in_a_room(word), "en", True).text, "en") == normalise(word, "en")


def test_an_english_reply_in_a_german_suite_is_not_translated_and_fails(transcribe):
    heard = transcribe(
        in_a_room("The capital of France is Paris, and it is a lovely city."), "de", True
    )
    verdict = WordJudge("de").judge(Expect(answer="Paris"), heard)
    assert "capital" in heard.text
    assert verdict.detail == "The reply is in 'en', not 'de'."


def test_speech_is_cut_in_its_pauses_and_nothing_is_lost():
    random = np.random.default_rng(2)
    speech = np.concatenate(
        [
            level * random.standard_normal(round(s * RATE_HZ))
            for level, s in [(1, 2), (0.01, 0.3)] * 3
        ]
    )
    found = pieces.at_pauses(speech)
    assert np.cumsum([len(one) for one in found])[:-1] / RATE_HZ == pytest.approx(
        [2.15, 4.45], abs=0.15
    )
    assert np.array_equal(np.concatenate(found), speech)
    assert len(pieces.at_pauses(random.standard_normal(5 * RATE_HZ))) == 1


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Untertitelung des ZDF, 2020", ""),
        ("Untertitel im Auftrag des ZDF für funk, 2017", ""),
        ("Untertitel der Amara.org-Community", ""),
        ("Copyright WDR 2021", ""),
        ("SWR 2020", ""),
        ("Subtitles by the Amara.org community", ""),
        ("It is Rome. Thanks for watching!", "It is Rome."),
        ("[Musik]", ""),
        ("* Musik *", ""),
        ("Das ZDF sendet seit 1963.", "Das ZDF sendet seit 1963."),
        ("Die Untertitel sind jetzt eingeschaltet.", "Die Untertitel sind jetzt eingeschaltet."),
        ("Untertitel sind jetzt an.", "Untertitel sind jetzt an."),
        ("Thank you.", "Thank you."),
    ],
)
def test_subtitle_credits_and_sound_labels_are_dropped(text, left):
    assert without_inventions(text) == left


def test_speech_that_has_only_invented_words_is_neither_a_reply_nor_an_unwanted_one(rig):
    played = rig.play(
        [step(), step("no_reply")], [says(), says()], words="Untertitelung des ZDF, 2020"
    )
    assert (outcomes(played), played.results[0].transcript) == (["voice_unclear"] * 2, None)


def hub_answer(status, kind=HfHubHTTPError):
    return kind(
        "", response=httpx.Response(status, request=httpx.Request("GET", "https://hub.invalid"))
    )


def not_cached(cause):
    error = LocalEntryNotFoundError("not in the cache")
    error.__cause__ = cause
    return error


def fetched(monkeypatch, name, downloaded, file_exists=None):
    """What comes of a hub whose client returns or raises `downloaded` and `file_exists`."""

    def fake(result):
        return Mock(side_effect=[result])

    monkeypatch.setattr(faster_whisper, "download_model", fake(downloaded))
    monkeypatch.setattr(huggingface_hub, "file_exists", lambda *_: fake(file_exists)())
    monkeypatch.setattr(whisper_files, "_convert", lambda name: f"converted {name}")
    return whisper_files.fetched_model(name, print)


@pytest.mark.parametrize(
    "error",
    [
        hub_answer(401, RepositoryNotFoundError),
        hub_answer(404, RepositoryNotFoundError),
        not_cached(hub_answer(403)),
    ],
)
def test_the_original_weights_are_converted_if_the_ready_made_model_is_refused(monkeypatch, error):
    assert fetched(monkeypatch, "base", error) == "converted base"


@pytest.mark.parametrize(
    "error",
    [
        httpx.ReadError("reset"),
        not_cached(httpx.ConnectError("no route")),
        not_cached(hub_answer(503)),
        hub_answer(429),
        ValueError("a garbled answer"),
    ],
)
def test_a_failed_download_converts_nothing(monkeypatch, error):
    with pytest.raises(InputError, match="cannot be downloaded"):
        fetched(monkeypatch, "base", error)


@pytest.mark.parametrize(
    ("name", "file_exists"),
    [("base", None), ("me/mine", True), ("me/mine", httpx.ConnectError("no route"))],
)
def test_the_remains_of_an_interrupted_download_convert_nothing(
    monkeypatch, tmp_path, name, file_exists
):
    with pytest.raises(InputError, match="cannot be downloaded"):
        fetched(monkeypatch, name, str(tmp_path), file_exists)


@pytest.mark.parametrize("name", ["me/mine", "large-v9"])
def test_a_name_without_a_ready_made_model_is_converted(monkeypatch, tmp_path, name):
    assert fetched(monkeypatch, name, str(tmp_path), file_exists=False) == f"converted {name}"


def test_whisper_knows_its_languages_without_a_model():
    assert [whisper.knows_language(code, "small") for code in ("de", "yue", "xx")] == [
        True,
        True,
        False,
    ]


def test_a_name_means_the_same_model_whichever_way_it_is_fetched():
    assert [
        whisper_files.original_repository(name)
        for name in ("large", "turbo", "distil-large-v3", "me/mine")
    ] == [
        "openai/whisper-large-v3",
        "openai/whisper-large-v3-turbo",
        "distil-whisper/distil-large-v3",
        "me/mine",
    ]


def test_a_model_for_english_alone_is_refused_for_a_german_suite(tmp_path):
    write(tmp_path / "prober.yaml", {"whisper_model": "small.en"})
    arguments = [
        "run",
        "--suite",
        "continuity",
        "--room",
        "quiet",
        "--distance",
        "2m",
        "--simulate",
        "--dry-run",
    ]
    result = CliRunner().invoke(cli, ["--home", tmp_path, *arguments])
    assert result.exit_code == 2
    assert "knows no language 'de' with the model 'small.en'" in result.stderr


PARROT = """
from prober.asr.recogniser import Transcript
def find_weights(model, home, announce_download): return home / model
def knows_language(language, model): return True
def load(weights): return lambda speech, language, detect_language=False: Transcript(weights.name)
"""


def test_another_recogniser_is_one_file(tmp_path, monkeypatch):
    (tmp_path / "parrot.py").write_text(PARROT)
    monkeypatch.setattr(prober.asr, "__path__", [*prober.asr.__path__, str(tmp_path)])
    parrot = recogniser.named("parrot")
    assert (
        parrot.load(parrot.find_weights("Hello", tmp_path, None))(np.ones(9), "en").text == "Hello"
    )
    for name in ("pieces", "missing"):
        with pytest.raises(InputError, match=f"no recogniser '{name}'"):
            recogniser.named(name)
