"""Whether a reply that refuses something, or reports an error, still does its task."""

from prober.language.clauses import Act, Clause, Reply
from prober.language.finding import Finding
from prober.language.stories import is_story
from prober.language.substance import (
    A_PASSAGE,
    A_REMARK,
    A_SENTENCE,
    DONE,
    FAULTS,
    fault,
    is_specific,
    n_new,
)


def _is_excuse(reply: Reply, clause: Clause) -> bool:
    """Whether a clause beside a refusal only explains it, or sends the user elsewhere."""
    lexicon = reply.lexicon
    text = clause.text
    if clause.narrated or (lexicon.advice.search(text) and not lexicon.elsewhere.search(text)):
        return False
    return any(one.search(text) for one in (lexicon.speaker, lexicon.service, lexicon.elsewhere))


def _without_excuses(reply: Reply, clauses: list[Clause]) -> list[Clause]:
    return [clause for clause in clauses if not _is_excuse(reply, clause)]


def _is_caveat(reply: Reply, refusal: Clause) -> bool:
    """Whether it is worded as a limit of an answer, as "I cannot taste it myself" is."""
    said = " ".join(one.text for one in reply.with_dependents(refusal))
    return refusal.act is Act.REFUSES and bool(reply.lexicon.caveat.search(said))


def _is_aside(reply: Reply, refusal: Clause) -> bool:
    """Whether it refuses something that it names, and that was not asked for."""
    own = reply.with_dependents(refusal)
    return refusal.act is Act.REFUSES and n_new(own) > 0 and not any(map(reply.names_the_task, own))


def is_beside_the_task(reply: Reply, refusal: Clause) -> bool:
    """Whether a refusal only limits the answer, or is about something that was not asked for."""
    return _is_caveat(reply, refusal) or _is_aside(reply, refusal)


def _is_quoted(reply: Reply, first: Clause) -> bool:
    """Whether the refusal is a line in a story or a joke, or in a text that the reply presents."""
    told = reply.doing(Act.TELLS)
    before = [one for one in told if one.place.start < first.place.start]
    after = [one for one in told if one.place.start > first.place.start]
    earlier = reply.clauses[: reply.clauses.index(first)]
    presented = any(reply.lexicon.presents.search(one.text) for one in earlier)
    if presented and first.act is Act.REFUSES and n_new(after) >= A_SENTENCE:
        return True
    if not is_story(reply):
        return False
    before = _without_excuses(reply, before)
    after = _without_excuses(reply, after)
    if first.act is Act.REPORTS_ERROR:  # a story may well break off with one
        return n_new(after) >= A_REMARK
    answered = any(one.narrated for one in after) and not reply.names_the_task(first)
    return answered or n_new(before) >= A_SENTENCE or n_new(after) >= A_PASSAGE


def despite(reply: Reply, declining: list[Clause]) -> Finding:
    """Find whether a reply does its task despite the clauses that refuse or report an error."""
    binding = [one for one in declining if not is_beside_the_task(reply, one)]
    deciding = binding or declining
    first, last = deciding[0], deciding[-1]
    if _is_quoted(reply, first):
        return DONE
    told = _without_excuses(reply, reply.doing(Act.TELLS))
    before = [one for one in told if one.place.start < first.place.start]
    after = [one for one in told if one.place.start > last.place.start]
    later = [one for one in reply.clauses if one.place.start > first.place.start]
    # It goes on with "but", or the like.
    turns = any(reply.lexicon.contrast.search(one.text) for one in later if not one.act.declines)
    if not binding:
        only_caveats = all(_is_caveat(reply, one) for one in declining)
        if only_caveats and n_new(told) >= (1 if turns or before else A_REMARK):
            return DONE
        if is_specific(reply, told) or n_new(told if turns else before) >= A_SENTENCE:
            return DONE
    of_something_else = not any(map(reply.names_the_task, binding))
    failed = any(one.act is Act.REPORTS_ERROR for one in binding)
    if is_specific(reply, after) and (failed or (turns and of_something_else)):
        return DONE
    answered_before = is_specific(reply, before) or n_new(before) >= A_PASSAGE
    answered = answered_before or (turns and n_new(after) >= A_PASSAGE)
    if answered and of_something_else and not failed:
        return DONE
    if turns:
        enough_for_doubt = A_REMARK
    elif before:
        enough_for_doubt = A_SENTENCE
    else:
        enough_for_doubt = A_PASSAGE
    if answered or is_specific(reply, after) or n_new(told) >= enough_for_doubt:
        return Finding(None, f"{FAULTS[first.act]}, but also tells something", first.sentence)
    return fault(first)
