"""Examines a rig by sound, against its calibration."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from scipy import fft

from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.config.room import Site
from prober.errors import RigError
from prober.measure import cables, faults, own_sound
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock
from prober.measure.rig import Programme, check_linear, hear_trial
from prober.outcomes import Reason
from prober.run.devices import check_same_devices
from prober.run.noise_player import NoisePlayer

_UNKNOWN_VOLUME_DB = 15.0


def _compare(programme: Programme, calibration: Calibration) -> Iterator[str]:
    first = programme.trials[0].span
    sighting = own_sound.find(programme.recording, calibration, first)
    if not sighting.found:
        raise RigError(Reason.LOUDSPEAKER_MOVED, "The loudspeaker is heard, but sounds nothing like its calibration.")
    clock = Clock(sighting.lag_s, calibration.drift_ppm).counted_from(-sighting.time_s)
    heard = [(trial, *hear_trial(programme, trial, calibration, clock)) for trial in programme.trials]
    gains = {trial.channel: separation.gains[trial.channel] for trial, separation, _ in heard if not trial.step_db}
    yield "No sample was lost, and nothing has moved."
    for trial, separation, span in heard:
        check_linear(separation, span, trial, calibration.floor_dbfs, gains[trial.channel])
    yield "There is no automatic gain and no microphone processing."
    for channel, gain in gains.items():
        faults.check_volume(gain, channel)
    yield f"The volume is as calibrated ({levels.amplitude_db(gains[calibration.wiring.talker]):+.1f} dB)."
    if calibration.wiring.loopback is not None:
        cables.loopback_clock(programme.recording, calibration.wiring, clock, (first,))
        yield "The loopback carries our sound."


def examine(open_device: Callable[[], Duplex], site: Site, calibration: Calibration | None) -> Iterator[str]:
    """Yields what is in order. Raises `RigError` at the first fault, since all later checks rest on it."""
    with closing(open_device()) as device:
        if calibration:
            check_same_devices(device, calibration)
        names = ", ".join(f"{role} {name!r}" for role, name in device.names.items() if role != "driver")
        yield f"The devices open: {names}."
        player = NoisePlayer(device, site, calibration.level_reference if calibration else None)
        floor_dbfs = levels.power_db(player.floor().sum())
        talker = player.wiring.talker
        path_gain_db = player.path_gain_db(talker, floor_dbfs)
        yield f"The microphone hears the loudspeaker, over a floor of {floor_dbfs:.0f} dBFS."
        if player.slept:
            yield "The loudspeaker slept at first. Runs wake it, and block a step that it sleeps through."
        if calibration is None:
            return
        faults.check_floor(floor_dbfs, calibration.floor_dbfs)
        yield "The room is no louder than at calibration."
        # Only the talker's volume was searched for. Another loudspeaker's is as calibrated, or may be far higher.
        chosen = {talker: player.levels_dbfs(path_gain_db)}
        for channel in calibration.responses.keys() - {talker}:
            calibrated_db = levels.power_db(np.mean(np.abs(fft.rfft(calibration.responses[channel])) ** 2))
            chosen[channel] = player.levels_dbfs(calibrated_db + _UNKNOWN_VOLUME_DB)
        programme = player.programme(chosen, with_periods=False, noiseless=floor_dbfs < faults.NOISELESS_DBFS)
    faults.check_microphone(programme.recording.heard[:, calibration.wiring.microphone], calibration.floor_dbfs)
    yield from _compare(programme, calibration)
