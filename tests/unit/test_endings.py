"""The model of speech endings and the tests of whose a sound is, on planted takes that nothing was
fitted to.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_endings import Scene
from rigs import NEWS, speech
from scipy import signal

from prober.audio.sound import RATE_HZ, Span
from prober.judge.figures import bound_ms
from prober.measure import offset_model
from prober.measure.activity import InterferenceModel, Spectrogram, find_activity
from prober.measure.replies import time_speech
from prober.measure.reverb_model import ReverbModel
from prober.measure.spectra import STFT_32MS
from prober.measure.speech import SpeechFinder
from prober.measure.speech_offset import OffsetEstimator
from prober.measure.voice import attribute, typical
from prober.simulate.script import SENTENCES, earcon

RANDOM_SEEDS = range(30_000, 30_040)


def timed_ending(seed, voices):
    """Returns the absolute error, the stated bound and whether the microphone is near.

    None if no speech was found.
    """
    scene = Scene(seed, voices)
    activity, truth = scene.take()
    spoken = [
        one
        for one in activity.utterances
        if one.span.overlaps(Span(truth.onset_s, truth.end_s + 0.05))
    ]
    if not spoken:
        return None
    parts = time_speech(activity, spoken, quiet_s=np.inf, path=scene.path, shift_s=0).parts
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
    return find_activity(Spectrogram(samples.astype(np.float32)), InterferenceModel(), 0)


def test_an_ending_under_noise_as_loud_as_the_speech_claims_no_precision():
    activity = heard(speech(SENTENCES["en"][0]), gain=1e-5)
    ending = OffsetEstimator(
        activity, Span(1, 4), ReverbModel.of_cable(), threshold=1e-10 * 0.05**2
    ).of(Span(1, 4))
    assert bound_ms(ending.bound_s) is None


def laugh():
    """Five bursts of one breathy vowel, on a falling pitch."""
    time_s, random = np.arange(round(1.1 * RATE_HZ)) / RATE_HZ, np.random.default_rng(1)
    source = (
        signal.sawtooth(2 * np.pi * (330 * time_s - 50 * time_s**2))
        + random.standard_normal(len(time_s)) / 2
    )
    vowel = sum(
        signal.lfilter(*signal.iirpeak(hz, 6, fs=RATE_HZ), source) for hz in (850, 1350, 2800)
    )
    bursts = vowel * np.sin(2 * np.pi * 4.5 * time_s).clip(0)
    return bursts / bursts.std()


def cough():
    noise = signal.lfilter(
        *signal.butter(2, (300, 2500), "bandpass", fs=RATE_HZ),
        np.random.default_rng(2).standard_normal(5000),
    )
    return noise * np.exp(-np.arange(5000) / 1200) * 5


@pytest.fixture(scope="module")
def known():
    return typical(
        [
            attribute(heard(speech(text)), None, Span(0, 9), None).loudest
            for text in SENTENCES["en"][:3]
        ]
    )


@pytest.mark.parametrize("sound", [laugh, cough, earcon])
def test_other_sounds_are_not_the_subject(known, sound):
    assert attribute(heard(sound(), gain=0.004), known, Span(0, 9), None).subject == []


def test_the_subjects_next_sentence_is_its_own_and_a_softer_voice_is_not(known):
    own, other = (
        attribute(heard(samples), known, Span(0, 9), None)
        for samples in (speech(SENTENCES["en"][3]), 0.15 * speech(NEWS, "en_US-john-medium"))
    )
    assert own.subject
    assert not own.unattributed
    assert not other.subject


@pytest.mark.parametrize(("echo_gate", "n_utterances"), [(1.0, 2), (0.0, 1)])
def test_a_cut_word_belongs_to_the_reply_if_the_residual_echo_hid_the_gap(echo_gate, n_utterances):
    """The word is cut in its first consonant, which is no speech to Silero."""
    consonant = 0.3 * np.random.default_rng(3).standard_normal(round(0.08 * RATE_HZ))
    activity = heard(speech(SENTENCES["en"][0]), np.zeros(RATE_HZ), consonant)
    level = activity.powers.sum(axis=1)
    reply, word = activity.sounds
    gate = np.zeros_like(level)
    gate[Span(reply.end_s, word.start_s - 0.2).indices(STFT_32MS.per_s)] = echo_gate
    _, utterances = SpeechFinder(activity.residual, level, gate).find(activity.sounds)
    assert len(utterances) == n_utterances
