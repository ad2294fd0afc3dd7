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
from prober.results.store import PLAN_FILE, Store, take_folder

# Whatever ended the run may have ended its worker first.
_UNASSESSED = (Reason.NOT_RUN, Reason.INTERNAL_ERROR)


def recover(store: Store, run: RunRecord, transcription: Callable[[], Transcription]) -> RunRecord:
    """Assesses its takes as the run would have done. The caller holds the room's lock."""
    folder = store.run_folder(run.id)
    remove_drafts(folder)
    saved = [
        step for n, step in enumerate(run.steps) if (folder / take_folder(n) / NOTES_FILE).exists()
    ]
    is_unassessed = any(step.reason in _UNASSESSED for step in saved)
    if run.status == "complete" or (run.status == "interrupted" and not is_unassessed):
        return run

    plan = None
    with skipping_damaged():
        plan = read_stored(folder / PLAN_FILE, Plan, "The run's last takes cannot be assessed.")
    results = dict(enumerate(run.steps))
    if plan and saved and run.levels and (calibration := store.run_calibration(run)):
        words = transcription()
        transcribe, rubrics = words.make(), words.rubrics
        assessor = Assessor(plan, calibration, run.levels, folder, transcribe, rubrics, run.steps)
        assessor.assess_stored(results.__setitem__)

    steps = list(results.values())
    ended = {"steps": steps, "status": "interrupted", "finished": datetime.now(UTC)}
    run = concluded(store, run.model_copy(update=ended))
    store.save_run(run)
    return run
