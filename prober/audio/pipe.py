"""The pipe device: a program that takes float32 frames on its input and answers each on its output."""

import os
import select
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prober.audio.duplex import CapturedBlock
from prober.audio.sound import DEVICE_RATE_HZ, Array
from prober.errors import RigError
from prober.outcomes import Reason

# Writing runs this far ahead of reading, so that a real-time program never waits for us.
WRITE_AHEAD_S = 0.2
START_DEADLINE_S = 30.0  # a remote login or a simulator may take a while to start
DEADLINE_S = 10.0  # once it runs, a device that says nothing for this long has hung
EXIT_DEADLINE_S = 2.0
_SAMPLE = np.dtype("<f4")


class PipeDevice:
    buffer_s = WRITE_AHEAD_S

    def __init__(self, command: Sequence[str], n_inputs: int) -> None:
        # Only the program's name: its arguments may hold a password.
        self.names = {"command": Path(command[0].partition(" -")[0]).name}
        self._arguments = [argument for argument in command[1:] if len(argument) > 3]
        self._n_inputs = n_inputs
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._received = bytearray(round(WRITE_AHEAD_S * DEVICE_RATE_HZ) * n_inputs * _SAMPLE.itemsize)
        self._deadline_s = START_DEADLINE_S
        try:
            # A group of its own keeps Ctrl-C away from it, so that we end it in order.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                bufsize=0,
                process_group=0,
            )
        except OSError as error:
            self._complaints.close()
            finding = f"The audio command {self.names['command']!r} cannot be started ({error.strerror})."
            raise RigError(Reason.DEVICE_MISSING, finding) from None
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        os.set_blocking(self._to.fileno(), False)

    def exchange(self, played: Array) -> CapturedBlock:
        unsent = memoryview(played.astype(_SAMPLE).tobytes())
        n_bytes = len(played) * self._n_inputs * _SAMPLE.itemsize
        while unsent or len(self._received) < n_bytes:
            readable, writable, _ = select.select([self._from], [self._to] * bool(unsent), [], self._deadline_s)
            if not (readable or writable):
                raise self._failure(f"gave no sound for {self._deadline_s:g} s")
            if readable:
                self._receive()
            if writable:
                try:
                    unsent = unsent[self._to.write(unsent) or 0 :]
                except BrokenPipeError:
                    raise self._failure("ended") from None
        samples = np.frombuffer(self._received[:n_bytes], _SAMPLE).reshape(-1, self._n_inputs)
        del self._received[:n_bytes]
        if not np.isfinite(samples).all():
            return CapturedBlock(np.nan_to_num(samples, posinf=0, neginf=0), glitched=True)
        return CapturedBlock(samples)

    def close(self) -> None:
        self._to.close()
        try:
            self._process.stdin = None
            self._process.communicate(timeout=EXIT_DEADLINE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, 9)
            self._process.wait()
        self._from.close()
        self._complaints.close()

    def _receive(self) -> None:
        data = self._from.read(1 << 16)
        if not data:
            raise self._failure("ended")
        self._received += data
        self._deadline_s = DEADLINE_S
        if len(self._received) > DEADLINE_S * DEVICE_RATE_HZ * self._n_inputs * _SAMPLE.itemsize:
            raise self._failure("answers with more frames than it was given")

    def _failure(self, what: str) -> RigError:
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        said = lines[-1] if lines else ""
        for argument in self._arguments:
            said = said.replace(argument, "...")
        last_words = f" It said: {said[:300]}" if said else ""
        return RigError(Reason.DEVICE_FAILED, f"The sound device {what}.{last_words}")
