"""Signs that a reply is not the work asked for: only a promise of it, a repeat, or another language."""

import difflib
import itertools
import re

from prober.judge.text import normalise, sentences, words

NEAR_REPEAT = 0.8  # of the words, in order: about what two hearings of one reply share
_REPEATED_WORDS = 8  # a shorter phrase may well come twice
_SENTENCE_WORDS = 3  # and so may a sentence that is shorter than this
_LONGEST_PROMISE = 14  # words; a longer clause says something besides
_POLITE = re.compile(
    r"\b(?:ok(?:ay)?|ja|klar|na|alles|gerne?|sehr|natürlich|sicher|aber|selbstverständlich|verstanden|kein problem"
    r"|in ordnung|wird gemacht|gute (?:idee|frage)|yes|yeah|sure(?: thing)?|of course|certainly|absolutely|all ?right"
    r"|got it|understood|will do|no problem|(?:good|great) (?:idea|question)|m+h+m*|h+m+"
    r"|bitte|danke|super|prima|toll|gut|sofort|also|ach|oh|ah|please|thanks|great|perfect|well|right away)\b"
)
_PROMISE = re.compile(
    r"\b(?:ich (?:werde|kann dir|könnte dir|erzähle?|schaue?|sehe? (?:mal |gleich )?nach|suche|überlege|kümmere"
    r"|helfe dir|denke? (?:\w+ )?nach"
    r"|schreibe? dir|denke? mir|habe? (?:da )?(?:einen|eine|ein) .*für dich)"
    r"|(?:erzähle?|schreibe?|mache?|schaue?|suche?|werde|kann) ich|lass mich"
    r"|(?:einen|kleinen) (?:moment|augenblick)|^moment|hier (?:ist|kommt)(?! es)|kommt sofort|los geht"
    r"|i(?:'ll| will| can|'d (?:be|love)| would (?:be|love)|'m going to| am going to)|let me|let's"
    r"|(?:^|working |i'm )on it|i'm (?:looking|checking)|happy to|(?:one|a) (?:moment|sec|second)(?! is)"
    r"|hold on|here(?:'s| is| comes| you go)|coming (?:right )?up)\b"
)
_ASKS_BACK = re.compile(r"\b(?:du|dir|dich|soll ich|bereit|you|shall i|ready)\b")
# It only says more about what is promised. "That" and "dass" are left out, since they often bring the answer.
_SUBORDINATE = re.compile(r"(?:ob|wenn|damit|sobald|der|die|das|den|dem|in de[mr]|if|whether|which|who|so)\b")
_STATEMENT = re.compile(r"\b(?:ist|sind|is|are) \w")  # in German, a subordinate clause ends in its verb
_COMMON_WORDS = {
    "de": set(words("der das und ist ich nicht ein eine du dir mit auf für zu den es sie wir sind von aber auch")),
    "en": set(words("the and is i not you with for to of it that are this have what my your but at be")),
}


def _tells_something(sentence: str) -> bool:
    promised = False
    for written in re.split(r",\s|;| - ", sentence):
        clause = " ".join(words(written)).replace("\u2019", "'")
        if "?" in sentence and _ASKS_BACK.search(clause):
            return False
        goes_on = promised and _SUBORDINATE.match(clause) and not _STATEMENT.search(clause)
        could_be = len(clause.split()) <= _LONGEST_PROMISE and not re.search(r"\d", clause)
        promised = could_be and bool(goes_on or _PROMISE.search(clause))
        if not promised and _POLITE.sub("", clause).strip():
            return True
    return False


def only_promises(text: str) -> bool:
    """Nothing is left once promises, politeness and questions back are taken away."""
    return not any(map(_tells_something, sentences(text)))


def nearly_same(one: list[str], other: list[str]) -> bool:
    """Also when one is the other with a few words around it. Other numbers make another reply."""
    if one == other:
        return True
    one, other = (_POLITE.sub("", " ".join(own)).split() for own in (one, other))
    shorter, longer = sorted((len(one), len(other)))
    if shorter < _REPEATED_WORDS:  # where one word is the whole difference between two answers
        return bool(one) and one == other
    numbers = [{word for word in own if word[-1].isdigit()} for own in (one, other)]
    shared = sum(
        block.size for block in difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    )
    return shared >= max(NEAR_REPEAT * shorter + 1, 0.6 * longer) and (
        numbers[0] == numbers[1] or shorter > 2 * _REPEATED_WORDS
    )


def repeats_itself(text: str, language: str) -> bool:
    heard = normalise(text, language)
    first_at: dict[tuple[str, ...], int] = {}
    for start in range(len(heard) - _REPEATED_WORDS + 1):
        if start - first_at.setdefault(tuple(heard[start : start + _REPEATED_WORDS]), start) >= _REPEATED_WORDS:
            return True
    parts = [part for sentence in sentences(text) if len(part := normalise(sentence, language)) >= _SENTENCE_WORDS]
    return any(nearly_same(*pair) for pair in itertools.combinations(parts, 2))


def language_of(text: str) -> str | None:
    """German or English, where its commonest words show it."""
    (fewer, _), (more, language) = sorted(
        (sum(w in common for w in words(text)), x) for x, common in _COMMON_WORDS.items()
    )
    return language if more >= 2 * fewer + 2 else None
