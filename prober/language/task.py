"""Finds whether a reply does what was asked, or only refuses, stalls or says the request back.

No list of such replies is kept. A reply does its task when its clauses tell something new, in words
that are neither the request's nor about the conversation. Beside a refusal or a stall, more is
needed, and between the limits the rules do not decide.
"""

import re
from dataclasses import replace

from prober.language.clauses import Act, Clause, Reply, shared_share
from prober.language.finding import Finding
from prober.language.refusals import despite, is_beside_the_task
from prober.language.stories import is_story
from prober.language.substance import A_PASSAGE, A_REMARK, DONE, FAULTS, fault, is_specific, n_new

# Of the request's words and of the reply's. "Hello Daniel, nice to meet you" shares less.
_SAID_BACK_SHARE = 0.75
# Of the new words. An answer about computers has fewer, or its request has some too.
_MACHINERY_SHARE = 0.25


def _without_telling(reply: Reply) -> Finding:
    for act in FAULTS:
        if found := reply.doing(act):
            return fault(found[0])
    if any(clause.request_words for clause in reply.clauses):
        if reply.lexicon.alternative in reply.request:
            return Finding(None, "has only words of the request, which may be a choice")
        return Finding(False, FAULTS[Act.ECHOES])
    courteous = any(reply.lexicon.courtesy.search(clause.text) for clause in reply.clauses)
    if len(reply.heard.words) == 1 or courteous:
        return Finding(False, "only acknowledges")
    return Finding(None, "has only words that any small talk has")


def _is_remark(reply: Reply, clause: Clause) -> bool:
    main = reply.governing(clause)
    said = f"{main.text} {clause.text}" if main and main.act is Act.TELLS else clause.text
    return bool(reply.lexicon.speaker.search(said) or reply.lexicon.remark.search(said))


def _while_waiting(reply: Reply, waiting: list[Clause]) -> Finding:
    """Judge a reply that stalls, promises or echoes. Remarks on the task do not count then."""
    lexicon = reply.lexicon
    told = reply.doing(Act.TELLS)
    putting_off = [
        one for one in waiting if one.act is Act.STALLS or lexicon.future.search(one.text)
    ]
    last = putting_off[-1] if putting_off else waiting[0]
    after = [one for one in told if one.place.start > last.place.start]
    from_last = [one for one in waiting if one.place.start >= last.place.start]
    announced = any(lexicon.presents.search(one.text) for one in from_last)
    presented = announced or any(map(reply.follows_colon, after))
    content = [one for one in told if not _is_remark(reply, one)]
    delivered = [one for one in content if one in after]
    story = is_story(reply) and (not putting_off or delivered or any(one.narrated for one in told))
    if story or is_specific(reply, after) or (presented and after):
        return DONE
    echoes = reply.doing(Act.ECHOES)
    least = A_REMARK if putting_off or echoes else 1
    n_delivered = n_new(delivered)
    if echoes:  # the request in other words has a new word here and there
        n_delivered = max((len(one.new_words) for one in delivered), default=0)
    specific = is_specific(reply, content)
    if n_delivered >= least or (not putting_off and n_new(content) >= A_REMARK + least):
        return DONE
    if (specific and last.act is not Act.STALLS) or n_new(content) >= 2 * A_PASSAGE:
        return DONE
    if specific or n_new(content) > A_REMARK or (not putting_off and n_new(after) >= least):
        return Finding(None, "promises more, and what it tells may be only a remark", last.sentence)
    return fault(last)


def _by_what_it_tells(reply: Reply) -> Finding:
    """Look for an excuse in any wording: it is short, and about the speaker or its machinery."""
    lexicon = reply.lexicon
    told = reply.doing(Act.TELLS)
    about_itself = all(
        lexicon.speaker.search(one.text) or any(map(lexicon.service.fullmatch, one.new_words))
        for one in told
    )
    confirms = any(one.request_words or lexicon.done.search(one.text) for one in told)
    if not about_itself or n_new(told) > A_REMARK or is_specific(reply, told) or is_story(reply):
        return DONE
    if lexicon.regret.search(" ".join(reply.heard.words)):
        return Finding(False, "only apologises", told[0].sentence)
    return DONE if confirms else Finding(None, "speaks only of itself", told[0].sentence)


def _clause_on_machinery(reply: Reply) -> Clause | None:
    """Return the first clause on servers, limits or faults, if the reply dwells on them unasked."""
    service = reply.lexicon.service
    named = {word for clause in reply.clauses for word in service.findall(clause.text)}
    enough = max(2, _MACHINERY_SHARE * n_new(reply.clauses))
    if service.search(" ".join(reply.request)) or len(named) < enough:
        return None
    return next(clause for clause in reply.clauses if service.search(clause.text))


def does_task(reply: Reply) -> Finding:
    """Find whether the reply delivers something, as a request for a joke or a fact needs."""
    if reply.answers_yes_or_no and not reply.doing(Act.REPORTS_ERROR):
        return DONE
    if declining := reply.doing(Act.REFUSES, Act.REPORTS_ERROR):
        finding = despite(reply, declining)
    elif not reply.doing(Act.TELLS):
        finding = _without_telling(reply)
    elif waiting := reply.doing(Act.STALLS, Act.PROMISES, Act.ECHOES):
        finding = _while_waiting(reply, waiting)
    else:
        finding = _by_what_it_tells(reply)
    if finding.holds is False or is_story(reply):
        return finding
    if clause := _clause_on_machinery(reply):
        return Finding(
            None if finding.holds else False, "seems to report an error", clause.sentence
        )
    return finding


def _declined_response(reply: Reply, responding: list[Clause]) -> Finding | None:
    """Return the finding if a refusal or an error outweighs the clauses that do respond."""
    declining = reply.doing(Act.REFUSES, Act.REPORTS_ERROR)
    if not declining:
        return None
    # "Hello Tom! I cannot make coffee, but I know many jokes."
    earlier = [one for one in responding if one.place.start < declining[0].place.start]
    if earlier and all(is_beside_the_task(reply, one) for one in declining):
        return None
    finding = despite(reply, declining)
    if finding.holds:
        return None
    long_after = len({one.sentence for one in earlier} - {declining[0].sentence}) > 1
    if long_after and not reply.doing(Act.REPORTS_ERROR):
        return replace(finding, holds=None)
    return finding


def responds(reply: Reply) -> Finding:
    """Find whether the reply takes up a greeting or a command. An acknowledgement is enough."""
    lexicon = reply.lexicon
    own = reply.doing(Act.TELLS, Act.EMPTY, Act.PROMISES)
    courteous = [
        one
        for one in own
        if lexicon.courtesy.search(one.text) and not lexicon.regret.search(one.text)
    ]
    taking_it_up = [one for one in own if one.request_words]
    if declined := _declined_response(reply, courteous + taking_it_up):
        return declined
    said, request = reply.heard.words, reply.request
    if min(shared_share(request, said), shared_share(said, request)) >= _SAID_BACK_SHARE:
        return Finding(False, FAULTS[Act.ECHOES])
    if re.fullmatch(lexicon.no, reply.clauses[0].text):
        return Finding(None, "begins by saying no", reply.clauses[0].sentence)
    echoes = [] if courteous else reply.doing(Act.ECHOES)
    idle = [one for one in echoes if not lexicon.courtesy.search(one.text)]
    idle += reply.doing(Act.STALLS)
    if idle and not (taking_it_up or reply.doing(Act.TELLS)):
        return fault(idle[0])
    personal = [
        one
        for one in reply.clauses
        if lexicon.speaker.search(one.text) or lexicon.courtesy.match(one.text)
    ]
    n_unrelated = n_new([one for one in reply.doing(Act.TELLS) if one not in personal])
    if taking_it_up or n_unrelated < (A_PASSAGE if personal else 1):
        return Finding(True, "responds to what was said")
    if personal or n_unrelated < A_REMARK:
        return Finding(None, "may be about something else")
    return Finding(False, "is about something else")
