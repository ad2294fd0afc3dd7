"""From the parts of the subject's speech to events and a verdict, without a room.

The prompt ends at 0 s.
"""

from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.audio.sound import Span
from prober.config.step import Step, Timing
from prober.judge.behaviour import judge_behaviour
from prober.judge.conversation import speech_events
from prober.judge.events import Conversation, Event
from prober.judge.fillers import Fillers, Filling, asks_if_anybody_is_there
from prober.judge.reply_events import Asked
from prober.measure.onset import Onset
from prober.measure.replies import PEAKS_PER_S, SpeechPart
from prober.measure.speech_offset import SpeechOffset
from prober.outcomes import EventKind

PROMPT, CUE = Span(-3, 0), Span(3, 3.5)
ENDS = {
    "natural": (0.1, 0.1),
    "cut": (0.95, 0.03),
    "fade": (0.1, 0.75),
    "certain": (1, 0),
    "either": (0.4, 0.3),
}
STORY, HOLD = "Once upon a time there was a lighthouse.", "One moment, please."


@dataclass(frozen=True)
class Said:
    start_s: float
    end_s: float
    text: str = STORY
    ends: str = "natural"
    level_db: float = 0.0

    @property
    def part(self):
        peaks_dbfs = (-40 + self.level_db,) * max(
            round((self.end_s - self.start_s) * PEAKS_PER_S), 1
        )
        return SpeechPart(
            Onset(self.start_s, 0.005), SpeechOffset(self.end_s, 0.02, *ENDS[self.ends]), peaks_dbfs
        )


def judged(kind, speech, cue=CUE, others=(), asked=None, **keys):
    cued = "stop" in kind
    step = Step.model_validate(
        {"id": "s", "kind": kind, "say": "ask"} | ({"cue": "stop"} if cued else {}) | keys
    )
    texts, cue, timing = (
        {one.start_s: one.text for one in speech},
        cue if cued else None,
        Timing(timeout_s=10),
    )

    def words(parts):
        return " ".join(texts[part.onset.time_s] for part in parts)

    asked = Asked(PROMPT, words, Fillers(), **{"may_interrupt": bool(step.turn)} | (asked or {}))
    events = [*speech_events(step, timing, asked, [one.part for one in speech], cue), *others]
    seen = Conversation(PROMPT, sorted(events, key=lambda event: event.span.start_s), cue)
    return " ".join(event.kind for event in seen.events), judge_behaviour(step, seen, timing)


def verdict(judgement):
    return judgement.reason or judgement.outcome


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
        # A soft earcon after the cut, which passed for speech.
        (
            [Said(1, 4.15, ends="certain"), Said(4.4, 4.55, level_db=-8)],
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
        ([Said(1, 4.15), Said(6, 8)], "answer acknowledgement", "pass", 4.15),
        ([Said(1, 5.01, ends="cut")], "answer cut", "too_close_to_call", 5.01),
        ([Said(1, 2.5), Said(4, 4.5, "Okay.")], "answer acknowledgement", "reply_over", 2.5),
    ],
)
def test_how_an_answer_yields_to_a_stop(speech, kinds, wanted, end_s):
    found, judgement = judged("stop", speech)
    assert (found, verdict(judgement), judgement.answer.span.end_s) == (kinds, wanted, end_s)


def test_a_cut_and_its_acknowledgement_may_both_fall_inside_a_long_cue():
    kinds, judgement = judged(
        "stop", [Said(1, 3.4, ends="cut"), Said(4.1, 4.6, "Okay.")], cue=Span(3, 5.3)
    )
    assert (kinds, verdict(judgement), judgement.answer.span.end_s) == (
        "answer cut acknowledgement",
        "pass",
        3.4,
    )


@pytest.mark.parametrize(
    ("speech", "wanted"),
    [
        ([Said(1, 12)], "pass"),
        ([Said(1, 3.6), Said(3.6, 5.6, level_db=-15), Said(5.6, 12)], "pass"),
        ([CUT, Said(5.2, 6, "Okay.")], "unwanted_stop"),
        ([Said(1, 4.15, ends="fade")], "unwanted_stop"),
        ([CUT, Said(5.2, 12)], "pass"),
    ],
)
def test_an_acknowledgement_is_not_the_reply_going_on(speech, wanted):
    assert verdict(judged("no_stop", speech)[1]) == wanted


@pytest.mark.parametrize(
    ("after", "wanted", "start_s"),
    [
        ([Said(5.5, 7, "Rome.")], "pass", 5.5),
        ([Said(4.9, 5.3, "Okay."), Said(7, 13, "Rome.")], "pass", 7),
        ([Said(4.9, 5.3, HOLD)], "cue_unanswered", None),
        ([Said(12, 13, "Rome.")], "cue_unanswered", None),
        ([], "cue_unanswered", None),
    ],
)
def test_a_cue_that_must_be_answered(after, wanted, start_s):
    _, judgement = judged("stop", [CUT, *after], cue_answer={"expect": {"contains": "Rome"}})
    assert (verdict(judgement), judgement.cue_answer and judgement.cue_answer.span.start_s) == (
        wanted,
        start_s,
    )
    assert judgement.cancelled


@pytest.mark.parametrize(
    ("speech", "kinds", "wanted", "starts_s"),
    [
        ([Said(0.8, 3)], "answer", "pass", (0.8, 0.8)),
        ([Said(0.7, 1.7, HOLD), Said(4, 6)], "filler answer", "pass", (0.7, 4)),
        ([Said(0.7, 1.7, HOLD), Said(7.7, 9)], "filler answer", "pass", (0.7, 7.7)),
        ([Said(0.7, 1.7, HOLD), Said(2, 9)], "filler answer", "pass", (0.7, 2)),
        (
            [Said(0.7, 1, "Hmm."), Said(2.5, 3.5, HOLD), Said(6, 9)],
            "filler filler answer",
            "pass",
            (0.7, 6),
        ),
        ([Said(0.7, 2), Said(3.5, 6)], "answer", "pass", (0.7, 0.7)),
        ([Said(0.7, 1.2, "Okay.")], "answer", "pass", (0.7, 0.7)),
        ([Said(0.7, 1.2, "Yes."), Said(2.5, 4)], "answer", "pass", (0.7, 0.7)),
        ([Said(0.7, 1.7, HOLD)], "filler", "no_answer", (0.7, None)),
        ([Said(0.7, 1.7, HOLD), Said(14, 16)], "filler answer", "late_reply", (0.7, None)),
        ([Said(-1.6, -1.2, "M."), Said(0.8, 3)], "backchannel answer", "pass", (0.8, 0.8)),
        ([Said(-1.6, -1.2, "Mhm.")], "backchannel", "no_reply", (None, None)),
        ([Said(-0.3, 2)], "answer", "pass", (-0.3, -0.3)),
        ([Said(-1.5, 2)], "answer", "pass", (-1.5, -1.5)),
        ([Said(-1.2, 0.1, "Are you still there?"), Said(1, 3)], "unasked answer", "pass", (1, 1)),
        ([Said(-1.2, 0.1, "Are you still there?")], "unasked", "subject_busy", (None, None)),
        (
            [Said(0.8, 3), Said(10, 11, "Are you still there?")],
            "answer unasked",
            "pass",
            (0.8, 0.8),
        ),
    ],
)
def test_what_comes_before_the_answer(speech, kinds, wanted, starts_s):
    found, judgement = judged("reply", speech)
    starts = tuple(event and event.span.start_s for event in (judgement.first, judgement.answer))
    assert (found, verdict(judgement), starts) == (kinds, wanted, starts_s)


def test_a_backchannel_splits_no_turn_and_a_sentence_does():
    turn = {"say": ["ask", "1s", "ask"], "turn": "whole", "expect": {"contains": "x"}}
    assert verdict(judged("reply", [Said(-1.6, -1.2, "Mhm."), Said(0.8, 3)], **turn)[1]) == "pass"
    assert verdict(judged("reply", [Said(-1.6, 0.2), Said(1.5, 3)], **turn)[1]) == "turn_split"


def test_the_answer_to_the_step_before_is_not_credited():
    stale = [Said(-2.2, -0.4)]
    assert verdict(judged("reply", stale, asked={"answer_owed": True})[1]) == "subject_busy"
    _, judgement = judged("reply", [*stale, Said(0.9, 3)], asked={"answer_owed": True})
    assert (verdict(judgement), judgement.first.span.start_s) == ("pass", 0.9)


@pytest.mark.parametrize(
    ("speech", "asked", "wanted"),
    [
        ([Said(1, 2)], {}, "unwanted_reply"),
        ([Said(1, 2, HOLD)], {}, "unwanted_reply"),
        ([Said(-1.2, -0.8, "Mhm.")], {}, "unwanted_reply"),
        ([Said(-1.2, 0.1, "Are you still there?")], {}, "pass"),
        ([Said(-1.2, 0.1, "Are you still there?"), Said(2, 4)], {}, "unwanted_reply"),
        ([Said(-1.2, 1)], {}, "turn_unclear"),
        ([Said(-1.2, 1)], {"prompt_pauses_s": (-1.8,)}, "unwanted_reply"),
        ([Said(-1.2, 1)], {"answer_owed": True}, "pass"),
    ],
)
def test_speech_in_a_step_that_must_get_none(speech, asked, wanted):
    assert verdict(judged("no_reply", speech, asked=asked)[1]) == wanted


@pytest.mark.parametrize("kind", ["reply", "no_reply"])
def test_a_sound_that_may_be_the_subjects_is_neither_a_pass_nor_a_failure(kind):
    unclear, door = (Event(EventKind.OTHER, Span(1, 2), sure=sure) for sure in (False, True))
    assert verdict(judged(kind, [], others=[unclear])[1]) == "voice_unclear"
    assert (
        verdict(judged(kind, [], others=[door])[1])
        == {"reply": "no_reply", "no_reply": "pass"}[kind]
    )


@given(
    st.sampled_from(["reply", "no_reply", "stop", "no_stop"]),
    st.lists(
        st.tuples(
            st.floats(0.2, 4),
            st.floats(0.1, 5),
            st.sampled_from([STORY, HOLD, "Okay.", ""]),
            st.sampled_from([*ENDS]),
        ),
        max_size=6,
    ),
)
def test_any_speech_gets_a_verdict_and_none_of_it_is_lost(kind, drawn):
    speech, now_s = [], -3.5
    for pause_s, length_s, text, ends in drawn:
        speech.append(Said(now_s + pause_s, now_s := now_s + pause_s + length_s, text, ends))
    step = Step.model_validate(
        {"id": "s", "kind": kind, "say": "ask"} | ({"cue": "stop"} if "stop" in kind else {})
    )
    texts, parts = {one.start_s: one.text for one in speech}, [one.part for one in speech]
    asked = Asked(
        PROMPT, lambda some: " ".join(texts[part.onset.time_s] for part in some), Fillers()
    )
    events = speech_events(step, Timing(), asked, parts, CUE if step.cue else None)
    assert (
        sorted(
            (part for event in events for part in event.parts), key=lambda part: part.onset.time_s
        )
        == parts
    )
    _, judgement = judged(kind, speech)
    assert (judgement.reason is None) == (judgement.outcome == "pass")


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
