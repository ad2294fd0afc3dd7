"""Errors of measured timings against known ones, and their summary."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from prober.files import Stored
from prober.results.record import RunRecord
from prober.results.step_result import StepResult
from prober.simulate.reference import EXCHANGES

Figure = Literal["onset", "cancel"]
FIGURES: tuple[Figure, ...] = ("onset", "cancel")
PROBER = "prober"


@dataclass(frozen=True)
class Error:
    method: str
    figure: Figure
    error_ms: float | None  # None: the method gave no figure
    stated_ms: float | None = None


class Summary(Stored):
    """Percentiles are of the absolute error, but for `p5_ms` and `p95_ms`, which keep its sign."""

    condition: str
    method: str
    figure: Figure
    n: int
    n_missed: int
    absolute_p50_ms: float | None = None
    absolute_p95_ms: float | None = None
    p5_ms: float | None = None
    p95_ms: float | None = None
    covered: float | None = None  # the share of errors within the stated uncertainty


def summarise(condition: str, errors: list[Error]) -> list[Summary]:
    summaries = []
    for method in dict.fromkeys(error.method for error in errors):
        for figure in FIGURES:
            chosen = [error for error in errors if (error.method, error.figure) == (method, figure)]
            values = np.array([error.error_ms for error in chosen if error.error_ms is not None])
            covered = [abs(e.error_ms) <= e.stated_ms for e in chosen if e.stated_ms and e.error_ms is not None]
            figures: dict[str, Any] = {"covered": round(float(np.mean(covered)), 2)} if covered else {}
            if len(values):
                names = ("absolute_p50_ms", "absolute_p95_ms", "p5_ms", "p95_ms")
                percentiles = [*np.percentile(np.abs(values), (50, 95)), *np.percentile(values, (5, 95))]
                figures |= {name: round(float(value), 1) for name, value in zip(names, percentiles, strict=True)}
            counts = {"n": len(chosen), "n_missed": len(chosen) - len(values)}
            summaries.append(Summary(condition=condition, method=method, figure=figure, **counts, **figures))
    return summaries


def against(step: StepResult, onset_ms: float, cancel_ms: float | None) -> list[Error]:
    # A step states the uncertainty of its main timing only.
    stated_ms = step.uncertainty_ms if step.cancel_ms is None else None
    errors = [Error(PROBER, "onset", None if step.onset_ms is None else step.onset_ms - onset_ms, stated_ms)]
    if cancel_ms is not None:
        error_ms = None if step.cancel_ms is None else step.cancel_ms - cancel_ms
        errors.append(Error(PROBER, "cancel", error_ms, step.uncertainty_ms))
    return errors


def against_table(run: RunRecord) -> list[Error]:
    """For a run against `prober subject`."""
    return [
        error
        for step, (_, onset_s, cancel_s) in zip(run.steps, EXCHANGES, strict=True)
        for error in against(step, onset_s * 1000, cancel_s and cancel_s * 1000)
    ]
