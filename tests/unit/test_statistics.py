"""Rates and their bounds, on published values and planted truth."""

import numpy as np
import pytest
from alarms import rates
from records import record, result
from scipy import special, stats

from prober.config.settings import Targets
from prober.results.baseline import compare
from prober.results.rates import Hourly, Rate
from prober.results.statistics import by_scenario, half_point
from prober.results.targets import target_statuses


def test_wilson_and_poisson_give_the_protocols_values():
    rate = Rate.counted(18, 34)
    assert (rate.low, rate.high) == pytest.approx((0.3673671298, 0.6854849553))
    assert Hourly.counted(0, 47.46).at_most == pytest.approx(227.2363292)
    assert Rate.counted(0, 0).low is None


@pytest.mark.parametrize(("n", "of"), [(0, 1), (1, 1), (3, 7), (73, 73), (950, 4000)])
def test_the_bounds_are_those_of_scipy(n, of):
    rate, hourly = Rate.counted(n, of), Hourly.counted(n, 3600)
    assert (rate.low, rate.high) == pytest.approx(
        stats.binomtest(n, of).proportion_ci(method="wilson")
    )
    assert hourly.at_most == pytest.approx(stats.gamma.ppf(0.95, n + 1))
    assert hourly.at_least == pytest.approx(stats.gamma.ppf(0.05, n) if n else 0)


def test_the_half_point_of_a_planted_curve_is_found_and_covered():
    random, snrs_db = np.random.default_rng(0), np.array([12, 6, 3, 0, -6])
    passed = random.binomial(10, special.expit(0.5 * (snrs_db - 2.0)), (60, len(snrs_db)))
    found = [
        half_point({snr: Rate.counted(n, 10) for snr, n in zip(snrs_db, row, strict=True)})
        for row in passed
    ]
    assert np.mean([half.snr_db for half in found]) == pytest.approx(2, abs=0.3)
    assert np.mean([half.low_db <= 2 <= half.high_db for half in found]) >= 0.9


@pytest.mark.parametrize("passed", [(10, 10, 7), (3, 0, 0)])
def test_a_half_point_outside_the_sweep_is_not_guessed(passed):
    assert (
        half_point({snr: Rate.counted(n, 10) for snr, n in zip((12, 6, 0), passed, strict=True)})
        is None
    )


def test_the_bootstrap_resamples_scenarios_and_refuses_too_few():
    alike = [[float(n % 2)] * 50 for n in range(6)]
    interval, by_step = by_scenario(alike, np.mean), Rate.counted(150, 300)
    assert interval.high - interval.low > 4 * (by_step.high - by_step.low)
    assert by_scenario(alike[:4], np.mean) is None


def standing(name, steps):
    return next(one for one in target_statuses(steps, Targets()).values() if one.name == name)


@pytest.mark.parametrize(
    ("n_good", "n_bad", "finding"),
    [
        (0, 0, "not yet shown: 73 more trials"),
        (70, 0, "not yet shown: 3 more trials"),
        (73, 0, "met"),
        (7, 3, "missed"),
    ],
)
def test_a_share_is_met_or_missed_only_when_its_interval_says_so(n_good, n_bad, finding):
    steps = [result("a")] * n_good + [result("a", "fail")] * n_bad + [result("a", "blocked")] * 9
    assert standing("Requests answered rightly", steps).finding == finding


@pytest.mark.parametrize(
    ("hours", "n", "finding"),
    [(10, 0, "not yet shown: 20.0 more hours"), (30, 0, "met"), (1, 3, "missed")],
)
def test_a_rate_per_hour_needs_its_hours(hours, n, finding):
    steps = [result("a", kind="no_reply", exposure_s=3600 * hours, n_unwanted=n)]
    assert standing("False replies", steps).finding == finding


def test_an_ignored_stop_counts_as_too_slow():
    steps = [result("a", "fail", kind="stop", onset_ms=900)] * 5 + [
        result("a", kind="stop", onset_ms=900, cancel_ms=300)
    ] * 5
    assert standing("Stops in time", steps).state == "missed"


def test_regressions_are_found_and_chance_is_not():
    assert rates(300)[0] <= 0.05
    for change in ({"slower_ms": 500}, {"deaf": True}, {"tail": ("answer_ms",)}):
        assert rates(100, **change)[0] >= 0.95


def test_late_and_uncertain_replies_keep_a_target_from_being_met():
    good = [result("a", onset_ms=900)] * 73
    assert (
        standing("Replies in time", [*good, *[result("a", "fail", reason="late_reply")] * 60]).state
        == "missed"
    )
    assert (
        standing("Requests answered rightly", [*good, *[result("a", "uncertain")] * 60]).state
        == "not yet shown"
    )


@pytest.mark.parametrize(
    ("name", "good"),
    [
        ("Stops obeyed", {"kind": "stop", "onset_ms": 900}),
        ("Stops in time", {"kind": "stop", "onset_ms": 900, "cancel_ms": 300}),
        ("Replies in time", {"kind": "reply", "onset_ms": 900}),
        ("False replies", {"kind": "no_reply", "exposure_s": 600}),
        ("Other voices ignored", {"kind": "no_reply", "prompt": "x"}),
    ],
)
def test_steps_in_which_the_voice_was_unclear_keep_a_target_open(name, good):
    steps = [result("a", **good)] * 200
    unclear = result("a", "uncertain", kind=good["kind"], prompt="x", reason="voice_unclear")
    assert [standing(name, steps + [unclear] * n).state for n in (0, 6)] == ["met", "not yet shown"]


def test_a_stop_was_obeyed_even_if_the_words_before_it_were_wrong():
    steps = [
        result("a", "fail", kind="stop", reason="wrong_words", onset_ms=900, cancel_ms=300)
    ] * 73
    assert standing("Stops obeyed", steps).state == "met"


@pytest.mark.parametrize("n_runs", [1, 3])
@pytest.mark.parametrize(("slower_ms", "finding"), [(0, "unchanged"), (600, "slower")])
def test_one_cold_start_in_the_baseline_neither_hides_a_change_nor_makes_one(
    n_runs, slower_ms, finding
):
    onsets_ms = np.random.default_rng(0).normal(2000, 300, (n_runs + 1, 20))
    onsets_ms[0, 0] += 8000
    onsets_ms[-1] += slower_ms
    *bases, now = (
        record(*(result(str(n), onset_ms=ms) for n, ms in enumerate(run))) for run in onsets_ms
    )
    assert compare(now, bases).shifts[0].finding == finding
