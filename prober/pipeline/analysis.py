"""Measures and judges a stored run again from its audio, as a new record."""

from prober.config.step import Step, step_key
from prober.config.suite import Suite
from prober.errors import InputError
from prober.files import read_stored, write_stored
from prober.measure.take import has_audio
from prober.outcomes import Reason
from prober.pipeline.assess import Assessor
from prober.pipeline.open_record import OpenRecord
from prober.pipeline.progress import Progress
from prober.pipeline.transcription import Transcription
from prober.plan.plan import Plan
from prober.plan.selection import in_its_form
from prober.results.record import RunRecord
from prober.results.step_result import StepResult
from prober.results.store import CALIBRATION_FILE, PLAN_FILE, Store, take_folder

_KEPT = ("calibration", "levels", "subject", "signature", "settings_set", "resets", "warnings", "invalid")


def _expectations(played: Step, now: Step) -> dict[str, object]:
    """A take holds the answer to its cue only if that was listened for."""
    return {"expect": now.expect, "cue_answer": played.cue_answer and (now.cue_answer or played.cue_answer)}


def _with_expectations(plan: Plan, suite: Suite) -> Plan:
    current = {step_key(scenario, step.id): step for scenario, step in in_its_form(suite, plan.selection).steps()}
    if not any(planned.key in current for planned in plan.steps):
        raise InputError(f"That suite has none of the run's steps. The run was of '{plan.suite}'.")
    steps = [
        planned.model_copy(
            update={"step": planned.step.model_copy(update=_expectations(planned.step, current[planned.key]))}
        )
        if planned.key in current and planned.step.kind.wants_speech
        else planned
        for planned in plan.steps
    ]
    return plan.model_copy(update={"steps": steps, "aliases": suite.aliases, "fillers": suite.fillers})


def analyze(
    store: Store, run: RunRecord, transcription: Transcription, progress: Progress, suite: Suite | None = None
) -> RunRecord:
    """With a `suite`, the words are judged by what it expects now."""
    old = store.run(run.analysis_of) if run.analysis_of else run
    source = store.run_folder(old.id)
    played = {index for index in range(len(old.steps)) if has_audio(source / take_folder(index))}
    if not (played and old.levels):
        raise InputError(f"{source}: holds no audio, so there is nothing to analyse. Choose another run.")
    plan = read_stored(source / PLAN_FILE, Plan, "Choose another run.")
    plan = _with_expectations(plan, suite) if suite else plan
    if not (calibration := store.run_calibration(old)):
        raise InputError(
            f"{source / CALIBRATION_FILE}: is missing or damaged, and no copy is left. Choose another run."
        )
    progress.doing("loading Whisper")
    assessor = Assessor(plan, calibration, old.levels, source, transcription.make(), transcription.rubrics)
    kept = {name: getattr(old, name) for name in _KEPT}
    record = OpenRecord(store, plan, transcription.models, progress, analysis_of=old.id, **kept)
    record.keep_only(len(old.steps))
    write_stored(record.folder / CALIBRATION_FILE, calibration)

    def note(index: int, result: StepResult) -> None:
        # The subject's voice was learnt from takes that may be gone.
        forgotten = result.reason is Reason.VOICE_UNCLEAR and len(played) < len(old.steps) and old.steps[index].judged
        best = old.steps[index] if forgotten else result
        record.set_step(index, best.model_copy(update={"take": f"../{old.id}/{result.take}"}))

    interrupted = True
    try:
        for index, result in enumerate(old.steps):
            progress.doing(f"{index + 1}/{len(old.steps)} {result.key}")
            try:
                if index in played:
                    note(index, assessor.assess(index))
            except InputError as damage:
                record.warn(str(damage))
                played.remove(index)
            if index not in played:
                assessor.adopt(index, result)
                record.set_step(index, result.model_copy(update={"take": None}))
        for index, result in assessor.revise().items():
            if index in played:
                note(index, result)
        if n_kept := sum(step.judged for index, step in enumerate(old.steps) if index not in played):
            record.warn(f"The audio of {n_kept} of the steps is gone, so they keep their earlier results.")
        interrupted = len(played) < len(old.steps) and old.status != "complete"
    finally:
        record.close(interrupted)
    return record.record
