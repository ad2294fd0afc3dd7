"""Diagnoses the rig from its sound. Each check raises a `RigError` or returns nothing.

A fault needs evidence that no ordinary event in a room gives.
"""

import numpy as np

from prober.audio import levels
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, Sound, Span
from prober.errors import RigError
from prober.measure.clock import MAX_DRIFT_PPM, MAX_JUMP_S, DelayTrack
from prober.measure.echo_cancel import EchoCancelResult
from prober.outcomes import Reason

DEAD_S = 0.25  # no live microphone repeats one value for this long
DROPOUT_S = 0.005  # nor for this long, unless a driver filled a gap
NOISELESS_DBFS = -90.0  # under this floor, 16-bit samples may rightly be zero for a while
MUTED_UNDER_FLOOR_DB = 15.0  # more than a steady floor varies
MAX_CLIPPED_SAMPLES = 100  # 2 ms, which no measurement notices
MAX_CLIPPED_S = 0.2  # of moments with clipping in them: a slammed door may clip, speech may not
MAX_CLIPPED_SHARE = 0.02  # of the samples of a recording from elsewhere. Laptops that clip their peaks have less.
MAX_VOLUME_CHANGE_DB = 2.0  # twice the accuracy that levels are held to
MAX_FLOOR_CHANGE_DB = 10.0  # sounds twice as loud, and is another test condition
# In standard deviations, for a sound whose place is known. Chance gets there once in 10,000 times.
MIN_PRESENCE = 4.0
_CLIPPING_MOMENT_S = 0.05
_SWITCH_S = 0.01  # a mute silences the room within this time, and no decay or fan does
_STEADY_LOSS_JUMPS = 3  # in one take and in one direction. A radio link jumps about once in two minutes.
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


def _clipped(samples: Array) -> Array:
    """The indices of the samples at full scale, or in a flat top: some converters level off under full scale."""
    magnitude = np.abs(samples)
    peak = magnitude.max(initial=0)
    flat = np.r_[False, np.diff(samples) == 0] & (magnitude == peak) & (peak > 0.01)
    return np.flatnonzero(flat | (magnitude > 0.999))


def check_clipping(microphone: Array) -> None:
    """On 48 kHz samples."""
    clipped = _clipped(microphone)
    n_moments = len(np.unique(clipped // round(_CLIPPING_MOMENT_S * DEVICE_RATE_HZ)))
    if len(clipped) > MAX_CLIPPED_SAMPLES and n_moments * _CLIPPING_MOMENT_S > MAX_CLIPPED_S:
        raise RigError(Reason.MICROPHONE_CLIPPING, f"The microphone clipped in {len(clipped)} samples.")


def clipped_share(samples: Array) -> float:
    """Of samples that may have been scaled or resampled since they clipped, which blurs a flat top.

    The louder, the rarer the samples of any sound are. Clipped ones pile up at one level near the top.
    """
    magnitude = np.abs(samples)
    edges = np.quantile(magnitude, 0.999) * 10 ** (np.arange(-10, 2) / 20)
    in_two_db = np.convolve(np.histogram(magnitude, edges)[0], [1, 1], "valid") / len(samples)
    return float(np.max(in_two_db[2:] - in_two_db[:-2]))


def check_heavy_clipping(heard: Sound) -> None:
    """For a recording whose gain cannot be set again."""
    if (share := clipped_share(heard.samples)) > MAX_CLIPPED_SHARE:
        raise RigError(Reason.MICROPHONE_CLIPPING, f"The heard file clips in about {share:.0%} of its samples.")


def check_microphone(microphone: Array, floor_dbfs: float) -> None:
    """On 48 kHz samples, given the floor at calibration."""
    constant_s = _longest_constant_s(microphone)
    has_floor = floor_dbfs > NOISELESS_DBFS
    if not np.ptp(microphone) or (has_floor and constant_s >= DEAD_S):
        raise RigError(Reason.MICROPHONE_DEAD, f"The microphone gave digital silence for {constant_s:.1f} s.")
    check_clipping(microphone)
    if has_floor and constant_s >= DROPOUT_S:
        raise RigError(Reason.LOST_SAMPLES, f"The recording has a gap of {constant_s * 1000:.0f} ms.")


def _muted(drop_db: float) -> RigError:
    return RigError(Reason.MICROPHONE_MUTED, f"The microphone fell {drop_db:.0f} dB under the room's floor.")


def check_hears_the_room(heard: Array, floor_dbfs: float) -> None:
    """On 16 kHz samples in which our marker was not found."""
    drop_db = floor_dbfs - quietest_dbfs(heard)
    if floor_dbfs > NOISELESS_DBFS and drop_db > MUTED_UNDER_FLOOR_DB:
        raise _muted(drop_db)


def check_never_muted(heard: Array, floor_dbfs: float) -> None:
    """On 16 kHz samples between two markers that were heard. `floor_dbfs` is the room's under the quieter of them.

    A room may have been loud during both, with somebody talking or a fan. So a quiet stretch is a mute only if it
    begins at a stroke, or is quieter than any live microphone.
    """
    quiet_dbfs = quietest_dbfs(heard)
    drop_db = floor_dbfs - quiet_dbfs
    if floor_dbfs <= NOISELESS_DBFS or drop_db <= MUTED_UNDER_FLOOR_DB:
        return
    level_db = 10 * np.log10(levels.moving_power(heard - heard.mean(), _SWITCH_S) + levels.SILENCE_POWER)
    n_switch = round(1.5 * _SWITCH_S * RATE_HZ)
    stretches = levels.runs(level_db < quiet_dbfs + MUTED_UNDER_FLOOR_DB / 3, n_switch)
    starts = [start for start, stop in stretches if stop - start >= 0.8 * DEAD_S * RATE_HZ and start > n_switch]
    fell_at_a_stroke = any(level_db[start - n_switch] > quiet_dbfs + 0.8 * MUTED_UNDER_FLOOR_DB for start in starts)
    if fell_at_a_stroke or quiet_dbfs < NOISELESS_DBFS:
        raise _muted(drop_db)


def room_too_loud(rise_db: float) -> RigError:
    return RigError(Reason.ROOM_TOO_LOUD, f"The room is {rise_db:.0f} dB louder than at calibration.")


def floor_change_db(now_dbfs: float, calibrated_dbfs: float) -> float:
    """All noiseless floors count as the same."""
    return max(now_dbfs, NOISELESS_DBFS) - max(calibrated_dbfs, NOISELESS_DBFS)


def check_floor(now_dbfs: float, calibrated_dbfs: float) -> None:
    rise_db = floor_change_db(now_dbfs, calibrated_dbfs)
    if rise_db > MAX_FLOOR_CHANGE_DB:
        raise room_too_loud(rise_db)


def check_clock(track: DelayTrack, glitched: bool) -> None:
    if track.largest_jump_s > MAX_JUMP_S:
        finding = f"The delay of our own sound jumped by {track.largest_jump_s * 1000:.1f} ms."
        raise RigError(Reason.LOST_SAMPLES, f"{finding} Samples were lost or inserted.")
    moved_s = abs(sum(jump.size_s for jump in track.jumps))
    if abs(track.clock.drift_ppm) > MAX_DRIFT_PPM or (len(track.jumps) >= _STEADY_LOSS_JUMPS and moved_s > MAX_JUMP_S):
        raise RigError(Reason.LOST_SAMPLES, "The delay of our own sound keeps moving one way, faster than any clock's.")
    if glitched:
        raise RigError(Reason.LOST_SAMPLES, "The sound driver reported lost samples.")


def check_played_whole(cancelled: EchoCancelResult, span: Span, what: str) -> None:
    """Other sounds can only add to ours, so a loud moment that arrives faint was swallowed."""
    echo, heard = (levels.moving_power(x[span.indices()], 0.1) for x in (cancelled.linear_echo, cancelled.heard))
    swallowed = (echo > 0.05 * echo.max(initial=0)) & (heard < echo / levels.power_of(_SWALLOWED_DB))
    if swallowed.any() or cancelled.presence(span) < MIN_PRESENCE:
        raise RigError(Reason.LOUDSPEAKER_ASLEEP, f"The loudspeaker swallowed the {what}, or a part of it.")


def check_heard(gain_db: float, channel: int) -> None:
    """`gain_db` is against the calibration, as in `check_volume`."""
    if gain_db < _UNHEARD_DB:
        raise RigError(Reason.LOUDSPEAKER_UNHEARD, f"The loudspeaker on channel {channel} was not heard.")


def volume_changed(gain_db: float, channel: int) -> RigError:
    finding = f"The loudspeaker on channel {channel} arrives {gain_db:+.1f} dB off its calibration."
    return RigError(Reason.VOLUME_CHANGED, finding)


def check_volume(gain_db: float, channel: int) -> None:
    check_heard(gain_db, channel)
    if abs(gain_db) > MAX_VOLUME_CHANGE_DB:
        raise volume_changed(gain_db, channel)
