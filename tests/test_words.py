"""Checks on a reply's words."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from prober.cli import cli
from prober.config.step import Expect
from prober.judge.checks import judge_words
from prober.judge.text import normalise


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
        ("ja", "68", "68", "pass"),
    ],
)
def test_contains_takes_whole_words_and_numbers_in_any_spelling(language, phrase, text, outcome):
    assert judge_words(Expect(contains=[phrase]), text, None, language).outcome == outcome


def test_each_failed_check_is_named():
    expect = Expect(min_words=4, contains=["Grad"], matches=["Sonne|Regen"], differs_from_previous=True)
    verdict = judge_words(expect, "Zwanzig Grad.", "20 grad", "de")
    assert [check.name for check in verdict.checks if not check.passed] == [
        "min_words",
        "matches",
        "differs_from_previous",
    ]
    assert judge_words(expect, "Zwanzig Grad und SONNE.", "20 grad", "de").outcome == "pass"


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
