"""Writes the two references that come from the code: commands.md and record.md. Run `make docs`."""

import inspect
import re
from collections.abc import Iterator
from datetime import datetime
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
from pydantic import BaseModel

from prober.cli import cli
from prober.outcomes import Category, Reason
from prober.results.record import RunRecord

COMMANDS_HEAD = """\
# Commands

`make docs` writes this page from the code. `prober COMMAND --help` prints the same. A run is named
by its id, by its folder, or as `latest`.
"""
RECORD_HEAD = """\
# The record

`make docs` writes this page from the code. It has every field of `results/RUN/run.json`, which is
also what `prober run --json` prints. What was not measured is `null`. Later releases may add fields
and values. [What the figures mean](figures.md) has the methods and their limits.
"""
CATEGORIES = {
    Category.SUBJECT: "The subject failed",
    Category.UNDECIDED: "A listener has to decide",
    Category.NOT_SHOWN: "The step could show nothing, though nothing is broken",
    Category.SETUP: "The setup blocked the step",
    Category.RIG: "The rig blocked it",
}
PLAIN_TYPES = {
    str: "text",
    Path: "text",
    int: "number",
    float: "number",
    bool: "boolean",
    datetime: "time",
    Any: "anything",
}


def command_sections(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from command_sections(click.Context(inner, context, name))


def commands_page() -> str:
    context = click.Context(cli, info_name="prober", terminal_width=100, **cli.context_settings)
    context.meta["help_all"] = True
    return "\n".join([COMMANDS_HEAD, *command_sections(context)])


def type_text(annotation: Any, met: list[type[BaseModel]]) -> str:
    """Names a type as a reader of JSON knows it, and adds to `met` the objects that it holds."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_text(arguments[0], met)
    if origin in (Union, UnionType):
        return " or ".join(type_text(one, met) for one in arguments if one is not NoneType)
    if origin in (list, tuple):
        return f"list of {type_text(arguments[0], met)}"
    if origin is dict:
        return f"map to {type_text(arguments[1], met)}"
    if origin is Literal:
        return ", ".join(f"`{one}`" for one in arguments)
    if annotation in PLAIN_TYPES:
        return PLAIN_TYPES[annotation]
    if annotation is not Reason and issubclass(annotation, Enum):
        return ", ".join(f"`{one.value}`" for one in annotation)
    if annotation is not Reason and annotation not in met:
        met.append(annotation)
    return f"[{annotation.__name__}](#{annotation.__name__.lower()})"


def meanings(model: type[BaseModel]) -> Iterator[tuple[list[str], str]]:
    """Yields the names and the text of each entry under "Attributes", of the bases first."""
    for base in reversed(model.__mro__):
        if base.__module__.startswith("prober."):
            section = inspect.cleandoc(base.__doc__ or "").partition("Attributes:\n")[2]
            for entry in re.sub(r"\n {8}", " ", section).splitlines():
                names, _, text = entry.strip().partition(": ")
                yield names.split(", "), text
    for name, field in model.model_computed_fields.items():
        yield [name], field.description


def object_section(model: type[BaseModel], met: list[type[BaseModel]]) -> str:
    """Raises if a field has no meaning, or a meaning no field."""
    types = {name: field.annotation for name, field in model.model_fields.items()}
    for name, field in model.model_computed_fields.items():
        types[name] = get_type_hints(field.wrapped_property.fget)["return"]
    lines = [f"## {model.__name__}\n", f"{model.__doc__.splitlines()[0]}\n"]
    lines += ["| Field | Type | Meaning |", "|---|---|---|"]
    for names, text in meanings(model):
        by_type = {}
        for name in names:
            by_type.setdefault(type_text(types.pop(name), met), []).append(f"`{name}`")
        lines += [f"| {', '.join(alike)} | {kind} | {text} |" for kind, alike in by_type.items()]
    if types:
        raise ValueError(f"Describe {', '.join(types)} in the docstring of {model.__name__}.")
    return "\n".join(lines) + "\n"


def reason_section() -> str:
    lines = ["## Reason\n", "| Means | `reason` |", "|---|---|"]
    for category in Category:
        names = [f"`{reason}`" for reason in Reason if reason.category is category]
        lines.append(f"| {CATEGORIES[category]} | {', '.join(names)} |")
    return "\n".join(lines) + "\n"


def record_page() -> str:
    met, sections = [RunRecord], []
    while len(sections) < len(met):
        sections.append(object_section(met[len(sections)], met))
    return "\n".join([RECORD_HEAD, *sections, reason_section()])


PAGES = {"commands.md": commands_page, "record.md": record_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
