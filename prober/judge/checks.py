"""Checks a transcript against a step's `expect`."""

import unicodedata
from dataclasses import dataclass, field

import regex

from prober.config.step import Expect, Step
from prober.errors import InputError
from prober.judge.text import normalise, words
from prober.outcomes import Outcome, Reason
from prober.results.step_result import Check

PATTERN_DEADLINE_S = 2.0  # a sane pattern takes microseconds


@dataclass(frozen=True)
class WordVerdict:
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    checks: list[Check] = field(default_factory=list)


def _matches(pattern: str, texts: tuple[str, ...]) -> bool:
    try:
        return any(regex.search(pattern, text, regex.IGNORECASE, timeout=PATTERN_DEADLINE_S) for text in texts)
    except TimeoutError:
        raise InputError(f"The pattern {pattern!r} takes too long. Remove its nested repetitions.") from None


def _checks(expect: Expect, transcript: str, previous: str | None, language: str) -> list[Check]:
    heard = normalise(transcript, language)
    spaced = f" {' '.join(heard)} "
    checks = []

    def add(name: str, passed: bool, if_passed: str, if_failed: str) -> None:
        checks.append(Check(name=name, passed=passed, detail=if_passed if passed else if_failed))

    if expect.min_words:
        count = len(words(transcript))
        add(
            "min_words",
            count >= expect.min_words,
            f"has {count} words",
            f"has {count} of {expect.min_words} words",
        )
    for phrase in expect.contains:
        wanted = f" {' '.join(normalise(phrase, language))} "
        add("contains", wanted in spaced, f"contains '{phrase}'", f"lacks '{phrase}'")
    for pattern in expect.matches:
        found = _matches(pattern, (unicodedata.normalize("NFC", transcript), spaced.strip()))
        add("matches", found, f"matches '{pattern}'", f"does not match '{pattern}'")
    if expect.differs_from_previous and previous is not None:
        differs = heard != normalise(previous, language)
        add("differs_from_previous", differs, "differs from the reply before", "repeats the reply before")
    return checks


def judge_words(expect: Expect | None, transcript: str, previous: str | None, language: str) -> WordVerdict:
    checks = _checks(expect, transcript, previous, language) if expect else []
    if faults := [check.detail for check in checks if not check.passed]:
        return WordVerdict(Outcome.FAIL, Reason.WRONG_WORDS, f"The reply {' and '.join(faults)}.", checks)
    if expect and expect.rubric:
        detail = "A listener has to hold the reply against its rubric."
        return WordVerdict(Outcome.UNCERTAIN, Reason.RUBRIC_UNJUDGED, detail, checks)
    return WordVerdict(Outcome.PASS, checks=checks)


def judge_typed(step: Step, text: str, previous: str | None, language: str) -> WordVerdict:
    """For a reply that was typed and not heard, where no words stand for silence."""
    if not words(text) and step.kind.wants_speech:
        return WordVerdict(Outcome.FAIL, Reason.NO_REPLY, "There is no reply.")
    if words(text) and not step.kind.wants_speech:
        return WordVerdict(Outcome.FAIL, Reason.UNWANTED_REPLY, "This step must get no reply.")
    return judge_words(step.expect, text, previous, language)
