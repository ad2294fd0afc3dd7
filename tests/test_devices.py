"""The pipe device, and finding real devices by name."""

import sys
from contextlib import closing

import numpy as np
import pytest

from prober.audio import pipe
from prober.audio.pipe import PipeDevice
from prober.audio.portaudio import DeviceInfo, choose
from prober.errors import RigError
from prober.run.devices import changed_device

SPEAKER = DeviceInfo("USB Audio: - (hw:1,0)", "ALSA", {"input": 0, "output": 2}, [])
BUILT_IN = DeviceInfo("Built-in Audio", "ALSA", {"input": 2, "output": 2}, ["input", "output"])
MICROPHONE = DeviceInfo("Umik-1: USB Audio (hw:2,0)", "ALSA", {"input": 1, "output": 0}, [])


def test_a_device_is_found_by_name_in_any_order():
    for devices in ([SPEAKER, BUILT_IN, MICROPHONE], [MICROPHONE, BUILT_IN, SPEAKER]):
        assert choose(devices, "usb audio", "output", 2) == SPEAKER
        assert choose(devices, "UMIK", "input", 1) == MICROPHONE
        assert choose(devices, None, "output", 1) == BUILT_IN


@pytest.mark.parametrize(
    ("devices", "name", "n_channels", "reason"),
    [
        ([BUILT_IN, MICROPHONE], "USB Audio", 1, "device_missing"),
        ([BUILT_IN, SPEAKER], "Audio", 1, "wrong_device"),
        ([BUILT_IN, SPEAKER], "USB", 3, "wrong_device"),
    ],
)
def test_no_other_loudspeaker_stands_in(devices, name, n_channels, reason):
    with pytest.raises(RigError) as caught:
        choose(devices, name, "output", n_channels)
    assert caught.value.reason == reason


def test_a_card_may_change_its_number_but_the_default_may_not_become_another_card(rig):
    calibration = rig.calibration.model_copy(update={"devices": {"output": SPEAKER.name}})
    device = rig.open()
    device.names = {"output": "USB Audio: - (hw:3,0)"}
    assert changed_device(device, calibration) is None
    device.names = {"output": BUILT_IN.name}
    assert "Built-in Audio" in changed_device(device, calibration)


def test_a_pipe_that_answers_in_large_blocks_gives_back_every_frame():
    program = "import sys\nwhile b := sys.stdin.buffer.read(16384): sys.stdout.buffer.write(b); sys.stdout.flush()"
    played = np.random.default_rng(0).uniform(-1, 1, (20, 2400, 1)).astype(np.float32)
    with closing(PipeDevice([sys.executable, "-c", program], 1)) as device:
        heard = np.concatenate([device.exchange(block).samples for block in played])
    n_late = round(device.buffer_s * 48000)
    assert np.array_equal(heard[n_late:], played.reshape(-1, 1)[:-n_late])


@pytest.mark.parametrize(
    ("program", "words"), [("import time; time.sleep(600)", "gave no sound"), ("exit('no such card')", "no such card")]
)
def test_a_pipe_that_hangs_or_ends_is_a_rig_fault(monkeypatch, program, words):
    if "sleep" in program:
        monkeypatch.setattr(pipe, "START_DEADLINE_S", 0.3)
    with closing(PipeDevice([sys.executable, "-c", program], 1)) as device, pytest.raises(RigError, match=words):
        for _ in range(100):
            device.exchange(np.zeros((2400, 1)))
