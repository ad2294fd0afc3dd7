"""Measures one take and judges its behaviour. What depends on other steps is left to `conclude`."""

import math
from dataclasses import dataclass, field
from functools import partial

from prober.asr.recogniser import Transcriber, Transcript
from prober.errors import RigError
from prober.judge import figures
from prober.judge.audit import which_says
from prober.judge.behaviour import judge_behaviour
from prober.judge.clarity import clarity
from prober.judge.conditions import unmet_condition
from prober.judge.conversation import conversation_of
from prober.judge.effects import EffectVerdict, judge_effect
from prober.judge.fillers import fillers_for
from prober.judge.reply_events import Asked
from prober.judge.step_words import StepWords, Transcripts, probability_of_words
from prober.measure.calibration import Calibration
from prober.measure.cancelled_take import CancelledTake
from prober.measure.conditions import LevelBasis
from prober.measure.observation import Known, observe
from prober.measure.sources import Sighting
from prober.outcomes import Outcome
from prober.plan.plan import Plan
from prober.results.step_result import Clarity, StepResult
from prober.results.store import take_folder

MAX_SAMPLED = 8  # passing steps that keep their audio where only incidents do


@dataclass(frozen=True)
class RunContext:
    """What is the same for all takes of a run."""

    plan: Plan
    calibration: Calibration
    levels: LevelBasis
    transcribe: Transcriber
    sampled: frozenset[int]  # see `sampled_steps`

    def keeps_audio(self, index: int, outcome: Outcome) -> bool:
        """Whether the plan wants the take of that step kept."""
        return self.plan.keep_audio == "all" or outcome is not Outcome.PASS or index in self.sampled


@dataclass(frozen=True)
class CueReply:
    """What the subject said to the cue."""

    transcript: Transcript
    clarity: Clarity | None


@dataclass(frozen=True)
class MeasuredStep:
    """A step's result before its words, its effect and its needs are judged, and what they take."""

    result: StepResult
    transcript: Transcript | None = None
    cue_reply: CueReply | None = None
    effect: EffectVerdict | None = None
    unmet_condition: RigError | None = None
    own: Sighting | None = None  # the subject's speech
    strangers: list[Sighting] = field(default_factory=list)
    contested: bool = False  # it is open whose some speech was


@dataclass(frozen=True)
class Recognised:
    """What the recogniser has made of one take. It is kept for when that is measured again."""

    speech: Transcripts = field(default_factory=dict)
    sounds: Transcripts = field(default_factory=dict)  # that may have been no speech


def sampled_steps(plan: Plan) -> frozenset[int]:
    """The indices of a few steps, spread over the first attempt, that always keep their audio."""
    firsts = [index for index, planned in enumerate(plan.steps) if planned.attempt == 1]
    return frozenset(firsts[:: math.ceil(len(firsts) / MAX_SAMPLED)])


def measure_step(
    run: RunContext,
    index: int,
    take: CancelledTake,
    known: Known,
    answer_owed: bool,
    recognised: Recognised,
) -> MeasuredStep:
    """Finds and times the subject's speech in a take, and judges it by the rules of its kind.

    Args:
        run: The plan, the calibration and the recogniser.
        index: Of the step in the plan.
        take: Its recording, with the echo cancelled.
        known: What other steps have shown of the subject.
        answer_owed: Whether the subject may still have the answer to the step before to give.
        recognised: New transcripts are added to it.

    Raises:
        RigError: The take cannot be trusted.
    """
    plan = run.plan
    planned = plan.steps[index]
    step = planned.step
    live = None
    if step.live:
        find_prompt = partial(which_says, planned.words or "", run.transcribe, plan.language)
        live = (planned.prompt_s, find_prompt)
    has_words = partial(probability_of_words, run.transcribe, plan.language, recognised.sounds)
    seen = observe(take, run.calibration, planned.timing.quiet_s, known, has_words, live)

    words = StepWords(
        seen.speech,
        run.transcribe,
        plan.language,
        detect_language=bool(step.expectations),
        all_wanted=bool(step.expectations) or run.keeps_audio(index, Outcome.PASS),
        known=recognised.speech,
    )
    asked = Asked(
        seen.prompt,
        words.text,
        fillers_for(plan, planned),
        tuple(seen.prompt_pauses_s),
        may_interrupt=bool(step.turn or planned.is_exposure),
        answer_owed=answer_owed,
    )
    talk = conversation_of(step, planned.timing, asked, seen)
    judgement = judge_behaviour(step, talk, planned.timing)

    words.all_wanted |= run.keeps_audio(index, judgement.outcome)
    replied = figures.reply_events(judgement, talk)
    parts = [part for event in replied for part in event.parts]
    heard = reply_clarity = None
    if parts and words.all_wanted:
        heard = words.transcript_of_all([event.parts for event in replied])
        reply_clarity = clarity(parts, heard)
    result = StepResult.of(
        planned,
        judgement.outcome,
        figures.of_subject(judgement, talk, seen, planned, take.notes.cut_short, words.text),
        figures.of_rig(planned, seen, run.calibration.wiring, run.levels),
        reason=judgement.reason,
        detail=judgement.detail,
        transcript=heard.text if heard and heard.text else None,
        clarity=reply_clarity,
        take=take_folder(index),
    )

    effect = cue_reply = None
    if step.effect and judgement.first:
        effect = judge_effect(step.effect, talk, take.notes.polled)
    if answer := judgement.cue_answer:
        said = words.transcript(answer.parts)
        cue_reply = CueReply(said, clarity(answer.parts, said))
    return MeasuredStep(
        result,
        heard,
        cue_reply,
        effect,
        unmet_condition(seen, run.calibration.gain_span_db),
        own=seen.own if seen.prompt_found else None,
        strangers=seen.strangers if seen.prompt_found else [],
        contested=bool(seen.unattributed),
    )
