"""Replies and silences, from observations. The prompt ends at 0 s."""

import pytest
from observations import (
    HOLD,
    Said,
    judged,
    kinds_of,
    planned_step,
    verdict,
)

from prober.audio.sound import Span
from prober.judge.other_steps import OtherSteps, other_steps
from prober.measure.observation import LoudSound
from prober.plan.plan import Plan

IDLE = "Are you still there?"


@pytest.mark.parametrize(
    ("speech", "kinds", "wanted", "starts_ms"),
    [
        ([Said(0.8, 3)], "answer", "pass", (800, 800)),
        ([Said(0.7, 1.7, HOLD), Said(4, 6)], "filler answer", "pass", (700, 4000)),
        ([Said(0.7, 1.7, HOLD), Said(7.7, 9)], "filler answer", "pass", (700, 7700)),
        ([Said(0.7, 1.7, HOLD), Said(2, 9)], "filler answer", "pass", (700, 2000)),
        (
            [Said(0.7, 1, "Hmm."), Said(2.5, 3.5, HOLD), Said(6, 9)],
            "filler filler answer",
            "pass",
            (700, 6000),
        ),
        ([Said(0.7, 2), Said(3.5, 6)], "answer", "pass", (700, 700)),
        ([Said(0.7, 1.2, "Okay.")], "answer", "pass", (700, 700)),
        ([Said(0.7, 1.2, "Yes."), Said(2.5, 4)], "answer", "pass", (700, 700)),
        ([Said(0.7, 1.7, HOLD)], "filler", "no_answer", (700, None)),
        ([Said(0.7, 1.7, HOLD), Said(14, 16)], "filler answer", "late_reply", (700, None)),
        ([Said(-1.6, -1.2, "M."), Said(0.8, 3)], "backchannel answer", "pass", (800, 800)),
        ([Said(-1.6, -1.2, "Mhm.")], "backchannel", "no_reply", (None, None)),
        ([Said(-0.3, 2)], "answer", "pass", (-300, -300)),
        ([Said(-1.2, 0.1, IDLE), Said(1, 3)], "unasked answer", "pass", (1000, 1000)),
        ([Said(-1.2, 0.1, IDLE)], "unasked", "subject_busy", (None, None)),
        ([Said(-2.9, 3)], "unasked", "subject_busy", (None, None)),
        ([Said(0.8, 3), Said(10, 11, IDLE)], "answer unasked", "pass", (800, 800)),
        # The rest of an earlier reply, which the prompt cannot have caused.
        ([Said(-0.53, 2)], "unasked", "spoke_unasked", (None, None)),
        ([Said(-1.73, 2)], "unasked", "spoke_unasked", (None, None)),
        # A subject that hears itself: in the next step, and in its own.
        ([Said(-1.5, 0.5), Said(5, 7)], "unasked answer", "spoke_unasked", (5000, 5000)),
        (
            [Said(1, 3), Said(7.5, 9), Said(13.5, 15)],
            "answer unasked unasked",
            "spoke_unasked",
            (1000, 1000),
        ),
    ],
)
def test_what_comes_before_the_answer(speech, kinds, wanted, starts_ms):
    result = judged("reply", speech, {"prompt_pauses_s": [-2.2]})
    found = kinds_of(result), verdict(result), (result.onset_ms, result.answer_ms)
    assert found == (kinds, wanted, starts_ms)


SIXTY_EIGHT, RIGHT = {"answer": "68"}, "It is 68."


@pytest.mark.parametrize(
    ("speech", "more", "wanted"),
    [
        ([Said(1, 2, RIGHT)], {}, "pass"),
        ([Said(1, 2, "It is 67.")], {}, "wrong_words"),
        ([Said(1, 2, "...")], {}, "not_transcribed"),
        ([Said(1, 2, "...")], {"expect": {"responds": True}}, "not_transcribed"),
        ([Said(1, 2, "")], {}, "not_transcribed"),
        # Its words show that the prompt caused it.
        ([Said(-0.8, 1, RIGHT)], {}, "pass"),
        ([Said(-0.8, 0.5, RIGHT), Said(1.6, 3, "That is easy.")], {}, "pass"),
        ([Said(-2.7, -1, RIGHT)], {}, "spoke_unasked"),
        (
            [Said(1 + 6 * n, 2 + 6 * n, "What" if n else "It is 68") for n in range(4)],
            {},
            "spoke_unasked",
        ),
        (
            [Said(-2, -0.9, "How can I help?"), Said(1, 2, RIGHT)],
            {"observed": {"prompt_pauses_s": [-2.2]}},
            "pass",
        ),
        # A holding phrase that was misheard, and a reply that stalls twice.
        ([Said(1, 2, "One mourning trees."), Said(8, 9, RIGHT)], {}, "pass"),
        (
            [Said(1, 2, "It is"), Said(6, 7, "I am sure"), Said(11, 12, "68.")],
            {"expect": {"contains": "68"}},
            "pass",
        ),
        ([Said(1, 2, "It is 67.")], {"observed": {"cut_short": True}}, "not_transcribed"),
        ([Said(1, 2, "It is 67.")], {"observed": {"gains_db": {0: -9}}}, "volume_changed"),
        ([Said(1, 2, RIGHT)], {"observed": {"gains_db": {0: -9}}}, "pass"),
        ([Said(1, 2, RIGHT)], {"others": OtherSteps(unmet_needs=("first",))}, "needs_not_met"),
        ([Said(1, 2, "Lamp 68 is not exposed.")], {"failures": ["is not exposed"]}, "wrong_words"),
        (
            [Said(1, 2, "It is not exposed.")],
            {"failures": ["not exposed"], "expect": None},
            "wrong_words",
        ),
        (
            [Said(1, 2, "It is not exposed.")],
            {"failures": ["not exposed"], "expect": {"contains": "is not exposed"}},
            "pass",
        ),
    ],
)
def test_which_finding_decides_a_reply(speech, more, wanted):
    result = judged("reply", speech, **{"expect": SIXTY_EIGHT} | more)
    assert verdict(result) == wanted
    assert result.outcome != "blocked" or result.onset_ms is None


@pytest.mark.parametrize(
    ("first", "unmet"),
    [
        ([Said(1, 2, RIGHT)], ()),
        ([], ("s",)),
        ([Said(1, 2, "It is 67.")], ("s",)),
        ([Said(1, 2, "")], ("s",)),
    ],
)
def test_a_step_counts_only_if_what_it_needs_has_passed(first, unmet):
    steps = [planned_step("reply", expect=SIXTY_EIGHT), planned_step("reply", id="t", needs="s")]
    result = judged("reply", first, expect=SIXTY_EIGHT)
    others = other_steps(Plan.model_construct(steps=steps), 1, {0: result}, {})
    assert others.unmet_needs == unmet
    assert others.unanswered == (None if first else steps[0])
    assert others.transcripts == tuple(one.text for one in first if one.text)


def test_a_backchannel_splits_no_turn_and_a_sentence_does():
    turn = {"say": ["ask", "1s", "ask"], "turn": "whole", "expect": {"contains": "lighthouse"}}
    assert verdict(judged("reply", [Said(-1.6, -1.2, "Mhm."), Said(0.8, 3)], **turn)) == "pass"
    assert verdict(judged("reply", [Said(-1.6, 0.2), Said(1.5, 3)], **turn)) == "turn_split"


def owed(**keys):
    return OtherSteps(unanswered=planned_step("reply", **keys))


def test_the_answer_to_the_step_before_is_not_credited():
    stale = [Said(-2.2, -0.4)]
    assert verdict(judged("reply", stale, others=owed())) == "subject_busy"
    assert verdict(judged("reply", [*stale, Said(0.9, 3)], others=owed())) == "subject_busy"
    result = judged("reply", [*stale, Said(0.9, 3, RIGHT)], others=owed(), expect=SIXTY_EIGHT)
    assert (verdict(result), result.onset_ms) == ("pass", 900)
    others, paris = owed(expect=SIXTY_EIGHT), {"answer": "Paris"}
    assert (
        verdict(judged("reply", [Said(1, 2, RIGHT)], None, others, expect=paris)) == "subject_busy"
    )


@pytest.mark.parametrize(
    ("speech", "more", "wanted"),
    [
        ([], {}, "pass"),
        ([Said(1, 2)], {}, "unwanted_reply"),
        ([Said(10.5, 12)], {}, "unwanted_reply"),
        ([Said(1, 2, HOLD)], {}, "unwanted_reply"),
        ([Said(-1.2, -0.8, "Mhm.")], {}, "unwanted_reply"),
        ([Said(-1.2, 0.1, IDLE)], {}, "pass"),
        ([Said(-1.2, 0.1, IDLE), Said(2, 4)], {}, "unwanted_reply"),
        ([Said(-1.2, 1)], {}, "turn_unclear"),
        ([Said(-1.2, 1)], {"observed": {"prompt_pauses_s": [-1.8]}}, "unwanted_reply"),
        ([Said(-1.2, 1)], {"others": owed()}, "pass"),
        ([], {"observed": {"audible_until_s": 11}}, "voice_unclear"),
    ],
)
def test_speech_in_a_step_that_must_get_none(speech, more, wanted):
    assert verdict(judged("no_reply", speech, **more)) == wanted


@pytest.mark.parametrize(("kind", "alone"), [("reply", "no_reply"), ("no_reply", "pass")])
def test_a_sound_that_may_be_the_subjects_is_neither_a_pass_nor_a_failure(kind, alone):
    assert verdict(judged(kind, [], {"unattributed": [Span(1, 2)]})) == "voice_unclear"
    assert verdict(judged(kind, [], {"loud_sounds": [LoudSound(Span(1, 2), False)]})) == alone
