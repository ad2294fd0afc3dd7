"""The words that only acknowledge, stall or ask whether anybody is there."""

import pytest

from prober.judge.fillers import Fillers, Filling, asks_if_anybody_is_there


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
