"""Splits a text into sentences and words, and brings those to one spelling."""

import re
import unicodedata
from dataclasses import dataclass

from prober.language.numbers import SCALES, number_at, scale, year_at

# The tokens for all punctuation. No number or compound crosses one.
COMMA, COLON, STOP = ",", ":", "."
BREAKS = (COMMA, COLON, STOP)
MONTHS = {
    "en": """january february march april may june july august september october november
        december""".split(),  # noqa: SIM905
    "de": """januar februar märz april mai juni juli august september oktober november
        dezember""".split(),  # noqa: SIM905
}
_POINTS = {"point", "komma"}
_FRACTIONS = {"¼": "25", "½": "5", "¾": "75"}
_BELOW_ZERO = re.compile(
    r"(?: (?:degrees?|grad|celsius|fahrenheit))*( (?:below|unter) 0\.?|(?<=grad) minus)(?!\S)"
)
_TOKEN = re.compile(
    r"(\d\d?:[0-5]\d(?!\d)|\d+(?:[.,]\d+)*|[^\W\d_]+|[.,;:!?…—]|\s[-–]\s)"
    r"([-‐‑](?=\w))?"  # noqa: RUF001
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_SENTENCE_OPENERS = (
    r"D(?:er|ie|as|e[mn]|u|ann|amit|enn)|Eine?[mnrs]?|E[rs]|Ich|Sie|Wir|Und|Aber|Wenn|W(?:as|ie)"
    r"|Soll|Möchtest"
)
_SENTENCE_END = re.compile(r"""[.!?…]+["“”«»’]*\s+|\n\s*""")  # noqa: RUF001
# A full stop that ends no sentence, as patterns of the text up to it and of the text after it.
_INNER_STOPS = (
    (r"(?i)\b(?:dr|mrs?|ms|st|nr|ca|bzw|vs|z\. ?b|e\.g|i\.e|d\. ?h)\. $", ""),
    (r"\b\w\. $", r"\w\.|[a-zäöü]"),
    (r"\d\. $", rf"\d|[a-zäöü]|(?i:{'|'.join(MONTHS['de'])})\b"),
    (
        r"(?i)\b(?:am|im|vom|zum|zur|beim|de[mnrs]|die|das) \d\d?\. $",
        rf"(?!(?:{_SENTENCE_OPENERS})\b)",
    ),
)
# What is written in one way and spoken in another, as patterns and their replacements, in order.
# Those under "" are for every language.
_SPOKEN = {
    "": {
        r"(?<![\w.,])[-−–](?=\d)": " minus ",
        rf"([$€£])\s?(\d+(?:[.,]\d+)*(?: (?:{'|'.join(SCALES)})\b)?)": r"\2\1",
        r"(\d),[-–](?!\w)": r"\1",
        # Digits, as in 4,1,9,2.
        r"(?<=\d)([.,])(?=\d\1\d(?!\d))|(?<=\d([.,])\d)\2(?=\d(?!\d))": ", ",
        r"\b(\d{1,3}) (?=\d{3}\b)(?<!\d{4} )": r"\1",
        r"(?<![a-z])([ap])\. ?m\b\.?": r"\1m",
        r"\bo\.? ?k\b(?!')": "okay",
        r"(?<=\d) ?\+ ?(?=\d)": " plus ",
    },
    "en": {
        r"\b(?:can'?t|cannot)\b": "can not",
        r"\bwon't\b": "will not",
        r"n't\b|(?<=\b(?:do|is))nt\b|(?<=\bdid)nt\b": " not",
        r"(?<![\w.])\.(?=\d)": "0.",
        r"'ll\b": " will",
        r"'m\b|(?<=\bi)m\b": " am",
        r"'re\b": " are",
        r"'ve\b": " have",
        r"'d\b": " would",
        r"\blet's\b": "let us",
        r"\b(it|that|he|she|there|what|here|who|how|where|something|name)'s\b": r"\1 is",
        # The unit, and not the ordinal.
        r"(?:(?<=\ba )|(?<=\bone ))second\b(?! (?!to|please|while|and|here)\w)": "seconds",
        r"\balright\b": "all right",
        r"%|\bper cent\b": " percent ",
        r"°\s?c\b": " degrees celsius ",
        r"°\s?f\b": " degrees fahrenheit ",
        "°": " degrees ",
        r"\$": " dollars ",
        "€": " euros ",
        "£": " pounds ",
        "¢": " cents ",
        " ?= ?": " equals ",
        r"(?<=\d) ?km\b|\bkilometres\b": " kilometers ",
        r"\band a half\b": "point five",
    },
    "de": {
        r"(?<=\w)'s\b": " es",
        r"\bzuhause\b": "zu hause",
        r"\bnix\b": "nichts",
        r"\bwieviel": "wie viel",
        "%": " prozent ",
        r"°\s?c\b": " grad celsius ",
        "°": " grad ",
        r"\$": " dollar ",
        r"€|\beur\b": " euro ",
        "£": " pfund ",
        " ?= ?": " ergibt ",
        r"(?<=\d) ?km\b": " kilometer ",
        r"(?<=\d) ?min\b\.?": " minuten ",
        r"\beine?n?(?= (?:grad|prozent|euro|dollar|cent|kilometer|meter|liter)\b)": "1",
        r"\beine (?=million|milliarde)": "1 ",
        r"\b(?:anderthalb|eineinhalb)\b": "1,5",
        r"\Beinhalb\b": " komma fünf",
        r"\bdrei viertel\b": "dreiviertel",
    },
}
_DATES_IN_DIGITS = (
    r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b",
    r"(?<![\d.])(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4}|\d\d)\b(?!\.\d)",
    r"(?:(?<=\b(?:am|en|er|em|om|um) )|^)(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?!\d| uhr)",
    r"\b(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>\d{4}|\d\d)\b",
    r"\b(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>\d{4}|\d\d)\b",
)


@dataclass(frozen=True)
class Token:
    """A word in lower case, a number in digits with its sign and decimals, or one of `BREAKS`."""

    text: str
    hyphenated: bool = False  # to the next one
    dotted: bool = False  # a German number with a dot, which may make it an ordinal


def words(text: str) -> list[str]:
    """Return the words in lower case and otherwise as they are written, for counting."""
    return re.findall(r"\w+(?:[.,'’]\w+)*", unicodedata.normalize("NFKC", text).casefold())  # noqa: RUF001


def sentences(text: str) -> list[str]:
    """Split a text into sentences as they are written. Those without a word are left out."""
    found = []
    start = 0
    for end in _SENTENCE_END.finditer(text):
        before = text[start : end.start() + 1][-12:] + " "
        after = text[end.end() : end.end() + 12]
        if not any(
            re.search(left, before) and re.match(right, after) for left, right in _INNER_STOPS
        ):
            found.append(text[start : end.end()].strip())
            start = end.end()
    return [sentence for sentence in (*found, text[start:].strip()) if words(sentence)]


def plain(word: str) -> str:
    """Write out the umlauts of a word, and remove its other accents."""
    decomposed = unicodedata.normalize("NFD", word.translate(_UMLAUTS))
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def _with_month_names(text: str, language: str) -> str:
    def spoken(date: re.Match[str]) -> str:
        day, month = int(date["day"]), int(date["month"])
        if language not in MONTHS or not (1 <= day <= 31 and 1 <= month <= 12):
            return date[0]
        year = date.groupdict().get("year") or ""
        if len(year) == 2:
            year = f"20{year}"
        dot = "." if language == "de" else ""
        return f"{day}{dot} {MONTHS[language][month - 1]} {year}"

    for pattern in _DATES_IN_DIGITS:
        text = re.sub(pattern, spoken, text)
    return text


def _as_spoken(text: str, language: str) -> str:
    text = re.sub(r"(?:(\d+) ?)?([¼½¾])", lambda one: f"{one[1] or 0}.{_FRACTIONS[one[2]]}", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    text = text.replace("\N{SOFT HYPHEN}", "").replace("\u2019", "'")
    text = _with_month_names(text, language)
    for pattern, spoken in (_SPOKEN[""] | _SPOKEN.get(language, {})).items():
        text = re.sub(pattern, spoken, text)
    return text


def _decimals(written: list[str], start: int, language: str) -> tuple[str, int]:
    """Return the digits of the numbers from `start` on, and where they end."""
    digits = ""
    end = start
    while end < len(written) and written[end] not in SCALES:
        found = number_at(written, end, language)
        if not found:
            break
        digits += found[0]
        end += found[1]
    return digits, end


def _whole_number(written: list[str], start: int, language: str) -> tuple[str, int] | None:
    """Return the number that begins at `start`, with its decimals and scale, and where it ends."""
    found = year_at(written, start, language) or number_at(written, start, language)
    if not found:
        return None
    number, length = found
    end = start + length
    if _POINTS.intersection(written[end : end + 1]):
        decimals, after = _decimals(written, end + 1, language)
        if decimals:
            number += f".{decimals}"
            end = after
    if end < len(written) and (scaled := scale(number, written[end])):
        return scaled, end + 1
    return number, end


def _ends_with_a_sign(before: list[Token]) -> bool:
    """Whether the last token is a minus sign. After a number, "minus" is a subtraction."""
    if not before or before[-1].text not in ("minus", "negative"):
        return False
    return len(before) == 1 or not before[-2].text[-1].isdigit()


def _with_signs(unsigned: list[Token]) -> list[Token]:
    """Turn "minus five" into -5, and "five degrees below zero" into -5 degrees."""
    result: list[Token] = []
    dropped: set[int] = set()
    for index, token in enumerate(unsigned):
        if index in dropped:
            continue
        if token.text[0].isdigit():
            following = "".join(f" {one.text}" for one in unsigned[index + 1 : index + 6])
            if below := _BELOW_ZERO.match(following):
                stop = index + 1 + len(below[0].split())
                dropped.update(range(stop - len(below[1].split()), stop))
                token = Token(f"-{token.text}")
            elif _ends_with_a_sign(result):
                result.pop()
                token = Token(f"-{token.text}")
        result.append(token)
    return result


def tokens(sentence: str, language: str) -> list[Token]:
    """Split one sentence into tokens, of which only the last is a `STOP`."""
    found = _TOKEN.findall(_as_spoken(sentence, language))
    written = [word for word, _ in found]
    hyphenated = [bool(hyphen) for _, hyphen in found]
    result: list[Token] = []
    start = 0
    while start < len(written):
        word, end = _whole_number(written, start, language) or (written[start], start + 1)
        dotted = language == "de" and written[end - 1].isdigit() and written[end : end + 1] == ["."]
        if word[0].isalnum():
            result.append(Token(word, hyphenated[end - 1], dotted))
        elif result and result[-1].text not in BREAKS:
            result.append(Token(COLON if word == ":" else COMMA))
        start = end + 1 if dotted else end
    if result and result[-1].text in BREAKS:
        result.pop()
    return [*_with_signs(result), Token(STOP)]


def normalise(text: str, language: str) -> list[str]:
    """Return the words in lower case, with numbers in digits, and without punctuation."""
    found = (token for sentence in sentences(text) for token in tokens(sentence, language))
    return [token.text for token in found if token.text not in BREAKS]
