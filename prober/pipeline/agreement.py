"""Measures how well a language model agrees with model-labelled verdicts on typed replies."""

from collections.abc import Callable
from importlib import resources

from prober.errors import InputError
from prober.files import Stored
from prober.judge.step_words import Question
from prober.outcomes import Outcome
from prober.pipeline.rubric import RubricJudge

LEAST_AGREEMENT = 0.85  # a judge that agrees less leaves a listener more work than it saves


class Case(Question):
    label: Outcome


class Disagreement(Case):
    outcome: Outcome
    reason: str


class Agreement(Stored):
    n_cases: int
    n_agreed: int
    n_false_passes: int
    n_false_fails: int
    n_uncertain: int
    trusted: bool  # it has no false pass, and agrees often enough
    disagreements: list[Disagreement]

    def lines(self) -> list[str]:
        """Return the report for the terminal."""
        lines = []
        for one in self.disagreements:
            lines += [f"Labelled {one.label}, judged {one.outcome}: {one.reason}"]
            lines += [f"  Rubric: {one.rubric}", f"  Reply:  {one.reply}"]
        counts = (
            f"The model agrees on {self.n_agreed} of {self.n_cases} model-labelled replies. "
            f"False passes: {self.n_false_passes}, false fails: {self.n_false_fails}, "
            f"uncertain: {self.n_uncertain}."
        )
        if self.trusted:
            advice = "That is enough to try it on your own rubrics."
        else:
            needed = f"no false pass, and agree on {LEAST_AGREEMENT:.0%} or more"
            advice = f"Do not rely on it: it should have {needed}."
        return [*lines, counts, advice]


def cases() -> list[Case]:
    """Read the labelled replies that ship with the package."""
    text = resources.files(__package__).joinpath("agreement.jsonl").read_text("utf-8")
    return [Case.model_validate_json(line) for line in text.splitlines()]


def measure(rubrics: RubricJudge, show_progress: Callable[[str], None]) -> Agreement:
    """Have every case judged, and count the agreement with its label.

    Raises:
        InputError: The model gives no verdict on the very first case.
    """
    labelled = cases()
    disagreements = []
    for number, case in enumerate(labelled, 1):
        show_progress(f"judging reply {number} of {len(labelled)}")
        opinion = rubrics.opinion(case)
        verdict, detail = opinion.verdict, opinion.detail
        if not verdict and number == 1:
            raise InputError(detail)
        outcome = verdict.outcome if verdict else Outcome.UNCERTAIN
        reason = verdict.reason if verdict else detail
        if outcome is not case.label:
            disagreements.append(Disagreement(**case.model_dump(), outcome=outcome, reason=reason))
    outcomes = [one.outcome for one in disagreements]
    n_agreed = len(labelled) - len(disagreements)
    return Agreement(
        n_cases=len(labelled),
        n_agreed=n_agreed,
        n_false_passes=outcomes.count(Outcome.PASS),
        n_false_fails=outcomes.count(Outcome.FAIL),
        n_uncertain=outcomes.count(Outcome.UNCERTAIN),
        trusted=Outcome.PASS not in outcomes and n_agreed >= LEAST_AGREEMENT * len(labelled),
        disagreements=disagreements,
    )
