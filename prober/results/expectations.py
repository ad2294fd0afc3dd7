"""Whether a step expects other words than it did in the baseline.

A failure of those words is then no regression.
"""

from prober.outcomes import Outcome, Reason
from prober.results.changes import Pair
from prober.results.step_result import StepResult

_STRICTER_THAN_IN_THE_FIRST_RELEASE = {"does_task", "differs_from_previous"}
_QUOTED_IN_ITS_CHECK = ("contains", "forbids", "matches")
_FAILURES_OF_WORDS = (Reason.WRONG_WORDS, Reason.RUBRIC_FAILED)


def _expect_the_same(before: StepResult, now: StepResult) -> bool:
    if now.expect is None or not before.behaved:
        return True
    if before.expect is not None:
        return before.expect == now.expect
    # In a record of the first release, only the checks show what was expected.
    names_before = {check.name for check in before.checks}
    names_now = (now.expect.keys() - {"tolerance", "rubric"}) | {check.name for check in now.checks}
    if names_before != names_now or names_now & _STRICTER_THAN_IN_THE_FIRST_RELEASE:
        return False
    wanted = [f"'{phrase}'" for name in _QUOTED_IN_ITS_CHECK for phrase in now.expect.get(name, ())]
    if "number" in now.expect:
        wanted.append(f" {now.expect['number']:g}")
    details = " ".join(check.detail for check in before.checks)
    return before.rubric == now.rubric and all(text in details for text in wanted)


def have_changed(pair: Pair) -> bool:
    """Whether any attempt now expects other words than any attempt in the baseline."""
    return not all(_expect_the_same(before, now) for before in pair.before for now in pair.now)


def words_aside(pair: Pair) -> Pair:
    """Return the pair with a pass for each attempt that failed only by its words."""

    def by_behaviour(step: StepResult) -> StepResult:
        if step.reason in _FAILURES_OF_WORDS:
            return step.model_copy(update={"outcome": Outcome.PASS})
        return step

    runs = [[by_behaviour(step) for step in run] for run in pair.runs]
    return Pair(runs, [by_behaviour(step) for step in pair.now])
