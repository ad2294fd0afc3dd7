"""The base of the models that users write in YAML, and the types of the paths in them."""

import difflib
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

_THREE_DECIMALS = re.compile(r"(?P<whole>-?[1-9]\d{0,2})[.,](?P<decimals>\d{3})(?P<unit>\D*)")

Place = tuple[str | int, ...]  # the keys and list indices that lead to a value


class Model(BaseModel):
    """Base of all that users write. A key that nothing acts on is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _has_one_reading(
        cls, value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        """Refuses 1.500 where the key takes both 1.5 and 1500.

        Where the last digit is not 0, as in 3.142, the dot is a decimal one, except in a key in ms.
        """
        result = read(value)
        if not (isinstance(value, str) and isinstance(result, int | float)):
            return result
        match = _THREE_DECIMALS.fullmatch(value)
        if not match:
            return result
        whole, decimals, unit = match.groups()
        if not (decimals.endswith("0") or str(info.field_name).endswith("_ms")):
            return result
        thousands = whole + decimals + unit
        try:
            read(thousands)
        except ValidationError:
            return result
        fraction = f"{whole}.{decimals}".rstrip("0").rstrip(".") + unit
        raise ValueError(
            f"{value} may mean thousands, {thousands}, or else {fraction}. "
            "Write the one that you mean."
        )


class PlacedError(ValueError):
    """Raised by a model's validator to blame the value at `place` inside that model."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def path_from(folder: Path, typed: Path | str) -> Path:
    """Returns the path that is meant where a file in `folder` names `typed`."""
    return Path(folder, os.path.expanduser(typed))  # noqa: PTH111 (Path's raises for ~name)


def _existing(what: str, is_one: Callable[[Path], bool], typed: Path, info: ValidationInfo) -> Path:
    path = _from_this_file(typed, info)
    # macOS stores accents decomposed, and such names survive a copy to Linux.
    all_decomposed = Path(unicodedata.normalize("NFD", str(path)))
    name_decomposed = path.parent / unicodedata.normalize("NFD", path.name)
    for form in (path, all_decomposed, name_decomposed):
        if is_one(form):
            return form
    neighbours = [one.name for one in path.parent.glob("*") if is_one(one)]
    hint = "Paths are absolute, or relative to this file."
    if close := difflib.get_close_matches(path.name, neighbours, n=1):
        hint = f"Did you mean '{close[0]}'?"
    raise ValueError(f"there is no {what} {path}. {hint}")


def _existing_file(typed: Path, info: ValidationInfo) -> Path:
    return _existing("file", Path.is_file, typed, info)


def _existing_folder(typed: Path, info: ValidationInfo) -> Path:
    return _existing("folder", Path.is_dir, typed, info)


def _from_this_file(typed: Path, info: ValidationInfo) -> Path:
    return path_from((info.context or {}).get("folder", Path()), typed).absolute()


PathHere = Annotated[Path, AfterValidator(_from_this_file)]  # it need not exist yet
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
ExistingFolder = Annotated[Path, AfterValidator(_existing_folder)]
