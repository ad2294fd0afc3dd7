"""What a record holds of one step. What was not measured is None."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from prober.config.step import Kind, Turn, step_key
from prober.files import Stored
from prober.outcomes import EventKind, Outcome, Reason
from prober.plan.plan import PlannedStep

# These are only looked for once the subject has spoken, or stopped, at the right time.
_OF_WORDS_OR_EFFECT = (
    Reason.WRONG_WORDS,
    Reason.CUE_UNANSWERED,
    Reason.NOT_TRANSCRIBED,
    Reason.POORLY_HEARD,
    Reason.WORDS_UNCLEAR,
    Reason.RUBRIC_FAILED,
    Reason.RUBRIC_UNJUDGED,
    Reason.EFFECT_MISSING,
    Reason.EFFECT_UNCLEAR,
)


class Check(Stored):
    name: str
    passed: bool
    detail: str  # holds none of the reply's words
    sure: bool = True  # False where it has not passed because the rules cannot decide
    quote: str | None = None  # the words of the reply that kept it from passing

    @property
    def line(self) -> str:
        status = "ok" if self.passed else "FAILED" if self.sure else "UNSURE"
        return f"{status:6} {self.detail}" + (f': "{self.quote}"' if self.quote else "")


class Part(Stored):
    """A stretch of sound, counted like `onset_ms`."""

    start_ms: float
    end_ms: float


class Event(Part):
    kind: EventKind
    text: str | None = None


class Level(Stored):
    asked: float
    achieved: float | None = None


class Clarity(Stored):
    score: float
    limited_by: str | None
    confidence: float
    over_noise_db: float
    crest_db: float
    n_dropouts: int
    words_per_s: float | None


class ModelVerdict(Stored):
    """A language model's opinion on a rubric."""

    model: str
    outcome: Outcome
    reason: str  # may quote the reply


class _Verdict(Stored):
    """Which step it was, and how it ended."""

    scenario: str
    id: str
    attempt: int = 1
    kind: Kind
    required: bool
    group: str | None = None
    prompt: str | None = None  # its name among the fixtures
    words: str | None = None  # of the prompt
    rubric: str | None = None
    expect: dict[str, Any] | None = None  # the keys that its suite sets. Records of the first release lack it.
    background: str | None = None
    turn: Turn | None = None
    live: bool = False
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""


class SubjectFigures(Stored):
    """What the subject did, and when. Times count from the end of the prompt unless they say otherwise."""

    onset_ms: float | None = None
    answer_ms: float | None = None
    cancel_ms: float | None = None
    cue_answer_ms: float | None = None  # from the cue's end
    # A timing whose uncertainty is None has no bound. The first is that of `cancel_ms` or else of `onset_ms`.
    uncertainty_ms: float | None = None
    onset_uncertainty_ms: float | None = None
    answer_uncertainty_ms: float | None = None
    cue_answer_uncertainty_ms: float | None = None
    events: list[Event] = Field(default_factory=list)
    cancel_from_cue_start_ms: float | None = None
    cancel_is_bound: bool | None = None
    first_sound_ms: float | None = None
    reply_length_ms: float | None = None
    parts: list[Part] = Field(default_factory=list)
    gaps_ms: list[float] = Field(default_factory=list)
    late_reply_ms: float | None = None
    prompt_ms: float | None = None  # its length
    prompt_end_s: float | None = None  # in the take
    cue: Part | None = None
    listened_ms: float | None = None
    effect_ms: float | None = None
    cut_short: bool = False  # the prober ended the reply, after all that counts was heard
    exposure_s: float | None = None
    n_unwanted: int | None = None  # replies or aborts in that time


class RigFigures(Stored):
    """The levels that the rig reached in a step, and how it has changed since its calibration."""

    talker_db_spl: Level | None = None
    snr_db: Level | None = None
    background_db_spl: Level | None = None
    device_delay_ms: float | None = None
    drift_ppm: float | None = None
    echo_removed_db: float | None = None
    path_change_db: float | None = None  # of the echo path since the calibration, against that path
    volume_change_db: float | None = None  # since the calibration, of the loudspeaker that changed most
    floor_change_db: float | None = None


class StepResult(RigFigures, SubjectFigures, _Verdict):
    """One step of a record, with the fields of all three bases."""

    alive_afterwards: bool | None = None  # of silence in that time: the subject replied later, so it did not hang
    transcript: str | None = None
    checks: list[Check] = Field(default_factory=list)
    clarity: Clarity | None = None
    model_verdict: ModelVerdict | None = None
    take: str | None = None  # the folder of its audio, relative to the record

    @property
    def key(self) -> str:
        return step_key(self.scenario, self.id)

    @property
    def label(self) -> str:
        return self.key if self.attempt == 1 else f"{self.key}#{self.attempt}"

    @property
    def judged(self) -> bool:
        return self.outcome is Outcome.PASS or self.outcome.failed

    @property
    def behaved(self) -> bool | None:
        """Whether the subject spoke and fell silent when it should, whatever it said. None if that is not known."""
        if self.outcome is Outcome.PASS or self.reason in _OF_WORDS_OR_EFFECT:
            return True
        return False if self.outcome.failed else None

    @property
    def has_usual_reply(self) -> bool:
        """Not one that was meant to interrupt, nor one that was not asked for."""
        return self.kind.wants_speech and self.turn in (None, Turn.WHOLE) and self.reason is not Reason.TURN_SPLIT

    @property
    def usual_onset_ms(self) -> float | None:
        return self.onset_ms if self.has_usual_reply else None

    @property
    def usual_answer_ms(self) -> float | None:
        return self.answer_ms if self.has_usual_reply else None

    @property
    def stop_ms(self) -> float | None:
        """For statistics: of a Stop whose cut was heard."""
        return self.cancel_ms if self.kind is Kind.STOP and not self.cancel_is_bound else None

    def without_words(self) -> "StepResult":
        """Without its transcript, and without all that may quote it."""
        return self.model_copy(
            update={
                "transcript": None,
                "events": [event.model_copy(update={"text": None}) for event in self.events],
                "checks": [check.model_copy(update={"quote": None}) for check in self.checks],
                "model_verdict": self.model_verdict and self.model_verdict.model_copy(update={"reason": ""}),
            }
        )

    @classmethod
    def of(
        cls,
        planned: PlannedStep,
        outcome: Outcome,
        *figures: SubjectFigures | RigFigures,
        reason: Reason | None = None,
        detail: str = "",
        transcript: str | None = None,
        clarity: Clarity | None = None,
        take: str | None = None,
    ) -> "StepResult":
        which = planned.step.model_dump(include={"id", "kind", "required", "group", "live", "background", "turn"})
        which |= {"prompt": planned.step.prompt, "words": planned.words}
        which["rubric"] = planned.step.expect.rubric if planned.step.expect else None
        written = planned.step.model_dump(mode="json", include={"expect", "cue_answer"}, exclude_defaults=True)
        of_cue = {"cue_answer": written["cue_answer"]["expect"]} if "cue_answer" in written else {}
        which["expect"] = written.get("expect", {}) | of_cue
        for group in figures:
            which |= dict(group)
        return cls(
            **which,
            scenario=planned.scenario,
            attempt=planned.attempt,
            outcome=outcome,
            reason=reason,
            detail=detail,
            transcript=transcript,
            clarity=clarity,
            take=take,
        )


# The timings that are summed up and compared, each with the value that a step gives to that.
TIMINGS: dict[str, Callable[[StepResult], float | None]] = {
    "onset_ms": lambda step: step.usual_onset_ms,
    "answer_ms": lambda step: step.usual_answer_ms,
    "cancel_ms": lambda step: step.stop_ms,
    "cue_answer_ms": lambda step: step.cue_answer_ms,
}


def blocked(planned: PlannedStep, reason: Reason, detail: str, take: str | None = None) -> StepResult:
    return StepResult.of(planned, Outcome.BLOCKED, reason=reason, detail=detail, take=take)
