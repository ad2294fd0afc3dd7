"""What an unattended run owes the room: not talking over people, keeping quiet hours, and staying awake."""

import contextlib
import shutil
import subprocess
from collections.abc import Callable, Iterator

from prober.audio.duplex import Duplex, Heard
from prober.audio.sound import DEVICE_RATE_HZ, RATE_HZ, Array, resample
from prober.config.room import Audio
from prober.measure.activity import InterferenceModel, Spectrogram, find_activity
from prober.run.tape import SETTLE_S, Tape

LISTEN_S = 12.0  # longer than most pauses in a conversation
_IN_USE_S = 1.0  # of speech; less may be a cough or a voice in the street
_KEEP_AWAKE = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=prober", "--why=A test is running", "cat"),
)


def room_in_use(device: Duplex, audio: Audio) -> bool:
    """Listens, plays nothing and keeps nothing."""
    tape = Tape(device, audio)
    tape.advance(SETTLE_S + LISTEN_S)
    heard = resample(tape.cut(SETTLE_S)[1].heard[:, audio.microphone_channel], DEVICE_RATE_HZ, RATE_HZ)
    utterances = find_activity(Spectrogram(heard), InterferenceModel(), 0).utterances if heard.any() else []
    return sum(utterance.span.duration_s for utterance in utterances) >= _IN_USE_S


class Curfew:
    """A device that ends the run, as Ctrl-C would, before it plays a block that is forbidden."""

    def __init__(self, device: Duplex, forbidden: Callable[[], bool]) -> None:
        self._device, self._forbidden = device, forbidden
        self.names, self.buffer_s = device.names, device.buffer_s

    def exchange(self, played: Array) -> Heard:
        if self._forbidden():
            raise KeyboardInterrupt
        return self._device.exchange(played)

    def close(self) -> None:
        self._device.close()


@contextlib.contextmanager
def awake() -> Iterator[None]:
    """The helper reads our pipe, so it ends with us however we end."""
    command = next((command for command in _KEEP_AWAKE if shutil.which(command[0])), None)
    quiet = subprocess.DEVNULL
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        if command
        else contextlib.nullcontext()
    ):
        yield
