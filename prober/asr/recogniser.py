"""What the prober asks of a speech recogniser."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from prober.audio.sound import Array
from prober.errors import InputError


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float | None = None  # the geometric mean of its tokens' probabilities
    language: str | None = None  # as heard, if that was asked for and is sure
    invented: bool = False  # it is empty because all its words were such as a recogniser writes for noise


class Transcriber(Protocol):
    def __call__(self, speech: Array, language: str | None, detect_language: bool = False) -> Transcript:
        """The words in mono speech at 16 kHz and at any level. Without a `language`, it is detected."""


@runtime_checkable
class Recogniser(Protocol):
    """A module of this package, which `recogniser` in prober.yaml names."""

    def find_weights(self, model: str, home: Path, announce_download: Callable[[str], None] | None) -> Path:
        """The file that a record identifies the model by. It may be downloaded only if that can be announced."""

    def knows_language(self, language: str, model: str) -> bool: ...

    def load(self, weights: Path) -> Transcriber:
        """Called once, in the process that transcribes."""


def named(name: str) -> Recogniser:
    path = f"{__package__}.{name}"
    module = importlib.import_module(path) if importlib.util.find_spec(path) else None
    if not isinstance(module, Recogniser):
        raise InputError(f"prober.yaml: there is no recogniser '{name}'. Remove `recogniser`, or write whisper.")
    return module
