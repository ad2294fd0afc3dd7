"""How an answer meets a cue, from observations. The prompt ends at 0 s."""

import pytest
from observations import (
    ABRUPT,
    ALONE,
    CUTS,
    HOLD,
    Said,
    judged,
    kinds_of,
    other_stops,
    verdict,
)

from prober.audio.sound import Span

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
        ([Said(1, 3.7), Said(4.1, 4.4, "Oh, yes, yes.", ends="either")], "answer cut", "pass", 4.4),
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
