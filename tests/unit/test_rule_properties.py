"""What no generated speech may achieve. The prompt ends at 0 s."""

from hypothesis import given
from hypothesis import strategies as st
from observations import (
    ABRUPT,
    ENDS,
    HOLD,
    STORY,
    Said,
    judged,
)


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
