"""Opens the device that a room file names."""

from prober.audio.duplex import Duplex
from prober.audio.pipe import PipeDevice
from prober.audio.portaudio import PortAudioDevice
from prober.config.room import Audio
from prober.errors import RigError
from prober.measure.calibration import Calibration
from prober.outcomes import Reason


def open_device(audio: Audio) -> Duplex:
    if audio.command:
        return PipeDevice(audio.command, audio.n_inputs)
    return PortAudioDevice(audio.output, audio.input, audio.n_outputs, audio.n_inputs)


def _stable(name: str | None) -> str | None:
    """ALSA ends a name with the card's number, which changes when devices are plugged in anew."""
    return name and name.partition(" (hw:")[0]


def changed_device(device: Duplex, calibration: Calibration) -> str | None:
    """A sentence on what is not the device that it was at calibration."""
    for role in ("output", "input", "command"):
        now, then = device.names.get(role), calibration.devices.get(role)
        if _stable(now) != _stable(then):
            return f"The {role} is now {now or 'none'!r}, and was {then or 'none'!r} at calibration."
    return None


def check_same_devices(device: Duplex, calibration: Calibration) -> None:
    """Levels computed for one loudspeaker must never be played on another."""
    if finding := changed_device(device, calibration):
        raise RigError(Reason.WRONG_DEVICE, finding)
