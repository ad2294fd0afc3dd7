"""The runs of one suite at one site over time: changes of the subject, and flaky steps."""

import itertools
from dataclasses import dataclass

from prober.outcomes import Outcome
from prober.results.record import RunRecord
from prober.results.store import Store
from prober.results.summary import grouped

MOST_RUNS = 30


def history(store: Store, run: RunRecord) -> list[RunRecord]:
    """Returns `run` and the whole runs of its suite and site that lead up to it, oldest first.

    A run that a later one continues is part of that one.
    """
    found = [run]
    held = {run.id, run.origin, *run.continues}
    for earlier in store.runs(run.is_like, until=run.id):
        is_whole = earlier.status == "complete" and not (earlier.analysis_of or earlier.invalid)
        if is_whole and earlier.id not in held:
            found.append(earlier)
            held.update(earlier.continues)
        if len(found) == MOST_RUNS:
            break
    return found[::-1]


def _known_of_the_subject(run: RunRecord) -> dict[str, str]:
    declared = run.subject.model_dump(exclude_none=True, exclude={"settings"})
    varied = {key: ",".join(values) for key, values in run.selection.vary.items()}
    return declared | run.subject.settings | varied | (run.signature or {})


def subject_changes(runs: list[RunRecord]) -> dict[int, str]:
    """Says what differs from the run before, by the index of each run in which anything does."""
    changes = {}
    for index, (old, new) in enumerate(itertools.pairwise(map(_known_of_the_subject, runs)), 1):
        texts = [
            f"{key} from {old.get(key, 'unknown')} to {new.get(key, 'unknown')}"
            for key in old | new
            if old.get(key) != new.get(key)
        ]
        if texts:
            changes[index] = ", ".join(texts)
    return changes


@dataclass(frozen=True)
class StepHistory:
    key: str
    passes: list[list[bool]]  # of each run, whether each judged attempt passed
    n_flips: int  # between a pass and a failure, with no change of the subject between them
    n_chances: int  # to flip

    @property
    def n_passed(self) -> int:
        return sum(map(sum, self.passes))

    @property
    def n_judged(self) -> int:
        return sum(map(len, self.passes))


def step_histories(runs: list[RunRecord]) -> list[StepHistory]:
    """Returns those of the last run's steps, the flakiest first, and then those that fail most."""
    by_key = [grouped(run.steps, lambda step: step.key if step.judged else None) for run in runs]
    edges = [0, *subject_changes(runs), len(runs)]
    found = []
    for key in dict.fromkeys(step.key for step in runs[-1].steps):
        passes = [[step.outcome is Outcome.PASS for step in own.get(key, [])] for own in by_key]
        flips = [
            before != after
            for first, stop in itertools.pairwise(edges)
            for before, after in itertools.pairwise(itertools.chain(*passes[first:stop]))
        ]
        found.append(StepHistory(key, passes, sum(flips), len(flips)))
    return sorted(found, key=lambda one: (-one.n_flips, one.n_passed - one.n_judged))
