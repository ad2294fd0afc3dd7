"""The real device path in real time: PortAudio on PulseAudio null sinks, with the subject in
another process.
"""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from homes import SITE, command, make_home, prober, write
from pulse import Pulse
from rigs import Rig, says, steady_story, step, stops

from prober.audio import portaudio
from prober.cli import cli
from prober.config.room import Audio
from prober.errors import RigError
from prober.run.devices import changed_device, open_device

pytestmark = pytest.mark.realtime
PULSE = {"output": "pulse", "input": "pulse"}
BLOCK = np.zeros((2400, 1), np.float32)


@pytest.fixture
def server(needs, monkeypatch):
    """This process's sound server.

    The sink `first` is the default, and its monitor the default source.
    """
    needs("pulseaudio")
    with Pulse({"first": 2, "second": 2}) as pulse:
        monkeypatch.setenv("PULSE_SERVER", pulse.env["PULSE_SERVER"])
        for name in ("PULSE_SINK", "PULSE_SOURCE"):
            monkeypatch.delenv(name, raising=False)
        pulse.pactl("set-default-sink", "first")
        pulse.pactl("set-default-source", "first.monitor")
        yield pulse


def test_another_device_behind_the_same_name_is_noticed_in_mid_stream_and_at_the_next_opening(
    server, monkeypatch
):
    monkeypatch.setattr(portaudio, "WATCH_EVERY_S", 0.1)
    with closing(open_device(Audio())) as device:
        calibration = SimpleNamespace(devices=device.names)
        for _ in range(10):
            device.exchange(BLOCK)
        server.pactl("set-default-sink", "second")
        with pytest.raises(RigError, match="sink changed from 'first' to 'second'"):
            for _ in range(200):
                device.exchange(BLOCK)
    with closing(open_device(Audio(), calibration)) as device:
        assert "output now leads to 'second', and led to 'first'" in changed_device(
            device, calibration
        )
    monkeypatch.setenv("PULSE_SINK", "first")
    with closing(open_device(Audio(), calibration)) as device:
        assert changed_device(device, calibration) is None


def test_the_channels_are_those_of_the_device_behind_the_name(server):
    assert "output: first, 2 ch" in CliRunner().invoke(cli, ["devices"]).stdout
    with pytest.raises(RigError, match="'first' has no output channel 2"):
        open_device(Audio(**PULSE, talker_channel=2))


@pytest.mark.parametrize(
    ("audio", "peaks"),
    [({"tap_channel": 1}, [0.1, 0]), ({}, [0.1])],
    ids=["loudspeakers", "microphone"],
)
def test_channel_0_is_the_left_one_alone(server, audio, peaks):
    with closing(open_device(Audio(**PULSE, **audio))) as device:
        heard = np.concatenate([device.exchange(BLOCK + 0.1).samples for _ in range(30)])
    assert heard.max(axis=0) == pytest.approx(peaks, abs=0.001)


@pytest.mark.proof
def test_a_run_through_portaudio(tmp_path, needs):
    needs("pulseaudio")
    rig = Rig.of(0.3, audio={"talker_channel": 1, "background_channel": 1})
    noise = {"background": "tv", "snr_db": 12}
    steps = [step(expect={"contains": ["68"]}, **noise), step("stop", say="other", **noise)] * 2
    reactions = [says(), says("other", what=steady_story()), stops(0.3)] * 2
    room = make_home(tmp_path, rig, steps, reactions, audio=PULSE)
    with Pulse({"loudspeaker": 2, "microphone": 1}) as pulse:
        pulse.air(room, "loudspeaker", 2, "microphone", 1)
        env = pulse.machine("loudspeaker", "microphone")
        assert "pulse" in prober(tmp_path, "devices", env=env).stdout
        done = prober(tmp_path, "run", *SITE, "--suite", "test", "--json", env=env)
    record = json.loads(done.stdout)
    # A shared machine may starve the sound server once. That step must then be blocked, and its
    # twin pass.
    passed = [step for step in record["steps"] if step["reason"] != "lost_samples"]
    assert len(passed) >= 3, done.stderr
    assert {step["outcome"] for step in passed} == {"pass"}, done.stderr
    assert [step["onset_ms"] for step in passed] == pytest.approx([800] * len(passed), abs=10)
    assert all(abs(step["cancel_ms"] - 300) <= 30 for step in passed if step["kind"] == "stop")
    assert (
        record["calibration"]["devices"].items()
        >= {"output": "pulse", "sink": "loudspeaker"}.items()
    )


@pytest.mark.proof
def test_verify_against_the_reference_subject_as_two_processes(tmp_path, needs):
    needs("pulseaudio")
    write(tmp_path / "rooms/test.yaml", {"audio": PULSE})
    with Pulse({"loudspeakers": 2, "microphones": 2}) as pulse:
        for name, side in (("first", "front-left"), ("second", "front-right")):
            for kind, master in (("sink", "loudspeakers"), ("source", "microphones.monitor")):
                remap = [
                    f"module-remap-{kind}",
                    f"{kind}_name={name}-{kind}",
                    f"master={master}",
                    "remix=no",
                ]
                channel = ["channels=1", "channel_map=mono", f"master_channel_map={side}"]
                pulse.pactl("load-module", *remap, *channel)
        pulse.air(
            [sys.executable, Path(__file__).parents[1] / "support/shared_air_program.py"],
            "loudspeakers",
            2,
            "microphones",
            2,
        )
        first, second = (
            pulse.env | {"PULSE_SINK": f"{name}-sink", "PULSE_SOURCE": f"{name}-source"}
            for name in ("first", "second")
        )
        subject = pulse.start(
            command(tmp_path, "subject", "--room", "test"),
            second,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert subject.stdout.readline().startswith("Ready")
        done = prober(tmp_path, "verify", *SITE, "--json", env=first)
    print(done.stdout, done.stderr)
    rows = json.loads(done.stdout)["rows"]
    assert [(row["figure"], row["n"]) for row in rows] == [("onset", 8), ("cancel", 4)]
    for row in rows:
        assert row["n_missed"] <= row["n"] // 4
        assert row["absolute_p95_ms"] <= 20


def test_a_sink_and_a_source_of_the_server_can_be_named_though_they_are_not_the_default(server):
    with closing(open_device(Audio(output="second", input="second.monitor"))) as device:
        heard = np.concatenate([device.exchange(BLOCK + 0.1).samples for _ in range(30)])
    assert heard.max() == pytest.approx(0.1, abs=0.001)
    with closing(open_device(Audio(output="second", input="first.monitor"))) as device:
        heard = np.concatenate([device.exchange(BLOCK + 0.1).samples for _ in range(30)])
    assert not heard.any()
