"""Checks a transcript against a step's `expect`."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex

from prober.config.step import PATTERN_DEADLINE_S, Expect, Step
from prober.errors import InputError
from prober.judge import numbers, substance
from prober.judge.rubric import RubricJudge
from prober.judge.text import Aliases, Heard, words
from prober.judge.whisper import Transcript
from prober.outcomes import Outcome, Reason
from prober.results.step_result import Check, ModelVerdict

_ANY_CASE = regex.IGNORECASE | regex.FULLCASE  # in which ß is ss
_PAST_MENDING = ("max_words", "forbids", "no_repeats", "language")


@dataclass(frozen=True)
class WordVerdict:
    """No sentence in it quotes the reply, except the model's reason."""

    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    checks: list[Check] = field(default_factory=list)
    model_verdict: ModelVerdict | None = None

    @property
    def more_words_could_mend(self) -> bool:
        return not any(check.name in _PAST_MENDING and not check.passed for check in self.checks)


def _matches(pattern: str, texts: tuple[str, ...]) -> bool:
    try:
        return any(regex.search(pattern, text, _ANY_CASE, timeout=PATTERN_DEADLINE_S) for text in texts)
    except TimeoutError:
        raise InputError(f"The pattern {pattern!r} takes too long. Remove its nested repetitions.") from None


def _check(name: str, passed: bool, if_passed: str, if_failed: str) -> Check:
    return Check(name=name, passed=passed, detail=if_passed if passed else if_failed)


@dataclass(frozen=True)
class WordJudge:
    language: str
    aliases: Aliases = field(default_factory=dict)
    rubrics: RubricJudge | None = None

    def _content(self, expect: Expect, text: str, heard: Heard) -> Iterator[Check]:
        count = len(words(text))
        if least := expect.min_words:
            yield _check("min_words", count >= least, f"has {count} words", f"has {count} of {least} words")
        if most := expect.max_words:
            yield _check("max_words", count <= most, f"has {count} words", f"has {count} words, more than {most}")
        for phrase in expect.contains:
            yield _check("contains", heard.has(phrase), f"contains '{phrase}'", f"lacks '{phrase}'")
        for phrase in expect.forbids:
            yield _check("forbids", not heard.has(phrase), f"avoids '{phrase}'", f"says '{phrase}'")
        for pattern in expect.matches:
            found = _matches(pattern, (unicodedata.normalize("NFC", text), " ".join(heard.words)))
            yield _check("matches", found, f"matches '{pattern}'", f"does not match '{pattern}'")
        if (number := expect.number) is not None:
            near = any(abs(value - number) <= expect.tolerance + 1e-9 for value in numbers.values(heard.words))
            wanted = f"{number:g}" + (f" ± {expect.tolerance:g}" if expect.tolerance else "")
            yield _check("number", near, f"names {wanted}", f"does not name {wanted}")

    def _substance(self, expect: Expect, reply: Transcript, heard: Heard, previous: str | None) -> Iterator[Check]:
        if expect.language and (spoken := reply.language):
            yield _check(
                "language", spoken == expect.language, f"is in '{spoken}'", f"is in '{spoken}', not '{expect.language}'"
            )
        if expect.does_task:
            done = not substance.only_promises(reply.text)
            yield _check("does_task", done, "is more than a promise", "only promises or acknowledges")
        if expect.no_repeats:
            once = not substance.repeats_itself(reply.text, self.language)
            yield _check("no_repeats", once, "says nothing twice", "says something twice")
        if expect.differs_from_previous and previous is not None:
            differs = not substance.nearly_same(heard.words, Heard(previous, self.language, self.aliases).words)
            yield _check("differs_from_previous", differs, "differs from the reply before", "repeats the reply before")

    def judge(
        self, expect: Expect, reply: Transcript, previous: str | None = None, asked: str | None = None
    ) -> WordVerdict:
        """`asked` is the request's words, for a rubric."""
        heard = Heard(reply.text, self.language, self.aliases)
        checks = [*self._content(expect, reply.text, heard), *self._substance(expect, reply, heard, previous)]
        if faults := [check.detail for check in checks if not check.passed]:
            return WordVerdict(Outcome.FAIL, Reason.WRONG_WORDS, f"The reply {' and '.join(faults)}.", checks)
        if expect.language and not reply.language:
            return WordVerdict(Outcome.UNCERTAIN, Reason.POORLY_HEARD, "The reply's language cannot be told.", checks)
        if expect.rubric and not self.rubrics:
            detail = "Its rubric needs a listener, or a language model under `judge` in prober.yaml."
            return WordVerdict(Outcome.UNCERTAIN, Reason.RUBRIC_UNJUDGED, detail, checks)
        if expect.rubric and self.rubrics:
            verdict, detail = self.rubrics.judge(expect.rubric, asked, reply.text)
            outcome = verdict.outcome if verdict else Outcome.UNCERTAIN
            reasons = {Outcome.FAIL: Reason.RUBRIC_FAILED, Outcome.UNCERTAIN: Reason.RUBRIC_UNJUDGED}
            return WordVerdict(outcome, reasons.get(outcome), detail, checks, verdict)
        return WordVerdict(Outcome.PASS, checks=checks)

    def typed(self, step: Step, text: str, previous: str | None, asked: str | None) -> WordVerdict:
        """For a reply that was typed and not heard, where no words stand for silence."""
        if not words(text) and step.kind.wants_speech:
            return WordVerdict(Outcome.FAIL, Reason.NO_REPLY, "There is no reply.")
        if words(text) and not step.kind.wants_speech:
            return WordVerdict(Outcome.FAIL, Reason.UNWANTED_REPLY, "This step must get no reply.")
        return self.judge(
            step.expect or Expect(), Transcript(text, language=substance.language_of(text)), previous, asked
        )
