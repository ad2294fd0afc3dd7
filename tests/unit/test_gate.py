"""What a person who wires `prober run` into CI relies on: exit 0 only for a build that is good."""

import shutil
from xml.etree import ElementTree

import pytest
from records import record, result

from prober.config.home import Home
from prober.pipeline.open_record import concluded
from prober.report.exports import junit
from prober.report.rollup import rollup
from prober.results.promotion import promote
from prober.results.record import EXIT_CODES
from prober.results.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(Home(tmp_path))


def replies(onset_ms, n_steps=4, **more):
    return [result(f"r{n}", onset_ms=onset_ms + n, **more) for n in range(n_steps)]


def gate(run):
    """Returns the exit code, and whether JUnit is green."""
    suite = ElementTree.fromstring(junit(run)).find("testsuite")
    return EXIT_CODES[run.verdict], (suite.get("failures"), suite.get("errors")) == ("0", "0")


@pytest.mark.parametrize(
    ("targets", "onset_ms", "code"),
    [
        ("{onset_p95_ms: 1000}", 1400, 1),
        ("{onset_p95_ms: 2000}", 2400, 1),
        ("{onset_p95_ms: 1000}", 800, 0),
        ("{stop_p95_ms: 1000}", 2400, 0),
        ("{}", 2400, 0),
    ],
)
def test_only_a_target_that_is_set_and_missed_fails_the_run(store, targets, onset_ms, code):
    (store.home.root / "prober.yaml").write_text(f"targets: {targets}")
    store.save_run(concluded(store, record(*replies(onset_ms))))
    assert gate(store.run()) == (code, not code)
    assert ("target missed: Replies in time (0 of 4)" in rollup(store.run())[0]) == bool(code)


def test_junit_has_times_and_the_detail_inside_each_failure():
    checks = [{"name": "contains", "passed": False, "detail": "contains 'Rome'"}]
    step = result("a", "fail", detail="Wrong.", checks=checks, prompt_end_s=2, listened_ms=4500)
    suite = ElementTree.fromstring(junit(record(step, step))).find("testsuite")
    assert (suite.get("time"), suite.find("testcase").get("time")) == ("13.000", "6.500")
    assert suite.findtext("testcase/failure") == "Wrong.\nFAILED contains 'Rome'"


def test_a_baseline_that_is_deleted_before_any_run_used_it_is_missed(store):
    store.save_run(first := concluded(store, record(*replies(800), id="1")))
    assert gate(first) == (0, True)
    promote(store, first)
    shutil.rmtree(store.home.root / "baselines")
    slower = concluded(store, record(*replies(1400), id="2"))
    assert gate(slower) == (3, False)
    assert "its baseline is gone" in rollup(slower)[0]
    promote(store, slower)
    assert gate(concluded(store, record(*replies(1400), id="3"))) == (0, True)


@pytest.mark.parametrize("n_silences", [0, 1, 9])
def test_a_louder_talker_is_never_exit_0_though_silences_are_still_paired(store, n_silences):
    silences = [result(f"quiet{n}", kind="no_reply") for n in range(n_silences)]
    promote(store, record(*replies(800, talker_db_spl={"asked": 65}), *silences))
    run = concluded(store, record(*replies(1400, talker_db_spl={"asked": 66}), *silences))
    assert gate(run) == (3, False)


@pytest.mark.parametrize(
    ("now", "code"),
    [
        (replies(800, 12), 0),
        (replies(800, 1), 0),
        ([*replies(800, 1), *replies(800, 3, scenario="renamed")], 3),
        ([*replies(800, 2), *replies(800, 2, scenario="renamed")], 0),
        ([*replies(1400, 2), *replies(1400, 2, scenario="renamed")], 3),
    ],
)
def test_added_or_removed_steps_cost_nothing_and_lost_ones_hide_no_slowing(store, now, code):
    promote(store, record(*replies(800)))
    assert gate(concluded(store, record(*now))) == (code, not code)
