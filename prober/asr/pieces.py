"""Cuts speech at its pauses, for a recogniser that is to hear one sentence at a time."""

import itertools

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Samples16k

_ENVELOPE_S = 0.15  # longer than the closure of a plosive
_STEP_S = 0.01
# Under the speech on both sides. A live room's decay falls this far in 0.25 s.
_PAUSE_DEPTH_DB = 20.0
_SHORTEST_PIECE_S = 1.2  # less gives a recogniser too little context
_LONGEST_PIECE_S = 10.0  # without a pause, a piece is cut at its deepest dip


def at_pauses(speech: Samples16k) -> list[Samples16k]:
    """Split speech into consecutive pieces that together are the whole.

    It is cut at the dips of its 150 ms envelope, the deepest first, wherever a dip is deep enough
    or a piece is still too long.
    """
    n_step = round(_STEP_S * RATE_HZ)
    power = levels.moving_power(speech, _ENVELOPE_S)[::n_step]
    level_db = 10 * np.log10(power + levels.SILENCE_POWER)
    n_window = round(2 * _SHORTEST_PIECE_S / _STEP_S)
    dips, found = signal.find_peaks(-level_db, prominence=0, wlen=n_window)
    cuts = [0, len(level_db)]
    for depth_db, dip in sorted(zip(found["prominences"], dips, strict=True), reverse=True):
        before = max(cut for cut in cuts if cut < dip)
        after = min(cut for cut in cuts if cut > dip)
        needed = depth_db >= _PAUSE_DEPTH_DB or (after - before) * _STEP_S > _LONGEST_PIECE_S
        if needed and min(dip - before, after - dip) * _STEP_S >= _SHORTEST_PIECE_S:
            cuts.append(dip)
    edges = [cut * n_step for cut in sorted(cuts)]
    return [speech[start:stop] for start, stop in itertools.pairwise(edges)]
