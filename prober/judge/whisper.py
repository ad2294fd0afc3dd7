"""Finding a Whisper model, and transcribing with it."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from prober.audio.sound import Array
from prober.errors import InputError
from prober.files import cache_folder

_SURE_OF_LANGUAGE = 0.8
_NEEDED_FILES = ("model.bin", "config.json", "tokenizer.json")


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float | None = None  # the geometric mean of its tokens' probabilities
    language: str | None = None  # as heard, if that was asked for and is sure


class Transcriber(Protocol):
    def __call__(self, speech: Array, language: str | None, detect_language: bool = False) -> Transcript: ...


def local_model(name: str, home: Path) -> Path | None:
    """The folder of a faster-whisper model that is given as a folder, or as a name and was fetched before."""
    given = home / os.path.expanduser(name)  # noqa: PTH111
    if given.is_dir():
        if missing := [file for file in _NEEDED_FILES if not (given / file).is_file()]:
            raise InputError(f"{given}: lacks {missing[0]}. Set whisper_model to a faster-whisper folder.")
        return given
    return _converted(name) if _converted(name).is_dir() else _ready_made(name, download=False)


def _converted(name: str) -> Path:
    return cache_folder("whisper") / name.replace("/", "--")


def find_model(name: str, home: Path, say: Callable[[str], None]) -> Path:
    """As `local_model`, but downloads on first use."""
    if local := local_model(name, home):
        return local
    converted = _converted(name)
    say(f"Downloading Whisper '{name}'. This happens once.")
    if downloaded := _ready_made(name, download=True):
        return downloaded

    from prober.judge.whisper_convert import convert

    with tempfile.TemporaryDirectory(dir=converted.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        try:
            convert(name if "/" in name else f"openai/whisper-{name}", draft)
        except InputError as error:
            raise InputError(f"{error} Or set whisper_model in prober.yaml to a model's folder.") from None
        with contextlib.suppress(OSError):  # another prober was faster
            draft.rename(converted)
    return converted


def _ready_made(name: str, download: bool) -> Path | None:
    import faster_whisper

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        folder = Path(faster_whisper.download_model(name, local_files_only=not download))
    except Exception:  # whatever kept it from us, converting the original is the next thing to try
        return None
    return folder if all((folder / file).is_file() for file in _NEEDED_FILES) else None


def knows_language(language: str) -> bool:
    from faster_whisper.tokenizer import _LANGUAGE_CODES

    return language in _LANGUAGE_CODES


class Whisper:
    def __init__(self, folder: Path) -> None:
        from faster_whisper import WhisperModel

        n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        try:
            self._model = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=min(n_cores, 4))
        except Exception as error:  # its runtime raises whatever the damage leads to
            raise InputError(f"{folder}: Whisper cannot be loaded ({error}). Delete it to fetch it again.") from None

    def __call__(self, speech: Array, language: str | None, detect_language: bool = False) -> Transcript:
        """The words in 16 kHz speech. Give it nothing else: Whisper invents subtitles for noise.

        Without a `language`, it is detected.
        """
        samples = (0.5 * speech / np.abs(speech).max()).astype(np.float32)
        # Told a language, Whisper translates into it, so the words do not show which one was spoken.
        spoken, sureness, _ = self._model.detect_language(samples) if detect_language else (None, 0, None)
        found, _ = self._model.transcribe(
            samples,
            language=language,
            temperature=0,  # the same audio must give the same words
            condition_on_previous_text=False,
            without_timestamps=len(speech) < self._model.feature_extractor.n_samples,
        )
        segments = list(found)
        text = " ".join(segment.text.strip() for segment in segments).strip()
        weights = [len(segment.tokens) + 1 for segment in segments]
        confidence = float(np.exp(np.average([one.avg_logprob for one in segments], weights=weights))) if text else None
        return Transcript(text, confidence, spoken if sureness >= _SURE_OF_LANGUAGE else None)
