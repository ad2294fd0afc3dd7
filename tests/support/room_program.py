"""A simulated room as a pipe device: `room_program.py PICKLE`, holding a scene and a script."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

from prober.simulate.subject import Subject
from prober.simulate.world import SimulatedDevice

scene, script = pickle.loads(Path(sys.argv[1]).read_bytes())
device = SimulatedDevice(scene, Subject(script))
frame_bytes, pending = 4 * (max(scene.wiring.talker, scene.wiring.background) + 1), b""
while data := os.read(0, 1 << 16):
    pending += data
    whole = len(pending) // frame_bytes * frame_bytes
    played, pending = (
        np.frombuffer(pending[:whole], "<f4").reshape(-1, frame_bytes // 4),
        pending[whole:],
    )
    sys.stdout.buffer.write(device.exchange(played).samples.astype("<f4").tobytes())
    sys.stdout.buffer.flush()
