"""The air between two machines, as a pipe: their loudspeakers in, their microphones out.

The prober's is first.
"""

import os
import sys

import numpy as np
import soxr

from prober.measure.conditions import Geometry
from prober.simulate.acoustics import Convolver, shoebox

BLOCK = 960
room = shoebox(0.3, Geometry(distance_m=2, beside="subject", gap_m=0.3))
own = np.r_[
    np.zeros(round(0.1 / 343 * 16000)), 5.0
]  # the subject's microphone is 10 cm from its loudspeaker
paths = [
    [room.to_microphone["talker"], room.to_microphone["subject"]],
    [room.to_subject["talker"], own],
]
microphones = [
    Convolver([soxr.resample(np.pad(p, (0, 99)), 16000, 48000) / 3 for p in two], BLOCK)
    for two in paths
]
random, pending, ready, n_received, n_answered = (
    np.random.default_rng(0),
    b"",
    bytes(8 * BLOCK),
    0,
    0,
)
while data := os.read(0, 1 << 16):
    pending, n_received = pending + data, n_received + len(data)
    while len(pending) >= 8 * BLOCK:
        played, pending = (
            np.frombuffer(pending[: 8 * BLOCK], "<f4").reshape(-1, 2).T,
            pending[8 * BLOCK :],
        )
        heard = np.c_[microphones[0](list(played)), microphones[1](list(played))]
        ready += (0.1 * heard + random.normal(0, 1e-4, heard.shape)).astype("<f4").tobytes()
    n_due = n_received // 8 * 8 - n_answered
    sys.stdout.buffer.write(ready[:n_due])
    sys.stdout.buffer.flush()
    ready, n_answered = ready[n_due:], n_answered + n_due
