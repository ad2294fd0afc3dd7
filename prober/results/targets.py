"""Release targets: met, missed, or not yet shown by the trials so far."""

import bisect
from dataclasses import dataclass
from typing import Literal

from prober.config.settings import Targets
from prober.config.step import Kind
from prober.config.values import duration_label
from prober.outcomes import Outcome
from prober.results.statistics import Hourly, Rate
from prober.results.step_result import StepResult
from prober.results.summary import hourly

State = Literal["met", "missed", "not yet shown"]
_P95 = 0.95
_MOST_TRIALS = 10**7


@dataclass(frozen=True)
class Standing:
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


def _share(name: str, target: str, good: list[bool], least: float, none_bad: bool = False) -> Standing:
    rate = Rate.counted(sum(good), len(good))
    seen = f"{rate.n} of {rate.of}"
    if (none_bad and not all(good)) or (rate.high is not None and rate.high < least):
        return Standing(name, target, seen, "missed")
    more = bisect.bisect_left(
        range(_MOST_TRIALS), True, key=lambda n: (Rate.counted(rate.n + n, rate.of + n).low or 0) >= least
    )
    return Standing(name, target, seen, "not yet shown" if more else "met", more or None)


def _per_hour(name: str, rate: Hourly | None, most: float) -> Standing:
    n, hours = (rate.n, rate.exposure_s / 3600) if rate else (0, 0.0)
    target, seen = f"at most {most:g} an hour", f"{n} in {duration_label(3600 * hours)}"
    if rate and (rate.at_least > most or rate.at_most <= most):
        return Standing(name, target, seen, "missed" if rate.at_least > most else "met")
    return Standing(
        name, target, seen, "not yet shown", more_hours=max(Hourly.counted(n, 3600).at_most / most - hours, 0.1)
    )


def standings(all_steps: list[StepResult], targets: Targets) -> list[Standing]:
    """Over the required steps that passed or failed. A 95th percentile is shown as 95 % of trials within its limit."""
    steps = [step for step in all_steps if step.required and step.judged]
    replies = [step.outcome is Outcome.PASS for step in steps if step.kind is Kind.REPLY]
    stops = [step for step in steps if step.kind is Kind.STOP and step.onset_ms is not None]
    # A Stop with no cut to time says nothing of speed, unless it failed.
    quick_stops = [
        step.stop_ms is not None and step.stop_ms <= targets.stop_p95_ms
        for step in stops
        if step.stop_ms is not None or step.outcome.failed
    ]
    quick = [ms <= targets.onset_p95_ms for step in steps if (ms := step.usual_onset_ms) is not None]
    ignored = [step.outcome is Outcome.PASS for step in steps if step.kind is Kind.NO_REPLY and step.prompt]
    return [
        _share("Requests answered rightly", f"at least {targets.turn_recall:.0%}", replies, targets.turn_recall),
        _share(
            "Stops obeyed",
            f"at least {targets.stop_recall:.0%}",
            [s.outcome is Outcome.PASS for s in stops],
            targets.stop_recall,
        ),
        _share("Other voices ignored", "every one", ignored, _P95, none_bad=True),
        _per_hour("False replies", hourly(steps, Kind.NO_REPLY), targets.false_replies_per_hour),
        _per_hour("Aborts", hourly(steps, Kind.NO_STOP), targets.aborts_per_hour),
        _share("Stops in time", f"95% within {targets.stop_p95_ms:g} ms", quick_stops, _P95),
        _share("Replies in time", f"95% within {targets.onset_p95_ms:g} ms", quick, _P95),
    ]
