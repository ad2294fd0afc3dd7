"""Reads a user's audio file in blocks, whatever its format and length. Refuses what cannot be played."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy import ndimage

from prober.audio.sound import Array, Sound
from prober.errors import AudioError

SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".caf")
MAX_HELD_S = 600.0  # of a file that is read whole: five times the longest clip, for its silence
_BLOCK_S = 10
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write a WAV to a pipe put this or more into its header
_LEAST_DECODED = 0.9  # of the length that a compressed file declares, which may be an estimate
_AUDIBLE_OFFSET = 0.03  # of the RMS; a smaller step stays under a clip's support
_OFFSET_S = 0.04  # a mean over this long holds nothing that a loudspeaker plays
_DITHER = 1e-4  # three steps of 16-bit audio


def files_in(folder: Path) -> list[Path]:
    """The audio files in a folder and below it, without the hidden ones that macOS leaves."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    shown = sorted(path for path in found if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    if not shown:
        raise AudioError(folder, "holds no audio file. Put WAV, FLAC, MP3, Ogg or M4A files into it.")
    return shown


def _cut_off(path: Path) -> AudioError:
    return AudioError(path, "is cut off or damaged. Copy or export it again.")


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
            stream = container.streams.audio[0]
            declared = round(float((stream.duration or 0) * (stream.time_base or 0)) * stream.rate)
            planar, n_read = av.AudioResampler("fltp", frame_size=_BLOCK_S * stream.rate), 0
            for decoded in itertools.chain(container.decode(stream), [None]):
                for block in planar.resample(decoded):
                    # An MP4 file knows where its sound ends, and its last frame runs on past that.
                    n_left = declared - n_read if declared and "mp4" in container.format.name else None
                    samples, n_read = block.to_ndarray().mean(axis=0)[:n_left], n_read + block.samples
                    if n_left is None or n_left > 0:
                        yield Sound(samples, block.rate)
            if n_read < _LEAST_DECODED * declared:
                raise _cut_off(path)
    except (av.FFmpegError, IndexError, OSError, ValueError):
        raise AudioError(path, "not readable as audio. Save it whole, as WAV, FLAC, MP3, Ogg or M4A.") from None


def _decoded(path: Path) -> Iterator[Sound]:
    try:
        file = soundfile.SoundFile(path)
    except soundfile.SoundFileError:
        yield from _by_ffmpeg(path)
    else:
        with file:
            yield from _by_soundfile(path, file)


def _checked(path: Path) -> Iterator[Sound]:
    swing = 0.0
    for block in _decoded(path):
        if not np.isfinite(block.samples).all():
            raise AudioError(path, "holds NaN or infinite samples. Export it again.")
        swing = max(swing, float(np.ptp(block.samples)))
        yield block
    if swing < _DITHER:
        raise AudioError(path, "is silent. Record or export it again.")


def blocks(path: Path) -> Iterator[Sound]:
    """Mixed to one channel, and without the DC offset of the first block."""
    offset = None
    for block in _checked(path):
        offset = block.samples.mean() if offset is None else offset
        yield Sound(block.samples - offset, block.rate_hz)


def read_mono(path: Path) -> Sound:
    """Mixed to one channel, and without DC offset."""
    held: list[Array] = []
    for block in _checked(path):
        held.append(block.samples)
        if sum(map(len, held)) > MAX_HELD_S * block.rate_hz:
            raise AudioError(path, f"longer than {MAX_HELD_S / 60:g} minutes. Cut it shorter.")
    whole = np.concatenate(held)
    if abs(offset := whole.mean()) > _AUDIBLE_OFFSET * whole.std():
        # An encoder pads with zeros, which would become a click once the offset is gone.
        n_window = block.rate_hz // 200
        inside = np.flatnonzero(np.convolve(np.abs(whole), np.ones(n_window) / n_window, "same") >= 0.9 * abs(offset))
        whole = whole[inside[0] : inside[-1] + 1] if len(inside) else whole
        # A lossy codec also makes the offset wander.
        whole = whole - ndimage.uniform_filter1d(whole, round(_OFFSET_S * block.rate_hz))
    return Sound(whole - whole.mean(), block.rate_hz)
