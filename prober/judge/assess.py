"""Turns the stored takes of a run into step results. Nothing here depends on when it is done."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prober.config.step import Kind, Turn, step_key
from prober.errors import RigError
from prober.judge import figures
from prober.judge.audit import which_says
from prober.judge.behaviour import judge_behaviour
from prober.judge.checks import WordJudge
from prober.judge.clarity import clarity, poorly_heard
from prober.judge.conditions import may_be_its_doing, unmet_condition
from prober.judge.effects import EffectVerdict, judge_effect
from prober.judge.rubric import RubricJudge
from prober.judge.whisper import Transcriber, Transcript
from prober.measure import take as takes
from prober.measure.calibration import Calibration, LevelBasis
from prober.measure.echo_cancel import EchoCanceller
from prober.measure.observation import observe
from prober.measure.replies import Reply
from prober.measure.separation import Separation, separate
from prober.measure.voice import Voice, typical
from prober.outcomes import Outcome, Reason
from prober.results.plan import Plan, PlannedStep
from prober.results.step_result import StepResult, blocked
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
        self._previous: dict[tuple[int, str], str] = {}  # the last transcript of each scenario
        self._transcripts: dict[tuple[int, float, float], Transcript] = {}
        firsts = [index for index, planned in enumerate(plan.steps) if planned.attempt == 1]
        self._sampled = set(firsts[:: -(-len(firsts) // MAX_SAMPLED)])

    def assess(self, index: int) -> StepResult:
        self._measured[index] = self._measure(index)
        return self._conclude(index)

    def adopt(self, index: int, result: StepResult) -> None:
        """Of a step whose audio is gone, for the steps that follow it."""
        self._measured[index] = _Measured(result)
        self._remember(self._plan.steps[index], result)

    def revise(self) -> dict[int, StepResult]:
        """All results again, now that the subject's voice is as well known as it will be."""
        for index in [index for index, measured in self._measured.items() if not measured.settled]:
            self._measured[index] = self._measure(index, final=True)
        self._met, self._previous = {}, {}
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
            known, live = typical(list(self._voices.values())), (planned.prompt_s, spoken_live) if step.live else None
            seen = observe(separation, self._calibration, planned.timing.quiet_s, known, live)
        except RigError as error:
            return _Measured(blocked(planned, error.reason, str(error), folder))

        judgement = judge_behaviour(step, seen, planned.timing)
        spoken = judgement.reply or judgement.late
        wants_words = step.expect or self._is_kept(index, judgement.outcome)
        heard = self._words(index, spoken) if spoken and wants_words else None
        result = StepResult.of(
            planned,
            judgement.outcome,
            reason=judgement.reason,
            detail=judgement.detail,
            transcript=(heard and heard.text) or None,
            clarity=clarity(spoken, heard) if spoken and heard else None,
            take=folder,
            **figures.of_subject(judgement, seen, planned, separation.notes.cut_short),
            **figures.of_rig(planned, seen, self._calibration.wiring, self._levels),
        )
        # Speech that was not asked for may be anybody's, so nothing is learnt from it.
        if seen.voice and step.kind is not Kind.NO_REPLY and seen.prompt_found and n_voices < 10 * KNOWN_VOICES:
            self._voices[index] = seen.voice
        settled = final or n_voices >= KNOWN_VOICES or (n_voices >= ENOUGH_VOICES and not seen.contested)
        if not settled and sum(one.cancelled.duration_s for one in (separation, *self._held.values())) < _MAX_HELD_S:
            self._held[index] = separation
        effect = judge_effect(step.effect, seen, separation.notes.polled) if step.effect and judgement.reply else None
        return _Measured(result, settled, effect, heard, unmet_condition(seen, self._calibration.gain_span_db))

    def _words(self, index: int, reply: Reply) -> Transcript:
        key = (index, round(reply.onset.time_s, 1), round(reply.end.time_s, 1))
        if key not in self._transcripts:
            expect = self._plan.steps[index].step.expect
            self._transcripts[key] = self._transcribe(
                reply.speech, self._plan.language, bool(expect and expect.language)
            )
        return self._transcripts[key]

    def _with_words(self, planned: PlannedStep, result: StepResult, heard: Transcript | None) -> StepResult:
        step = planned.step
        if not (heard and heard.text and step.expect):
            detail = "Speech was heard, but no words were recognised. Listen to the take."
            return _changed(result, Outcome.UNCERTAIN, Reason.NOT_TRANSCRIBED, detail)
        previous = self._previous.get((planned.attempt, planned.scenario))
        words = self._word_judge.judge(step.expect, heard, previous, planned.words)
        result = _changed(result, words.outcome, words.reason, words.detail)
        result = result.model_copy(update={"checks": words.checks, "model_verdict": words.model_verdict})
        if result.outcome.failed and poorly_heard(result.clarity):
            return _changed(result, Outcome.UNCERTAIN, Reason.POORLY_HEARD, f"{words.detail} But it was poorly heard.")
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
        needed = {need: self._met.get((planned.attempt, step_key(planned.scenario, need))) for need in step.needs}
        unmet = [need.removeprefix(f"{planned.scenario}/") for need, had in needed.items() if not had]
        if unmet and result.outcome is not Outcome.BLOCKED:
            result = blocked(planned, Reason.NEEDS_NOT_MET, f"It needs '{unmet[0]}', which did not pass.", result.take)
        elif result.outcome is Outcome.PASS and step.expect:
            result = self._with_words(planned, result, measured.transcript)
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
        met = result.outcome is Outcome.PASS or result.reason is Reason.RUBRIC_UNJUDGED
        self._met[planned.attempt, planned.key] = met
        if result.transcript:
            self._previous[planned.attempt, planned.scenario] = result.transcript
