"""The daemon under launchd and systemd, and the laptop's sleep, against fakes of their programs."""

import os
import plistlib
import subprocess
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from homes import write, write_suite
from rigs import step
from sessions import session

from prober import locks, sleep
from prober.api import scheduled
from prober.config.home import Home
from prober.config.subject import Profile
from prober.daemon import jobs
from prober.daemon import service as services
from prober.daemon.job import Request
from prober.daemon.service import install, launchd_warnings, service
from prober.errors import InputError, RigError
from prober.files import sha256
from prober.notify.dispatch import rig_fault
from prober.outcomes import Reason
from prober.run.hooks import Hooks

# `bootout` returns while the job is still there for two more looks, and `bootstrap` fails until it
# has gone.
LAUNCHCTL = """
echo "$1" >> calls
n=$(wc -l < calls)
case "$1" in
  print) [ "$n" -le 3 ] || exit 113;;
  bootstrap) [ "$n" -ge 6 ] || exit 5
    echo '{"started_s": 2}' > state/daemon.json; touch state/daemon.lock;;
esac
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Makes a fake program. The real ones of these names are out of reach."""

    def make(name, script):
        (tmp_path / "bin" / name).write_text(
            f"#!/bin/sh\nPATH=/usr/bin:/bin\ncd {tmp_path}\n{script}\n"
        )
        (tmp_path / "bin" / name).chmod(0o755)

    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(sleep, "_POLL_S", 0.01)
    return make


def test_the_systemd_unit_passes_its_verifier(tmp_path, monkeypatch, needs):
    needs("systemd-analyze")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "SECRET")
    install(made := service(tmp_path / 'my "100%" $home', "linux"), Home(tmp_path), start=False)
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", made.path],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == 0
    assert "prober.service" not in done.stderr
    assert "SECRET" not in made.text
    assert 'my \\"100%%\\" $$home" "daemon"' in made.text


def test_the_launchd_agent_parses(tmp_path):
    agent = plistlib.loads(service(tmp_path / "R&D <home>", "darwin").text.encode())
    assert agent["ProgramArguments"][-3:] == ["--home", str(tmp_path / "R&D <home>"), "daemon"]
    assert (agent["ProcessType"], agent["EnvironmentVariables"]["PATH"]) == (
        "Interactive",
        os.environ["PATH"],
    )


def test_a_reinstall_waits_for_launchd_to_let_the_old_job_go_and_for_the_new_daemons_heartbeat(
    tmp_path, program
):
    program("launchctl", LAUNCHCTL)
    with locks.trying(Home(tmp_path).daemon_lock):
        install(service(tmp_path, "darwin"), Home(tmp_path), start=True)
    assert (tmp_path / "calls").read_text().split() == [
        "bootout",
        *["print"] * 3,
        *["bootstrap"] * 2,
    ]


def test_an_install_whose_daemon_never_comes_up_fails_though_an_older_one_is_alive(
    tmp_path, program, monkeypatch
):
    program("systemctl", "true")
    monkeypatch.setattr(services, "FIRST_HEARTBEAT_S", 0.1)
    with (
        locks.trying(Home(tmp_path).daemon_lock),
        pytest.raises(InputError, match=r"no heartbeat.*journalctl"),
    ):
        Home(tmp_path).daemon_notes.write_text('{"started_s": 1}')
        install(service(tmp_path, "linux"), Home(tmp_path), start=True)


@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_the_service_gets_the_devices_the_cache_and_the_proxy_in_a_private_file(
    tmp_path, program, monkeypatch, system
):
    names = (
        "PULSE_SINK",
        "PULSE_SOURCE",
        "PIPEWIRE_NODE",
        "HF_HUB_CACHE",
        "HTTPS_PROXY",
        "SSL_CERT_FILE",
    )
    for name in names:
        monkeypatch.setenv(name, f"value-of-{name}")
    install(made := service(tmp_path, system), Home(tmp_path), start=False)
    assert all(f"value-of-{name}" in made.path.read_text() for name in names)
    assert made.path.stat().st_mode & 0o777 == 0o600


def test_what_macos_keeps_from_a_service_is_warned_of(tmp_path, program):
    write(
        tmp_path / "Documents/rooms/prober.yaml",
        {"subject": {"state_url": "http://robby.local/api/state"}},
    )
    folder, network = launchd_warnings(Home(tmp_path / "Documents/rooms"))
    assert "lies in Documents" in folder
    assert "Local Network" in network
    assert list(launchd_warnings(Home(tmp_path))) == []


def test_a_closed_local_network_is_named_as_the_cause(tmp_path, monkeypatch):
    def no_route(*_, **__):
        raise httpx.ConnectError("[Errno 65] No route to host")

    monkeypatch.setattr(httpx, "get", no_route)
    with pytest.raises(RigError, match="Local Network"):
        Hooks(Profile(state_url="http://robby.local/api/state"), tmp_path).signature()


def test_the_laptop_is_kept_awake_by_every_inhibitor_just_as_long_as_asked(tmp_path, program):
    for name in ("systemd-inhibit", "gnome-session-inhibit"):
        program(name, f'for last; do :; done; touch {name}; "$last"; rm {name}')
    with sleep.awake() as trouble:
        assert (trouble, len(list(tmp_path.glob("*-inhibit")))) == (None, 2)
    assert list(tmp_path.glob("*-inhibit")) == []


def test_a_refused_inhibitor_is_seen(program):
    program("systemd-inhibit", "echo 'Failed to inhibit: Access denied' >&2; exit 1")
    with sleep.awake() as trouble:
        assert "systemd-inhibit failed" in trouble


def test_no_scheduled_run_starts_in_a_macs_maintenance_wake(tmp_path, program):
    program("pmset", "echo 'Current System Capabilities are: CPU Network'")
    answer = jobs.do(
        Home(tmp_path), Request(action="run", entry={"room": "quiet", "distance": "2m"})
    )
    assert answer.state == "deferred"
    assert "maintenance" in answer.lines[0]
    program("pmset", "echo 'Current System Capabilities are: CPU Graphics Audio Network'")
    assert not sleep.in_dark_wake()


def test_a_run_that_a_sleep_cuts_off_is_interrupted_and_the_rig_is_not_called_broken(
    tmp_path, rig, monkeypatch
):
    def falls_asleep(_samples, _now_s):
        monkeypatch.setattr(sleep, "slept_s", lambda: 1e9)
        raise RigError(Reason.DEVICE_FAILED, "It gave no sound.")

    write_suite(tmp_path, [step()], backgrounds={})
    made = replace(
        session(tmp_path, rig, "test"), open_device=lambda: rig.open(on_heard=falls_asleep)
    )
    run = scheduled.guarded(made).run()
    assert run.status == "interrupted"
    assert "fell asleep" in run.warnings[-1]
    assert rig_fault(run) is None


def test_a_job_waits_unless_the_request_has_the_hash_of_the_settings(tmp_path):
    (tmp_path / "prober.yaml").write_text("min_shift_ms: 50")
    home = Home(tmp_path)
    home.made_state()
    assert jobs.do(home, Request(action="report")).state == "deferred"
    request = Request(action="report", settings_sha256=sha256(tmp_path / "prober.yaml"))
    assert jobs.do(home, request).state == "done"
