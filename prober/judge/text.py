"""Brings transcripts and expected phrases to one spelling, so that they can be compared word by word."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from prober.judge.numbers import ORDINAL, number_at, times

Aliases = Mapping[str, tuple[str, ...]]

_POINTS = {"point", "komma"}
# Punctuation is kept until the numbers are read, since none reaches across it.
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[.,;:!?]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_CLOCK = re.compile(r"\d\d?:\d\d ?(?:uhr|[ap]\.?m\.?)?", re.IGNORECASE)


def words(text: str) -> list[str]:
    """The words as spoken, for counting."""
    return re.findall(r"\w+(?:[.,'’]\w+)*", unicodedata.normalize("NFKC", text).casefold())  # noqa: RUF001


def sentences(text: str) -> list[str]:
    return [one for one in re.split(r"(?<=[.!?…:])\s+", text) if words(one)]


def normalise(text: str, language: str) -> list[str]:
    """Lower case, no punctuation, and numbers as digits with their sign and decimals."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\N{SOFT HYPHEN}", "")
    tokens = _TOKEN.findall(re.sub(r"(?<![\w.,])[-−](?=\d)", " minus ", folded))
    result: list[str] = []
    start = 0
    while start < len(tokens):
        token, length = found if (found := number_at(tokens, start, language)) else (tokens[start], 1)
        start += length
        if found and start < len(tokens) and tokens[start] in _POINTS:
            decimals, end = "", start + 1
            while end < len(tokens) and (more := number_at(tokens, end, language)):
                decimals, end = decimals + more[0], end + more[1]
            token, start = (f"{token}.{decimals}", end) if decimals else (token, start)
        # After another number, "minus" is a subtraction.
        if found and result[-1:] in (["minus"], ["negative"]) and not "".join(result[-2:-1])[-1:].isdigit():
            result[-1] = f"-{token}"
        elif token[0].isalnum():
            result.append(token)
    return result


def _plain(word: str) -> str:
    """With umlauts written out, and without other accents."""
    return "".join(c for c in unicodedata.normalize("NFD", word.translate(_UMLAUTS)) if not unicodedata.combining(c))


def _is_number(word: str) -> bool:
    return word.lstrip("-")[:1].isdigit()


def _spelling(phrase: list[str], loose_ordinals: bool) -> str:
    """Words run together, since hyphens and compounds are a matter of writing. Numbers stay apart."""
    return "".join(
        f" {re.sub(r'[.]0+$|(?<=[.][0-9])0$', '', word.removesuffix(ORDINAL) if loose_ordinals else word)} "
        if _is_number(word)
        else _plain(word)
        for word in phrase
    )


def _places(wanted: list[str], heard: list[str]) -> Iterator[slice]:
    # German writes "3." for the third, so only a bare cardinal is held to be no ordinal.
    loose = len(wanted) > 1 or any(_is_number(word) and word.endswith(ORDINAL) for word in wanted)
    target, pieces = _spelling(wanted, loose), [_spelling([word], loose) for word in heard]
    for start in range(len(heard)):
        text, end = "", start
        while end < len(heard) and target.startswith(text + pieces[end]):
            text, end = text + pieces[end], end + 1
            if text == target:
                yield slice(start, end)


class Heard:
    """A transcript, in which each alias stands for its name."""

    def __init__(self, text: str, language: str, aliases: Aliases | None = None) -> None:
        self._language = language
        self._aliases = [
            (normalise(name, language), normalise(other, language))
            for name, others in (aliases or {}).items()
            for other in others
        ]
        self.words = self._normalised(text)

    def _normalised(self, text: str) -> list[str]:
        result = normalise(text, self._language)
        for name, other in self._aliases:
            for place in reversed(list(_places(other, result))):
                result[place] = name
        return result

    def has(self, phrase: str) -> bool:
        if _CLOCK.fullmatch(phrase.strip()):
            return bool(times(normalise(phrase, self._language)) & times(self.words))
        return any(_places(self._normalised(phrase), self.words))
