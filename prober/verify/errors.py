"""Errors of measured timings against known ones, and their summary."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from prober.files import Stored
from prober.outcomes import Reason
from prober.results.record import RunRecord
from prober.results.step_result import StepResult
from prober.simulate.reference import EXCHANGES

Figure = Literal["onset", "cancel"]
FIGURES: tuple[Figure, ...] = ("onset", "cancel")
PROBER = "prober"
# An onset this much before the true one is no error of timing: another sound was taken for the reply.
FALSE_ONSET_LEAD_MS = 250.0


@dataclass(frozen=True)
class Error:
    method: str
    figure: Figure
    error_ms: float | None  # None: the method gave no figure
    stated_ms: float | None = None
    missed_for: Reason | None = None
    silent: bool = False  # the subject gave no reply, so there was nothing to time
    reported: bool = False  # a reply all the same

    @property
    def false_onset(self) -> bool:
        early = self.figure == "onset" and self.error_ms is not None and self.error_ms < -FALSE_ONSET_LEAD_MS
        return self.reported or early


def no_reply(method: str, reported: bool) -> Error:
    return Error(method, "onset", None, silent=True, reported=reported)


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
    ordinary: bool = False  # simulated ordinary gear, or a room that changed after its calibration
    missed_for: dict[Reason, int] = Field(default_factory=dict)
    n_silent: int | None = None  # steps without a reply, which are not among the `n`; of onsets only
    n_false: int | None = None  # replies that were reported in those steps, or long before the true reply


def _timing_figures(errors: list[Error]) -> dict[str, Any]:
    values = np.array([error.error_ms for error in errors if error.error_ms is not None])
    covered = [abs(e.error_ms) <= e.stated_ms for e in errors if e.stated_ms and e.error_ms is not None]
    figures: dict[str, Any] = {"n": len(errors), "n_missed": len(errors) - len(values)}
    figures["missed_for"] = Counter(error.missed_for for error in errors if error.missed_for)
    if covered:
        figures["covered"] = round(float(np.mean(covered)), 2)
    if len(values):
        names = ("absolute_p50_ms", "absolute_p95_ms", "p5_ms", "p95_ms")
        percentiles = [*np.percentile(np.abs(values), (50, 95)), *np.percentile(values, (5, 95))]
        figures |= {name: round(float(value), 1) for name, value in zip(names, percentiles, strict=True)}
    return figures


def summarise(condition: str, errors: list[Error], ordinary: bool = False) -> list[Summary]:
    summaries = []
    for method in dict.fromkeys(error.method for error in errors):
        for figure in FIGURES:
            chosen = [error for error in errors if (error.method, error.figure) == (method, figure)]
            figures = _timing_figures([error for error in chosen if not error.silent])
            if figure == "onset":
                figures["n_silent"] = sum(error.silent for error in chosen)
                figures["n_false"] = sum(error.false_onset for error in chosen)
            summaries.append(Summary(condition=condition, method=method, figure=figure, ordinary=ordinary, **figures))
    return summaries


def against(step: StepResult, onset_ms: float, cancel_ms: float | None) -> list[Error]:
    def error(figure: Figure, found_ms: float | None, true_ms: float, stated_ms: float | None) -> Error:
        if found_ms is None:
            return Error(PROBER, figure, None, missed_for=step.reason)
        return Error(PROBER, figure, found_ms - true_ms, stated_ms)

    # A step states the uncertainty of its main timing only.
    errors = [error("onset", step.onset_ms, onset_ms, step.uncertainty_ms if step.cancel_ms is None else None)]
    if cancel_ms is not None:
        errors.append(error("cancel", step.cancel_ms, cancel_ms, step.uncertainty_ms))
    return errors


def against_table(run: RunRecord) -> list[Error]:
    """For a run against `prober subject`."""
    return [
        error
        for step, (_, onset_s, cancel_s) in zip(run.steps, EXCHANGES, strict=True)
        for error in against(step, onset_s * 1000, cancel_s and cancel_s * 1000)
    ]
