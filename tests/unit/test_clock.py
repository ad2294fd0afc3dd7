"""Delay estimates and the track through them, on planted truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Span, resample
from prober.errors import RigError
from prober.measure.clock import Clock, DelayTrack, Jump, align, track_delay
from prober.measure.delay import DelayEstimate, estimate_delay, moment_of_jump_s, whiten
from prober.measure.faults import check_clock
from prober.stimulus import noise

seeds = st.integers(0, 1000)
TIMES_S = np.arange(1.0, 13.0)


def estimates(lags_s, score=40):
    return [
        DelayEstimate(time_s, lag_s, score) for time_s, lag_s in zip(TIMES_S, lags_s, strict=True)
    ]


@given(seeds, st.integers(0, 2 * DEVICE_RATE_HZ))
def test_a_marker_is_found_under_noise_ten_times_as_strong(seed, n_delay):
    marker = noise.marker(seed)
    heard = np.pad(marker, (n_delay, DEVICE_RATE_HZ))
    heard += np.sqrt(10) * np.random.default_rng(seed).standard_normal(len(heard))
    white = [
        whiten(resample(x, DEVICE_RATE_HZ, RATE_HZ))
        for x in (marker, heard, noise.marker(seed + 1))
    ]
    found = estimate_delay(white[0], white[1], Span(0, 0.5), Span(-0.1, 2.5))
    assert found.found
    assert found.lag_s == pytest.approx(n_delay / DEVICE_RATE_HZ, abs=1e-5)
    assert not estimate_delay(white[2], white[1], Span(0, 0.5), Span(-0.1, 2.5)).found


@given(st.floats(-0.2, 0.2), st.floats(-600, 600))
def test_a_steady_clock_is_recovered(delay_s, drift_ppm):
    track = track_delay(Clock(0, 0), estimates(delay_s + TIMES_S * drift_ppm * 1e-6))
    assert track.unsteadiness_s == 0
    assert (track.clock.delay_s * 1e4, track.clock.drift_ppm) == pytest.approx(
        (delay_s * 1e4, drift_ppm), abs=0.5
    )


@given(st.floats(0, 6.3), st.floats(0.002, 0.012))
def test_wander_and_a_jump_are_followed_and_counted_as_error(phase, jump_s):
    lags_s = 0.0005 * np.sin(0.3 * TIMES_S + phase) + jump_s * (TIMES_S > 6)
    track = track_delay(Clock(0, 0), estimates(lags_s))
    assert [track.heard_s(time_s) - time_s for time_s in TIMES_S] == pytest.approx(lags_s, abs=1e-5)
    assert track.unsteadiness_s > jump_s - 0.0005
    check_clock(track, glitched=False)


@given(st.integers(0, len(TIMES_S) - 1), st.sampled_from([0.004, 0.0351, -0.2]))
def test_one_stray_peak_is_no_loss_of_samples(index, stray_s):
    found = estimates(np.zeros(len(TIMES_S)))
    found[index] = DelayEstimate(TIMES_S[index], stray_s, 10)
    track = track_delay(Clock(0, 0), found)
    assert (track.jumps, track.clock.delay_s) == ((), pytest.approx(0))


def test_a_loss_that_only_the_closing_marker_shows_is_refused():
    track = track_delay(
        Clock(0, 0), estimates(np.zeros(len(TIMES_S))), markers=[DelayEstimate(20, -0.02, 10)]
    )
    with pytest.raises(RigError, match=r"jumped by 20\.0 ms"):
        check_clock(track, glitched=False)


@pytest.mark.parametrize("lost_s_per_s", [0.0015, -0.003])
def test_a_steady_loss_of_samples_is_refused(lost_s_per_s):
    with pytest.raises(RigError, match="keeps moving one way"):
        check_clock(track_delay(Clock(0, 0), estimates(TIMES_S * lost_s_per_s)), glitched=False)


def test_the_moment_of_a_jump_is_found():
    known = np.random.default_rng(0).standard_normal(3 * RATE_HZ)
    heard = np.r_[known[:20_000], np.zeros(80), known[20_000:]]
    moment_s = moment_of_jump_s(
        known, heard, DelayEstimate(0.5, 0, 40), DelayEstimate(2.5, 0.005, 40)
    )
    assert moment_s == pytest.approx(1.25, abs=0.005)


@pytest.mark.parametrize("unsteady", [False, True])
def test_aligning_undoes_the_track(unsteady):
    clock = Clock(0.12345, 150)
    track = (
        DelayTrack(clock, (Jump(2.9, 0.004),), (0.0, 3.0), (0.0003, -0.0002))
        if unsteady
        else DelayTrack(clock)
    )
    played_s = np.linspace(-1, 2.8, 1000)
    heard_s = [track.heard_s(time_s) for time_s in played_s]
    microphone = np.sin(
        2
        * np.pi
        * 3000
        * np.interp(np.arange(3 * DEVICE_RATE_HZ) / DEVICE_RATE_HZ, heard_s, played_s)
    )
    aligned = align(microphone.astype(np.float32), track)
    assert (
        np.abs(aligned - np.sin(2 * np.pi * 3000 * np.arange(len(aligned)) / RATE_HZ))[
            500:40_000
        ].max()
        < 0.02
    )
