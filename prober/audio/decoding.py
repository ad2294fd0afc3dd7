"""Reads a user's audio file in blocks, whatever its format and length. Refuses what cannot be played."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from scipy import ndimage

from prober.audio import completeness
from prober.audio.sound import Array, Sound
from prober.errors import AudioError, warn

SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".caf"),
    *(".webm", ".mka", ".m4b", ".wma", ".rf64", ".w64", ".aifc", ".au", ".amr"),
)
_NO_SOUND = ("", ".txt", ".md", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".pdf", ".jpg", ".jpeg", ".png")
MAX_HELD_S = 600.0  # of a file that is read whole: five times the longest clip, for its silence
_BLOCK_S = 10
_MOST_MISSING_S = 0.25  # of the length that a compressed file declares: a codec's delay and padding are shorter
_SAME_LENGTH_S = 0.02  # by two decoders
_DECODED_TWICE_BYTES = 10_000_000  # the length of a larger file is taken from its packets, without decoding them
_CANCELLED = 0.25  # the power of the channels' sum, as a share of the sum of their powers. Unrelated channels give 1.
_AUDIBLE_OFFSET = 0.03  # of the RMS; a smaller step stays under a clip's support
_OFFSET_S = 0.04  # a mean over this long holds nothing that a loudspeaker plays
_DITHER = 1e-4  # three steps of 16-bit audio


def files_in(folder: Path) -> list[Path]:
    """The audio files in a folder and below it, without the hidden ones that macOS leaves."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() not in _NO_SOUND and path.is_file())
    shown = sorted(path for path in found if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    if not (sounds := [path for path in shown if path.suffix.lower() in SUFFIXES]):
        raise AudioError(folder, "holds no audio file. Put WAV, FLAC, MP3, Ogg or M4A files into it.")
    if others := [path.name for path in shown if path.suffix.lower() not in SUFFIXES]:
        warn(f"{folder}: {len(others)} of its files are not played, such as {others[0]}. Save any sound as WAV or MP3.")
    return sounds


def _by_soundfile(path: Path, file: soundfile.SoundFile, declared_s: float) -> Iterator[Sound]:
    n_read = 0
    try:
        while len(block := file.read(_BLOCK_S * file.samplerate, dtype="float32", always_2d=True)):
            n_read += len(block)
            yield Sound(block, file.samplerate)
    except soundfile.SoundFileError:
        raise completeness.cut_off(path) from None
    if n_read / file.samplerate < max(declared_s - _MOST_MISSING_S, 0.9 * declared_s):
        raise completeness.cut_off(path)


@contextlib.contextmanager
def _opened_by_ffmpeg(path: Path) -> Iterator[Any]:
    import av

    try:
        # Given a file and not its name, FFmpeg takes nothing in the name for a protocol.
        options = {"protocol_whitelist": ""}
        with path.open("rb") as file, av.open(file, "r", options=options, metadata_errors="ignore") as container:
            yield container
    except (av.FFmpegError, IndexError, OSError, ValueError):
        raise AudioError(path, "not readable as audio. Save it whole, as WAV, FLAC, MP3, Ogg or M4A.") from None


def _frames(container: Any) -> Iterator[Any]:
    for packet in container.demux(container.streams.audio[0]):
        is_tag = container.format.name == "mp3" and bytes(packet).startswith(completeness.TAGS)  # between joined files
        yield from () if is_tag else packet.decode()


def _declared_s(container: Any) -> float:
    """0 for the formats whose length FFmpeg only estimates."""
    stream = container.streams.audio[0]
    if container.format.name in ("mp3", "aac", "amr"):
        return 0.0
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return 0.0 if container.streams.video else (container.duration or 0) / 1e6


def _by_ffmpeg(path: Path) -> Iterator[Sound]:
    import av

    with _opened_by_ffmpeg(path) as container:
        rate_hz, declared_s = container.streams.audio[0].rate, _declared_s(container)
        planar, n_read, reached_s = av.AudioResampler("fltp", frame_size=_BLOCK_S * rate_hz), 0, 0.0
        for decoded in itertools.chain(_frames(container), [None]):
            if decoded:  # by its time stamp, since a recording may have gaps
                reached_s = max(reached_s, (decoded.time or 0) + decoded.samples / decoded.sample_rate)
            for block in planar.resample(decoded):
                # An MP4 file knows where its sound ends, and its last frame runs on past that.
                n_left = round(declared_s * rate_hz) - n_read if declared_s and "mp4" in container.format.name else None
                samples, n_read = block.to_ndarray().T[:n_left], n_read + block.samples
                if n_left is None or n_left > 0:
                    yield Sound(samples, block.rate)
        if max(reached_s, n_read / rate_hz) < declared_s - _MOST_MISSING_S:
            raise completeness.cut_off(path)


def _is_longer(path: Path, length_s: float) -> bool:
    """Whether FFmpeg finds more sound. libsndfile stops after the first of joined files, and at an estimated length."""
    found_s = 0.0
    with contextlib.suppress(AudioError), _opened_by_ffmpeg(path) as container:  # the rest is left to libsndfile
        stream = container.streams.audio[0]
        if path.stat().st_size > _DECODED_TWICE_BYTES:
            ticks = sum(packet.duration or 0 for packet in container.demux(stream))
            return bool(ticks * stream.time_base > length_s + _MOST_MISSING_S)
        for frame in _frames(container):
            found_s += frame.samples / frame.sample_rate
    return found_s > length_s + _SAME_LENGTH_S


def _has_estimated_length(mp3: Path) -> bool:
    with contextlib.suppress(AudioError, StopIteration), _opened_by_ffmpeg(mp3) as container:
        return not completeness.declares_its_length(mp3, next(container.demux(audio=0)).pos or 0)
    return False


def _decoded(path: Path) -> Iterator[Sound]:
    """Blocks of shape (frames, channels)."""
    with contextlib.suppress(OSError):  # the decoders report a file that cannot be opened
        completeness.check_header(path)
    try:
        file = soundfile.SoundFile(path)
    except soundfile.SoundFileError:
        yield from _by_ffmpeg(path)
        return
    with file:
        completeness.check_log(path, file)
        length_s = file.frames / file.samplerate
        if file.format in ("MP3", "OGG", "FLAC") and _is_longer(path, length_s):
            yield from _by_ffmpeg(path)
        else:
            yield from _by_soundfile(
                path, file, 0 if file.format == "MP3" and _has_estimated_length(path) else length_s
            )


def _checked(path: Path) -> Iterator[Sound]:
    """Mixed to one channel."""
    swing, power_of_sum, sum_of_powers = 0.0, 0.0, 0.0
    for block in _decoded(path):
        if not np.isfinite(block.samples).all():
            raise AudioError(path, "holds NaN or infinite samples. Export it again.")
        n_frames, n_channels = block.samples.shape
        mixed = block.samples.mean(axis=1)
        swing = max(swing, float(np.ptp(mixed)))
        power_of_sum += n_frames * n_channels**2 * float(mixed.var())
        sum_of_powers += n_frames * sum(float(channel.var()) for channel in block.samples.T)
        if power_of_sum < _CANCELLED * sum_of_powers and sum_of_powers > n_frames * _DITHER**2:
            raise AudioError(
                path, "has an inverted channel, so its sound cancels when mixed. Export one channel alone."
            )
        yield Sound(mixed, block.rate_hz)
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
