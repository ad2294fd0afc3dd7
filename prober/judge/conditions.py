"""Whether a step was played under the conditions that it asks for, and what its result is worth if not."""

from prober.config.step import Kind
from prober.errors import RigError
from prober.measure import faults
from prober.measure.observation import Observation
from prober.outcomes import Outcome, Reason
from prober.results.step_result import StepResult

MAX_LEVEL_ERROR_DB = 3.0  # half the step between the levels that suites compare
_PASSED_BY_NOT_REACTING = (Kind.NO_REPLY, Kind.NO_STOP)


def unmet_condition(seen: Observation, gain_span_db: float) -> RigError | None:
    """`gain_span_db` is how far the rig's gain moved with the level when it was calibrated."""
    for channel, error_db in seen.gains_db.items():
        if abs(error_db) > MAX_LEVEL_ERROR_DB + gain_span_db:
            finding = f"The loudspeaker on channel {channel} arrived {error_db:+.1f} dB off the level that was asked."
            return RigError(Reason.VOLUME_CHANGED, finding)
    if (rise_db := seen.floor_change_db or 0.0) > faults.MAX_FLOOR_CHANGE_DB:
        return faults.room_too_loud(rise_db)
    return None


def may_be_its_doing(result: StepResult) -> bool:
    """A subject that heard us badly fails, or passes by not reacting. A right reaction stands all the same."""
    return result.outcome.failed or (result.outcome is Outcome.PASS and result.kind in _PASSED_BY_NOT_REACTING)
