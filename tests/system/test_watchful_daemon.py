"""Whatever goes wrong, the owner hears of it once.

The daemon runs in this process, and its runs play no sound.
"""

import asyncio
import contextlib
import json
import logging
import threading
import time

import pytest
from click.testing import CliRunner
from daemons import ALWAYS, configure, until
from fake_telegram import HEARTBEAT_PATH, TOKEN, FakeTelegram
from homes import write, write_suite
from records import record, result
from rigs import step

from prober.cli import cli
from prober.config.home import Home
from prober.daemon import clock_watch, daemon, jobs, link, notifier, self_check
from prober.daemon.job import Answer, Job
from prober.daemon.status import Findings, status
from prober.notify.outbox import Outbox, texts
from prober.results.store import Store

pytestmark = pytest.mark.slow

DAY_S = 86_400
FORBIDDEN = (403, {"description": "Forbidden: bot was blocked by the user"})


class Site:
    def __init__(self, home, server):
        self.home, self.server, self.runs = home, server, []
        self.answer = Answer(state="done", lines=["PASSED"], has_tested=True)

    def configure(self, entry=None, **more):
        configure(self.home, self.server, {"room": "quiet"} | (entry or {}), **more)

    def with_telegram(self, **keys):
        self.configure(telegram={"chat_ids": [7], "base_url": self.server.base_url} | keys)

    def status(self):
        return status(Home(self.home))

    def becomes(self, state):
        return until(lambda: (found := self.status()).state == state and found, 60)

    def hears(self, words):
        return until(lambda: self.server.texts(words), 60)[-1]

    def ask(self, text, **more):
        n_before = len(self.server.messages)
        self.server.write(text, **more)
        return until(lambda: self.server.texts()[n_before:], 60)[0]

    def command(self, *arguments, typed=None):
        return CliRunner().invoke(cli, ["--home", self.home, *arguments], input=typed)

    @contextlib.contextmanager
    def serving(self):
        served, ended, loop = (
            daemon.Daemon(Home(self.home)),
            asyncio.Event(),
            asyncio.new_event_loop(),
        )
        (
            thread := threading.Thread(target=loop.run_until_complete, args=[served.serve(ended)])
        ).start()
        try:
            until(
                lambda: self.status().state != "down" and Home(self.home).daemon_notes.exists(), 60
            )
            yield
        finally:
            loop.call_soon_threadsafe(ended.set)
            thread.join()
            loop.close()


@pytest.fixture
def site(tmp_path, monkeypatch):
    async def run_here(job, _deadline_s):
        if job.request.action != "run":
            return jobs.do(Home(made.home), job.request)
        made.runs.append(job.request)
        return made.answer

    monkeypatch.setattr(Job, "run", run_here)
    for module, name in ((daemon, "TICK_S"), (link, "_ROUND_S"), (notifier, "_FIRST_PAUSE_S")):
        monkeypatch.setattr(module, name, 0.05)
    monkeypatch.setattr(link, "_FAREWELL_S", 0.5)
    with FakeTelegram() as server:
        made = Site(tmp_path / "home", server)
        write_suite(made.home, [step()], backgrounds={})
        (Home(made.home).made_state() / "telegram-token").write_text(TOKEN)
        made.configure()
        yield made


@pytest.fixture
def set_clock(monkeypatch):
    true_time = time.time
    return lambda ahead_s: monkeypatch.setattr(time, "time", lambda: true_time() + ahead_s)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty or gone"),
        (None, "is empty or gone"),
        ("shedule: []", "unknown key 'shedule'"),
    ],
)
def test_settings_that_are_lost_or_wrong_are_told_once_also_across_a_restart(site, text, cause):
    settings = site.home / "prober.yaml"
    with site.serving():
        site.becomes("healthy")
        settings.unlink() if text is None else settings.write_text(text)
        site.hears(cause)
        site.becomes("degraded")
    with site.serving():
        site.hears("running again")
        assert len(site.server.texts(cause)) == 1
        assert cause in site.ask("/run")
        site.configure()
        site.hears("can be read again")
        site.becomes("healthy")


@pytest.mark.parametrize("typo", ["min_shift_ms: soon", "quiet_hours: [", "\tretry_every: 1s"])
def test_a_first_start_with_a_typo_tells_the_owner(site, typo):
    (site.home / "prober.yaml").write_text(f"{typo}\n{(site.home / 'prober.yaml').read_text()}")
    with site.serving():
        assert "prober.yaml, line " in site.hears("The settings have a mistake")
        assert site.status().state == "degraded"


def test_with_nobody_to_tell_a_typo_ends_the_daemon(site):
    (site.home / "prober.yaml").write_text("shedule: []")
    assert site.command("daemon").exit_code == 2


def test_a_mistake_that_the_last_one_hid_is_told_too(site):
    with site.serving():
        site.configure({"room": "quite"})
        site.hears("no room 'quite'")
        site.configure({"room": "quit"})
        site.hears("no room 'quit'")
        for key in ("shedule", "scedule"):
            (site.home / "prober.yaml").write_text(f"{key}: []")
            site.hears(f"unknown key '{key}'")


def test_alarms_that_were_worded_otherwise_before_a_restart_are_not_repeated(site):
    site.answer = Answer(state="failed", lines=["No microphone."], reason="microphone_dead")
    site.configure({"room": "quite", "cron": ALWAYS})
    with site.serving():
        site.hears("no room 'quite'")
        site.hears("No microphone.")
    table = json.loads((path := site.home / "state/told.json").read_text())
    for row in table["rows"]:
        row["text"] = "In other words."
    path.write_text(json.dumps(table))
    with site.serving():
        until(lambda: "In other words." not in site.status().problems[0] and site.runs, 60)
        n_runs = len(site.runs)
        until(lambda: len(site.runs) > n_runs + 1)
    assert [len(site.server.texts(one)) for one in ("no room 'quite'", "No microphone.")] == [1, 1]


def test_the_alarms_of_an_earlier_release_stand_until_a_run_ends_them(site):
    title = "test in quiet at 2m"
    breakdown = {"since": "2026-12-25T12:00:00Z", "finding": "No microphone."}
    (site.home / "state/broken").mkdir()
    (site.home / f"state/broken/{title}.json").write_text(json.dumps(breakdown))
    Home(site.home).daemon_notes.write_text(
        json.dumps({"problems": {f"missed {title}": "Missed."}})
    )
    standing = {f"{title}: No microphone.", "Missed."}
    assert set(site.status().problems) == standing
    for _ in range(2):
        with site.serving():
            site.ask("/help")
            until(lambda: "Next:" in site.status().doing and not list(site.home.glob("*/broken/*")))
            assert set(site.status().problems) == standing
    with site.serving():
        site.server.write("/run")
        site.hears("The rig works again")
        site.becomes("healthy")
    assert not site.server.texts("No microphone.")


def test_a_chat_that_is_removed_is_told_so(site):
    with site.serving():
        site.with_telegram(chat_ids=[8])
        site.hears("no longer in prober.yaml")
        assert site.server.messages[0][0] == 7


def test_a_renamed_home_is_told_and_not_made_anew_and_its_return_is_noticed(site):
    with site.serving():
        site.becomes("healthy")
        elsewhere = site.home.rename(site.home.with_name("elsewhere"))
        site.hears("was moved, renamed or deleted")
        assert site.ask("/status")[:8] == "DEGRADED"
        assert not site.home.exists()
        assert status(Home(elsewhere)).state == "down"
        elsewhere.rename(site.home)
        site.hears("The home is back")
        site.becomes("healthy")


def test_an_alarm_that_is_refused_once_is_said_again(site):
    site.answer, site.server.troubles = (
        Answer(state="failed", lines=["No microphone."], reason="microphone_dead"),
        [FORBIDDEN] * 2,
    )
    site.configure({"cron": ALWAYS})
    with site.serving():
        again = site.hears("THE RIG IS BROKEN")
        until(lambda: len(site.runs) > 2 and not Outbox(site.home).rejected())
        assert "No microphone." in again
        assert "blocked by the user" in again
        assert site.server.texts() == [again]
        site.answer = Answer(
            state="failed", lines=["No loudspeaker."], reason="loudspeaker_unheard"
        )
        site.hears("No loudspeaker.")
    assert len(list(site.home.rglob("*.rejected"))) == 1


def test_odd_and_damaged_files_in_the_outbox_are_named_and_kept_and_stop_nothing(site):
    outbox = Outbox(site.home)
    damaged, fine = outbox.put((7,), [*texts(["damaged"]), *texts(["fine"])])
    damaged.write_text("{")
    for name in (f"{fine.stem} 2.json", "notes.json"):
        (outbox.folder / name).write_bytes(fine.read_bytes())
    with site.serving():
        told = site.hears("could not be sent")
        site.becomes("healthy")
    assert all(name in told for name in (damaged.stem, f"{fine.stem} 2.json", "notes.json"))
    assert (len(site.server.texts("fine")), len(list(site.home.rglob("*.rejected")))) == (1, 3)


def test_a_rejected_message_that_cannot_be_archived_is_repeated_once(site):
    site.server.troubles = [FORBIDDEN]
    Outbox(site.home).put((7,), texts(["An alarm."]))
    (site.home / "outbox/set-aside").touch()
    with site.serving():
        site.hears("An alarm.")
        time.sleep(1)
        assert len(site.server.texts("An alarm.")) == 1


def test_a_token_file_that_the_settings_name_and_that_is_gone_is_a_mistake_in_them(site):
    (site.home / "token").write_text(TOKEN)
    site.with_telegram(token_file="token")
    with site.serving():
        (site.home / "token").unlink()
        assert "there is no file" in site.hears("The settings have a mistake")


def test_what_only_the_daemon_finds_is_in_the_status_of_a_terminal_too(site):
    site.configure({"room": "quite"})
    with site.serving():
        site.becomes("degraded")
        assert status(Home(site.home), fresh=Findings()).state == "degraded"


def missing_room(site):
    site.configure({"room": "quite"})


def missing_program(site):
    site.configure(subject={"reset": ["./no-such-script"]})


def broken_suite(site):
    (site.home / "cases/test.yaml").write_text("scenarios: {")


def damaged_baseline(site):
    write(Store(Home(site.home)).baseline_file(record(result("a"))), "{")


def damaged_calibration(site):
    write(site.home / "calibration/real/quiet-2m.json", "{")


def damaged_breakdown(site):
    write(site.home / "state/broken/test in quiet at 2m.json", "{")


def damaged_table(site):
    (site.home / "state/told.json").write_text("{")


def lost_token(site):
    Home(site.home).token_file.unlink()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (missing_room, "no room 'quite'"),
        (missing_program, "command 'reset' is missing"),
        (broken_suite, "test.yaml, line "),
        (damaged_baseline, "quiet-2m.json"),
        (damaged_calibration, "quiet-2m.json"),
        (damaged_breakdown, "at 2m.json"),
        (damaged_table, "told.json"),
        (lost_token, "needs the bot's token"),
    ],
)
def test_it_is_healthy_only_if_the_next_run_can_start_and_be_reported(site, fault, cause):
    with site.serving():
        site.becomes("healthy")
        fault(site)
        site.hears(cause)
        asked = site.ask("/status")
        assert asked[:8] == "DEGRADED"
        assert cause in asked
        assert len(site.server.texts(cause)) == 2
        shown = site.command("status")
        assert shown.exit_code == 3
        assert cause in shown.stdout


def test_a_run_that_cannot_start_is_not_called_a_broken_rig_and_is_not_told_twice(site):
    site.answer = Answer(state="failed", lines=["Did you mean 'quiet'?"], of_rig=False)
    site.configure({"room": "quite", "cron": ALWAYS})
    with site.serving():
        until(lambda: len(site.runs) > 1)
        site.answer = Answer(state="failed", lines=["A clip is cut off."], of_rig=False)
        assert site.hears("A clip is cut off.").startswith("A RUN CANNOT START")
        assert len(site.server.texts("Did you mean")) == 1


def test_a_token_that_every_poll_is_refused_for_degrades_and_a_new_one_needs_no_restart(site):
    site.server.token = "123456:the-new-token"
    with site.serving():
        until(lambda: any("refused the token" in problem for problem in site.status().problems))
        Home(site.home).token_file.write_text(site.server.token)
        site.hears("refused the token")
        site.becomes("healthy")


def test_a_missed_run_stays_missed_when_the_settings_are_saved_again(site):
    site.answer = Answer(state="deferred", lines=["People were talking in the room."])
    site.configure({"cron": ALWAYS}, wait_up_to="1s")
    with site.serving():
        site.hears("A run was missed")
        site.configure(min_shift_ms=300)
        assert "People were talking" in until(
            lambda: "Next:" in (found := site.ask("/status")) and found
        )
        assert site.status().state == "degraded"


def test_the_schedule_the_digest_and_the_commands_go_on_after_a_wrong_clock_is_put_right(
    site, set_clock
):
    site.configure(
        {"cron": ALWAYS},
        telegram={"chat_ids": [7], "base_url": site.server.base_url, "reports": "daily"},
    )
    with site.serving():
        site.becomes("healthy")
        set_clock(30 * DAY_S)
        site.hears("set forward by 30 days")
        site.hears("Daily digest")
        assert "30 days ahead" in site.ask("/status")
        until(lambda: site.runs and site.runs[-1].clock_ahead_s > 29 * DAY_S)
        set_clock(0)
        site.hears("set back by 30 days")
        until(lambda: site.runs[-1].clock_ahead_s == 0)
        site.becomes("healthy")
        set_clock(1.1 * DAY_S)
        until(lambda: len(site.server.texts("Daily digest")) == 2, 60)


def test_a_clock_that_is_wrong_from_the_start_is_told(site, set_clock):
    set_clock(-7200)
    with site.serving():
        assert "2.0 h behind" in site.hears("clock is wrong")


def test_after_a_sleep_a_pause_is_fetched_before_the_missed_run_starts(
    site, monkeypatch, set_clock
):
    site.configure({"cron": "0 * * * *"}, retry_every="1min", quiet_hours=None)
    with site.serving():
        site.becomes("healthy")
        site.ask("/help")
        # The poll under way is not woken, as a connection that died in the sleep.
        update = {
            "message_id": 1,
            "date": 0,
            "chat": {"id": 7, "type": "private"},
            "text": "/pause",
        }
        time.sleep(0.2)
        site.server.updates.append({"update_id": 99, "message": update})
        n_runs, true_elapsed_s = len(site.runs), clock_watch.elapsed_s
        monkeypatch.setattr(clock_watch, "elapsed_s", lambda: true_elapsed_s() + 3600)
        set_clock(3600)
        site.hears("Paused")
        assert (site.becomes("paused").state, len(site.runs)) == ("paused", n_runs)


def test_a_pause_on_the_laptop_is_told(site):
    with site.serving():
        Home(site.home).pause(True)
        site.hears("Paused on the laptop")


def test_damaged_notes_are_set_aside_and_written_anew(site):
    with site.serving():
        site.becomes("healthy")
        Home(site.home).daemon_notes.write_text("{")
        site.hears("daemon.damaged")
        site.becomes("healthy")


def test_the_monitor_is_called_only_while_all_is_well_and_its_address_stays_secret(
    site, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(self_check, "_FAILED_CALLS", 1)
    refused = site.command("service", "heartbeat", typed=f"{site.server.heartbeat_url}-mistyped\n")
    assert refused.exit_code == 2
    assert "HTTP 404" in refused.stderr
    assert not Home(site.home).heartbeat_file.exists()
    taken = site.command("service", "heartbeat", typed=f"{site.server.heartbeat_url}\n")
    assert (taken.exit_code, Home(site.home).heartbeat_file.stat().st_mode & 0o777) == (0, 0o600)
    site.configure(heartbeat_every="0.1s")
    with site.serving():
        until(lambda: len(site.server.heartbeats) > 4)
        site.configure({"room": "quite"}, heartbeat_every="0.1s")
        site.hears("no room 'quite'")
        n_calls = len(site.server.heartbeats)
        time.sleep(1)
        assert len(site.server.heartbeats) == n_calls
        Home(site.home).heartbeat_file.write_text(f"{site.server.heartbeat_url}-old")
        site.configure(heartbeat_every="0.1s")
        site.hears("HTTP 404")
    notes = Home(site.home).daemon_notes.read_text()
    assert HEARTBEAT_PATH not in "".join(
        [caplog.text, refused.output, taken.output, notes, *site.server.texts()]
    )


def test_a_group_that_became_a_supergroup_is_obeyed_at_once(site):
    site.with_telegram(chat_ids=[-5])
    with site.serving():
        site.server.write(None, chat_id=-5, migrate_to_chat_id=-1005)
        assert site.ask("/pause", chat_id=-1005).startswith("Paused")


def test_an_answer_goes_to_the_topic_that_asked_and_a_report_to_its_own(site):
    site.with_telegram(chat_ids=[-5], topics={"-5": 3})
    site.server.closed_topics = {0}
    with site.serving():
        site.ask("/help", chat_id=-5, message_thread_id=9, is_topic_message=True)
    assert site.server.topics == [9, 3]


def test_in_a_shared_group_a_run_needs_the_bots_name_and_a_pause_says_whom_it_reached(site):
    site.with_telegram(chat_ids=[-5], shared_group=True)
    with site.serving():
        assert "add @room_bot" in site.ask("/run", chat_id=-5)
        assert "holds for @room_bot" in site.ask("/pause", chat_id=-5)
        assert (site.ask("/resume@room_bot", chat_id=-5), site.runs) == ("Resumed.", [])


def test_a_tap_starts_the_entry_that_was_tapped_and_promotes_nothing(site):
    site.configure(
        schedule=[{"suite": "test", "room": "quiet", "distance": one} for one in ("1m", "2m")]
    )
    with site.serving():
        site.hears("Nothing is scheduled")
        tapped = site.ask("/run other").splitlines()[2].split(":")[0]
        assert site.ask(tapped) == "Starting test in quiet at 2m."
        assert "/promote" not in site.ask("/help")
