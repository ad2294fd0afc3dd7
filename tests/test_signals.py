"""The signal processing underneath, on planted truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Span, resample
from prober.measure import clock, response
from prober.measure.clock import Clock, Sighting
from prober.measure.spectra import SPEECH, Frames, power
from prober.simulate.acoustics import Convolver
from prober.stimulus import noise

seeds = st.integers(0, 1000)


@given(seeds, st.integers(600, 5000), st.sampled_from([SPEECH, Frames(512, 256), Frames(256, 32)]))
def test_spectra_can_be_undone(seed, n_samples, frames):
    samples = np.random.default_rng(seed).standard_normal(n_samples)
    assert frames.inverse(frames.forward(samples), n_samples) == pytest.approx(samples, abs=1e-3)


def test_a_frames_powers_add_up_to_the_mean_square():
    sine = np.sin(2 * np.pi * 1000 * np.arange(RATE_HZ) / RATE_HZ)
    assert power(SPEECH.forward(sine))[50].sum() == pytest.approx(0.5, rel=1e-3)


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 4))
def test_runs_cover_every_true_and_lie_further_apart_than_the_bridge(flags, bridge):
    found = levels.runs(np.array(flags, bool), bridge)
    assert {i for i, flag in enumerate(flags) if flag} <= {i for start, stop in found for i in range(start, stop)}
    assert all(flags[start] and flags[stop - 1] for start, stop in found)
    assert all(found[i + 1][0] - found[i][1] > bridge for i in range(len(found) - 1))


@given(st.integers(0, 8000), st.integers(0, 8000), st.floats(1e-3, 1))
def test_support_follows_the_sound_and_not_its_padding_or_gain(n_before, n_after, gain):
    span = levels.support_span(np.pad(np.full(4000, gain), (n_before, n_after)))
    assert (span.start_s, span.duration_s) == pytest.approx((n_before / RATE_HZ - 0.01, 0.27), abs=2e-4)


@given(seeds, st.integers(0, 2 * DEVICE_RATE_HZ))
def test_a_marker_is_found_under_noise_ten_times_as_strong(seed, n_delay):
    marker = noise.marker(seed)
    heard = np.pad(marker, (n_delay, DEVICE_RATE_HZ))
    heard += np.sqrt(10) * np.random.default_rng(seed).standard_normal(len(heard))
    white = [clock.whiten(resample(x, DEVICE_RATE_HZ, RATE_HZ)) for x in (marker, heard, noise.marker(seed + 1))]
    found = clock.sight(white[0], white[1], Span(0, 0.5), Span(-0.1, 2.5))
    assert found.found
    assert found.lag_s == pytest.approx(n_delay / DEVICE_RATE_HZ, abs=1e-5)
    assert not clock.sight(white[2], white[1], Span(0, 0.5), Span(-0.1, 2.5)).found


@given(st.floats(-0.2, 0.2), st.floats(-300, 300))
def test_a_steady_clock_is_recovered_and_a_slip_is_not_taken_for_one(delay_s, drift_ppm):
    sightings = [Sighting(t, delay_s + t * drift_ppm * 1e-6, 40) for t in (1.0, 2.5, 3.5, 12.0)]
    fit = clock.fit(Clock(0, 0), sightings)
    assert not fit.slipped
    assert (fit.clock.delay_s * 1e4, fit.clock.drift_ppm) == pytest.approx((delay_s * 1e4, drift_ppm), abs=0.5)
    assert clock.fit(Clock(0, 0), [*sightings[:3], Sighting(12, sightings[3].lag_s - 0.01, 40)]).slipped


def test_retiming_undoes_delay_and_drift():
    true = Clock(0.12345, 150)
    played_s = (np.arange(3 * DEVICE_RATE_HZ) / DEVICE_RATE_HZ - true.delay_s) / (1 + 150e-6)
    retimed = clock.retime(np.sin(2 * np.pi * 3000 * played_s).astype(np.float32), true)
    wanted = np.sin(2 * np.pi * 3000 * np.arange(len(retimed)) / RATE_HZ)
    assert np.abs(retimed - wanted)[500:-500].max() < 0.005


def test_averaging_periods_ignores_what_disturbs_only_one():
    random = np.random.default_rng(0)
    true = random.standard_normal(RATE_HZ)
    periods = true + 0.01 * random.standard_normal((5, RATE_HZ))
    periods[2, 4000:8000] += 3 * random.standard_normal(4000)
    assert levels.rms_dbfs(response.average_periods(periods) - true) < -40


def test_the_direct_sound_is_the_first_arrival_and_not_the_strongest():
    planted = np.zeros(4000)
    planted[[600, 900]] = 0.5, 1.0
    assert response.arrival(planted) == 600


@given(seeds)
def test_the_simulators_convolver_is_a_convolution(seed):
    random = np.random.default_rng(seed)
    path, samples = random.standard_normal(random.integers(1, 300)), random.standard_normal(640)
    convolver = Convolver([path], 64)
    blocks = [convolver([block]) for block in samples.reshape(-1, 64)]
    assert np.concatenate(blocks) == pytest.approx(signal.convolve(samples, path)[:640], abs=1e-3)
