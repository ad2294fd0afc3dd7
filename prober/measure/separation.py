"""The first stage of measuring a take: checks the rig, and takes the prober's own sound out of the recording."""

from dataclasses import dataclass

from prober.audio.sound import Span
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import cables, faults
from prober.measure.activity import Activity
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock
from prober.measure.echo_cancel import EchoCanceller, EchoCancelResult
from prober.measure.take import Take, TakeMetadata
from prober.outcomes import Reason


@dataclass(frozen=True)
class Separation:
    """All that a take gives without knowing who speaks in it."""

    notes: TakeMetadata
    prompt: Span
    cancelled: EchoCancelResult
    device_delay_s: float
    gains_db: dict[int, float]  # by output channel: how much louder than calibrated its sound arrived
    path_change_db: float | None  # of the talker's echo path since the calibration, against that path
    tap: Activity | None  # of a cable from the subject's output


def separate(take: Take, calibration: Calibration, canceller: EchoCanceller) -> Separation:
    """Raises `RigError` unless the rig was sound throughout. `canceller` carries the echo path to the next take."""
    notes, recording, wiring = take.notes, take.recording, calibration.wiring
    assert notes.prompt and notes.markers
    expected = Clock(notes.delay_s, calibration.drift_ppm)
    watched = Span(expected.heard_s(notes.markers[0].start_s), recording.duration_s)
    faults.check_microphone(recording.input(wiring.microphone, watched), calibration.floor_dbfs)
    cancelled = canceller.cancel(recording, expected, notes.markers)
    bracketed = Span(notes.markers[0].start_s, notes.markers[-1].end_s)
    faults.check_clock(cancelled.track, glitched=any(at_s >= watched.start_s for at_s in recording.glitches_s))
    if min(map(cancelled.presence, notes.markers)) < faults.MIN_PRESENCE:
        if canceller.find(recording, notes.markers[-1]).found:
            raise RigError(Reason.LOST_SAMPLES, "The marker after the step came at another delay.")
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, "The marker after the step was not heard.")
    floors_dbfs = [faults.quietest_dbfs(cancelled.residual[marker.indices()]) for marker in notes.markers]
    faults.check_never_muted(cancelled.heard[bracketed.indices()], min(calibration.floor_dbfs, *floors_dbfs))
    for what, span in (("prompt", notes.prompt), ("cue", notes.cue)):
        if span and span.duration_s:
            faults.check_played_whole(cancelled, span, what)
    delay_s = cancelled.track.clock.delay_s - calibration.geometry.loudspeaker_to_microphone_m / SOUND_M_PER_S
    if wiring.loopback is not None:
        delay_s = cables.loopback_clock(recording, wiring, cancelled.track, notes.markers).delay_s
    gains_db = canceller.gains_db(cancelled, bracketed)
    for channel, gain_db in gains_db.items():
        faults.check_heard(gain_db, channel)
    canceller.keep(cancelled)
    tap = (
        None if wiring.tap is None else cables.tap_activity(recording, wiring, cancelled.track, notes.markers[0].end_s)
    )
    path_change_db = canceller.path_change_db(cancelled, wiring.talker)
    return Separation(notes, notes.prompt, cancelled, delay_s - notes.buffer_s, gains_db, path_change_db, tap)
