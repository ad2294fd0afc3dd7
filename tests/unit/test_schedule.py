"""When the daemon runs, and what it prunes."""

import os
from datetime import datetime, time
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from records import record, result

from prober.config.home import Home
from prober.config.schedule import QuietHours, Retention, ScheduleEntry
from prober.config.settings import Settings
from prober.daemon.scheduler import Scheduler
from prober.results.promotion import promote
from prober.results.retention import prune
from prober.results.store import Store
from prober.run import unattended

BERLIN, DAY_S = ZoneInfo("Europe/Berlin"), 86_400


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


def scheduler(begins, quiet_hours=None, **entry):
    return Scheduler(
        Settings(schedule=[{"room": "quiet", "distance": "2m"} | entry], quiet_hours=quiet_hours),
        at(begins),
        BERLIN,
    )


def runs(begins, n_days, **more):
    plan, started = scheduler(begins, **more), []
    for now_s in np.arange(0, n_days * DAY_S, 300) + at(begins):
        assert plan.advance(now_s, paused=False) == []
        started += [f"{datetime.fromtimestamp(now_s, BERLIN):%d. %H:%M}"] * bool(plan.take(now_s))
    return started


def test_a_time_runs_once_a_day_by_the_wall_clock_across_both_changes():
    assert runs("2026-03-28", 3, times=["2:30"]) == ["28. 02:30", "29. 03:00", "30. 02:30"]
    assert runs("2026-10-24", 3, times=["2:30"]) == ["24. 02:30", "25. 02:30", "26. 02:30"]


def test_crons_day_0_is_sunday_and_its_times_in_quiet_hours_are_left_out():
    assert runs("2026-10-24", 3, cron="0 */6 * * 0", quiet_hours="22:00-7:00") == [
        "25. 12:00",
        "25. 18:00",
    ]


def test_runs_missed_in_sleep_do_not_pile_up():
    plan, woken_s = scheduler("2026-01-01", cron="0 * * * *"), at("2026-01-03 09:10")
    assert plan.advance(woken_s, paused=False) == []
    assert plan.take(woken_s)
    assert plan.advance(woken_s + 1, False) == []
    assert plan.take(woken_s + 1) is None
    plan, woken_s = scheduler("2026-01-01", times="9:00"), at("2026-01-03 15:00")
    assert (len(plan.advance(woken_s, paused=False)), plan.take(woken_s)) == (1, None)


def test_a_sleep_that_begins_in_quiet_hours_still_reports_what_it_missed():
    plan = scheduler("2026-01-05 23:00", cron="0 */6 * * *", quiet_hours="22:00-7:00")
    assert [due.since_s for due in plan.advance(at("2026-01-08 17:00"), paused=False)] == [
        at("2026-01-06 12:00")
    ]
    with pytest.raises(ValueError, match="all its times lie in the quiet hours"):
        scheduler("2026-01-05", cron="* 3 * * *", quiet_hours="22:00-7:00")


def test_a_waiting_run_survives_an_edit_of_the_settings_and_a_restart():
    settings, due_s = (
        Settings(schedule=[{"room": "quiet", "distance": "2m", "times": "9:00"}]),
        at("2026-01-01 09:00"),
    )
    plan = Scheduler(settings, due_s - 60, BERLIN)
    plan.advance(due_s, paused=False)
    restarted = Scheduler(settings, plan.done_until_s(due_s + 5), BERLIN)
    restarted.advance(due_s + 60, paused=False)
    assert (
        plan.changed(settings, due_s + 60).take(due_s + 60)
        == restarted.take(due_s + 60)
        is not None
    )


def test_a_run_that_the_owner_asked_for_starts_even_if_its_entry_is_edited_meanwhile():
    now_s, entry = at("2026-01-01 09:00"), ScheduleEntry(room="quiet", distance="2m")
    plan = scheduler("2026-01-01 09:00")
    plan.ask(entry, now_s)
    assert plan.changed(Settings(), now_s).take(now_s).entry == entry


def test_a_deferred_run_is_tried_again_and_at_last_given_up_with_its_reason():
    plan, due_s = scheduler("2026-01-01", times="9:00"), at("2026-01-01 09:00")
    plan.advance(due_s, paused=False)
    plan.defer(plan.take(due_s), "People.", due_s)
    assert plan.take(due_s + 299) is None
    plan.defer(plan.take(due_s + 300), "People.", due_s + 300)
    assert [due.held_up_by for due in plan.advance(due_s + 7201, paused=False)] == ["People."]


def test_a_run_may_not_reach_into_quiet_hours_and_the_device_enforces_them():
    quiet = QuietHours.model_validate("22:00 - 7:30")
    assert [
        quiet.hold_within(at("2026-01-01 21:50"), seconds, BERLIN) for seconds in (590, 610)
    ] == [False, True]
    device = Mock()
    with pytest.raises(unattended.RunStoppedError, match="It is late"):
        unattended.RunGuard(device, lambda: "It is late.").exchange(np.ones((2400, 2)))
    device.exchange.assert_not_called()


@pytest.mark.parametrize(
    ("text", "found"),
    [("7:30", time(7, 30)), ("22.00 Uhr", time(22)), ("12am", time(0)), ("7 PM", time(19))],
)
def test_times_of_day(text, found):
    assert ScheduleEntry(room="x", distance="2m", times=text).times == (found,)


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({}, "0p 0f 1f 2p 2f 3p 3f"),
        ({"max_age": "1d", "failures_max_age": "10d"}, "0p 0f 2f 3p 3f"),
        ({"max_gb": 5e-6}, "0p 0f 1f 2f 3f"),
        ({"max_gb": 3e-6}, "0p 0f 3f"),
        ({"max_gb": 1e-9}, "0p 0f"),
    ],
)
def test_retention_takes_only_audio_failures_last_and_never_a_baselines(tmp_path, limits, kept):
    store, now_s = Store(Home(tmp_path)), 1000 * DAY_S
    for run_id, age_days in enumerate((400, 40, 5, 0)):
        store.save_run(
            record(result("p", take="takes/p"), result("f", "fail", take="takes/f"), id=str(run_id))
        )
        for take in "pf":
            (path := store.run_folder(str(run_id)) / "takes" / take / "heard.flac").parent.mkdir(
                parents=True
            )
            path.write_bytes(bytes(1000))
            os.utime(path, (0, now_s - age_days * DAY_S))
    promote(store, store.run("0"))
    prune(store, Retention(**limits), now_s)
    assert {path.parts[-4] + path.parts[-2] for path in tmp_path.rglob("*.flac")} == set(
        kept.split()
    )
    assert len(store.run_ids()) == 4


def test_a_clock_that_is_set_back_far_restarts_the_schedule_and_a_small_step_repeats_no_run():
    plan = scheduler("2026-02-01 08:00", times="9:00")
    for moment, starts in (
        ("02-01 09:00", True),
        ("02-01 08:59", False),
        ("02-01 09:00", False),
        ("01-02 08:00", False),
    ):
        plan.advance(at(f"2026-{moment}"), paused=False)
        assert bool(plan.take(at(f"2026-{moment}"))) == starts
    assert plan.upcoming()[0] == at("2026-01-02 09:00")
