"""Samples that lie on disk and are read in blocks, so that memory does not grow with what a run plays."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prober.audio.sound import DEVICE_RATE_HZ, Array
from prober.files import cache_folder

_BYTES = 4
BLOCK_FRAMES = 30 * DEVICE_RATE_HZ


class ScratchFile:
    """A scratch file without a name, which is gone however the program ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._n_frames = 0

    def blank(self, n_frames: int) -> "DiskBuffer":
        track = DiskBuffer(self, self._n_frames, n_frames)
        self._n_frames += n_frames
        self._file.truncate(self._n_frames * _BYTES)
        return track

    def store(self, samples: Array) -> "DiskBuffer":
        track = self.blank(len(samples))
        track.add(0, samples)
        return track

    def fileno(self) -> int:
        return self._file.fileno()


@dataclass(frozen=True, eq=False)
class DiskBuffer:
    """48 kHz samples in a scratch file. Past its end, it begins again."""

    scratch: ScratchFile
    first: int
    n_frames: int

    @property
    def duration_s(self) -> float:
        return self.n_frames / DEVICE_RATE_HZ

    def _pieces(self, start: int, n_frames: int) -> Iterator[tuple[int, int]]:
        """The place in the file, in bytes, and the frames of each unbroken piece."""
        while n_frames > 0:
            start %= self.n_frames
            count = min(n_frames, self.n_frames - start)
            yield (self.first + start) * _BYTES, count
            start, n_frames = start + count, n_frames - count

    def read(self, start: int, n_frames: int) -> Array:
        pieces = (os.pread(self.scratch.fileno(), count * _BYTES, at) for at, count in self._pieces(start, n_frames))
        return np.frombuffer(b"".join(pieces), "<f4")

    def add(self, start: int, samples: Array) -> None:
        unwritten = memoryview((self.read(start, len(samples)) + samples).astype("<f4").tobytes())
        for at, count in self._pieces(start, len(samples)):
            if os.pwrite(self.scratch.fileno(), unwritten[: count * _BYTES], at) < count * _BYTES:
                raise OSError(f"{cache_folder('scratch')}: the disk is full")
            unwritten = unwritten[count * _BYTES :]

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.n_frames, BLOCK_FRAMES):
            yield self.read(start, min(BLOCK_FRAMES, self.n_frames - start))
