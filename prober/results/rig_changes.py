"""What a run's steps show to have changed since the calibration, in words."""

import statistics
from collections.abc import Iterable

from prober.measure.echo_cancel import NOTED_PATH_CHANGE_DB
from prober.measure.faults import MAX_FLOOR_CHANGE_DB, MAX_VOLUME_CHANGE_DB
from prober.outcomes import Reason
from prober.results.record import RunRecord

_STALE = "The calibration is too stale to set levels"


def _typical(values_db: Iterable[float | None]) -> float | None:
    known = [value for value in values_db if value is not None]
    return statistics.median(known) if known else None


def stale_calibration(run: RunRecord) -> str | None:
    """Say why the calibration no longer gives the levels. Returns None if it still does."""
    change_db = _typical(step.volume_change_db for step in run.steps) or 0.0
    if run.calibration and abs(change_db) > MAX_VOLUME_CHANGE_DB + run.calibration.gain_span_db:
        return (
            f"{_STALE}: our sound arrives {change_db:+.1f} dB off. The output was corrected as "
            "far as is safe, which is wrong if it was the input gain that changed. "
            "Run `prober calibrate`."
        )
    if any(step.reason is Reason.VOLUME_CHANGED for step in run.steps):
        return f"{_STALE}: a volume or the input gain has changed. Run `prober calibrate`."
    return None


def notes(run: RunRecord) -> list[str]:
    """Return a sentence for each change of the volume, the echo path, the floor or a place."""
    found = []
    if stale := stale_calibration(run):
        found.append(stale)
    path_db = _typical(step.path_change_db for step in run.steps)
    if path_db is not None and path_db > NOTED_PATH_CHANGE_DB:
        found.append(
            "The echo path has changed since the calibration. "
            "It was estimated again from each step."
        )
    floor_db = _typical(step.floor_change_db for step in run.steps) or 0.0
    if abs(floor_db) > MAX_FLOOR_CHANGE_DB:
        direction = "louder" if floor_db > 0 else "quieter"
        found.append(f"The room is {abs(floor_db):.0f} dB {direction} than at calibration.")
    found += [
        f"The subject answers from another place since {step.label}, so it seems to have been "
        "moved. Its levels and times assume that it is as far away as before."
        for step in run.steps
        if step.subject_moved
    ]
    return found
