"""Reads a YAML file into a model, and says on which line it is wrong.

Every scalar is read as text and the model decides its type, so `no`, `22:00` and `007` stay as typed.
An item of a list with `for_each: {name: [values]}` is repeated, with each value in place of `$name`.
"""

import difflib
import itertools
import math
import os
import re
import typing
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import charset_normalizer
import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from prober.config.values import Unquoted
from prober.errors import AudioError, InputError, warn

# A suite of 1,000 steps is about 0.2 MB and 20,000 values, nested 6 deep.
MAX_BYTES = 5_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 20

# libyaml also takes a question mark in {text: How late is it?}, which the pure parser refuses.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FOR_EACH = "for_each"
_PLACEHOLDER = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_THREE_DECIMALS = re.compile(r"(?P<whole>-?[1-9]\d{0,2})[.,](?P<decimals>\d{3})(?P<unit>\D*)")
_WITH_DECIMALS = ("distances", "contains", "forbids")

Place = tuple[str | int, ...]


class Model(BaseModel):
    """Base of all that users write. A key that nothing acts on is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _has_one_reading(cls, value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Refuses 1.500 where the key takes both 1.5 and 1500. In 3.142 the dot is a decimal one, except for ms."""
        result = read(value)
        found = isinstance(value, str) and isinstance(result, int | float) and _THREE_DECIMALS.fullmatch(value)
        if not (found and (found["decimals"].endswith("0") or str(info.field_name).endswith("_ms"))):
            return result
        thousands = found["whole"] + found["decimals"] + found["unit"]
        try:
            read(thousands)
        except ValidationError:
            return result
        fraction = f"{found['whole']}.{found['decimals']}".rstrip("0").rstrip(".") + found["unit"]
        raise ValueError(f"{value} may mean thousands, {thousands}, or else {fraction}. Write the one that you mean.")


M = TypeVar("M", bound=Model)


class PlacedError(ValueError):
    """Raised by a model's validator to blame a value inside that model."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def suggest(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    more = ", ..." if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}." if names else "None is defined."


def _existing(what: str, is_one: Callable[[Path], bool], path: Path, info: ValidationInfo) -> Path:
    whole = Path((info.context or {}).get("folder", ""), os.path.expanduser(path))  # noqa: PTH111 (Path's raises for ~name)
    # macOS stores accents decomposed, and such names survive a copy to Linux.
    for form in (
        whole,
        Path(unicodedata.normalize("NFD", str(whole))),
        whole.parent / unicodedata.normalize("NFD", whole.name),
    ):
        if is_one(form):
            return form.absolute()
    beside = [one.name for one in whole.parent.glob("*") if is_one(one)]
    close = "".join(f" Did you mean '{name}'?" for name in difflib.get_close_matches(whole.name, beside, n=1))
    raise ValueError(f"there is no {what} {whole}.{close or ' Paths are absolute, or relative to this file.'}")


ExistingFile = Annotated[Path, AfterValidator(lambda path, info: _existing("file", Path.is_file, path, info))]
ExistingFolder = Annotated[Path, AfterValidator(lambda path, info: _existing("folder", Path.is_dir, path, info))]


def read_text(path: Path) -> str:
    """The text of a file as any common editor saves it."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 1_000_000} MB. Split it.")
    readings = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Not the library's best one: for a short text with a € in it, that may be Windows-1252 though it is valid UTF-8.
    if (found := min(readings, key=lambda one: not one.encoding.startswith("utf"), default=None)) is None:
        raise InputError(f"{path}: not readable as text. Save it as UTF-8.")
    if not found.encoding.startswith("utf"):
        warn(f"{path}: is not UTF-8, and was read as Windows-1252. If its umlauts come out wrong, save it as UTF-8.")
    return unicodedata.normalize("NFC", str(found)).replace("\N{NO-BREAK SPACE}", " ")


class _Document:
    def __init__(self, path: Path, sections: Collection[str] = ()) -> None:
        self._sections = sections
        self.path = path
        self.lines: dict[Place, int] = {(): 1}
        self.n_values = 0
        self._has_for_each = False

    def parse(self, only: str | None = None) -> Any:
        """`only` is a top-level key, whose lines are then read without the rest."""
        try:
            text = read_text(self.path)
            if only:
                text = "".join(re.findall(rf"(?m)^{only}:.*\n?(?:^[\s#].*\n?)*", text)[:1])
            self._has_for_each = _FOR_EACH in text
            self._check_depth(text)
            root = yaml.compose(text, Loader=_LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = "Indent with spaces, and put quotes around text that holds ': ', '#' or brackets."
            if "escape" in str(error.problem):
                remedy = "Put 'single quotes' around text that holds a backslash."
            elif error.context_mark and re.search("quoted|flow", str(error.context)):
                line, remedy = error.context_mark.line + 1, f"Close the quote or bracket that opens here. {remedy}"
            raise self.error(line, f"not valid YAML ({error.problem}). {remedy}") from None
        except yaml.YAMLError:
            raise InputError(f"{self.path}: not readable as YAML. Save it as plain UTF-8 text.") from None
        return (root and self._value(root, (), {})) or {}

    def _check_depth(self, text: str) -> None:
        """Before composing, which recurses in C."""
        depth = 0
        for event in yaml.parse(text, Loader=_LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise self.error(
                    event.start_mark.line + 1 if event.start_mark else 1, "too deeply nested. Check the brackets."
                )

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def line_of(self, place: Place) -> int:
        return next(self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines)

    def _value(self, node: yaml.Node, place: Place, names: dict[str, str]) -> Any:
        line = self.lines.setdefault(place, node.start_mark.line + 1)
        self.n_values += 1
        if self.n_values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise self.error(line, "too large or too deeply nested. Use fewer aliases, or split the file.")
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node.value, place)
            items = ((item, names | own) for item in node.value for own in self._repeats(item, place, names))
            return [self._value(item, (*place, index), own) for index, (item, own) in enumerate(items)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, names)
        unquoted = isinstance(node, yaml.ScalarNode) and not node.style
        text = _PLACEHOLDER.sub(lambda found: self._filled_in(found, names, line), node.value)
        if len(text) > MAX_BYTES:
            raise self.error(line, "too large. Use fewer names in 'for_each'.")
        if not unquoted:
            return text
        return None if text in ("", "~", "null") else Unquoted(text) if "," in node.value else text

    def _filled_in(self, placeholder: re.Match[str], names: dict[str, str], line: int) -> str:
        typed, name = placeholder[0], placeholder[1] or placeholder[2]
        if name in names:
            return names[name]
        if placeholder[2] and (begun := max(filter(name.startswith, names), key=len, default=None)):
            rest = name.removeprefix(begun)
            warn(
                f"{self.path}, line {line}: 'for_each' has no '{name}', so {typed} is read as ${begun} and '{rest}'. "
                f"Write ${{{begun}}}{rest} if that is meant."
            )
            return names[begun] + rest
        if self._has_for_each and not name[0].isdigit():
            warn(
                f"{self.path}, line {line}: no 'for_each' has '{name}' here, so {typed} stays as text. Check the name."
            )
        return typed

    def _check_commas(self, items: list[yaml.Node], place: Place) -> None:
        """YAML reads [2,5m] as two values. Where the comma may be a decimal one, that is refused."""
        pairs = list(itertools.pairwise(items))
        tight = [
            (one, other)
            for one, other in pairs
            if (one.end_mark.line, one.end_mark.column + 1) == (other.start_mark.line, other.start_mark.column)
        ]
        if len(tight) < len(pairs) or (place and place[-1] in _WITH_DECIMALS):
            for one, other in tight:
                plain = all(isinstance(item, yaml.ScalarNode) and not item.style for item in (one, other))
                if plain and re.search(r"\d,\d", both := f"{one.value},{other.value}"):
                    message = f"{both} would be two values. Put quotes around it, or a space after the comma."
                    raise self.error(one.start_mark.line + 1, message)

    def _repeats(self, item: yaml.Node, place: Place, names: dict[str, str]) -> Iterator[dict[str, str]]:
        """The values of each repetition of a list's item."""
        found = [value for key, value in item.value if key.value == _FOR_EACH] if item.id == "mapping" else []  # type: ignore[attr-defined]
        lists = self._value(found[0], (*place, _FOR_EACH), names) if found else {}
        if not isinstance(lists, dict) or not all(
            re.fullmatch(r"\w+", name)
            and values
            and isinstance(values, list)
            and all(isinstance(x, str) for x in values)
            for name, values in lists.items()
        ):
            raise self.error(found[0].start_mark.line + 1, "write it like `for_each: {snr: [20, 12]}`, and use $snr.")
        return (dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values()))

    def _mapping(self, node: yaml.MappingNode, place: Place, names: dict[str, str]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        in_a_list = bool(place) and isinstance(place[-1], int)
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(line, "a key must be a plain word. Put quotes around text with brackets.")
            if key.value in own:
                raise self.error(line, f"'{key.value}' is given twice. Remove one.")
            self.lines[(*place, key.value)] = line
            # The values of a list item's `for_each` were read once, for all its repetitions.
            is_read = key.value == _FOR_EACH and in_a_list
            own[key.value] = {} if is_read else self._value(value, (*place, key.value), names)
        repeated = _FOR_EACH in own and in_a_list
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict) or (_FOR_EACH in other and not repeated):
                message = "'<<' takes `key: value` pairs, and no 'for_each' of theirs. Write that beside it."
                raise self.error(self.lines[(*place, "<<")], message)
            own = other | own
        if repeated:
            del own[_FOR_EACH]
        # A section with nothing but comments in it keeps its defaults.
        return {key: value for key, value in own.items() if value is not None or key not in self._sections}


def _keys_at(model: Any, place: Place) -> list[str]:
    """The keys allowed in the mapping at `place`."""
    if isinstance(model, type) and issubclass(model, BaseModel):
        if not place:
            return list(model.model_fields)
        return _keys_at(model.model_fields[str(place[0])].annotation, place[1:])
    rest = place[1:] if typing.get_origin(model) in (dict, list, tuple) else place
    return [key for inner in typing.get_args(model) for key in _keys_at(inner, rest)]


def _explain(model: type[Model], problem: Any) -> tuple[Place, str]:
    place: Place = problem["loc"]
    cause = problem.get("ctx", {}).get("error")
    if problem["type"] == "extra_forbidden":
        if problem["input"] is None:
            return place, f"unknown key '{place[-1]}'. Remove it, or put quotes around text that holds a comma."
        return place, f"unknown key '{place[-1]}'. {suggest(str(place[-1]), _keys_at(model, place[:-1]))}"
    if problem["type"] == "missing":
        return place, f"'{place[-1]}' is missing. Add it."
    if isinstance(cause, PlacedError):
        return (*place, *cause.place), str(cause)
    key = next((part for part in reversed(place) if isinstance(part, str) and part != "[key]"), "the file")
    if cause is not None:
        return place, f"{key}: {cause}"
    if problem["type"] in ("model_type", "dict_type"):
        return place, f"{key}: write this as `key: value` pairs."
    if problem["type"] == "too_short":
        return place, f"{key}: is empty. Add at least one entry."
    given = problem["input"]
    found = "it is empty" if given is None else f"found {str(given)[:60]!r}"
    return place, f"{key}: {problem['msg'].removeprefix('Input ').replace('tuple', 'list')}; {found}."


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """An audio file's fault gets the line of `path` that names that file, or its folder."""
    try:
        yield
    except AudioError as error:
        lines = [line.partition(" #")[0] for line in read_text(path).split("\n")]
        parts = Path(unicodedata.normalize("NFC", error.path)).parts[-3:]
        for name in ("/".join(parts), "/".join(parts[1:]), *reversed(parts)):
            for number, line in enumerate(lines, 1):
                if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", line) and not line.lstrip().startswith("#"):
                    raise InputError(f"{path}, line {number}: {error}") from None
        raise


def top_level_keys(path: Path) -> set[str]:
    data = _Document(path).parse()
    return set(data) if isinstance(data, dict) else set()


def error_at(path: Path, place: Place, message: str) -> InputError:
    """For a mistake that shows only beside other files."""
    (document := _Document(path)).parse()
    return document.error(document.line_of(place), message)


def _sections(model: type[Model]) -> Iterator[str]:
    """The keys, outside of lists, that hold other keys or a list."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, Model):
            yield from (name, *_sections(type(field.default)))
        elif field.default_factory or field.default == ():
            yield name


def load(path: Path, model: type[M], only: str | None = None) -> M:
    """With `only`, just that top-level key is read, whatever mistakes the others have."""
    document = _Document(path, set(_sections(model)))
    try:
        return model.model_validate(document.parse(only), context={"folder": path.parent})
    except ValidationError as error:
        # A misspelt key also leaves the right one missing. The misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        place, message = _explain(model, first)
        raise document.error(document.line_of(place), message) from None
