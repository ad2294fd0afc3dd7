"""Which rooms and distances a suite has been run in, of those that the checklist asks for."""

import itertools
from dataclasses import dataclass

from prober.config.settings import Checklist
from prober.outcomes import Outcome
from prober.results.record import Heading, RunRecord
from prober.results.store import Store


@dataclass(frozen=True)
class Cell:
    room: str
    distance_m: float
    state: str = "missing"
    done: bool = False
    run: str | None = None


def _cell(run: RunRecord) -> Cell:
    chosen = run.selection
    shortfalls = {
        "only simulated": run.simulated,
        "only in part": chosen.only or chosen.quick or chosen.sweep_snr_db or run.status != "complete",
        "invalid": run.invalid,
        "blocked": any(step.required and step.outcome is Outcome.BLOCKED for step in run.steps),
    }
    why = next((name for name, applies in shortfalls.items() if applies), None)
    return Cell(run.room, run.distance_m, f"missing: {why}" if why else f"done: {run.verdict}", not why, run.id)


def coverage(store: Store, suite: str, wanted: Checklist) -> list[Cell]:
    """Each cell shows its newest whole run, or else its newest attempt. Other places that are done are listed too."""
    cells = {place: Cell(*place) for place in itertools.product(wanted.rooms, wanted.distances)}

    def may_count(run: Heading) -> bool:
        known = cells.get((run.room, run.distance_m))
        return (
            run.suite == suite and (not run.simulated or bool(known and not known.run)) and not (known and known.done)
        )

    for cell in map(_cell, store.runs(may_count)):
        known = cells.get((cell.room, cell.distance_m))
        if (cell.done and not (known and known.done)) or (known and not known.run):
            cells[cell.room, cell.distance_m] = cell
    return [cells[place] for place in sorted(cells)]
