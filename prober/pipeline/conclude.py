"""Gives measured steps their final results, in the order in which they were played.

A step's words, its effect and its needs are judged here, since they depend on the steps before it.
"""

from prober.asr.recogniser import Transcript
from prober.config.step import Expect, Turn, step_key
from prober.judge import figures
from prober.judge.checks import WordJudge
from prober.judge.conditions import may_be_its_doing
from prober.judge.effects import EffectVerdict
from prober.outcomes import Outcome, Reason
from prober.pipeline.measure_step import CueReply, MeasuredStep
from prober.plan.arms import ScenarioRun
from prober.plan.plan import PlannedStep
from prober.results.step_result import StepResult, blocked

_WORDS_IN_DOUBT = (Reason.WORDS_UNCLEAR, Reason.POORLY_HEARD, Reason.NOT_TRANSCRIBED)


def _changed(
    result: StepResult, outcome: Outcome, reason: Reason | None, detail: str
) -> StepResult:
    update = {"outcome": outcome, "reason": reason, "detail": detail or result.detail}
    return result.model_copy(update=update)


def _with_effect(result: StepResult, effect: EffectVerdict, behaved: bool) -> StepResult:
    """An effect that is missing is a failure, even where the words are in doubt."""
    if behaved and effect.outcome is not Outcome.PASS:
        result = _changed(result, effect.outcome, effect.reason, effect.detail)
    effect_ms = None if effect.after_s is None else figures.ms(effect.after_s)
    return result.model_copy(update={"effect_ms": effect_ms})


class Conclusions:
    """One pass over a run's steps. It remembers which were met, and what was said in them."""

    def __init__(self, word_judge: WordJudge) -> None:
        self._word_judge = word_judge
        # By attempt, arm and step: whether a step that needs this one may count.
        self._met: dict[tuple[int, str | None, str], bool] = {}
        self._transcripts: dict[ScenarioRun, list[str]] = {}

    def conclude(
        self, planned: PlannedStep, measured: MeasuredStep, unanswered: PlannedStep | None
    ) -> StepResult:
        """Returns the step's final result.

        Args:
            planned: The next step of the pass.
            measured: What its take gave.
            unanswered: The step before it, if the subject may still have to answer that.
        """
        step, result, heard = planned.step, measured.result, measured.transcript
        unmet_needs = self._unmet_needs(planned)
        if unmet_needs and result.outcome is not Outcome.BLOCKED:
            detail = f"It needs '{unmet_needs[0]}', which did not pass."
            result = blocked(planned, Reason.NEEDS_NOT_MET, detail, result.take)
        elif result.judged and heard and heard.invented:
            detail = (
                "What sounded like speech had only words that the recogniser invents for noise. "
                "Listen to the take."
            )
            result = _changed(result, Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
        elif result.outcome is Outcome.PASS and step.expect:
            result = self._with_words(planned, step.expect, result, heard)
            if result.outcome.failed and heard and unanswered and self._answers(unanswered, heard):
                detail = "The subject answered the step before."
                result = blocked(planned, Reason.SUBJECT_BUSY, detail, result.take)

        if result.outcome is Outcome.PASS and step.cue_answer and measured.cue_reply:
            result = self._with_cue_words(step.cue_answer.expect, result, measured.cue_reply)
        if measured.effect and result.outcome in (Outcome.PASS, Outcome.UNCERTAIN):
            result = _with_effect(result, measured.effect, measured.result.outcome is Outcome.PASS)
        if (error := measured.unmet_condition) and may_be_its_doing(result):
            rig_changes = result.model_dump(include=set(figures.RIG_CHANGES))
            result = blocked(planned, error.reason, str(error), result.take)
            result = result.model_copy(update=rig_changes)
        self.remember(planned, result.model_copy(update={"transcript": measured.result.transcript}))
        return result

    def remember(self, planned: PlannedStep, result: StepResult) -> None:
        """Notes a final result for the steps that follow it."""
        # Doubt about its words keeps a later step from counting only if that builds on an answer.
        has_an_answer = any(expect.names_an_answer for expect in planned.step.expectations)
        self._met[planned.attempt, planned.arm, planned.key] = (
            result.outcome is Outcome.PASS
            or result.reason is Reason.RUBRIC_UNJUDGED
            or (result.reason in _WORDS_IN_DOUBT and not has_an_answer)
        )
        if result.transcript:
            earlier = self._transcripts.setdefault(planned.scenario_run, [])
            earlier.append(result.transcript)

    def _unmet_needs(self, planned: PlannedStep) -> list[str]:
        return [
            need.removeprefix(f"{planned.scenario}/")
            for need in planned.step.needs
            if not self._met.get((planned.attempt, planned.arm, step_key(planned.scenario, need)))
        ]

    def _answers(self, planned: PlannedStep, heard: Transcript) -> bool:
        """Whether `heard` is the very answer that `planned` asked for."""
        expect = planned.step.expect
        if not (expect and expect.names_an_answer):
            return False
        without_rubric = expect.model_copy(update={"rubric": None})
        verdict = self._word_judge.judge(without_rubric, heard, asked=planned.words or "")
        return verdict.outcome is Outcome.PASS

    def _with_words(
        self, planned: PlannedStep, expect: Expect, result: StepResult, heard: Transcript | None
    ) -> StepResult:
        if not (heard and heard.text):
            detail = "Speech was heard, but no words were recognised. Listen to the take."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        earlier = self._transcripts.get(planned.scenario_run, [])
        words = self._word_judge.judge(expect, heard, earlier, planned.words or "")
        words = words.allowing_for(result.clarity)
        result = _changed(result, words.outcome, words.reason, words.detail)
        result = result.model_copy(
            update={"checks": words.checks, "model_verdict": words.model_verdict}
        )
        if result.cut_short and result.outcome.failed and words.more_words_could_mend:
            detail = f"{words.detail} But the prober ended it: raise max_reply_s."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        if planned.step.turn is Turn.WHOLE and result.outcome.failed:
            detail = "The subject did not speak during the prompt, but may have split it."
            detail = f"{detail} {words.detail}"
            return _changed(result, Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
        return result

    def _with_cue_words(self, expect: Expect, result: StepResult, reply: CueReply) -> StepResult:
        if not reply.transcript.text:
            detail = "Speech followed the Stop, but no words were recognised. Listen to the take."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        words = self._word_judge.judge(expect, reply.transcript, [result.transcript or ""])
        words = words.allowing_for(reply.clarity)
        checks = [
            check.model_copy(update={"detail": f"the cue's answer {check.detail}"})
            for check in words.checks
        ]
        update: dict[str, object] = {
            "checks": result.checks + checks,
            "model_verdict": words.model_verdict or result.model_verdict,
        }
        if words.outcome.failed:  # it may have been the reply going on
            update |= {"cue_answer_ms": None, "cue_answer_uncertainty_ms": None}
        detail = words.detail.replace("The reply", "The cue's answer")
        return _changed(result, words.outcome, words.reason, detail).model_copy(update=update)
