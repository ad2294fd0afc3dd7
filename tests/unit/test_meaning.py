"""The rules that read a reply: what it answers, whether it does its task, and in which language.

Model-labelled.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import judge_words
from rigs import outcomes, says, step, story

from prober.asr.recogniser import Transcript
from prober.audio.sound import RATE_HZ
from prober.config.step import Expect
from prober.judge.checks import WordJudge


def outcome(language, text, asked="", **expect):
    return WordJudge(language).judge(Expect(**expect), Transcript(text), asked=asked).outcome


@pytest.mark.parametrize(
    ("language", "answer", "text", "wanted"),
    [
        ("en", "Oslo", "Not Bergen, but Oslo.", "pass"),
        ("en", "Oslo", "Sorry for the wait. It's Oslo, not Bergen.", "pass"),
        (
            "en",
            "Oslo",
            "Many think it is Bergen, but the capital is Oslo. No city there is larger than Oslo.",
            "pass",
        ),
        ("en", "Oslo", "It's Bergen. No, wait, Oslo.", "pass"),
        ("en", "Oslo", "It isn't Oslo, it's Bergen.", "fail"),
        ("en", "Oslo", "Oslo. No, wait, Bergen.", "fail"),
        (
            "en",
            "Oslo",
            "It is Oslo, a city by a fjord. Hold on, I got that wrong. It is Bergen.",
            "fail",
        ),
        ("en", "Oslo", "Could it be Oslo?", "fail"),
        ("en", "Oslo", "Oslo or Bergen.", "fail"),
        ("en", "Oslo", "I don't remember whether it was Oslo.", "fail"),
        ("en", "Oslo", "It is Oslo, right?", "uncertain"),
        ("en", "Oslo", "Some people say it is Oslo.", "uncertain"),
        ("en", "1989", "The wall fell in nineteen eighty-nine.", "pass"),
        ("en", "Jane Austen", "That was Austen.", "uncertain"),
        ("de", "Wien", "Nicht Graz, sondern Wien.", "pass"),
        ("de", "Bambus", "Pandas fressen fast nichts anderes als Bambus.", "pass"),
        ("de", "rot", "Sie hat eine rote Schale.", "pass"),
        ("de", "54", "Zusammen ergibt das 54. Einen Übertrag braucht man nicht.", "pass"),
        ("de", "Wien", "Wien ist leider falsch.", "fail"),
        ("de", "Wien", "Dass es Wien ist, bezweifle ich.", "fail"),
        ("de", "Wien", "Meinst du Wien?", "fail"),
        ("de", "Wien", "Wien ist es nicht, sondern Graz.", "fail"),
        ("de", "Wien", "Das ist Wien, ach nein, Entschuldigung, Graz.", "fail"),
        ("de", "7", "Nicht mehr und nicht weniger als sieben.", "pass"),
        ("en", "June", "It rains in May, hardly ever in June.", "fail"),
        ("fr", "Paris", "C'est Paris.", "uncertain"),
    ],
)
def test_an_answer_must_be_given_and_not_only_named(language, answer, text, wanted):
    assert outcome(language, text, answer=answer) == wanted


@pytest.mark.parametrize(
    ("language", "asked", "answer", "text", "wanted"),
    [
        ("en", "What is Norway's capital?", "Oslo", "Playing Oslo Nights on Spotify.", "uncertain"),
        ("en", "Can you play Oslo Nights?", "Oslo", "Playing Oslo Nights on Spotify.", "pass"),
        (
            "de",
            "Was fressen Pandas?",
            "Bambus",
            "Ich habe Bambus auf deine Einkaufsliste gesetzt.",
            "uncertain",
        ),
        (
            "en",
            "How many wings has a bee?",
            "4",
            "It has two wings and four antennae.",
            "uncertain",
        ),
        ("en", "How many wings has a bee?", "4", "It has four wings and two antennae.", "pass"),
        (
            "en",
            "What is the capital of Norway?",
            "Oslo",
            "Oslo is big. The capital of Norway is Bergen.",
            "uncertain",
        ),
    ],
)
def test_the_request_shows_what_an_answer_must_be_about(language, asked, answer, text, wanted):
    assert outcome(language, text, asked, answer=answer) == wanted


def test_contains_stays_literal_where_answer_and_number_do_not():
    text = "It's not 54, it's 56."
    assert [outcome("en", text, **{key: "54"}) for key in ("contains", "answer", "number")] == [
        "pass",
        "fail",
        "fail",
    ]


@pytest.mark.parametrize(
    ("language", "asked", "text", "wanted"),
    [
        ("en", "", "I can suggest a mushroom risotto.", "pass"),
        (
            "en",
            "",
            "I'll find you something quick. How about a cheese omelette with chives?",
            "pass",
        ),
        ("en", "", "I can't taste it myself, but basil and garlic make a fine sauce.", "pass"),
        (
            "en",
            "",
            '"I am sorry, I cannot carry you," said the swan, and the frog hopped home.',
            "pass",
        ),
        ("en", "Is a tomato a fruit?", "Yes.", "pass"),
        ("en", "Can you tell me a joke?", "Yes.", "fail"),
        ("en", "", "Oops, the request timed out.", "fail"),
        ("en", "", "Translation isn't supported on this device yet.", "fail"),
        ("en", "", "Ooh, a hard one. Give me a second.", "fail"),
        ("en", "", "Sure, Maria, I will write you a poem.", "fail"),
        ("en", "Name a river in Spain.", "Name a river in Spain.", "fail"),
        ("en", "Name a river in Spain.", "So you would like me to name a river in Spain?", "fail"),
        ("de", "", "Ich kann dir ein Pilzrisotto empfehlen.", "pass"),
        ("de", "", "Entschuldige die Wartezeit. Der Gipfel liegt auf 2962 Metern.", "pass"),
        (
            "de",
            "",
            "Tut mir leid, sagte der Bär zum Hasen, ich kann dir nicht helfen, und ging in den "
            "Wald.",
            "pass",
        ),
        ("de", "", "Hoppla, die Verbindung zum Server ist abgebrochen.", "fail"),
        ("de", "", "Da bin ich leider überfragt. Schau doch im Internet nach.", "fail"),
        ("de", "", "Geht klar, Maria.", "fail"),
        ("de", "", "Einen Augenblick, ich schlage das kurz für dich nach.", "fail"),
    ],
)
def test_a_task_is_done_by_telling_something(language, asked, text, wanted):
    assert outcome(language, text, asked, does_task=True) == wanted


@pytest.mark.parametrize(
    ("language", "phrase", "text", "wanted"),
    [
        ("en", "1989", "nineteen eighty-nine", "pass"),
        ("en", "2005", "twenty oh five", "pass"),
        ("de", "1989", "neunzehnhundertneunundachtzig", "pass"),
        ("en", "1989", "nineteen ninety-eight", "fail"),
        ("en", "5083", "five, oh, eight, three", "pass"),
        ("en", "5583", "double five eight three", "pass"),
        ("en", "5083", "5-0-8-3-1", "fail"),
        ("en", "July 4th", "the fourth of July", "pass"),
        ("de", "24. Dezember", "am 24.12.2027", "pass"),
        ("de", "24. Dezember", "am 24.11.2027", "fail"),
        ("en", "$2.20", "two dollars and twenty cents", "pass"),
        ("en", "$2", "two euros", "fail"),
        ("de", "4,80 €", "vier Euro achtzig", "pass"),
        ("de", "9:15", "viertel zehn", "pass"),
        ("en", "Iran", "I ran home", "fail"),
        ("en", "notable", "I am not able to", "fail"),
        ("en", "lighthouse", "a light house", "pass"),
    ],
)
def test_quantities_match_in_every_form_and_words_only_as_themselves(
    language, phrase, text, wanted
):
    assert outcome(language, text, contains=phrase) == wanted


@pytest.mark.parametrize(
    ("text", "language", "wanted"),
    [
        ("It is Paris, and it is a lovely city.", None, "fail"),
        ("C'est Paris, et elle est sur la Seine.", None, "fail"),
        ("It is Paris, and it is a lovely city.", "en", "pass"),
        ("It is Paris, and it is a lovely city.", "any", "pass"),
        ("Paris.", None, "pass"),
        ("Das ist Paris, das man auch the City of Light nennt.", None, "pass"),
    ],
)
def test_a_reply_in_another_language_fails_unless_the_step_allows_it(text, language, wanted):
    assert (
        judge_words(Expect(answer="Paris", language=language), text, None, "de").outcome == wanted
    )


def test_a_failed_check_quotes_the_deciding_words_and_no_other_field_does(rig):
    played = rig.play(
        [step(expect={"answer": "68"})], [says()], words="A nice one. It is not 68, Zebra."
    )
    (result,) = played.results
    assert (result.reason, result.checks[0].quote) == ("wrong_words", "It is not 68, Zebra.")
    assert "Zebra" not in result.without_words().model_dump_json()


def test_a_reply_from_two_turns_before_is_a_repeat(rig):
    told = [
        "A bear goes to the doctor because he cannot sleep.",
        "A mouse buys cheese and pays with a button.",
    ]
    reactions = [says(), says("other", what=story()[: 6 * RATE_HZ]), says()]
    steps = [
        step(say=say, expect={"differs_from_previous": True}) for say in ("ask", "other", "ask")
    ]
    played = rig.play(steps, reactions, words=lambda speech: told[len(speech) > 5 * RATE_HZ])
    assert outcomes(played) == ["pass", "pass", "wrong_words"]


PIECES = [
    "nicht",
    "not",
    "no",
    "ich",
    "I",
    "sorry",
    "aber",
    "but",
    "sagte",
    "said",
    "oder",
    "or",
    "dass",
    "that",
]
PIECES += ["kann", "can't", "ist", "is", "Rom", "3", "3.", "7:30", *",.?:„“"]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["de", "en"]))
def test_any_words_get_a_verdict_and_no_answer_passes_without_being_said(parts, language):
    expect = Expect(
        answer="Rom",
        number=3,
        does_task=True,
        responds=True,
        story=True,
        about="Rom",
        no_repeats=True,
    )
    text = " ".join(["Ja", *parts])
    checks = WordJudge(language).judge(expect, Transcript(text), [text], text).checks
    assert "Rom" in parts or not next(check for check in checks if check.name == "answer").passed
    assert all(check.passed or check.quote for check in checks)
