"""Numbers as they are spoken and as Whisper writes them, in German and English: cardinals, ordinals, years."""

import itertools
import re
from decimal import Decimal

from text_to_num import text2num

ORDINAL = "th"  # marks an ordinal among normalised words, in any language
_LONGEST_NUMBER = 9  # words: "nine hundred and ninety nine thousand nine hundred one"
_NO_NUMBERS = {"eine", "einen", "einem", "einer", "eines", "o"}  # which some versions of text2num read as 1 or 0
_DECIMAL_COMMA = {"de", "fr", "es", "it", "nl", "pt"}
_ORDINAL_ENDINGS = {
    "en": {"first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight", "ninth": "nine"}
    | {"twelfth": "twelve", "ieth": "y", "th": ""},
    "de": {"^erste": "eins", "dritte": "drei", "siebte": "sieben", "achte": "acht", "ste": "", "te": ""},
}
SCALES = {"thousand": 3, "tausend": 3} | dict.fromkeys(("million", "millionen", "mio"), 6)
SCALES |= dict.fromkeys(("billion", "milliarde", "milliarden"), 9)
_CENTURIES = range(13, 21)  # "eleven thirty" and "twelve fifteen" are times of day


def _digits(token: str, language: str) -> str:
    thousands, point = (".", ",") if language in _DECIMAL_COMMA else (",", ".")
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{point}]\d+)?", token):
        token = token.replace(thousands, "")
    return token.replace(",", ".")


def _cardinal(tokens: list[str], language: str) -> int | None:
    if tokens[0] in _NO_NUMBERS or tokens[-1] == "and" or (len(tokens) > 1 and tokens[0] in ("zero", "null")):
        return None
    # "and" belongs to a number only in "one hundred and six".
    kept = [t for n, t in enumerate(tokens) if t != "and" or tokens[n - 1] not in ("hundred", "thousand")]
    if "and" in kept:
        return None
    text = " ".join(kept).replace("dreissig", "dreißig").replace("fuenf", "fünf").replace("zwoelf", "zwölf")
    text = re.sub("zwo(?!e)", "zwei", text)
    try:
        return int(text2num(text, language))
    except (ValueError, KeyError):  # not a number, or a language without number words
        return None


def _ordinal(tokens: list[str], language: str) -> int | None:
    for ending, plain in _ORDINAL_ENDINGS.get(language, {}).items():
        word, changed = re.subn(f"{ending}[mnrs]?$" if language == "de" else f"{ending}$", plain, tokens[-1])
        if changed and word not in ("", "ein") and (number := _cardinal([*tokens[:-1], word], language)):
            return number
    return None


def number_at(tokens: list[str], start: int, language: str) -> tuple[str, int] | None:
    """The unsigned number that begins there, in digits, and how many tokens it takes."""
    if tokens[start][0].isdigit():
        if language == "en" and tokens[start + 1 : start + 2] in (["st"], ["nd"], ["rd"], ["th"]):
            return tokens[start] + ORDINAL, 2
        return _digits(tokens[start], language), 1
    spelled = list(itertools.takewhile(str.isalpha, tokens[start : start + _LONGEST_NUMBER]))
    if not spelled or _cardinal(spelled[:1], language) is None:
        spelled = spelled[:1]
    for length in range(len(spelled), 0, -1):
        # "A thirty second timer" is far commoner than the thirty-second.
        if (length == 1 or spelled[length - 1] != "second") and (number := _ordinal(spelled[:length], language)):
            return f"{number}{ORDINAL}", length
        if (number := _cardinal(spelled[:length], language)) is not None:
            # "ein" by itself is an article, except on the clock.
            return None if spelled[:length] == ["ein"] and spelled[1:2] != ["uhr"] else (str(number), length)
    return None


def year_at(tokens: list[str], start: int, language: str) -> tuple[str, int] | None:
    """As `number_at`, for an English year that is spoken in halves: "nineteen sixty-nine", "twenty oh five"."""
    if language != "en" or (century := _cardinal(tokens[start : start + 1], language)) not in _CENTURIES:
        return None
    zero = tokens[start + 1 : start + 2] in (["oh"], ["o"])
    second = start + 1 + zero
    if not "".join(tokens[second : second + 1]).isalpha() or not (rest := number_at(tokens, second, language)):
        return None
    year = f"{century}{'0' * zero}{rest[0]}"
    return (year, second - start + rest[1]) if re.fullmatch(r"\d{4}", year) else None


def scale(number: str, word: str) -> str | None:
    """For "3.7 million"."""
    if word not in SCALES or value(number) is None:
        return None
    return f"{Decimal(number).scaleb(SCALES[word]).normalize():f}"


def value(word: str) -> float | None:
    """Of a normalised word that is a cardinal number."""
    return float(word) if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", word) else None
