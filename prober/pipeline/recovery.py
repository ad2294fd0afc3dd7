"""Ends the record of a run that was killed, or cut short before its takes were assessed."""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime

from prober.errors import skipping_damaged
from prober.files import read_stored, remove_drafts
from prober.measure.take import NOTES_FILE
from prober.outcomes import Reason
from prober.pipeline.assess import Assessor, not_assessed
from prober.pipeline.open_record import concluded
from prober.pipeline.transcription import Transcription
from prober.plan.plan import Plan
from prober.results.record import RunRecord
from prober.results.store import PLAN_FILE, Store, take_folder

# Whatever ended the run may have ended its worker first.
_UNASSESSED = (Reason.NOT_RUN, Reason.INTERNAL_ERROR)


def recover(store: Store, run: RunRecord, transcription: Callable[[], Transcription]) -> RunRecord:
    """Assesses the takes that were saved and not yet assessed. The caller holds the room's lock."""
    folder = store.run_folder(run.id)
    remove_drafts(folder)
    saved = [
        index
        for index, step in enumerate(run.steps)
        if step.reason in _UNASSESSED and (folder / take_folder(index) / NOTES_FILE).exists()
    ]
    if run.status == "complete" or (run.status == "interrupted" and not saved):
        return run

    plan = None
    with skipping_damaged():
        plan = read_stored(folder / PLAN_FILE, Plan, "The run's last takes cannot be assessed.")
    results = dict(enumerate(run.steps))
    if plan and saved and run.levels and (calibration := store.run_calibration(run)):
        words = transcription()
        transcribe, rubrics = words.make(), words.rubrics
        assessor = Assessor(plan, calibration, run.levels, folder, transcribe, rubrics, run.steps)
        # A bug in the assessment may be what ended the run, and must not end its report too.
        assessed = set()
        for index in saved:
            try:
                results[index] = assessor.assess(index)
                assessed.add(index)
            except Exception as error:
                results[index] = not_assessed(plan, index, error)
        with contextlib.suppress(Exception):
            results |= {index: one for index, one in assessor.revise().items() if index in assessed}

    steps = list(results.values())
    ended = {"steps": steps, "status": "interrupted", "finished": datetime.now(UTC)}
    run = concluded(store, run.model_copy(update=ended))
    store.save_run(run)
    return run
