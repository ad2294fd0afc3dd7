"""Signs that a reply is not the work asked for: only a promise of it, a repeat, or another language."""

import difflib
import itertools
import re

from prober.judge.text import normalise, sentences, words

NEAR_REPEAT = 0.8  # of the words, in order: about what two hearings of one reply share
_REPEATED_WORDS = 8  # a shorter phrase may well come twice
_LEAST_WORDS = 4  # that are left of a real answer once promises and politeness are taken away
_LONGEST_PROMISE = 20  # words; a longer sentence says something besides
_POLITE = re.compile(
    r"\b(?:ok(?:ay)?|ja|klar|na|alles|gerne?|sehr|natürlich|sicher|aber|selbstverständlich|verstanden|kein problem"
    r"|in ordnung|gute (?:idee|frage)|yes|yeah|sure|of course|certainly|absolutely|all ?right|got it|no problem"
    r"|(?:good|great) (?:idea|question))\b"
)
_PROMISE = re.compile(
    r"\b(?:ich (?:werde|kann dir|könnte dir|erzähle? dir|schaue?|sehe? (?:mal |gleich )?nach|suche|überlege|kümmere"
    r"|schreibe? dir|denke? mir|habe? (?:da )?(?:einen|eine|ein) .*für dich)"
    r"|(?:erzähle?|schreibe?|mache?|schaue?|suche?|werde|kann) ich|lass mich|soll ich|(?:möchtest|willst) du"
    r"|(?:bist du )?bereit|moment|augenblick|hier (?:ist|kommt)|kommt sofort|los geht"
    r"|i(?:'ll| will| can|'d (?:be|love)| would (?:be|love)|'m going to| am going to)|let me|let's|shall i"
    r"|would you like|do you want|are you ready|(?:one|a) (?:moment|second)|hold on|here(?:'s| is| comes| you go)"
    r"|coming (?:right )?up)\b"
)
_COMMON_WORDS = {
    "de": set(words("der das und ist ich nicht ein eine du dir mit auf für zu den es sie wir sind von aber auch")),
    "en": set(words("the and is i not you with for to of it that are this have what my your but at be")),
}


def only_promises(text: str) -> bool:
    left, evasive = 0, False
    for sentence in sentences(text):
        spoken = " ".join(words(sentence)).replace("’", "'")  # noqa: RUF001
        promise = _PROMISE.search(spoken) and len(spoken.split()) <= _LONGEST_PROMISE
        rest = "" if promise else _POLITE.sub("", spoken)
        left, evasive = left + len(rest.split()), evasive or rest != spoken
    return evasive and left < _LEAST_WORDS


def nearly_same(one: list[str], other: list[str]) -> bool:
    """Also when one is the other with a few words around it."""
    blocks = difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    shorter, longer = sorted((len(one), len(other)))
    if shorter < _REPEATED_WORDS:  # where one word is the whole difference between two answers
        return one == other
    shared = sum(block.size for block in blocks)
    return shared >= NEAR_REPEAT * shorter + 1 and shared >= 0.6 * longer


def repeats_itself(text: str, language: str) -> bool:
    heard = normalise(text, language)
    first_at: dict[tuple[str, ...], int] = {}
    for start in range(len(heard) - _REPEATED_WORDS + 1):
        if start - first_at.setdefault(tuple(heard[start : start + _REPEATED_WORDS]), start) >= _REPEATED_WORDS:
            return True
    parts = [part for sentence in sentences(text) if len(part := normalise(sentence, language)) >= _LEAST_WORDS]
    return any(nearly_same(*pair) for pair in itertools.combinations(parts, 2))


def language_of(text: str) -> str | None:
    """German or English, where its commonest words show it."""
    (fewer, _), (more, language) = sorted(
        (sum(w in common for w in words(text)), x) for x, common in _COMMON_WORDS.items()
    )
    return language if more >= 2 * fewer + 2 else None
