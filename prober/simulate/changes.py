"""How a room's paths change: with the air's temperature, with things that were moved, and with somebody who walks.

Responses are one channel at 16 kHz, and begin when the sound leaves its source.
"""

import numpy as np

from prober.audio.sound import Array
from prober.config.room import SOUND_M_PER_S
from prober.simulate.acoustics import Convolver, Paths, direct_and_reflected
from prober.simulate.delay import SHORTEST_DELAY_S, DelayLine, interpolate

FASTER_PER_K = 0.0017  # the speed of sound goes with the root of the absolute temperature: 1 / (2 * 293 K)
_PIECE = 128  # 8 ms: holds a single early reflection
_LONGEST_DETOUR = 32  # 2 ms, or 0.7 m of path: a chair that was pushed aside
_WALK_M = 2.0  # by which the path by way of the walker grows and shrinks
_WALK_PERIOD_S = 9.0  # there and back, so that the path changes by 0.7 m/s at most: a slow walk
_WALKER_SEED = 1  # the things that were moved have seed 0


def warmed(response: Array, warmer_k: float) -> Array:
    """Every arrival comes earlier in proportion to its flight time: the response is resampled."""
    speed = 1 + FASTER_PER_K * warmer_k
    return interpolate(response, np.arange(0, len(response) - 1, speed)) * speed


def _scattered(reflected: Array, random: np.random.Generator) -> Array:
    """Other reflections with the same energy, decay and colour.

    The response is cut into half-overlapping pieces under a sine window, and each gets a random sign and detour.
    """
    hop, window = _PIECE // 2, np.sin(np.pi * (np.arange(_PIECE) + 0.5) / _PIECE)
    padded = np.pad(reflected, (hop, _PIECE))
    result = np.zeros(len(padded) + _LONGEST_DETOUR, np.float32)
    for start in range(0, len(padded) - _PIECE, hop):
        to = start + random.integers(1, _LONGEST_DETOUR + 1)
        result[to : to + _PIECE] += random.choice((-1, 1)) * window * padded[start : start + _PIECE]
    return result[hop : hop + len(reflected)]


def rearranged(response: Array, share: float, random: np.random.Generator) -> Array:
    """The direct sound stays, and `share` of the reflected energy arrives by other paths."""
    direct, reflected = direct_and_reflected(response)
    changed = np.sqrt(1 - share) * reflected + np.sqrt(share) * _scattered(reflected, random)
    return np.asarray(direct + changed, np.float32)


def changed(paths: Paths, warmer_k: float, moved_share: float) -> Paths:
    """The same arguments give the same room, however often its device is opened."""
    random = np.random.default_rng(0)

    def change(response: Array) -> Array:
        if moved_share:
            response = rearranged(response, moved_share, random)
        return warmed(response, warmer_k) if warmer_k else response

    return Paths(
        {source: change(response) for source, response in paths.to_microphone.items()},
        {source: change(response) for source, response in paths.to_subject.items()},
    )


class Walker:
    """The sound that a moving body scatters to one receiver, with `share` of each path's reflected energy.

    It takes a 16 kHz block for each path. Further reflections go through a delay that follows the body, so their
    phase turns in proportion to frequency, as a Doppler shift does. The body casts no shadow and makes no sound.
    """

    def __init__(self, paths: list[Array], share: float, n_block: int) -> None:
        random = np.random.default_rng(_WALKER_SEED)
        scattered = [np.sqrt(share) * _scattered(direct_and_reflected(path)[1], random) for path in paths]
        self._convolver = Convolver(scattered, n_block)
        self._line = DelayLine(SHORTEST_DELAY_S + _WALK_M / SOUND_M_PER_S)

    def __call__(self, blocks: list[Array], times_s: Array) -> Array:
        further_m = _WALK_M * (1 - np.cos(2 * np.pi * times_s / _WALK_PERIOD_S)) / 2
        return self._line(self._convolver(blocks), SHORTEST_DELAY_S + further_m / SOUND_M_PER_S)
