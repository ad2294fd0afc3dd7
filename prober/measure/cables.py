"""The optional inputs of an audio interface: a loopback of the talker's output, and a tap on the subject's."""

import numpy as np

from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Span, resample
from prober.errors import RigError
from prober.measure import clock as clocks
from prober.measure.activity import Activity, Backdrop, find_activity
from prober.measure.calibration import Wiring
from prober.measure.clock import Clock
from prober.outcomes import Reason

_BEFORE_THE_AIR = Span(-0.5, 0.1)  # a cable is faster than any loudspeaker and any flight


def loopback_clock(recording: Recording, wiring: Wiring, through_air: Clock, spans: tuple[Span, ...]) -> Clock:
    """The sound card's own clock, from the noise that was played in `spans`."""
    assert wiring.loopback is not None
    played = clocks.whiten(resample(recording.played[:, wiring.talker], DEVICE_RATE_HZ, RATE_HZ))
    looped = clocks.whiten(clocks.retime(recording.heard[:, wiring.loopback], through_air))
    sightings = [clocks.sight(played, looped, span, _BEFORE_THE_AIR) for span in spans]
    if not all(sighting.found for sighting in sightings):
        raise RigError(Reason.EXTRA_INPUT_SILENT, f"Our sound is not on the loopback, input {wiring.loopback}.")
    lags_s = [sighting.lag_s for sighting in sightings]
    if np.ptp(lags_s) > clocks.MAX_SLIP_S:
        raise RigError(Reason.LOST_SAMPLES, "The loopback and the microphone do not keep step.")
    return Clock(through_air.heard_s(float(np.mean(lags_s))), through_air.drift_ppm)


def tap_activity(recording: Recording, wiring: Wiring, clock: Clock, from_s: float) -> Activity:
    """On the microphone's time line. All that is on the tap is the subject's."""
    assert wiring.tap is not None
    tap = clocks.retime(recording.heard[:, wiring.tap], clock)
    return find_activity(tap - np.median(tap), np.zeros_like(tap), Backdrop(), from_s)
