"""Calibrates a site on its device."""

from collections.abc import Callable
from contextlib import closing

from prober import stages
from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.audio.portaudio import n_open_inputs
from prober.calibration.gains import UNCALIBRATED_DBFS, Gains, spl_offset_db
from prober.calibration.rig import measure_rig
from prober.config.room import Site
from prober.errors import RigError
from prober.measure.calibration import Calibration
from prober.measure.conditions import LevelReference
from prober.outcomes import Reason
from prober.run.calibration_player import CalibrationPlayer
from prober.run.devices import changed_device

_STAGE = "Calibrating"
ATTEMPTS = 3  # a busy machine may lose samples once; a rig that always does is refused
_MAX_BY_EAR_DB = 6.0  # more would clip the peaks of speech


def _usual_parts_s(n_loudspeakers: int) -> tuple[float, ...]:
    """How long the floor, the search for the volume, the response and the fit usually take."""
    return 5.0, 10.0 * n_loudspeakers, 9.0 + 16.0 * n_loudspeakers, 3.0


def kept_reference(device: Duplex, site: Site, before: Calibration | None) -> LevelReference | None:
    if before is None or changed_device(device, before):
        return None
    # A sound server mixes a device's inputs down to those that are open, so their number changes
    # the gain.
    n_now = n_open_inputs(device.names, site.room.audio.n_inputs)
    n_before = n_open_inputs(before.devices, before.wiring.n_inputs)
    return before.level_reference if n_now == n_before else None


def _attempt(
    open_device: Callable[[], Duplex],
    site: Site,
    say: Callable[[str], None],
    before: Calibration | None,
    keep_loudness: bool,
) -> Calibration:
    parts_s = _usual_parts_s(len(site.room.audio.loudspeakers))

    def announce(what: str, part: int) -> None:
        stages.report(_STAGE, sum(parts_s[:part]) / sum(parts_s), sum(parts_s[part:]))
        say(what)

    with closing(open_device()) as device:
        reference = kept_reference(device, site, before)
        player = CalibrationPlayer(device, site, reference)
        announce("listening to the room", 0)
        floor = player.floor()
        announce("finding the loudspeaker's volume", 1)
        floor_dbfs = levels.power_db(floor.sum())
        gains_db = {
            channel: player.path_gain_db(channel, floor_dbfs)
            for channel in site.room.audio.loudspeakers
        }
        by_ear_db = 0.0
        if before and keep_loudness and spl_offset_db(site.room, reference) is None:
            talker_dbfs = Gains(before, site.room).talker_at_microphone_dbfs()
            kept_dbfs = talker_dbfs - gains_db[player.wiring.talker]
            by_ear_db = round(min(kept_dbfs - UNCALIBRATED_DBFS, _MAX_BY_EAR_DB), 1)
        announce("measuring the room's response", 2)
        levels_dbfs = {
            channel: player.levels_dbfs(gain_db, by_ear_db) for channel, gain_db in gains_db.items()
        }
        programme = player.programme(levels_dbfs, with_periods=True)
    announce("fitting the response", 3)
    calibration = measure_rig(
        programme, floor, player.geometry, player.wiring, device.names, device.buffer_s
    )
    stages.report(_STAGE, 1)
    return calibration.model_copy(update={"level_reference": reference, "by_ear_db": by_ear_db})


def calibrate(
    open_device: Callable[[], Duplex],
    site: Site,
    say: Callable[[str], None],
    before: Calibration | None = None,
    keep_loudness: bool = False,
) -> Calibration:
    """Plays test noise, and returns what it shows of the rig and the room.

    Args:
        open_device: Is called once for each attempt.
        site: The room file and the distance.
        say: Is told each stage, in words.
        before: The last calibration. Its absolute level is kept while the devices and the open
            inputs are the same.
        keep_loudness: Without an absolute level, the tester sets the volume by ear. This keeps the
            talker as loud as `before` had it, for when nobody is there to do that.

    Raises:
        RigError: The rig has a fault.
    """
    for _ in range(ATTEMPTS - 1):
        try:
            return _attempt(open_device, site, say, before, keep_loudness)
        except RigError as error:
            if error.reason is not Reason.LOST_SAMPLES:
                raise
            say("samples were lost; starting again")
    return _attempt(open_device, site, say, before, keep_loudness)
