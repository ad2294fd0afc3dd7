"""Tests a voice assistant through the air of a real room. `Prober` is the way in."""

import importlib
import pathlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prober.api.library import Prober
    from prober.errors import InputError, ProberError, RigError
    from prober.measure.calibration import Calibration
    from prober.outcomes import Outcome, Reason
    from prober.pipeline.pair import PairResult
    from prober.pipeline.progress import Progress
    from prober.results.record import Comparison, RunRecord
    from prober.results.step_result import StepResult
    from prober.results.store import Baseline

__all__ = [
    "DEFAULT_SUITE",
    "SHIPPED",
    "Baseline",
    "Calibration",
    "Comparison",
    "InputError",
    "Outcome",
    "PairResult",
    "Prober",
    "ProberError",
    "Progress",
    "Reason",
    "RigError",
    "RunRecord",
    "StepResult",
]
__version__ = "0.1.0"
DEFAULT_SUITE = "room-checklist"
_PACKAGE = pathlib.Path(__file__).resolve().parent
# A wheel carries the suites, rooms and service files inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

# Each is imported at its first use, since SciPy alone takes a second.
_MODULES = {
    "Baseline": "results.store",
    "Calibration": "measure.calibration",
    "Comparison": "results.record",
    "InputError": "errors",
    "Outcome": "outcomes",
    "PairResult": "pipeline.pair",
    "Prober": "api.library",
    "ProberError": "errors",
    "Progress": "pipeline.progress",
    "Reason": "outcomes",
    "RigError": "errors",
    "RunRecord": "results.record",
    "StepResult": "results.step_result",
}

if not TYPE_CHECKING:  # or a type checker would take any name for one of ours

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'prober' has no attribute {name!r}")
        return getattr(importlib.import_module(f"prober.{_MODULES[name]}"), name)
