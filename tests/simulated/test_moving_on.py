"""`--move-on-early` saves time after a complete answer, and costs no finding."""

import numpy as np
import pytest
from rigs import (
    answer,
    make_suite,
    outcomes,
    says,
    silence,
    speech,
    steady_story,
    step,
    stops,
    story,
)
from scipy import signal

from prober.judge.completeness import is_plainly_complete
from prober.plan.plan import make_plan
from prober.plan.selection import Selection
from prober.stimulus import fixtures

pytestmark = pytest.mark.slow

EARLY = Selection(move_on_early=True)
SUM = step(expect={"answer": "68"}, timeout_s=5)
FILLER = "Let me check."


def by_waveform(samples):
    filler = speech(FILLER)
    match = np.abs(signal.correlate(samples, filler)).max() / np.linalg.norm(filler)
    return FILLER if match > 0.5 * np.linalg.norm(samples) else "The answer is 68."


@pytest.mark.parametrize(
    ("keys", "text", "is_complete"),
    [
        ({}, "The answer is 68.", True),
        ({}, "The answer is 68", False),
        ({}, "The answer is 68...", False),
        ({}, "The answer is 67.", False),
        ({}, "One moment, please.", False),
        ({}, "It is 68. Let me check.", False),
        ({"expect": {"does_task": True}}, "The answer is 68.", False),
        ({"expect": {"answer": "68", "forbids": "sorry"}}, "The answer is 68.", False),
        ({"kind": "stop", "cue": "stop"}, "The answer is 68.", False),
    ],
)
def test_what_is_plainly_complete(rig, keys, text, is_complete):
    suite = make_suite([SUM | keys])
    plan = make_plan("test", suite, fixtures.load(suite), rig.site)
    assert is_plainly_complete(text, plan, plan.steps[0]) is is_complete


def test_it_moves_on_after_an_answer_but_not_after_a_filler_or_a_stop(rig):
    late = np.concatenate([speech(FILLER), silence(2.5), answer()])
    reactions = [says(), says(), says(what=late), says("other", what=steady_story())]
    reactions += [stops(resume_after_s=2.0)]
    steps = [SUM, SUM, SUM, step("stop", say="other")]
    played = rig.play(steps, reactions, words=by_waveform, selection=EARLY)
    assert outcomes(played) == ["pass", "pass", "pass", "stop_resumed"]
    first, second, third, _ = played.results
    assert second.listened_ms < first.listened_ms - 1000
    assert (second.onset_ms, second.reply_length_ms) == pytest.approx(
        (first.onset_ms, first.reply_length_ms), abs=20
    )
    assert third.answer_ms > third.onset_ms + 2500


def test_it_never_moves_on_from_a_subject_that_has_paused_in_an_answer(rig):
    pausing = says(what=np.concatenate([answer(), silence(2.3), answer()]))
    played = rig.play([SUM, SUM], [pausing, pausing], selection=EARLY)
    first, second = (result.reply_length_ms for result in played.results)
    assert second == pytest.approx(first, abs=50)
    assert first > 4000


@pytest.mark.parametrize("pause_s", [2.4, 2.9])
def test_a_first_afterthought_never_becomes_the_next_reply(rig, pause_s):
    afterthought = says(what=np.concatenate([answer(), silence(pause_s), story(1)]))
    played = rig.play([SUM, SUM, SUM], [says(), afterthought, says()], selection=EARLY)
    assert outcomes(played) == ["pass", "pass", "subject_busy"]
    assert played.results[-1].onset_ms is None
