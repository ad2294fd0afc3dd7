"""Brings transcripts and expected phrases to one spelling, so that they can be compared word by word."""

import re
import unicodedata

from text_to_num import text2num

_LONGEST_NUMBER = 9  # words: "nine hundred and ninety nine thousand nine hundred one"
_ARTICLES = {"eine", "einen", "einem", "einer", "eines"}  # which some versions of text2num read as 1
_DECIMAL_COMMA = {"de", "fr", "es", "it", "nl", "pt"}


def words(text: str) -> list[str]:
    """The words as spoken, for counting."""
    return re.findall(r"\w+(?:[.,'’]\w+)*", unicodedata.normalize("NFKC", text).casefold())  # noqa: RUF001


def _digits(token: str, language: str) -> str:
    thousands, point = (".", ",") if language in _DECIMAL_COMMA else (",", ".")
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{point}]\d+)?", token):
        token = token.replace(thousands, "")
    return token.replace(",", ".")


def _spelled_number(tokens: list[str], language: str) -> int | None:
    if tokens[0] in _ARTICLES or tokens[-1] == "and" or (len(tokens) > 1 and tokens[0] in ("zero", "null")):
        return None
    # "and" belongs to a number only in "one hundred and six".
    kept = [t for n, t in enumerate(tokens) if t != "and" or tokens[n - 1] not in ("hundred", "thousand")]
    if "and" in kept:
        return None
    try:
        return int(text2num(" ".join(kept).replace("dreissig", "dreißig"), language))
    except (ValueError, KeyError):  # not a number, or a language without number words
        return None


def normalise(text: str, language: str) -> list[str]:
    """Lower case, no punctuation, and numbers as digits."""
    tokens = re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold())
    result, start = [], 0
    while start < len(tokens):
        token, length = tokens[start], 1
        if token[0].isdigit():
            token = _digits(token, language)
        elif _spelled_number([token], language) is not None:
            for length in range(min(_LONGEST_NUMBER, len(tokens) - start), 0, -1):
                if (number := _spelled_number(tokens[start : start + length], language)) is not None:
                    token = str(number)
                    break
        result.append(token)
        start += length
    return result
