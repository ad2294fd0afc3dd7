"""Checks a transcript against a step's `expect`."""

import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import regex

from prober.asr.recogniser import Transcript
from prober.config.step import ANY_LANGUAGE, PATTERN_DEADLINE_S, Expect, Step
from prober.errors import InputError
from prober.judge.clarity import poorly_heard
from prober.judge.rubric import RubricJudge
from prober.language import answers, repeats, stories, task
from prober.language.clauses import Reply
from prober.language.finding import Finding
from prober.language.inventions import without_inventions
from prober.language.languages import LEXICONS, TOLD_APART, language_of
from prober.language.phrases import Aliases, NormalisedText
from prober.language.plain_answers import plain_answers
from prober.language.text import words
from prober.outcomes import Outcome, Reason
from prober.results.step_result import Check, Clarity, ModelVerdict

_ANY_CASE = regex.IGNORECASE | regex.FULLCASE  # in which ß is ss
_PAST_MENDING = ("max_words", "forbids", "no_repeats", "language")
_LONGEST_QUOTE = 200  # characters
_WORDS_FOR_A_LANGUAGE = 8  # of fewer, a recogniser is often sure and wrong


@dataclass(frozen=True)
class WordVerdict:
    """Only a check's `quote` and the model's reason quote the reply."""

    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    checks: list[Check] = field(default_factory=list)
    model_verdict: ModelVerdict | None = None

    @property
    def more_words_could_mend(self) -> bool:
        return not any(check.name in _PAST_MENDING and not check.passed for check in self.checks)

    def allowing_for(self, clarity: Clarity | None) -> "WordVerdict":
        if not (self.outcome.failed and poorly_heard(clarity)):
            return self
        detail = f"{self.detail} But it was poorly heard."
        return replace(self, outcome=Outcome.UNCERTAIN, reason=Reason.POORLY_HEARD, detail=detail)


def _matches(pattern: str, texts: tuple[str, ...]) -> bool:
    try:
        return any(regex.search(pattern, text, _ANY_CASE, timeout=PATTERN_DEADLINE_S) for text in texts)
    except TimeoutError:
        raise InputError(f"The pattern {pattern!r} takes too long. Remove its nested repetitions.") from None


def _either(holds: bool, if_so: str, if_not: str, quote: str | None = None) -> Finding:
    return Finding(holds, if_so if holds else if_not, quote)


@dataclass(frozen=True)
class _Exchange:
    """One reply, with what came before it. Each method gives the findings of some keys of `expect`, by key."""

    asked: str
    heard: NormalisedText
    earlier: list[NormalisedText]

    @cached_property
    def _reply(self) -> Reply:
        return Reply(self.heard, self.asked)

    def _by_rule(self, rule: Callable[[Reply], Finding]) -> Finding:
        if self.heard.language not in LEXICONS:
            return Finding(None, f"is in '{self.heard.language}', and the rules read only German and English")
        return rule(self._reply)

    def literal(self, expect: Expect) -> Iterator[tuple[str, Finding]]:
        heard, count = self.heard, len(words(self.heard.text))
        if least := expect.min_words:
            yield "min_words", _either(count >= least, f"has {count} words", f"has {count} of {least} words")
        if most := expect.max_words:
            yield "max_words", _either(count <= most, f"has {count} words", f"has {count} words, more than {most}")
        for phrase in expect.contains:
            yield "contains", _either(heard.has(phrase), f"contains '{phrase}'", f"lacks '{phrase}'")
        for phrase in expect.forbids:
            saying = next(map(heard.sentence_at, heard.places(phrase)), None)
            yield "forbids", _either(not saying, f"avoids '{phrase}'", f"says '{phrase}'", saying)
        for pattern in expect.matches:
            found = _matches(pattern, (unicodedata.normalize("NFC", heard.text), " ".join(heard.words)))
            yield "matches", _either(found, f"matches '{pattern}'", f"does not match '{pattern}'")

    def _answer(self, phrase: str, others: Sequence[str]) -> Finding:
        if places := answers.places_of(self.heard, phrase):
            # As words of the request, the other answers are no rivals of this one.
            exchange = replace(self, asked=". ".join([self.asked, *others])) if others else self
            return exchange._by_rule(lambda reply: answers.gives(reply, f"'{phrase}'", places))
        if nearly := answers.nearly_names(self.heard, phrase):
            return Finding(None, f"has only a part or a compound of '{phrase}'", nearly)
        return Finding(False, f"does not give '{phrase}'")

    def _number(self, number: float, tolerance: float) -> Finding:
        wanted = f"{number:g}" + (f" ± {tolerance:g}" if tolerance else "")
        places = [place for value, place in self.heard.numbers() if abs(value - number) <= tolerance + 1e-9]
        if places and self.heard.language in LEXICONS:
            return answers.gives(self._reply, wanted, sorted(places, key=lambda place: place.start))
        return _either(bool(places), f"names {wanted}", f"does not name {wanted}")

    def meaning(self, expect: Expect) -> Iterator[tuple[str, Finding]]:
        for phrase in expect.answer:
            yield "answer", self._answer(phrase, [other for other in expect.answer if other != phrase])
        if expect.number is not None:
            yield "number", self._number(expect.number, expect.tolerance)
        rules = {"does_task": task.does_task, "responds": task.responds, "story": stories.tells_a_story}
        yield from ((name, self._by_rule(rule)) for name, rule in rules.items() if getattr(expect, name))
        if expect.about:
            yield "about", self._by_rule(lambda reply: stories.is_about(reply, expect.about, self.earlier))

    def repetition(self, expect: Expect) -> Iterator[tuple[str, Finding]]:
        heard = self.heard
        if expect.no_repeats:
            twice = repeats.said_twice(heard)
            yield "no_repeats", _either(not twice, "says nothing twice", "says something twice", twice)
        if expect.differs_from_previous and self.earlier:
            again = [repeats.told_again(heard, other) for other in self.earlier]
            finding = _either(True not in again, "differs from all before it", "repeats an earlier reply")
            doubted = finding.holds and None in again
            yield (
                "differs_from_previous",
                Finding(None, "may be an earlier reply in other words") if doubted else finding,
            )


@dataclass(frozen=True)
class WordJudge:
    language: str
    aliases: Aliases = field(default_factory=dict)
    rubrics: RubricJudge | None = None

    def _spoken_language(self, expect: Expect, reply: Transcript, wanted: str) -> str | None:
        if expect.language == wanted or (reply.language and len(words(reply.text)) >= _WORDS_FOR_A_LANGUAGE):
            return reply.language  # the words may be the recogniser's translation
        return language_of(reply.text) if wanted in TOLD_APART else None

    def _checks(self, expect: Expect, reply: Transcript, earlier: Sequence[str], asked: str) -> Iterator[Check]:
        any_language = expect.language == ANY_LANGUAGE
        wanted = self.language if any_language else expect.language or self.language
        spoken = self._spoken_language(expect, reply, wanted)
        findings: list[tuple[str, Finding]] = []
        if spoken and not any_language and (expect.language or spoken != wanted):
            findings.append(
                ("language", _either(spoken == wanted, f"is in '{spoken}'", f"is in '{spoken}', not '{wanted}'"))
            )
        written = (spoken not in (None, wanted) and language_of(reply.text)) or wanted
        heard, *before = (NormalisedText(text, written, self.aliases) for text in (reply.text, *earlier))
        exchange = _Exchange(asked, heard, before)
        findings += [*exchange.literal(expect), *exchange.meaning(expect), *exchange.repetition(expect)]
        for name, found in findings:
            quote = (
                None if found.holds else textwrap.shorten(found.quote or reply.text, _LONGEST_QUOTE, placeholder=" …")
            )
            yield Check(
                name=name, passed=bool(found.holds), detail=found.detail, sure=found.holds is not None, quote=quote
            )

    def judge(self, expect: Expect, reply: Transcript, earlier: Sequence[str] = (), asked: str = "") -> WordVerdict:
        """`earlier` are the scenario's replies so far, and `asked` is the request."""
        if expect.rubric and not self.rubrics and (plain := plain_answers(expect.rubric, asked, self.language)):
            expect = expect.model_copy(update={"answer": (*expect.answer, *plain), "rubric": None})
        checks = list(self._checks(expect, reply, earlier, asked))
        if faults := [check.detail for check in checks if check.sure and not check.passed]:
            return WordVerdict(Outcome.FAIL, Reason.WRONG_WORDS, f"The reply {' and '.join(faults)}.", checks)
        if doubts := [check.detail for check in checks if not check.sure]:
            return WordVerdict(Outcome.UNCERTAIN, Reason.WORDS_UNCLEAR, f"The reply {' and '.join(doubts)}.", checks)
        if expect.language not in (None, ANY_LANGUAGE) and not reply.language:
            return WordVerdict(Outcome.UNCERTAIN, Reason.POORLY_HEARD, "The reply's language cannot be told.", checks)
        if expect.rubric and not self.rubrics:
            detail = "Its rubric needs a listener, or a language model under `judge` in prober.yaml."
            return WordVerdict(Outcome.UNCERTAIN, Reason.RUBRIC_UNJUDGED, detail, checks)
        if expect.rubric and self.rubrics:
            verdict, detail = self.rubrics.judge(expect.rubric, asked or None, reply.text)
            outcome = verdict.outcome if verdict else Outcome.UNCERTAIN
            reasons = {Outcome.FAIL: Reason.RUBRIC_FAILED, Outcome.UNCERTAIN: Reason.RUBRIC_UNJUDGED}
            return WordVerdict(outcome, reasons.get(outcome), detail, checks, verdict)
        return WordVerdict(Outcome.PASS, checks=checks)

    def typed(self, step: Step, text: str, earlier: Sequence[str], asked: str) -> WordVerdict:
        """For a reply that was typed and not heard, where no words stand for silence.

        A step that expects words only of its cue's answer takes the text for that answer.
        """
        said = without_inventions(text)
        if not words(said) and step.kind.wants_speech:
            detail = "The words are such as a recogniser invents for noise. " * bool(words(text))
            return WordVerdict(Outcome.FAIL, Reason.NO_REPLY, f"{detail}There is no reply.")
        if words(said) and not step.kind.wants_speech:
            return WordVerdict(Outcome.FAIL, Reason.UNWANTED_REPLY, "This step must get no reply.")
        if not step.expectations:
            return WordVerdict(Outcome.PASS, detail=f"This step does not judge words. {step.note or ''}".strip())
        return self.judge(step.expectations[0], Transcript(said, language=language_of(said)), earlier, asked)
