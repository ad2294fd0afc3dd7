"""The echo canceller and the model of its residual, on a planted echo and a planted near end."""

import functools

import numpy as np
import pytest
from rigs import NEWS, answer, speech
from scipy import signal

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Span, resample
from prober.measure.activity import Spectrogram, find_activity
from prober.measure.clock import Clock
from prober.measure.convolution import LEAD
from prober.measure.echo_cancel import cancel_echo
from prober.measure.echo_fit import model_of
from prober.measure.residual_echo import USUAL_RATIOS

N_SAMPLES = 6 * RATE_HZ
DOUBLE_TALK = Span(3.5, 5.0)
SINGLE_TALK = Span(1.0, 3.0)


@functools.cache
def played():
    return 0.05 * np.resize(speech(NEWS, "en_GB-cori-high"), N_SAMPLES)


def near_end(level_db=0):
    """Against the echo."""
    samples = np.zeros(N_SAMPLES)
    samples[DOUBLE_TALK.indices()] = (
        0.05 * levels.amplitude_of(level_db) * np.resize(answer(), 3 * RATE_HZ // 2)
    )
    return samples


def room(seed):
    """Half of the energy is direct, and the reverberation time is 0.3 s."""
    decay = np.random.default_rng(seed).standard_normal(4000) * np.exp(-np.arange(4000) / 700)
    return 0.7 * np.r_[np.zeros(LEAD), 1, np.zeros(60), decay / np.linalg.norm(decay)]


def arriving(samples, response):
    return signal.fftconvolve(samples, response)[LEAD : LEAD + len(samples)]


def compressed(samples):
    """3:1 over -36 dBFS, with a release of 0.1 s."""
    level = np.sqrt(signal.lfilter([1 / 1600], [1, 1 / 1600 - 1], samples**2))
    return samples * np.maximum(level / levels.amplitude_of(-36), 1) ** (-2 / 3)


def floor():
    return np.random.default_rng(0).normal(0, 1e-4, N_SAMPLES)


def cancelled(echo, near, model=None):
    microphone = resample(echo + near + floor(), RATE_HZ, DEVICE_RATE_HZ)
    return cancel_echo({0: played()}, microphone, model or model_of({0: room(1)}), Clock(0, 0))


def removed_db(result, echo, near, span):
    return levels.rms_dbfs(echo[span.indices()]) - levels.rms_dbfs(
        (result.residual - near)[span.indices()]
    )


@pytest.mark.parametrize(
    ("make_echo", "least_db"),
    [
        pytest.param(lambda: 2.5 * arriving(played(), room(1)), 30, id="another volume"),
        pytest.param(lambda: arriving(played(), room(2)), 20, id="other reflections"),
        pytest.param(lambda: arriving(compressed(played()), room(1)), 20, id="a compressor"),
    ],
)
def test_a_changed_echo_is_cancelled_and_the_near_end_is_kept(make_echo, least_db):
    echo, near = make_echo(), near_end(-6)
    result = cancelled(echo, near)
    assert removed_db(result, echo, near, SINGLE_TALK) > least_db
    assert removed_db(result, echo, near, DOUBLE_TALK) > least_db - 5


def test_what_one_recording_taught_helps_with_the_next():
    echo, near = arriving(played(), room(2)), near_end()
    first = cancelled(echo, near)
    taught = first.model[0].path.response
    assert levels.rms_dbfs(arriving(played(), taught) - echo) < levels.rms_dbfs(echo) - 15
    second = cancelled(echo, near, first.model)
    assert removed_db(second, echo, near, DOUBLE_TALK) > removed_db(first, echo, near, DOUBLE_TALK)


def test_no_path_is_fitted_to_a_recording_without_our_sound():
    model = model_of({0: room(1)})
    result = cancelled(np.zeros(N_SAMPLES), near_end(), model)
    assert result.model[0] is model[0]
    assert result.presence(SINGLE_TALK) < 4


def sounds(residual_db, near):
    """Of a residual echo that is our own speech through another room, and that swells and sinks by
    6 dB.
    """
    swell = 1 + np.sin(2 * np.pi * 0.7 * np.arange(N_SAMPLES) / RATE_HZ) / 3
    residual = (
        levels.amplitude_of(residual_db) * swell * arriving(played(), room(3)) + floor() + near
    )
    spectrogram = Spectrogram(residual, arriving(played(), room(1)))
    return find_activity(spectrogram, 0, spectrogram.learn(SINGLE_TALK)).sounds


@pytest.mark.parametrize("residual_db", [-30, -20, -8])
def test_the_residual_echo_is_no_sound_at_any_level_and_a_voice_over_it_is(residual_db):
    assert sounds(residual_db, 0) == []
    first, *_ = sounds(residual_db, near_end(residual_db + 14))
    spoken = levels.support_span(near_end())
    assert first.start_s == pytest.approx(spoken.start_s, abs=0.15)


def test_nothing_is_learnt_where_we_are_silent():
    before = 2 * USUAL_RATIOS
    assert Spectrogram(floor() + near_end()).learn(SINGLE_TALK, before) is before
