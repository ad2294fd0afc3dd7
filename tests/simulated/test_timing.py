"""Onsets and cuts against planted truth, through the whole path from loudspeaker to result."""

import numpy as np
import pytest
from rigs import (
    ASK,
    CLIPS,
    Rig,
    answer,
    chime,
    outcomes,
    says,
    silence,
    speech,
    steady_story,
    step,
    stops,
    story,
)

from prober.audio import levels, sound
from prober.audio.decoding import read_mono
from prober.audio.sound import RATE_HZ, Sound
from prober.stimulus import voices


def assert_timed(result, figure, true_ms, within_ms=10):
    assert result.outcome == "pass", result.detail
    assert abs(getattr(result, figure) - true_ms) <= min(within_ms, result.uncertainty_ms)


@pytest.mark.parametrize("delay_s", [0.040, 1.0])
def test_onset_does_not_depend_on_a_device_delay_that_changes_with_each_open(rig, delay_s):
    (result,) = rig.changed(delay_s=delay_s).play([step()], [says(after_s=0.8)]).results
    assert_timed(result, "onset_ms", 800)
    assert result.device_delay_ms == pytest.approx(delay_s * 1000, abs=1)


def test_trailing_silence_in_the_prompt_file_changes_nothing(rig, tmp_path):
    clip = read_mono(voices.speak([ASK], "en_US-john-medium")[ASK])
    onsets_ms = []
    for tail_s in (0, 0.7):
        path = tmp_path / f"{tail_s}.wav"
        sound.write(
            path, Sound(np.pad(clip.samples * 0.9, (0, round(tail_s * clip.rate_hz))), clip.rate_hz)
        )
        played = rig.play([step()], [says()], suite={"clips": CLIPS | {"ask": {"file": path}}})
        onsets_ms.append(played.results[0].onset_ms)
    assert onsets_ms == pytest.approx([800, 800], abs=5)
    assert abs(onsets_ms[0] - onsets_ms[1]) < 1


def test_faint_hiss_before_the_reply_is_not_its_onset(rig):
    hiss = 0.03 * np.random.default_rng(1).standard_normal(round(0.4 * RATE_HZ))
    (result,) = rig.play([step()], [says(after_s=0.9, what=np.r_[hiss, answer()[1280:]])]).results
    assert_timed(result, "onset_ms", 900)


def test_two_sentences_with_a_pause_are_one_answer(rig):
    filler = speech("Let me check.")
    reply = np.r_[filler, silence(2.5 - 0.16), answer()]  # each has 80 ms of margin
    played = rig.play([step(expect={"contains": ["68"]})], [says(after_s=0.4, what=reply)])
    (result,) = played.results
    assert_timed(result, "onset_ms", 400)
    assert [part.start_ms for part in result.parts] == pytest.approx(
        [400, 400 + len(filler) / 16 + 2340], abs=15
    )
    assert result.gaps_ms == pytest.approx([2500], abs=200)


def test_a_chime_is_the_first_sound_and_not_the_onset(rig):
    (result,) = rig.play(
        [step()], [says(after_s=0.5, what=np.r_[chime(), silence(1.27), answer()])]
    ).results
    assert result.first_sound_ms == pytest.approx(500, abs=25)
    assert_timed(
        result, "onset_ms", 2010
    )  # the chime's support begins 10 ms before its first sample


def test_talking_over_the_prompt_gives_a_negative_onset(rig):
    (result,) = rig.play([step()], [says(after_s=-0.1)]).results
    assert_timed(result, "onset_ms", -100)


@pytest.mark.parametrize("which", ["rig", "laptop"])
def test_onset_and_cut_under_a_television_as_loud_as_the_talker(request, which):
    noise = {"background": "tv", "snr_db": 0}
    played = request.getfixturevalue(which).play(
        [step(**noise), step("stop", say="other", **noise)],
        [says(), says("other", what=steady_story()), stops(0.4)],
    )
    assert_timed(played.results[0], "onset_ms", 800)
    assert_timed(played.results[1], "cancel_ms", 400, within_ms=15)
    assert played.results[1].cancel_is_bound is False
    assert played.results[1].cancel_from_cue_start_ms > 600
    assert played.results[0].snr_db.achieved == pytest.approx(0, abs=0.5)


def test_the_cue_comes_two_seconds_into_the_reply_that_is_heard(rig):
    for onset_s in (0.5, 2.1):
        notes = (
            rig.changed(delay_s=0.6)
            .play([step("stop")], [says(after_s=onset_s, what=story()), stops()])
            .takes[0]
            .notes
        )
        assert notes.cue.start_s - notes.prompt.end_s - onset_s == pytest.approx(2.0, abs=0.1)


def test_a_stop_that_falls_into_a_pause_gives_only_a_bound_and_needs_a_cut_in_another_step(rig):
    first = story(1)  # it ends about 0.8 s after the cue does
    reply = np.r_[first, silence(1.5), story()]
    reactions = [says(what=reply), stops(1.4), says("other", what=steady_story()), stops(1.2)]
    result, _ = rig.play([step("stop"), step("stop", say="other")], reactions).results
    assert result.outcome == "pass"
    assert result.cancel_is_bound is True
    ended_ms = result.onset_ms + 1000 * levels.support_span(first).duration_s - result.cue.end_ms
    assert result.cancel_ms == pytest.approx(ended_ms, abs=result.uncertainty_ms)
    assert result.cancel_ms < 1300


# The first is ten minutes of an ordinary crystal. The second gets nearly as far ahead in two.
@pytest.mark.parametrize(
    ("drift_ppm", "n_waits"),
    [pytest.param(150, 6, marks=pytest.mark.proof), pytest.param(600, 1, marks=pytest.mark.slow)],
)
def test_error_does_not_grow_under_a_fast_clock(drift_ppm, n_waits):
    rig = Rig.calibrated(reverberation_s=0.3, drift_ppm=drift_ppm)
    assert rig.calibration.drift_ppm == pytest.approx(drift_ppm, abs=1)
    wait = step("no_reply", say="other", timeout_s=100)
    played = rig.play([step(), *[wait] * n_waits, step()], [says(), says()])
    assert outcomes(played) == ["pass"] * (n_waits + 2)
    assert played.takes[-1].notes.origin_s > 100 * n_waits
    for result in (played.results[0], played.results[-1]):
        assert_timed(result, "onset_ms", 800, within_ms=3)
        assert result.drift_ppm == pytest.approx(drift_ppm, abs=2)


def test_a_tap_times_the_subject_and_a_loopback_the_device():
    audio = {"microphone_channel": 0, "loopback_channel": 1, "tap_channel": 2}
    rig = Rig.calibrated(reverberation_s=0.3, audio=audio, microphone={"beside": "loudspeaker"})
    assert rig.calibration.flight_ms == pytest.approx(0.3 / 343 * 1000, abs=0.1)
    # So soft that the microphone alone would miss it.
    played = rig.changed(subject_db_spl=25).play(
        [step("stop")], [says(what=steady_story()), stops(0.4)]
    )
    assert_timed(played.results[0], "cancel_ms", 400, within_ms=5)
    assert played.results[0].onset_ms == pytest.approx(800, abs=4)
    assert played.results[0].device_delay_ms == pytest.approx(100, abs=0.5)
    for unplugged in (1, 2):
        played = rig.play(
            [step()], [says()], on_heard=lambda x, _, n=unplugged: x * (np.arange(3) != n)
        )
        assert outcomes(played) == ["extra_input_silent"]
