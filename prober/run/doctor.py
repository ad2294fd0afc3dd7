"""Examines a rig by sound, against its calibration."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from scipy import fft

from prober.audio import levels
from prober.audio.duplex import Duplex
from prober.calibration.rig import (
    CalibrationRecording,
    check_cancellable,
    gain_span_db,
    hear_trials,
)
from prober.config.room import Site
from prober.errors import RigError
from prober.measure import cables, faults
from prober.measure.calibration import Calibration
from prober.measure.clock import Clock, DelayTrack
from prober.measure.conditions import MAX_STEADY_GAIN_SPAN_DB
from prober.measure.echo_cancel import NOTED_PATH_CHANGE_DB, EchoCanceller
from prober.outcomes import Reason
from prober.run.calibration_player import CalibrationPlayer
from prober.run.devices import check_same_devices

_UNKNOWN_VOLUME_DB = 15.0
# The calibration explains under a fifth of the echo; 3 K leave it a third or more.
_UNRELATED_PATH_DB = -1.0


def _compare(programme: CalibrationRecording, calibration: Calibration) -> Iterator[str]:
    first, talker = programme.trials[0].span, calibration.wiring.talker
    estimate = EchoCanceller(calibration).find(programme.recording, first)
    if not estimate.found:
        raise RigError(
            Reason.LOUDSPEAKER_MOVED,
            "The loudspeaker is heard, but sounds nothing like its calibration.",
        )
    clock = Clock(estimate.lag_s, calibration.drift_ppm).counted_from(-estimate.time_s)
    heard = hear_trials(programme, calibration, clock)
    usual = {one.trial.channel: one for one in heard if not one.trial.step_db}
    for channel, one in usual.items():
        faults.check_heard(one.gain_db if one.present else -np.inf, channel)
        if one.path_change_db > _UNRELATED_PATH_DB:
            finding = (
                f"The loudspeaker on channel {channel} sounds unlike its calibration: "
                f"it was moved or exchanged."
            )
            raise RigError(Reason.LOUDSPEAKER_MOVED, finding)
    yield "No sample was lost, and the loudspeakers are in their places."
    if (change_db := usual[talker].path_change_db) > NOTED_PATH_CHANGE_DB:
        yield f"The echo path has changed by {change_db:.0f} dB of itself. Runs follow that."
    check_cancellable(heard, calibration.floor_dbfs)
    span_db = gain_span_db(heard, talker)
    if span_db > calibration.gain_span_db + MAX_STEADY_GAIN_SPAN_DB:
        raise RigError(
            Reason.AUTOMATIC_GAIN,
            f"The gain now changes by {span_db:.1f} dB from soft to loud noise.",
        )
    if calibration.gain_varies:
        yield (
            "The gain follows the level, as it did at calibration. "
            "Times hold, but levels are unreliable."
        )
    else:
        yield "There is no automatic gain and no microphone processing."
    for channel, one in usual.items():
        faults.check_volume(one.gain_db, channel)
    yield f"The volume is as calibrated ({usual[talker].gain_db:+.1f} dB)."
    if calibration.wiring.loopback is not None:
        cables.loopback_clock(programme.recording, calibration.wiring, DelayTrack(clock), (first,))
        yield "The loopback carries our sound."


def examine(
    open_device: Callable[[], Duplex], site: Site, calibration: Calibration | None
) -> Iterator[str]:
    """Yields what is in order.

    Raises `RigError` at the first fault, since all later checks rest on it.
    """
    with closing(open_device()) as device:
        if calibration:
            check_same_devices(device, calibration)
        names = ", ".join(
            f"{role} {name!r}" for role, name in device.names.items() if role != "driver"
        )
        yield f"The devices open: {names}."
        player = CalibrationPlayer(
            device, site, calibration.level_reference if calibration else None
        )
        floor_dbfs = levels.power_db(player.floor().sum())
        talker = player.wiring.talker
        path_gain_db = player.path_gain_db(talker, floor_dbfs)
        yield f"The microphone hears the loudspeaker, over a floor of {floor_dbfs:.0f} dBFS."
        if player.slept:
            yield (
                "The loudspeaker slept at first. "
                "Runs wake it, and block a step that it sleeps through."
            )
        if calibration is None:
            return
        faults.check_floor(floor_dbfs, calibration.floor_dbfs)
        yield "The room is no louder than at calibration."
        # Only the talker's volume was searched for. Another loudspeaker's is as calibrated, or may
        # be far higher.
        chosen = {talker: player.levels_dbfs(path_gain_db, calibration.by_ear_db)}
        for channel in calibration.responses.keys() - {talker}:
            response = fft.rfft(calibration.responses[channel])
            gain_db = levels.power_db(np.mean(np.abs(response) ** 2)) + _UNKNOWN_VOLUME_DB
            chosen[channel] = player.levels_dbfs(gain_db, calibration.by_ear_db)
        programme = player.programme(chosen, with_periods=False)
    heard = programme.recording.heard[:, calibration.wiring.microphone]
    faults.check_microphone(heard, calibration.floor_dbfs)
    yield from _compare(programme, calibration)
