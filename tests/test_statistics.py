"""Rates and their bounds, on published values and planted truth."""

import numpy as np
import pytest
from scipy import special

from prober.results.statistics import Hourly, Rate, half_point


def test_wilson_and_poisson_give_the_protocols_values():
    rate = Rate.counted(18, 34)
    assert (rate.low, rate.high) == pytest.approx((0.3673671298, 0.6854849553))
    assert Hourly.counted(0, 47.46).at_most == pytest.approx(227.2363292)
    assert Rate.counted(0, 0).low is None


def test_the_half_point_of_a_planted_curve_is_found_and_covered():
    random, snrs_db = np.random.default_rng(0), np.array([12, 6, 3, 0, -6])
    passed = random.binomial(10, special.expit(0.5 * (snrs_db - 2.0)), (60, len(snrs_db)))
    found = [half_point({snr: Rate.counted(n, 10) for snr, n in zip(snrs_db, row, strict=True)}) for row in passed]
    assert np.mean([half.snr_db for half in found]) == pytest.approx(2, abs=0.3)
    assert np.mean([half.low_db <= 2 <= half.high_db for half in found]) >= 0.9


@pytest.mark.parametrize("passed", [(10, 10, 7), (3, 0, 0)])
def test_a_half_point_outside_the_sweep_is_not_guessed(passed):
    assert half_point({snr: Rate.counted(n, 10) for snr, n in zip((12, 6, 0), passed, strict=True)}) is None
