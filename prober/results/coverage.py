"""Which rooms and distances a suite has been run in, of those that the checklist asks for."""

import itertools
from dataclasses import dataclass

from prober.config.settings import Checklist
from prober.outcomes import Outcome
from prober.results.record import Heading, RunRecord
from prober.results.store import Store


@dataclass(frozen=True)
class ChecklistCell:
    """The state of one room at one distance, and the id of the run that shows it."""

    room: str
    distance_m: float
    state: str = "missing"
    done: bool = False
    run: str | None = None


def _cell(run: RunRecord) -> ChecklistCell:
    chosen = run.selection
    is_varied = chosen.sweep_snr_db or chosen.sweep_cue or chosen.vary
    is_partial = chosen.only or chosen.quick or is_varied or run.status != "complete"
    required = [step for step in run.counted_steps if step.required]
    shortfalls = {
        "only simulated": run.simulated,
        "only in part": is_partial,
        "invalid": run.invalid,
        "blocked": any(step.outcome is Outcome.BLOCKED for step in required),
    }
    shortfall = next((name for name, applies in shortfalls.items() if applies), None)
    state = f"missing: {shortfall}" if shortfall else f"done: {run.verdict}"
    return ChecklistCell(run.room, run.distance_m, state, done=not shortfall, run=run.id)


def coverage(store: Store, suite: str, wanted: Checklist) -> list[ChecklistCell]:
    """Return a cell for each place of the checklist, and for any other place that is done.

    A cell shows the newest whole run at its place, or else the newest attempt.
    """
    places = itertools.product(wanted.rooms, wanted.distances)
    cells = {place: ChecklistCell(*place) for place in places}

    def is_done(place: tuple[str, float]) -> bool:
        return place in cells and cells[place].done

    def is_untried(place: tuple[str, float]) -> bool:
        return place in cells and not cells[place].run

    def may_count(run: Heading) -> bool:
        place = (run.room, run.distance_m)
        if run.suite != suite or is_done(place):
            return False
        return not run.simulated or is_untried(place)

    for cell in map(_cell, store.runs(may_count)):
        place = (cell.room, cell.distance_m)
        if (cell.done and not is_done(place)) or is_untried(place):
            cells[place] = cell
    return [cells[place] for place in sorted(cells)]
