"""What is said during a wait, on a clock that the test sets."""

import pytest

from prober import hub
from prober.report.stage_line import REPEAT_EVERY_S, StageLine
from prober.stages import Stage, stages_to


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def line(clock):
    return StageLine(lambda: clock[0])


def test_the_time_left_is_the_forecast_at_first_and_then_follows_the_pace(line, clock):
    line.enter(Stage("Calibrating", 0, left_s=50))
    assert line.text() == "Calibrating: about 50 s left"
    clock[0] = 5
    line.enter(Stage("Calibrating", 0.25, left_s=45))
    assert line.text() == "Calibrating: 25 %, about 15 s left"


def test_a_wait_that_outlasts_its_forecast_says_how_long_it_has_been(line, clock):
    line.enter(Stage("Converting", left_s=10))
    clock[0] = 30
    assert line.text() == "Converting: 30 s so far"
    line.enter(Stage("Converting", 1))
    assert line.text() == ""


def test_a_log_gets_each_new_stage_at_once_and_the_same_one_only_now_and_then(line, clock):
    written = []
    for second in range(2 * int(REPEAT_EVERY_S) + 2):
        clock[0] = second
        line.enter(Stage("Downloading" if second else "Loading"))
        written += [text.partition(":")[0]] if (text := line.due_in_a_log()) else []
    assert written == ["Loading", "Downloading", "Downloading", "Downloading"]


def test_a_download_tells_its_share_and_draws_nothing(capsys):
    told = []
    with stages_to(told.append), hub.progress_bar("a voice")(total=4e6, mininterval=0) as bar:
        bar.update(1e6)
    assert Stage("Downloading a voice", 0.25) in told
    assert capsys.readouterr() == ("", "")
