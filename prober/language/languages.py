"""The languages that the rules can read, and telling which one a text is in."""

from collections import Counter

from prober.language.english import ENGLISH
from prober.language.german import GERMAN
from prober.language.text import words

LEXICONS = {"en": ENGLISH, "de": GERMAN}
FUNCTION_WORDS = ENGLISH.function_words | GERMAN.function_words

_INTERNATIONAL = set("okay oh ah hm hmm mhm s o".split())  # noqa: SIM905
_WITHOUT_A_LEXICON = {
    "fr": """le la les de du des un une et est sont je tu vous il elle ne pas que qui dans pour avec
        c'est suis""",
    "es": "el la los las de del un una y es son yo no que en para con por lo se su muy está puedo",
    "it": "il la lo le di del della un una e è sono io non che in per con si mi questo posso",
    "nl": "de het een en is zijn ik je niet dat die van voor met op maar er wat kan",
}
_COMMON_WORDS = {name: one.function_words - _INTERNATIONAL for name, one in LEXICONS.items()}
_COMMON_WORDS |= {name: frozenset(listed.split()) for name, listed in _WITHOUT_A_LEXICON.items()}
_CONTRACTIONS = ("'s", "'m", "'ll", "'re")
TOLD_APART = frozenset(_COMMON_WORDS)
_FEWEST_SIGNS = 2  # one word may be a name or a loan
_MAJORITY = 3  # times as many as for any other language, so that a quoted title changes nothing


def language_of(text: str) -> str | None:
    """Return the language of a text, or None unless its commonest words plainly show it.

    A word that two of the languages share counts for both.
    """
    said = [one.partition("'")[0] if one.endswith(_CONTRACTIONS) else one for one in words(text)]
    own = {name: [one for one in said if one in common] for name, common in _COMMON_WORDS.items()}
    (best, _), *others = Counter({name: len(found) for name, found in own.items()}).most_common()
    for other, _ in others:
        for_it = sum(word not in _COMMON_WORDS[other] for word in own[best])
        against = sum(word not in _COMMON_WORDS[best] for word in own[other])
        if for_it < max(_FEWEST_SIGNS if other in LEXICONS else 1, _MAJORITY * against):
            return None
    return best
