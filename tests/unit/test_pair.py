"""`prober analyze --played --heard`: replies in two recordings that come with nothing else."""

import functools
import json

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from rigs import NEWS, answer, speech
from scipy import signal

from prober.api import models
from prober.asr.recogniser import Transcript
from prober.audio import levels
from prober.audio.sound import RATE_HZ, resample
from prober.cli import cli
from prober.pipeline.transcription import Transcription

LEAD_S, REPLY_AT_S, DRIFT_PPM = 3.0, 7.0, 120
HEARD_RATE_HZ = 44_100


def through_a_room(samples, seed):
    decay = np.random.default_rng(seed).standard_normal(4000) * np.exp(-np.arange(4000) / 600)
    return signal.fftconvolve(samples, np.r_[1, np.zeros(80), 0.5 * decay / np.linalg.norm(decay)])[
        : len(samples)
    ]


@functools.cache
def played():
    """Its first seconds are silent, so that the heard file may begin within them."""
    return np.pad(0.05 * speech(NEWS, "en_GB-cori-high"), (round(LEAD_S * RATE_HZ), RATE_HZ))


def heard(with_reply=True):
    """On the played file's time line, from a loudspeaker that distorts."""
    samples = np.pad(through_a_room(np.tanh(4 * played()) / 4, 1), (0, RATE_HZ))
    if with_reply:
        reply = 0.04 * through_a_room(np.pad(answer(), (0, 4000)), 2)
        samples[round((REPLY_AT_S - levels.support_span(answer()).start_s) * RATE_HZ) :][
            : len(reply)
        ] += reply
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples))


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    words = Transcription(lambda: lambda *_: Transcript("Sixty-eight."), {})
    monkeypatch.setattr(models, "transcription", lambda *_: words)

    def run(played_samples, heard_samples, *options):
        files = tmp_path / "played.wav", tmp_path / "heard.flac"
        soundfile.write(files[0], played_samples, RATE_HZ)
        soundfile.write(
            files[1],
            resample(heard_samples, RATE_HZ, HEARD_RATE_HZ * (1 + DRIFT_PPM * 1e-6)),
            HEARD_RATE_HZ,
        )
        arguments = [
            "--home",
            tmp_path / "nowhere",
            "analyze",
            "--played",
            files[0],
            "--heard",
            files[1],
            *options,
        ]
        return CliRunner().invoke(cli, list(map(str, arguments)))

    return run


@pytest.mark.parametrize("later_s", [2.9, -2.5])
def test_a_reply_is_timed_in_the_heard_file(analyze, later_s):
    n_later = round(later_s * RATE_HZ)
    shifted = np.r_[
        np.random.default_rng(1).normal(0, 3e-4, max(n_later, 0)), heard()[max(-n_later, 0) :]
    ]
    done = analyze(np.c_[played(), played()], shifted, "--json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["reason"]) == (0, None)
    assert result["device_delay_ms"] == pytest.approx(1000 * later_s, abs=1)
    assert result["drift_ppm"] == pytest.approx(DRIFT_PPM, abs=3)
    assert result["echo_removed_db"] > 15
    (reply,) = result["replies"]
    assert reply["start_s"] == pytest.approx(
        REPLY_AT_S + later_s, abs=min(reply["uncertainty_ms"], 30) / 1000
    )
    assert reply["transcript"] == "Sixty-eight."


def test_the_echo_of_a_path_that_changes_for_a_while_is_no_reply(analyze):
    long_played = np.tile(played(), 3)
    changed = np.zeros(len(long_played))
    changed[len(played()) :][: (len(played()) * 2) // 3] = 1
    echo = through_a_room(long_played, 1) + changed * np.roll(long_played, 37)
    echo += np.random.default_rng(0).normal(0, 3e-3, len(echo))
    at_s = 2 * len(played()) / RATE_HZ + REPLY_AT_S
    reply = 0.1 * through_a_room(answer(), 2)
    echo[round((at_s - levels.support_span(answer()).start_s) * RATE_HZ) :][: len(reply)] += reply
    (found,) = json.loads(analyze(long_played, echo, "--json").stdout)["replies"]
    assert found["start_s"] == pytest.approx(at_s, abs=0.1)


def test_our_own_sound_is_no_reply(analyze):
    done = analyze(played(), heard(with_reply=False))
    assert (done.exit_code, done.stdout.splitlines()[0]) == (0, "No reply in the heard file")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (lambda: (played()[::-1], heard()), "loudspeaker_unheard"),
        (lambda: (0 * played(), heard()), "loudspeaker_unheard"),
        (lambda: (played(), 0 * heard()), "microphone_dead"),
        (lambda: (played(), heard()[:100]), "microphone_dead"),
        (lambda: (played(), 0.5 * (30 * heard()).clip(-1, 1)), "microphone_clipping"),
    ],
)
def test_what_cannot_be_measured_gets_a_reason_and_no_figure(analyze, files, reason):
    done = analyze(*files(), "--json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["reason"]) == (3, reason)
    assert (result["replies"], result["device_delay_ms"], result["echo_removed_db"]) == (
        [],
        None,
        None,
    )


def test_a_run_and_a_pair_are_not_given_together(analyze):
    done = analyze(played(), heard(), "--suite", "assistant-core")
    assert done.exit_code == 2
    assert "neither RUN nor --suite" in done.stderr


def test_a_file_with_samples_that_are_not_numbers_is_named(tmp_path):
    soundfile.write(file := tmp_path / "broken.wav", np.full(RATE_HZ, np.nan), RATE_HZ, "FLOAT")
    done = CliRunner().invoke(cli, ["analyze", "--played", str(file), "--heard", str(file)])
    assert done.exit_code == 2
    assert "broken.wav: holds samples that are not numbers" in done.stderr
