"""The model of speech endings, on planted takes that nothing was fitted to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_endings import Scene
from rigs import NEWS, speech

from prober.audio.sound import RATE_HZ, Span
from prober.judge.figures import bound_ms
from prober.measure import offset_model
from prober.measure.activity import Spectrogram, find_activity
from prober.measure.replies import time_speech
from prober.measure.reverb_model import ReverbModel
from prober.measure.speech import find_speech
from prober.measure.speech_offset import OffsetEstimator
from prober.simulate.script import SENTENCES

RANDOM_SEEDS = range(30_000, 30_040)


def timed_ending(seed, voices):
    """Returns the absolute error, the stated bound and whether the microphone is near.

    None if no speech was found.
    """
    scene = Scene(seed, voices)
    attribution, truth = scene.take()
    parts = time_speech(attribution, find_speech(attribution), np.inf, scene.path, shift_s=0).parts
    if not any(part.span.overlaps(Span(truth.onset_s, truth.end_s)) for part in parts):
        return None
    # A chime after the ending may have made a part of its own.
    end = [part.end for part in parts if part.onset.time_s <= truth.end_s][-1]
    return abs(end.time_s - truth.end_s), end.bound_s, scene.condition.startswith("near")


@pytest.fixture(scope="module")
def trials():
    voices = [[speech(text) for text in SENTENCES["en"]], [speech(NEWS, "en_GB-cori-high")] * 2]
    return list(filter(None, (timed_ending(seed, voices) for seed in RANDOM_SEEDS)))


def test_endings_are_timed_and_their_bounds_hold(trials):
    errors_s, bounds_s, near = map(np.array, zip(*trials, strict=True))
    assert len(trials) >= 38
    assert np.median(errors_s[near]) <= 0.008
    assert np.median(errors_s[~near]) <= 0.03
    assert np.mean(errors_s <= bounds_s) >= 0.85
    assert np.median(bounds_s[near]) <= 0.07


@given(st.integers(0, 1000), st.integers(1, 200))
def test_the_posterior_is_a_distribution_and_later_speech_rules_out_an_earlier_end(seed, n_frames):
    outputs = np.random.default_rng(seed).normal(0, 1, (n_frames + 1, offset_model.N_OUTPUTS))
    outputs[-1, offset_model.SILENCE] = -1000
    posterior = offset_model.posterior(outputs)
    assert posterior.sum() == pytest.approx(1)
    assert posterior[-1].sum() == pytest.approx(1)


def heard(*sounds, gain=0.01):
    samples = np.concatenate([np.zeros(RATE_HZ), *sounds, np.zeros(RATE_HZ)]) * gain
    samples += 3e-5 * np.random.default_rng(0).standard_normal(len(samples))
    return find_activity(Spectrogram(samples.astype(np.float32)), 0)


def test_an_ending_under_noise_as_loud_as_the_speech_claims_no_precision():
    activity = heard(speech(SENTENCES["en"][0]), gain=1e-5)
    ending = OffsetEstimator(
        activity, Span(1, 4), ReverbModel.of_cable(), threshold=1e-10 * 0.05**2
    ).of(Span(1, 4))
    assert bound_ms(ending.bound_s) is None
