"""From a recording of test noise to a calibration. Refuses a rig that would give wrong figures."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from prober.audio import levels
from prober.audio.duplex import Recording
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span, resample
from prober.config.room import SOUND_M_PER_S
from prober.errors import RigError
from prober.measure import acoustics, cables, faults, own_sound, response
from prober.measure import clock as clocks
from prober.measure.calibration import Calibration, Geometry, Wiring, pack
from prober.measure.clock import Clock, Sighting
from prober.measure.own_sound import Separation
from prober.outcomes import Reason
from prober.stimulus.noise import PERIOD_S

N_AVERAGED = 5
N_PERIODS = N_AVERAGED + 2  # the first fills the room, and the last is cut short by the fade
MAX_GAIN_WANDER_DB = 1.5  # a linear path holds its gain to a few tenths
MIN_SUBTRACTION_DB = 6.0  # with less, a reply cannot be heard under our own sound
_FADED_DB = 6.0  # a gain control settles in a second or two; a noise suppressor goes on removing
_N_PERIOD = round(PERIOD_S * RATE_HZ)
_LOST = "Samples were lost or inserted while the test noise played."
_REMOVED = "Our steady noise faded from the recording."


@dataclass(frozen=True)
class Trial:
    """Fresh noise that the calibration must be able to predict."""

    channel: int
    span: Span
    step_db: float  # against the level of the periods


@dataclass(frozen=True)
class Programme:
    """One unbroken recording, with what was played in it."""

    recording: Recording
    delay_s: float  # roughly
    periods: dict[int, Span]  # by output channel
    trials: list[Trial]


def _drift_ppm(heard: Array, played: Span) -> float:
    """From how each period lags behind the first."""
    white = clocks.whiten(heard[played.indices()])
    first, sightings = Span(PERIOD_S, 2 * PERIOD_S), []
    for apart_s in PERIOD_S * np.arange(N_AVERAGED + 1):
        seen = clocks.sight(white, white, first, Span(apart_s - 0.5, apart_s + 0.5))
        sightings.append(Sighting(apart_s, seen.lag_s - apart_s, min(seen.score, 100)))
    if not all(sighting.found for sighting in sightings):
        raise RigError(Reason.MICROPHONE_PROCESSING, _REMOVED)
    fit = clocks.fit(Clock(0, 0), sightings)
    if fit.slipped:
        raise RigError(Reason.LOST_SAMPLES, _LOST)
    return fit.clock.drift_ppm


def _response(programme: Programme, heard: Array, channel: int) -> Array:
    """Wrapped around one period, with no delay at index 0."""
    start = programme.periods[channel].indices().start + _N_PERIOD * 3 // 2
    periods = heard[start:][: N_AVERAGED * _N_PERIOD].reshape(N_AVERAGED, -1)
    average = response.average_periods(periods)
    gains_db = [levels.amplitude_db(one @ average / (average @ average)) for one in periods]
    if gains_db[0] - gains_db[-1] > _FADED_DB:
        raise RigError(Reason.MICROPHONE_PROCESSING, _REMOVED)
    if np.ptp(gains_db) > MAX_GAIN_WANDER_DB:
        raise RigError(Reason.AUTOMATIC_GAIN, f"Steady noise was recorded {np.ptp(gains_db):.1f} dB unsteady.")
    played = resample(programme.recording.played[:, channel], DEVICE_RATE_HZ, RATE_HZ)
    return response.deconvolve(average, played[start:][:_N_PERIOD])


def hear_trial(programme: Programme, trial: Trial, calibration: Calibration, clock: Clock) -> tuple[Separation, Span]:
    """Raises if the trial's noise did not come by the calibrated path, or not when `clock` says."""
    origin_s = trial.span.start_s - own_sound.CONTEXT_S
    expected = clock.counted_from(origin_s)
    recording = programme.recording.excerpt(Span(origin_s, trial.span.end_s), expected.delay_s)
    separation = own_sound.separate(recording, calibration, expected)
    span = trial.span.shifted(-origin_s)
    if not trial.step_db:
        faults.check_in_place(separation, span, trial.channel)
    if abs(separation.fit.clock.delay_s - expected.delay_s) > clocks.MAX_SLIP_S:
        raise RigError(Reason.LOST_SAMPLES, _LOST)
    return separation, span


def check_linear(separation: Separation, span: Span, trial: Trial, floor_dbfs: float, usual_gain: float = 1) -> None:
    """Noise at another level must arrive with the gain of the usual level, and be subtractable."""
    change_db = levels.amplitude_db(max(separation.gains[trial.channel], 0) / usual_gain)
    softer = trial.step_db < 0
    finding = f"{'Soft' if softer else 'Loud'} noise was recorded {change_db:+.1f} dB out of proportion."
    if separation.presence(span) < faults.MIN_PRESENCE or (softer and change_db < -MAX_GAIN_WANDER_DB):
        raise RigError(Reason.MICROPHONE_PROCESSING, finding)
    if abs(change_db) > MAX_GAIN_WANDER_DB:
        raise RigError(Reason.AUTOMATIC_GAIN, finding)
    heard_dbfs, rest_dbfs = (faults.quietest_dbfs(x[span.indices()]) for x in (separation.heard, separation.rest))
    if not softer and heard_dbfs - rest_dbfs < MIN_SUBTRACTION_DB:
        finding = f"Only {heard_dbfs - rest_dbfs:.0f} dB of our own sound can be subtracted from the recording."
        too_faint = heard_dbfs < floor_dbfs + 2 * MIN_SUBTRACTION_DB
        raise RigError(Reason.LOUDSPEAKER_TOO_WEAK if too_faint else Reason.MICROPHONE_PROCESSING, finding)


def measure_rig(
    programme: Programme,
    floor: Array,
    geometry: Geometry,
    wiring: Wiring,
    devices: dict[str, str],
    buffer_s: float,
) -> Calibration:
    microphone = programme.recording.heard[:, wiring.microphone]
    floor_dbfs = levels.power_db(floor.sum())
    faults.check_microphone(microphone, floor_dbfs)
    unclocked = clocks.retime(microphone, Clock(programme.delay_s, 0))
    drifts_ppm = [_drift_ppm(unclocked, span) for span in programme.periods.values()]
    rough = Clock(programme.delay_s, float(np.mean(drifts_ppm)))
    # The rough delay is that of the strongest path, which need not be the first.
    talker = np.roll(_response(programme, clocks.retime(microphone, rough), wiring.talker), _N_PERIOD // 2)
    clock = Clock(rough.heard_s((response.arrival(talker) - _N_PERIOD // 2) / RATE_HZ), rough.drift_ppm)

    heard = clocks.retime(microphone, clock)
    responses = {channel: np.roll(_response(programme, heard, channel), response.LEAD) for channel in programme.periods}
    near_m = geometry.loudspeaker_to_microphone_m
    flight_s, measured_flight_ms = near_m / SOUND_M_PER_S, None
    if wiring.loopback is not None:
        fresh = tuple(trial.span for trial in programme.trials if trial.channel == wiring.talker)
        flight_s = clock.delay_s - cables.loopback_clock(programme.recording, wiring, clock, fresh).delay_s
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
        acoustics=acoustics.describe(response.moved(responses[wiring.talker], near_m, geometry.distance_m)),
        packed_responses={channel: pack(response.denoise(one)) for channel, one in responses.items()},
    )
    for trial in programme.trials:
        check_linear(*hear_trial(programme, trial, calibration, clock), trial, floor_dbfs)
    return calibration
