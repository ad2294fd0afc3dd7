"""Checks that a step was played as it asks, and says what its result is worth if it was not."""

from typing import assert_never

from prober.config.step import Kind
from prober.errors import RigError
from prober.measure import faults
from prober.measure.observation import Observation
from prober.outcomes import Outcome, Reason
from prober.results.step_result import StepResult

MAX_LEVEL_ERROR_DB = 3.0  # half the step between the levels that suites compare


def unmet_condition(seen: Observation, gain_span_db: float) -> RigError | None:
    """Return the fault if a loudspeaker's level was off or the room had grown too loud.

    Args:
        gain_span_db: How far the rig's gain moved with the level when it was calibrated.
    """
    for channel, error_db in seen.gains_db.items():
        if abs(error_db) > MAX_LEVEL_ERROR_DB + gain_span_db:
            finding = (
                f"The loudspeaker on channel {channel} arrived {error_db:+.1f} dB "
                "off the level that was asked."
            )
            return RigError(Reason.VOLUME_CHANGED, finding)
    rise_db = seen.floor_change_db or 0.0
    if rise_db > faults.MAX_FLOOR_CHANGE_DB:
        return faults.room_too_loud(rise_db)
    return None


def may_be_its_doing(result: StepResult) -> bool:
    """Whether an unmet condition may have caused this result.

    A subject that heard us badly fails, or passes by not reacting. A right reaction stands.
    """
    match result.kind:
        case Kind.REPLY | Kind.STOP:
            return result.outcome.failed
        case Kind.NO_REPLY | Kind.NO_STOP:
            return result.outcome.failed or result.outcome is Outcome.PASS
        case _:
            assert_never(result.kind)
