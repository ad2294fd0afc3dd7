"""Whether a reply is told as a story, and whether it is about a given subject."""

import itertools
import re
from collections.abc import Sequence

from prober.language.clauses import Act, Reply
from prober.language.finding import Finding
from prober.language.phrases import NormalisedText
from prober.language.text import BREAKS, normalise, plain

_SURELY_A_STORY = 3  # signs. An opening formula or a character's speech is enough alone.
_MAYBE_A_STORY = 2
_MOST_VERB_SIGNS = 3
_MOST_CHARACTER_SIGNS = 2  # so that pronouns alone make no story
_FACTUAL_SIGNS = 2  # taken off for years, percentages and the like
_SHORTEST_INNER_STEM = 4  # letters. A shorter one is inside too many words by chance.


def has_story_form(reply: Reply) -> bool:
    """Whether it has an opening formula, a character's speech, or a riddle with its answer."""
    lexicon = reply.lexicon
    if any(one.narrated or lexicon.opening.search(one.text) for one in reply.doing(Act.TELLS)):
        return True
    return any(
        one.act is Act.ASKS and one.new_words and not lexicon.speaker.search(one.text)
        for one, later in itertools.pairwise(reply.clauses)
        if later.act is Act.TELLS
    )


def _story_signs(reply: Reply) -> int:
    """Count its form, its narrating verbs and its characters, less the signs of a report."""
    lexicon = reply.lexicon
    text = " , ".join(clause.text for clause in reply.doing(Act.TELLS))
    signs = min(len(lexicon.narrates.findall(text)), _MOST_VERB_SIGNS)
    signs += min(len(lexicon.character.findall(text)), _MOST_CHARACTER_SIGNS)
    if has_story_form(reply):
        signs += _SURELY_A_STORY
    return signs - _FACTUAL_SIGNS if lexicon.factual.search(text) else signs


def tells_a_story(reply: Reply) -> Finding:
    signs = _story_signs(reply)
    if signs >= _SURELY_A_STORY:
        return Finding(True, "tells a story")
    if signs >= _MAYBE_A_STORY:
        return Finding(None, "has too few signs of a story to tell it from a report")
    return Finding(False, "tells no story")


def _characters(reply: Reply) -> set[str]:
    """Return the capitalised words that act or speak, and never take an article."""
    lexicon = reply.lexicon
    capitalised = {one.casefold() for one in re.findall(r"\w+", reply.heard.text) if one.istitle()}
    padded = [*BREAKS[:2], *reply.heard.texts]
    names, nouns = set[str](), set[str]()
    for earlier, before, word, after in zip(*(padded[n:] for n in range(4)), strict=False):
        adjective = before.isalpha() and before not in reply.capitalised
        if before in lexicon.determiners or (earlier in lexicon.determiners and adjective):
            nouns.add(word)
        elif lexicon.narrates.fullmatch(after) or lexicon.says.search(f"{before} {after}"):
            names.add(word)
    names &= capitalised - nouns - lexicon.function_words
    return {name for name in names if not (lexicon.talk.match(name) or lexicon.opening.match(name))}


def _mentions(reply: Reply, subjects: Sequence[str]) -> bool:
    kept = (one.text for one in reply.clauses if not one.act.declines and one.act is not Act.ECHOES)
    text = plain(f" {' '.join(kept)} ")
    stems = (plain(" ".join(normalise(subject, reply.heard.language))) for subject in subjects)
    return any(
        (stem if len(stem) >= _SHORTEST_INNER_STEM else f" {stem}") in text for stem in stems
    )


def is_about(reply: Reply, subjects: Sequence[str], before: Sequence[NormalisedText]) -> Finding:
    """Find whether a word of the reply holds one of `subjects`.

    It is also enough to go on with a character from a reply `before` it on that subject.
    """
    subject = subjects[0]
    earlier = [Reply(heard) for heard in before]
    known = {name for other in earlier if _mentions(other, subjects) for name in _characters(other)}
    if _mentions(reply, subjects) or known.intersection(reply.heard.words):
        return Finding(True, f"is about '{subject}'")
    strangers = _characters(reply) - {name for other in earlier for name in _characters(other)}
    if strangers and _story_signs(reply) >= _MAYBE_A_STORY:
        return Finding(None, f"has a character who is only named, so it may be about '{subject}'")
    return Finding(False, f"is not about '{subject}'")
