"""Which scheduled run is due. It is given the time, and never reads a clock."""

from dataclasses import dataclass
from datetime import tzinfo

from prober.config.schedule import ScheduleEntry, next_time
from prober.config.settings import Settings

ASLEEP = "The laptop was asleep, off or busy."
_SET_BACK_S = 300.0  # a smaller step back is waited out, so that no run comes twice


@dataclass
class Due:
    entry: ScheduleEntry
    since_s: float
    not_before_s: float = 0.0
    asked: bool = False
    held_up_by: str = ASLEEP


class Scheduler:
    """An entry is due once at most, however many of its times have passed."""

    def __init__(self, settings: Settings, since_s: float, zone: tzinfo) -> None:
        self._settings, self._zone, self.advanced_s = settings, zone, since_s
        self._next_s = {entry: self._after(entry, since_s) for entry in settings.schedule}
        self.waiting: dict[ScheduleEntry, Due] = {}

    def _after(self, entry: ScheduleEntry, after_s: float) -> float | None:
        return next_time(entry.crons, after_s, self._zone, self._settings.quiet_hours)

    def changed(self, settings: Settings, since_s: float) -> "Scheduler":
        """What is due stays due, if it is still in the schedule."""
        scheduler = Scheduler(settings, since_s, self._zone)
        scheduler.waiting = {entry: due for entry, due in self.waiting.items() if entry in settings.schedule}
        return scheduler

    def done_until_s(self, now_s: float) -> float:
        """From when a later daemon must look for runs that are due."""
        return min((due.since_s - 1 for due in self.waiting.values() if not due.asked), default=now_s)

    def upcoming(self) -> tuple[float, ScheduleEntry] | None:
        return min(((at_s, entry) for entry, at_s in self._next_s.items() if at_s), key=lambda x: x[0], default=None)

    def is_quiet(self, at_s: float) -> bool:
        return bool(self._settings.quiet_hours and self._settings.quiet_hours.hold_within(at_s, 0, self._zone))

    def _set_back(self, now_s: float) -> None:
        self._next_s = {entry: self._after(entry, now_s) for entry in self._next_s}
        for due in self.waiting.values():
            due.since_s, due.not_before_s = min(due.since_s, now_s), 0.0

    def advance(self, now_s: float, paused: bool) -> list[Due]:
        """Returns the runs that have waited too long, and are given up."""
        if now_s < self.advanced_s - _SET_BACK_S:
            self._set_back(now_s)
        self.advanced_s = now_s
        missed = []
        for entry, at_s in self._next_s.items():
            if at_s and at_s <= now_s:
                self._next_s[entry] = self._after(entry, now_s)
                # After a sleep, the last of its times that passed may still be recent enough.
                recent_s = self._after(entry, max(at_s - 1, now_s - self._settings.wait_up_to))
                if recent_s and recent_s <= now_s:
                    self.waiting.setdefault(entry, Due(entry, recent_s))
                else:
                    missed.append(Due(entry, at_s))
        if paused:
            self.waiting.clear()
            return []
        expired = [due for due in self.waiting.values() if now_s - due.since_s > self._settings.wait_up_to]
        return missed + [self.waiting.pop(due.entry) for due in expired]

    def ask(self, entry: ScheduleEntry, now_s: float) -> None:
        self.waiting = {entry: Due(entry, now_s, asked=True)} | {
            e: due for e, due in self.waiting.items() if e != entry
        }

    def take(self, now_s: float) -> Due | None:
        ready = (due for due in self.waiting.values() if due.not_before_s <= now_s)
        due = None if self.is_quiet(now_s) else next(ready, None)
        return self.waiting.pop(due.entry) if due else None

    def defer(self, due: Due, why: str, now_s: float) -> None:
        due.not_before_s, due.held_up_by = now_s + self._settings.retry_every, why
        self.waiting[due.entry] = due
