"""The table of what the owner was told: shared by processes, and taken over from old files."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from prober.config.home import Home
from prober.daemon.status import read_state, status
from prober.errors import AudioError, InputError, InputWarning, RigError
from prober.notify.told import PROBLEMS, Cause, Kind, Told, reason_of
from prober.outcomes import Reason

SAMPLES = Path(__file__).parents[1] / "stored"
DEAD = Cause(Kind.RIG, "Sample", "microphone_dead")


def write_json(path, data):
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(data))


@pytest.fixture
def heard():
    return []


@pytest.fixture
def opened(tmp_path, heard):
    return lambda: Told(Home(tmp_path), lambda lines: heard.append(lines[0]))


def test_an_error_has_the_same_reason_in_any_words():
    def errors(words):
        return [
            RigError(Reason.MICROPHONE_DEAD, words),
            RigError(Reason.DEVICE_MISSING, words),
            OSError(errno.ENOSPC, words),
            OSError(errno.EACCES, words),
            AudioError("a.wav", words),
            AudioError("b.wav", words),
            InputError(words),
        ]

    reasons = list(map(reason_of, errors("One.")))
    assert reasons == list(map(reason_of, errors("Other.")))
    assert len(set(reasons)) == len(reasons)


def test_each_run_has_its_own_breakdown_and_two_writers_keep_each_others_rows(opened, heard):
    daemon, job = opened(), opened()
    daemon.broken(DEAD, "Dead.")
    job.broken(Cause(Kind.RIG, "other", DEAD.reason), "Dead.")
    job.save()
    daemon.save()
    job.works("other")
    job.save()
    assert [row.cause for row in opened().rows(*Kind)] == [DEAD]
    assert heard == [
        "THE RIG IS BROKEN: Sample",
        "THE RIG IS BROKEN: other",
        "The rig works again: other",
    ]


def test_a_table_that_is_deleted_or_damaged_is_written_anew_from_memory(tmp_path, opened):
    told, path = opened(), tmp_path / "state/told.json"
    told.broken(DEAD, "Dead.")
    told.save()
    path.unlink()
    told.save()
    path.write_text("{")
    told.read()
    with pytest.warns(InputWarning, match="told.damaged"):
        told.save()
    assert [row.cause.kind for row in opened().rows(*PROBLEMS)] == [Kind.RIG, Kind.FORGOTTEN]
    told.works("sample")
    assert not told.rows(*PROBLEMS)


def test_the_files_of_the_first_release_are_taken_in_and_an_ended_alarm_stays_ended(
    tmp_path, opened, heard
):
    for sample in ("1", "1-additions"):
        shutil.copytree(SAMPLES / sample, tmp_path, dirs_exist_ok=True)
    finding = "The microphone gave digital silence."
    assert status(Home(tmp_path)).problems[:2] == ["b", f"sample: {finding}"]
    opened().save()
    assert not [*tmp_path.glob("state/broken/*"), *tmp_path.glob("outbox/told/*")]
    told = opened()
    assert "test/a fail" in told.row(Kind.RESULT, "sample in quiet at 2m").text
    told.broken(DEAD, finding)
    told.broken(DEAD, "In other words.")
    told.works("Sample")
    told.save()
    assert (heard, opened().rows(*PROBLEMS)) == (["The rig works again: Sample"], [])


def test_an_old_breakdown_keeps_its_earlier_findings_and_its_kind(tmp_path, opened, heard):
    old = {"finding": "Two.", "earlier_findings": ["One."], "of_rig": False}
    write_json(tmp_path / "state/broken/sample.json", old)
    told = opened()
    told.broken(Cause(Kind.START, "sample", "InputError"), "One.")
    told.works("sample")
    assert heard == ["The run works again: sample"]


def test_each_problem_and_remark_of_an_old_daemon_becomes_a_row(tmp_path):
    named = "unchecked home settings schedule clock token sending commands report notes tick task"
    problems = dict.fromkeys([*named.split(), "missed a in b at 2m", "check 1"], "Wrong.")
    remarks = dict.fromkeys(["chats", "heartbeat", "check 1"], "Odd.")
    write_json(tmp_path / "state/daemon.json", {"problems": problems, "remarks": remarks})
    assert [row.cause for row in read_state(Home(tmp_path)).told] == [
        *(Cause(Kind(name)) for name in named.split()),
        Cause(Kind.MISSED, "a in b at 2m"),
        Cause(Kind.FILES, "check 1"),
        Cause(Kind.CHATS),
        Cause(Kind.HEARTBEAT),
        Cause(Kind.FILE_REMARK, "check 1"),
    ]
