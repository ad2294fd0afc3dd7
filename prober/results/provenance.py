"""What a record says about the software that made it."""

import importlib.metadata
import platform
from pathlib import Path

from prober import __version__
from prober.files import sha256
from prober.measure import silero
from prober.results.record import ModelVersion

_LIBRARIES = (
    "numpy",
    "scipy",
    "soxr",
    "sounddevice",
    "faster-whisper",
    "ctranslate2",
    "onnxruntime",
)


def versions() -> dict[str, str]:
    """Return the versions of the prober, Python, the system and the libraries that measure."""
    own = {
        "prober": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
    }
    return own | {name: importlib.metadata.version(name) for name in _LIBRARIES}


def models(transcriber_name: str, weights: Path) -> dict[str, ModelVersion]:
    """Name and hash the models that a run uses. `weights` is the transcriber's file."""
    detector = silero.model_file()
    return {
        "transcriber": ModelVersion(name=Path(transcriber_name).name, sha256=sha256(weights)),
        "speech_detector": ModelVersion(name=detector.name, sha256=sha256(detector)),
    }
