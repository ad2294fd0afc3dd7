"""Holds the real daemon to its promises over scheduled runs, each under a fault drawn at random.

`PYTHONPATH=tests/support python benchmarks/campaign.py [N_RUNS [SEED]]` takes about 30 s a run.
The room is simulated and the Bot API is a fake. The disk is a tmpfs, so run it as root.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
from campaign_faults import KINDS, N_STEPS
from daemons import configure, kill, room, start, until
from fake_telegram import TOKEN, FakeTelegram
from homes import make_home
from rigs import Rig, says, step

from prober import locks
from prober.config.home import Home
from prober.daemon import readiness
from prober.daemon.status import status
from prober.errors import warnings_to
from prober.notify.outbox import Outbox
from prober.results.promotion import promote
from prober.results.store import Store

STEPS = [step()] * N_STEPS
USUAL = {"heartbeat_every": "1s", "retention": {"max_gb": 0.03}}
QUIET_S = 1.6  # without a job. The daemon starts the next within a second.
DEAF = "import os\nwhile data := os.read(0, 9600): os.write(1, bytes(len(data) // 2))"


class Site:
    def __init__(self, folder, server, rig):
        self.home = folder / "disk/home"
        self.server = server
        self.rig = rig
        self._folder = folder
        room(self.home, rig, STEPS, N_STEPS)
        Home(self.home).made_state()
        Home(self.home).token_file.write_text(TOKEN)
        Home(self.home).heartbeat_file.write_text(server.heartbeat_url)
        self.set_clock(0)

    def set_room(self, reactions=None, command=None, deaf=False):
        command = [sys.executable, "-c", DEAF] if deaf else command
        reactions = [says()] * N_STEPS if reactions is None else reactions
        audio = {"command": command} if command else None
        make_home(self.home, self.rig, STEPS, reactions, audio)

    def set_clock(self, ahead_s):
        (self._folder / "next").write_text(str(ahead_s))
        (self._folder / "next").replace(self._folder / "clock")
        self.ahead_s = ahead_s

    def start(self):
        folders = [str(Path(__file__).with_name("wrong_clock").absolute()), os.getenv("PYTHONPATH")]
        wrong_clock = {
            "PYTHONPATH": os.pathsep.join(filter(None, folders)),
            "CLOCK_AHEAD_FILE": str(self._folder / "clock"),
        }
        self.daemon = start(self.home, self._folder / "log", TELEGRAM_BOT_TOKEN="", **wrong_clock)

    def schedule(self, entry=None, **more):
        """Schedules one run, two seconds from now."""
        due = datetime.fromtimestamp(time.time() + self.ahead_s + 2.5)
        entry = {"cron": f"{due:%S %M %H} * * *"} | (entry or {})
        configure(self.home, self.server, entry, **USUAL | more)

    def is_running(self):
        return locks.is_held(Home(self.home).room_lock)

    def wait_until_quiet(self, at_least_s=0, at_most_s=180):
        began_s = busy_s = time.monotonic()
        while True:
            now_s = time.monotonic()
            quiet = now_s >= busy_s + QUIET_S and now_s >= began_s + at_least_s
            if quiet or now_s >= began_s + at_most_s:
                return
            if self.daemon.children() or self.is_running():
                busy_s = now_s
            time.sleep(0.1)

    def status(self):
        """Returns the state that `prober status` finds."""
        if not self.home.exists():
            return "down"
        with warnings_to(lambda _: None):
            home = Home(self.home)
            return status(home, readiness.check(home, may_download=False)).state

    def undelivered(self):
        outbox = Outbox(self.home)
        return [*outbox.waiting(), *outbox.rejected(), *outbox.pending_reports()]


def lost_steps(site):
    """Returns the recent steps with a take on the disk and no result in their record."""
    store = Store(Home(site.home))
    lost = []
    for path in sorted(site.home.glob("results/*/takes/*/take.json"))[-3 * N_STEPS :]:
        run_id, number = path.parts[-4], path.parts[-2]
        if store.read(run_id).steps[int(number) - 1].reason in ("not_run", "internal_error"):
            lost.append(f"{run_id}/{number}")
    return lost


def untruths(fault, heard):
    text = "\n".join(heard)
    if (fault.worse or fault.uncompared) and re.search(r"(?m)No regression|^PASSED[^;]*?$", text):
        yield "a false all-clear"
    if not fault.worse and re.search(r"(?m)^(FAILED|REGRESSED)", text):
        yield "the subject was blamed"
    if not fault.of_rig and "RIG IS BROKEN" in text:
        yield "the rig was blamed"


def one_run(site, fault, random, standing):
    """Returns how the owner learnt of it, and the promises that were broken.

    `standing` is the owner's last message, if that was the alarm for this same fault. It is not to
    be sent twice.
    """
    server = site.server
    broken = []
    site.schedule(**fault.settings or {})
    fault.before_run()
    if fault.during_run:
        until(site.is_running)
        time.sleep(random.uniform(0, 9))
        fault.during_run()
    site.wait_until_quiet(4, 40 if fault.name.startswith("full disk") else 180)
    heard = server.texts()
    healthy = site.status() == "healthy"
    n_beats = len(server.heartbeats)
    if fault.blocks:
        time.sleep(1.5)
        if healthy or len(server.heartbeats) > n_beats:
            broken.append("healthy though it cannot work")
    if heard:
        how = "heard at once"
    elif site.undelivered() and not healthy:
        how = "waited in the outbox"
    elif standing and not healthy:
        how = "had heard already"
    else:
        how = None
        broken.append("silence")
    fault.repair()
    if fault.name.startswith("settings"):
        configure(site.home, server, **USUAL)
    with contextlib.suppress(AssertionError):
        until(lambda: not site.undelivered(), 90)
    site.wait_until_quiet(2)
    if site.undelivered():
        broken.append("never delivered")
    if fault.words and not re.search(fault.words, "\n".join([*standing, *server.texts()])):
        broken.append("the cause was not named")
    broken += untruths(fault, server.texts())
    broken += [f"{name} was lost" for name in lost_steps(site)]
    return how, broken


def campaign(site, n_runs, random):
    site.schedule()
    site.start()
    until(lambda: site.server.texts("PASSED"))
    store = Store(Home(site.home))
    promote(store, store.run())
    site.wait_until_quiet()
    kinds, hows, failures = Counter(), Counter(), Counter()
    standing, last_name = [], None
    for number in range(1, n_runs + 1):
        alarm = [text for text in site.server.texts()[-1:] if text.startswith("THE RIG IS BROKEN")]
        site.server.messages.clear()
        fault = KINDS[random.integers(len(KINDS))](site, random)
        if fault.name != last_name:
            standing = []
        elif alarm:
            standing = alarm
        last_name = fault.name
        how, broken = one_run(site, fault, random, standing)
        kinds[fault.name.partition(":")[0]] += 1
        hows[how] += 1
        failures.update(broken)
        openings = [text[:60] for text in site.server.texts()]
        print(f"{number} {fault.name}: {how}. {openings}", flush=True)
        if broken:
            print("BROKEN:", *broken, *site.server.texts(), sep="\n    ", flush=True)
    n_finished = len(list(site.home.glob("results/*/takes/*/take.json")))
    print(f"Faults: {dict(kinds)}\nThe owner: {dict(hows)}")
    print(f"Finished steps: {n_finished}\nBroken: {dict(failures)}")
    return not failures


def main():
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeTelegram() as server,
        contextlib.ExitStack() as stack,
    ):
        disk = Path(folder, "disk")
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "-l", disk])
        site = Site(Path(folder), server, Rig.calibrated())
        stack.callback(lambda: kill(site.daemon))
        sys.exit(not campaign(site, n_runs, np.random.default_rng(seed)))


if __name__ == "__main__":
    main()
