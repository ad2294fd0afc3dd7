"""A calibration in words, with warnings where the room or the rig is not what it should be."""

import numpy as np

from prober.audio import levels
from prober.calibration.gains import Gains, microphone_correction
from prober.config.room import SOUND_M_PER_S, Site
from prober.config.values import distance_label
from prober.measure.acoustics import weights
from prober.measure.calibration import Calibration
from prober.measure.faults import NOISELESS_DBFS
from prober.measure.spectra import STFT_32MS

# A furnished living room or office lies under both; a kitchen, hall or classroom over the third.
QUIET_FLOOR_DB_A = 40.0
QUIET_REVERBERATION_S = 0.6
REFLECTIVE_REVERBERATION_S = 0.5
_NEAR_DB_AT_1_M = 14.0  # more direct sound than even a dry room gives at 1 m
_MAX_DISTANCE_ERROR_M = 0.7  # 2 ms, which a loudspeaker's own processing may take
_NO_ROOM_DB = 40.0  # no air carries this little reverberation


def _seconds(value: float | None) -> str:
    return f"{value:6.2f}" if value is not None else f"{'-':>6}"


def _warnings(site: Site, calibration: Calibration, gains: Gains, floor_db_a: float | None) -> list[str]:
    character, decay_s = site.room.character or site.name, calibration.acoustics.reverberation_s
    found = []
    if character == "quiet" and floor_db_a is not None and floor_db_a > QUIET_FLOOR_DB_A:
        found.append(f"this room is called quiet, but its floor is over {QUIET_FLOOR_DB_A:g} dB(A).")
    if character == "quiet" and decay_s and decay_s > QUIET_REVERBERATION_S:
        found.append(f"this room is called quiet, but rings for {decay_s:.2f} s.")
    if character == "reflective" and decay_s and decay_s < REFLECTIVE_REVERBERATION_S:
        found.append(f"this room is called reflective, but rings for only {decay_s:.2f} s.")
    if gains.headroom_db < 0:
        found.append("the loudspeaker is too quiet for some clips. Turn it up and calibrate again.")
    geometry, direct_db = calibration.geometry, calibration.acoustics.direct_to_reverberant_db
    if geometry.beside == "subject" and direct_db > _NEAR_DB_AT_1_M - levels.amplitude_db(geometry.distance_m):
        found.append("the microphone seems to be near the loudspeaker. If it is, set `beside: loudspeaker`.")
    if calibration.flight_ms is not None:
        flown_m, stated_m = calibration.flight_ms / 1000 * SOUND_M_PER_S, geometry.loudspeaker_to_microphone_m
        if abs(flown_m - stated_m) > _MAX_DISTANCE_ERROR_M:
            found.append(f"sound takes as long to the microphone as for {flown_m:.1f} m, not {stated_m:g} m.")
    if calibration.floor_dbfs < NOISELESS_DBFS and direct_db > _NO_ROOM_DB:
        found.append("the input hears no room. Is it a monitor of the output, and not the microphone?")
    return [f"Warning: {text}" for text in found]


def describe(site: Site, calibration: Calibration) -> list[str]:
    gains, acoustics = Gains(calibration, site.room), calibration.acoustics
    weighted = np.array(calibration.floor_spectrum) * weights(STFT_32MS.frequencies_hz, "A")
    weighted *= microphone_correction(site.room, STFT_32MS.frequencies_hz) ** 2
    floor_db_a = gains.db_spl(levels.power_db(weighted.sum()))
    floor = f"{calibration.floor_dbfs:.1f} dBFS" + ("" if floor_db_a is None else f", {floor_db_a:.1f} dB(A)")
    talker = {
        "calibrated": f"{site.room.talker_db_spl:g} dB SPL at the subject",
        "estimate": f"{site.room.talker_db_spl:g} dB SPL at the subject, an estimate until `prober level` measures it",
        "uncalibrated": "uncalibrated: set the volume by ear to that of a person talking, or run `prober level`",
        "unreliable": f"unreliable: the gain changes by {calibration.gain_span_db:.0f} dB with the level. Times hold.",
    }[gains.basis]
    estimated = " (estimated for the subject's place)" if calibration.geometry.beside != "subject" else ""
    return [
        f"Calibrated {site.name} at {distance_label(site.distance_m)}{' (SIMULATED)' if site.simulated else ''}",
        f"  Talker        {talker}",
        f"  Headroom      {gains.headroom_db:.0f} dB",
        f"  Floor         {floor}",
        f"  Device delay  {calibration.device_delay_ms:.1f} ms, drift {calibration.drift_ppm:+.1f} ppm",
        f"  Room          C50 {acoustics.c50_db:.1f} dB, direct to reverberant "
        f"{acoustics.direct_to_reverberant_db:.1f} dB{estimated}",
        "  Octave, Hz  " + "".join(f"{decay.octave_hz:6}" for decay in acoustics.decays),
        "  T20, s      " + "".join(_seconds(decay.t20_s) for decay in acoustics.decays),
        "  T30, s      " + "".join(_seconds(decay.t30_s) for decay in acoustics.decays),
        *_warnings(site, calibration, gains, floor_db_a),
    ]
