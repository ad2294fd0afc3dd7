"""Tests a voice assistant through the air of a real room. `Prober` is the way in."""

import importlib
import os
import pathlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prober.api.library import Prober
    from prober.api.request import RunOptions
    from prober.errors import InputError, ProberError, RigError
    from prober.measure.calibration import Calibration
    from prober.outcomes import Outcome, Reason
    from prober.pipeline.pair import PairResult
    from prober.pipeline.progress import Progress
    from prober.plan.plan import Plan
    from prober.results.experiment import Experiment
    from prober.results.record import Comparison, RunRecord
    from prober.results.step_result import StepResult
    from prober.results.store import Baseline
    from prober.stages import Stage
    from prober.subject_log.events import SubjectLog

__all__ = [
    "DEFAULT_SUITE",
    "SHIPPED",
    "Baseline",
    "Calibration",
    "Comparison",
    "Experiment",
    "InputError",
    "Outcome",
    "PairResult",
    "Plan",
    "Prober",
    "ProberError",
    "Progress",
    "Reason",
    "RigError",
    "RunOptions",
    "RunRecord",
    "Stage",
    "StepResult",
    "SubjectLog",
]
__version__ = "0.2.0"
# Both libraries report their use unless this is set before they load. Piper inherits it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

DEFAULT_SUITE = "room-checklist"
_PACKAGE = pathlib.Path(__file__).resolve().parent
# A wheel has the suites, rooms and service files inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

# Each is imported at its first use, since SciPy alone takes a second.
_MODULES = {
    "Baseline": "results.store",
    "Calibration": "measure.calibration",
    "Comparison": "results.record",
    "Experiment": "results.experiment",
    "InputError": "errors",
    "Outcome": "outcomes",
    "PairResult": "pipeline.pair",
    "Plan": "plan.plan",
    "Prober": "api.library",
    "ProberError": "errors",
    "Progress": "pipeline.progress",
    "Reason": "outcomes",
    "RigError": "errors",
    "RunOptions": "api.request",
    "RunRecord": "results.record",
    "Stage": "stages",
    "StepResult": "results.step_result",
    "SubjectLog": "subject_log.events",
}

if not TYPE_CHECKING:  # or a type checker would take any name for one of ours

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'prober' has no attribute {name!r}")
        return getattr(importlib.import_module(f"prober.{_MODULES[name]}"), name)
