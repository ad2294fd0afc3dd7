"""Reads a user's audio file in blocks, whatever its format and length. Refuses what cannot be played."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from prober.audio.sound import Array, Sound
from prober.errors import InputError

SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".caf")
MAX_HELD_S = 600.0  # of a file that is read whole: five times the longest clip, for its silence
_BLOCK_S = 10
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write a WAV to a pipe put this or more into its header
_LEAST_DECODED = 0.9  # of the length that a compressed file declares, which may be an estimate
_DITHER = 1e-4  # three steps of 16-bit audio


def files_in(folder: Path) -> list[Path]:
    """The audio files in a folder and below it, without the hidden ones that macOS leaves."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    shown = sorted(path for path in found if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    if not shown:
        raise InputError(f"{folder}: holds no audio file. Put WAV, FLAC, MP3, Ogg or M4A files into it.")
    return shown


def _cut_off(path: Path) -> InputError:
    return InputError(f"{path}: is cut off or damaged. Copy or export it again.")


def _by_soundfile(path: Path, file: soundfile.SoundFile) -> Iterator[Sound]:
    sizes = re.search(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    if (sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE) or "lacks an end-of-stream" in file.extra_info:
        raise _cut_off(path)
    n_read = 0
    try:
        while len(block := file.read(_BLOCK_S * file.samplerate, dtype="float32", always_2d=True)):
            n_read += len(block)
            yield Sound(block.mean(axis=1), file.samplerate)
    except soundfile.SoundFileError:
        raise _cut_off(path) from None
    if n_read < _LEAST_DECODED * file.frames:
        raise _cut_off(path)


def _by_ffmpeg(path: Path) -> Iterator[Sound]:
    import av

    try:
        # Given a file and not its name, FFmpeg takes nothing in the name for a protocol.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": ""}) as container:
            stream, read_s = container.streams.audio[0], 0.0
            planar = av.AudioResampler("fltp", frame_size=_BLOCK_S * stream.rate)
            for decoded in container.decode(stream):
                read_s += decoded.samples / decoded.rate
                yield from (Sound(one.to_ndarray().mean(axis=0), one.rate) for one in planar.resample(decoded))
            yield from (Sound(one.to_ndarray().mean(axis=0), one.rate) for one in planar.resample(None))
            if read_s < _LEAST_DECODED * float((stream.duration or 0) * (stream.time_base or 0)):
                raise _cut_off(path)
    except (av.FFmpegError, IndexError, OSError, ValueError):
        raise InputError(f"{path}: not readable as audio. Save it whole, as WAV, FLAC, MP3, Ogg or M4A.") from None


def _decoded(path: Path) -> Iterator[Sound]:
    try:
        file = soundfile.SoundFile(path)
    except soundfile.SoundFileError:
        yield from _by_ffmpeg(path)
    else:
        with file:
            yield from _by_soundfile(path, file)


def blocks(path: Path) -> Iterator[Sound]:
    """Mixed to one channel, and without the DC offset of the first block."""
    offset, swing = None, 0.0
    for block in _decoded(path):
        if not np.isfinite(block.samples).all():
            raise InputError(f"{path}: holds NaN or infinite samples. Export it again.")
        offset = block.samples.mean() if offset is None else offset
        swing = max(swing, float(np.ptp(block.samples)))
        yield Sound(block.samples - offset, block.rate_hz)
    if swing < _DITHER:
        raise InputError(f"{path}: is silent. Record or export it again.")


def read_mono(path: Path) -> Sound:
    held: list[Array] = []
    for block in blocks(path):
        held.append(block.samples)
        if sum(map(len, held)) > MAX_HELD_S * block.rate_hz:
            raise InputError(f"{path}: longer than {MAX_HELD_S / 60:g} minutes. Cut it shorter.")
    whole = np.concatenate(held)
    return Sound(whole - whole.mean(), block.rate_hz)
