"""Tells a sleep from a clock that was set, by holding the wall clock against one that nobody can set."""

import time
from dataclasses import dataclass

from prober.sleep import elapsed_s

WRONG_S = 300.0  # a smaller step is a clock being kept right
_SLEEP_S = 20.0  # between two looks that should be a second apart


@dataclass(frozen=True)
class Look:
    now_s: float
    slept: bool
    set_by_s: float  # 0 unless the clock was set


class ClockWatch:
    def __init__(self) -> None:
        self._wall_s, self._elapsed_s = time.time(), elapsed_s()
        self.total_set_s = 0.0
        self.was_set = False

    def look(self) -> Look:
        now_s, passed_s = time.time(), elapsed_s() - self._elapsed_s
        step_s = now_s - self._wall_s - passed_s
        step_s = step_s if abs(step_s) > WRONG_S else 0.0
        self._wall_s, self._elapsed_s = now_s, self._elapsed_s + passed_s
        self.total_set_s += step_s
        self.was_set |= bool(step_s)
        return Look(now_s, passed_s > _SLEEP_S, step_s)
