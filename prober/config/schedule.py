"""The daemon's settings: what runs when, when nothing may sound, and what is kept."""

import re
from datetime import datetime, time, timedelta, tzinfo
from typing import Annotated, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prober import DEFAULT_SUITE
from prober.config.values import Age, Duration, Metres, Number, OneOrMore, Text, distance_label
from prober.config.yaml_file import Model, PlacedError

_DAY_S = 86_400.0
_QUIET_DAYS = 8  # a cron line names the same times on each of its days, so a few days tell


def _time_of_day(text: object) -> time:
    if isinstance(text, time):
        return text
    match = re.fullmatch(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)?\s*(?:([ap])\.?m\.?|uhr|h)?", str(text).strip().lower())
    if not match or int(match[1]) > (12 if match[3] else 24):
        raise ValueError(f"{text!r} is not a time of day. Write it like 7:30 or 22:00.")
    hour = int(match[1]) % 12 + 12 * (match[3] == "p") if match[3] else int(match[1]) % 24
    return time(hour, int(match[2] or 0))


def _cron(text: str) -> str:
    try:
        next(CronSim(text, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"not a cron expression ({error or 'it never comes'}). Write it like '0 9 * * mon-fri'."
        ) from None
    return text


TimeOfDay = Annotated[time, BeforeValidator(_time_of_day)]


def next_time(crons: list[str], after_s: float, zone: tzinfo, but: "QuietHours | None" = None) -> float | None:
    """As Debian's cron: a time that summer time skips comes right after the gap, and one that comes twice, once."""
    after = datetime.fromtimestamp(after_s, zone)

    def first(cron: str) -> float | None:
        start = after
        for _ in range(_QUIET_DAYS):
            at = next((at for at in CronSim(cron, start) if at.timestamp() > after_s), None)
            if not (at and but and but.hold(at.time())):
                return at.timestamp() if at else None
            day = at.date() + timedelta(days=at.time() >= but.end)
            start = datetime.combine(day, but.end, zone) - timedelta(seconds=1)
        return None

    found = map(first, crons)
    return min(filter(None, found), default=None)


def daily(at: time) -> str:
    return f"{at.minute} {at.hour} * * *"


def _check_halves_of_the_day(start: object, end: object) -> None:
    """Of a span of over 12 hours, such as 10-7am, which is far shorter if one time is meant as p.m."""
    typed, times = [str(text).lower() for text in (start, end)], [_time_of_day(start), _time_of_day(end)]
    with_half = [bool(re.search("[ap]", text)) for text in typed]
    hours = [int(re.split(r"\D", text.strip())[0]) for text in typed]
    as_24_hours = not any(with_half) and any(not re.fullmatch(r"[1-9]\d?", text.strip()) for text in typed)
    as_24_hours |= any(text.startswith("0") for text, half in zip(typed, with_half, strict=True) if not half)
    if all(with_half) or as_24_hours or max(hours) > 12 or (times[1].hour - times[0].hour) % 24 <= 12:
        return
    doubtful = with_half.index(False)
    other = list(times)
    other[doubtful] = times[doubtful].replace(hour=(times[doubtful].hour + 12) % 24)
    readings = " or ".join(f"{first:%H:%M}-{last:%H:%M}" for first, last in (other, times))
    raise ValueError(f"{start}-{end} may mean {readings}. Write the one that you mean.")


class QuietHours(Model):
    start: TimeOfDay
    end: TimeOfDay

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: object) -> object:
        parts = re.split(r"\s*(?:[-–]|\bto\b|\bbis\b)\s*", data) if isinstance(data, str) else data
        if isinstance(parts, dict) and parts.keys() == {"start", "end"}:
            _check_halves_of_the_day(parts["start"], parts["end"])
        if not isinstance(parts, list):
            return data
        if len(parts) != 2 or _time_of_day(parts[0]) == _time_of_day(parts[1]):
            raise ValueError("write it as two different times, like 22:00-7:00.")
        _check_halves_of_the_day(*parts)
        return {"start": parts[0], "end": parts[1]}

    def hold(self, at: time) -> bool:
        return self.start <= at < self.end if self.start < self.end else not self.end <= at < self.start

    def hold_within(self, from_s: float, duration_s: float, zone: tzinfo) -> bool:
        """By the clock on the wall at each minute, which is right across a change of that clock."""
        moments = [*range(0, int(min(duration_s, _DAY_S + 3600)), 60), duration_s]
        return any(self.hold(datetime.fromtimestamp(from_s + offset_s, zone).time()) for offset_s in moments)


def site_title(suite: str, room: str, distance_m: float, simulated: bool) -> str:
    return f"{suite} in {room} at {distance_label(distance_m)}{' (SIMULATED)' * simulated}"


def _named(name_or_path: str) -> str:
    return re.sub(r"(?i)^.*/|\.ya?ml$", "", name_or_path)


class ScheduleEntry(Model):
    """Without times or cron, it runs only when the owner asks."""

    suite: Text = DEFAULT_SUITE
    room: Text
    distance: Metres
    times: Annotated[tuple[TimeOfDay, ...], OneOrMore] = ()
    cron: Annotated[Text, AfterValidator(_cron)] | None = None
    quick: bool = False
    duration: Duration | None = None
    simulate: bool = False
    deadline: Duration = timedelta(hours=2).total_seconds()  # beyond its `duration`

    @property
    def crons(self) -> list[str]:
        return [*map(daily, self.times), *filter(None, [self.cron])]

    @property
    def title(self) -> str:
        return site_title(_named(self.suite), _named(self.room), self.distance, self.simulate)


class Retention(Model):
    max_gb: Annotated[Number, Field(gt=0)] = 20
    max_age: Age = 30 * _DAY_S
    failures_max_age: Age = 180 * _DAY_S

    @model_validator(mode="after")
    def _failures_go_last(self) -> Self:
        if "failures_max_age" in self.model_fields_set and self.failures_max_age < self.max_age:
            raise PlacedError(("failures_max_age",), "failures are kept longest. Make it max_age or more.")
        return self
