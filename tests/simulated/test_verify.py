"""The bookkeeping of `prober verify --simulate`: its grid, its truth, and what it counts.

No room is run.
"""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from prober.audio.sound import RATE_HZ, Span
from prober.cli import cli
from prober.config.room import SOUND_M_PER_S
from prober.outcomes import Outcome, Reason
from prober.results.step_result import StepResult
from prober.simulate.conditions import CONDITIONS, GOOD
from prober.simulate.subject import Action, Reaction
from prober.verify import cells, grid
from prober.verify.errors import PROBER, Error, no_reply, summarise
from prober.verify.truth import Truth, prober_errors, truth_of


def default_grid(*conditions):
    return cells.cells(conditions, cells.REVERBERATIONS_S, cells.SNRS_DB, 2.0, 1)


def step(outcome=Outcome.FAIL, **figures):
    return StepResult(
        scenario="verify", id="1", kind="reply", required=True, outcome=outcome, **figures
    )


@pytest.mark.parametrize("name", CONDITIONS)
def test_every_condition_is_run_in_every_room_and_placement_with_and_without_a_television(name):
    chosen = [cell for cell in default_grid() if cell.condition == name]
    assert len(chosen) == (12 if name == GOOD else 4)
    assert len({(cell.beside, cell.snr_db) for cell in chosen}) == 4
    assert {cell.room for cell in chosen} == set(cells.REVERBERATIONS_S)
    assert default_grid(name) == chosen


def test_good_and_ordinary_make_up_the_grid():
    assert default_grid("good") + default_grid("ordinary") == default_grid()


def test_the_truth_counts_from_when_our_sound_left_the_link_and_reached_the_subject():
    notes = SimpleNamespace(origin_s=10.0, prompt=Span(1, 2), cue=Span(4, 5))
    take = SimpleNamespace(notes=notes, recording=SimpleNamespace(duration_s=8.0))
    actions = [
        Action(Reaction("1", say=np.ones(5 * RATE_HZ)), 13.0, True),
        Action(Reaction("cue"), 15.5, True),
    ]
    truth = truth_of(
        take, actions, 0.01 * SOUND_M_PER_S, lambda time_s: 0.004 if time_s > 14 else 0.001
    )
    assert truth.onset_ms == pytest.approx(1000 - 10 - 1)
    assert truth.cancel_ms == pytest.approx(500 - 10 - 4, abs=0.1)
    assert truth_of(take, [Action(actions[0].reaction, 9.0, True)], 2.0, lambda _: 0.0) is None


@pytest.mark.parametrize(
    ("result", "truth", "cued", "counts"),
    [
        (step(reason=Reason.NO_REPLY), None, False, {"n": 0, "n_silent": 1, "n_false": 0}),
        (step(Outcome.PASS, onset_ms=40), None, False, {"n": 0, "n_silent": 1, "n_false": 1}),
        (step(late_reply_ms=2500), None, False, {"n_silent": 1, "n_false": 1}),
        (step(reason=Reason.NO_REPLY), None, True, {"n_silent": 1, "n_false": 1}),
        (
            step(Outcome.BLOCKED, reason=Reason.SUBJECT_BUSY),
            None,
            False,
            {"n_silent": 1, "n_false": 1},
        ),
        (
            step(Outcome.BLOCKED, reason=Reason.LOST_SAMPLES),
            None,
            False,
            {"n_missed": 1, "n_silent": 0, "n_false": 0},
        ),
        (
            step(Outcome.PASS, onset_ms=-300),
            Truth(900, None),
            False,
            {"n": 1, "n_silent": 0, "n_false": 1},
        ),
        (
            step(Outcome.PASS, onset_ms=850),
            Truth(900, None),
            False,
            {"n": 1, "n_missed": 0, "n_false": 0},
        ),
    ],
    ids=[
        "silence",
        "timed",
        "late",
        "cued",
        "before the prompt",
        "blocked",
        "far too early",
        "a little early",
    ],
)
def test_a_reply_where_there_was_none_is_a_false_onset(result, truth, cued, counts):
    onsets, _ = summarise("", prober_errors(result, truth, cued))
    assert onsets.model_dump(include=set(counts)) == counts


@pytest.fixture
def verify(monkeypatch, tmp_path):
    """The command, with cells that are exact on good gear, and that miss a step and invent a reply
    otherwise.
    """

    def run_cell(cell):
        if cell.condition == GOOD:
            return [Error(PROBER, "onset", 1.0, 5.0), no_reply(PROBER, reported=False)]
        return [
            Error(PROBER, "onset", None, missed_for=Reason.LOST_SAMPLES),
            no_reply(PROBER, reported=True),
        ]

    monkeypatch.setattr(grid, "run_cell", run_cell)
    return lambda *arguments: CliRunner().invoke(
        cli, ["--home", str(tmp_path), "verify", *arguments]
    )


def test_ordinary_conditions_are_reported_apart_from_good_gear(verify):
    done = verify("--simulate", "--json")
    rows = {
        row["condition"]: row for row in json.loads(done.stdout)["rows"] if row["figure"] == "onset"
    }
    good = {"ordinary": False, "n": 6, "n_missed": 0, "n_silent": 6, "n_false": 0}
    ordinary = {
        "ordinary": True,
        "n": 16,
        "missed_for": {"lost_samples": 16},
        "n_silent": 16,
        "n_false": 16,
    }
    assert rows["all beside subject"].items() >= good.items()
    assert rows["ordinary, beside subject"].items() >= ordinary.items()
    assert rows["warmer, beside loudspeaker"]["n"] == 2
    assert done.exit_code == 3
    assert verify("--simulate", "--condition", "good").exit_code == 0


def test_the_table_says_why_steps_were_not_timed(verify):
    done = verify("--simulate", "--condition", "walker")
    assert "not timed: 2 lost_samples" in done.output
    assert "A reply was reported where there was none." in done.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--simulate", "--condition", "warm"], "Choose from: ordinary, good, warmer"),
        (["--room", "quiet", "--condition", "good"], "go with --simulate"),
    ],
)
def test_a_condition_that_cannot_be_run_is_refused(verify, arguments, message):
    done = verify(*arguments)
    assert done.exit_code == 2
    assert message in done.output
