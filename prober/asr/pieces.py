"""Cuts speech at its pauses, for a recogniser that is to hear one sentence at a time."""

import itertools

import numpy as np
from scipy import signal

from prober.audio import levels
from prober.audio.sound import RATE_HZ, Array

_ENVELOPE_S, _STEP_S = 0.15, 0.01  # longer than the closure of a plosive
_PAUSE_DEPTH_DB = 20.0  # under the speech on both sides. A live room's decay falls this far in 0.25 s.
_SHORTEST_PIECE_S = 1.2  # less gives a recogniser too little context
_LONGEST_PIECE_S = 10.0  # without a pause, a piece is cut at its deepest dip


def at_pauses(speech: Array) -> list[Array]:
    """Mono samples at 16 kHz, in pieces that together are the whole.

    The deepest dip of the 150 ms envelope is cut first, and so on to each side while a dip is deep enough.
    """
    n_step = round(_STEP_S * RATE_HZ)
    level_db = 10 * np.log10(levels.moving_power(speech, _ENVELOPE_S)[::n_step] + levels.SILENCE_POWER)
    dips, found = signal.find_peaks(-level_db, prominence=0, wlen=round(2 * _SHORTEST_PIECE_S / _STEP_S))
    cuts = [0, len(level_db)]
    for depth_db, dip in sorted(zip(found["prominences"], dips, strict=True), reverse=True):
        before, after = max(cut for cut in cuts if cut < dip), min(cut for cut in cuts if cut > dip)
        needed = depth_db >= _PAUSE_DEPTH_DB or (after - before) * _STEP_S > _LONGEST_PIECE_S
        if needed and min(dip - before, after - dip) * _STEP_S >= _SHORTEST_PIECE_S:
            cuts.append(dip)
    return [speech[start * n_step : stop * n_step] for start, stop in itertools.pairwise(sorted(cuts))]
