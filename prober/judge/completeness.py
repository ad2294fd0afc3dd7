"""Whether the words so far are plainly the whole answer, or plainly not."""

import re

from prober.asr.recogniser import Transcript
from prober.judge.checks import WordJudge
from prober.judge.fillers import Fillers, Filling
from prober.outcomes import Outcome
from prober.plan.plan import Plan, PlannedStep

_ENDS_A_SENTENCE = re.compile(r"[^.][.!?][\"')“”»«\u2019]*$")  # and does not trail off
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def meets_its_step(text: str, planned: PlannedStep, judge: WordJudge) -> bool:
    """With any rubric left aside."""
    if not (expect := planned.step.expect):
        return True
    expect = expect.model_copy(update={"rubric": None})
    return judge.judge(expect, Transcript(text), [], planned.words or "").outcome is Outcome.PASS


def is_unfinished(text: str, planned: PlannedStep, judge: WordJudge) -> bool:
    """Whether more may come: the words break off in mid-sentence, or do not yet meet the step."""
    return bool(text) and not (
        _ENDS_A_SENTENCE.search(text) and meets_its_step(text, planned, judge)
    )


def is_plainly_complete(text: str, plan: Plan, planned: PlannedStep) -> bool:
    """Whether the words pass the step, end in a whole sentence, and promise no more.

    That takes a request with a named answer, which no further words could fail.
    """
    step, expect = planned.step, planned.step.expect
    if step.cue or step.effect or step.turn or not (expect and expect.names_an_answer):
        return False
    if expect.forbids or expect.max_words or expect.no_repeats or expect.rubric:
        return False
    last_sentence = _SENTENCE_END.split(text)[-1]
    holds = Fillers(plan.language, plan.fillers).filling(last_sentence) is Filling.HOLDING
    return not (holds or is_unfinished(text, planned, WordJudge.of(plan)))
