"""Kills the daemon 100 times at seeded moments, then fills its disk, and counts what was lost.

Takes about 20 minutes. The full disk is a tmpfs, so run it as root:
`PYTHONPATH=tests/support python benchmarks/kills.py`.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import soundfile
from daemons import ALWAYS, children_with, configure, kill, room, start, state, until
from fake_telegram import FakeTelegram
from homes import stored_runs
from rigs import Rig, step

from prober import locks
from prober.config.home import Home
from prober.notify.outbox import Outbox

N_KILLS = int(sys.argv[1]) if sys.argv[1:] else 100


def unreadable(home, drafts_too=False):
    found = set()
    for path in home.rglob("*"):
        try:
            if path.name.startswith(".draft"):
                if drafts_too:
                    found.add(path)
            elif path.suffix == ".flac":
                soundfile.read(path)
            elif path.suffix == ".json":
                json.loads(path.read_text())
            elif path.suffix == ".jsonl":
                for line in path.read_text().splitlines():
                    json.loads(line)
        except FileNotFoundError:
            continue
        except (ValueError, soundfile.SoundFileError):
            found.add(path)
    return found


def finished_steps(home):
    """Returns the run and the index of each step whose take is on disk, assessed or not."""
    takes = home.glob("results/*/takes/*/take.json")
    return {(path.parts[-4], int(path.parts[-2]) - 1) for path in takes}


def wind_down(home, server):
    configure(home, server)
    daemon = start(home)
    outbox = Outbox(home)

    def busy():
        return outbox.pending_reports() or outbox.waiting() or daemon.children()

    until(lambda: state(home) != "down" and not busy())
    daemon.terminate()
    daemon.wait()


def report(name, home, server, finished, damaged):
    runs = {run["id"]: run for run in stored_runs(home)}
    results = [(run_id, runs[run_id]["steps"][index]) for run_id, index in finished]
    lost = [(run_id, one["detail"]) for run_id, one in results if one["outcome"] != "pass"]
    statuses = Counter(run["status"] for run in runs.values())
    n_told = Counter(text.rpartition("\nRun ")[2] for text in server.texts("\nRun "))
    untold = [run_id for run_id in runs if not n_told[run_id]]
    damaged |= unreadable(home, drafts_too=True)
    print(
        f"{name}: {len(runs)} runs {dict(statuses)}, {len(damaged)} unreadable files, "
        f"{len(lost)} of {len(finished)} finished steps lost, {len(untold)} reports undelivered, "
        f"{sum(n_told.values()) - len(n_told)} duplicates",
        *damaged,
        *lost,
        *untold,
        flush=True,
    )
    return not (damaged or lost or untold)


def kills(home, server):
    configure(home, server, {"cron": ALWAYS, "room": "quiet", "simulate": True})
    random = np.random.default_rng(1)
    finished, damaged = set(), set()
    for _ in range(N_KILLS):
        server.offline = random.random() < 0.2
        daemon = start(home)
        time.sleep(random.uniform(0.3, 20))
        kill(daemon, children_too=random.random() < 0.75)
        until(lambda: not locks.is_held(Home(home).room_lock))
        finished |= finished_steps(home)
        damaged |= unreadable(home)
    server.offline = False
    wind_down(home, server)
    return report(f"{N_KILLS} kills", home, server, finished, damaged)


def full_disk(home, server):
    """Fills the disk in the middle of a run."""
    configure(home, server, {"cron": ALWAYS})
    daemon = start(home)
    try:
        until(lambda: server.texts("PASSED"))
        before = finished_steps(home)
        until(lambda: finished_steps(home) - before)
        with contextlib.suppress(OSError), (home / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(1 << 20))
        until(lambda: server.texts("RIG IS BROKEN"))
        time.sleep(15)
        finished = finished_steps(home)
        damaged = unreadable(home)
        was = state(home)
        (home / "ballast").unlink()
        until(lambda: server.texts("works again") and len(server.texts("PASSED")) > 1)

        before = finished_steps(home)
        # After the first step of a run, the device is playing.
        until(lambda: any(index == 0 for _, index in finished_steps(home) - before))
        (device,) = until(lambda: children_with(daemon, "room_program.py"))
        began = time.monotonic()
        daemon.terminate()
        until(lambda: not device.is_running() or device.status() == psutil.STATUS_ZOMBIE)
        print(f"SIGTERM closed the sound device within {time.monotonic() - began:.2f} s.")
        daemon.wait()
    finally:
        kill(daemon)
    wind_down(home, server)
    n_alarms = len(server.texts("RIG IS BROKEN"))
    print(f"With the disk full it was {was}, and the owner heard so {n_alarms} time(s).")
    return report("A full disk", home, server, finished, damaged)


def main():
    rig = Rig.calibrated()
    held = []
    for campaign in (full_disk, kills):
        with (
            tempfile.TemporaryDirectory() as folder,
            FakeTelegram() as server,
            contextlib.ExitStack() as stack,
        ):
            if campaign is full_disk:
                mount = ["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", folder]
                subprocess.run(mount, check=True)
                stack.callback(subprocess.run, ["umount", "-l", folder])
            room(Path(folder), rig, [step()] * 3, n_replies=3)
            held.append(campaign(Path(folder), server))
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
