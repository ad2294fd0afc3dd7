"""Whether a reply gives a phrase as its answer, or denies it, doubts it, asks it back or only mentions it."""

import itertools
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from prober.language.clauses import Act, Clause, Reply
from prober.language.finding import Finding
from prober.language.lexicon import Pattern
from prober.language.phrases import NormalisedText
from prober.language.text import BREAKS, normalise, plain

_SHORTEST_INFLECTED = 4  # letters. "Rom" is not a form of "Roman".
_ENDINGS = {"de": ("e", "em", "en", "er", "es", "s", "n"), "en": ("s", "es")}
_REACH = 10  # words. A negation or a doubt that is further away is about something else.
_MOST_WORDS_BESIDE = 1  # new words after a phrase that is still the point of its clause, such as a unit
_WORDS_OF_ANOTHER_SUBJECT = 4  # new words in the clause of a phrase, where the reply has none of the request


class _Stance(Enum):
    GIVES = auto()  # as in "It is Rome"
    MENTIONS = auto()  # as in "Rome lies on the Tiber"
    NEGATES = auto()  # as in "Rome was not built in a day"
    DENIES = auto()
    DOUBTS = auto()
    ASKS = auto()
    ACTS = auto()  # as in "Playing Rome on Spotify"
    UNCLEAR = auto()


_FAULTS = {
    _Stance.DENIES: "denies",
    _Stance.NEGATES: "denies",
    _Stance.DOUBTS: "doubts",
    _Stance.ASKS: "only asks back",
    _Stance.ACTS: "does something that was not asked for with",
}


def places_of(heard: NormalisedText, phrase: str) -> list[slice]:
    """Also where its last word is inflected."""
    adjective = heard.language == "de" and phrase.islower()
    inflects = phrase[-_SHORTEST_INFLECTED:].isalpha() and (adjective or len(phrase) >= _SHORTEST_INFLECTED)
    endings = ("", *(_ENDINGS.get(heard.language, ()) if inflects else ()))
    forms = [one + ending for one in (phrase, *(heard.aliases or {}).get(phrase, ())) for ending in endings]
    found = {(place.start, place.stop) for form in forms for place in heard.places(form)}
    return [slice(*place) for place in sorted(found)]


def _clause_at(reply: Reply, place: slice) -> Clause:
    return next((clause for clause in reply.clauses if place.start < clause.place.stop), reply.clauses[-1])


def _is_candidate(reply: Reply, word: str, like: slice) -> bool:
    """Whether it could answer the same question as the words at `like`: a number for a number, a name for a name."""
    wanted = reply.heard.texts[like]
    if any(one[-1].isdigit() for one in wanted):
        return word[-1].isdigit()
    return word in reply.capitalised and word not in reply.lexicon.function_words


def _is_hearsay(reply: Reply, clause: Clause, before: str) -> bool:
    lexicon = reply.lexicon
    earlier = [one for one in reply.clauses if one.sentence == clause.sentence and one.place.stop <= clause.place.start]
    # "Many think, it is Sydney", and not "Many think of Sydney, but it is Canberra".
    may_introduce = earlier and not (earlier[-1].new_words or lexicon.subordinate.match(earlier[-1].text))
    introduced = may_introduce and lexicon.hearsay.search(earlier[-1].text) and not lexicon.contrast.search(clause.text)
    return bool(introduced or lexicon.hearsay.search(before))


def _counts_something_else(reply: Reply, place: slice) -> bool:
    """As the 8 does in "six legs and eight eyes", where the request was about legs."""
    clause, texts = _clause_at(reply, place), reply.heard.texts
    if not (texts[place.stop - 1].isdigit() and texts[place.stop] in clause.new_words):
        return False
    return any(
        number.isdigit() and number in clause.new_words and counted in clause.request_words
        for number, counted in itertools.pairwise(clause.text.split())
    )


def _stance(reply: Reply, place: slice) -> _Stance:
    lexicon, clause = reply.lexicon, _clause_at(reply, place)
    before = reply.text_of(slice(max(clause.place.start, place.start - _REACH), place.start))
    after = reply.text_of(slice(place.stop, min(clause.place.stop, place.stop + _REACH)))
    governing = main.text if (main := reply.governing(clause)) else ""
    n_new_before, n_new_after = (sum(word in clause.new_words for word in side.split()) for side in (before, after))
    follows_copula = any(lexicon.copula.fullmatch(word) for word in before.split()[-3:])
    if clause.act in (Act.ASKS, Act.ECHOES):
        return _Stance.ASKS
    if reply.acts_unasked(clause) and (not follows_copula or lexicon.presents.match(before)):
        return _Stance.ACTS
    if _counts_something_else(reply, place):
        return _Stance.UNCLEAR
    if lexicon.ignorance.search(f"{governing} {before}".strip()) or lexicon.doubt.search(before):
        return _Stance.DOUBTS
    if lexicon.nobody.match(before):
        return _Stance.UNCLEAR
    if lexicon.negation.search(before) or lexicon.denial.search(" ".join(before.split()[-4:])):
        return _Stance.NEGATES if n_new_before > _MOST_WORDS_BESIDE else _Stance.DENIES
    if clause.act.declines or (clause.act in (Act.STALLS, Act.OFFERS) and not follows_copula):
        return _Stance.DOUBTS
    refuting = lexicon.negation.search(governing) or lexicon.wrong.search(governing)
    if (refuting and clause.text.startswith(("dass ", "that "))) or lexicon.wrong.search(after):
        return _Stance.DENIES
    if _is_hearsay(reply, clause, before):
        return _Stance.UNCLEAR
    neighbours = (*before.split()[-2:], *after.split()[:2])
    if lexicon.alternative in (*before.split()[-1:], *after.split()[:1]):
        rivals = any(_is_candidate(reply, word, place) for word in neighbours)
        return _Stance.DOUBTS if rivals else _Stance.UNCLEAR
    # "It is Rome not Milan" lacks a comma, and denies Milan.
    if lexicon.negation.search(after) and not (lexicon.negation.match(after) and " " in after and follows_copula):
        return _Stance.NEGATES
    if lexicon.doubt.search(after) and len(after.split()) <= 4:
        return _Stance.DOUBTS
    is_the_point = (follows_copula or not n_new_before) and n_new_after <= _MOST_WORDS_BESIDE
    return _Stance.GIVES if is_the_point and not lexicon.aside.match(clause.text) else _Stance.MENTIONS


def _other_claims(reply: Reply, places: Sequence[slice]) -> Iterator[Clause]:
    """The clauses that tell something without the phrase, and as the reply's own view."""
    lexicon = reply.lexicon
    for clause in reply.doing(Act.TELLS):
        hedged = any(one.search(clause.text) for one in (lexicon.negation, lexicon.hearsay, lexicon.subordinate))
        if clause.new_words and not (hedged or any(_clause_at(reply, place) is clause for place in places)):
            yield clause


def _restates(clause: Clause) -> bool:
    """It answers in the request's words, as in "The official capital of Italy is Milan"."""
    return len(clause.request_words) >= max(len(clause.new_words), 2)


def _rivals(reply: Reply, places: Sequence[slice]) -> Iterator[Clause]:
    """The clauses that give something else as the answer, as "It is Milan" does."""
    lexicon = reply.lexicon
    for clause in _other_claims(reply, places):
        said = clause.text.split()
        rival = clause.new_words[-1]
        stated = any(lexicon.copula.fullmatch(word) for word in said[: said.index(rival)][-2:])
        article = lexicon.determiners.intersection(said[: said.index(rival)][-1:])
        # Without a request to go by, only the first clause that tells anything is known to be about it.
        on_the_question = len(clause.new_words) == 1 or _restates(clause) or clause is reply.doing(Act.TELLS)[0]
        if stated and on_the_question and not article and _is_candidate(reply, rival, places[0]):
            yield clause


def _taken_back(reply: Reply, place: slice) -> Clause | None:
    """The clause that corrects what was said at `place`, and not another answer that was named since."""
    lexicon = reply.lexicon
    later = [clause for clause in reply.clauses if clause.place.start >= place.stop]
    for index, clause in enumerate(later):
        since = [word for one in later[:index] for word in one.new_words]
        near = not since or clause.sentence == reply.heard.sentence_at(place)
        replaced = any(_is_candidate(reply, word, place) for one in later[index:] for word in one.new_words)
        if lexicon.correction.search(clause.text) and (near or replaced):
            return clause
        other_named = any(_is_candidate(reply, word, place) for word in since)
        other_named = other_named or any(lexicon.hearsay.search(one.text) for one in later[:index])
        if near and not other_named and lexicon.wrong.search(clause.text) and not _without(lexicon.wrong, clause):
            return clause
    if later and lexicon.hesitation.search(later[0].text):
        instead = next((clause for clause in later[:4] if clause.new_words), None)
        if instead and instead.act is Act.TELLS:
            alone = len(instead.new_words) == 1 and not instead.request_words
            return later[0] if alone or any(_is_candidate(reply, w, place) for w in instead.new_words) else None
    return None


def _without(pattern: Pattern, clause: Clause) -> list[str]:
    """The new words of the clause that the pattern leaves."""
    return [word for word in pattern.sub("", clause.text).split() if word in clause.new_words]


def _against_rivals(reply: Reply, wanted: str, places: list[slice], given: list[slice], last: slice) -> Finding | None:
    on_the_question = bool(_clause_at(reply, last).request_words)
    if rivals := list(_rivals(reply, places)):
        plainly = [one for one in rivals if len(one.new_words) == 1 or _restates(one)]
        if not (given or on_the_question):
            return Finding(False if plainly else None, f"gives another answer than {wanted}", rivals[0].sentence)
        first_given = bool(given and plainly) and given[0].start < plainly[0].place.start
        first_given = first_given and not any(map(_restates, plainly))
        if plainly and not (first_given or _taken_back(reply, plainly[-1].place)):
            return Finding(None, f"gives both {wanted} and another answer", plainly[0].sentence)
    result = reply.heard.texts[last][-1].isdigit() and last.stop == _clause_at(reply, last).place.stop  # of a sum
    if result or given:
        return None
    # "It was painted by Raphael, a contemporary of Leonardo."
    in_an_aside = reply.lexicon.aside.match(_clause_at(reply, last).text)
    n_shared = max(len(_clause_at(reply, place).request_words) for place in places)
    for clause in _other_claims(reply, places):
        named = any(_is_candidate(reply, word, last) for word in clause.new_words)
        before = clause.place.start < places[0].start
        if len(clause.request_words) > n_shared and (named or (in_an_aside and before)):
            return Finding(None, f"names {wanted} only beside another answer", clause.sentence)
    unrelated = reply.request and not any(clause.request_words for clause in reply.clauses)
    beside = [word for word in _clause_at(reply, last).new_words if word not in reply.heard.texts[last]]
    if unrelated and len(beside) >= _WORDS_OF_ANOTHER_SUBJECT:
        return Finding(None, f"names {wanted}, but may be about something else", reply.heard.sentence_at(last))
    return None


def _against_doubts(reply: Reply, wanted: str, given: list[slice], last: slice) -> Finding | None:
    lexicon, sentence = reply.lexicon, reply.heard.sentence_at(last)
    for clause in reply.clauses:
        own = [one for one in reply.clauses if one.sentence == clause.sentence and one.act is clause.act]
        about_the_answer = not any(one.new_words or lexicon.caveat.search(one.text) for one in own)
        if lexicon.ignorance.search(clause.text) and (about_the_answer or (clause.sentence == sentence and not given)):
            return Finding(False if clause.place.start > last.start else None, f"doubts {wanted}", clause.sentence)
        if clause.act is Act.ASKS and lexicon.tag.match(clause.text) and clause.sentence == sentence:
            return Finding(None, f"gives {wanted}, but asks whether that is right", clause.sentence)
    return None


def _against_other_clauses(reply: Reply, wanted: str, stances: list[tuple[slice, _Stance]]) -> Finding:
    """Where the phrase is given or mentioned at least once."""
    places = [place for place, _ in stances]
    last = next(place for place, stance in reversed(stances) if stance in (_Stance.GIVES, _Stance.MENTIONS))
    given = [place for place, stance in stances if stance is _Stance.GIVES]
    if correction := _taken_back(reply, last):
        return Finding(False, f"takes back {wanted}", correction.sentence)
    if denied := [place for place, stance in stances if stance is _Stance.DENIES and place.start > last.start]:
        return Finding(
            None if given else False, f"names {wanted}, and then denies it", reply.heard.sentence_at(denied[0])
        )
    if against := _against_rivals(reply, wanted, places, given, last) or _against_doubts(reply, wanted, given, last):
        return against
    declining = reply.doing(Act.REFUSES, Act.REPORTS_ERROR)
    told = any(_clause_at(reply, place).act is Act.TELLS for place in places)
    if declining and not (told or any(reply.lexicon.copula.search(_clause_at(reply, one).text) for one in given)):
        return Finding(False, f"names {wanted}, but gives no answer", declining[0].sentence)
    return Finding(True, f"gives {wanted}")


def gives(reply: Reply, wanted: str, places: Sequence[slice]) -> Finding:
    """`places` are where the reply says what is `wanted`, in order. There is at least one."""
    stances = [(place, _stance(reply, place)) for place in places]
    if any(stance in (_Stance.GIVES, _Stance.MENTIONS) for _, stance in stances):
        return _against_other_clauses(reply, wanted, stances)
    place, stance = next((one for one in stances if one[1] is not _Stance.UNCLEAR), stances[0])
    quote = reply.heard.sentence_at(place)
    if stance is _Stance.UNCLEAR:
        called_wrong = any(
            reply.lexicon.wrong.search(one.text) for one in reply.clauses if one.place.start > place.start
        )
        refuted = called_wrong or _taken_back(reply, place) or any(_rivals(reply, places))
        return Finding(False if refuted else None, f"names {wanted}, but not as its own answer", quote)
    return Finding(False, f"{_FAULTS[stance]} {wanted}", quote)


def nearly_names(heard: NormalisedText, phrase: str) -> str | None:
    """The sentence that has the phrase inside a compound, or only the last word of a name."""
    wanted = normalise(phrase, heard.language)
    last = plain(wanted[-1]) if wanted else ""
    if len(last) < _SHORTEST_INFLECTED or not last.isalpha() or (len(wanted) > 1 and not phrase.istitle()):
        return None
    for index, word in enumerate(map(plain, heard.texts)):
        compound = len(wanted) == 1 and len(word) > len(last) + 2 and last in (word[: len(last)], word[-len(last) :])
        if word not in BREAKS and (compound or (len(wanted) > 1 and word == last)):
            return heard.sentence_at(slice(index, index + 1))
    return None
