"""Release targets: met, missed, or not yet shown by the trials so far."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from prober.config.settings import Targets
from prober.config.step import Kind
from prober.config.values import duration_label
from prober.outcomes import UNANSWERED, Outcome
from prober.results.statistics import Hourly, Rate
from prober.results.step_result import StepResult
from prober.results.summary import hourly

State = Literal["met", "missed", "not yet shown"]
_P95 = 0.95
_MOST_TRIALS = 10**7


@dataclass(frozen=True)
class TargetStatus:
    name: str
    target: str
    seen: str
    state: State
    more_trials: int | None = None  # all of them good
    more_hours: float | None = None  # without an event

    @property
    def finding(self) -> str:
        if self.more_trials:
            return f"not yet shown: {self.more_trials} more trials"
        return f"not yet shown: {self.more_hours:.1f} more hours" if self.more_hours else self.state


def _uncertain(n: int) -> str:
    return f", {n} uncertain" if n else ""


def _share(name: str, target: str, trials: list[bool | None], least: float, none_bad: bool = False) -> TargetStatus:
    """None is a trial in doubt. A target is met only if all those were bad, and missed only if all were good."""
    n_good, n_doubtful = trials.count(True), trials.count(None)
    seen = f"{n_good} of {len(trials)}{_uncertain(n_doubtful)}"
    if (none_bad and False in trials) or (Rate.counted(n_good + n_doubtful, len(trials)).high or 1) < least:
        return TargetStatus(name, target, seen, "missed")
    if none_bad and n_doubtful:  # no number of further trials would settle those
        return TargetStatus(name, target, seen, "not yet shown")

    def is_met_after(n_more: int) -> bool:
        return (Rate.counted(n_good + n_more, len(trials) + n_more).low or 0) >= least

    more = bisect.bisect_left(range(_MOST_TRIALS), True, key=is_met_after)
    return TargetStatus(name, target, seen, "not yet shown" if more else "met", more or None)


def _per_hour(name: str, steps: list[StepResult], kind: Kind, most: float) -> TargetStatus:
    """Each step in doubt may have been an event."""
    rate, n_doubtful = hourly(steps, kind), sum(step.kind is kind and step.behaved is None for step in steps)
    n, hours = (rate.n, rate.exposure_s / 3600) if rate else (0, 0.0)
    target, seen = f"at most {most:g} an hour", f"{n} in {duration_label(3600 * hours)}{_uncertain(n_doubtful)}"
    if rate and rate.at_least > most:
        return TargetStatus(name, target, seen, "missed")
    if (more_hours := Hourly.counted(n + n_doubtful, 3600).at_most / most - hours) <= 0:
        return TargetStatus(name, target, seen, "met")
    return TargetStatus(name, target, seen, "not yet shown", more_hours=max(more_hours, 0.1))


def _passed(steps: Iterable[StepResult]) -> list[bool | None]:
    return [step.outcome is Outcome.PASS if step.judged else None for step in steps]


def _in_time(
    steps: Iterable[StepResult], timing: Callable[[StepResult], float | None], limit_ms: float
) -> list[bool | None]:
    """A step that failed with nothing to time was not in time. One that passed so says nothing of speed."""
    return [
        step.behaved if (ms := timing(step)) is None else ms <= limit_ms
        for step in steps
        if timing(step) is not None or not step.behaved
    ]


def target_statuses(all_steps: list[StepResult], targets: Targets) -> list[TargetStatus]:
    """Over the required steps that were not blocked. A 95th percentile is shown as 95 % of trials within its limit."""
    steps = [step for step in all_steps if step.required and step.outcome is not Outcome.BLOCKED]
    replies = [step for step in steps if step.kind is Kind.REPLY]
    stops = [step for step in steps if step.kind is Kind.STOP and step.reason not in UNANSWERED]
    asked = [step for step in steps if step.has_usual_reply or step.reason in UNANSWERED]
    others = [step for step in steps if step.kind is Kind.NO_REPLY and step.prompt]
    quick_stops = _in_time(stops, lambda step: step.stop_ms, targets.stop_p95_ms)
    quick_replies = _in_time(asked, lambda step: step.usual_onset_ms, targets.onset_p95_ms)
    return [
        _share(
            "Requests answered rightly",
            f"at least {100 * targets.turn_recall:g}%",
            _passed(replies),
            targets.turn_recall,
        ),
        _share(
            "Stops obeyed",
            f"at least {100 * targets.stop_recall:g}%",
            [step.behaved for step in stops],
            targets.stop_recall,
        ),
        _share("Other voices ignored", "every one", _passed(others), _P95, none_bad=True),
        _per_hour("False replies", steps, Kind.NO_REPLY, targets.false_replies_per_hour),
        _per_hour("Aborts", steps, Kind.NO_STOP, targets.aborts_per_hour),
        _share("Stops in time", f"95% within {targets.stop_p95_ms:g} ms", quick_stops, _P95),
        _share("Replies in time", f"95% within {targets.onset_p95_ms:g} ms", quick_replies, _P95),
    ]
