"""Keeps samples on disk, so that memory does not grow with what a run plays."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prober.audio.sound import DEVICE_RATE_HZ, Samples48k
from prober.files import cache_folder

_SAMPLE_BYTES = 4  # of a float32
BLOCK_FRAMES = 30 * DEVICE_RATE_HZ


class ScratchFile:
    """A scratch file without a name, which is gone however the program ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._n_frames = 0

    def blank(self, n_frames: int) -> "DiskBuffer":
        """Appends that much silence to the file, and returns it as a buffer."""
        buffer = DiskBuffer(self, self._n_frames, n_frames)
        self._n_frames += n_frames
        self._file.truncate(self._n_frames * _SAMPLE_BYTES)
        return buffer

    def store(self, samples: Samples48k) -> "DiskBuffer":
        """Appends the samples to the file, and returns them as a buffer."""
        buffer = self.blank(len(samples))
        buffer.add(0, samples)
        return buffer

    def fileno(self) -> int:
        return self._file.fileno()


@dataclass(frozen=True, eq=False)
class DiskBuffer:
    """A circular buffer of mono 48 kHz samples in a scratch file. Past its end, it begins again."""

    scratch: ScratchFile
    first: int  # its first frame's place in the file
    n_frames: int

    @property
    def duration_s(self) -> float:
        return self.n_frames / DEVICE_RATE_HZ

    def _pieces(self, start: int, n_frames: int) -> Iterator[tuple[int, int]]:
        """Yields the offset in the file and the length of each unbroken piece, both in bytes."""
        while n_frames > 0:
            start %= self.n_frames
            count = min(n_frames, self.n_frames - start)
            yield (self.first + start) * _SAMPLE_BYTES, count * _SAMPLE_BYTES
            start += count
            n_frames -= count

    def read(self, start: int, n_frames: int) -> Samples48k:
        file = self.scratch.fileno()
        pieces = (os.pread(file, n_bytes, at) for at, n_bytes in self._pieces(start, n_frames))
        return np.frombuffer(b"".join(pieces), "<f4")

    def add(self, start: int, samples: Samples48k) -> None:
        """Mixes `samples` into what the buffer holds from frame `start` on."""
        mixed = self.read(start, len(samples)) + samples
        unwritten = memoryview(mixed.astype("<f4").tobytes())
        for at, n_bytes in self._pieces(start, len(samples)):
            if os.pwrite(self.scratch.fileno(), unwritten[:n_bytes], at) < n_bytes:
                raise OSError(f"{cache_folder('scratch')}: the disk is full")
            unwritten = unwritten[n_bytes:]

    def blocks(self) -> Iterator[Samples48k]:
        """Yields the whole buffer once, in blocks of up to `BLOCK_FRAMES`."""
        for start in range(0, self.n_frames, BLOCK_FRAMES):
            yield self.read(start, min(BLOCK_FRAMES, self.n_frames - start))
