"""What listeners said of a run's steps.

Labels lie beside the record, and never change it or each other.
"""

import math
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from prober import locks
from prober.errors import skipping_damaged
from prober.files import Stored, read_before_replacing, read_stored, write_stored
from prober.outcomes import Outcome
from prober.results.record import RunRecord
from prober.results.step_result import StepResult

LABELS_FILE = "labels.json"
_LOCK_FILE = ".labels.lock"


class Label(Stored):
    step: str  # a step's `label`
    created: datetime
    listener: str | None = None
    verdict: Literal["pass", "fail", "uncertain"]
    reason: str
    addressee: str | None = None
    speaker: str | None = None


class Labels(Stored):
    schema_version: int = 1
    labels: list[Label] = Field(default_factory=list)


def read_labels(folder: Path) -> list[Label]:
    """Read the labels in a run's folder. A damaged file gives a warning, and no labels."""
    with skipping_damaged():
        return stored_labels(folder)
    return []


def stored_labels(folder: Path) -> list[Label]:
    """Read the labels in a run's folder.

    Raises:
        InputError: If their file is damaged.
    """
    path = folder / LABELS_FILE
    return read_stored(path, Labels, "Its labels are left out.").labels if path.exists() else []


def add_label(folder: Path, label: Label) -> None:
    # Another listener may be adding one.
    with locks.trying(folder / _LOCK_FILE, patience_s=math.inf):
        before = read_before_replacing(folder / LABELS_FILE, Labels) or Labels()
        write_stored(folder / LABELS_FILE, Labels(labels=[*before.labels, label]))


def to_review(run: RunRecord, labels: list[Label], n_sampled: int) -> list[StepResult]:
    """Choose the steps to play to a listener: the doubtful ones, and a seeded sample of the rest.

    Steps without audio and steps that have a label are left out.
    """

    from prober.stimulus.fixtures import (
        seeded,  # it brings NumPy, which reading labels does not need
    )

    def is_doubtful(step: StepResult) -> bool:
        return step.outcome is Outcome.UNCERTAIN or step.model_verdict is not None

    heard = [step for step in run.steps if step.take and step.outcome is not Outcome.BLOCKED]
    doubtful = [step for step in heard if is_doubtful(step)]
    others = [step for step in heard if step.transcript and not is_doubtful(step)]
    drawn = seeded(run.seed, run.id).permutation(len(others))[:n_sampled]
    sample = [others[index] for index in sorted(drawn)]
    done = {label.step for label in labels}
    return [step for step in (*doubtful, *sample) if step.label not in done]
