"""Calibrates a site on its device."""

from collections.abc import Callable
from contextlib import closing

from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.audio.portaudio import n_open_inputs
from prober.config.room import Site
from prober.errors import RigError
from prober.measure.calibration import Calibration, LevelReference
from prober.measure.faults import NOISELESS_DBFS
from prober.measure.rig import measure_rig
from prober.outcomes import Reason
from prober.run.devices import changed_device
from prober.run.noise_player import NoisePlayer

ATTEMPTS = 3  # a busy machine may lose samples once; a rig that always does is refused


def kept_reference(device: Duplex, site: Site, before: Calibration | None) -> LevelReference | None:
    if before is None or changed_device(device, before):
        return None
    # A sound server mixes a device's inputs down to those that are open, so their number changes the gain.
    n_now = n_open_inputs(device.names, site.room.audio.n_inputs)
    return before.level_reference if n_now == n_open_inputs(before.devices, before.wiring.n_inputs) else None


def _attempt(
    open_device: Callable[[], Duplex], site: Site, say: Callable[[str], None], before: Calibration | None
) -> Calibration:
    with closing(open_device()) as device:
        reference = kept_reference(device, site, before)
        player = NoisePlayer(device, site, reference)
        say("listening to the room")
        floor = player.floor()
        say("finding the loudspeaker's volume")
        floor_dbfs = levels.power_db(floor.sum())
        levels_dbfs = {
            channel: player.levels_dbfs(player.path_gain_db(channel, floor_dbfs))
            for channel in site.room.audio.loudspeakers
        }
        say("measuring the room's response")
        programme = player.programme(levels_dbfs, with_periods=True, noiseless=floor_dbfs < NOISELESS_DBFS)
    calibration = measure_rig(programme, floor, player.geometry, player.wiring, device.names, device.buffer_s)
    return calibration.model_copy(update={"level_reference": reference})


def calibrate(
    open_device: Callable[[], Duplex], site: Site, say: Callable[[str], None], before: Calibration | None = None
) -> Calibration:
    """An absolute level that was measured for `before` is kept while the devices and open inputs are the same."""
    for _ in range(ATTEMPTS - 1):
        try:
            return _attempt(open_device, site, say, before)
        except RigError as error:
            if error.reason is not Reason.LOST_SAMPLES:
                raise
            say("samples were lost; starting again")
    return _attempt(open_device, site, say, before)
