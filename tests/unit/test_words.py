"""Checks on a reply's words."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from records import judge_words

from prober.asr.recogniser import Transcript
from prober.cli import cli
from prober.config.step import Expect
from prober.judge.checks import WordJudge
from prober.language.phrases import NormalisedText
from prober.language.text import normalise


@pytest.mark.parametrize(
    ("language", "phrase", "text", "outcome"),
    [
        ("en", "68", "It is sixty-eight.", "pass"),
        ("de", "68", "Das sind Achtundsechzig.", "pass"),
        ("de", "achtundsechzig", "68.", "pass"),
        ("en", "68", "168", "fail"),
        ("en", "68", "one hundred and sixty-eight", "fail"),
        ("en", "68", "between sixty and eight", "fail"),
        ("en", "68", "68.5", "fail"),
        ("de", "68", "68,5 Grad", "fail"),
        ("de", "1000", "1.000 Meter", "pass"),
        ("de", "30", "DREISSIG", "pass"),
        ("de", "1", "eine Katze", "fail"),
        ("de", "Straße", "die STRASSE", "pass"),
        ("en", "cat", "a category", "fail"),
        ("en", "New York", "to new-york!", "pass"),
        ("de", "5", "-5 Grad", "fail"),
        ("de", "-5", "Minus fünf Grad", "pass"),
        ("de", "5", "3-5 Grad", "pass"),
        ("en", "68", "seventy minus 2 is 68", "pass"),
        ("en", "68", "sixty-eight point five", "fail"),
        ("de", "68,5", "achtundsechzig Komma fünf", "pass"),
        ("de", "1", "Das ist ein Test", "fail"),
        ("de", "1 Uhr", "um ein Uhr", "pass"),
        ("en", "20", "Twenty. One more thing.", "pass"),
        ("en", "68", "achtundsechzig", "fail"),
        ("de", "Brücke", "die BRUECKE", "pass"),
        ("de", "schön", "schon", "fail"),
        ("en", "cafe", "a café", "pass"),
        ("de", "E-Mail", "eine Email", "pass"),
        ("de", "Hauptbahnhof", "am Haupt-Bahnhof", "pass"),
        ("en", "68", "6 8", "fail"),
        ("en", "2.5", "2.50", "pass"),
        ("en", "-3", "negative three", "pass"),
        ("en", "21st", "the twenty-first floor", "pass"),
        ("en", "third", "the 3rd", "pass"),
        ("en", "May 3", "May third", "pass"),
        ("en", "2", "one second", "fail"),
        ("en", "30", "a thirty second timer", "pass"),
        ("de", "3. Mai", "am dritten Mai", "pass"),
        ("de", "einundzwanzigste", "der 21. Juni", "pass"),
        ("de", "1", "zum ersten Mal", "fail"),
        ("de", "7:30", "um halb acht", "pass"),
        ("de", "8:00", "um halb acht Uhr", "fail"),
        ("de", "19:30", "7.30 Uhr", "pass"),
        ("de", "7:05", "sieben Uhr fünf", "pass"),
        ("de", "7:25", "fünf vor halb acht", "pass"),
        ("en", "7:45", "a quarter to eight", "pass"),
        ("en", "7:30", "seven thirty", "pass"),
        ("en", "7:05", "seven oh five", "pass"),
        ("en", "19:30", "7:30 a.m.", "fail"),
        ("en", "19:00", "7pm", "pass"),
        ("en", "7:30", "half past eight", "fail"),
        ("de", "83000000", "83 Millionen", "pass"),
        ("de", "3,7 Millionen", "3.700.000", "pass"),
        ("en", "1000000", "8 million people", "fail"),
        ("en", "2.5", "two and a half", "pass"),
        ("de", "2,5", "zweieinhalb", "pass"),
        ("de", "384400", "384 400 km", "pass"),
        ("de", "19:00", "7 Uhr morgens", "fail"),
        ("de", "7 Uhr", "7 Uhr 30", "fail"),
        ("de", "19 Uhr", "um sieben Uhr am Montag", "pass"),
        ("de", "7 Uhr", "7:00 Uhr", "pass"),
        ("en", "7:30", "December 25, 7:30 a.m.", "pass"),
        ("en", "10:30", "from 9:15 to 10:30", "pass"),
        ("de", "7:45", "dreiviertel acht", "pass"),
        ("de", "50 Prozent", "50%", "pass"),
        ("de", "50%", "50 Grad", "fail"),
        ("en", "5 dollars", "$5", "pass"),
        ("en", "I can", "I can't do that.", "fail"),
        ("en", "don't know", "I do not know", "pass"),
        ("en", "well", "We'll see", "fail"),
        ("en", "nowhere", "Now, here it is", "fail"),
        ("en", "yes please", "Yes, please.", "pass"),
        ("en", "first", "One moment.", "fail"),
        ("de", "dritte", "3 Äpfel", "fail"),
        ("de", "1 Minute", "auf eine Minute", "pass"),
        ("en", "5", "five degrees below zero", "fail"),
        ("de", "-5", "–5 Grad", "pass"),
        ("en", "not found", "The file wasn't found.", "pass"),
        ("en", "not available", "That is not available.", "pass"),
        ("en", "can't", "I cannot.", "pass"),
        ("en", "I can", "I can't sing, but I can hum.", "pass"),
        ("de", "19:30", "morgens um 7:30 Uhr", "fail"),
        ("de", "19:30", "morgen früh um halb 8", "fail"),
        ("de", "19:30", "07:30 Uhr", "fail"),
        ("de", "19:00", "um 7 Uhr am Morgen", "fail"),
        ("de", "19:00", "morgen um 7 Uhr", "pass"),
        ("de", "07:30", "abends um halb acht", "fail"),
        ("de", "19:30", "heute Abend um halb acht", "pass"),
        ("de", "7:30", "7 Uhr und 30 Minuten", "pass"),
        ("en", "19:00", "tomorrow morning at seven", "fail"),
        ("en", "19:30", "Good morning 7:30 it is", "pass"),
        ("en", "19:30", "07:30 pm", "pass"),
        ("en", "-5", "It is 5°C below zero.", "pass"),
        ("en", "-25", "twenty five degrees below zero", "pass"),
        ("de", "-5", "Es sind 5 Grad Celsius unter Null.", "pass"),
        ("de", "5", "5 Grad minus", "fail"),
        ("en", "2.5", "2½ cups", "pass"),
        ("en", "0.5", "about .5 litres", "pass"),
        ("en", "5000000", "$5 million", "pass"),
        ("de", "3.", "der dritte Planet", "pass"),
        ("de", "3.", "drei Planeten", "fail"),
        ("de", "3. Oktober", "03. Oktober", "pass"),
        ("de", "2024", "am 24.12.2024", "pass"),
        ("ja", "68", "68", "pass"),
    ],
)
def test_contains_takes_whole_words_and_numbers_in_any_spelling(language, phrase, text, outcome):
    assert judge_words(Expect(contains=[phrase]), text, None, language).outcome == outcome


def test_each_failed_check_is_named():
    expect = Expect(
        min_words=4, contains=["Grad"], matches=["Sonne|Regen"], differs_from_previous=True
    )
    verdict = judge_words(expect, "Zwanzig Grad.", "20 grad", "de")
    assert [check.name for check in verdict.checks if not check.passed] == [
        "min_words",
        "matches",
        "differs_from_previous",
    ]
    assert judge_words(expect, "Zwanzig Grad und SONNE.", "20 grad", "de").outcome == "pass"


JOKE = "Ein Roboter geht zum Arzt, weil er seit drei Tagen eine Schraube locker hat."


@pytest.mark.parametrize(
    ("expect", "good", "bad"),
    [
        ({"number": 21.5, "tolerance": 0.5}, "Es sind zweiundzwanzig Grad.", "Es sind 22,1 Grad."),
        ({"number": 1}, "Es ist ein Grad.", "Es ist ein Test."),
        ({"contains": ["5 Minuten"]}, "Timer auf 5 Min. gestellt", "Timer auf 5 Stunden gestellt"),
        ({"matches": ["straße"]}, "Die Strasse", "Der Weg"),
        (
            {"does_task": True},
            "A second is a unit of time.",
            "Okay, on it, just a sec. Happy to help!",
        ),
        ({"number": -4}, "minus vier", "vier"),
        ({"forbids": ["Roboter"]}, "Die Katze mag Roboterstaubsauger.", "Der ROBOTER."),
        ({"contains": ["Fips"]}, "Er heißt Phipps.", "Er heißt Max."),
        ({"max_words": 3}, "Ja, sehr gern.", "Ja, das mache ich."),
        ({"language": "de"}, "Das ist der Zug.", "This is the train to Berlin."),
        (
            {"does_task": True},
            f"Gern, ich erzähle dir einen Witz. {JOKE}",
            "Na klar! Ich erzähle dir gleich einen Witz.",
        ),
        ({"does_task": True}, "Paris.", "Sure, let me look that up for you. Are you ready?"),
        ({"does_task": True}, f"Hier ist einer: {JOKE}", "Alles klar, kein Problem."),
        (
            {"does_task": True},
            "Im Moment sind es achtzehn Grad.",
            "Wird gemacht. Welchen Witz magst du?",
        ),
        (
            {"does_task": True},
            "Sure, it's Paris. Would you like more?",
            "Sure, I'm on it right now.",
        ),
        ({"does_task": True}, "Hier ist es sonnig und warm.", "Einen Moment, bitte."),
        (
            {"does_task": True},
            "It's Paris, would you like to know more?",
            "Oh, great, I'll tell you a joke.",
        ),
        (
            {"does_task": True},
            "Ich kann dir sagen, dass es Paris ist.",
            "Ich schaue nach, ob ich einen Witz finde.",
        ),
        (
            {"does_task": True},
            "Moment, das ist Paris.",
            "Ich erzähle dir eine Geschichte, die dir gefallen wird.",
        ),
        (
            {"no_repeats": True},
            "Eins ist eins. Zwei ist zwei.",
            "Timer ist gestellt. Timer ist gestellt.",
        ),
        (
            {"no_repeats": True},
            f"{JOKE} Ha, ha. Ha, ha.",
            f"{JOKE} {JOKE.replace('Tagen', 'Wochen')}",
        ),
        (
            {"differs_from_previous": True},
            "Ein Roboter geht zum Bäcker und kauft ein Brot aus Blech.",
            f"Gern! {JOKE[:-9]}los hat.",
        ),
    ],
)
def test_each_check_takes_one_reply_and_refuses_another(expect, good, bad):
    language = "en" if good.startswith(("A second", "Paris", "Sure", "It's")) else "de"
    judged = [
        judge_words(Expect(**expect), text, JOKE, language, aliases={"Fips": ("Phipps",)})
        for text in (good, bad)
    ]
    assert [verdict.outcome for verdict in judged] == ["pass", "fail"]


def test_the_words_of_a_heard_reply_do_not_show_its_language():
    assert (
        WordJudge("de").judge(Expect(language="de"), Transcript("Das ist der Zug.", 0.9)).outcome
        == "uncertain"
    )


@given(
    st.integers(0, 23),
    st.integers(0, 59),
    st.sampled_from(["{}:{:02}", "{}.{:02} Uhr", "{} Uhr {}"]),
)
def test_a_time_is_found_however_it_is_written_and_no_other(hour, minute, form):
    heard = NormalisedText(f"Es ist {form.format(hour, minute)}.", "de")
    assert heard.has(f"{hour}:{minute:02}")
    assert not heard.has(f"{(hour + 1) % 24}:{minute:02}")


@given(st.text(max_size=40), st.sampled_from(["de", "en"]))
def test_any_text_can_be_normalised_and_extra_blanks_change_nothing(text, language):
    assert normalise(f"  {text} \n", language) == normalise(f" {text}", language)


@pytest.mark.parametrize(
    ("arguments", "code", "outcome"),
    [
        (["--step", "sum", "--text", "Sixty-eight."], 0, "pass"),
        (["--step", "checklist/sum", "--text", "168"], 1, "fail"),
        (["--step", "stop", "--text", " "], 1, "fail"),
        (["--step", "tv-alone", "--text", ""], 0, "pass"),
        (["--step", "return", "--text", "David.", "--previous", "daniel"], 1, "fail"),
    ],
)
def test_the_judge_command(tmp_path, arguments, code, outcome):
    result = CliRunner().invoke(
        cli, ["--home", tmp_path, "judge", "--suite", "room-checklist-en", "--json", *arguments]
    )
    assert (result.exit_code, json.loads(result.stdout)["outcome"]) == (code, outcome)
