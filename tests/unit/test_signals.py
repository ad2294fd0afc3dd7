"""The signal processing underneath, on planted truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ
from prober.measure import impulse_response
from prober.measure.convolution import LEAD, Blocks, convolve
from prober.measure.spectra import STFT_16MS, STFT_32MS, TIGHT_STFT, power, smooth
from prober.simulate.acoustics import Convolver

seeds = st.integers(0, 1000)


@given(seeds, st.integers(600, 5000), st.sampled_from([STFT_32MS, STFT_16MS, TIGHT_STFT]))
def test_spectra_can_be_undone(seed, n_samples, frames):
    samples = np.random.default_rng(seed).standard_normal(n_samples)
    assert frames.inverse(frames.forward(samples), n_samples) == pytest.approx(samples, abs=1e-3)


def test_a_frames_powers_add_up_to_the_mean_square():
    sine = np.sin(2 * np.pi * 1000 * np.arange(RATE_HZ) / RATE_HZ)
    assert power(STFT_32MS.forward(sine))[50].sum() == pytest.approx(0.5, rel=1e-3)


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 4))
def test_runs_cover_every_true_and_lie_further_apart_than_the_bridge(flags, bridge):
    found = levels.runs(np.array(flags, bool), bridge)
    assert {i for i, flag in enumerate(flags) if flag} <= {
        i for start, stop in found for i in range(start, stop)
    }
    assert all(flags[start] and flags[stop - 1] for start, stop in found)
    assert all(found[i + 1][0] - found[i][1] > bridge for i in range(len(found) - 1))


@given(st.integers(0, 8000), st.integers(0, 8000), st.floats(1e-3, 1))
def test_support_follows_the_sound_and_not_its_padding_or_gain(n_before, n_after, gain):
    span = levels.support_span(np.pad(np.full(4000, gain), (n_before, n_after)))
    assert (span.start_s, span.duration_s) == pytest.approx(
        (n_before / RATE_HZ - 0.01, 0.27), abs=2e-4
    )


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_smoothing_is_a_moving_mean(seed, n_frames, n_bins):
    values = np.random.default_rng(seed).standard_normal((20, 15))
    wanted = ndimage.uniform_filter(values, (n_frames, n_bins), mode="nearest")
    assert smooth(values, n_frames, n_bins) == pytest.approx(wanted)


@given(seeds, st.integers(1, 30_000), st.integers(LEAD, 2000))
def test_block_convolution_is_a_convolution_and_has_its_adjoints(seed, n_samples, n_taps):
    played, heard, taps = map(
        np.random.default_rng(seed).standard_normal, (n_samples, n_samples, n_taps)
    )
    wanted = np.pad(signal.convolve(played, taps), (0, 1))[LEAD : LEAD + n_samples]
    assert np.abs(convolve(taps, played) - wanted).max() < 1e-3
    blocks, product = Blocks(n_samples, n_taps), pytest.approx(wanted @ heard, abs=0.1)
    assert (
        blocks.correlated_with_played(blocks.of_heard(heard), blocks.of_played(played)) @ taps
        == product
    )
    assert blocks.correlated_with_response(heard, blocks.of_response(taps)) @ played == product


def test_averaging_periods_ignores_what_disturbs_only_one():
    random = np.random.default_rng(0)
    true = random.standard_normal(RATE_HZ)
    periods = true + 0.01 * random.standard_normal((5, RATE_HZ))
    periods[2, 4000:8000] += 3 * random.standard_normal(4000)
    assert levels.rms_dbfs(impulse_response.average_periods(periods) - true) < -40


def test_the_direct_sound_is_the_first_arrival_and_not_the_strongest():
    planted = np.zeros(4000)
    planted[[600, 900]] = 0.5, 1.0
    assert impulse_response.direct_sound_index(planted) == 600


@given(seeds)
def test_the_simulators_convolver_is_a_convolution(seed):
    random = np.random.default_rng(seed)
    path, samples = random.standard_normal(random.integers(1, 300)), random.standard_normal(640)
    convolver = Convolver([path], 64)
    blocks = [convolver([block]) for block in samples.reshape(-1, 64)]
    assert np.concatenate(blocks) == pytest.approx(signal.convolve(samples, path)[:640], abs=1e-3)
