"""Values as people type them: distances, decimal commas, letter case, one item for a list."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

_METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_SECONDS_PER = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DISTANCE = re.compile(r"(?P<number>\d+(?:[.,]\d*)?|[.,]\d+)\s*(?P<unit>m|cm|mm|ft|in)?")
_DURATION_PART = r"(\d{1,6}(?:[.,]\d+)?)\s*([dhms])(?:ays?|ours?|in(?:utes?)?|ec(?:onds?)?)?\s*"
MIN_DISTANCE_M = 0.01
MAX_DISTANCE_M = 30.0  # beyond any room: most likely centimetres typed without their unit


class Unquoted(str):
    """A text that stood in its file without quotes."""


def parse_decimal(text: str) -> float:
    """Reads a number with a decimal point or a decimal comma."""
    return float(text.replace(",", "."))


def parse_distance_m(text: object) -> float:
    """Reads a distance such as 2m, 1,5, 150cm or 6ft, to the millimetre. The default unit is m."""
    match = _DISTANCE.fullmatch(str(text).strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a distance. Write it like 2m, 150cm or 6ft.")
    metres = round(parse_decimal(match["number"]) * _METRES_PER[match["unit"] or "m"], 3)
    if not MIN_DISTANCE_M <= metres <= MAX_DISTANCE_M:
        raise ValueError(f"{text!r} is not between 1cm and {MAX_DISTANCE_M:g}m. Check the unit.")
    return metres


def distance_label(distance_m: float) -> str:
    return f"{distance_m:g}m"


def parse_duration_s(text: object) -> float:
    """Reads a text such as 90s, 30m, 30min, 5h or 1h30m. An int or float is in seconds."""
    if isinstance(text, int | float):
        return text
    typed = str(text).strip().lower()
    parts = []
    if re.fullmatch(f"(?:{_DURATION_PART})+", typed):
        parts = re.findall(_DURATION_PART, typed)
    seconds = sum(parse_decimal(number) * _SECONDS_PER[unit] for number, unit in parts)
    if not seconds:
        raise ValueError(f"{text!r} is not a length of time. Write it like 90s, 30min or 5h.")
    return float(seconds)


def _not_months(text: object) -> object:
    if found := re.match(r"[^h]*?([\d.,]+)\s*m(?![a-z])", str(text).lower()):
        raise ValueError(
            f"{text} may mean minutes or months. "
            f"Write {found[1]}min, or give months as days, like 30d for one."
        )
    return text


def duration_label(duration_s: float) -> str:
    """Returns a rounded duration in s, min, h or days, whichever reads best."""
    if duration_s < 100:
        return f"{duration_s:.0f} s"
    if duration_s < 100 * _SECONDS_PER["m"]:
        return f"{duration_s / _SECONDS_PER['m']:.0f} min"
    if duration_s >= 3 * _SECONDS_PER["d"]:
        return f"{duration_s / _SECONDS_PER['d']:.0f} days"
    return f"{duration_s / _SECONDS_PER['h']:.1f} h"


def is_http_url(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[^/\s]+\S*", text))


def _http_url(url: Any) -> str:
    if not (isinstance(url, str) and is_http_url(url)):
        raise ValueError("must be an address that begins with http:// or https://.")
    return url


def _has_words(text: str) -> str:
    if not any(character.isalnum() for character in text):
        raise ValueError(f"{text!r} holds no word or number. Write it as it is spoken.")
    return text


def _language(text: str) -> str:
    match = re.fullmatch(r"([a-z]{2,3})(?:[-_][a-z]{2})?", text)
    if not match:
        raise ValueError(f"{text!r} is not a language code. Write one like de or en.")
    return match[1]


def _command(value: Any) -> Any:
    is_list = isinstance(value, list | tuple)
    if not (is_list and all(isinstance(word, str) and word for word in value)):
        # The message does not repeat what was found, since that may be secret.
        raise ValueError("write it as a list, like [program, argument].")
    return value


def _number(value: Any) -> Any:
    """Takes a typographic minus, a decimal comma, and dB, dB SPL or dBFS after the number."""
    if not isinstance(value, str):
        return value
    without_unit = re.sub(r"(?i)\s*db(?: ?spl|fs)?\s*$", "", value.replace("−", "-"))
    # Three digits after a comma may be thousands, so those are left to be refused.
    return re.sub(r",(?=\d{1,2}$)", ".", without_unit)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _one_phrase(value: Any) -> Any:
    if isinstance(value, Unquoted) and re.search(r"\D,.|,\D", value):
        remedy = f'Write "{value}" in quotes for one, or else [{value}].'
        raise ValueError(f"this may be one phrase or several. {remedy}")
    return value


AnyCase = BeforeValidator(_lower)
OneOrMore = BeforeValidator(_listed)
Number = Annotated[float, BeforeValidator(_number)]
Metres = Annotated[float, BeforeValidator(parse_distance_m)]
Text = Annotated[str, StringConstraints(min_length=1)]
Words = Annotated[str, AfterValidator(_has_words)]
Duration = Annotated[float, BeforeValidator(parse_duration_s)]  # in seconds
Age = Annotated[Duration, BeforeValidator(_not_months)]  # so long that 1m might mean a month
Command = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_command)]
Url = Annotated[str, BeforeValidator(_http_url)]
Phrases = Annotated[tuple[Words, ...], OneOrMore, BeforeValidator(_one_phrase)]
Language = Annotated[str, AnyCase, AfterValidator(_language)]
