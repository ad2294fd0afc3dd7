"""Whether a reply says something twice, or says again what an earlier one did."""

import itertools

from prober.language.clauses import shared_share
from prober.language.languages import FUNCTION_WORDS, LEXICONS
from prober.language.phrases import NormalisedText
from prober.language.text import BREAKS

NEAR_REPEAT = 0.8  # of the words, in order: about what two hearings of one reply share
_LEAST_OF_THE_LONGER = 0.6  # a joke that is told again at twice the length is another reply
_MOST_REMARKS, _LEAST_CORE = 2, 0.45  # sentences around a joke, and the share of the words that the joke has
_RETOLD_SHARE, _STEM_LETTERS = 0.7, 5  # of the stems, in any order. Two jokes on one subject share up to 0.6.
_REPEATED_WORDS = 8  # a shorter phrase may well come twice
_SENTENCE_WORDS = 3  # and so may a sentence that is shorter than this


def _without_courtesy(said: list[str], language: str) -> list[str]:
    text = " ".join(said)
    return (LEXICONS[language].courtesy.sub("", text) if language in LEXICONS else text).split()


def nearly_same(one: list[str], other: list[str], language: str) -> bool:
    """Also when one is the other with a few words around it. Other numbers make another reply."""
    if one == other:
        return True
    shorter, longer = sorted((_without_courtesy(own, language) for own in (one, other)), key=len)
    if len(shorter) < _REPEATED_WORDS:  # where one word is the whole difference between two answers
        return bool(shorter) and shorter == longer
    numbers = [{word for word in own if word[-1].isdigit()} for own in (shorter, longer)]
    n_shared = round(shared_share(shorter, longer) * len(shorter))
    return n_shared >= max(NEAR_REPEAT * len(shorter) + 1, _LEAST_OF_THE_LONGER * len(longer)) and (
        numbers[0] == numbers[1] or len(shorter) > 2 * _REPEATED_WORDS
    )


def told_again(heard: NormalisedText, earlier: NormalisedText) -> bool | None:
    """Nearly the same, apart from opening and closing remarks. None where it may be the same in other words."""
    if any(nearly_same(one, other, heard.language) for one in _cores(heard) for other in _cores(earlier)):
        return True
    fewer, more = sorted(
        ({w[:_STEM_LETTERS] for w in one.words if w not in FUNCTION_WORDS} for one in (heard, earlier)), key=len
    )
    alike = len(fewer & more) >= max(_RETOLD_SHARE * len(fewer), _LEAST_OF_THE_LONGER * len(more), _REPEATED_WORDS)
    return None if alike else False


def _cores(heard: NormalisedText) -> list[list[str]]:
    """Its words, and those without the first or last sentences wherever most of them are left."""
    starts = [place.start for _, place in heard.sentences[: _MOST_REMARKS + 1]]
    stops = [place.stop for _, place in heard.sentences[-_MOST_REMARKS - 1 :]]
    cores = ([word for word in heard.texts[start:stop] if word not in BREAKS] for start in starts for stop in stops)
    least = max(_REPEATED_WORDS, _LEAST_CORE * len(heard.words))
    return [heard.words, *(core for core in cores if least <= len(core) < len(heard.words))]


def said_twice(heard: NormalisedText) -> str | None:
    """The sentence in which something comes for the second time."""
    indices = [index for index, text in enumerate(heard.texts) if text not in BREAKS]
    first_at: dict[tuple[str, ...], int] = {}
    for start in range(len(heard.words) - _REPEATED_WORDS + 1):
        if start - first_at.setdefault(tuple(heard.words[start : start + _REPEATED_WORDS]), start) >= _REPEATED_WORDS:
            return heard.sentence_at(slice(indices[start], None))
    parts = [(one, [text for text in heard.texts[place] if text not in BREAKS]) for one, place in heard.sentences]
    pairs = itertools.combinations([part for part in parts if len(part[1]) >= _SENTENCE_WORDS], 2)
    return next((sentence for (_, one), (sentence, other) in pairs if nearly_same(one, other, heard.language)), None)
