"""Whether a step expects other words than it did in the baseline. A failure of those words is then no regression."""

from prober.outcomes import Outcome, Reason
from prober.results.changes import Pair
from prober.results.step_result import StepResult

_STRICTER_THAN_IN_THE_FIRST_RELEASE = {"does_task", "differs_from_previous"}
_QUOTED_IN_ITS_CHECK = ("contains", "forbids", "matches")


def _expect_the_same(before: StepResult, now: StepResult) -> bool:
    if now.expect is None or not before.behaved:
        return True
    if before.expect is not None:
        return before.expect == now.expect
    # In a record of the first release, only the checks show what was expected.
    names_before = {check.name for check in before.checks}
    names_now = (now.expect.keys() - {"tolerance", "rubric"}) | {check.name for check in now.checks}
    wanted = [f"'{phrase}'" for name in _QUOTED_IN_ITS_CHECK for phrase in now.expect.get(name, ())]
    wanted += [f" {now.expect['number']:g}"] if "number" in now.expect else []
    details = " ".join(check.detail for check in before.checks)
    same_checks = names_before == names_now and not names_now & _STRICTER_THAN_IN_THE_FIRST_RELEASE
    return same_checks and before.rubric == now.rubric and all(one in details for one in wanted)


def have_changed(pair: Pair) -> bool:
    runs, attempts_now = pair
    return not all(_expect_the_same(before, now) for run in runs for before in run for now in attempts_now)


def words_aside(pair: Pair) -> Pair:
    """With a pass for each attempt that failed only by its words."""

    def by_behaviour(steps: list[StepResult]) -> list[StepResult]:
        of_words = (Reason.WRONG_WORDS, Reason.RUBRIC_FAILED)
        return [one.model_copy(update={"outcome": Outcome.PASS}) if one.reason in of_words else one for one in steps]

    return [by_behaviour(run) for run in pair[0]], by_behaviour(pair[1])
