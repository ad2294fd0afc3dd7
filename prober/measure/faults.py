"""Diagnoses the rig from its sound. Each check raises a `RigError` or returns nothing."""

import numpy as np

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Span
from prober.errors import RigError
from prober.measure.own_sound import Separation
from prober.outcomes import Reason

DEAD_S = 0.25  # no live microphone repeats one value for this long
DROPOUT_S = 0.005  # nor for this long, unless a driver filled a gap
NOISELESS_DBFS = -90.0  # under this floor, 16-bit samples may rightly be zero for a while
MUTED_UNDER_FLOOR_DB = 15.0  # more than a room's quiet varies
MAX_CLIPPED_SAMPLES = 100  # 2 ms: a knock may clip, speech may not
MAX_VOLUME_CHANGE_DB = 2.0  # twice the accuracy that levels are held to
MAX_FLOOR_RISE_DB = 10.0  # sounds twice as loud, and is another test condition
# In standard deviations, for a sound whose place is known. Chance gets there once in 30,000 times.
MIN_PRESENCE = 4.0
_MOVED_LEFTOVER_DB = -6.0
_UNHEARD_DB = -30.0
_SWALLOWED_DB = 15.0


def quietest_dbfs(samples: Array) -> float:
    """The level of the quietest quarter second of 16 kHz samples."""
    n_window = round(DEAD_S * RATE_HZ)
    if len(samples) <= n_window:
        return levels.rms_dbfs(samples)
    inner = levels.moving_power(samples - samples.mean(), DEAD_S)[n_window // 2 : -n_window // 2]
    return levels.power_db(inner.min())


def _longest_constant_s(microphone: Array) -> float:
    lengths = [stop - start for start, stop in levels.runs(np.diff(microphone) == 0)]
    return max(lengths, default=0) / DEVICE_RATE_HZ


def check_clipping(microphone: Array) -> None:
    magnitude = np.abs(microphone)
    peak = magnitude.max(initial=0)
    # Some converters level off under full scale, so a flat top counts too.
    flat = np.r_[False, np.diff(microphone) == 0] & (magnitude == peak) & (peak > 0.01)
    if (count := np.count_nonzero(flat | (magnitude > 0.999))) > MAX_CLIPPED_SAMPLES:
        raise RigError(Reason.MICROPHONE_CLIPPING, f"The microphone clipped in {count} samples.")


def check_microphone(microphone: Array, floor_dbfs: float) -> None:
    """On 48 kHz samples, given the floor at calibration."""
    constant_s = _longest_constant_s(microphone)
    has_floor = floor_dbfs > NOISELESS_DBFS
    if not np.ptp(microphone) or (has_floor and constant_s >= DEAD_S):
        raise RigError(Reason.MICROPHONE_DEAD, f"The microphone gave digital silence for {constant_s:.1f} s.")
    check_clipping(microphone)
    if has_floor and constant_s >= DROPOUT_S:
        raise RigError(Reason.LOST_SAMPLES, f"The recording has a gap of {constant_s * 1000:.0f} ms.")


def check_not_muted(heard: Array, floor_dbfs: float) -> None:
    drop_db = floor_dbfs - quietest_dbfs(heard)
    if floor_dbfs > NOISELESS_DBFS and drop_db > MUTED_UNDER_FLOOR_DB:
        raise RigError(Reason.MICROPHONE_MUTED, f"The microphone fell {drop_db:.0f} dB under the room's floor.")


def check_floor(now_dbfs: float, calibrated_dbfs: float) -> None:
    rise_db = now_dbfs - max(calibrated_dbfs, NOISELESS_DBFS)
    if rise_db > MAX_FLOOR_RISE_DB:
        raise RigError(Reason.ROOM_TOO_LOUD, f"The room is {rise_db:.0f} dB louder than at calibration.")


def check_clock(separation: Separation, glitched: bool) -> None:
    if separation.fit.slipped:
        finding = f"Our own sound arrived {separation.fit.misfit_s * 1000:.1f} ms off a steady clock."
        raise RigError(Reason.LOST_SAMPLES, f"{finding} Samples were lost or inserted.")
    if glitched:
        raise RigError(Reason.LOST_SAMPLES, "The sound driver reported lost samples.")


def check_played_whole(separation: Separation, span: Span, what: str) -> None:
    """Other sounds can only add to ours, so a loud moment that arrives faint was swallowed."""
    own, heard = (levels.moving_power(x[span.indices()], 0.1) for x in (separation.own, separation.heard))
    swallowed = (own > 0.05 * own.max(initial=0)) & (heard < own / levels.power_of(_SWALLOWED_DB))
    if swallowed.any() or separation.presence(span) < MIN_PRESENCE:
        raise RigError(Reason.LOUDSPEAKER_ASLEEP, f"The loudspeaker swallowed the {what}, or a part of it.")


def check_volume(gain: float, channel: int) -> None:
    if abs(change_db := levels.amplitude_db(max(gain, 0))) > MAX_VOLUME_CHANGE_DB:
        finding = f"The loudspeaker on channel {channel} arrives {change_db:+.1f} dB off its calibration."
        raise RigError(Reason.VOLUME_CHANGED, finding)


def check_not_turned_up(gains: dict[int, float], channel: int) -> None:
    """On a marker, before anything loud is played: a knob that was turned up would lift it over the ceiling."""
    if (gain := gains.get(channel, 1.0)) > 1:
        check_volume(gain, channel)


def check_in_place(separation: Separation, span: Span, channel: int) -> None:
    """`span` is where our sound is loudest. A changed volume subtracts cleanly once scaled; a changed path does not."""
    change_db = levels.amplitude_db(max(separation.gains[channel], 0))
    own, rest = (levels.moving_power(x[span.indices()], 0.1) for x in (separation.own, separation.rest))
    leftover_db = levels.power_db(float(np.quantile(rest / (own + levels.SILENCE_POWER), 0.1)))
    over_floor_db = levels.power_db(float(np.median(rest))) - quietest_dbfs(separation.rest)
    which = f"The loudspeaker on channel {channel}"
    if change_db < _UNHEARD_DB and over_floor_db < MAX_FLOOR_RISE_DB:
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, f"{which} was not heard.")
    if change_db < -MAX_VOLUME_CHANGE_DB and leftover_db > _MOVED_LEFTOVER_DB:
        finding = f"{which} sounds unlike its calibration: it or the microphone was moved or exchanged."
        raise RigError(Reason.LOUDSPEAKER_MOVED, finding)


def check_gains(separation: Separation, span: Span) -> None:
    for channel, gain in separation.gains.items():
        check_in_place(separation, span, channel)
        check_volume(gain, channel)
