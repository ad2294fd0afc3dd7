"""Whether an audio file holds all that its header declares, and no more. Decoders stop at either without a word."""

import mmap
import re
from pathlib import Path

import soundfile

from prober.errors import AudioError

_UNKNOWN_SIZE = 0x7FFF0000  # programs that write a WAV to a pipe put this or more into its header
_DECLARED_SIZE = re.compile(r"^\s*(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_MOST_TRAILING_BYTES = 4096  # of padding after the last chunk
# WAV, AIFF, M4A, CAF and AU. Decoders read only the first of such files, and these bytes recur where a second begins.
_SIGNATURE = re.compile(rb"(?:RIFF|FORM).{4}(.{8})|.{4}(ftyp.{4})|((?:caff|\.snd).{4})", re.DOTALL)
TAGS = (b"ID3", b"TAG", b"APE")
_LENGTH_FRAMES = (b"Xing", b"Info", b"VBRI")  # in an MP3
_LONGEST_MP3_FRAME_BYTES = 1500


def cut_off(path: Path) -> AudioError:
    return AudioError(path, "is cut off or damaged. Copy or export it again.")


def _bytes_at(path: Path, offset: int, n_bytes: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(n_bytes)


def _caf_data_end(path: Path) -> int:
    """In bytes. Each chunk has a name of 4 bytes and a size of 8, which is negative where it was not known."""
    offset = 8
    while len(header := _bytes_at(path, offset, 12)) == 12:
        size = int.from_bytes(header[4:], "big", signed=True)
        offset += 12 + max(size, 0)
        if header[:4] == b"data" or offset > path.stat().st_size:
            break
    return offset


def check_header(path: Path) -> None:
    head = _bytes_at(path, 0, 16)
    if head[:4] == b"caff" and _caf_data_end(path) > path.stat().st_size:
        raise cut_off(path)
    if signature := _SIGNATURE.match(head):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            if whole.find(next(filter(None, signature.groups())), signature.end()) >= 0:
                raise AudioError(path, "is several files joined, of which only the first would play. Export it as one.")


def check_log(path: Path, file: soundfile.SoundFile) -> None:
    """libsndfile notes what is amiss in a log, and reads on."""
    sizes = _DECLARED_SIZE.findall(file.extra_info)
    if any(int(held) < int(declared) < _UNKNOWN_SIZE for declared, held in sizes):
        raise cut_off(path)
    if "lacks an end-of-stream" in file.extra_info:
        raise cut_off(path)
    if unread := re.search(r"Unknown chunk marker \S+ at position (\d+)", file.extra_info):
        rest = _bytes_at(path, max(int(unread[1]) - 4, 0), 2 * _MOST_TRAILING_BYTES)
        if len(rest.strip(b"\0")) > _MOST_TRAILING_BYTES and not any(tag in rest[:16] for tag in TAGS):
            raise AudioError(path, "holds more than its header says, as after a recorder's crash. Export it again.")


def declares_its_length(mp3: Path, first_frame_at: int) -> bool:
    """Without a frame for that before the first one with sound, decoders estimate the length from the bit rate."""
    start = max(first_frame_at - _LONGEST_MP3_FRAME_BYTES, 0)
    return any(mark in _bytes_at(mp3, start, first_frame_at - start) for mark in _LENGTH_FRAMES)
