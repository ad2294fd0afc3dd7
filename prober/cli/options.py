"""Options that several commands share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

DEFAULT_SUITE = "room-checklist-en"

F = TypeVar("F", bound=Callable[..., Any])


def parse_distance(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    from prober.config.values import parse_distance_m

    try:
        return parse_distance_m(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def site(command: F) -> F:
    room = click.option("--room", required=True, metavar="NAME", help="A file of rooms/, such as reflective.")
    distance = click.option(
        "--distance",
        "distance_m",
        required=True,
        callback=parse_distance,
        metavar="2m",
        help="From the loudspeaker to the subject.",
    )
    return room(distance(command))


suite = click.option("--suite", default=DEFAULT_SUITE, show_default=True, metavar="NAME", help="A file of cases/.")
simulate = click.option("--simulate", is_flag=True, help="Use a simulated room and subject. Plays no sound.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")


class _Decibels(click.ParamType[float]):
    name = "dB"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        match = re.fullmatch(r"(\d+(?:[.,]\d*)?)\s*(?:db.*)?", str(value).strip().lower())
        if not (match and 30 <= (level := float(match[1].replace(",", "."))) <= 130):
            self.fail(f"{value!r} is not a sound level from 30 to 130 dB.", param, ctx)
        return level


DECIBELS = _Decibels()
