"""Brings transcripts and expected phrases to one spelling, so that they can be compared word by word."""

import itertools
import re
import unicodedata

from text_to_num import text2num

_LONGEST_NUMBER = 9  # words: "nine hundred and ninety nine thousand nine hundred one"
_ARTICLES = {"eine", "einen", "einem", "einer", "eines"}  # which some versions of text2num read as 1
_POINTS = {"point", "komma"}
# Punctuation is kept until the numbers are read, since none reaches across it.
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[.,;:!?]")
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


def _number_at(tokens: list[str], start: int, language: str) -> tuple[str, int] | None:
    """The unsigned whole or written number that begins there, and how many tokens it takes."""
    if tokens[start][0].isdigit():
        return _digits(tokens[start], language), 1
    if _spelled_number([tokens[start]], language) is None:
        return None
    spelled = list(itertools.takewhile(str.isalpha, tokens[start : start + _LONGEST_NUMBER]))
    for length in range(len(spelled), 0, -1):
        if (number := _spelled_number(spelled[:length], language)) is not None:
            # "ein" by itself is an article, except on the clock.
            return None if spelled[:length] == ["ein"] and spelled[1:2] != ["uhr"] else (str(number), length)
    return None


def normalise(text: str, language: str) -> list[str]:
    """Lower case, no punctuation, and numbers as digits with their sign and decimals."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    tokens = _TOKEN.findall(re.sub(r"(?<![\w.,])[-−](?=\d)", " minus ", folded))
    result: list[str] = []
    start = 0
    while start < len(tokens):
        token, length = found if (found := _number_at(tokens, start, language)) else (tokens[start], 1)
        start += length
        if found and start < len(tokens) and tokens[start] in _POINTS:
            decimals, end = "", start + 1
            while end < len(tokens) and (more := _number_at(tokens, end, language)):
                decimals, end = decimals + more[0], end + more[1]
            token, start = (f"{token}.{decimals}", end) if decimals else (token, start)
        # After another number, "minus" is a subtraction.
        if found and result[-1:] == ["minus"] and not "".join(result[-2:-1])[-1:].isdigit():
            result[-1] = f"-{token}"
        elif token[0].isalnum():
            result.append(token)
    return result
