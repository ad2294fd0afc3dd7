"""Hashing files, and writing and reading the ones that the prober stores."""

import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError

from prober.errors import InputError, warn


class Stored(BaseModel):
    """Base of all that is written as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


S = TypeVar("S", bound=Stored)


def cache_folder(name: str) -> Path:
    root = os.environ.get("PROBER_CACHE") or platformdirs.user_cache_dir("prober")
    folder = Path(root).expanduser() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write to, which then replaces `path`: readers see the old file or the whole new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those of `replacing` whose writer was killed."""
    for draft in folder.rglob(".draft-[0-9]*-*"):
        try:
            os.kill(int(draft.name.split("-")[1]), 0)
        except ProcessLookupError:
            draft.unlink(missing_ok=True)
        except (PermissionError, ValueError, OverflowError):
            continue


def keep_out_of_git(folder: Path) -> None:
    """In whatever repository it lies."""
    if not (folder / ".gitignore").exists():
        with replacing(folder / ".gitignore") as draft:
            draft.write_text("*\n")


def write_stored(path: Path, value: Stored) -> None:
    with replacing(path) as draft:
        draft.write_text(value.model_dump_json(indent=1) + "\n", encoding="utf-8")


def write_private(path: Path, text: str) -> None:
    """So that only this user can read it."""
    with replacing(path) as draft:
        draft.touch(0o600)
        draft.write_text(text, encoding="utf-8")


def set_aside(path: Path, suffix: str = ".damaged") -> Path:
    """Renames it, and replaces no file that was set aside before."""
    names = (path.with_name(f"{path.stem}{f' {count}' * (count > 1)}{suffix}") for count in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def read_before_replacing(path: Path, model: type[S]) -> S | None:
    """None if there is no such file. One that cannot be read is set aside, with a warning."""
    try:
        return read_stored(path, model, "") if path.exists() else None
    except InputError as error:
        warn(f"{str(error).strip()} It is kept as {set_aside(path).name}.")
        return None


def read_stored(path: Path, model: type[S], remedy: str) -> S:
    try:
        data = json.loads(path.read_bytes())
        version = data.get("schema_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > model.model_fields["schema_version"].default:
            raise InputError(f"{path}: written by a newer prober (format {version}). Upgrade the prober.")
        return model.model_validate(data)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "its top"
        raise InputError(f"{path}: damaged at {place}. {remedy}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read ({error}). {remedy}") from None
