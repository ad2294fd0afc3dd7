"""The daemon as a process, against a simulated room on a pipe and a fake Bot API server."""

import asyncio
import errno
import json
import os
import pickle
import signal
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from daemons import ALWAYS, ENDLESS, children_with, configure, kill, room, serving, state, until
from fake_telegram import TOKEN, FakeTelegram
from homes import SITE, invoke, make_home, prober, stored_runs
from rigs import NEWS, speech, step

from prober import locks
from prober.config.home import Home
from prober.config.settings import Telegram
from prober.daemon.notifier import Notifier
from prober.daemon.status import status
from prober.notify.outbox import Outbox
from prober.notify.telegram import Sender, connected
from prober.notify.told import Cause, Kind, Told

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with FakeTelegram() as fake:
        yield fake


def answer(server, text, **more):
    n_before = len(server.messages)
    server.write(text, **more)
    return until(lambda: server.texts()[n_before:])[0]


def first_step_passed(home, n_runs=1):
    return until(
        lambda: (
            len(runs := stored_runs(home)) >= n_runs
            and runs[n_runs - 1]["steps"][0]["outcome"] == "pass"
        )
    )


def test_the_owner_runs_stops_pauses_and_promotes_and_nobody_else_does(tmp_path, rig, server):
    room(tmp_path, rig)
    configure(tmp_path, server)
    assert invoke(tmp_path, "status").exit_code == 3
    server.write("/run", age_s=5)
    with serving(tmp_path) as daemon:
        until(lambda: server.texts("came too late"))
        server.write("/run", chat_id=666)
        server.write("/run", kind="edited_message")
        server.write("/run@another_bot")
        assert answer(server, "/status@room_bot").startswith("HEALTHY\nNext: test in test at 2m")
        assert (
            "running here already"
            in prober(tmp_path, "daemon", env=os.environ | {"TELEGRAM_BOT_TOKEN": TOKEN}).stderr
        )
        assert (answer(server, "/pause")[:6], state(tmp_path)) == ("Paused", "paused")
        assert "paused" in answer(server, "/run")
        assert answer(server, "/resume") == "Resumed."
        assert stored_runs(tmp_path) == []

        assert answer(server, "/run").startswith("Starting")
        (job,) = until(lambda: children_with(daemon, "job"))
        assert TOKEN not in f"{job.environ()} {job.cmdline()} {daemon.cmdline()}"
        until(lambda: server.files and not daemon.children())
        assert [answer(server, "/last")] * 2 == server.texts("PASSED: test in test at 2m")
        assert "baseline of test in test at 2m is now" in answer(server, "/promote")

        room(tmp_path, rig, ENDLESS)
        answer(server, "/run 1")
        first_step_passed(tmp_path, 2)
        by_hand = invoke(tmp_path, "run", *SITE, "--suite", "test")
        assert by_hand.exit_code == 3
        assert "Another run is under way" in by_hand.stderr
        answer(server, "/stop")
        until(lambda: server.texts("The run was interrupted."))
    assert ({chat for chat, _ in server.messages}, len(stored_runs(tmp_path))) == ({7}, 2)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.json*"))
    assert stored
    assert TOKEN.encode() not in stored


@pytest.mark.parametrize(
    "ending",
    ["SIGTERM", pytest.param("kill -9 of the daemon", marks=pytest.mark.proof), "kill -9 of all"],
)
def test_a_run_that_is_ended_keeps_its_steps_and_is_reported_across_a_dead_network_and_a_restart(
    tmp_path, rig, server, ending
):
    room(tmp_path, rig, ENDLESS)
    configure(tmp_path, server, {"cron": ALWAYS})
    server.offline = True
    with serving(tmp_path) as daemon:
        first_step_passed(tmp_path)
        children = daemon.children(recursive=True)
        assert children
        if ending == "SIGTERM":
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(120) == 0
        else:
            kill(daemon, children_too="all" in ending)
        until(
            lambda: all(
                not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
                for child in children
            )
        )
    assert state(tmp_path) == "down"
    configure(tmp_path, server)
    server.offline = False
    with serving(tmp_path):
        until(lambda: server.texts("The run was interrupted.") and not Outbox(tmp_path).waiting())
    (run,) = stored_runs(tmp_path)
    assert (run["status"], run["steps"][0]["outcome"], len(server.texts(run["id"]))) == (
        "interrupted",
        "pass",
        1,
    )
    assert bool(server.texts("was stopped")) == (ending == "SIGTERM")


def test_a_hung_hook_and_a_hung_device_are_blocked_and_told_once_and_so_is_the_return(
    tmp_path, rig, server
):
    room(tmp_path, rig)
    hang = [sys.executable, "-c", "import time; time.sleep(600)"]
    configure(
        tmp_path, server, {"cron": ALWAYS}, subject={"reset": hang, "command_deadline_s": 0.5}
    )
    with serving(tmp_path) as daemon:
        until(
            lambda: (
                [run["steps"][0]["reason"] for run in stored_runs(tmp_path)][:1] == ["hook_failed"]
            )
        )
        until(lambda: state(tmp_path) == "degraded")
        configure(tmp_path, server)
        until(lambda: not daemon.children())
        # It answers one block, and then nothing more.
        stalls = "import os, time; os.write(1, bytes(9600)); time.sleep(600)"
        make_home(tmp_path, rig, [step()], [], audio={"command": [sys.executable, "-c", stalls]})
        n_runs = len(stored_runs(tmp_path))
        answer(server, "/run")
        until(lambda: server.texts("gave no sound for 10 s") and not daemon.children())
        assert stored_runs(tmp_path)[n_runs]["steps"][0]["reason"] == "device_failed"
        room(tmp_path, rig)
        answer(server, "/run")
        until(lambda: server.texts("PASSED") and state(tmp_path) == "healthy")
    assert [
        len(server.texts(words)) for words in ("RIG IS BROKEN", "works again", "INCONCLUSIVE")
    ] == [1, 1, 1]


def test_a_frozen_run_is_killed_at_its_deadline_and_the_daemon_goes_on(tmp_path, rig, server):
    room(tmp_path, rig, ENDLESS)
    configure(tmp_path, server, {"cron": ALWAYS, "deadline": "1s"})
    with serving(tmp_path) as daemon:
        job = until(lambda: children_with(daemon, "job"))[0]
        job.suspend()
        until(lambda: server.texts("ended at its deadline"))
        assert not job.is_running()
        assert answer(server, "/status")[:8] == "DEGRADED"


def test_no_sound_is_made_in_quiet_hours_over_people_or_beside_a_run_by_hand(tmp_path, rig, server):
    room(tmp_path, rig)
    scene, script = pickle.loads((tmp_path / "room.pickle").read_bytes())
    (tmp_path / "room.pickle").write_bytes(
        pickle.dumps((replace(scene, elsewhere=speech(NEWS) * 0.02), script))
    )
    now = datetime.now(UTC)
    configure(
        tmp_path,
        server,
        {"cron": ALWAYS},
        quiet_hours=f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}",
    )
    with serving(tmp_path, TZ="UTC") as daemon:
        assert "quiet hours" in answer(server, "/run")
        assert daemon.children() == []
        with locks.trying(Home(tmp_path).room_lock):
            configure(tmp_path, server, {"cron": ALWAYS})
            until(lambda: "by hand" in status(Home(tmp_path)).doing)
        until(lambda: "People were talking" in status(Home(tmp_path)).doing)
        assert json.loads(invoke(tmp_path, "status", "--json").stdout)["state"] == "healthy"
    assert stored_runs(tmp_path) == []


def test_the_owner_hears_once_of_a_disk_too_full_for_the_outbox(tmp_path, server, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def send():
        async with connected(notifier.settings, TOKEN) as bot:
            for _ in range(3):
                await notifier.send(Sender(bot, notifier.outbox))

    notifier = Notifier(Home(tmp_path), Telegram(chat_ids=[7], base_url=server.base_url))
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        for _ in range(2):
            notifier.told.broken(Cause(Kind.RIG, "test", "ENOSPC"), "The disk is full.")
            with pytest.raises(OSError, match="No space"):
                notifier.told.save()
        asyncio.run(send())
    notifier.store()
    notifier.told.save()
    assert (
        len(server.texts("disk is full")),
        notifier.outbox.waiting(),
        [row.cause.about for row in Told(Home(tmp_path)).rows(Kind.RIG)],
    ) == (
        1,
        [],
        ["test"],
    )
