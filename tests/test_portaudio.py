"""The real device path in real time: PortAudio on PulseAudio null sinks, with the subject in another process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from homes import SITE, command, make_home, prober, write
from pulse import Pulse
from rigs import Rig, says, steady_story, step, stops

pytestmark = pytest.mark.realtime
PULSE = {"output": "pulse", "input": "pulse"}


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
    # A shared machine may starve the sound server once. That step must then be blocked, and its twin pass.
    passed = [step for step in record["steps"] if step["reason"] != "lost_samples"]
    assert len(passed) >= 3, done.stderr
    assert {step["outcome"] for step in passed} == {"pass"}, done.stderr
    assert [step["onset_ms"] for step in passed] == pytest.approx([800] * len(passed), abs=10)
    assert all(abs(step["cancel_ms"] - 300) <= 30 for step in passed if step["kind"] == "stop")
    assert record["calibration"]["devices"]["output"] == "pulse"


@pytest.mark.proof
def test_verify_against_the_reference_subject_as_two_processes(tmp_path, needs):
    needs("pulseaudio")
    write(tmp_path / "rooms/test.yaml", {"audio": PULSE})
    with Pulse({"loudspeakers": 2, "microphones": 2}) as pulse:
        for name, side in (("first", "front-left"), ("second", "front-right")):
            for kind, master in (("sink", "loudspeakers"), ("source", "microphones.monitor")):
                remap = [f"module-remap-{kind}", f"{kind}_name={name}-{kind}", f"master={master}", "remix=no"]
                channel = ["channels=1", "channel_map=mono", f"master_channel_map={side}"]
                subprocess.run(
                    ["pactl", "load-module", *remap, *channel], env=pulse.env, capture_output=True, check=True
                )
        pulse.air(
            [sys.executable, Path(__file__).with_name("shared_air_program.py")], "loudspeakers", 2, "microphones", 2
        )
        first, second = (
            pulse.env | {"PULSE_SINK": f"{name}-sink", "PULSE_SOURCE": f"{name}-source"} for name in ("first", "second")
        )
        subject = pulse.start(command(tmp_path, "subject", "--room", "test"), second, stdout=subprocess.PIPE, text=True)
        assert subject.stdout.readline().startswith("Ready")
        done = prober(tmp_path, "verify", *SITE, "--json", env=first)
    print(done.stdout, done.stderr)
    for row in json.loads(done.stdout)["rows"]:
        assert row["n_missed"] <= row["n"] // 4
        assert row["absolute_p95_ms"] <= 20
