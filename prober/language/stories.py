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
_MOST_VERBS_IN_A_CLAUSE = 2
_MOST_SCENE_SIGNS = 3
_FACTUAL_SIGNS = 2  # taken off for years, percentages and the like
_SHORTEST_INNER_STEM = 4  # letters. A shorter one is inside too many words by chance.


def _has_riddle(reply: Reply) -> bool:
    """Whether it asks something new that is not about itself, and then answers."""
    return any(
        one.act is Act.ASKS and one.new_words and not reply.lexicon.speaker.search(one.text)
        for one, later in itertools.pairwise(reply.clauses)
        if later.act is Act.TELLS
    )


def _story_signs(reply: Reply) -> int:
    """Count formulas, narrating verbs, characters and scenery, less the signs of a report."""
    lexicon = reply.lexicon
    told = reply.doing(Act.TELLS)
    text = " ".join(clause.text for clause in told)
    verbs = [lexicon.narrates.findall(clause.text) for clause in told]
    n_verbs = sum(min(len(found), _MOST_VERBS_IN_A_CLAUSE) for found in verbs)
    signs = min(n_verbs, _MOST_VERB_SIGNS)
    signs += min(len(set(lexicon.scene.findall(text))), _MOST_SCENE_SIGNS)
    if _has_riddle(reply) or any(one.narrated or lexicon.opening.search(one.text) for one in told):
        signs += _SURELY_A_STORY
    if lexicon.character.search(text):
        signs += 1
    if lexicon.factual.search(text):
        signs -= _FACTUAL_SIGNS
    return signs


def is_story(reply: Reply) -> bool:
    return _story_signs(reply) >= _SURELY_A_STORY


def tells_a_story(reply: Reply) -> Finding:
    if is_story(reply):
        return Finding(True, "tells a story")
    if _story_signs(reply) >= _MAYBE_A_STORY:
        return Finding(None, "has too few signs of a story to tell it from a report")
    return Finding(False, "tells no story")


def _characters(reply: Reply) -> set[str]:
    """Return the capitalised words that never take an article, and act, speak or are a name."""
    lexicon = reply.lexicon
    written = re.findall(r"\w+", reply.heard.text)
    capitalised = {word.casefold() for word in written if word[0].isupper()}
    padded = [*BREAKS[:2], *reply.heard.texts]
    names, nouns = set[str](), set[str]()
    for index, word in enumerate(reply.heard.texts):
        if (
            word not in capitalised
            or word in lexicon.function_words
            or lexicon.talk.fullmatch(word)
        ):
            continue
        earlier, before, _, after = padded[index : index + 4]
        adjective = before.isalpha() and before not in reply.capitalised
        if before in lexicon.determiners or (earlier in lexicon.determiners and adjective):
            nouns.add(word)
            continue
        verb_follows = lexicon.narrates.fullmatch(after) or lexicon.says.fullmatch(after)
        acts = verb_follows and not lexicon.opening.search(word)
        if acts or lexicon.named.fullmatch(before) or lexicon.says.fullmatch(before):
            names.add(word)
    return names - nouns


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
