"""The finding of an experiment, as its record holds it."""

from typing import Literal

from pydantic import Field

from prober.files import Stored

MOST_REPEATS = 100  # more are not worth a forecast
LEAST_TRIALS = 3  # fewer show too little scatter to forecast from

Conclusion = Literal["better", "trade_off", "undecided", "alike", "not_compared"]


class Difference(Stored):
    """An arm's figure less that of the chosen arm, over the steps that give it in both.

    Attributes:
        value: The mean difference.
        low, high: Its interval, from two trials on.
        n_trials: The conversations behind it.
        finding: Whether this arm is clearly better or worse in it.
    """

    value: float
    low: float | None
    high: float | None
    n_trials: int
    finding: Literal["better", "worse", "unclear"]


class ArmValue(Stored):
    """One figure of one arm.

    Attributes:
        value: A percentage, a rate for each hour, or a mean in ms.
        weight: The steps or the hours behind it.
        p95: Of a timing.
        difference: From the chosen arm.
    """

    value: float
    weight: float
    p95: float | None = None
    difference: Difference | None = None


class Arm(Stored):
    """One combination of settings.

    Attributes:
        name, settings: Its name, and its values.
        verdict: That of its required steps.
        figures: By name.
    """

    name: str
    settings: dict[str, str]
    verdict: Literal["passed", "failed", "inconclusive"]
    figures: dict[str, ArmValue]


class Experiment(Stored):
    """How the arms of an experiment compare.

    Attributes:
        arms: Each combination of settings.
        finding: What the differences show.
        choice: The better arm, or else the one that leads.
        rivals: The arms that it does not beat.
        more_repeats: The repeats that would likely settle it, if that is foreseen.
        n_intervals: How many intervals share the error rate.
    """

    arms: list[Arm]
    finding: Conclusion
    choice: str
    rivals: list[str] = Field(default_factory=list)
    more_repeats: int | None = None
    n_intervals: int

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)
