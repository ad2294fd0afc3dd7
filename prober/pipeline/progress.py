"""How a run tells its caller what it is doing."""

from prober.config.room import Site
from prober.measure.calibration import Calibration
from prober.results.step_result import StepResult


class Progress:
    """Ignores everything. Override the methods that you want. `finished` and `warn` may come from another thread."""

    def doing(self, what: str) -> None:
        """The present activity, which replaces the one before."""

    def note(self, text: str) -> None:
        """Something that is worth a line of its own, such as a download."""

    def warn(self, text: str) -> None:
        """Something that may spoil a result, or a file that was skipped."""

    def calibrated(self, site: Site, calibration: Calibration) -> None:
        """A run has calibrated its site first."""

    def finished(self, index: int, n_steps: int, result: StepResult, revised: bool) -> None:
        """A step has its result. It comes again, as `revised`, if later steps change its outcome."""

    @property
    def attended(self) -> bool:
        """Whether a person is there, who can reset the subject or speak a live step."""
        return False

    def tell(self, text: str) -> None:
        """An instruction that the person must see at once."""

    def wait_for(self, request: str) -> None:
        """Returns when the person has done it. Called only if `attended`."""
