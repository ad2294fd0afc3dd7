"""What a record holds of one step. What was not measured is None."""

from pydantic import Field

from prober.config.step import Kind, step_key
from prober.files import Stored
from prober.outcomes import Outcome, Reason
from prober.results.plan import PlannedStep


class Check(Stored):
    name: str
    passed: bool
    detail: str


class Part(Stored):
    """A stretch of the reply between two gaps, counted like `onset_ms`."""

    start_ms: float
    end_ms: float


class Level(Stored):
    asked: float
    achieved: float | None = None


class StepResult(Stored):
    scenario: str
    id: str
    attempt: int = 1
    kind: Kind
    required: bool
    group: str | None = None
    live: bool = False
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    onset_ms: float | None = None
    cancel_ms: float | None = None
    uncertainty_ms: float | None = None
    cancel_from_cue_start_ms: float | None = None
    cancel_is_bound: bool | None = None
    first_sound_ms: float | None = None
    reply_length_ms: float | None = None
    parts: list[Part] = Field(default_factory=list)
    gaps_ms: list[float] = Field(default_factory=list)
    late_reply_ms: float | None = None
    effect_ms: float | None = None
    cut_short: bool = False  # the prober ended the reply, after all that counts was heard
    exposure_s: float | None = None
    n_unwanted: int | None = None  # replies or aborts in that time
    transcript: str | None = None
    checks: list[Check] = Field(default_factory=list)
    talker_db_spl: Level | None = None
    snr_db: Level | None = None
    background_db_spl: Level | None = None
    device_delay_ms: float | None = None
    drift_ppm: float | None = None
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

    @classmethod
    def of(cls, planned: PlannedStep, outcome: Outcome, **more: object) -> "StepResult":
        which = planned.step.model_dump(include={"id", "kind", "required", "group", "live"})
        return cls.model_validate(
            which | more | {"scenario": planned.scenario, "attempt": planned.attempt, "outcome": outcome}
        )


def blocked(planned: PlannedStep, reason: Reason, detail: str, take: str | None = None) -> StepResult:
    return StepResult.of(planned, Outcome.BLOCKED, reason=reason, detail=detail, take=take)
