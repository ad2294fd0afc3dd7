"""Makes scheduled runs with the real daemon, each under a fault drawn at random, and holds it to its promises.

`PYTHONPATH=tests/support python benchmarks/campaign.py [N_RUNS [SEED]]` takes about 30 s for each run.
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
        self.home, self.server, self.rig = folder / "disk/home", server, rig
        self._folder, self.ahead_s = folder, 0
        room(self.home, rig, STEPS, N_STEPS)
        Home(self.home).made_state()
        Home(self.home).token_file.write_text(TOKEN)
        Home(self.home).heartbeat_file.write_text(server.heartbeat_url)
        self.set_clock(0)

    def set_room(self, reactions=None, command=None, deaf=False):
        command = [sys.executable, "-c", DEAF] if deaf else command
        reactions = [says()] * N_STEPS if reactions is None else reactions
        make_home(self.home, self.rig, STEPS, reactions, command and {"command": command})

    def set_clock(self, ahead_s):
        (self._folder / "next").write_text(str(ahead_s))
        (self._folder / "next").replace(self._folder / "clock")
        self.ahead_s = ahead_s

    def start(self):
        folders = [str(Path(__file__).with_name("wrong_clock").absolute()), *filter(None, [os.getenv("PYTHONPATH")])]
        wrong_clock = {"PYTHONPATH": os.pathsep.join(folders), "CLOCK_AHEAD_FILE": str(self._folder / "clock")}
        self.daemon = start(self.home, self._folder / "log", TELEGRAM_BOT_TOKEN="", **wrong_clock)

    def schedule(self, entry=None, **more):
        """One run, two seconds from now."""
        due = datetime.fromtimestamp(time.time() + self.ahead_s + 2.5)
        entry = {"cron": f"{due:%S %M %H} * * *"} | (entry or {})
        configure(self.home, self.server, entry, **USUAL | more)

    def is_running(self):
        return locks.is_held(Home(self.home).room_lock)

    def wait_until_quiet(self, at_least_s=0, at_most_s=180):
        began_s = busy_s = time.monotonic()
        while (now_s := time.monotonic()) < began_s + at_most_s and (
            now_s < busy_s + QUIET_S or now_s < began_s + at_least_s
        ):
            busy_s = now_s if self.daemon.children() or self.is_running() else busy_s
            time.sleep(0.1)

    def status(self):
        """As `prober status` finds it."""
        if not self.home.exists():
            return "down"
        with warnings_to(lambda _: None):
            return status(Home(self.home), readiness.check(Home(self.home), may_download=False)).state

    def undelivered(self):
        outbox = Outbox(self.home)
        return [*outbox.waiting(), *outbox.rejected(), *outbox.pending_reports()]


def lost_steps(site):
    """Those with a take on the disk and no result in their record."""
    store = Store(Home(site.home))
    takes = sorted(site.home.glob("results/*/takes/*/take.json"))[-3 * N_STEPS :]
    steps = {
        f"{path.parts[-4]}/{path.parts[-2]}": store.read(path.parts[-4]).steps[int(path.parts[-2]) - 1]
        for path in takes
    }
    return [name for name, one in steps.items() if one.reason in ("not_run", "internal_error")]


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

    `standing` is the owner's last message, if that was the alarm for this same fault. It is not to be sent twice.
    """
    server, broken = site.server, []
    site.schedule(**fault.settings or {})
    fault.before_run()
    if fault.during_run:
        until(site.is_running)
        time.sleep(random.uniform(0, 9))
        fault.during_run()
    site.wait_until_quiet(4, 40 if fault.name.startswith("full disk") else 180)
    heard, state, n_beats = server.texts(), site.status(), len(server.heartbeats)
    if fault.blocks:
        time.sleep(1.5)
        broken += ["healthy though it cannot work"] * (state == "healthy" or len(server.heartbeats) > n_beats)
    how = "heard at once" if heard else "waited in the outbox" if site.undelivered() and state != "healthy" else None
    how = how or ("had heard already" if standing and state != "healthy" else None)
    fault.repair()
    if fault.name.startswith("settings"):
        configure(site.home, server, **USUAL)
    with contextlib.suppress(AssertionError):
        until(lambda: not site.undelivered(), 90)
    site.wait_until_quiet(2)
    broken += ["silence"] * (how is None) + ["never delivered"] * bool(site.undelivered())
    if fault.words and not re.search(fault.words, "\n".join([*standing, *server.texts()])):
        broken.append("the cause was not named")
    return how, [*broken, *untruths(fault, server.texts()), *(f"{name} was lost" for name in lost_steps(site))]


def campaign(site, n_runs, random):
    site.schedule()
    site.start()
    until(lambda: site.server.texts("PASSED"))
    promote(store := Store(Home(site.home)), store.run())
    site.wait_until_quiet()
    kinds, hows, failures = Counter(), Counter(), Counter()
    standing, last_name = [], None
    for number in range(1, n_runs + 1):
        alarm = [text for text in site.server.texts()[-1:] if text.startswith("THE RIG IS BROKEN")] or standing
        site.server.messages.clear()
        fault = KINDS[random.integers(len(KINDS))](site, random)
        standing, last_name = alarm if fault.name == last_name else [], fault.name
        how, broken = one_run(site, fault, random, standing)
        kinds[fault.name.partition(":")[0]] += 1
        hows[how] += 1
        failures.update(broken)
        print(f"{number} {fault.name}: {how}. {[text[:60] for text in site.server.texts()]}", flush=True)
        if broken:
            print("BROKEN:", *broken, *site.server.texts(), sep="\n    ", flush=True)
    n_finished = len(list(site.home.glob("results/*/takes/*/take.json")))
    print(f"Faults: {dict(kinds)}\nThe owner: {dict(hows)}\nFinished steps: {n_finished}\nBroken: {dict(failures)}")
    return not failures


def main():
    n_runs, seed = map(int, [*sys.argv[1:], *["200", "1"][len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as folder, FakeTelegram() as server, contextlib.ExitStack() as stack:
        (disk := Path(folder, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "-l", disk])
        site = Site(Path(folder), server, Rig.calibrated())
        stack.callback(lambda: kill(site.daemon))
        sys.exit(not campaign(site, n_runs, np.random.default_rng(seed)))


if __name__ == "__main__":
    main()
