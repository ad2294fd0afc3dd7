"""Reads German and English cardinals, ordinals and years, in words and in digits."""

import itertools
import re
from decimal import Decimal

from text_to_num import text2num

ORDINAL = "th"  # marks an ordinal among normalised words, in any language
_LONGEST_NUMBER = 9  # words: "nine hundred and ninety nine thousand nine hundred one"
# Some versions of text2num read these as 1 or 0.
_NO_NUMBERS = {"eine", "einen", "einem", "einer", "eines", "o"}
_DECIMAL_COMMA = {"de", "fr", "es", "it", "nl", "pt"}
# The ending of an ordinal, and that of its cardinal. They are tried in order.
_ORDINAL_ENDINGS = {
    "en": {
        "first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight",
        "ninth": "nine", "twelfth": "twelve", "ieth": "y", "th": "",
    },
    "de": {
        "^erste": "eins", "dritte": "drei", "siebte": "sieben", "achte": "acht", "ste": "",
        "te": "",
    },
}  # fmt: skip
# Words for powers of ten.
SCALES = {"thousand": 3, "tausend": 3} | dict.fromkeys(("million", "millionen", "mio"), 6)
SCALES |= dict.fromkeys(("billion", "milliarde", "milliarden"), 9)
_CENTURIES = range(13, 21)  # "eleven thirty" and "twelve fifteen" are times of day


def _digits(token: str, language: str) -> str:
    thousands, point = (".", ",") if language in _DECIMAL_COMMA else (",", ".")
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{point}]\d+)?", token):
        token = token.replace(thousands, "")
    return token.replace(",", ".")


def _cardinal(tokens: list[str], language: str) -> int | None:
    leading_zero = len(tokens) > 1 and tokens[0] in ("zero", "null")
    if tokens[0] in _NO_NUMBERS or tokens[-1] == "and" or leading_zero:
        return None
    # "and" belongs to a number only in "one hundred and six".
    for index, token in enumerate(tokens):
        if token == "and" and tokens[index - 1] not in ("hundred", "thousand"):
            return None
    text = " ".join(token for token in tokens if token != "and")
    text = text.replace("dreissig", "dreißig").replace("fuenf", "fünf").replace("zwoelf", "zwölf")
    text = re.sub("zwo(?!e)", "zwei", text)
    try:
        return int(text2num(text, language))
    except (ValueError, KeyError):  # not a number, or a language without number words
        return None


def _ordinal(tokens: list[str], language: str) -> int | None:
    inflection = "[mnrs]?" if language == "de" else ""
    for ending, plain in _ORDINAL_ENDINGS.get(language, {}).items():
        word, changed = re.subn(f"{ending}{inflection}$", plain, tokens[-1])
        if changed and word not in ("", "ein"):
            number = _cardinal([*tokens[:-1], word], language)
            if number:
                return number
    return None


def number_at(tokens: list[str], start: int, language: str) -> tuple[str, int] | None:
    """Return the unsigned number that begins at `start`, in digits, and its count of tokens."""
    if tokens[start][0].isdigit():
        if language == "en" and tokens[start + 1 : start + 2] in (["st"], ["nd"], ["rd"], ["th"]):
            return tokens[start] + ORDINAL, 2
        return _digits(tokens[start], language), 1
    spelled = list(itertools.takewhile(str.isalpha, tokens[start : start + _LONGEST_NUMBER]))
    if not spelled or _cardinal(spelled[:1], language) is None:
        spelled = spelled[:1]
    for length in range(len(spelled), 0, -1):
        words = spelled[:length]
        # "A thirty second timer" is far commoner than the thirty-second.
        may_be_ordinal = length == 1 or words[-1] != "second"
        if may_be_ordinal and (number := _ordinal(words, language)):
            return f"{number}{ORDINAL}", length
        number = _cardinal(words, language)
        if number is not None:
            # "ein" by itself is an article, except on the clock.
            is_article = words == ["ein"] and spelled[1:2] != ["uhr"]
            return None if is_article else (str(number), length)
    return None


def year_at(tokens: list[str], start: int, language: str) -> tuple[str, int] | None:
    """Read as `number_at` does an English year in halves: "nineteen sixty", "twenty oh five"."""
    if language != "en":
        return None
    century = _cardinal(tokens[start : start + 1], language)
    if century not in _CENTURIES:
        return None
    year = str(century)
    second = start + 1
    if tokens[second : second + 1] in (["oh"], ["o"]):
        year += "0"
        second += 1
    if second >= len(tokens) or not tokens[second].isalpha():
        return None
    rest = number_at(tokens, second, language)
    if not rest:
        return None
    digits, length = rest
    year += digits
    return (year, second - start + length) if re.fullmatch(r"\d{4}", year) else None


def scale(number: str, word: str) -> str | None:
    """Write out "3.7" and "million" as "3700000". Return None unless `word` is in `SCALES`."""
    if word not in SCALES or value(number) is None:
        return None
    return f"{Decimal(number).scaleb(SCALES[word]).normalize():f}"


def value(word: str) -> float | None:
    """Return the value of a normalised word, if it is a cardinal number."""
    return float(word) if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", word) else None
