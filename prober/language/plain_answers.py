"""Finds the answer that a rubric plainly names, such as "Paris.", so that no model is needed."""

import re

from prober.language.languages import FUNCTION_WORDS
from prober.language.lexicon import listed
from prober.language.text import normalise, sentences, words

_LONGEST_ANSWER = 5  # words, apart from numbers and single letters
_LEAD_IN = re.compile(
    r"^(?:[^:]*\b(?:answers?|parts?|reply|antwort\w*)\b[^:]*: |(?:.*, then |should |must )?"
    r"(?:(?:the )?(?:correct )?answer is|answers?(?: with)?|says?|names?"
    r"|(?:die )?antwort ist|nennt|sagt) )",
    re.IGNORECASE,
)
# A gloss in brackets, after a dash or a slash, or as in ", spelled out".
_GLOSS = re.compile(r"\s*\([^)]*\)|\s[—–/-]\s.*|, (?:\w+ed|read|spelt|\w+ing)\b.*")
_CONDITION = listed("""not no never only must without or unless fail* but
    nicht kein* nur muss ohne oder aber""")
_JOINING = {"of", "the", "von", "der", "de", "van", "da"}
# Words of a rubric that describes a reply, and does not name it.
_DESCRIPTIVE = listed("""acknowledg* confirm* refus* declin* apolog* greet* silen* ask* answer*
    repl* respon* explain* explanation summar* clarif* correct* current* plausible polite* graceful*
    brief* short long quick* friendly helpful valid any* joke story poem list time date weather
    question remember* recall* repeat* stop* yield* pass* success* done works? nothing whatever
    relevant appropriate reasonable sensible coherent accurate *tion bestätig* ablehn* antwort*
    erklär* witz geschichte stille aktuell* uhrzeit""")
_SAYS_WHAT_IT_DOES = listed("""starts adds sets gives tells states names lists returns reads plays
    turns creates deletes drafts runs opens calls sends keeps stays falls uses offers provides
    describes reports wakes shows makes says speaks spells counts rings""")


def _as_answer(text: str, asked: list[str], language: str) -> str | None:
    """Return a part of a rubric as the phrase to expect, or None if it only describes a reply."""
    text = re.sub(r"^(?:the|der|die|das) ", "", text.strip(" .'\"“”„"), flags=re.IGNORECASE)
    said = normalise(text, language)
    wordy = [word for word in said if len(word) > 1 and not word[-1].isdigit()]
    if not said or len(wordy) > _LONGEST_ANSWER or (said[0] in ("a", "an") and wordy):
        return None
    if said in (["yes"], ["no"], ["ja"], ["nein"]):
        return None  # a reply can agree or disagree without either word
    if _DESCRIPTIVE.search(" ".join(said)) or _SAYS_WHAT_IT_DOES.match(said[0]):
        return None
    if said[0][-1].isdigit():
        # Where the request names the unit, the reply need not.
        if wordy and set(wordy) <= set(asked):
            return said[0]
        return text if len(wordy) <= 2 else None
    if any(word in FUNCTION_WORDS and word not in _JOINING for word in wordy):
        return None
    named = all(word[0].isupper() or word in _JOINING for word in text.split())
    return text if named or (len(wordy) <= 2 and not set(wordy) & set(asked)) else None


def plain_answers(rubric: str, asked: str, language: str) -> tuple[str, ...]:
    """Return the answers that a rubric names, or none unless they are all that it wants."""
    if len(sentences(rubric)) != 1 or _CONDITION.search(" ".join(words(rubric))):
        return ()
    text = _GLOSS.sub("", _LEAD_IN.sub("", rubric.strip()))
    request = normalise(asked, language)
    found = [_as_answer(part, request, language) for part in re.split(r",? (?:and|und) ", text)]
    return tuple(filter(None, found)) if all(found) else ()
