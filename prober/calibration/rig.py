"""From a recording of test noise to a calibration. Refuses a rig that would give wrong figures."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from prober.audio import levels
from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import acoustics, cables, faults, impulse_response
from prober.measure.calibration import MAX_STEADY_GAIN_SPAN_DB, Calibration, Geometry, Wiring, pack
from prober.measure.clock import MAX_JUMP_S, Clock, DelayTrack, align, track_delay
from prober.measure.convolution import LEAD, through
from prober.measure.delay import DelayEstimate, estimate_delay, whiten
from prober.measure.echo_cancel import EchoCanceller
from prober.measure.echo_delay import CONTEXT_S, UNSTEADY_S, track_echo
from prober.outcomes import Reason
from prober.stimulus.noise import PERIOD_S

N_AVERAGED = 5
N_PERIODS = N_AVERAGED + 2  # the first fills the room, and the last is cut short by the fade
MIN_ECHO_REMOVED_DB = 6.0  # with less, a reply cannot be heard under our own sound
FAINT_STEP_DB = -40.0  # against the periods: about the level of a marker
_FADED_DB = 6.0  # a gain control settles in a second or two; a noise suppressor goes on removing
_N_SHARPENINGS = 2  # the second starts from a response that is nearly sharp
_N_PERIOD = round(PERIOD_S * RATE_HZ)
_LOST = "Samples were lost or inserted while the test noise played."
_REMOVED = "Our steady noise faded from the recording."


@dataclass(frozen=True)
class LinearityProbe:
    """Fresh noise that the calibration must be able to predict."""

    channel: int
    span: Span
    step_db: float  # against the level of the periods


@dataclass(frozen=True)
class CalibrationRecording:
    """One unbroken recording, with what was played in it."""

    recording: Recording
    delay_s: float  # roughly
    periods: dict[int, Span]  # by output channel
    trials: list[LinearityProbe]


@dataclass(frozen=True)
class HeardTrial:
    trial: LinearityProbe
    present: bool
    gain_db: float  # against the calibration
    path_change_db: float
    delay_s: float
    heard_dbfs: float
    residual_dbfs: float


def _track_periods(heard: Array, played: Span) -> DelayTrack:
    """From how each period lags behind the first whole one. Its time counts from the middle of that one."""
    white = whiten(heard[played.indices()])
    first, estimates = Span(PERIOD_S, 2 * PERIOD_S), []
    for apart_s in PERIOD_S * np.arange(N_AVERAGED + 1):
        seen = estimate_delay(white, white, first, Span(apart_s - 0.5, apart_s + 0.5))
        estimates.append(DelayEstimate(apart_s, seen.lag_s - apart_s, min(seen.score, 100)))
    if not all(estimate.found for estimate in estimates):
        raise RigError(Reason.MICROPHONE_PROCESSING, _REMOVED)
    track = track_delay(Clock(0, 0), [], estimates)
    if track.largest_jump_s > MAX_JUMP_S:
        raise RigError(Reason.LOST_SAMPLES, _LOST)
    return track


def _response(
    programme: CalibrationRecording, microphone: Array, channel: int, clock: Clock, periods: DelayTrack
) -> tuple[Array, float]:
    """The response, wrapped around one period with no delay at index 0, and how far its gain moved, in dB."""
    span = programme.periods[channel]
    start = span.indices().start + _N_PERIOD * 3 // 2
    played = resample(programme.recording.played[:, channel], DEVICE_RATE_HZ, RATE_HZ)

    def averaged(track: DelayTrack) -> tuple[Array, Array, float]:
        """The response, each period's gain in dB, and the span of the periods' levels in dB."""
        recorded = align(microphone, track)[start:][: N_AVERAGED * _N_PERIOD].reshape(N_AVERAGED, -1)
        average = impulse_response.average_periods(recorded)
        gains_db = np.array([levels.amplitude_db(one @ average / (average @ average)) for one in recorded])
        level_span_db = float(np.ptp([levels.rms_dbfs(one) for one in recorded]))
        return impulse_response.deconvolve(average, played[start:][:_N_PERIOD]), gains_db, level_span_db

    middle_s, apart_s = span.start_s + 1.5 * PERIOD_S, PERIOD_S * np.arange(N_AVERAGED + 1)
    later_s = [periods.heard_s(at_s) - at_s * (1 + clock.drift_ppm * 1e-6) for at_s in apart_s.tolist()]
    taps, gains_db, level_span_db = averaged(DelayTrack(clock, (), tuple(middle_s + apart_s), tuple(later_s)))
    # An unsteady delay blurs the response. Even so it shows the delay within each period, and so a sharper one.
    for _ in range(_N_SHARPENINGS if periods.unsteadiness_s >= UNSTEADY_S else 0):
        echo = through(impulse_response.denoise(np.roll(taps, LEAD)), played[: span.indices().stop])
        taps, gains_db, level_span_db = averaged(track_echo(microphone, echo, clock))
    if gains_db[0] - gains_db[-1] > _FADED_DB:
        raise RigError(Reason.MICROPHONE_PROCESSING, _REMOVED)
    # A cough moves only a period's level, and an unsteady delay only its gain. A gain that wanders moves both.
    return taps, min(float(np.ptp(gains_db)), level_span_db)


def _hear(programme: CalibrationRecording, trial: LinearityProbe, canceller: EchoCanceller, clock: Clock) -> HeardTrial:
    origin_s = trial.span.start_s - CONTEXT_S
    expected, span = clock.counted_from(origin_s), trial.span.shifted(-origin_s)
    recording = programme.recording.excerpt(Span(origin_s, trial.span.end_s), expected.delay_s)
    cancelled = canceller.cancel(recording, expected, (span,))
    if not trial.step_db:
        canceller.keep(cancelled)
    return HeardTrial(
        trial,
        present=cancelled.presence(span) >= faults.MIN_PRESENCE,
        gain_db=canceller.gains_db(cancelled, span)[trial.channel],
        path_change_db=canceller.path_change_db(cancelled, trial.channel) or 0.0,
        delay_s=cancelled.track.clock.delay_s - expected.delay_s,
        heard_dbfs=faults.quietest_dbfs(cancelled.heard[span.indices()]),
        residual_dbfs=faults.quietest_dbfs(cancelled.residual[span.indices()]),
    )


def hear_trials(programme: CalibrationRecording, calibration: Calibration, clock: Clock) -> list[HeardTrial]:
    """Raises if their noise did not come when `clock` says."""
    canceller = EchoCanceller(calibration)
    heard = [_hear(programme, trial, canceller, clock) for trial in programme.trials]
    if any(one.present and abs(one.delay_s) > MAX_JUMP_S for one in heard):
        raise RigError(Reason.LOST_SAMPLES, _LOST)
    return heard


def check_cancellable(heard: list[HeardTrial], floor_dbfs: float) -> None:
    """Refuses a microphone that removes sound. A loudspeaker may mute faint sound, since the room's floor stays."""
    usual_db = {one.trial.channel: one.gain_db for one in heard if not one.trial.step_db}
    for one in heard:
        removed_db = one.heard_dbfs - one.residual_dbfs
        if one.trial.step_db < 0:
            swallowed = not one.present or one.gain_db < usual_db[one.trial.channel] - _FADED_DB
            if swallowed and min(floor_dbfs, one.heard_dbfs) < faults.NOISELESS_DBFS:
                raise RigError(
                    Reason.MICROPHONE_PROCESSING, "Soft noise is cut out of the recording, as is the room's."
                )
        elif not one.present or removed_db < MIN_ECHO_REMOVED_DB:
            finding = f"Only {removed_db:.0f} dB of our own sound can be removed from the recording."
            too_faint = one.present and one.heard_dbfs < floor_dbfs + 2 * MIN_ECHO_REMOVED_DB
            raise RigError(Reason.LOUDSPEAKER_TOO_WEAK if too_faint else Reason.MICROPHONE_PROCESSING, finding)


def gain_span_db(heard: list[HeardTrial], channel: int) -> float:
    """Over the levels of speech. A moment that is muted whole has no level to be wrong about."""
    speech = [one for one in heard if one.trial.channel == channel and one.trial.step_db > FAINT_STEP_DB]
    return float(np.ptp([one.gain_db for one in speech if one.present]))


def measure_rig(
    programme: CalibrationRecording,
    floor: Array,
    geometry: Geometry,
    wiring: Wiring,
    devices: dict[str, str],
    buffer_s: float,
) -> Calibration:
    microphone = programme.recording.heard[:, wiring.microphone]
    floor_dbfs = levels.power_db(floor.sum())
    faults.check_microphone(microphone, floor_dbfs)
    unclocked = align(microphone, Clock(programme.delay_s, 0))
    tracks = {channel: _track_periods(unclocked, span) for channel, span in programme.periods.items()}
    rough = Clock(programme.delay_s, float(np.mean([track.clock.drift_ppm for track in tracks.values()])))
    # The rough delay is that of the strongest path, which need not be the first.
    talker, wander_db = _response(programme, microphone, wiring.talker, rough, tracks[wiring.talker])
    talker = np.roll(talker, _N_PERIOD // 2)
    clock = Clock(
        rough.heard_s((impulse_response.direct_sound_index(talker) - _N_PERIOD // 2) / RATE_HZ), rough.drift_ppm
    )

    responses = {
        channel: np.roll(_response(programme, microphone, channel, clock, track)[0], LEAD)
        for channel, track in tracks.items()
    }
    near_m = geometry.loudspeaker_to_microphone_m
    flight_s, measured_flight_ms = near_m / SOUND_M_PER_S, None
    if wiring.loopback is not None:
        fresh = tuple(trial.span for trial in programme.trials if trial.channel == wiring.talker)
        flight_s = clock.delay_s - cables.loopback_clock(programme.recording, wiring, DelayTrack(clock), fresh).delay_s
        measured_flight_ms = round(flight_s * 1000, 2)
    calibration = Calibration(
        created=datetime.now(UTC),
        geometry=geometry,
        wiring=wiring,
        devices=devices,
        device_delay_ms=round((clock.delay_s - flight_s - buffer_s) * 1000, 1),
        flight_ms=measured_flight_ms,
        drift_ppm=round(clock.drift_ppm, 2),
        floor_dbfs=round(floor_dbfs, 1),
        floor_spectrum=floor.tolist(),
        acoustics=acoustics.describe(
            impulse_response.rescale_distance(responses[wiring.talker], near_m, geometry.distance_m)
        ),
        packed_responses={channel: pack(impulse_response.denoise(one)) for channel, one in responses.items()},
    )
    heard = hear_trials(programme, calibration, clock)
    check_cancellable(heard, floor_dbfs)
    faint_gain_db = max(one.gain_db for one in heard if one.trial.channel == wiring.talker and one.present)
    return calibration.model_copy(
        update={
            "gain_span_db": round(max(gain_span_db(heard, wiring.talker), wander_db), 1),
            "faint_gain_db": round(faint_gain_db, 1) if faint_gain_db > MAX_STEADY_GAIN_SPAN_DB else 0.0,
        }
    )
