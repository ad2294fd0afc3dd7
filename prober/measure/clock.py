"""Where in a recording our own sound arrives: a steady clock, and the wander and the jumps around it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, resample
from prober.measure.delay import SINC_TAPS, SURE_SCORE, DelayEstimate, windowed_sinc

# A change of delay from one estimate to the next is wander up to this, and a jump beyond. It is what a sound server's
# resampler may gain in the second between two.
MAX_WANDER_S = 0.001
# A radio link or a sound server moves its delay by up to 10 ms. More means that samples were lost or inserted.
MAX_JUMP_S = 0.015
MAX_DRIFT_PPM = 1000.0  # ten times a cheap crystal's tolerance
_DRIFT_SCATTER_PPM = 20.0  # how far a crystal moves with temperature, for when a take says little
_SCATTER_S = 1e-4  # an estimate scatters by this, divided by its score
_STEADY_S = 5e-6  # wander under this leaves a residual of -25 dB at 2 kHz, and is not followed


@dataclass(frozen=True)
class Clock:
    """Sound played at `t` reaches the recording at `delay_s + t * (1 + drift)`."""

    delay_s: float
    drift_ppm: float

    def heard_s(self, played_s: float) -> float:
        return self.delay_s + played_s * (1 + self.drift_ppm * 1e-6)

    def counted_from(self, origin_s: float) -> "Clock":
        """The same clock, when both sides count their time from `origin_s`."""
        return Clock(self.heard_s(origin_s) - origin_s, self.drift_ppm)


@dataclass(frozen=True)
class Jump:
    time_s: float
    size_s: float


@dataclass(frozen=True)
class DelayTrack:
    """The steady clock since the last jump, and how much later than it says our sound arrived at each moment."""

    clock: Clock
    jumps: tuple[Jump, ...] = ()
    wander_times_s: tuple[float, ...] = (0.0,)
    wander_s: tuple[float, ...] = (0.0,)

    def later_s(self, played_s: Array) -> Array:
        later_s = np.interp(played_s, self.wander_times_s, self.wander_s)
        for jump in self.jumps:
            later_s -= jump.size_s * (played_s < jump.time_s)
        return np.asarray(later_s)

    def heard_s(self, played_s: float) -> float:
        return self.clock.heard_s(played_s) + float(self.later_s(np.array([played_s]))[0])

    @property
    def unsteadiness_s(self) -> float:
        """The error that this adds to an interval: it is not known whether the output or the input moved."""
        return float(np.ptp(self.wander_s) + np.ptp(np.cumsum([0, *(jump.size_s for jump in self.jumps)])))

    @property
    def largest_jump_s(self) -> float:
        return max((abs(jump.size_s) for jump in self.jumps), default=0.0)


def align(heard: Array, timing: Clock | DelayTrack) -> Array:
    """One channel of a 48 kHz recording, moved onto the played signal's time line, at 16 kHz."""
    clock = timing.clock if isinstance(timing, DelayTrack) else timing
    whole, fraction = divmod(clock.delay_s * DEVICE_RATE_HZ, 1)
    start = int(whole)
    rest = np.pad(heard[max(start, 0) :], (max(-start, 0), 0))
    if len(rest) < len(SINC_TAPS):
        return np.zeros(0, np.float32)
    if isinstance(timing, DelayTrack) and timing.unsteadiness_s:
        # A cubic spline is exact to -60 dB up to 8 kHz, which is all that is kept.
        frames = np.arange(len(rest))
        places = start + fraction + frames + timing.later_s(frames / DEVICE_RATE_HZ) * DEVICE_RATE_HZ
        shifted = ndimage.map_coordinates(heard, [places], order=3, mode="mirror")
    else:
        shifted = np.convolve(rest, windowed_sinc(SINC_TAPS + fraction).astype(np.float32), "same")
    return resample(shifted, DEVICE_RATE_HZ * (1 + clock.drift_ppm * 1e-6), RATE_HZ)


def _step_s(before: DelayEstimate, after: DelayEstimate, slope: float) -> float:
    return after.lag_s - before.lag_s - slope * (after.time_s - before.time_s)


def _rough_slope(estimates: list[DelayEstimate]) -> float:
    """The median of the slopes from each estimate to the next. The expected clock has two votes."""
    slopes = [_step_s(a, b, 0) / max(b.time_s - a.time_s, 0.1) for a, b in itertools.pairwise(estimates)]
    return float(np.median([0, 0, *(slope for slope in slopes if abs(slope) * 1e6 < MAX_DRIFT_PPM)]))


def _stretches(estimates: list[DelayEstimate], slope: float) -> list[list[DelayEstimate]]:
    """The estimates, split wherever the delay jumps."""
    stretches: list[list[DelayEstimate]] = []
    for estimate in estimates:
        if not stretches or abs(_step_s(stretches[-1][-1], estimate, slope)) > MAX_WANDER_S:
            stretches.append([])
        stretches[-1].append(estimate)
    return stretches


def _without_strays(
    estimates: list[DelayEstimate], markers: Sequence[DelayEstimate], slope: float
) -> list[DelayEstimate]:
    """Music and a room's decay correlate with themselves at wrong lags, so a jump needs more than one weak peak."""
    kept = []
    for estimate in estimates:
        near = sorted(estimates, key=lambda other: abs(other.time_s - estimate.time_s))[1:5]
        steps_s = [abs(_step_s(other, estimate, slope)) for other in near] or [abs(estimate.lag_s)]
        allowed_s = MAX_JUMP_S if estimate.score >= SURE_SCORE else MAX_WANDER_S
        if estimate in markers or min(steps_s) <= allowed_s or (not near and estimate.score >= SURE_SCORE):
            kept.append(estimate)
    return kept


def _halfway_s(before: DelayEstimate, after: DelayEstimate) -> float:
    return (before.time_s + after.time_s) / 2


def track_delay(
    expected: Clock,
    estimates: Sequence[DelayEstimate],
    markers: Sequence[DelayEstimate] = (),
    locate_jump_s: Callable[[DelayEstimate, DelayEstimate], float] = _halfway_s,
) -> DelayTrack:
    """The track through estimates that were made on `expected`'s time line. Those of `markers` are never doubted.

    Weighted least squares gives one drift for all, and a delay for each stretch between jumps. What that leaves is
    wander, in the measure that it exceeds the estimates' own scatter.
    """
    found = sorted((one for one in (*estimates, *markers) if one.found), key=lambda one: one.time_s)
    rough_slope = _rough_slope(found)
    stretches = _stretches(_without_strays(found, markers, rough_slope), rough_slope)
    if not stretches:
        return DelayTrack(expected)
    times_s, lags_s, scores, numbers = np.array(
        [(one.time_s, one.lag_s, one.score, number) for number, stretch in enumerate(stretches) for one in stretch]
    ).T
    design = np.c_[numbers[:, None] == np.arange(len(stretches)), times_s]
    weights = scores / _SCATTER_S
    prior = np.r_[np.zeros(len(stretches)), 1e6 / _DRIFT_SCATTER_PPM]
    solution = np.linalg.lstsq(np.vstack([design * weights[:, None], prior]), np.r_[weights * lags_s, 0])[0]
    *offsets_s, slope = solution.tolist()
    misfits_s = lags_s - design @ solution
    wander_variance = float(np.average(misfits_s**2 - weights**-2, weights=weights**2))
    wander_s = misfits_s * wander_variance / (wander_variance + weights**-2) if wander_variance > _STEADY_S**2 else 0
    jumps = [
        Jump(locate_jump_s(before[-1], after[0]), size_s)
        for (before, after), size_s in zip(itertools.pairwise(stretches), np.diff(offsets_s).tolist(), strict=True)
    ]
    return DelayTrack(
        Clock(expected.heard_s(offsets_s[-1]), expected.drift_ppm + slope * 1e6),
        tuple(jumps),
        tuple(times_s.tolist()),
        tuple(np.broadcast_to(wander_s, times_s.shape).tolist()),
    )
