"""How a room changes: with the air's temperature, with moved things, and with somebody who walks.

Warmer air resamples an impulse response. Moved things and the walker give a share of its reflected
energy random detours. No object is modelled, so nothing ever blocks the direct sound. Responses
are one channel at 16 kHz, and begin when the sound leaves its source.
"""

import numpy as np

from prober.audio.sound import Array, Samples16k
from prober.config.room import SOUND_M_PER_S
from prober.simulate.acoustics import Convolver, Paths, direct_and_reflected
from prober.simulate.delay import SHORTEST_DELAY_S, DelayLine, interpolate

# The speed of sound goes with the root of the absolute temperature: 1 / (2 * 293 K).
FASTER_PER_K = 0.0017
_PIECE = 128  # 8 ms: holds a single early reflection
_LONGEST_DETOUR = 32  # 2 ms, or 0.7 m of path: a chair that was pushed aside
_WALK_M = 2.0  # by which the path by way of the walker grows and shrinks
_WALK_PERIOD_S = 9.0  # there and back, so that the path changes by 0.7 m/s at most: a slow walk
_WALKER_SEED = 1  # the things that were moved have seed 0


def warmed(response: Samples16k, warmer_k: float) -> Samples16k:
    """Resamples `response`, so that each arrival comes earlier in proportion to its flight time."""
    speed = 1 + FASTER_PER_K * warmer_k
    return interpolate(response, np.arange(0, len(response) - 1, speed)) * speed


def _scattered(reflected: Samples16k, random: np.random.Generator) -> Samples16k:
    """Returns other reflections with the same energy, decay and spectrum.

    The response is cut into half-overlapping pieces under a sine window, and each gets a random
    sign and detour.
    """
    hop = _PIECE // 2
    window = np.sin(np.pi * (np.arange(_PIECE) + 0.5) / _PIECE)
    padded = np.pad(reflected, (hop, _PIECE))
    result = np.zeros(len(padded) + _LONGEST_DETOUR, np.float32)
    for start in range(0, len(padded) - _PIECE, hop):
        to = start + random.integers(1, _LONGEST_DETOUR + 1)
        sign = random.choice((-1, 1))
        result[to : to + _PIECE] += sign * window * padded[start : start + _PIECE]
    return result[hop : hop + len(reflected)]


def rearranged(response: Samples16k, share: float, random: np.random.Generator) -> Samples16k:
    """Keeps the direct sound, and sends `share` of the reflected energy by other paths."""
    direct, reflected = direct_and_reflected(response)
    changed = np.sqrt(1 - share) * reflected + np.sqrt(share) * _scattered(reflected, random)
    return np.asarray(direct + changed, np.float32)


def changed(paths: Paths, warmer_k: float, moved_share: float) -> Paths:
    """Returns the paths of a warmed and rearranged room. The same arguments give the same room."""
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
    """The sound that a moving body scatters to one receiver.

    It has `share` of each path's reflected energy. These further reflections go through a delay
    that follows the body, so their phase turns in proportion to frequency, as a Doppler shift
    does. The body casts no shadow and makes no sound.
    """

    def __init__(self, paths: list[Samples16k], share: float, n_block: int) -> None:
        random = np.random.default_rng(_WALKER_SEED)
        reflections = [direct_and_reflected(path)[1] for path in paths]
        scattered = [np.sqrt(share) * _scattered(reflected, random) for reflected in reflections]
        self._convolver = Convolver(scattered, n_block)
        self._line = DelayLine(SHORTEST_DELAY_S + _WALK_M / SOUND_M_PER_S)

    def __call__(self, blocks: list[Samples16k], times_s: Array) -> Samples16k:
        """Takes a block for each path, and the time of each of a block's samples."""
        further_m = _WALK_M * (1 - np.cos(2 * np.pi * times_s / _WALK_PERIOD_S)) / 2
        return self._line(self._convolver(blocks), SHORTEST_DELAY_S + further_m / SOUND_M_PER_S)
