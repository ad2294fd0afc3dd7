"""Rates with their denominators and 95 % bounds."""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from prober.audio.sound import Array
from prober.files import Stored

CONFIDENCE = 0.95
MIN_SCENARIOS = 5  # resampling fewer says next to nothing
_SLOPES_PER_DB = np.geomspace(0.1, 3, 30)  # of the log odds: from a rise over 40 dB to one over 1.5 dB
_BEYOND_DB = 20.0


class Rate(Stored):
    """With Wilson's interval, which takes the trials for independent."""

    n: int
    of: int
    low: float | None
    high: float | None

    @classmethod
    def counted(cls, n: int, of: int) -> "Rate":
        low, high = stats.binomtest(n, of).proportion_ci(CONFIDENCE, "wilson") if of else (None, None)
        return cls(n=n, of=of, low=low, high=high)


class Hourly(Stored):
    """Events in a time of exposure, with Poisson's one-sided bounds on their number per hour."""

    n: int
    exposure_s: float
    per_hour: float
    at_least: float
    at_most: float

    @classmethod
    def counted(cls, n: int, exposure_s: float) -> "Hourly":
        hours = exposure_s / 3600
        least = stats.chi2.ppf(1 - CONFIDENCE, 2 * n) / 2 if n else 0
        most = stats.chi2.ppf(CONFIDENCE, 2 * n + 2) / 2
        return cls(n=n, exposure_s=exposure_s, per_hour=n / hours, at_least=least / hours, at_most=most / hours)


class Snr50(Stored):
    snr_db: float
    low_db: float
    high_db: float


def half_point(rates: dict[float, Rate]) -> Snr50 | None:
    """The SNR at which half succeed, by a logistic curve. None unless the trials lie on both sides of it."""
    snrs_db, passed, trials = np.array([(snr_db, rate.n, rate.of) for snr_db, rate in sorted(rates.items())]).T
    if not passed[0] / trials[0] < 0.5 < passed[-1] / trials[-1]:
        return None
    middles_db = np.arange(snrs_db[0] - _BEYOND_DB, snrs_db[-1] + _BEYOND_DB, 0.1)
    odds = _SLOPES_PER_DB[:, None, None] * (snrs_db - middles_db[:, None])
    likelihood = (passed * special.log_expit(odds) + (trials - passed) * special.log_expit(-odds)).sum(axis=2)
    profile = likelihood.max(axis=0) - likelihood.max()
    inside = middles_db[profile >= -stats.chi2.ppf(CONFIDENCE, 1) / 2]
    middle_db = np.average(middles_db, weights=np.exp(likelihood - likelihood.max()).sum(axis=0))
    return Snr50(snr_db=round(middle_db, 1), low_db=round(inside[0], 1), high_db=round(inside[-1], 1))


class Interval(Stored):
    low: float
    high: float


def by_scenario(scenarios: list[list[float]], statistic: Callable[[Array], float]) -> Interval | None:
    """A bootstrap over whole scenarios, whose steps share a conversation and are not independent."""
    filled = [np.array(values) for values in scenarios if values]
    if len(filled) < MIN_SCENARIOS:
        return None

    def of_chosen(chosen: Array) -> float:
        return statistic(np.concatenate([filled[index] for index in chosen.astype(int)]))

    low, high = stats.bootstrap(
        (np.arange(len(filled)),),
        of_chosen,
        n_resamples=999,
        vectorized=False,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    # Scenarios that all agree give an interval of no width, which claims too much.
    return Interval(low=round(low, 4), high=round(high, 4)) if low < high else None


class Spread(Stored):
    n: int
    p50: float
    p95: float
    max: float
    p50_by_scenario: Interval | None

    @classmethod
    def of(cls, scenarios: list[list[float]]) -> "Spread | None":
        if not (values := [value for one in scenarios for value in one]):
            return None
        p50, p95, most = np.percentile(values, (50, 95, 100)).round(1)
        return cls(n=len(values), p50=p50, p95=p95, max=most, p50_by_scenario=by_scenario(scenarios, np.median))
