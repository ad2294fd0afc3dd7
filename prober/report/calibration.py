"""A calibration in words, with warnings where the room or the rig is not what it should be."""

from collections.abc import Iterator

import numpy as np

from prober.audio import levels
from prober.calibration.gains import Gains, microphone_correction
from prober.config.room import SOUND_M_PER_S, Site
from prober.config.values import distance_label
from prober.measure.acoustics import weights
from prober.measure.calibration import Calibration
from prober.measure.faults import NOISELESS_DBFS
from prober.measure.spectra import STFT_32MS
from prober.report.headline import simulated_mark

# A furnished living room or office lies under both; a kitchen, hall or classroom over the third.
QUIET_FLOOR_DB_A = 40.0
QUIET_REVERBERATION_S = 0.6
REFLECTIVE_REVERBERATION_S = 0.5
_NEAR_DB_AT_1_M = 14.0  # more direct sound than even a dry room gives at 1 m
_MAX_DISTANCE_ERROR_M = 0.7  # 2 ms, which a loudspeaker's own processing may take
_NO_ROOM_DB = 40.0  # no air carries this little reverberation


def _seconds(value: float | None) -> str:
    return f"{value:6.2f}" if value is not None else f"{'-':>6}"


def _room_warnings(site: Site, decay_s: float | None, floor_db_a: float | None) -> Iterator[str]:
    """Yield each way in which the room is not what it is called."""
    character = site.room.character or site.name
    if character == "quiet" and floor_db_a is not None and floor_db_a > QUIET_FLOOR_DB_A:
        yield f"this room is called quiet, but its floor is over {QUIET_FLOOR_DB_A:g} dB(A)."
    if character == "quiet" and decay_s and decay_s > QUIET_REVERBERATION_S:
        yield f"this room is called quiet, but rings for {decay_s:.2f} s."
    if character == "reflective" and decay_s and decay_s < REFLECTIVE_REVERBERATION_S:
        yield f"this room is called reflective, but rings for only {decay_s:.2f} s."


def _rig_warnings(calibration: Calibration, gains: Gains) -> Iterator[str]:
    """Yield each sign that the rig is not set up as the room file says."""
    if gains.headroom_db < 0:
        yield "the loudspeaker is too quiet for some clips. Turn it up and calibrate again."
    geometry = calibration.geometry
    direct_db = calibration.acoustics.direct_to_reverberant_db
    near_db = _NEAR_DB_AT_1_M - levels.amplitude_db(geometry.distance_m)
    if geometry.beside == "subject" and direct_db > near_db:
        yield (
            "the microphone seems to be near the loudspeaker. If it is, set `beside: loudspeaker`."
        )
    if calibration.flight_ms is not None:
        flown_m = calibration.flight_ms / 1000 * SOUND_M_PER_S
        stated_m = geometry.loudspeaker_to_microphone_m
        if abs(flown_m - stated_m) > _MAX_DISTANCE_ERROR_M:
            yield (
                f"sound takes as long to the microphone as for {flown_m:.1f} m, not {stated_m:g} m."
            )
    if calibration.floor_dbfs < NOISELESS_DBFS and direct_db > _NO_ROOM_DB:
        yield "the input hears no room. Is it a monitor of the output, and not the microphone?"


def _floor_db_a(site: Site, calibration: Calibration, gains: Gains) -> float | None:
    """Return the A-weighted level of the noise floor, or None if absolute levels are not known."""
    weighted = np.array(calibration.floor_spectrum) * weights(STFT_32MS.frequencies_hz, "A")
    weighted *= microphone_correction(site.room, STFT_32MS.frequencies_hz) ** 2
    return gains.db_spl(levels.power_db(weighted.sum()))


def _talker_level(site: Site, calibration: Calibration, gains: Gains) -> str:
    level = f"{site.room.talker_db_spl:g} dB SPL at the subject"
    return {
        "calibrated": level,
        "estimate": f"{level}, an estimate until `prober level` measures it",
        "uncalibrated": (
            "uncalibrated: set the volume by ear to that of a person talking, or run `prober level`"
        ),
        "unreliable": (
            f"unreliable: the gain changes by {calibration.gain_span_db:.0f} dB with the level. "
            "Times hold."
        ),
    }[gains.basis]


def describe(site: Site, calibration: Calibration) -> list[str]:
    """Return the lines that are shown after a calibration, with any warnings last."""
    gains = Gains(calibration, site.room)
    acoustics = calibration.acoustics
    floor_db_a = _floor_db_a(site, calibration, gains)
    floor = f"{calibration.floor_dbfs:.1f} dBFS"
    if floor_db_a is not None:
        floor += f", {floor_db_a:.1f} dB(A)"
    delay = f"{calibration.device_delay_ms:.1f} ms, drift {calibration.drift_ppm:+.1f} ppm"
    direct = f"direct to reverberant {acoustics.direct_to_reverberant_db:.1f} dB"
    if calibration.geometry.beside != "subject":
        direct += " (estimated for the subject's place)"
    warnings = [
        *_room_warnings(site, acoustics.reverberation_s, floor_db_a),
        *_rig_warnings(calibration, gains),
    ]
    place = f"{site.name} at {distance_label(site.distance_m)}"
    return [
        f"Calibrated {place}{simulated_mark(site.simulated)}",
        f"  Talker        {_talker_level(site, calibration, gains)}",
        f"  Headroom      {gains.headroom_db:.0f} dB",
        f"  Floor         {floor}",
        f"  Device delay  {delay}",
        f"  Room          C50 {acoustics.c50_db:.1f} dB, {direct}",
        "  Octave, Hz  " + "".join(f"{decay.octave_hz:6}" for decay in acoustics.decays),
        "  T20, s      " + "".join(_seconds(decay.t20_s) for decay in acoustics.decays),
        "  T30, s      " + "".join(_seconds(decay.t30_s) for decay in acoustics.decays),
        *(f"Warning: {text}" for text in warnings),
    ]
