"""The real daemon as a process, in a home of its own."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import psutil
from fake_telegram import TOKEN
from homes import command, make_home, write
from rigs import says, step

from prober.config.home import Home
from prober.daemon.status import status
from prober.results.store import Store

ENTRY = {"suite": "test", "room": "test", "distance": "2m"}
ALWAYS = "* * * * * *"
IN_HALF_A_YEAR = f"0 0 1 {(date.today() + timedelta(days=183)).month} *"
ENDS_WITH_ITS_PARENT = ["sh", "-c", "while kill -0 $PPID; do sleep 0.2; done"]
ENDLESS = [step(), step(effect={"command": "endless"})]
SETTINGS = {
    "whisper_model": "tiny",
    "retry_every": "1s",
    "subject": {"commands": {"endless": ENDS_WITH_ITS_PARENT}, "command_deadline_s": 600},
}


def room(home, rig, steps=None, n_replies=1):
    """Calibrated already."""
    make_home(home, rig, steps or [step()], [says()] * n_replies)
    calibration = rig.calibration.model_copy(
        update={"devices": {"command": Path(sys.executable).name}}
    )
    Store(Home(home)).save_calibration(replace(rig.site, simulated=False), calibration)


def configure(home, server, entry=None, **more):
    telegram = {"chat_ids": [7], "base_url": server.base_url}
    schedule = [ENTRY | {"cron": IN_HALF_A_YEAR} | (entry or {})]
    write(home / ".next.yaml", SETTINGS | {"telegram": telegram, "schedule": schedule} | more)
    (home / ".next.yaml").replace(home / "prober.yaml")


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return found


def state(home):
    return status(Home(home)).state


def start(home, log_file=None, **environment):
    with (log_file or home / "log").open("a") as log:
        environment = os.environ | {"TELEGRAM_BOT_TOKEN": TOKEN} | environment
        return psutil.Popen(
            command(home, "daemon"), stdout=log, stderr=subprocess.STDOUT, env=environment
        )


def children_with(daemon, word):
    found = []
    for child in daemon.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * any(argument.endswith(word) for argument in child.cmdline())
    return found


def kill(daemon, children_too=True):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (daemon, *daemon.children(recursive=True)) if children_too else (daemon,):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    daemon.wait()


@contextlib.contextmanager
def serving(home, **environment):
    daemon = start(home, **environment)
    try:
        until(lambda: state(home) != "down" and Home(home).daemon_notes.exists())
        yield daemon
    finally:
        kill(daemon)
        log = (home / "log").read_text()
        print(log)
    assert TOKEN not in log
    assert "Traceback" not in log
