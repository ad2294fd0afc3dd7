"""With this folder in PYTHONPATH, a program's wall clock is wrong.

It is ahead by the seconds in the file that `CLOCK_AHEAD_FILE` names.
"""

import os
import time
from pathlib import Path

_true_time_ns = time.time_ns
time.time_ns = lambda: (
    _true_time_ns() + int(Path(os.environ["CLOCK_AHEAD_FILE"]).read_text()) * 10**9
)
time.time = lambda: time.time_ns() / 1e9
