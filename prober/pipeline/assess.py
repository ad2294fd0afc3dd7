"""Turns the stored takes of a run into step results. Nothing here depends on when it is done."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prober.asr.recogniser import Transcriber, Transcript
from prober.config.step import Expect, Kind, Turn, step_key
from prober.errors import RigError
from prober.judge import figures
from prober.judge.audit import which_says
from prober.judge.behaviour import judge_behaviour
from prober.judge.checks import WordJudge
from prober.judge.clarity import clarity
from prober.judge.conditions import may_be_its_doing, unmet_condition
from prober.judge.conversation import conversation_of
from prober.judge.effects import EffectVerdict, judge_effect
from prober.judge.fillers import fillers_for
from prober.judge.reply_events import Asked
from prober.judge.rubric import RubricJudge
from prober.judge.step_words import StepWords
from prober.measure import take as takes
from prober.measure.calibration import Calibration, LevelBasis
from prober.measure.echo_cancel import EchoCanceller
from prober.measure.observation import Observation, observe
from prober.measure.replies import span_of
from prober.measure.separation import Separation, separate
from prober.measure.voice import Voice, typical
from prober.outcomes import Outcome, Reason
from prober.plan.plan import Plan, PlannedStep
from prober.results.step_result import Clarity, StepResult, blocked
from prober.results.store import take_folder

ENOUGH_VOICES = 3  # steps measured with fewer of the subject's replies to go by are measured again
KNOWN_VOICES = 20  # after this many, no more will teach anything
_MAX_HELD_S = 120.0  # of takes whose echo need not be cancelled again at the end: about 50 MB
MAX_SAMPLED = 8  # passing steps that keep their audio where only incidents do


@dataclass(frozen=True)
class _Measured:
    result: StepResult  # before its words, its effect and its needs are judged
    settled: bool = True
    effect: EffectVerdict | None = None
    transcript: Transcript | None = None
    unmet_condition: RigError | None = None
    cue_answer: tuple[Transcript, Clarity | None] | None = None
    adopted: bool = False  # `result` is final


def _changed(result: StepResult, outcome: Outcome, reason: Reason | None, detail: str) -> StepResult:
    return result.model_copy(update={"outcome": outcome, "reason": reason, "detail": detail or result.detail})


class Assessor:
    """Give it the steps in the order in which they were played."""

    def __init__(
        self,
        plan: Plan,
        calibration: Calibration,
        levels: LevelBasis,
        folder: Path,
        transcribe: Transcriber,
        rubrics: RubricJudge | None = None,
    ) -> None:
        self._plan, self._calibration, self._levels = plan, calibration, levels
        self._folder, self._transcribe = folder, transcribe
        self._word_judge = WordJudge(plan.language, plan.aliases, rubrics)
        self._canceller = EchoCanceller(calibration)
        self._measured: dict[int, _Measured] = {}
        self._held: dict[int, Separation] = {}  # of steps that will be measured again
        self._voices: dict[int, Voice] = {}
        self._met: dict[tuple[int, str], bool] = {}  # whether a step that needs this one may count
        self._earlier: dict[tuple[int, str], list[str]] = {}  # the transcripts of each attempt at a scenario
        self._transcripts: dict[int, dict[tuple[float, float], Transcript]] = {}  # by step and span
        firsts = [index for index, planned in enumerate(plan.steps) if planned.attempt == 1]
        self._sampled = set(firsts[:: -(-len(firsts) // MAX_SAMPLED)])

    def assess(self, index: int) -> StepResult:
        self._measured[index] = self._measure(index)
        return self._conclude(index)

    def adopt(self, index: int, result: StepResult) -> None:
        """Of a step whose audio is gone, for the steps that follow it."""
        self._measured[index] = _Measured(result, adopted=True)
        self._remember(self._plan.steps[index], result)

    def revise(self) -> dict[int, StepResult]:
        """All results again, now that the subject's voice is as well known as it will be."""
        for index in [index for index, measured in self._measured.items() if not measured.settled]:
            self._measured[index] = self._measure(index, final=True)
        self._met, self._earlier = {}, {}
        return {index: self._conclude(index) for index in self._measured}

    def needs_audio(self, index: int, outcome: Outcome) -> bool:
        """Whether the plan wants this take kept, or it may still be measured again."""
        return self._is_kept(index, outcome) or not self._measured[index].settled

    def _is_kept(self, index: int, outcome: Outcome) -> bool:
        return self._plan.keep_audio == "all" or outcome is not Outcome.PASS or index in self._sampled

    def _separate(self, folder: Path) -> Separation:
        if fault := takes.read_notes(folder).fault:
            raise RigError(fault.reason, fault.finding)
        separation = separate(takes.load(folder), self._calibration, self._canceller)
        takes.save_residual(folder, separation.cancelled.residual)
        return separation

    def _measure(self, index: int, final: bool = False) -> _Measured:
        planned, folder = self._plan.steps[index], take_folder(index)
        step, n_voices = planned.step, len(self._voices)
        spoken_live = partial(which_says, planned.words or "", self._transcribe, self._plan.language)
        try:
            separation = self._held.pop(index, None) or self._separate(self._folder / folder)
            known = typical([voice for other, voice in self._voices.items() if other != index])
            live = (planned.prompt_s, spoken_live) if step.live else None
            seen = observe(separation, self._calibration, planned.timing.quiet_s, known, live)
        except RigError as error:
            return _Measured(blocked(planned, error.reason, str(error), folder))

        words = StepWords(
            seen.speech,
            self._transcribe,
            self._plan.language,
            detect_language=bool(step.expectations),
            all_wanted=bool(step.expectations) or self._is_kept(index, Outcome.PASS),
            known=self._transcripts.setdefault(index, {}),
        )
        talk = conversation_of(step, planned.timing, self._asked(index, seen, words), seen)
        judgement = judge_behaviour(step, talk, planned.timing)
        words.all_wanted |= self._is_kept(index, judgement.outcome)
        replied = figures.reply_events(judgement, talk)
        parts = [part for event in replied for part in event.parts]
        heard = words.transcript_of_all([event.parts for event in replied]) if parts and words.all_wanted else None
        result = StepResult.of(
            planned,
            judgement.outcome,
            figures.of_subject(judgement, talk, seen, planned, separation.notes.cut_short, words.text),
            figures.of_rig(planned, seen, self._calibration.wiring, self._levels),
            reason=judgement.reason,
            detail=judgement.detail,
            transcript=(heard and heard.text) or None,
            clarity=clarity(parts, seen.speech.samples(span_of(parts)), heard) if heard else None,
            take=folder,
        )
        # Speech that was not asked for may be anybody's, so nothing is learnt from it.
        if seen.voice and step.kind is not Kind.NO_REPLY and seen.prompt_found and n_voices < 10 * KNOWN_VOICES:
            self._voices[index] = seen.voice
        settled = final or n_voices >= KNOWN_VOICES or (n_voices >= ENOUGH_VOICES and not seen.contested)
        if not settled and sum(one.cancelled.duration_s for one in (separation, *self._held.values())) < _MAX_HELD_S:
            self._held[index] = separation
        effect = judge_effect(step.effect, talk, separation.notes.polled) if step.effect and judgement.first else None
        cue_heard = None
        if judgement.cue_answer:
            transcript = words.transcript(judgement.cue_answer.parts)
            speech = seen.speech.samples(judgement.cue_answer.span)
            cue_heard = transcript, clarity(judgement.cue_answer.parts, speech, transcript)
        return _Measured(
            result, settled, effect, heard, unmet_condition(seen, self._calibration.gain_span_db), cue_heard
        )

    def _owes_an_answer(self, index: int) -> bool:
        """Whether the subject may still have the answer to the step before `index` to give."""
        before = self._measured.get(index - 1)
        same_scenario = index > 0 and self._plan.steps[index - 1].scenario == self._plan.steps[index].scenario
        return bool(before and same_scenario and before.result.reason in (Reason.NO_REPLY, Reason.NO_ANSWER))

    def _asked(self, index: int, seen: Observation, words: StepWords) -> Asked:
        planned = self._plan.steps[index]
        return Asked(
            seen.prompt,
            words.text,
            fillers_for(self._plan, planned),
            tuple(seen.prompt_pauses_s),
            may_interrupt=bool(planned.step.turn or planned.is_exposure),
            answer_owed=self._owes_an_answer(index),
        )

    def _is_stale(self, index: int, heard: Transcript | None) -> bool:
        """Of words that fail their step: they are the answer that the step before was waiting for."""
        expect = self._plan.steps[index - 1].step.expect if self._owes_an_answer(index) else None
        if not (heard and expect and expect.names_an_answer):
            return False
        asked = self._plan.steps[index - 1].words or ""
        verdict = self._word_judge.judge(expect.model_copy(update={"rubric": None}), heard, asked=asked)
        return verdict.outcome is Outcome.PASS

    def _with_cue_words(self, expect: Expect, result: StepResult, heard: Transcript, how: Clarity | None) -> StepResult:
        if not heard.text:
            detail = "Speech followed the Stop, but no words were recognised. Listen to the take."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        words = self._word_judge.judge(expect, heard, [result.transcript or ""]).allowing_for(how)
        checks = [check.model_copy(update={"detail": f"the cue's answer {check.detail}"}) for check in words.checks]
        update: dict[str, object] = {"checks": result.checks + checks}
        update["model_verdict"] = words.model_verdict or result.model_verdict
        if words.outcome.failed:  # it may have been the reply going on
            update |= {"cue_answer_ms": None, "cue_answer_uncertainty_ms": None}
        detail = words.detail.replace("The reply", "The cue's answer")
        return _changed(result, words.outcome, words.reason, detail).model_copy(update=update)

    def _with_words(self, planned: PlannedStep, result: StepResult, heard: Transcript | None) -> StepResult:
        step = planned.step
        if not (heard and heard.text and step.expect):
            detail = "Speech was heard, but no words were recognised. Listen to the take."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        earlier = self._earlier.get((planned.attempt, planned.scenario), [])
        words = self._word_judge.judge(step.expect, heard, earlier, planned.words or "").allowing_for(result.clarity)
        result = _changed(result, words.outcome, words.reason, words.detail)
        result = result.model_copy(update={"checks": words.checks, "model_verdict": words.model_verdict})
        if result.cut_short and result.outcome.failed and words.more_words_could_mend:
            detail = f"{words.detail} But the prober ended it: raise max_reply_s."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        if step.turn is Turn.WHOLE and result.outcome.failed:
            detail = f"The subject did not speak during the prompt, but may have split it. {words.detail}"
            return _changed(result, Outcome.UNCERTAIN, Reason.TURN_UNCLEAR, detail)
        return result

    def _conclude(self, index: int) -> StepResult:
        planned, measured = self._plan.steps[index], self._measured[index]
        step, result = planned.step, measured.result
        if measured.adopted:
            self._remember(planned, result)
            return result
        needed = {need: self._met.get((planned.attempt, step_key(planned.scenario, need))) for need in step.needs}
        unmet = [need.removeprefix(f"{planned.scenario}/") for need, had in needed.items() if not had]
        if unmet and result.outcome is not Outcome.BLOCKED:
            result = blocked(planned, Reason.NEEDS_NOT_MET, f"It needs '{unmet[0]}', which did not pass.", result.take)
        elif result.judged and measured.transcript and measured.transcript.invented:
            detail = (
                "What sounded like speech had only words that the recogniser invents for noise. Listen to the take."
            )
            result = _changed(result, Outcome.UNCERTAIN, Reason.VOICE_UNCLEAR, detail)
        elif result.outcome is Outcome.PASS and step.expect:
            result = self._with_words(planned, result, measured.transcript)
            if result.outcome.failed and self._is_stale(index, measured.transcript):
                result = blocked(planned, Reason.SUBJECT_BUSY, "The subject answered the step before.", result.take)
        if result.outcome is Outcome.PASS and step.cue_answer and measured.cue_answer:
            result = self._with_cue_words(step.cue_answer.expect, result, *measured.cue_answer)
        # An effect that is missing is a failure, even where the words are in doubt.
        if (effect := measured.effect) and result.outcome in (Outcome.PASS, Outcome.UNCERTAIN):
            if effect.outcome is not Outcome.PASS and measured.result.outcome is Outcome.PASS:
                result = _changed(result, effect.outcome, effect.reason, effect.detail)
            result = result.model_copy(update={"effect_ms": effect.after_s and figures.ms(effect.after_s)})
        if (error := measured.unmet_condition) and may_be_its_doing(result):
            of_rig = result.model_dump(include=set(figures.RIG_CHANGES))
            result = blocked(planned, error.reason, str(error), result.take).model_copy(update=of_rig)
        self._remember(planned, result.model_copy(update={"transcript": measured.result.transcript}))
        return result

    def _remember(self, planned: PlannedStep, result: StepResult) -> None:
        # Doubt about its words keeps the next step from counting only where that step builds on a certain answer.
        in_doubt = result.reason in (Reason.WORDS_UNCLEAR, Reason.POORLY_HEARD, Reason.NOT_TRANSCRIBED)
        good_enough = in_doubt and not any(expect.names_an_answer for expect in planned.step.expectations)
        met = result.outcome is Outcome.PASS or result.reason is Reason.RUBRIC_UNJUDGED or good_enough
        self._met[planned.attempt, planned.key] = met
        if result.transcript:
            self._earlier.setdefault((planned.attempt, planned.scenario), []).append(result.transcript)
