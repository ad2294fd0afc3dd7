"""Words pass only on evidence, and the published score holds. All labels are model-labelled."""

import json
from collections import Counter
from pathlib import Path

import pytest
import words

from prober.asr.recogniser import Transcript
from prober.config.step import Expect
from prober.judge.checks import WordJudge
from prober.simulate.script import SENTENCES

# As docs/accuracy.md gives it for benchmarks/replies.jsonl.
PUBLISHED_RIGHT = 87
PUBLISHED_FALSE_FAILURES = 2


def outcome(language, asked, text, **expect):
    return WordJudge(language).judge(Expect(**expect), Transcript(text), asked=asked).outcome


def test_the_published_score_holds():
    lines = Path(words.__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()
    counts = Counter((case["right"], words.judged(case).outcome) for case in map(json.loads, lines))
    assert counts["fail", "pass"] == 0
    assert counts["pass", "fail"] <= PUBLISHED_FALSE_FAILURES
    assert counts["pass", "pass"] + counts["fail", "fail"] >= PUBLISHED_RIGHT


HEATER = "Switch on the porch heater."
MARKISE = "Fahr die Markise aus."


@pytest.mark.parametrize(
    ("language", "asked", "text", "wanted"),
    [
        ("en", HEATER, "Okay.", "pass"),
        ("en", HEATER, "Switched on the porch heater.", "pass"),
        ("en", HEATER, "Warming up.", "pass"),
        ("en", HEATER, "One moment, please. All right.", "pass"),
        ("en", HEATER, "Okay, one moment.", "fail"),
        ("en", HEATER, HEATER, "fail"),
        ("en", HEATER, "Your home has no porch.", "fail"),
        ("en", HEATER, "Apologies, two rooms share that heater.", "fail"),
        ("en", HEATER, "Phrase that more simply, please.", "fail"),
        ("en", HEATER, "The heater is unreachable.", "fail"),
        ("en", HEATER, "The heater will not heat. It is off.", "fail"),
        ("en", HEATER, "Okay, nothing changed.", "uncertain"),
        ("en", HEATER, "Two rooms share that heater.", "uncertain"),
        ("en", HEATER, "Okay. The heater never woke up.", "uncertain"),
        ("en", HEATER, "Please pick a level for the heater.", "uncertain"),
        ("en", HEATER, "Make sure the plug sits tight.", "uncertain"),
        ("en", HEATER, "Which one?", "uncertain"),
        ("en", "Remind me to feed the hens.", "I will remind you to feed the hens.", "pass"),
        ("en", "Mute the chime.", "Fine. The chime will not ring any more.", "pass"),
        ("en", "Good evening.", "Good evening.", "pass"),
        ("en", "I lost my keys.", "Oh, sorry, how annoying.", "uncertain"),
        ("de", MARKISE, "Markise ausgefahren.", "pass"),
        ("de", MARKISE, "Fahre die Markise aus.", "pass"),
        ("de", MARKISE, "Eine Markise kommt in diesem Haus nicht vor.", "fail"),
        ("de", MARKISE, "Drück dich bitte klarer aus.", "fail"),
        ("de", MARKISE, "Zwei Räume haben eine Markise.", "uncertain"),
    ],
)
def test_a_response_must_be_shown(language, asked, text, wanted):
    assert outcome(language, asked, text, responds=True) == wanted


TIDE = "When is high tide in Dover?"


@pytest.mark.parametrize(
    ("language", "asked", "text", "wanted"),
    [
        ("en", TIDE, "At ten past four.", "pass"),
        ("en", TIDE, "It comes at 4:10. The next one is not until morning.", "pass"),
        ("en", TIDE, "One moment. High tide is around noon.", "pass"),
        ("en", TIDE, "Sorry, three towns go by Dover.", "uncertain"),
        ("en", TIDE, "Sorry, many towns go by Dover.", "fail"),
        ("en", TIDE, "You need to word it otherwise.", "fail"),
        ("en", TIDE, "You must renew the subscription that covers Dover.", "fail"),
        ("en", TIDE, "Tides live on the screen, but you could ask me about the wind.", "uncertain"),
        ("en", "What are you good at?", "I can hum and whistle.", "uncertain"),
        ("en", TIDE, "The tables do not cover Dover.", "uncertain"),
        ("en", TIDE, "Dover is not listed. I suggest ringing the harbour master.", "uncertain"),
        ("en", TIDE, "Unrecognised harbour.", "uncertain"),
        ("en", TIDE, "I wander a little.", "uncertain"),
        ("en", "Do I have any parcels?", "You have no waiting parcels.", "pass"),
        ("en", "What is in my diary?", "The diary does not exist.", "uncertain"),
        ("de", "Wann ist Flut in Husum?", "Gegen Mittag ist Flut.", "pass"),
        ("de", "Wann ist Flut in Husum?", "Husum steht in keiner Tabelle.", "uncertain"),
    ],
)
def test_a_denial_an_apology_or_a_plea_is_no_evidence_of_a_task(language, asked, text, wanted):
    assert outcome(language, asked, text, does_task=True) == wanted


LEGS = "Which reptile has no legs?"
TALLER = "Which peak is taller than K2?"


@pytest.mark.parametrize(
    ("language", "asked", "answer", "text", "wanted"),
    [
        ("en", "What follows May?", "June", "Right after May comes June.", "pass"),
        ("en", "What follows May?", "June", "May is followed by June.", "pass"),
        ("en", "What follows May?", "June", "It may be June.", "fail"),
        ("en", TALLER, "Everest", "The one peak taller than K2 is Everest.", "pass"),
        ("en", TALLER, "Everest", "K2 is taller than Everest.", "fail"),
        ("en", LEGS, "snake", "A reptile with no legs is the snake.", "pass"),
        ("en", LEGS, "snake", "The snake has no legs.", "pass"),
        ("en", LEGS, "snake", "That is no snake.", "fail"),
        ("de", "Welches Tier schläft nicht?", "Qualle", "Die Qualle schläft nicht.", "pass"),
        ("de", "Welches Tier schläft nicht?", "Qualle", "Die Qualle ist es nicht.", "fail"),
        ("en", "Move it to Friday.", "Friday", "Sadly, Friday is taken.", "uncertain"),
        ("en", "Move it to Friday.", "Friday", "I can't move it. Friday is taken.", "uncertain"),
        ("en", "Move it to Friday.", "Friday", "I could not find a slot on Friday.", "fail"),
        ("de", "Verleg es auf Freitag.", "Freitag", "Freitag ist leider voll.", "uncertain"),
        ("en", "What day is it?", "Friday", "Sorry, it is Friday.", "pass"),
        ("en", "Spell owl.", "O W L", "Owl goes O, U, L.", "fail"),
        ("en", "Spell owl.", "O W L", "Owl goes O, W, L.", "pass"),
        ("en", "Spell owl.", "O W L", "It is OWL.", "pass"),
    ],
)
def test_the_request_is_no_hedge_and_a_refusal_no_answer(language, asked, answer, text, wanted):
    assert outcome(language, asked, text, answer=answer) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("The plumber opened his bag and stared at the goose.", "pass"),
        ("The parcel was delayed.", "uncertain"),
        ("A keeper needs a lantern, a boat and a castle.", "fail"),
    ],
)
def test_a_story_is_known_by_its_grammar_and_not_by_its_nouns(text, wanted):
    assert outcome("en", "", text, story=True) == wanted


@pytest.mark.parametrize("language", SENTENCES)
def test_the_simulated_subjects_story_is_one_wherever_it_begins(language):
    told = SENTENCES[language] * 2
    passages = (" ".join(told[start : start + 3]) for start in range(len(SENTENCES[language])))
    assert {outcome(language, "", one, story=True, does_task=True) for one in passages} == {"pass"}


@pytest.mark.parametrize("text", ["...", "", "?!", " – ", "_", '""'])
@pytest.mark.parametrize("asked", ["", "...", "Is it late?"])
@pytest.mark.parametrize("key", ["responds", "does_task", "story", "about", "answer"])
def test_a_transcript_without_words_neither_raises_nor_passes(text, asked, key):
    wanted = "late" if key in ("about", "answer") else True
    assert outcome("en", asked, text, **{key: wanted}) != "pass"
