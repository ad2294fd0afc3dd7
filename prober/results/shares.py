"""The shares of trials that both release targets and experiments report, each defined once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prober.config.step import Kind
from prober.outcomes import UNANSWERED, Outcome
from prober.results.step_result import StepResult

Trials = list[bool | None]  # good, bad, or None for one in doubt


@dataclass(frozen=True)
class Share:
    """Which steps are its trials, and whether one was good. That is None if it is not known."""

    name: str
    label: str
    is_trial: Callable[[StepResult], bool]
    was_good: Callable[[StepResult], bool | None]

    def of(self, step: StepResult) -> bool | None:
        """None unless the step is a trial whose result is known."""
        return self.was_good(step) if self.is_trial(step) else None

    def trials(self, steps: Iterable[StepResult]) -> Trials:
        return [self.was_good(step) for step in steps if self.is_trial(step)]


TURN_RECALL = Share(
    "turn_recall",
    "Requests answered rightly",
    lambda step: step.kind is Kind.REPLY,
    lambda step: step.outcome is Outcome.PASS if step.judged else None,
)
STOP_RECALL = Share(
    "stop_recall",
    "Stops obeyed",
    lambda step: step.kind is Kind.STOP and step.reason not in UNANSWERED,  # it had its cue
    lambda step: step.behaved,
)
# Speech from the television is exposure, and counts among the false replies an hour.
OTHERS_IGNORED = Share(
    "others_ignored",
    "Other voices ignored",
    lambda step: step.kind is Kind.NO_REPLY and bool(step.prompt) and not step.exposure_s,
    lambda step: step.behaved,
)
