"""What listeners said of a run's steps. Labels lie beside the record, and never change it or each other."""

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
from prober.stimulus.fixtures import seeded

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
    """A damaged file gives a warning, and no labels."""
    with skipping_damaged():
        return stored_labels(folder)
    return []


def stored_labels(folder: Path) -> list[Label]:
    path = folder / LABELS_FILE
    return read_stored(path, Labels, "Its labels are left out.").labels if path.exists() else []


def add_label(folder: Path, label: Label) -> None:
    with locks.trying(folder / _LOCK_FILE, patience_s=math.inf):  # another listener may be adding one
        before = read_before_replacing(folder / LABELS_FILE, Labels) or Labels()
        write_stored(folder / LABELS_FILE, Labels(labels=[*before.labels, label]))


def to_review(run: RunRecord, labels: list[Label], n_sampled: int) -> list[StepResult]:
    """What is doubtful and a seeded sample of the rest, of the steps that have audio and no label yet."""
    heard = [step for step in run.steps if step.take and step.outcome is not Outcome.BLOCKED]
    doubtful = [step for step in heard if step.outcome is Outcome.UNCERTAIN or step.model_verdict]
    others = [
        step for step in heard if step.transcript and step.outcome is not Outcome.UNCERTAIN and not step.model_verdict
    ]
    sample = [others[index] for index in sorted(seeded(run.seed, run.id).permutation(len(others))[:n_sampled])]
    done = {label.step for label in labels}
    return [step for step in (*doubtful, *sample) if step.label not in done]
