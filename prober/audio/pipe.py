"""The pipe device: a program that reads float32 frames, and writes a recorded frame for each."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prober.audio.duplex import CapturedBlock
from prober.audio.sound import DEVICE_RATE_HZ, Frames48k
from prober.errors import RigError
from prober.outcomes import Reason

# Writing runs this far ahead of reading, so that a real-time program never waits for us.
WRITE_AHEAD_S = 0.2
START_DEADLINE_S = 30.0  # a remote login or a simulator may take a while to start
DEADLINE_S = 10.0  # once it runs, a device that says nothing for this long has hung
EXIT_DEADLINE_S = 2.0
_SAMPLE = np.dtype("<f4")
_READ_BYTES = 1 << 16
_MAX_QUOTED_CHARS = 300  # of what a failed program said
_MIN_SECRET_CHARS = 4  # an argument of this length or more is blanked out of that


class PipeDevice:
    """A `Duplex` that runs `command`, which answers with frames of `n_inputs` channels.

    Raises:
        RigError: The command cannot be started.
    """

    buffer_s = WRITE_AHEAD_S

    def __init__(self, command: Sequence[str], n_inputs: int) -> None:
        # Only the program's name: its arguments may hold a password.
        self.names = {"command": Path(command[0].partition(" -")[0]).name}
        self._secrets = [one for one in command[1:] if len(one) >= _MIN_SECRET_CHARS]
        self._n_inputs = n_inputs
        self._frame_bytes = n_inputs * _SAMPLE.itemsize
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._received = bytearray(round(WRITE_AHEAD_S * DEVICE_RATE_HZ) * self._frame_bytes)
        self._deadline_s = START_DEADLINE_S
        try:
            # A group of its own keeps Ctrl-C away from it, so that we end it in order.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                bufsize=0,
                process_group=0,
            )
        except OSError as error:
            self._stderr.close()
            name = self.names["command"]
            finding = f"The audio command {name!r} cannot be started ({error.strerror})."
            raise RigError(Reason.DEVICE_MISSING, finding) from None
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        os.set_blocking(self._stdin.fileno(), False)

    def exchange(self, played: Frames48k) -> CapturedBlock:
        unsent = memoryview(played.astype(_SAMPLE).tobytes())
        n_bytes = len(played) * self._frame_bytes
        while unsent or len(self._received) < n_bytes:
            to_write = [self._stdin] if unsent else []
            readable, writable, _ = select.select([self._stdout], to_write, [], self._deadline_s)
            if not (readable or writable):
                raise self._failure(f"gave no sound for {self._deadline_s:g} s")
            if readable:
                self._receive()
            if writable:
                try:
                    n_written = self._stdin.write(unsent) or 0
                except BrokenPipeError:
                    raise self._failure("ended") from None
                unsent = unsent[n_written:]
        samples = np.frombuffer(self._received[:n_bytes], _SAMPLE).reshape(-1, self._n_inputs)
        del self._received[:n_bytes]
        if not np.isfinite(samples).all():
            return CapturedBlock(np.nan_to_num(samples, posinf=0, neginf=0), glitched=True)
        return CapturedBlock(samples)

    def close(self) -> None:
        self._stdin.close()
        try:
            self._process.stdin = None
            self._process.communicate(timeout=EXIT_DEADLINE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._stdout.close()
        self._stderr.close()

    def _receive(self) -> None:
        data = self._stdout.read(_READ_BYTES)
        if not data:
            raise self._failure("ended")
        self._received += data
        self._deadline_s = DEADLINE_S
        if len(self._received) > DEADLINE_S * DEVICE_RATE_HZ * self._frame_bytes:
            raise self._failure("answers with more frames than it was given")

    def _failure(self, what: str) -> RigError:
        """Returns an error that quotes the last line of the program's standard error."""
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        said = lines[-1] if lines else ""
        for argument in self._secrets:
            said = said.replace(argument, "...")
        last_words = f" It said: {said[:_MAX_QUOTED_CHARS]}" if said else ""
        return RigError(Reason.DEVICE_FAILED, f"The sound device {what}.{last_words}")
