"""When speech began and when it ended, to the millisecond, each with a bound on its error."""

from dataclasses import dataclass

import numpy as np

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Span
from prober.measure.activity import Activity


@dataclass(frozen=True)
class Edge:
    time_s: float
    bound_s: float
    cut: bool = False


def onset(activity: Activity, first: Span, whole: Span, calibration) -> Edge:
    power = levels.moving_power(activity.clean, levels.ENVELOPE_S)
    threshold = levels.SUPPORT_FRACTION**2 * power[whole.indices()].max()
    window = Span(first.start_s - 0.05, first.end_s).indices()
    return Edge((window.start + int(np.argmax(power[window] >= threshold))) / RATE_HZ, 0.01)


def ending(activity: Activity, last: Span, whole: Span, calibration) -> Edge:
    power = levels.moving_power(activity.clean, 0.005)
    window = Span(last.end_s - 0.5, last.end_s).indices()
    loud = np.flatnonzero(power[window] >= 0.1 * power[window].max())
    return Edge((window.start + loud[-1]) / RATE_HZ, 0.01, True)
