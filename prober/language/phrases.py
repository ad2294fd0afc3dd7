"""Finds a phrase in a transcript, however each of them is spelled."""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from prober.language.languages import FUNCTION_WORDS
from prober.language.numbers import ORDINAL, value
from prober.language.quantities import Digits, Money, Quantity, Reading, readings
from prober.language.text import BREAKS, STOP, Token, plain, sentences, tokens

Aliases = Mapping[str, tuple[str, ...]]

_ONE = {"ein", "eine", "einen", "einem", "einer"}
_AUXILIARIES = set("can will do does did is are was were has have could would should".split())  # noqa: SIM905
_UNITS = re.compile(
    r"(second|minute|hour|day|week|year|degree|ounce|mile|(?:kilo)?meter|liter|gram|sekunde|stunde)[sn]"
)
_SHORTEST_COMPOUND_PART = 3  # letters
_LONGEST_ACRONYM = 3  # more single letters than this are a word that is spelled out


def _is_number(token: Token) -> bool:
    return token.text.lstrip("-")[:1].isdigit()


def _spelling(token: Token, in_a_phrase: bool, as_ordinal: bool) -> str:
    """Words may run together, since compounds are a matter of writing. Numbers stay apart."""
    if in_a_phrase and token.text in _ONE:
        return " 1 "
    if not _is_number(token):
        return unit[1] if in_a_phrase and (unit := _UNITS.fullmatch(token.text)) else plain(token.text)
    # Beside other words it does not matter whether a number was written as an ordinal.
    number = token.text.removesuffix(ORDINAL) if in_a_phrase else token.text + ORDINAL * (token.dotted and as_ordinal)
    return f" {re.sub(r'^0(?=[1-9](?:th)?$)|[.]0+$|(?<=[.][0-9])0$', '', number)} "


def _may_be_one_word(left: Token, right: Token) -> bool:
    """ "Light house" may be "lighthouse", and "U S" may be "US". "I ran" is not "Iran", nor "not able" "notable"."""
    parts = (left.text, right.text)
    if left.hyphenated or all(len(part) == 1 for part in parts):
        return True
    return all(len(part) >= _SHORTEST_COMPOUND_PART and part not in FUNCTION_WORDS for part in parts)


def _word_places(phrase: list[Token], heard: list[Token], in_a_phrase: bool) -> Iterator[slice]:
    """A comma may lie between the words of a phrase, and the end of a sentence where the phrase has punctuation."""
    wanted = [token for token in phrase if token.text not in BREAKS]
    as_ordinal = wanted[0].text.endswith(ORDINAL)
    parts = [_spelling(token, in_a_phrase, as_ordinal) for token in wanted]
    target, between_words = "".join(parts), list(itertools.accumulate(parts))
    spelled_out = len(wanted) > _LONGEST_ACRONYM and len(target) == len(wanted)
    must_part = {
        so_far
        for so_far, pair in zip(between_words, itertools.pairwise(wanted), strict=False)
        if spelled_out or not _may_be_one_word(*pair)
    }
    one_sentence = len(wanted) == len(phrase) and not spelled_out
    pieces = [_spelling(token, in_a_phrase, as_ordinal) for token in heard]
    for start in range(len(heard)):
        text, parted = "", set[str]()
        for end in range(start, len(heard)):
            if heard[end].text in BREAKS:
                letters = len(heard[end - 1].text) == 1 and heard[end].text != STOP  # as in "U.S."
                if (text in between_words and not (one_sentence and heard[end].text == STOP)) or (text and letters):
                    continue
                break
            before = heard[end - 1 - (heard[end - 1].text in BREAKS)]
            if text and text not in between_words and not _may_be_one_word(before, heard[end]):
                break
            parted.add(text)
            if (text := text + pieces[end]) == target and must_part <= parted:
                yield slice(start, end + 1)
            if text == target or not target.startswith(text):
                break


class NormalisedText:
    """A transcript, in which each alias stands for its name. A place is a slice of its `tokens`."""

    def __init__(self, text: str, language: str, aliases: Aliases | None = None) -> None:
        self.text, self.language, self.aliases = text, language, aliases
        self._aliases = [
            (tokens(name, language)[:-1], tokens(other, language)[:-1])
            for name, others in (aliases or {}).items()
            for other in others
        ]
        self.tokens: list[Token] = []
        self.sentences: list[tuple[str, slice]] = []  # each as written, and its place
        for sentence in sentences(text):
            start = len(self.tokens)
            self.tokens += self._tokens(sentence)
            self.sentences.append((sentence, slice(start, len(self.tokens))))
        self.texts = [token.text for token in self.tokens]
        self.words = [text for text in self.texts if text not in BREAKS]

    def _tokens(self, sentence: str) -> list[Token]:
        result = tokens(sentence, self.language)
        for name, other in self._aliases:
            for place in reversed(list(_word_places(other, result, len(other) > 1)) if other else []):
                result[place] = name
        return result

    @cached_property
    def _readings(self) -> list[Reading]:
        return readings(self.texts, self.language)

    def sentence_at(self, place: slice) -> str:
        return next(sentence for sentence, own in self.sentences if place.start < own.stop)

    def _naming(self, quantity: Quantity) -> list[slice]:
        return [one.place for one in self._readings if quantity.is_named_by(one.quantity)]

    def _places_of_each_part(self, wanted: list[Token], found: list[Reading]) -> Iterator[list[slice]]:
        """A phrase is a row of quantities and of the words between them."""
        start, in_a_phrase = 0, len(wanted) > 1
        for reading in [*sorted((one for one in found if one.certain), key=lambda one: one.place.start), None]:
            stop = reading.place.start if reading else len(wanted)
            if any(token.text not in BREAKS for token in wanted[start:stop]):
                yield list(_word_places(wanted[start:stop], self.tokens, in_a_phrase))
            if reading and stop >= start:
                yield self._naming(reading.quantity)
                start = reading.place.stop

    def _follows(self, earlier: slice, later: slice, breaks: set[str]) -> bool:
        between = self.texts[earlier.stop : later.start]
        return earlier.start < later.start and earlier.stop < later.stop and set(between) <= breaks

    def places(self, phrase: str) -> list[slice]:
        wanted = [token for sentence in sentences(phrase) for token in self._tokens(sentence)][:-1]
        if len(wanted) == 1 and wanted[0].dotted and len(wanted[0].text) <= 2:
            wanted = [Token(wanted[0].text + ORDINAL)]
        found = readings([*(token.text for token in wanted), STOP], self.language)
        places, *later_parts = list(self._places_of_each_part(wanted, found)) or [[]]
        breaks = set(BREAKS) - (set() if Token(STOP) in wanted else {STOP})
        for part in later_parts:
            places = [
                slice(one.start, other.stop) for one in places for other in part if self._follows(one, other, breaks)
            ]
        for reading in found:
            if isinstance(reading.quantity, Digits) and reading.place == slice(0, len(wanted)):
                places += [place for place in self._naming(reading.quantity) if place not in places]
        # "I can" is not in "I can't".
        negated = ["not"] if wanted and wanted[-1].text in _AUXILIARIES else None
        return [place for place in places if self.texts[place.stop : place.stop + 1] != negated]

    def has(self, phrase: str) -> bool:
        return bool(self.places(phrase))

    def numbers(self) -> Iterator[tuple[float, slice]]:
        """Each number with its place. "Three euros fifty" is 3.5, and neither 3 nor 50."""
        taken: set[int] = set()
        for reading in self._readings:
            place, quantity = reading.place, reading.quantity
            if isinstance(quantity, Digits):
                yield float(quantity.digits), place
            elif isinstance(quantity, Money):
                yield quantity.amount, place
                taken |= set(range(place.start, place.stop)) if quantity.currency else set()
        for index, text in enumerate(self.texts):
            if (number := value(text)) is not None and index not in taken:
                yield number, slice(index, index + 1)
