"""The pipe device, and finding real devices by name."""

import json
import os
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from prober.api.rig import device_for
from prober.audio import pipe
from prober.audio.pipe import PipeDevice
from prober.audio.portaudio import DeviceInfo, Route, choose, route
from prober.cli import cli
from prober.config.home import Home
from prober.config.room import Audio, Room, Site
from prober.errors import RigError
from prober.files import read_stored
from prober.measure.calibration import Calibration
from prober.measure.conditions import LevelReference
from prober.results.store import Store
from prober.run.calibrate import kept_reference
from prober.run.devices import changed_device, open_device

SPEAKER = DeviceInfo("USB Audio: - (hw:1,0)", "ALSA", {"input": 0, "output": 2}, [])
BUILT_IN = DeviceInfo("Built-in Audio", "ALSA", {"input": 2, "output": 2}, ["input", "output"])
MICROPHONE = DeviceInfo("Umik-1: USB Audio (hw:2,0)", "ALSA", {"input": 1, "output": 0}, [])
RELEASED = Path(__file__).parents[1] / "stored" / "1/calibration/simulated/quiet-2m.json"


def calibrated_on(devices, **more):
    return read_stored(RELEASED, Calibration, "").model_copy(update={"devices": devices} | more)


def card(name, n_outputs=2, n_inputs=2, host_api="ALSA", only_rate_hz=None):
    return {
        "name": name,
        "host_api": host_api,
        "output": n_outputs,
        "input": n_inputs,
        "only_rate_hz": only_rate_hz,
    }


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Gives the PortAudio child a fake sounddevice with these devices."""
    monkeypatch.setenv(
        "PYTHONPATH",
        str(Path(__file__).parents[1] / "support/fake_sounddevice"),
        prepend=os.pathsep,
    )
    monkeypatch.setenv("FAKE_SOUND", str(tmp_path))

    def plug_in(*devices, defaults=(0, 0), host_error=None):
        described = {"devices": devices, "defaults": defaults, "host_error": host_error}
        (tmp_path / "system.json").write_text(json.dumps(described))

    return plug_in


def use(device, folder):
    """Returns the last frame that was heard, and how the output and the input were opened."""
    with closing(device):
        heard = [device.exchange(np.zeros((2400, 1), np.float32)) for _ in range(6)]
    opened = {}
    for line in (folder / "opened.jsonl").read_text().splitlines():
        opened |= json.loads(line)
    return heard[-1].samples[-1], opened["output"], opened["input"]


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


def test_the_sound_servers_name_for_a_card_wins_and_a_monitor_is_no_microphone():
    source = replace(
        MICROPHONE, name="alsa_input.usb-miniDSP_Umik-1-00.analog-stereo", host_api="PulseAudio"
    )
    monitor = replace(source, name="alsa_output.usb-miniDSP_Umik-1-00.analog-stereo.monitor")
    for devices in ([MICROPHONE, monitor, source], [monitor, source]):
        assert choose(devices, "UMIK", "input", 1) == source
        assert choose(devices, "stereo.monitor", "input", 1) == monitor
    assert choose([MICROPHONE, source], "hw:2,0", "input", 1) == MICROPHONE
    with pytest.raises(RigError, match="no input device named"):
        choose([monitor], "UMIK", "input", 1)


@pytest.mark.parametrize(
    ("name", "host_api", "n_channels", "variable"),
    [
        ("default", "ALSA", 64, "PIPEWIRE_NODE"),
        ("default", "ALSA", 32, "PULSE_SINK"),
        ("default", "ALSA", 128, None),
        ("Default Sink", "PulseAudio", 32, "PULSE_SINK"),
        (SPEAKER.name, "ALSA", 32, None),
    ],
)
def test_which_names_lead_to_a_sound_server(name, host_api, n_channels, variable):
    plugins = [
        DeviceInfo(x, "ALSA", {"input": n, "output": n}, [])
        for x, n in (("pipewire", 64), ("pulse", 32))
    ]
    device = DeviceInfo(name, host_api, {"input": 0, "output": n_channels}, [])
    assert route([*plugins, device], device, "output") == (variable and Route("sink", variable))


@pytest.mark.parametrize(
    ("then", "now", "same"),
    [
        (SPEAKER.name, "USB Audio: - (hw:3,0)", True),
        (SPEAKER.name, "USB Audio: - (plughw:1,0)", True),
        (SPEAKER.name, BUILT_IN.name, False),
        ("sof-hda-dsp: - (hw:0,0)", "sof-hda-dsp: - (hw:0,3)", False),
        ("USB Audio", "USB Audio (no. 1)", True),
        ("USB Audio", "USB Audio (no. 2)", False),
    ],
)
def test_a_card_may_change_its_number_and_nothing_else(then, now, same):
    assert (
        changed_device(SimpleNamespace(names={"output": now}), calibrated_on({"output": then}))
        is None
    ) == same


def test_the_device_behind_a_name_is_compared_if_the_calibration_knows_it():
    unknown, known = {"input": "default"}, {"input": "default", "source": "umik"}
    assert changed_device(SimpleNamespace(names=known), calibrated_on(unknown)) is None
    assert "`pactl` does not name" in changed_device(
        SimpleNamespace(names=unknown), calibrated_on(known)
    )


@pytest.mark.parametrize(
    ("then", "now", "kept"),
    [
        ({"channels": "2 out and 2 in"}, {"channels": "4 out and 2 in"}, True),
        ({"channels": "2 out and 2 in"}, {"channels": "2 out and 3 in"}, False),
        ({}, {"channels": "2 out and 1 in"}, True),
        ({}, {"channels": "2 out and 2 in"}, False),
        ({"source": "umik"}, {"source": "laptop"}, False),
    ],
)
def test_an_absolute_level_holds_for_one_microphone_and_one_number_of_open_inputs(then, now, kept):
    reference = LevelReference(created="2026-01-01T00:00Z", source="calibrator", offset_db=112)
    before, site = calibrated_on(then, level_reference=reference), Site("quiet", Room(), 2)
    assert kept_reference(SimpleNamespace(names=now), site, before) == (reference if kept else None)


@pytest.mark.parametrize("n_channels", [1, 2, 8])
def test_streams_have_long_blocks_and_two_channels_where_there_are_two(
    system, tmp_path, n_channels
):
    system(card("Interface", n_channels, n_channels))
    heard, *streams = use(open_device(Audio()), tmp_path)
    assert heard == pytest.approx([0.1])
    assert streams == [{"device": 0, "channels": min(n_channels, 2), "n_frames": 1024}] * 2


def test_a_calibration_that_was_made_in_mono_is_accepted_and_used_in_mono(system, tmp_path):
    system(card("Interface"))
    calibration, store = (
        calibrated_on({"output": "Interface", "input": "Interface"}),
        Store(Home(tmp_path)),
    )
    store.save_calibration(site := Site("quiet", Room(), 2), calibration)
    device = device_for(site, store)()
    assert [stream["channels"] for stream in use(device, tmp_path)[1:]] == [1, 1]
    assert changed_device(device, calibration) is None


def test_two_devices_of_one_name_are_told_apart(system, tmp_path):
    loudspeaker, microphone = card("USB", 2, 0, "Core Audio"), card("USB", 0, 1, "Core Audio")
    system(loudspeaker, microphone, loudspeaker, defaults=(1, 2))
    for name, index in ((None, 2), ("USB (no. 1)", 0)):
        assert [
            stream["device"] for stream in use(open_device(Audio(output=name)), tmp_path)[1:]
        ] == [index, 1]
    with pytest.raises(RigError, match=r"several output devices: 'USB \(no. 1\)', 'USB \(no. 2\)'"):
        open_device(Audio(output="USB"))


def test_a_card_without_48_khz_is_named_as_the_cause(system):
    system(card("Interface"), card("DAC (hw:1,0)", 2, 0, only_rate_hz=44100))
    assert CliRunner().invoke(cli, ["devices"]).stdout.count("does not run at 48 kHz") == 1
    with pytest.raises(RigError, match=r"'DAC \(hw:1,0\)' does not run at 48 kHz.*name `default`"):
        open_device(Audio(output="DAC"))


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("PulseAudio_Initialize: Can't connect to server", "Start PipeWire"),
        ("Input/output error", "Check its cable"),
    ],
)
def test_a_portaudio_that_does_not_start_says_why(system, said, remedy):
    system(host_error=said)
    done = CliRunner().invoke(cli, ["devices"])
    assert done.exit_code == 3
    assert f"{said}. {remedy}" in done.stderr


def test_a_pipe_that_answers_in_large_blocks_gives_back_every_frame():
    program = (
        "import sys\nwhile b := sys.stdin.buffer.read(16384): sys.stdout.buffer.write(b); "
        "sys.stdout.flush()"
    )
    played = np.random.default_rng(0).uniform(-1, 1, (20, 2400, 1)).astype(np.float32)
    with closing(PipeDevice([sys.executable, "-c", program], 1)) as device:
        heard = np.concatenate([device.exchange(block).samples for block in played])
    n_late = round(device.buffer_s * 48000)
    assert np.array_equal(heard[n_late:], played.reshape(-1, 1)[:-n_late])


@pytest.mark.parametrize(
    ("program", "words"),
    [("import time; time.sleep(600)", "gave no sound"), ("exit('no such card')", "no such card")],
)
def test_a_pipe_that_hangs_or_ends_is_a_rig_fault(monkeypatch, program, words):
    if "sleep" in program:
        monkeypatch.setattr(pipe, "START_DEADLINE_S", 0.3)
    with (
        closing(PipeDevice([sys.executable, "-c", program], 1)) as device,
        pytest.raises(RigError, match=words),
    ):
        for _ in range(100):
            device.exchange(np.zeros((2400, 1)))
