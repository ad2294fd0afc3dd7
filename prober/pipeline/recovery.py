"""Ends the record of a run that was killed, or cut short before its takes were assessed."""

from collections.abc import Callable
from datetime import UTC, datetime

from prober.errors import skipping_damaged
from prober.files import read_stored, remove_drafts
from prober.measure.take import NOTES_FILE
from prober.outcomes import Reason
from prober.pipeline.assess import Assessor
from prober.pipeline.open_record import concluded
from prober.pipeline.transcription import Transcription
from prober.plan.plan import Plan
from prober.results.record import RunRecord
from prober.results.step_result import blocked
from prober.results.store import PLAN_FILE, Store, take_folder

_UNASSESSED = (Reason.NOT_RUN, Reason.INTERNAL_ERROR)  # whatever ended the run may have ended its worker first


def recover(store: Store, run: RunRecord, transcription: Callable[[], Transcription]) -> RunRecord:
    """Takes that were saved and not yet assessed are assessed now. The caller holds the room's lock."""
    folder = store.run_folder(run.id)
    remove_drafts(folder)
    if run.status == "complete":
        return run
    steps = list(run.steps)
    saved = [
        n
        for n, step in enumerate(steps)
        if step.reason in _UNASSESSED and (folder / take_folder(n) / NOTES_FILE).exists()
    ]
    if run.status == "interrupted" and not saved:
        return run
    plan = None
    with skipping_damaged():
        plan = read_stored(folder / PLAN_FILE, Plan, "The run's last takes cannot be assessed.")
    if plan and saved and run.levels and (calibration := store.run_calibration(run)):
        words = transcription()
        assessor = Assessor(plan, calibration, run.levels, folder, words.make(), words.rubrics)
        for index, step in enumerate(steps[: saved[-1] + 1]):
            if index not in saved:
                assessor.adopt(index, step)
                continue
            try:
                steps[index] = assessor.assess(index)
            except Exception as error:  # it may be what ended the run, and must not end its report too
                detail = f"Assessing failed ({type(error).__name__}). The audio is kept for `prober analyze`."
                steps[index] = blocked(plan.steps[index], Reason.INTERNAL_ERROR, detail, take_folder(index))
    run = concluded(
        store, run.model_copy(update={"steps": steps, "status": "interrupted", "finished": datetime.now(UTC)})
    )
    store.save_run(run)
    return run
