"""The estimates of a run that take a fit or a bootstrap, with their 95 % intervals."""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from prober.audio.sound import Array
from prober.results.rates import CONFIDENCE, Interval, Rate, Snr50, Spread

MIN_SCENARIOS = 5  # resampling fewer says next to nothing
# The slopes of the log odds that are tried: from a rise over 40 dB to one over 1.5 dB.
_SLOPES_PER_DB = np.geomspace(0.1, 3, 30)
_BEYOND_DB = 20.0  # how far outside the swept SNRs the middle of the curve is looked for


def half_point(rates: dict[float, Rate]) -> Snr50 | None:
    """Fit a logistic curve to the pass rates by SNR in dB, and return where it crosses a half.

    The likelihood is taken on a grid of slopes and middles. The estimate is the mean of the middles
    weighted by it, and the interval is that of the profile likelihood. Returns None unless fewer
    than half pass at the lowest SNR, and more than half at the highest.
    """
    rows = [(snr_db, rate.n, rate.of) for snr_db, rate in sorted(rates.items())]
    snrs_db, passed, trials = np.array(rows).T
    if not passed[0] / trials[0] < 0.5 < passed[-1] / trials[-1]:
        return None
    middles_db = np.arange(snrs_db[0] - _BEYOND_DB, snrs_db[-1] + _BEYOND_DB, 0.1)
    # Its shape is (slopes, middles, SNRs).
    log_odds = _SLOPES_PER_DB[:, None, None] * (snrs_db - middles_db[:, None])
    of_passes = passed * special.log_expit(log_odds)
    of_failures = (trials - passed) * special.log_expit(-log_odds)
    log_likelihood = (of_passes + of_failures).sum(axis=2)
    relative = log_likelihood - log_likelihood.max()
    inside_db = middles_db[relative.max(axis=0) >= -stats.chi2.ppf(CONFIDENCE, 1) / 2]
    middle_db = np.average(middles_db, weights=np.exp(relative).sum(axis=0))
    return Snr50(
        snr_db=round(middle_db, 1), low_db=round(inside_db[0], 1), high_db=round(inside_db[-1], 1)
    )


def by_scenario(
    scenarios: list[list[float]], statistic: Callable[[Array], float]
) -> Interval | None:
    """Return the 95 % interval of a statistic, by a percentile bootstrap over whole scenarios.

    The steps of a scenario share a conversation, so their values are not independent. Returns
    None if too few scenarios have values.
    """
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


def spread_of(scenarios: list[list[float]]) -> Spread | None:
    """Return the spread of the values of all scenarios, or None if there are none."""
    values = [value for scenario in scenarios for value in scenario]
    if not values:
        return None
    p50, p95, most = np.percentile(values, (50, 95, 100)).round(1)
    interval = by_scenario(scenarios, np.median)
    return Spread(n=len(values), p50=p50, p95=p95, max=most, p50_by_scenario=interval)
