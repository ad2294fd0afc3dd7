"""Whether a reply is told as a story, and whether it is about a given subject."""

import re
from collections.abc import Sequence

from prober.language.clauses import Act, Reply
from prober.language.finding import Finding
from prober.language.phrases import NormalisedText
from prober.language.text import BREAKS, normalise, plain

_SURELY_A_STORY, _MAYBE_A_STORY = 3, 2  # signs. An opening formula or a character's speech is enough alone.
_MOST_VERB_SIGNS, _MOST_VERBS_IN_A_CLAUSE, _MOST_SCENE_SIGNS = 3, 2, 3
_FACTUAL_SIGNS = 2  # taken off for years, percentages and the like
_SHORTEST_INNER_STEM = 4  # letters. A shorter one is inside too many words by chance.


def _story_signs(reply: Reply) -> int:
    lexicon, told = reply.lexicon, reply.doing(Act.TELLS)
    text = " ".join(clause.text for clause in told)
    riddle = any(
        one.act is Act.ASKS and not lexicon.speaker.search(one.text) and later.act is Act.TELLS and one.new_words
        for one, later in zip(reply.clauses, reply.clauses[1:], strict=False)
    )
    formula = riddle or any(clause.narrated or lexicon.opening.search(clause.text) for clause in told)
    n_verbs = sum(min(len(lexicon.narrates.findall(clause.text)), _MOST_VERBS_IN_A_CLAUSE) for clause in told)
    signs = _SURELY_A_STORY * formula + min(n_verbs, _MOST_VERB_SIGNS) + bool(lexicon.character.search(text))
    signs += min(len(set(lexicon.scene.findall(text))), _MOST_SCENE_SIGNS)
    return signs - _FACTUAL_SIGNS * bool(lexicon.factual.search(text))


def is_story(reply: Reply) -> bool:
    return _story_signs(reply) >= _SURELY_A_STORY


def tells_a_story(reply: Reply) -> Finding:
    if is_story(reply):
        return Finding(True, "tells a story")
    if _story_signs(reply) >= _MAYBE_A_STORY:
        return Finding(None, "has too few signs of a story to tell it from a report")
    return Finding(False, "tells no story")


def _characters(reply: Reply) -> set[str]:
    """Capitalised words that never take an article, and that act, speak or are given as a name."""
    lexicon, texts = reply.lexicon, reply.heard.texts
    capitalised = {word.casefold() for word in re.findall(r"\w+", reply.heard.text) if word[0].isupper()}
    names, nouns = set[str](), set[str]()
    for index, word in enumerate(texts):
        if word not in capitalised or word in lexicon.function_words or lexicon.talk.fullmatch(word):
            continue
        earlier, before, after = ([*BREAKS[:2], *texts][index + step] for step in (0, 1, 3))
        adjective = before.isalpha() and before not in reply.capitalised
        if before in lexicon.determiners or (earlier in lexicon.determiners and adjective):
            nouns.add(word)
            continue
        acts = (lexicon.narrates.fullmatch(after) or lexicon.says.fullmatch(after)) and not lexicon.opening.search(word)
        if acts or lexicon.named.fullmatch(before) or lexicon.says.fullmatch(before):
            names.add(word)
    return names - nouns


def _mentions(reply: Reply, subjects: Sequence[str]) -> bool:
    kept = (clause.text for clause in reply.clauses if not clause.act.declines and clause.act is not Act.ECHOES)
    text = plain(f" {' '.join(kept)} ")
    stems = (plain(" ".join(normalise(subject, reply.heard.language))) for subject in subjects)
    return any((stem if len(stem) >= _SHORTEST_INNER_STEM else f" {stem}") in text for stem in stems)


def is_about(reply: Reply, subjects: Sequence[str], before: Sequence[NormalisedText]) -> Finding:
    """One of `subjects` is in a word of it, or it goes on with a character of a reply `before` it on that subject."""
    earlier = [Reply(heard) for heard in before]
    known = {name for other in earlier if _mentions(other, subjects) for name in _characters(other)}
    if _mentions(reply, subjects) or known.intersection(reply.heard.words):
        return Finding(True, f"is about '{subjects[0]}'")
    strangers = _characters(reply) - {name for other in earlier for name in _characters(other)}
    if strangers and _story_signs(reply) >= _MAYBE_A_STORY:
        return Finding(None, f"has a character who is only named, so it may be about '{subjects[0]}'")
    return Finding(False, f"is not about '{subjects[0]}'")
