"""The model of speech endings and the tests of whose a sound is, on planted takes that nothing was fitted to."""

import numpy as np
import pytest
from fit_timing import trial_of
from hypothesis import given
from hypothesis import strategies as st
from rigs import NEWS, speech
from scipy import signal

from prober.audio.sound import RATE_HZ, Span
from prober.judge.figures import bound_ms
from prober.measure import ending_model
from prober.measure.activity import InterferenceModel, Spectrogram, find_activity
from prober.measure.ending import Endings
from prober.measure.reverb_model import ReverbModel
from prober.measure.voice import attribute, typical
from prober.simulate.script import SENTENCES, earcon

RANDOM_SEEDS = range(30_000, 30_040)


@pytest.fixture(scope="module")
def trials():
    voices = [[speech(text) for text in SENTENCES["en"]], [speech(NEWS, "en_GB-cori-high")] * 2]
    return list(filter(None, (trial_of(seed, voices, [], ending_model.fitted()) for seed in RANDOM_SEEDS)))


def test_endings_are_timed_and_their_bounds_hold(trials):
    errors_s = np.abs([trial.errors_s["ending"] for trial in trials])
    bounds_s = np.array([trial.doubts_s["ending"] @ ending_model.fitted().ending_bound_factors for trial in trials])
    near = np.array([trial.condition.startswith("near") for trial in trials])
    assert len(trials) >= 38
    assert np.median(errors_s[near]) <= 0.008
    assert np.median(errors_s[~near]) <= 0.03
    assert np.mean(errors_s <= bounds_s) >= 0.85
    assert np.median(bounds_s[near]) <= 0.07


@given(st.integers(0, 1000), st.integers(1, 200))
def test_the_posterior_is_a_distribution_and_later_speech_rules_out_an_earlier_end(seed, n_frames):
    outputs = np.random.default_rng(seed).normal(0, 1, (n_frames + 1, ending_model.N_OUTPUTS))
    outputs[-1, ending_model.SILENCE] = -1000
    posterior = ending_model.posterior(outputs)
    assert posterior.sum() == pytest.approx(1)
    assert posterior[-1].sum() == pytest.approx(1)


def heard(*sounds, gain=0.01):
    samples = np.concatenate([np.zeros(RATE_HZ), *sounds, np.zeros(RATE_HZ)]) * gain
    samples += 3e-5 * np.random.default_rng(0).standard_normal(len(samples))
    return find_activity(Spectrogram(samples.astype(np.float32)), InterferenceModel(), 0)


def test_an_ending_under_noise_as_loud_as_the_speech_claims_no_precision():
    activity = heard(speech(SENTENCES["en"][0]), gain=1e-5)
    ending = Endings(activity, Span(1, 4), ReverbModel.of_cable(), threshold=1e-10 * 0.05**2).of(Span(1, 4))
    assert bound_ms(ending.bound_s) is None


def laugh():
    """Five bursts of one breathy vowel, on a falling pitch."""
    time_s, random = np.arange(round(1.1 * RATE_HZ)) / RATE_HZ, np.random.default_rng(1)
    source = signal.sawtooth(2 * np.pi * (330 * time_s - 50 * time_s**2)) + random.standard_normal(len(time_s)) / 2
    vowel = sum(signal.lfilter(*signal.iirpeak(hz, 6, fs=RATE_HZ), source) for hz in (850, 1350, 2800))
    bursts = vowel * np.sin(2 * np.pi * 4.5 * time_s).clip(0)
    return bursts / bursts.std()


def cough():
    noise = signal.lfilter(
        *signal.butter(2, (300, 2500), "bandpass", fs=RATE_HZ), np.random.default_rng(2).standard_normal(5000)
    )
    return noise * np.exp(-np.arange(5000) / 1200) * 5


@pytest.fixture(scope="module")
def known():
    return typical([attribute(heard(speech(text)), None, Span(0, 9), None).loudest for text in SENTENCES["en"][:3]])


@pytest.mark.parametrize("sound", [laugh, cough, earcon])
def test_other_sounds_are_not_the_subject(known, sound):
    assert attribute(heard(sound(), gain=0.004), known, Span(0, 9), None).subject == []


def test_the_subjects_next_sentence_is_its_own_and_a_softer_voice_is_not(known):
    own, other = (
        attribute(heard(samples), known, Span(0, 9), None)
        for samples in (speech(SENTENCES["en"][3]), 0.15 * speech(NEWS, "en_US-john-medium"))
    )
    assert own.subject and not own.unattributed
    assert not other.subject
