"""Rates with their denominators and 95 % bounds."""

import numpy as np
from scipy import special, stats

from prober.files import Stored

CONFIDENCE = 0.95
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


class HalfPoint(Stored):
    snr_db: float
    low_db: float
    high_db: float


def half_point(rates: dict[float, Rate]) -> HalfPoint | None:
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
    return HalfPoint(snr_db=round(middle_db, 1), low_db=round(inside[0], 1), high_db=round(inside[-1], 1))
