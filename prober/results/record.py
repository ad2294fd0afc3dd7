"""The run record, `run.json`. Terminal, JSON and Telegram only render it. What was not measured is None."""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from prober.config.suite import Kind, step_key
from prober.files import Stored
from prober.measure.calibration import Conditions, LevelBasis
from prober.outcomes import Outcome, Reason

Verdict = Literal["passed", "failed", "regressed", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"passed": 0, "failed": 1, "regressed": 1, "inconclusive": 3}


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
    kind: Kind
    required: bool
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
    transcript: str | None = None
    checks: list[Check] = Field(default_factory=list)
    talker_db_spl: Level | None = None
    snr_db: Level | None = None
    device_delay_ms: float | None = None
    drift_ppm: float | None = None
    take: str | None = None  # the folder of its audio, relative to the record

    @property
    def key(self) -> str:
        return step_key(self.scenario, self.id)


class Shift(Stored):
    """How a timing moved against the baseline, over the steps that passed in both."""

    figure: Literal["onset_ms", "cancel_ms"]
    n_pairs: int
    baseline_p50_ms: float
    p50_ms: float
    change_ms: float
    finding: Literal["slower", "faster", "unchanged", "too_few"]


class Comparison(Stored):
    status: Literal["compared", "no_baseline", "not_comparable"]
    baseline: str | None = None
    notes: list[str] = Field(default_factory=list)
    newly_failing: list[str] = Field(default_factory=list)
    fixed: list[str] = Field(default_factory=list)
    not_compared: list[str] = Field(default_factory=list)
    shifts: list[Shift] = Field(default_factory=list)
    regressed: bool = False


class Model(Stored):
    name: str
    sha256: str


class RunRecord(Stored):
    schema_version: int = 1
    id: str
    status: Literal["running", "complete", "interrupted"]
    simulated: bool
    suite: str
    room: str
    distance_m: float
    started: datetime
    finished: datetime | None = None
    analysis_of: str | None = None
    plan_sha256: str
    seed: int
    fixtures_sha256: dict[str, str]
    versions: dict[str, str]
    models: dict[str, Model]
    calibration: Conditions | None = None
    levels: LevelBasis | None = None
    steps: list[StepResult]
    comparison: Comparison | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        required = [step.outcome for step in self.steps if step.required]
        if self.comparison and self.comparison.regressed:
            return "regressed"
        if any(outcome.failed for outcome in required):
            return "failed"
        # A run in which nothing passed has shown nothing, even if nothing was required.
        shown = any(step.outcome is Outcome.PASS for step in self.steps)
        return "passed" if shown and all(outcome is Outcome.PASS for outcome in required) else "inconclusive"
