"""The optional inputs of an audio interface: a loopback of the talker's output, and a tap on the subject's."""

import numpy as np

from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Span, resample
from prober.errors import RigError
from prober.measure.activity import Activity, InterferenceModel, Spectrogram, find_activity
from prober.measure.calibration import Wiring
from prober.measure.clock import Clock, DelayTrack, align
from prober.measure.delay import estimate_delay, whiten
from prober.outcomes import Reason

_BEFORE_THE_AIR = Span(-0.5, 0.1)  # a cable is faster than any loudspeaker and any flight
_MAX_APART_S = 0.0005  # two inputs of one sound card share its clock; this is 17 cm of air


def loopback_clock(recording: Recording, wiring: Wiring, through_air: DelayTrack, spans: tuple[Span, ...]) -> Clock:
    """The sound card's own clock, from the noise that was played in `spans`."""
    assert wiring.loopback is not None
    played = whiten(resample(recording.played[:, wiring.talker], DEVICE_RATE_HZ, RATE_HZ))
    looped = whiten(align(recording.heard[:, wiring.loopback], through_air))
    estimates = [estimate_delay(played, looped, span, _BEFORE_THE_AIR) for span in spans]
    if not all(estimate.found for estimate in estimates):
        raise RigError(Reason.EXTRA_INPUT_SILENT, f"Our sound is not on the loopback, input {wiring.loopback}.")
    clock = through_air.clock
    lags_s = [estimate.lag_s for estimate in estimates]
    if np.ptp(lags_s) > _MAX_APART_S + through_air.unsteadiness_s:
        raise RigError(Reason.LOST_SAMPLES, "The loopback and the microphone do not keep step.")
    return Clock(clock.heard_s(float(np.mean(lags_s))), clock.drift_ppm)


def tap_activity(recording: Recording, wiring: Wiring, track: DelayTrack, from_s: float) -> Activity:
    """On the microphone's time line. All that is on the tap is the subject's."""
    assert wiring.tap is not None
    tap = align(recording.heard[:, wiring.tap], track)
    return find_activity(Spectrogram(tap - np.median(tap)), InterferenceModel(), from_s)
