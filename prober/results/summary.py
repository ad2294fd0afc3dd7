"""The figures of a whole run, counted from its steps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

from prober.config.step import Kind
from prober.files import Stored
from prober.outcomes import Outcome
from prober.results.statistics import Hourly, Interval, Rate, Snr50, Spread, by_scenario, half_point
from prober.results.step_result import TIMINGS, StepResult

MIN_SWEPT_SNRS = 3  # in one scenario; with fewer, the requests differ more than their SNRs do
K = TypeVar("K", bound=Hashable)


class Tally(Stored):
    """Blocked steps are no part of the rate. Uncertain ones are, and count as not passed."""

    passed: Rate
    n_uncertain: int
    n_blocked: int

    @classmethod
    def of(cls, steps: list[StepResult]) -> "Tally":
        outcomes = [step.outcome for step in steps]
        n_blocked = outcomes.count(Outcome.BLOCKED)
        rate = Rate.counted(outcomes.count(Outcome.PASS), len(steps) - n_blocked)
        return cls(passed=rate, n_uncertain=outcomes.count(Outcome.UNCERTAIN), n_blocked=n_blocked)


class Summary(Stored):
    required: Tally
    n_scenarios: int
    passed_by_scenario: Interval | None
    onset_ms: Spread | None
    answer_ms: Spread | None = None
    cancel_ms: Spread | None
    cue_answer_ms: Spread | None = None
    clarity: Spread | None
    n_model_labelled: int
    diagnostic: Tally | None
    groups: dict[str, Tally]
    false_replies: Hourly | None
    unproven_exposure_s: float = 0.0  # of silence that is left out of `false_replies`
    aborts: Hourly | None
    by_snr_db: dict[float, Rate]
    half_point: Snr50 | None


def grouped(steps: Iterable[StepResult], key: Callable[[StepResult], K | None]) -> dict[K, list[StepResult]]:
    groups = defaultdict(list)
    for step in steps:
        if (name := key(step)) is not None:
            groups[name].append(step)
    return dict(groups)


def hourly(steps: list[StepResult], kind: Kind) -> Hourly | None:
    exposed = [step for step in steps if step.kind is kind and step.exposure_s and step.judged]
    exposed = [step for step in exposed if step.alive_afterwards is not False]
    exposure_s = round(sum(step.exposure_s or 0 for step in exposed), 2)
    return Hourly.counted(sum(step.n_unwanted or 0 for step in exposed), exposure_s) if exposed else None


def with_signs_of_life(steps: list[StepResult], resets: set[tuple[str, int]]) -> list[StepResult]:
    """A subject that hangs is silent too. So silence is noted with whether the subject reacted to a later step.

    `resets` are the scenarios, each with its attempt, before which the subject was reset, which may have revived it.
    """
    alive, later, noted = False, None, []
    for step in reversed(steps):
        alive = alive and not (later in resets and later != (step.scenario, step.attempt))
        silent = step.kind is Kind.NO_REPLY and step.exposure_s and step.outcome is Outcome.PASS
        noted.append(step.model_copy(update={"alive_afterwards": alive}) if silent else step)
        alive = alive or step.onset_ms is not None or (step.kind.wants_speech and step.outcome is Outcome.PASS)
        later = (step.scenario, step.attempt)
    return noted[::-1]


def _by_snr_db(steps: list[StepResult]) -> dict[float, Rate]:
    def snr_db(step: StepResult) -> float | None:
        return step.snr_db.asked if step.snr_db and step.kind is Kind.REPLY and step.judged else None

    scenarios = grouped(steps, lambda step: step.scenario).values()
    swept = (step for own in scenarios if len(grouped(own, snr_db)) >= MIN_SWEPT_SNRS for step in own)
    return {snr: Tally.of(own).passed for snr, own in sorted(grouped(swept, snr_db).items())}


def summarise(steps: list[StepResult]) -> Summary:
    required, diagnostic = ([step for step in steps if step.required == wanted] for wanted in (True, False))
    by_snr_db = _by_snr_db(steps)
    scenarios = grouped(required, lambda step: (step.scenario, step.attempt)).values()

    def each(value: Callable[[StepResult], float | None]) -> list[list[float]]:
        return [[found for step in own if (found := value(step)) is not None] for own in scenarios]

    passed = each(lambda step: None if step.outcome is Outcome.BLOCKED else step.outcome is Outcome.PASS)
    timings = {name: Spread.of(each(value)) for name, value in TIMINGS.items()}
    return Summary(
        required=Tally.of(required),
        n_scenarios=len(scenarios),
        passed_by_scenario=by_scenario(passed, np.mean),
        onset_ms=timings["onset_ms"],
        answer_ms=timings["answer_ms"],
        cancel_ms=timings["cancel_ms"],
        cue_answer_ms=timings["cue_answer_ms"],
        clarity=Spread.of(each(lambda step: step.clarity.score if step.clarity else None)),
        n_model_labelled=sum(step.judged and bool(step.model_verdict) for step in steps),
        diagnostic=Tally.of(diagnostic) if diagnostic else None,
        groups={name: Tally.of(own) for name, own in grouped(steps, lambda step: step.group).items()},
        false_replies=hourly(steps, Kind.NO_REPLY),
        unproven_exposure_s=round(sum(step.exposure_s or 0 for step in steps if step.alive_afterwards is False), 2),
        aborts=hourly(steps, Kind.NO_STOP),
        by_snr_db=by_snr_db,
        half_point=half_point(by_snr_db) if by_snr_db else None,
    )
