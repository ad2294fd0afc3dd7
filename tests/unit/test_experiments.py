"""The order of arms, the statistics of an experiment, its report, and the barge-in map."""

import shlex
from collections import defaultdict

import experiments
import numpy as np
import pytest
from experiments import USUAL, Truth, simulated_experiment
from hypothesis import given
from hypothesis import strategies as st
from records import record, result

from prober.plan.arms import arms_of
from prober.plan.invocation import Invocation
from prober.plan.plan import turn_order
from prober.plan.selection import CueSweep, Selection
from prober.report import exports
from prober.report.rollup import rollup
from prober.results.barge_in_map import MapCell, maps_of
from prober.results.compare_arms import compare_arms
from prober.results.paired import Trial, estimate


def run_of(truths, repeat=6, **asked):
    steps, selection, found = simulated_experiment(1, truths, repeat)
    invocation = Invocation(room="quiet", suite="my suite.yaml", **asked)
    return record(*steps, selection=selection, experiment=found, invocation=invocation)


@given(st.integers(2, 6), st.integers(0, 1000), st.integers(1, 4), st.integers(1, 3))
def test_a_steady_drift_adds_the_same_to_every_arm(n_arms, seed, n_conversations, n_pairs):
    arms = list(arms_of({"key": [str(value) for value in range(n_arms)]}))
    places = defaultdict(list)
    for attempt in range(1, 2 * n_pairs + 1):
        for conversation in range(n_conversations):
            for place, arm in enumerate(turn_order(arms, seed, attempt, conversation)):
                places[arm].append(place)
    assert {np.mean(own) for own in places.values()} == {(n_arms - 1) / 2}


def test_a_paired_interval_covers_the_planted_difference():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        found = estimate([Trial("one", random.normal(50, 100), 1) for _ in range(8)], grain=0)
        covered.append(abs(found.value - 50) < found.half_width(0.05))
    assert 0.92 < np.mean(covered) < 0.98


def test_one_trial_gives_no_interval_and_no_winner():
    assert estimate([Trial("one", 500, 1)], grain=20).half_width(0.05) == np.inf
    selection = Selection(vary={"k": ("a", "b")})
    steps = [
        result("x", arm="k=a", trial=1, onset_ms=100),
        result("x", arm="k=b", trial=1, onset_ms=900),
    ]
    found = compare_arms(steps, selection, 200)
    assert (found.finding, found.more_repeats) == ("undecided", 3)


def test_a_planted_best_arm_is_found_in_nine_of_ten_trials():
    right, named = experiments.shares(experiments.PLANTED["2 flaky arms, one 200 ms faster"])
    assert right >= 0.9
    assert named - right <= 0.05


def test_equal_arms_get_a_winner_in_at_most_one_of_twenty_trials():
    assert experiments.shares(experiments.EQUAL["2 equal, flaky arms"])[1] <= 0.05


def test_hard_constraints_outweigh_speed_and_one_passing_arm_passes_the_run():
    run = run_of([Truth(600, fails=0.5), USUAL], has_held_out=True)
    assert (run.experiment.finding, run.experiment.choice) == ("better", "arm=1")
    assert run.verdict == "passed"
    assert 'failures="0"' in exports.junit(run)
    lines = rollup(run)
    assert lines[0].endswith("; arm=1 is better")
    assert lines.index("Required steps failed:") < lines.index("Reply onset:")
    assert shlex.split(lines[-1])[6:] == [
        *("--suite", "my suite.yaml", "--repeat", "6", "--held-out", "--vary", "arm=1")
    ]


def test_the_run_fails_if_every_arm_does():
    assert run_of([Truth(fails=0.5), Truth(fails=0.5)]).verdict == "failed"


def test_the_forecast_of_repeats_is_about_what_it_takes():
    truths, settled = [Truth(900), USUAL], []
    for seed in range(40):
        found = simulated_experiment(seed, truths, repeat=2)[2]
        if found.finding == "undecided" and found.more_repeats:
            again = simulated_experiment(100 + seed, truths, min(2 + found.more_repeats, 20))[2]
            settled.append(again.finding == "better")
    assert len(settled) > 10
    assert np.mean(settled) > 0.6


def test_an_arm_that_the_rig_blocked_is_not_called_worse():
    steps, selection, _ = simulated_experiment(1, [USUAL, USUAL])
    blocked = {"outcome": steps[0].outcome.BLOCKED, "onset_ms": None}
    steps = [step.model_copy(update=blocked) if step.arm == "arm=1" else step for step in steps]
    assert compare_arms(steps, selection, 200).finding == "not_compared"


@pytest.mark.parametrize("has_held_out", [True, False])
def test_only_a_suite_with_held_out_scripts_is_sent_to_them(has_held_out):
    command = rollup(run_of([Truth(600), USUAL], has_held_out=has_held_out))[-1]
    assert ("--held-out" in command, "--seed 2" in command) == (has_held_out, not has_held_out)


def test_the_map_counts_only_stops_that_had_something_to_stop():
    def stop(level_db, outcome, **more):
        place = {"cue_after_s": 1.0, "cue_level_db": level_db, "group": "story"}
        return result("story@", outcome, kind="stop", required=False, **place, **more)

    run = record(
        stop(0, "pass", cancel_ms=300),
        stop(0, "fail", reason="stop_too_slow", cancel_ms=2500),
        stop(0, "fail", reason="no_reply"),
        stop(-20, "fail", reason="stop_ignored", cancel_ms=9000, cancel_is_bound=True),
        selection=Selection(sweep_cue=CueSweep(after_s=(1, 2), levels_db=(-20, 0))),
    )
    (found,) = maps_of(run)
    unplayed = MapCell(0, 0, None)
    assert found.cells == [[MapCell(1, 2, 1400), unplayed], [MapCell(0, 1, None), unplayed]]
    assert "• +0 dB: at 1 s 1 of 2, 1400 ms; at 2 s not judged" in rollup(run)
