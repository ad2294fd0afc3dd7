"""Delays that change with time: a delay line, and the link from sound card to loudspeakers.

Fractional delays are read by a Kaiser-windowed sinc. The link only delays: it has no codec and
loses no packets. Sound is one channel at 16 kHz, in any unit.
"""

from dataclasses import dataclass

import numpy as np

from prober.audio.sound import RATE_HZ, Array, Samples16k

_N_SIDE = 16  # taps on each side of a position: the interpolation is flat up to 6.5 kHz
_N_PHASES = 2048  # positions between two samples; rounding to them leaves an error under -60 dB
_KAISER_BETA = 8.0  # side lobes of -80 dB
_TAPS = np.arange(1 - _N_SIDE, _N_SIDE + 1)
SHORTEST_DELAY_S = _N_SIDE / RATE_HZ  # the interpolation looks this far ahead
# A sound server corrects its rate every few seconds. Neither period is a multiple of the other.
_WANDER_PERIODS_S = (11.0, 29.0)
_JUMP_SCATTER = (0.5, 1.5)  # of the mean time between jumps, so that they keep step with no test


def _kernels() -> Array:
    """Returns the interpolation filters, as (phases, taps)."""
    offsets = _TAPS - np.arange(_N_PHASES)[:, None] / _N_PHASES
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (offsets / _N_SIDE) ** 2)) / np.i0(_KAISER_BETA)
    return np.asarray(np.sinc(offsets) * window, np.float32)


_KERNELS = _kernels()


def interpolate(samples: Samples16k, positions: Array) -> Samples16k:
    """Reads `samples` at fractional indices within it, as if silence lay before and after it."""
    whole, phase = np.divmod(np.round(positions * _N_PHASES).astype(int), _N_PHASES)
    padded = np.pad(samples, (_N_SIDE - 1, _N_SIDE))
    neighbours = np.lib.stride_tricks.sliding_window_view(padded, len(_TAPS))[whole]
    return np.asarray(np.einsum("ij,ij->i", neighbours, _KERNELS[phase]), np.float32)


class DelayLine:
    """Delays each sample of a stream by its own time, from `SHORTEST_DELAY_S` to `longest_s`."""

    def __init__(self, longest_s: float) -> None:
        self._past = np.zeros(round(longest_s * RATE_HZ) + _N_SIDE + 1, np.float32)

    def __call__(self, block: Samples16k, delays_s: Array) -> Samples16k:
        known = np.concatenate([self._past, block])
        positions = len(self._past) + np.arange(len(block)) - delays_s * RATE_HZ
        self._past = known[len(block) :]
        return interpolate(known, positions) if known.any() else np.zeros_like(block)


@dataclass(frozen=True)
class Link:
    """An output whose delay is not steady, as over Bluetooth or through a sound server."""

    wander_ms: float = 0.0  # the most that the delay strays smoothly to either side
    jump_ms: float = 0.0  # a buffer gains this much, and loses it again at the next jump
    jump_every_s: float = 20.0  # on average

    @property
    def longest_s(self) -> float:
        return SHORTEST_DELAY_S + (2 * self.wander_ms + self.jump_ms) / 1000


class LinkDelay:
    """The delay that a link adds during one stream: two slow sines, and steps at random times."""

    def __init__(self, link: Link, seed: int) -> None:
        self._link = link
        self._random = np.random.default_rng(seed)
        self._phases = self._random.uniform(0, 2 * np.pi, len(_WANDER_PERIODS_S))
        self._jumps_s = [self._until_next_jump_s()]

    def _until_next_jump_s(self) -> float:
        return self._link.jump_every_s * self._random.uniform(*_JUMP_SCATTER)

    def at(self, times_s: Array) -> Array:
        """Returns the delay in seconds of the sound that leaves the link at each of `times_s`."""
        while self._jumps_s[-1] <= times_s.max():
            self._jumps_s.append(self._jumps_s[-1] + self._until_next_jump_s())
        jumped = np.searchsorted(self._jumps_s, times_s) % 2
        angles = 2 * np.pi * times_s[:, None] / _WANDER_PERIODS_S + self._phases
        wander = np.sin(angles).mean(axis=1)
        added_ms = self._link.wander_ms * (1 + wander) + self._link.jump_ms * jumped
        return np.asarray(SHORTEST_DELAY_S + added_ms / 1000)
