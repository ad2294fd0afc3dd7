"""Calibrates a site on its device."""

from collections.abc import Callable
from contextlib import closing

from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.audio.portaudio import n_open_inputs
from prober.calibration.gains import UNCALIBRATED_DBFS, Gains, spl_offset_db
from prober.calibration.rig import measure_rig
from prober.config.room import Site
from prober.errors import RigError
from prober.measure.calibration import Calibration, LevelReference
from prober.outcomes import Reason
from prober.run.calibration_player import CalibrationPlayer
from prober.run.devices import changed_device

ATTEMPTS = 3  # a busy machine may lose samples once; a rig that always does is refused
_MAX_BY_EAR_DB = 6.0  # more would clip the peaks of speech


def kept_reference(device: Duplex, site: Site, before: Calibration | None) -> LevelReference | None:
    if before is None or changed_device(device, before):
        return None
    # A sound server mixes a device's inputs down to those that are open, so their number changes the gain.
    n_now = n_open_inputs(device.names, site.room.audio.n_inputs)
    return before.level_reference if n_now == n_open_inputs(before.devices, before.wiring.n_inputs) else None


def _attempt(
    open_device: Callable[[], Duplex],
    site: Site,
    say: Callable[[str], None],
    before: Calibration | None,
    keep_loudness: bool,
) -> Calibration:
    with closing(open_device()) as device:
        reference = kept_reference(device, site, before)
        player = CalibrationPlayer(device, site, reference)
        say("listening to the room")
        floor = player.floor()
        say("finding the loudspeaker's volume")
        floor_dbfs = levels.power_db(floor.sum())
        gains_db = {channel: player.path_gain_db(channel, floor_dbfs) for channel in site.room.audio.loudspeakers}
        by_ear_db = 0.0
        if before and keep_loudness and spl_offset_db(site.room, reference) is None:
            kept_dbfs = Gains(before, site.room).talker_at_microphone_dbfs() - gains_db[player.wiring.talker]
            by_ear_db = round(min(kept_dbfs - UNCALIBRATED_DBFS, _MAX_BY_EAR_DB), 1)
        say("measuring the room's response")
        levels_dbfs = {channel: player.levels_dbfs(gain_db, by_ear_db) for channel, gain_db in gains_db.items()}
        programme = player.programme(levels_dbfs, with_periods=True)
    calibration = measure_rig(programme, floor, player.geometry, player.wiring, device.names, device.buffer_s)
    return calibration.model_copy(update={"level_reference": reference, "by_ear_db": by_ear_db})


def calibrate(
    open_device: Callable[[], Duplex],
    site: Site,
    say: Callable[[str], None],
    before: Calibration | None = None,
    keep_loudness: bool = False,
) -> Calibration:
    """An absolute level that was measured for `before` is kept while the devices and open inputs are the same.

    Without one, the tester sets the volume by ear. `keep_loudness` is for when nobody is there to do that.
    """
    for _ in range(ATTEMPTS - 1):
        try:
            return _attempt(open_device, site, say, before, keep_loudness)
        except RigError as error:
            if error.reason is not Reason.LOST_SAMPLES:
                raise
            say("samples were lost; starting again")
    return _attempt(open_device, site, say, before, keep_loudness)
