"""Brings transcripts and expected phrases to one spelling, so that they can be compared word by word."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping

from prober.judge.numbers import ORDINAL, SCALES, number_at, scale, times

Aliases = Mapping[str, tuple[str, ...]]

_BREAK = "|"  # stands for punctuation, across which no number, time or compound reaches
_POINTS = {"point", "komma"}
_ONE = {"ein", "eine", "einen", "einem", "einer"}
_AUXILIARIES = set("can will do does did is are was were has have could would should".split())  # noqa: SIM905
_FRACTIONS = {"¼": "25", "½": "5", "¾": "75"}
_BELOW_ZERO = re.compile(
    r"(?<!\S)(\d[\d.]*)((?: (?:degrees?|grad|celsius|fahrenheit))*) (?:(?:below|unter) 0\.?|(?<=grad )minus)(?!\S)"
)
_TOKEN = re.compile(r"\d\d?:[0-5]\d(?!\d)|\d+(?:[.,]\d+)*|[^\W\d_]+|[.,;:!?]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_CLOCK = re.compile(r"\d\d?:\d\d|\d\d?(?:[:.]\d\d)? ?(?:uhr|[ap]\.?m\.?)", re.IGNORECASE)
# What is written in one way and spoken in another, as patterns and their replacements, in order.
_SPOKEN = {
    "": {
        r"(?<![\w.,])[-−–](?=\d)": " minus ",
        rf"([$€])\s?(\d+(?:[.,]\d+)*(?: (?:{'|'.join(SCALES)})\b)?)": r"\2\1",
        r"\b(\d\d?)\.(\d\d?)\.(\d{4})\b": r"\1. \2. \3",
        r"\b(\d{1,3}) (?=\d{3}\b)(?<!\d{4} )": r"\1",
        r"\b([ap])\. ?m\b\.?": r"\1m",
    },
    "en": {
        r"\b(?:can't|cannot)\b": "can not",
        r"\bwon't\b": "will not",
        r"n't\b": " not",
        r"(?<![\w.])\.(?=\d)": "0.",
        r"'ll\b": " will",
        r"'m\b": " am",
        r"'re\b": " are",
        r"'ve\b": " have",
        r"\b(it|that|he|she|there|what|here)'s\b": r"\1 is",
        r"%|\bper cent\b": " percent ",
        r"°\s?c\b": " degrees celsius ",
        r"°\s?f\b": " degrees fahrenheit ",
        "°": " degrees ",
        r"\$": " dollars ",
        "€": " euros ",
        r"(?<=\d) ?km\b|\bkilometres\b": " kilometers ",
        r"\band a half\b": "point five",
    },
    "de": {
        "%": " prozent ",
        r"°\s?c\b": " grad celsius ",
        "°": " grad ",
        r"\$": " dollar ",
        "€": " euro ",
        r"(?<=\d) ?km\b": " kilometer ",
        r"(?<=\d) ?min\b": " minuten ",
        r"\beine?(?= (?:grad|prozent|euro|kilometer|meter|liter)\b)": "1",
        r"\b(?:anderthalb|eineinhalb)\b": "1,5",
        r"\Beinhalb\b": " komma fünf",
    },
}


def words(text: str) -> list[str]:
    """The words as spoken, for counting."""
    return re.findall(r"\w+(?:[.,'’]\w+)*", unicodedata.normalize("NFKC", text).casefold())  # noqa: RUF001


def sentences(text: str) -> list[str]:
    return [one for one in re.split(r"(?<=[.!?…:])\s+", text) if words(one)]


def _marked(text: str, language: str) -> list[str]:
    """As `normalise`, but with breaks, and with the dot of a German number that may be an ordinal."""
    text = re.sub(r"(?:(\d+) ?)?([¼½¾])", lambda found: f"{found[1] or 0}.{_FRACTIONS[found[2]]}", text)
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\N{SOFT HYPHEN}", "").replace("\u2019", "'")
    for pattern, spoken in (_SPOKEN[""] | _SPOKEN.get(language, {})).items():
        folded = re.sub(pattern, spoken, folded)
    tokens = _TOKEN.findall(folded)
    result: list[str] = []
    start = 0
    while start < len(tokens):
        token, length = found if (found := number_at(tokens, start, language)) else (tokens[start], 1)
        start += length
        if found and start < len(tokens) and tokens[start] in _POINTS:
            decimals, end = "", start + 1
            while end < len(tokens) and tokens[end] not in SCALES and (more := number_at(tokens, end, language)):
                decimals, end = decimals + more[0], end + more[1]
            token, start = (f"{token}.{decimals}", end) if decimals else (token, start)
        if found and start < len(tokens) and (scaled := scale(token, tokens[start])):
            token, start = scaled, start + 1
        if language == "de" and tokens[start - 1].isdigit() and tokens[start : start + 1] == ["."]:
            token += "."
        # After another number, "minus" is a subtraction.
        if found and result[-1:] in (["minus"], ["negative"]) and not "".join(result[-2:-1])[-1:].isdigit():
            result[-1] = f"-{token}"
        else:
            result.append(token if token[0].isalnum() else _BREAK)
    return _BELOW_ZERO.sub(r"-\1\2", " ".join(result)).split()


def _unmarked(marked: list[str]) -> list[str]:
    return [word.removesuffix(".") for word in marked if word != _BREAK]


def normalise(text: str, language: str) -> list[str]:
    """Lower case, no punctuation, and numbers as digits with their sign and decimals."""
    return _unmarked(_marked(text, language))


def _plain(word: str) -> str:
    """With umlauts written out, and without other accents."""
    return "".join(c for c in unicodedata.normalize("NFD", word.translate(_UMLAUTS)) if not unicodedata.combining(c))


def _is_number(word: str) -> bool:
    return word.lstrip("-")[:1].isdigit()


def _spelling(word: str, in_a_phrase: bool, dot: str) -> str:
    """Words may run together, since hyphens and compounds are a matter of writing. Numbers stay apart."""
    if in_a_phrase and word in _ONE:
        return " 1 "
    if not _is_number(word):
        return _plain(word)
    # Beside other words, as in a date, it does not matter whether a number was written as an ordinal.
    number = word.removesuffix(ORDINAL).removesuffix(".") if in_a_phrase else re.sub(r"\.$", dot, word)
    return f" {re.sub(r'^0(?=[1-9](?:th)?$)|[.]0+$|(?<=[.][0-9])0$', '', number)} "


def _places(wanted: list[str], heard: list[str]) -> Iterator[slice]:
    """`heard` is marked. A break may lie between the words of a phrase, but not inside one of them."""
    in_a_phrase, dot = len(wanted) > 1, ORDINAL if "".join(wanted).endswith(ORDINAL) else ""
    parts = [_spelling(word, in_a_phrase, dot) for word in wanted]
    target, between_words = "".join(parts), set(itertools.accumulate(parts))
    pieces = [_spelling(word, in_a_phrase, dot) for word in heard]
    for start in range(len(heard)):
        text = ""
        for end in range(start, len(heard)):
            if pieces[end] == _BREAK and text in between_words:
                continue
            if (text := text + pieces[end]) == target:
                yield slice(start, end + 1)
            if text == target or not target.startswith(text):
                break


class Heard:
    """A transcript, in which each alias stands for its name."""

    def __init__(self, text: str, language: str, aliases: Aliases | None = None) -> None:
        self._language = language
        self._aliases = [
            (normalise(name, language), normalise(other, language))
            for name, others in (aliases or {}).items()
            for other in others
        ]
        self._marked = self._with_names(text)
        self.words = _unmarked(self._marked)

    def _with_names(self, text: str) -> list[str]:
        result = _marked(text, self._language)
        for name, other in self._aliases:
            for place in reversed(list(_places(other, result))):
                result[place] = name
        return result

    def has(self, phrase: str) -> bool:
        wanted = _unmarked(self._with_names(phrase))
        if _CLOCK.fullmatch(phrase.strip()):
            return bool(
                times(wanted, self._language) & times([word.removesuffix(".") for word in self._marked], self._language)
            )
        if self._language == "de" and re.fullmatch(r"\d\d?\.", phrase.strip()):
            wanted = [wanted[0] + ORDINAL]
        # "I can" is not in "I can't".
        negated = ["not"] if _AUXILIARIES.intersection(wanted[-1:]) else None
        return any(self._marked[place.stop : place.stop + 1] != negated for place in _places(wanted, self._marked))
