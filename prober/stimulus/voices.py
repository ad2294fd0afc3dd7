"""Speech from text. Each text is spoken once per voice, then kept in the user's cache."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from prober import hub
from prober.config.sounds import ESPEAK_PREFIX
from prober.errors import InputError
from prober.files import cache_folder, replacing

PIPER_REPOSITORY = "rhasspy/piper-voices"
_DEADLINE_S = 600


def default_voice(language: str) -> str:
    return "en_US-john-medium" if language == "en" else f"{ESPEAK_PREFIX}{language}"


def speak(texts: Iterable[str], voice: str) -> dict[str, Path]:
    """A WAV file for each text. `voice` is a Piper voice's name, or `espeak:` and an espeak-ng voice."""
    folder = cache_folder("speech")
    files = {text: folder / f"{hashlib.sha256(f'{voice}|{text}'.encode()).hexdigest()}.wav" for text in texts}
    missing = [text for text, path in files.items() if not path.exists()]
    if missing:
        lines = [" ".join(text.split()) for text in missing]
        with tempfile.TemporaryDirectory() as scratch:
            engine = _espeak if voice.startswith(ESPEAK_PREFIX) else _piper
            for text, made in zip(missing, engine(lines, voice, Path(scratch)), strict=True):
                with replacing(files[text]) as draft:
                    shutil.copyfile(made, draft)
    return files


def _piper_model(voice: str) -> Path:
    locale, speaker, quality = voice.split("-")
    language = locale.partition("_")[0]
    name = f"{language}/{locale}/{speaker}/{quality}/{voice}.onnx"
    hub.fetch(PIPER_REPOSITORY, f"{name}.json")
    return hub.fetch(PIPER_REPOSITORY, name)


def make_ready(voice: str) -> None:
    """So that it can speak any text later, without a network."""
    if voice.startswith(ESPEAK_PREFIX):
        _espeak([], voice, Path())
    else:
        _piper_model(voice)


def _piper(lines: list[str], voice: str, folder: Path) -> list[Path]:
    # Piper has no seed. Without its noise, a text sounds the same on every machine.
    options = ["--noise-scale=0", "--noise-w-scale=0", "--sentence-silence=0.25", f"--output-dir={folder}"]
    _run([sys.executable, "-m", "piper", f"--model={_piper_model(voice)}", *options], "\n".join(lines), voice)
    return sorted(folder.glob("*.wav"), key=lambda path: int(path.stem))  # named by a rising clock


def _espeak(lines: list[str], voice: str, folder: Path) -> list[Path]:
    if not shutil.which("espeak-ng"):
        raise InputError(
            f"The voice '{voice}' needs espeak-ng. Install it (`sudo apt install espeak-ng` or "
            "`brew install espeak-ng`), or give the clip a Piper 'voice' or a 'file'."
        )
    files = [folder / f"{index}.wav" for index in range(len(lines))]
    for line, path in zip(lines, files, strict=True):
        _run(["espeak-ng", "-v", voice.removeprefix(ESPEAK_PREFIX), "-s", "150", "-w", str(path)], line, voice)
    return files


def _run(command: list[str], text: str, voice: str) -> None:
    try:
        subprocess.run(command, input=text.encode(), capture_output=True, check=True, timeout=_DEADLINE_S)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = (error.stderr or b"").decode(errors="replace").strip().splitlines() or ["no answer"]
        raise InputError(f"The voice '{voice}' failed ({said[-1]}). Choose another voice.") from None
