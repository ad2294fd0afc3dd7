"""The run record, `run.json`. Terminal, JSON and Telegram only render it. What was not measured is None."""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from prober.config.subject import Declared
from prober.config.values import distance_label
from prober.files import Stored
from prober.measure.calibration import Conditions, LevelBasis
from prober.outcomes import Outcome
from prober.plan.selection import Selection
from prober.results.step_result import StepResult
from prober.results.summary import Summary, summarise

Verdict = Literal["passed", "failed", "regressed", "inconclusive"]
EXIT_CODES: dict[Verdict, int] = {"passed": 0, "failed": 1, "regressed": 1, "inconclusive": 3}
MIN_COMPARED = 3  # steps or timings. Fewer show no scatter to hold a change against.
MIN_COMPARED_SHARE = 0.75  # of the required steps: a regression of a quarter of them must not fit into the rest
_USUAL_FAILURES_CHANCE = 0.15  # failures that flakiness explains less often than this allow no all-clear


class Reset(Stored):
    """How the subject was reset before a scenario that asks for it."""

    scenario: str
    attempt: int
    by: Literal["command", "tester", "none"]


class Tail(Stored):
    """The timings that lie far over their step's usual one."""

    n: int
    of: int
    n_in_baseline: int
    of_in_baseline: int
    by_ms: float  # their median


class Shift(Stored):
    """How a timing moved against the baseline, over the steps that were timed in both."""

    figure: Literal["onset_ms", "answer_ms", "cancel_ms", "cue_answer_ms"]
    n_pairs: int
    baseline_p50_ms: float
    baseline_p95_ms: float
    p50_ms: float
    change_ms: float
    scatter_ms: float | None  # the change that chance explains
    finding: Literal["slower", "faster", "unchanged", "too_few"]
    tail: Tail | None = None
    only_in_tail: bool = False  # it is `slower` by its tail, and not by its mean
    doubtful: bool = False  # it is not `slower`, but too scattered or too often missing to rule that out
    looks_slower: bool = False  # by `min_shift_ms` or more, or in two timings of its tail, whatever chance explains

    @property
    def undecided(self) -> bool:
        return self.doubtful or self.finding == "too_few"


class Comparison(Stored):
    status: Literal["compared", "no_baseline", "not_comparable"]
    baseline_runs: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    newly_failing: list[str] = Field(default_factory=list)
    fixed: list[str] = Field(default_factory=list)
    flaky: list[str] = Field(default_factory=list)
    chance_of_failures: float | None = None
    more_failures: bool = False  # than the known flakiness explains
    expectation_changed: list[str] = Field(default_factory=list)  # their words are not compared
    not_compared: list[str] = Field(default_factory=list)
    not_run: list[str] = Field(default_factory=list)  # required steps of the baseline that this run left out
    never_passed: list[str] = Field(default_factory=list)  # in the baseline, so they cannot show a regression
    shifts: list[Shift] = Field(default_factory=list)
    untimed: list[str] = Field(
        default_factory=list
    )  # figures that the baseline has for these steps, and this run lacks
    baseline_unreadable: bool = False
    regressed: bool = False

    @property
    def seems_to_fail_more(self) -> bool:
        return self.chance_of_failures is not None and self.chance_of_failures < _USUAL_FAILURES_CHANCE


class Model(Stored):
    name: str
    sha256: str


class Change(Stored):
    """A line of the journal in which a long run notes what its record does not hold yet."""

    schema_version: int = 1
    steps: dict[int, StepResult] = Field(default_factory=dict)
    resets: list[Reset] = Field(default_factory=list)
    settings_set: dict[str, dict[str, str]] = Field(default_factory=dict)


class Heading(Stored):
    """The part of a record by which runs are looked up."""

    schema_version: int = 1
    id: str
    status: Literal["running", "complete", "interrupted"]
    simulated: bool
    suite: str
    room: str
    distance_m: float
    selection: Selection = Selection()

    @property
    def title(self) -> str:
        variant = f" ({self.selection.variant})" if self.selection.variant else ""
        return f"{self.suite}{variant} in {self.room} at {distance_label(self.distance_m)}"

    def is_like(self, other: "Heading") -> bool:
        return (self.title, self.simulated, self.selection.only) == (other.title, other.simulated, other.selection.only)


class RunRecord(Heading):
    started: datetime
    finished: datetime | None = None
    analysis_of: str | None = None
    plan_sha256: str
    seed: int
    stand_ins: list[str] = Field(default_factory=list)
    fixtures_sha256: dict[str, str]
    versions: dict[str, str]
    models: dict[str, Model]
    calibration: Conditions | None = None
    levels: LevelBasis | None = None
    subject: Declared = Declared()
    signature: dict[str, str] | None = None  # from the subject's state URL
    settings_set: dict[str, dict[str, str]] = Field(default_factory=dict)  # by scenario, over the declared ones
    resets: list[Reset] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    rig_notes: list[str] = Field(default_factory=list)  # what has changed since the calibration
    invalid: str | None = None  # why the run shows nothing
    steps: list[StepResult]
    summary: Summary | None = None
    comparison: Comparison | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        required = [step.outcome for step in self.steps if step.required]
        if self.invalid:
            return "inconclusive"
        if self.comparison and self.comparison.regressed:
            return "regressed"
        if any(outcome.failed for outcome in required):
            return "failed"
        if self.comparison and self.comparison.baseline_unreadable:
            return "inconclusive"
        # A run in which nothing passed has shown nothing, even if nothing was required.
        shown = any(step.outcome is Outcome.PASS for step in self.steps)
        return "passed" if shown and all(outcome is Outcome.PASS for outcome in required) else "inconclusive"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def all_steps_passed(self) -> bool:
        """The diagnostic ones too."""
        return self.verdict == "passed" and all(step.outcome is Outcome.PASS for step in self.steps)

    @property
    def steps_compared(self) -> tuple[int, int]:
        """How many required steps could have shown a regression, and how many there are, here or in the baseline."""
        required, changed = {step.key for step in self.steps if step.required}, self.comparison
        if not changed or changed.status != "compared":
            return 0, len(required)
        return len(required - {*changed.not_compared, *changed.never_passed}), len(required) + len(changed.not_run)

    @property
    def has_enough_steps_compared(self) -> bool:
        n_compared, n_steps = self.steps_compared
        return n_compared >= MIN_COMPARED and n_compared > MIN_COMPARED_SHARE * n_steps

    @computed_field  # type: ignore[prop-decorator]
    @property
    def no_regression(self) -> bool:
        """A finding that needs evidence, and not the mere absence of `regressed`."""
        if not self.comparison or self.comparison.regressed or not self.has_enough_steps_compared:
            return False
        if self.comparison.seems_to_fail_more:
            return False
        shifts = self.comparison.shifts
        undecided = [shift for shift in shifts if shift.undecided]
        # One kind of timing, often that of a single Stop, may be too rare to test. It must then show no change.
        if not (undecided or self.comparison.untimed):
            return True
        return len(undecided) < len(shifts) and not any(one.looks_slower for one in undecided)

    @property
    def figures(self) -> Summary:
        """Also of a run that never ended."""
        return self.summary or summarise(self.steps)

    def with_changes(self, changes: list[Change]) -> "RunRecord":
        steps = {index: step for change in changes for index, step in change.steps.items()}
        settings = {name: values for change in changes for name, values in change.settings_set.items()}
        return self.model_copy(
            update={
                "steps": [steps.get(index, step) for index, step in enumerate(self.steps)],
                "resets": list(dict.fromkeys([*self.resets, *(one for change in changes for one in change.resets)])),
                "settings_set": self.settings_set | settings,
            }
        )
