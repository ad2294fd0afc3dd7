"""Measures the prober's speed against its targets. Takes about four minutes, most of it one real-time run.

Run it on an idle machine: `make benchmark`.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from prober.api import wiring
from prober.audio.sound import DEVICE_RATE_HZ
from prober.config.home import Home
from prober.config.room import Audio, Microphone, Room, Site
from prober.measure import take as takes
from prober.pipeline.assess import Assessor
from prober.pipeline.transcription import NO_TRANSCRIPTION
from prober.plan.selection import Selection
from prober.report.terminal import Terminal
from prober.run.calibrate import calibrate


class Paced:
    """A simulated device that takes as long as its sound, and notes how late the prober ever was."""

    def __init__(self, device):
        self._device, self._due = device, None
        self.names, self.buffer_s, self.close = device.names, device.buffer_s, device.close
        self.last_sound, self.longest_stall_s = 0.0, 0.0

    def exchange(self, played):
        now = time.monotonic()
        self._due = self._due or now
        self.longest_stall_s = max(self.longest_stall_s, now - self._due)
        self._due += len(played) / DEVICE_RATE_HZ
        heard = self._device.exchange(played)
        time.sleep(max(self._due - time.monotonic(), 0))
        if np.any(played):
            self.last_sound = time.monotonic()
        return heard


def help_s():
    def once():
        began = time.monotonic()
        subprocess.run([Path(sys.executable).with_name("prober"), "--help"], capture_output=True, check=True)
        return time.monotonic() - began

    return statistics.median(once() for _ in range(9))


def measure(home):
    room = Room(audio=Audio(background_channel=1), microphone=Microphone(dbfs_at_94_db_spl=-18))
    site = Site("reflective", room, 2.0, simulated=True)
    with Terminal() as terminal:
        session = wiring.session(home, site, "room-checklist-en", terminal, Selection(quick=True))
        calibration = calibrate(wiring.device_for(site), site, terminal.doing)
        session.store.save_calibration(site, calibration)
        # End on the longest reply, which leaves the most to transcribe after the last sound.
        steps = sorted(session.plan.steps, key=lambda planned: planned.step.id == "no-stop")
        plan = session.plan.model_copy(update={"steps": steps})
        device = Paced(session.open_device())
        run = replace(session, plan=plan, open_device=lambda: device).run()
    ready_s = time.monotonic() - device.last_sound
    assert run.verdict == "passed"

    folder = session.store.run_folder(run.id)
    loaded = [takes.load(folder / step.take) for step in run.steps]
    assessor, began = Assessor(plan, calibration, run.levels, folder, NO_TRANSCRIPTION.make()), time.monotonic()
    for index in range(len(run.steps)):
        assessor.assess(index)
    speed = sum(take.recording.duration_s for take in loaded) / (time.monotonic() - began)

    gaps_s = []
    for step, (take, following) in zip(run.steps, itertools.pairwise(loaded), strict=False):
        if step.onset_ms is None:
            continue
        end_s = take.notes.origin_s + take.notes.prompt.end_s + (step.onset_ms + step.reply_length_ms) / 1000
        gaps_s.append(following.notes.origin_s + following.notes.prompt.start_s - end_s - take.notes.delay_s)
    return speed, max(gaps_s), ready_s, device.longest_stall_s


def main():
    with tempfile.TemporaryDirectory() as scratch:
        speed, gap_s, ready_s, stall_s = measure(Home(Path(scratch)))
    started_s = help_s()
    rows = [
        (f"Measuring runs at {speed:.0f} times real time", "20 or more", speed >= 20),
        (f"The next prompt starts {gap_s:.1f} s after a reply at most, device delay aside", "5 s", gap_s <= 5),
        (f"The result is ready {ready_s:.1f} s after the last sound", "10 s", ready_s <= 10),
        (f"The stream stalls for {stall_s:.2f} s at most", "under the 0.5 s that are buffered", stall_s < 0.5),
        (f"prober --help takes {started_s:.2f} s", "under 0.3 s", started_s < 0.3),
    ]
    for figure, target, met in rows:
        print(f"{'ok    ' if met else 'MISSED'} {figure} (target: {target})")
    sys.exit(not all(met for *_, met in rows))


if __name__ == "__main__":
    main()
