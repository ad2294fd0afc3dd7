"""Removes what Whisper writes for noise and music: the credits and sound labels of subtitles."""

import re

from prober.language.text import sentences, words

_SOUND_LABEL = re.compile(r"\[[^]]*\]|^\s*(?:\([^)]*\)|\*[^*]*\*)\s*$|[♪♫]+")
_BROADCASTER = r"(?:zdf|ard|wdr|swr|ndr|mdr|rbb|br|hr|orf|srf|funk|bbc|cbs|nbc)"
_CREDIT = re.compile(
    r"^(?:die |the |english |deutsche )?(?:untertitel\w*|sub(?:title)?s|(?:closed )?caption\w*"
    r"|transcri(?:bed|ption)|translat(?:ed|ion)|copyright)"
    r"(?: \w+){0,2} (?:by|von|des|der|im auftrag|\d{4})\b"
    r"|^untertitel(?:ung(?: \w+){0,3})?$|\bamara\.org\b|^www\.\S+$"
    rf"|^(?:copyright )?{_BROADCASTER} \d{{4}}$"
    r"|\b(?:thanks?|thank you)(?: \w+){0,3} for watching\b"
    r"|\bdanke?(?: \w+)? (?:fürs|für's|für das) zu(?:schauen|sehen)\b"
    r"|\b(?:like and|please|forget to) subscribe\b|\bsubscribe to (?:my|our|the) channel\b"
    r"|\babonniert\b.*\bkanal\b|\b(?:in the next|zum nächsten|im nächsten) video\b|^you$"
)
_LONGEST_CREDIT = 14  # words. A longer sentence speaks about subtitles.


def _is_credit(sentence: str) -> bool:
    said = words(sentence)
    return len(said) <= _LONGEST_CREDIT and bool(_CREDIT.search(" ".join(said)))


def has_credit(text: str) -> bool:
    """Whether the text has a subtitle credit, which is a sign of noise.

    A label such as "[Music]" is none: Whisper also writes it for speech that it cannot follow.
    """
    return any(map(_is_credit, sentences(text)))


def without_inventions(text: str) -> str:
    unlabelled = _SOUND_LABEL.sub("", text)
    found = sentences(unlabelled)
    kept = [sentence for sentence in found if not _is_credit(sentence)]
    return " ".join(kept) if kept != found or unlabelled != text else text
