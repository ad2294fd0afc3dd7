"""Numbers as they are spoken and as Whisper writes them, in German and English: cardinals, ordinals, times."""

import itertools
import re
from decimal import Decimal

from text_to_num import text2num

ORDINAL = "th"  # marks an ordinal among normalised words, in any language
_LONGEST_NUMBER = 9  # words: "nine hundred and ninety nine thousand nine hundred one"
_ARTICLES = {"eine", "einen", "einem", "einer", "eines"}  # which some versions of text2num read as 1
_DECIMAL_COMMA = {"de", "fr", "es", "it", "nl", "pt"}
_ORDINAL_ENDINGS = {
    "en": {"first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight", "ninth": "nine"}
    | {"twelfth": "twelve", "ieth": "y", "th": ""},
    "de": {"^erste": "eins", "dritte": "drei", "siebte": "sieben", "achte": "acht", "ste": "", "te": ""},
}
SCALES = {"thousand": 3, "tausend": 3} | dict.fromkeys(("million", "millionen", "mio"), 6)
SCALES |= dict.fromkeys(("billion", "milliarde", "milliarden"), 9)
_HOUR, _MINUTE = r"(?P<hour>\d\d?)", r"(?P<minute>[0-5]?\d)"
_OFFSET = r"(?P<offset>\d\d?|half|quarter|viertel)(?: minutes?| minuten?)? (?P<way>past|after|nach|to|vor)"
_EARLY = r"morgens|früh|vormittags?|am (?:morgen|vormittag)|heute morgen|(?:in the |this |tomorrow )?morning"
_LATE = r"(?:am |heute |morgen )?(?:abend|nachmittag)s?|(?:in the |this |tomorrow )?(?:evening|afternoon)|tonight"
_BEFORE = rf"(?:(?:(?P<late_first>{_LATE})|(?P<early_first>{_EARLY})) (?:(?:um|at|auf|für|for) )?)?"
_AFTER = rf"(?: uhr| o clock)?(?: (?P<late>pm|{_LATE})| (?P<early>am|{_EARLY}))?"
# The surer and longer forms first, since each takes its words away from the later ones.
_TIMES = (
    rf"{_HOUR}:{_MINUTE}",
    rf"{_OFFSET} (?P<part>halb )?{_HOUR}",
    rf"(?P<part>halb |dreiviertel ){_HOUR}",
    rf"{_HOUR} uhr {_MINUTE}",
    rf"{_HOUR} uhr und {_MINUTE} minuten?",
    rf"{_HOUR}[ .](?:oh |0 )?{_MINUTE}",
    r"(?P<hour>\d\d?)(?P<minute>[0-5]\d)(?= [ap]m )",
    rf"{_HOUR}(?= (?:uhr|o clock|[ap]m|{_EARLY}|{_LATE}) )",
    rf"(?:um|at) {_HOUR}",
)
_NAMED_MINUTES = {"half": 30, "quarter": 15, "viertel": 15, "halb ": 30, "dreiviertel ": 15}
_DAY = 24 * 60


def _digits(token: str, language: str) -> str:
    thousands, point = (".", ",") if language in _DECIMAL_COMMA else (",", ".")
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{point}]\d+)?", token):
        token = token.replace(thousands, "")
    return token.replace(",", ".")


def _cardinal(tokens: list[str], language: str) -> int | None:
    if tokens[0] in _ARTICLES or tokens[-1] == "and" or (len(tokens) > 1 and tokens[0] in ("zero", "null")):
        return None
    # "and" belongs to a number only in "one hundred and six".
    kept = [t for n, t in enumerate(tokens) if t != "and" or tokens[n - 1] not in ("hundred", "thousand")]
    if "and" in kept:
        return None
    text = " ".join(kept).replace("dreissig", "dreißig").replace("fuenf", "fünf").replace("zwoelf", "zwölf")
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


def scale(number: str, word: str) -> str | None:
    """For "3.7 million"."""
    if word not in SCALES or not values([number]):
        return None
    return f"{Decimal(number).scaleb(SCALES[word]).normalize():f}"


def values(words: list[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?", word)]


def times(words: list[str], language: str) -> set[int]:
    """Each time of day that normalised words may name, in minutes. Without am or pm, an early hour is both."""
    found: set[int] = set()

    def note(match: re.Match[str]) -> str:
        parts = {name: value for name, value in match.groupdict().items() if value}
        hour, offset = int(parts["hour"]), parts.get("offset", "0")
        minutes = (_NAMED_MINUTES.get(offset) or int(offset)) * (-1 if parts.get("way") in ("to", "vor") else 1)
        minutes += int(parts.get("minute", 0)) - _NAMED_MINUTES.get(parts.get("part", ""), 0)
        hours = [hour] if hour > 12 or not hour else [hour % 12, hour % 12 + 12]
        half = next((name for name in ("early", "late", "early_first", "late_first") if name in parts), None)
        if (half or parts["hour"].startswith("0")) and len(hours) > 1:
            hours = [hours["late" in (half or "")]]
        found.update((60 * one + minutes) % _DAY for one in hours if one <= 24)
        return " …"

    text = re.sub(r" (?:good|guten) \w+", " …", f" {' '.join(words)} ".replace(" noon ", " 12 pm "))
    if language != "en":  # in German, "am" is "on the"
        text = re.sub(" am (?!abend|nachmittag|morgen|vormittag)", " … ", text)
    for pattern in _TIMES:
        text = re.sub(rf" {_BEFORE}{pattern}{_AFTER}(?= )", note, text)
    return found
