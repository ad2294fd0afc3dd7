"""A private PulseAudio server with null sinks, and programs that carry sound between them."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

RAW = ["--raw", "--format=float32le", "--rate=48000"]


class Pulse(contextlib.ExitStack):
    def __init__(self, sinks):
        super().__init__()
        runtime = self.enter_context(tempfile.TemporaryDirectory())
        socket = Path(runtime, "socket")
        self.env = os.environ | {"PULSE_SERVER": f"unix:{socket}", "PULSE_RUNTIME_PATH": runtime}
        modules = [f"module-native-protocol-unix socket={socket} auth-anonymous=1"] + [
            f"module-null-sink sink_name={name} channels={n_channels} rate=48000 format=float32le "
            "norewinds=1"
            for name, n_channels in sinks.items()
        ]
        loads = [f"--load={module}" for module in modules]
        server = self.start(
            ["pulseaudio", "-n", "--exit-idle-time=-1", *loads], stderr=subprocess.DEVNULL
        )
        while subprocess.run(
            ["pactl", "info"], env=self.env, capture_output=True, check=False
        ).returncode:
            assert server.poll() is None, "PulseAudio did not start"
            time.sleep(0.1)

    def start(self, command, env=None, **streams):
        process = self.enter_context(subprocess.Popen(command, env=env or self.env, **streams))
        self.callback(process.terminate)
        return process

    def pactl(self, *arguments):
        subprocess.run(["pactl", *arguments], env=self.env, capture_output=True, check=True)

    def machine(self, plays_to, hears):
        """The environment in which PortAudio's device `pulse` is these two sinks."""
        return self.env | {"PULSE_SINK": plays_to, "PULSE_SOURCE": f"{hears}.monitor"}

    def air(self, program, from_sink, n_from, to_sink, n_to):
        """Runs a pipe device from one sink to another."""
        process = self.start(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        process.stdin.write(bytes(4 * n_from))
        process.stdout.read(4 * n_to)  # it has loaded, so no backlog turns into delay
        play = ["pacat", *RAW, f"--channels={n_to}", f"--device={to_sink}", "--latency-msec=200"]
        record = [
            "parec",
            *RAW,
            f"--channels={n_from}",
            f"--device={from_sink}.monitor",
            "--latency-msec=20",
        ]
        self.start(play, stdin=process.stdout)
        self.start(record, stdout=process.stdin)
