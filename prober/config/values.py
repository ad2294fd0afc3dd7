"""Values as people type them: distances, decimal commas, letter case, one item in place of a list."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

_METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
MIN_DISTANCE_M = 0.01
MAX_DISTANCE_M = 30.0  # beyond any room: most likely centimetres typed without their unit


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


def _number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Three digits after a comma may be thousands, so those are left to be refused.
    return re.sub(r",(?=\d{1,2}$)", ".", value.replace("−", "-"))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
OneOrMore = BeforeValidator(_listed)
Number = Annotated[float, BeforeValidator(_number)]
Metres = Annotated[float, BeforeValidator(parse_distance_m)]
Text = Annotated[str, StringConstraints(min_length=1)]
