"""Values as people type them: distances, decimal commas, letter case, one item in place of a list."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

_METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_SECONDS_PER = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
MIN_DISTANCE_M = 0.01
MAX_DISTANCE_M = 30.0  # beyond any room: most likely centimetres typed without their unit


class Unquoted(str):
    """A text that stood in its file without quotes."""


def parse_distance_m(text: object) -> float:
    match = re.fullmatch(r"(\d+(?:[.,]\d*)?|[.,]\d+)\s*(m|cm|mm|ft|in)?", str(text).strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a distance. Write it like 2m, 150cm or 6ft.")
    metres = round(float(match[1].replace(",", ".")) * _METRES_PER[match[2] or "m"], 3)
    if not MIN_DISTANCE_M <= metres <= MAX_DISTANCE_M:
        raise ValueError(f"{text!r} is not between 1cm and {MAX_DISTANCE_M:g}m. Check the unit.")
    return metres


def distance_label(distance_m: float) -> str:
    return f"{distance_m:g}m"


def parse_duration_s(text: object) -> float:
    """From a text such as 90s, 30m, 30min, 5h or 1h30m. A number is taken for seconds."""
    if isinstance(text, int | float):
        return text
    part = r"(\d{1,6}(?:[.,]\d+)?)\s*([dhms])(?:ays?|ours?|in(?:utes?)?|ec(?:onds?)?)?\s*"
    typed = str(text).strip().lower()
    parts = re.findall(part, typed) if re.fullmatch(f"(?:{part})+", typed) else []
    if not (seconds := sum(float(number.replace(",", ".")) * _SECONDS_PER[unit] for number, unit in parts)):
        raise ValueError(f"{text!r} is not a length of time. Write it like 90s, 30min or 5h.")
    return float(seconds)


def _not_months(text: object) -> object:
    if found := re.match(r"[^h]*?([\d.,]+)\s*m(?![a-z])", str(text).lower()):
        raise ValueError(
            f"{text} may mean minutes or months. Write {found[1]}min, or give months as days, like 30d for one."
        )
    return text


def duration_label(duration_s: float) -> str:
    if duration_s < 100:
        return f"{duration_s:.0f} s"
    if duration_s >= 3 * _SECONDS_PER["d"]:
        return f"{duration_s / _SECONDS_PER['d']:.0f} days"
    return f"{duration_s / 60:.0f} min" if duration_s < 6000 else f"{duration_s / 3600:.1f} h"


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
    if not (match := re.fullmatch(r"([a-z]{2,3})(?:[-_][a-z]{2})?", text)):
        raise ValueError(f"{text!r} is not a language code. Write one like de or en.")
    return match[1]


def _command(value: Any) -> Any:
    if not isinstance(value, list | tuple) or not all(isinstance(word, str) and word for word in value):
        raise ValueError("write it as a list, like [program, argument].")  # and not what was found: it may be secret
    return value


def _number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Three digits after a comma may be thousands, so those are left to be refused.
    return re.sub(r",(?=\d{1,2}$)", ".", re.sub(r"(?i)\s*db(?: ?spl|fs)?\s*$", "", value.replace("−", "-")))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _one_phrase(value: Any) -> Any:
    if isinstance(value, Unquoted) and re.search(r"\D,.|,\D", value):
        raise ValueError(f'this may be one phrase or several. Write "{value}" in quotes for one, or else [{value}].')
    return value


AnyCase = BeforeValidator(_lower)
OneOrMore = BeforeValidator(_listed)
Number = Annotated[float, BeforeValidator(_number)]
Metres = Annotated[float, BeforeValidator(parse_distance_m)]
Text = Annotated[str, StringConstraints(min_length=1)]
Words = Annotated[str, AfterValidator(_has_words)]
Duration = Annotated[float, BeforeValidator(parse_duration_s)]
Age = Annotated[Duration, BeforeValidator(_not_months)]
Command = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_command)]
Url = Annotated[str, BeforeValidator(_http_url)]
Phrases = Annotated[tuple[Words, ...], OneOrMore, BeforeValidator(_one_phrase)]
Language = Annotated[str, AnyCase, AfterValidator(_language)]
