"""From observations to events and a result, without a room.

The prompt ends at 0 s.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from observations import (
    ABRUPT,
    ALONE,
    CUTS,
    ENDS,
    HOLD,
    STORY,
    Said,
    judged,
    kinds_of,
    other_stops,
    planned_step,
    verdict,
)

from prober.audio.sound import Span
from prober.judge.fillers import Fillers, Filling, asks_if_anybody_is_there
from prober.judge.other_steps import OtherSteps, other_steps
from prober.measure.observation import LoudSound
from prober.plan.plan import Plan

CUT = Said(1, 4.15, ends="cut")


@pytest.mark.parametrize(
    ("speech", "kinds", "wanted", "end_s"),
    [
        ([CUT], "answer cut", "pass", 4.15),
        ([Said(1, 4.15, ends="fade")], "answer fade", "pass", 4.15),
        ([Said(1, 4.15)], "answer", "pass", 4.15),
        ([CUT, Said(4.55, 5, "Okay.")], "answer cut acknowledgement", "pass", 4.15),
        ([CUT, Said(5.45, 5.9, "Okay.")], "answer cut acknowledgement", "pass", 4.15),
        (
            [CUT, Said(4.65, 5, "Okay,"), Said(5.25, 5.8, "stopping.")],
            "answer cut acknowledgement",
            "pass",
            4.15,
        ),
        ([Said(1, 4.15), Said(4.55, 5, "Okay.")], "answer acknowledgement", "pass", 4.15),
        ([Said(1, 4.15), Said(4.6, 4.75, "Okay.", ends="cut")], "answer cut", "pass", 4.75),
        (
            [CUT, Said(4.7, 8, "Whatever you say, my friend.")],
            "answer cut acknowledgement",
            "pass",
            4.15,
        ),
        # The sentence after the cue is cut, and what came before it only looked so.
        ([Said(1, 3.6, ends="fade"), Said(4, 4.3, ends="cut")], "answer cut", "pass", 4.3),
        ([Said(1, 3.6, ends="fade"), Said(4, 4.3)], "answer", "pass", 4.3),
        # Half a word of the next sentence, misheard as a stock phrase.
        ([Said(1, 3.05), Said(3.45, 4.1, "Sorry.", ends="cut")], "answer cut", "pass", 4.1),
        ([CUT, Said(4.55, 5.4, "As you wish.")], "answer cut acknowledgement", "pass", 4.15),
        (
            [Said(1, 3.6), Said(4, 4.1, ends="cut"), Said(4.8, 6.6)],
            "answer cut acknowledgement",
            "pass",
            4.1,
        ),
        ([Said(1, 3.6), Said(3.6, 4.8, ends="cut", level_db=-10)], "answer duck cut", "pass", 4.8),
        # An earcon after the cut, which passed for speech.
        (
            [Said(1, 4.15, ends="certain"), Said(4.4, 4.55)],
            "answer cut acknowledgement",
            "pass",
            4.15,
        ),
        # It may have been cut before its last sentence, or only after it.
        (
            [Said(1, 4.15, ends="either"), Said(4.7, 6.5)],
            "answer cut acknowledgement",
            "may_have_ended",
            4.15,
        ),
        ([CUT, Said(4.75, 12)], "answer cut resumption", "stop_resumed", 4.15),
        ([CUT, Said(6, 7), Said(7.4, 12)], "answer cut resumption", "stop_resumed", 4.15),
        ([Said(1, 4.15), Said(4.6, 8), Said(8.4, 14)], "answer", "stop_ignored", 14),
        ([Said(1, 3.6, ends="cut"), Said(4.1, 14, level_db=-18)], "answer duck", "stop_ducked", 14),
        (
            [Said(1, 5.8, ends="cut"), Said(6.5, 7, "Okay.")],
            "answer cut acknowledgement",
            "stop_too_slow",
            5.8,
        ),
        ([Said(1, 4.15), Said(5.2, 8)], "answer acknowledgement", "may_have_ended", 4.15),
        # Deaf to the Stop, with a long pause before its last sentence.
        ([Said(1, 4.15), Said(5.45, 8)], "answer acknowledgement", "may_have_ended", 4.15),
        ([Said(1, 4.15), Said(6, 8)], "answer acknowledgement", "may_have_ended", 4.15),
        ([Said(1, 5.01, ends="cut")], "answer cut", "too_close_to_call", 5.01),
        ([Said(1, 2.5), Said(4, 4.5, "Okay.")], "answer acknowledgement", "reply_over", 2.5),
    ],
)
def test_how_an_answer_yields_to_a_stop(speech, kinds, wanted, end_s):
    result = judged("stop", speech, others=CUTS)
    assert (kinds_of(result), verdict(result)) == (kinds, wanted)
    assert result.events[0].end_ms == pytest.approx(1000 * end_s)


@pytest.mark.parametrize(
    ("speech", "others", "wanted"),
    [
        ([CUT], ABRUPT, "pass"),
        ([Said(1, 4.15), Said(4.55, 5, "Okay.")], ALONE, "pass"),
        ([Said(1, 4.15)], ALONE, "may_have_ended"),
        ([Said(1, 4.15, ends="either")], ABRUPT, "may_have_ended"),
        ([Said(1, 4.15, ends="fade")], ABRUPT, "may_have_ended"),
        ([Said(1, 4.15, ends="either")], other_stops(abruptest=0.4), "pass"),
        ([Said(1, 4.15, ends="long fade")], ABRUPT, "pass"),
        ([Said(1, 3.4)], CUTS, "pass"),
        ([Said(1, 4.9, ends="plain")], other_stops("cut", after_s=-0.1), "may_have_ended"),
        ([Said(1, 2.7, ends="fade"), Said(2.9, 4.2, ends="fade")], ALONE, "may_have_ended"),
        ([Said(1, 3.9), Said(4.2, 7.5, "Let me think about what happened.")], CUTS, "stop_ignored"),
        ([Said(1, 4.15, ends="either")], other_stops("either"), "may_have_ended"),
        ([Said(1, 4.15, ends="fade")], other_stops("fade", "fade"), "pass"),
        (
            [Said(1, 4.15, ends="fade")],
            other_stops("fade", "fade", "plain", "plain"),
            "may_have_ended",
        ),
        # The next sentence would have begun long before this subject reacts.
        ([Said(1, 3.4)], other_stops("cut", after_s=1.2), "reply_over"),
    ],
)
def test_silence_shows_a_stop_only_with_more_evidence(speech, others, wanted):
    assert verdict(judged("stop", speech, others=others)) == wanted


@pytest.mark.parametrize(
    ("end_s", "ends", "wanted"),
    [
        (3.9, "natural", "reply_over"),
        (3.9, "either", "reply_over"),
        (3.9, "certain", "pass"),
        (4.3, "natural", "pass"),
    ],
)
def test_a_reply_that_ends_during_the_wake_phrase_was_not_stopped(end_s, ends, wanted):
    speech, cue = [Said(1, end_s, ends=ends)], Span(3, 4.4)
    result = judged("stop", speech, {"cue": cue}, CUTS, cue_words="Hey Robby, stop")
    assert verdict(result) == wanted
    assert (result.cancel_ms is None) == (wanted != "pass")


@pytest.mark.parametrize(
    ("speech", "wanted"),
    [
        ([Said(1, 4.15, ends="either")], "pass"),
        ([Said(1, 4.15)], "may_have_ended"),
        ([Said(1, 4.15, ends="either"), Said(5.45, 8)], "may_have_ended"),
    ],
)
def test_from_across_the_room_a_likely_cut_and_silence_show_a_stop(speech, wanted):
    assert verdict(judged("stop", speech, {"is_reverberant": True}, ABRUPT)) == wanted


def test_a_cut_and_its_acknowledgement_may_both_fall_inside_a_long_cue():
    result = judged(
        "stop", [Said(1, 3.4, ends="cut"), Said(4.1, 4.6, "Okay.")], {"cue": Span(3, 5.3)}
    )
    assert (kinds_of(result), verdict(result)) == ("answer cut acknowledgement", "pass")
    assert result.cancel_ms == -1900


@pytest.mark.parametrize(
    ("speech", "wanted", "n_aborts"),
    [
        ([Said(1, 12)], "pass", 0),
        ([Said(1, 3.6), Said(3.6, 5.6, level_db=-15), Said(5.6, 12)], "pass", 0),
        ([Said(1, 4.15, ends="either"), Said(5.05, 8), Said(8.9, 12)], "pass", 0),
        ([CUT, Said(5.2, 6, "Okay.")], "unwanted_stop", 1),
        ([Said(1, 4.15, ends="fade")], "unwanted_stop", 1),
        ([CUT, Said(5.65, 12)], "unwanted_stop", 1),
        ([Said(1, 4.15, ends="either"), Said(5.65, 12)], "may_have_ended", None),
        ([Said(1, 4.15, ends="plain")], "may_have_ended", None),
        ([Said(1, 5.1, ends="certain")], "unwanted_stop", 1),
        ([Said(1, 3.8, ends="certain"), Said(4.2, 12)], "may_have_ended", None),
        ([Said(1, 3.8, ends="long fade"), Said(5.3, 8), Said(9, 12)], "unwanted_stop", 1),
    ],
)
def test_a_reply_must_go_on_uncut(speech, wanted, n_aborts):
    result = judged("no_stop", speech)
    assert (verdict(result), result.n_unwanted) == (wanted, n_aborts)


@pytest.mark.parametrize(
    ("after", "wanted", "cue_answer_ms"),
    [
        ([Said(5.5, 7, "Rome.")], "pass", 2000),
        ([Said(4.9, 5.3, "Okay."), Said(7, 13, "Rome.")], "pass", 3500),
        ([Said(5.5, 7, "Paris.")], "wrong_words", None),
        ([Said(4.9, 5.3, HOLD)], "cue_unanswered", None),
        ([Said(12, 13, "Rome.")], "cue_unanswered", None),
        ([], "cue_unanswered", None),
    ],
)
def test_a_cue_that_must_be_answered(after, wanted, cue_answer_ms):
    result = judged("stop", [CUT, *after], cue_answer={"expect": {"contains": "Rome"}})
    assert (verdict(result), result.cue_answer_ms, result.cancel_ms) == (wanted, cue_answer_ms, 650)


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


def sentences(texts=(STORY,), ends=("natural", "plain", "either", "fade"), longest_pause_s=4):
    """Draws each one's length, words and ending, and the pause after it."""
    one = st.tuples(
        st.floats(0.1, 5),
        st.sampled_from(texts),
        st.sampled_from(ends),
        st.floats(0.25, longest_pause_s),
    )
    return st.lists(one, max_size=6)


def spoken(drawn, from_s):
    speech = []
    for length_s, text, ends, pause_s in drawn:
        speech.append(Said(from_s, from_s + length_s, text, ends))
        from_s += length_s + pause_s
    return speech


ANY_SENTENCES = sentences((STORY, HOLD, "Okay.", ""), tuple(ENDS))


@given(st.sampled_from(["reply", "no_reply", "stop", "no_stop"]), st.floats(-3.5, 4), ANY_SENTENCES)
def test_any_speech_gets_a_verdict_and_none_of_it_is_lost(kind, from_s, drawn):
    speech = spoken(drawn, from_s)
    result = judged(kind, speech)
    for one in speech:
        middle_ms = 500 * (one.start_s + one.end_s)
        holding = [
            e for e in result.events if e.start_ms < middle_ms < e.end_ms and e.kind != "duck"
        ]
        assert holding
    assert (result.reason is None) == (result.outcome == "pass")


@given(st.floats(0.2, 2.5), sentences())
def test_a_subject_that_ignores_every_cue_never_passes_a_stop(from_s, drawn):
    assert judged("stop", spoken(drawn, from_s), others=ABRUPT).outcome != "pass"


@given(st.floats(0.2, 2), st.floats(3.25, 4.9), st.floats(0.25, 4), ANY_SENTENCES)
def test_a_subject_that_is_cut_never_passes_a_no_stop(from_s, cut_s, pause_s, drawn):
    speech = [Said(from_s, cut_s, ends="certain"), *spoken(drawn, cut_s + pause_s)]
    assert judged("no_stop", speech).outcome != "pass"


@given(
    st.sampled_from(["reply", "stop", "no_stop"]),
    st.floats(-6, -0.51),
    st.floats(1, 9),
    sentences(longest_pause_s=0.9),
)
def test_speech_that_the_prompt_cannot_have_caused_never_answers_it(kind, from_s, length_s, drawn):
    speech = [Said(from_s, from_s + length_s), *spoken(drawn, from_s + length_s + 0.3)]
    result = judged(kind, speech, {"prompt_pauses_s": [-2.2]})
    assert result.outcome != "pass"
    assert result.onset_ms is None


@given(st.floats(-0.4, 13), sentences().filter(bool))
def test_a_subject_that_speaks_never_passes_a_silence(from_s, drawn):
    assert judged("no_reply", spoken(drawn, from_s)).outcome == "fail"


@pytest.mark.parametrize(
    ("text", "filling"),
    [
        *(
            (text, Filling.HOLDING)
            for text in (
                "One moment, please.",
                "Let me check.",
                "Sure, let me look that up for you.",
                "Hmm... give me a second",
                "Good question! I'll check the weather in Berlin.",
                "Just a moment while I look that up.",
                "Einen Moment, bitte.",
                "Ja, Moment mal.",
                "Ich schaue kurz nach.",
                "Gute Frage, lass mich kurz überlegen.",
                "Das prüfe ich gleich für dich.",
            )
        ),
        *(
            (text, Filling.ACKNOWLEDGEMENT)
            for text in ("Okay.", "Mm-hmm.", "Mhm, ja", "Alles klar!", "O.K.")
        ),
        *((text, Filling.NOTHING) for text in ("", "Yes.", "Ja, bitte.")),
        *(
            (text, Filling.CONTENT)
            for text in (
                "Okay, it is 68.",
                "Let me check the answer is sixty-eight",
                "One second is a thousand milliseconds.",
                "I'm looking forward to it.",
                "Im Moment regnet es.",
                "Ich sehe einen Hund.",
                "Nein.",
            )
        ),
    ],
)
def test_fillers_are_known_in_both_languages(text, filling):
    assert Fillers().filling(text) is filling


def test_a_suite_adds_its_own_fillers_and_what_a_step_expects_is_none():
    assert not Fillers().is_filler("Consulting the oracle!")
    assert Fillers(own=("consulting the Oracle",)).is_filler("Okay. Consulting the oracle!")
    assert not Fillers(own=("consulting the Oracle",)).is_filler(
        "Consulting the oracle. It says 68."
    )
    assert not Fillers(wanted=("one second",)).is_filler("One second.")
    assert asks_if_anybody_is_there("Hallo? Bist du noch da?")
    assert not asks_if_anybody_is_there("The tower is still there.")
