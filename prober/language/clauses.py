"""Splits a reply into clauses, and says of each what it does and which of its words tell something new."""

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from prober.language.languages import LEXICONS
from prober.language.lexicon import Lexicon
from prober.language.phrases import NormalisedText
from prober.language.text import BREAKS, COLON, plain, sentences, words

_QUOTATION_MARK = re.compile(r'["„“”«»]')
_STEM_LETTERS = 6  # words that begin with as many same letters are forms of one word
_ECHOED_SHARE = 0.7  # of a sentence of the request, in order. A confirmation leaves out more, or changes the verb.
_SHORTEST_CLAUSE, _LONGEST_CLAUSE = 3, 22  # words
_SHORTEST_ECHO = 3  # words
_OWN_CLAUSE_WORDS = 5  # with so many new words, what follows a comma is no mere addition
_MOST_NEW_IN_AN_ERROR = 2  # with more, and no regret or "I", a text only speaks about errors


class Act(Enum):
    TELLS = auto()
    EMPTY = auto()  # courtesy, a form of address, or words about the conversation
    STALLS = auto()
    PROMISES = auto()  # or announces
    OFFERS = auto()  # further help
    ASKS = auto()
    ECHOES = auto()  # says the request back
    REFUSES = auto()  # or cannot, or does not know
    REPORTS_ERROR = auto()

    @property
    def declines(self) -> bool:
        return self in (Act.REFUSES, Act.REPORTS_ERROR)


@dataclass(frozen=True)
class Clause:
    place: slice  # among the reply's tokens
    sentence: str  # as written
    text: str  # its normalised words, without the idioms that only look negative
    new_words: tuple[str, ...]  # those that are neither function words, nor about the conversation, nor the request's
    request_words: tuple[str, ...]
    act: Act = Act.TELLS
    dependent: bool = False  # it has the act of the clause that governs it
    narrated: bool = False  # part of a story, whose characters may say anything


class Reply:
    """A transcript as an answer to `asked`, in one of the `LEXICONS`' languages."""

    def __init__(self, heard: NormalisedText, asked: str = "") -> None:
        self.heard, self.lexicon = heard, LEXICONS[heard.language]
        self._request_sentences = [NormalisedText(one, heard.language, heard.aliases).words for one in sentences(asked)]
        self.request = list(itertools.chain(*self._request_sentences))
        self._asks_for_information = "?" in asked and not self.lexicon.operable.search(" ".join(self.request))
        self._request_stems = {self.stem(word) for word in self.request}
        self._regrets = bool(self.lexicon.regret.search(" ".join(heard.words)))
        self.capitalised = {
            word.casefold() for one, _ in heard.sentences for word in re.findall(r"\w+", one)[1:] if word[0].isupper()
        }
        self.clauses: list[Clause] = []
        n_marks = 0
        for sentence, place in heard.sentences:
            quoted = n_marks % 2 == 1 or bool(_QUOTATION_MARK.match(sentence))
            n_marks += len(_QUOTATION_MARK.findall(sentence))
            self.clauses += self._read(sentence, place, quoted and not _QUOTATION_MARK.match(heard.text.strip()))

    def stem(self, word: str) -> str:
        return word if word[-1].isdigit() else self.lexicon.endings.sub("", plain(word))[:_STEM_LETTERS]

    def text_of(self, place: slice) -> str:
        """Normalised words, without the idioms that only look negative."""
        said = " ".join(word for word in self.heard.texts[place] if word not in BREAKS)
        return self.lexicon.no_negation.sub("okay", said)

    def _clause(self, sentence: str, place: slice) -> Clause:
        text, lexicon = self.text_of(place), self.lexicon
        meaningful = [word for word in lexicon.courtesy.sub("", text).split() if word not in lexicon.function_words]
        # "1" is mostly the "one" of "a good one", but alone it is an answer.
        meaningful = [word for word in meaningful if not lexicon.talk.fullmatch(word) or text == "1"]
        new = tuple(word for word in meaningful if self.stem(word) not in self._request_stems)
        return Clause(place, sentence, text, new, tuple(word for word in meaningful if word not in new))

    def _split(self, sentence: str, place: slice) -> Iterator[Clause]:
        lexicon, texts = self.lexicon, self.heard.texts
        breaks = [index for index in range(place.start, place.stop) if texts[index] in BREAKS]
        for start, stop in zip([place.start, *(index + 1 for index in breaks)], breaks, strict=False):
            text = " ".join(texts[start:stop])
            joints = [joint.start() for joint in lexicon.joint.finditer(text)]
            joints += [found.end() + 1 for found in lexicon.wrong.finditer(text)]
            edges = sorted({start, stop, *(start + text.count(" ", 0, at) for at in joints if at < len(text))})
            for first, last in itertools.pairwise(edges):
                yield from (self._clause(sentence, one) for one in self._shorter(slice(first, last)))

    def _shorter(self, place: slice) -> list[slice]:
        """Whisper sometimes writes a whole reply without punctuation."""
        if place.stop - place.start <= _LONGEST_CLAUSE:
            return [place]
        text, edges = " ".join(self.heard.texts[place]), [place.start]
        for joint in self.lexicon.weak_joint.finditer(text):
            index = place.start + text.count(" ", 0, joint.start())
            if min(index - edges[-1], place.stop - index) >= _SHORTEST_CLAUSE:
                edges.append(index)
        return [slice(*pair) for pair in itertools.pairwise([*edges, place.stop])]

    def _says_the_request(self, place: slice) -> bool:
        said = self.text_of(place).split()
        if any(word not in self.request and word not in self.lexicon.function_words for word in said):
            return False
        return any(
            len(asked) >= _SHORTEST_ECHO and shared_share(asked, said) >= _ECHOED_SHARE
            for asked in self._request_sentences
        )

    def _own_act(self, clause: Clause, in_a_question: bool) -> Act:
        text, lexicon = clause.text, self.lexicon
        if lexicon.error.search(text) and not lexicon.error.search(" ".join(self.request)):
            most_new = _OWN_CLAUSE_WORDS if self._regrets else _MOST_NEW_IN_AN_ERROR
            if lexicon.speaker.search(text) or sum(not lexicon.service.match(w) for w in clause.new_words) <= most_new:
                return Act.REPORTS_ERROR
        of_itself = not clause.new_words or lexicon.speaker.search(" ".join(words(clause.sentence)))
        regretted = of_itself and lexicon.regret.search(text) and lexicon.negation.search(text)
        if (regretted or lexicon.refusal.search(text)) and not (lexicon.compliance.search(text) and not self._regrets):
            return Act.REFUSES
        if lexicon.unavailable.search(text) and (
            lexicon.service.search(text) or len(clause.new_words) <= _MOST_NEW_IN_AN_ERROR
        ):
            return Act.REFUSES
        if lexicon.advice.search(text) and clause.new_words:
            return Act.OFFERS if lexicon.elsewhere.search(text) else Act.TELLS
        if lexicon.offer.search(text):
            return Act.OFFERS
        if in_a_question:
            return Act.ASKS
        if lexicon.echo.search(text):
            return Act.ECHOES
        if lexicon.stall.search(text) and not _states_a_figure(clause, lexicon):
            return Act.STALLS
        if lexicon.promise.search(text) and not _states_a_figure(clause, lexicon):
            return Act.PROMISES
        confirms = clause.request_words and lexicon.done.search(text)
        return Act.TELLS if clause.new_words or confirms else Act.EMPTY

    def _question_start(self, sentence: str, clauses: list[Clause]) -> int:
        """The index of the clause with which the sentence turns into a question, or the number of its clauses."""
        if self.lexicon.rhetorical.search(" ".join(words(sentence))):
            return len(clauses)
        asking = (index for index, one in enumerate(clauses) if self.lexicon.asks.match(one.text))
        if "?" not in sentence[-3:]:
            return next(asking, len(clauses))
        last_is_tag = len(clauses) > 1 and self.lexicon.tag.match(clauses[-1].text)
        after_colon = [index for index, one in enumerate(clauses) if self.heard.texts[one.place.start - 1] == COLON]
        echoes = any(self.lexicon.echo.search(one.text) for one in clauses)
        return next(asking, len(clauses) - 1 if last_is_tag and not echoes else max(after_colon, default=0))

    def _depends(self, clause: Clause, before: Clause) -> bool:
        lexicon = self.lexicon
        if before.act in (Act.TELLS, Act.EMPTY) or clause.act not in (Act.TELLS, Act.EMPTY):
            return False
        if self.heard.texts[clause.place.start - 1] == COLON:
            return before.act in (Act.ECHOES, Act.REPORTS_ERROR)
        if lexicon.subordinate.match(clause.text):
            # "I can tell you that it is Paris" does tell.
            return not (before.act is Act.PROMISES and clause.text.startswith(("that ", "dass ")))
        own_voice = any(one.search(clause.text) for one in (lexicon.contrast, lexicon.statement, lexicon.advice))
        stands_alone = own_voice or before.act is Act.STALLS
        return not stands_alone and len(clause.new_words) < _OWN_CLAUSE_WORDS

    def _is_address(self, clauses: list[Clause], index: int) -> bool:
        """A name, as in "Okay, Tom"."""
        text, others = clauses[index].text, clauses[:index] + clauses[index + 1 :]
        name = self.lexicon.title.sub("", text).strip()
        if not name.isalpha() or (index and name not in self.capitalised):
            return False
        if self.heard.texts[clauses[index].place.start - 1] == COLON:
            return False
        if any(self.lexicon.hesitation.search(one.text) for one in clauses[1 : max(index - 1, 0)]):
            return False  # "Rome, no, sorry, Milan"
        before = clauses[index - 1]
        greeted = name != text or (
            index and before.act is Act.EMPTY and self.lexicon.courtesy.search(self.lexicon.assent.sub("", before.text))
        )
        stalled = any(one.act is Act.STALLS for one in clauses[index + 1 :])
        return bool(greeted) or stalled or any(one.act.declines or one.act is Act.PROMISES for one in others)

    def _read(self, sentence: str, place: slice, quoted: bool) -> list[Clause]:
        clauses, text = list(self._split(sentence, place)), " ".join(self.heard.texts[place][:-1])
        if quoted or (self.lexicon.says.search(text) and not self.lexicon.service.search(text[: text.find(" ", 20)])):
            return [replace(clause, narrated=True) for clause in clauses]
        if self._says_the_request(place):
            return [replace(clause, act=Act.ECHOES) for clause in clauses]
        asks_from = self._question_start(sentence, clauses)
        clauses = [replace(one, act=self._own_act(one, index >= asks_from)) for index, one in enumerate(clauses)]
        clauses = [
            replace(one, act=Act.EMPTY, new_words=()) if self._is_address(clauses, index) else one
            for index, one in enumerate(clauses)
        ]
        for earlier, later in itertools.pairwise(range(len(clauses))):
            if self._depends(clauses[later], clauses[earlier]):
                clauses[later] = replace(clauses[later], act=clauses[earlier].act, dependent=True)
        # "Whether it is Rome, I do not know."
        fronted = len(clauses) > 1 and self.lexicon.subordinate.match(clauses[0].text)
        if fronted and clauses[1].act is not Act.EMPTY and not self.lexicon.advice.search(clauses[0].text):
            clauses[0] = replace(clauses[0], act=clauses[1].act) if clauses[0].act is Act.TELLS else clauses[0]
        return clauses

    def names_the_task(self, clause: Clause) -> bool:
        """Also by a word such as "joke", which elsewhere is only about the conversation."""
        named = (word for word in clause.text.split() if self.lexicon.tasks.fullmatch(word))
        return bool(clause.request_words) or any(self.stem(word) in self._request_stems for word in named)

    def acts_unasked(self, clause: Clause) -> bool:
        """It plays music or works a device, where it was asked a question about something else."""
        return self._asks_for_information and not clause.narrated and bool(self.lexicon.operates.search(clause.text))

    @property
    def answers_yes_or_no(self) -> bool:
        lexicon = self.lexicon
        polar = self._request_sentences and lexicon.polar.match(" ".join(self._request_sentences[-1]))
        return bool(polar and self.clauses and re.fullmatch(f"{lexicon.yes}|{lexicon.no}", self.clauses[0].text))

    def governing(self, clause: Clause) -> Clause | None:
        """The clause on which it depends: the one before it, or the next if it begins its sentence."""
        own = [one for one in self.clauses if one.sentence == clause.sentence]
        if len(own) == 1 or not (clause.dependent or self.lexicon.subordinate.match(clause.text)):
            return None
        return own[own.index(clause) - 1 if own.index(clause) else 1]

    def doing(self, *acts: Act) -> list[Clause]:
        return [clause for clause in self.clauses if clause.act in acts]


def _states_a_figure(clause: Clause, lexicon: Lexicon) -> bool:
    """As "I will remind you at five" does, and a promise that runs into its answer without punctuation."""
    has_number = any(word[-1].isdigit() for word in clause.new_words) and not lexicon.stall.search(clause.text)
    return has_number or (len(clause.new_words) >= _OWN_CLAUSE_WORDS and bool(lexicon.statement.search(clause.text)))


def shared_share(these: list[str], among: list[str]) -> float:
    """The share of `these` words that come in the same order `among` the others."""
    blocks = difflib.SequenceMatcher(None, these, among, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / max(len(these), 1)
