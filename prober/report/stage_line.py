"""The line that says what the prober is doing, how far it has come, and how long is left."""

import time
from collections.abc import Callable

from prober.config.values import duration_label
from prober.stages import Stage

REPEAT_EVERY_S = 15.0  # for a line in a log
# From here on, the pace so far tells more than a forecast does.
_TELLING_SHARE, _TELLING_S = 0.1, 2.0


class StageLine:
    """Follows the stages. `activity` is what goes on within the present one."""

    def __init__(self, clock_s: Callable[[], float] = time.monotonic) -> None:
        self.activity = ""
        self._clock_s = clock_s
        self._stage: Stage | None = None
        self._began_s = self._written_s = clock_s()
        self._ends_s: float | None = None
        self._is_new = False

    def enter(self, stage: Stage) -> None:
        now_s, share = self._clock_s(), stage.share or 0.0
        if share >= 1:
            self._stage, self._is_new = None, False
            return
        if not self._stage or stage.name != self._stage.name:
            self._began_s, self._is_new, self.activity = now_s, True, ""
        spent_s, left_s = now_s - self._began_s, stage.left_s
        if share and spent_s >= _TELLING_S and (left_s is None or share >= _TELLING_SHARE):
            left_s = spent_s * (1 - share) / share
        self._stage, self._ends_s = stage, None if left_s is None else now_s + left_s

    def text(self) -> str:
        stage, ends_s, now_s = self._stage, self._ends_s, self._clock_s()
        if not stage:
            return self.activity
        parts = [f"{100 * stage.share:.0f} %"] if stage.share else []
        if ends_s is not None and ends_s - now_s >= 1:
            parts.append(f"about {duration_label(ends_s - now_s)} left")
        elif now_s - self._began_s >= _TELLING_S:
            parts.append(f"{duration_label(now_s - self._began_s)} so far")
        head = f"{stage.name}: {', '.join(parts)}" if parts else stage.name
        return f"{head} ({self.activity})" if self.activity else head

    def due_in_a_log(self) -> str | None:
        """Returns the text when a stage has begun, and then every 15 s."""
        now_s = self._clock_s()
        if not self._is_new and now_s - self._written_s < REPEAT_EVERY_S:
            return None
        self._written_s, self._is_new = now_s, False
        return self.text() or None
