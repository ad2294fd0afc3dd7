"""The record of a run that is under way. Each change is stored at once, so it is true at any moment."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from prober.errors import InputError, RigError, warnings_to
from prober.files import sha256, write_stored
from prober.outcomes import Reason
from prober.pipeline.progress import Progress
from prober.plan.plan import Plan
from prober.results import provenance, rig_changes
from prober.results.baseline import compare
from prober.results.record import Change, Comparison, Model, Reset, RunRecord
from prober.results.step_result import StepResult, blocked
from prober.results.store import PLAN_FILE, Store
from prober.results.summary import summarise, with_signs_of_life

_NOT_RUN = "The run ended before this step did."
_MOST_REWRITES = 50  # of a record, so that writing grows in step with a run. Changes between them go into its journal.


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
        self._n_unsaved = 0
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
            self._n_unsaved = 0

    def _note(self, change: Change) -> None:
        """Of a change that `record` already has."""
        self._n_unsaved += 1
        if self._n_unsaved * _MOST_REWRITES >= len(self.record.steps):
            self.update()
        else:
            self._store.note_change(self.record.id, change)

    def note_reset(self, reset: Reset) -> None:
        with self._lock:
            self.record.resets.append(reset)
            self._note(Change(resets=[reset]))

    def note_settings(self, scenario: str, settings: dict[str, str]) -> None:
        with self._lock:
            self.record.settings_set[scenario] = settings
            self._note(Change(settings_set={scenario: settings}))

    def warn(self, text: str) -> None:
        with self._lock:
            if text not in self.record.warnings:
                self.update(warnings=[*self.record.warnings, text])
                self._progress.warn(text)

    def set_step(self, index: int, result: StepResult) -> None:
        with self._lock:
            steps, before = self.record.steps, self.record.steps[index]
            if result != before:
                steps[index] = result
                self._note(Change(steps={index: result}))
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


def _comparison(store: Store, run: RunRecord) -> Comparison:
    try:
        bases = store.baseline_runs(run)
    except InputError as error:
        return Comparison(status="not_comparable", baseline_unreadable=True, notes=[str(error)])
    if bases:
        return compare(run, bases, store.home.settings().min_shift_ms)
    with warnings_to(lambda _: None):  # another run's damage is no part of this one's report
        before = next((one.comparison for one in store.runs(run.is_like) if one.id != run.id and one.comparison), None)
    was_there = before is not None and (before.status != "no_baseline" or bool(before.notes))
    return Comparison(status="no_baseline", notes=[f"{store.baseline_file(run)} is gone."] if was_there else [])


def concluded(store: Store, run: RunRecord) -> RunRecord:
    """With its figures and the changes of its rig, and compared with its baseline."""
    steps = with_signs_of_life(run.steps, {(one.scenario, one.attempt) for one in run.resets if one.by != "none"})
    return run.model_copy(
        update={
            "steps": steps,
            "summary": summarise(steps),
            "comparison": _comparison(store, run),
            "rig_notes": rig_changes.notes(run),
        }
    )
