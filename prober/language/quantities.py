"""Finds times of day, dates, sums of money and strings of digits among normalised words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from prober.language.text import COMMA, MONTHS, STOP

Groups = dict[str, str]  # the named groups of a pattern that took part in its match


@dataclass(frozen=True)
class Time:
    minutes: frozenset[int]  # since midnight. Without am or pm, an early hour is both.

    def is_named_by(self, said: object) -> bool:
        return isinstance(said, Time) and bool(self.minutes & said.minutes)


@dataclass(frozen=True)
class Date:
    day: int | None
    month: int
    year: int | None

    def is_named_by(self, said: object) -> bool:
        if not isinstance(said, Date):
            return False
        same_day = self.month == said.month and self.day in (None, said.day)
        return same_day and self.year in (None, said.year)


@dataclass(frozen=True)
class Money:
    amount: float
    currency: str | None  # cents alone name none

    def is_named_by(self, said: object) -> bool:
        if not isinstance(said, Money):
            return False
        return self.amount == said.amount and len({self.currency, said.currency} - {None}) < 2


@dataclass(frozen=True)
class Digits:
    digits: str

    def is_named_by(self, said: object) -> bool:
        return said == self


Quantity = Time | Date | Money | Digits


@dataclass(frozen=True)
class Reading:
    """One way to read some words: "seven thirty" is a time, a price and three digits."""

    place: slice
    quantity: Quantity
    certain: bool  # its form allows no other reading


_HOUR, _MINUTE = r"(?P<hour>\d\d?)", r"(?P<minute>[0-5]?\d)"
_OFFSET = (
    r"(?:a )?(?P<offset>\d\d?|half|quarter|viertel)(?: minutes?| minuten?)? "
    r"(?P<way>past|after|nach|to|till|vor)"
)
_EARLY = (
    r"morgens|früh|vormittags?|am (?:morgen|vormittag)|heute morgen"
    r"|(?:in the |this |tomorrow )?morning"
)
_LATE = (
    r"(?:am |heute |morgen )?(?:abend|nachmittag)s?"
    r"|(?:in the |this |tomorrow )?(?:evening|afternoon)|tonight"
)
_BEFORE = (
    rf"(?:(?:(?P<late_first>{_LATE})|(?P<early_first>{_EARLY})) (?:(?:auf|für|for) )?)?"
    r"(?:(?:um|at) )?"
)
_AFTER = rf"(?: uhr| o clock)?(?: (?P<late>pm|{_LATE})| (?P<early>am|{_EARLY}))?"
# In each table the surer and longer forms come first, since each takes its words away from the
# later ones. A form maps to whether it is certain.
_TIMES = {
    rf"{_HOUR}:{_MINUTE}": True,
    rf"{_OFFSET} (?P<part>halb )?{_HOUR}": True,
    rf"(?P<part>halb |dreiviertel |viertel |half ){_HOUR}": True,
    rf"{_HOUR} uhr (?:0 )?{_MINUTE}(?! (?:grad|prozent|euro))": True,
    rf"{_HOUR} uhr und {_MINUTE} minuten?": True,
    rf"{_HOUR}[ .](?:oh |o |0 )?{_MINUTE}(?= (?:uhr|[ap]m) )": True,
    rf"{_HOUR}[ .](?:oh |o |0 )?{_MINUTE}": False,
    r"(?P<hour>\d\d?)(?P<minute>[0-5]\d)(?= (?:uhr|[ap]m) )": True,
    rf"{_HOUR}(?= (?:uhr|o clock|[ap]m|{_EARLY}|{_LATE}) )": True,
    rf"(?:um|at) {_HOUR}": False,
}
_NAMED_HOURS = {"noon": "12", "midday": "12", "midnight": "0", "mitternacht": "0"}
_OFFSET_MINUTES = {"half": 30, "quarter": 15, "viertel": 15}
_PART_MINUTES = {"halb ": -30, "dreiviertel ": -15, "viertel ": -45, "half ": 30}
_DAY_MINUTES = 24 * 60

_MONTH_NUMBERS = {name: number for names in MONTHS.values() for number, name in enumerate(names, 1)}
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_DAY, _YEAR = r"(?P<day>0?[1-9]|[12]\d|3[01])", r"(?: ,)?(?: of)? (?P<year>[12]\d{3})"
_ON = r"(?:(?:on|am|the|de[mnr]) )*"
_DATES = {
    rf"{_ON}{_DAY}(?:th)? (?:of )?{_MONTH}(?:{_YEAR})?": True,
    rf"{_ON}{_MONTH} (?:the )?{_DAY}(?:th)?(?:{_YEAR})?": True,
    rf"{_ON}{_DAY}th (?P<month>0?[1-9]|1[0-2])th(?:{_YEAR})?": False,
    rf"{_MONTH}{_YEAR}": True,
}

_CURRENCY = r"(?:us )?(?P<currency>dollar|buck|euro|pound|quid|pfund|franken)s?"
_SAME_CURRENCY = {"buck": "dollar", "quid": "pound", "pfund": "pound"}
_CENTS = r"(?:cents?|pence|p)"
_MONEY = {
    rf"(?P<whole>\d+|a) {_CURRENCY}(?: and| und| ,)? (?P<cents>\d\d?) {_CENTS}": True,
    rf"(?P<whole>\d+|a) {_CURRENCY} (?P<cents>\d\d)": True,
    rf"(?P<whole>\d+(?:\.\d+)?|a) {_CURRENCY}": True,
    rf"(?P<cents>\d+) {_CENTS}": True,
    r"(?P<whole>\d+)[ .](?P<cents>\d\d)(?= [,.] )": False,
}

_FEWEST_DIGITS = 3  # "6 8" is no way to say 68
_REPEATS = {"double": 2, "triple": 3, "doppel": 2, "zweimal": 2, "dreimal": 3}
_ZEROS = ("oh", "o")


def _scan(
    words: Sequence[str], forms: dict[str, bool], make: Callable[[Groups], Quantity]
) -> Iterator[Reading]:
    """Yield a reading for each match of each form, and blank out its words for the later forms."""
    left = list(words)
    for form, certain in forms.items():
        text = f" {' '.join(left)} "
        for match in re.finditer(rf" (?:{form})(?= )", text):
            start = text.count(" ", 0, match.start())
            n_words = match[0].count(" ")
            place = slice(start, start + n_words)
            left[place] = ["…"] * n_words
            groups = {name: found for name, found in match.groupdict().items() if found}
            yield Reading(place, make(groups), certain)


def _hours(said: Groups) -> list[int]:
    """Return the hours of the day that may be meant. What follows the time outranks its lead-in."""
    hour = int(said["hour"])
    if hour > 12 or hour == 0:
        return [hour]
    early, late = hour % 12, hour % 12 + 12
    halves = {"early": early, "late": late, "early_first": early, "late_first": late}
    for group, meant in halves.items():
        if group in said:
            return [meant]
    return [early] if said["hour"].startswith("0") else [early, late]


def _time(said: Groups) -> Time:
    offset = said.get("offset", "0")
    minutes = _OFFSET_MINUTES.get(offset) or int(offset)
    if said.get("way") in ("to", "till", "vor"):
        minutes = -minutes
    minutes += int(said.get("minute", 0)) + _PART_MINUTES.get(said.get("part", ""), 0)
    hours = [hour for hour in _hours(said) if hour <= 24]
    return Time(frozenset((60 * hour + minutes) % _DAY_MINUTES for hour in hours))


def _times(words: Sequence[str], language: str) -> Iterator[Reading]:
    text = f" {' '.join(_NAMED_HOURS.get(word, word) for word in words)} "
    text = re.sub(r" (?:good|guten) \w+", " … …", text)
    if language != "en":  # in German, "am" is "on the"
        text = re.sub(" am (?!abend|nachmittag|morgen|vormittag)", " … ", text)
    forms = {_BEFORE + form + _AFTER: certain for form, certain in _TIMES.items()}
    found = list(_scan(text.split(), forms, _time))
    yield from found
    taken = {index for one in found for index in range(one.place.start, one.place.stop)}
    for index, word in enumerate(words):
        if word in _NAMED_HOURS and index not in taken:
            time = Time(frozenset({60 * int(_NAMED_HOURS[word])}))
            yield Reading(slice(index, index + 1), time, certain=False)


def _date(said: Groups) -> Date:
    day, year = (int(said[name]) if name in said else None for name in ("day", "year"))
    return Date(day, _MONTH_NUMBERS.get(said["month"]) or int(said["month"]), year)


def _money(said: Groups) -> Money:
    whole = said.get("whole", "0")
    amount = (1 if whole == "a" else float(whole)) + int(said.get("cents", 0)) / 100
    currency = said.get("currency")
    if currency in _SAME_CURRENCY:
        currency = _SAME_CURRENCY[currency]
    return Money(round(amount, 4), currency)


def _digit_strings(words: Sequence[str]) -> Iterator[Reading]:
    """Yield each run of whole numbers as a string: within commas, within sentences, and across."""
    group = rf"(?:(?:{'|'.join(_REPEATS)}) )?(?:\d+|{'|'.join(_ZEROS)})"
    text = f" {' '.join(words)} "
    for breaks in ("", COMMA, COMMA + STOP):
        between = rf"(?: [{breaks}])? " if breaks else " "
        for match in re.finditer(rf" (?!oh? [,.]){group}(?:{between}{group})*(?= )", text):
            run = match[0].split()
            start = text.count(" ", 0, match.start())
            groups = [
                ("0" if word in _ZEROS else word) * _REPEATS.get(before, 1)
                for before, word in zip(["", *run], run, strict=False)
                if word.isdigit() or word in _ZEROS
            ]
            # Two numbers with punctuation between them are a list.
            punctuated = COMMA in run or STOP in run
            a_list = len(groups) == 2 and punctuated and min(map(len, groups)) != 2
            if len("".join(groups)) >= _FEWEST_DIGITS and not a_list:
                yield Reading(
                    slice(start, start + len(run)), Digits("".join(groups)), certain=False
                )


def readings(words: Sequence[str], language: str) -> list[Reading]:
    """Return all readings of quantities in the texts of tokens, which end with a `STOP`."""
    return [
        *_times(words, language),
        *_scan(words, _DATES, _date),
        *_scan(words, _MONEY, _money),
        *_digit_strings(words),
    ]
