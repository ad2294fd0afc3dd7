"""Measures and judges a stored run again from its audio, as a new record."""

from prober.config.suite import Suite, step_key
from prober.errors import InputError
from prober.files import read_stored, write_stored
from prober.judge.assess import Assessor
from prober.measure.calibration import Calibration
from prober.measure.take import NOTES_FILE
from prober.results.plan import Plan
from prober.results.record import RunRecord, StepResult
from prober.results.store import CALIBRATION_FILE, PLAN_FILE, Store, take_folder
from prober.run.session import OpenRecord, Progress, Transcription


def _with_expectations(plan: Plan, suite: Suite) -> Plan:
    current = {step_key(scenario, step.id): step for scenario, step in suite.steps()}
    if not any(planned.key in current for planned in plan.steps):
        raise InputError(f"That suite has none of the run's steps. The run was of '{plan.suite}'.")
    steps = [
        planned.model_copy(update={"step": planned.step.model_copy(update={"expect": current[planned.key].expect})})
        if planned.key in current and planned.step.kind.wants_speech
        else planned
        for planned in plan.steps
    ]
    return plan.model_copy(update={"steps": steps})


def analyze(
    store: Store, run: RunRecord, transcription: Transcription, progress: Progress, suite: Suite | None = None
) -> RunRecord:
    """With a `suite`, the words are judged by what it expects now."""
    old = store.run(run.analysis_of) if run.analysis_of else run
    source = store.run_folder(old.id)
    played = [index for index in range(len(old.steps)) if (source / take_folder(index) / NOTES_FILE).exists()]
    if not (played and old.levels):
        raise InputError(f"{source}: holds no audio, so there is nothing to analyse. Choose another run.")
    plan = read_stored(source / PLAN_FILE, Plan, "Choose another run.")
    plan = _with_expectations(plan, suite) if suite else plan
    calibration = read_stored(source / CALIBRATION_FILE, Calibration, "Choose another run.")
    progress.doing("loading Whisper")
    assessor = Assessor(plan, calibration, old.levels, source, transcription.make())
    record = OpenRecord(
        store, plan, transcription.models, progress, analysis_of=old.id, calibration=old.calibration, levels=old.levels
    )
    write_stored(record.folder / CALIBRATION_FILE, calibration)

    def note(index: int, result: StepResult) -> None:
        record.set_step(index, result.model_copy(update={"take": f"../{old.id}/{result.take}"}))

    interrupted = True
    try:
        for index, result in enumerate(old.steps):
            progress.doing(f"{index + 1}/{len(old.steps)} {result.key}")
            if index in played:
                note(index, assessor.assess(index))
            else:
                record.set_step(index, result)
        for index, result in assessor.revise().items():
            note(index, result)
        interrupted = len(played) < len(old.steps) and old.status != "complete"
    finally:
        record.close(interrupted)
    return record.record
