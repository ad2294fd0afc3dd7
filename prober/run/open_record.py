"""The record of a run that is under way. It is written again after each change, so it is true at any moment."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Protocol

from prober.config.room import Site
from prober.errors import InputError, RigError
from prober.files import sha256, write_stored
from prober.measure.calibration import Calibration
from prober.outcomes import Reason
from prober.results import provenance, rig_changes
from prober.results.baseline import compare
from prober.results.plan import Plan
from prober.results.record import Comparison, Model, RunRecord
from prober.results.step_result import StepResult, blocked
from prober.results.store import PLAN_FILE, Store
from prober.results.summary import summarise, with_signs_of_life

_NOT_RUN = "The run ended before this step did."


class Progress(Protocol):
    def doing(self, what: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def calibrated(self, site: Site, calibration: Calibration) -> None: ...

    def finished(self, index: int, n_steps: int, result: StepResult, revised: bool) -> None: ...


class NoProgress:
    def doing(self, what: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def calibrated(self, site: Site, calibration: Calibration) -> None: ...

    def finished(self, index: int, n_steps: int, result: StepResult, revised: bool) -> None: ...


class OpenRecord:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        models: dict[str, Model],
        progress: Progress,
        on_start: Callable[[str], None] | None = None,
        **more: Any,
    ) -> None:
        self._store, self._plan, self._progress = store, plan, progress
        self._lock = threading.RLock()
        started = datetime.now(UTC)
        run_id = store.new_run(started, plan.simulated)
        if on_start:
            on_start(run_id)
        self.folder = store.run_folder(run_id)
        write_stored(self.folder / PLAN_FILE, plan)
        planned = {"simulated", "suite", "room", "distance_m", "seed", "selection", "fixtures_sha256", "stand_ins"}
        self.record = RunRecord(
            id=run_id,
            status="running",
            started=started,
            plan_sha256=sha256(self.folder / PLAN_FILE),
            versions=provenance.versions(),
            models=models,
            steps=[blocked(step, Reason.NOT_RUN, _NOT_RUN) for step in plan.steps],
            **plan.model_dump(include=planned),
        )
        self.update(**more)

    def update(self, **fields: Any) -> None:
        with self._lock:
            self.record = self.record.model_copy(update=fields)
            self._store.save_run(self.record)

    def warn(self, text: str) -> None:
        with self._lock:
            if text not in self.record.warnings:
                self.update(warnings=[*self.record.warnings, text])
                self._progress.warn(text)

    def set_step(self, index: int, result: StepResult) -> None:
        with self._lock:
            steps, before = list(self.record.steps), self.record.steps[index]
            if result != before:
                steps[index] = result
                self.update(steps=steps)
            first = before.reason is Reason.NOT_RUN
            if first or result.outcome is not before.outcome:
                self._progress.finished(index, len(steps), result, revised=not first)

    def block(self, index: int, error: RigError) -> None:
        self.set_step(index, blocked(self._plan.steps[index], error.reason, str(error)))

    def block_the_rest(self, error: RigError) -> None:
        self.update(
            steps=[
                blocked(planned, error.reason, str(error)) if result.reason is Reason.NOT_RUN else result
                for planned, result in zip(self._plan.steps, self.record.steps, strict=False)
            ]
        )

    def keep_only(self, n_steps: int) -> None:
        """For a run of a set duration, whose plan has steps to spare."""
        with self._lock:
            self.update(steps=self.record.steps[:n_steps])

    def close(self, interrupted: bool) -> RunRecord:
        ended = {"status": "interrupted" if interrupted else "complete", "finished": datetime.now(UTC)}
        with self._lock:
            self.record = concluded(self._store, self.record.model_copy(update=ended))
            self.update()
        return self.record


def concluded(store: Store, run: RunRecord) -> RunRecord:
    """With its figures and the changes of its rig, and compared with its baseline."""
    try:
        comparison = compare(run, store.baseline_runs(run), store.home.settings().min_shift_ms)
    except InputError as error:
        comparison = Comparison(status="not_comparable", notes=[str(error)])
    steps = with_signs_of_life(run.steps, {(one.scenario, one.attempt) for one in run.resets if one.by != "none"})
    return run.model_copy(
        update={
            "steps": steps,
            "summary": summarise(steps),
            "comparison": comparison,
            "rig_notes": rig_changes.notes(run),
        }
    )
