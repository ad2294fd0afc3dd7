"""Finds a Whisper model on this machine, or fetches it."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from prober.errors import InputError
from prober.files import cache_folder

_NEEDED_FILES = ("model.bin", "config.json", "tokenizer.json")
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
# The names to which faster-whisper gives another meaning than OpenAI's repositories do.
_ORIGINALS = {"large": "large-v3", "large-v1": "large", "turbo": "large-v3-turbo"}
_REMEDY = "Or set whisper_model in prober.yaml to a model's folder."


def local_model(name: str, home: Path) -> Path | None:
    """The folder of a faster-whisper model that is given as a folder, or as a name and was fetched before."""
    import faster_whisper

    given = home / os.path.expanduser(name)  # noqa: PTH111
    if given.is_dir():
        if missing := [file for file in _NEEDED_FILES if not (given / file).is_file()]:
            raise InputError(f"{given}: lacks {missing[0]}. Set whisper_model to a faster-whisper folder.")
        return given
    if _converted(name).is_dir():
        return _converted(name)
    try:
        return _if_complete(faster_whisper.download_model(name, local_files_only=True))
    except (OSError, ValueError):  # not in the cache, or no name of a ready-made model
        return None


def fetched_model(name: str, announce: Callable[[str], None]) -> Path:
    """The ready-made model. Only where there is none to be had are its original weights converted."""
    import faster_whisper

    announce(f"Downloading Whisper '{name}'. This happens once.")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        ready_made = _if_complete(faster_whisper.download_model(name))
    except Exception as error:  # the hub's client raises its own, its HTTP library's, and OSError
        if not _is_refusal(error):
            message = f"Whisper '{name}' cannot be downloaded ({type(error).__name__})."
            raise InputError(f"{message} Run `prober models` once with internet. {_REMEDY}") from None
        ready_made = None
    return ready_made or _convert(name)


def original_repository(name: str) -> str:
    if "/" in name:
        return name
    return f"distil-whisper/{name}" if name.startswith("distil-") else f"openai/whisper-{_ORIGINALS.get(name, name)}"


def _is_refusal(error: BaseException) -> bool:
    """The name is unknown, or the hub answered and would not give the model. A lost connection is neither."""
    responses = (getattr(one, "response", None) for one in (error, error.__cause__))
    return type(error) is ValueError or any(getattr(one, "status_code", None) in _REFUSALS for one in responses)


def _if_complete(folder: str) -> Path | None:
    return Path(folder) if all(Path(folder, file).is_file() for file in _NEEDED_FILES) else None


def _converted(name: str) -> Path:
    return cache_folder("whisper") / _ORIGINALS.get(name, name).replace("/", "--")


def _convert(name: str) -> Path:
    from prober.asr.whisper_convert import convert

    converted = _converted(name)
    with tempfile.TemporaryDirectory(dir=converted.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        try:
            convert(original_repository(name), draft)
        except InputError as error:
            raise InputError(f"{error} {_REMEDY}") from None
        with contextlib.suppress(OSError):  # another prober was faster
            draft.rename(converted)
    return converted
