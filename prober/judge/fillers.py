"""Recognises speech that is no answer: acknowledgements, holding phrases and idle questions.

It knows German and English. A text is one of these only if every clause of it is. Whatever is not
listed counts as an answer.
"""

import re
from dataclasses import dataclass
from enum import IntEnum

from prober.asr.recogniser import Transcript
from prober.language.phrases import NormalisedText
from prober.language.text import words
from prober.plan.plan import Plan, PlannedStep

_ACKNOWLEDGES = (
    r"ok(?:ay|ey)?|o\.k|m+(?:h+m+)?|h+m+|u+h+|huh|u+h*m+|e+r+m*|ä+h*m*|a+h+a?|o+h+|ach(?: so)?"
    r"|tja|nun|also|so|na|sure(?: thing)?|of course|certainly|all ?right|right|well|got it"
    r"|understood|i see|no problem|very well"
    r"|(?:that's |that is |what )?(?:an? )?(?:good|great|interesting) (?:question|idea)"
    r"|(?:alles )?klar|(?:sehr )?gerne?|natürlich|verstanden|verstehe|kein problem|in ordnung"
    r"|(?:sehr )?gut|(?:das ist )?(?:eine )?(?:gute|interessante|spannende) (?:frage|idee)"
)
# These may be a whole answer, and so count for nothing only beside the others.
_POLITE = r"yes|yeah|ja|please|bitte|thanks|danke|and|und|just|mal|now"
_OBJECT = r"(?: (?!is\b|are\b|ist\b|sind\b)[^\W\d]+(?:'s)?){0,7}"
_HOLDS = (
    r"(?:(?:just|wait|give me|bear with me for|hold on|hang on) )?(?:one|a) "
    r"(?:short |quick |little )?(?:moment|second|sec)"
    r"|(?:just|wait|give me) a minute|hold on|hang on|hold tight|(?:please )?wait|stand by"
    r"|bear with me|(?:i'm |i am )?(?:still )?(?:working )?on it|almost there|coming right up"
    r"|(?:while i|let me|let's|i'll|i will|i'm going to|i need to)(?: just| quickly| go)? "
    r"(?:check|look|see|think|search|find|get|fetch|calculate|work|figure|have a look|take a look)"
    rf"{_OBJECT}"
    r"|(?:i'm |i am )?(?:just |still )?"
    r"(?:checking|searching|thinking|calculating|looking(?! forward))"
    r"(?: (?:it|that|this|for|into|up|about|you|the \w+))*"
    r"|(?:(?:gib mir|geben sie mir|warte|warten sie|nur|noch) )*(?:(?:einen|eine|ein) )?"
    r"(?:kleinen |kurzen )?(?:moment(?:chen)?|augenblick|sekunde)(?: noch| geduld)?"
    r"|warten?(?: sie)?(?: mal)?(?: kurz)?"
    r"|mal (?:sehen|schauen)|bin (?:gleich soweit|dran)|kommt sofort"
    r"|(?:das )?(?:ich (?:schaue?|sehe?|gucke?|rechne|denke?|schlage?)"
    r"|(?:schaue?|sehe?|gucke?|rechne|schlage?) ich)"
    rf"(?:{_OBJECT} (?:nach|aus)|(?: (?:mal|kurz|gleich|eben|schnell))+)"
    r"|(?:das )?(?:ich (?:prüfe|überprüfe|suche|überlege|checke)"
    r"|(?:prüfe|überprüfe|suche|checke) ich)"
    r"(?: (?:das|es|dir|mal|kurz|gleich|eben|schnell|gerade|noch|danach|heraus|raus"
    r"|für dich|für sie))*"
    rf"|(?:lass(?:en sie)? mich|(?:da )?muss ich|ich muss|ich werde){_OBJECT} "
    r"(?:nach)?(?:sehen|schauen|gucken|denken|rechnen|prüfen|suchen|überlegen|schlagen)"
)
_STOPPING = (
    r"stopping|stopped|i'll stop|i will stop|sorry"
    r"|ich höre auf|bin (?:schon )?still|gestoppt|entschuldigung"
)
_IDLE = re.compile(
    r"\b(?:are you still (?:there|with me|listening|here)|is any(?:one|body) (?:still )?there"
    r"|^still there|(?:bist du|sind sie|seid ihr) (?:denn )?noch (?:da|dran|hier)"
    r"|ist (?:da )?(?:noch )?jemand da)\b"
)
_CLAUSE_END = re.compile(r"[,;:!?…–—]+|\.(?!\w)|\s-\s")
_LONGEST_CLAUSE, _LONGEST_IDLE = 16, 10  # words
# Of a quick transcript. Mistaking an answer for a filler costs only time, so less is enough there.
_SURE_OF_A_FILLER, _SURE_OF_AN_ANSWER = 0.5, 0.8
_LEAST_SURE_WORDS = 4


class Filling(IntEnum):
    """How much a text says. Of several clauses, the largest counts."""

    NOTHING = 0  # no words, or only those that may be an answer as well, such as "yes"
    ACKNOWLEDGEMENT = 1  # may be all that a command gets
    HOLDING = 2  # promises an answer
    CONTENT = 3


def _plain(text: str) -> str:
    return " ".join(words(text)).replace("\u2019", "'")


def _only(clause: str, *patterns: str) -> bool:
    """Whether the clause consists of nothing but matches of these patterns."""
    return bool(re.fullmatch(rf"(?:(?:{'|'.join(patterns)}) )+", f"{clause} "))


def asks_if_anybody_is_there(text: str) -> bool:
    return len(words(text)) <= _LONGEST_IDLE and bool(_IDLE.search(_plain(text)))


@dataclass(frozen=True)
class Fillers:
    """Tells fillers from answers in one step."""

    language: str = "en"
    own: tuple[str, ...] = ()  # a suite's holding phrases
    wanted: tuple[str, ...] = ()  # phrases that a step expects, and that are therefore its answer

    def _clause(self, clause: str) -> Filling:
        if len(clause.split()) > _LONGEST_CLAUSE:
            return Filling.CONTENT
        if not clause or _only(clause, _POLITE):
            return Filling.NOTHING
        if _only(clause, _ACKNOWLEDGES, _POLITE):
            return Filling.ACKNOWLEDGEMENT
        return Filling.HOLDING if _only(clause, _HOLDS, _ACKNOWLEDGES, _POLITE) else Filling.CONTENT

    def _clauses(self, text: str) -> list[Filling]:
        # The suite's own holding phrases are replaced by one that is listed.
        for phrase in sorted(self.own, key=len, reverse=True):
            pattern = r"\W+".join(map(re.escape, words(phrase)))
            if pattern:
                text = re.sub(rf"\b{pattern}\b", ", one moment,", text.casefold())
        return [self._clause(_plain(clause)) for clause in _CLAUSE_END.split(text)]

    def filling(self, text: str) -> Filling:
        if self.wanted and any(map(NormalisedText(text, self.language).has, self.wanted)):
            return Filling.CONTENT
        return max(self._clauses(text))

    def is_filler(self, text: str) -> bool:
        return self.filling(text) in (Filling.ACKNOWLEDGEMENT, Filling.HOLDING)

    def is_beyond_doubt(self, heard: Transcript) -> bool:
        """Whether words that may be partly wrong still tell a filler from an answer.

        A filler with one wrong word looks like a short answer, and the real one would be cut off.
        """
        text, confidence = heard.text, heard.confidence or 0.0
        if any(map(NormalisedText(text, self.language).has, self.wanted)):
            return True
        if self.is_filler(text):
            return confidence >= _SURE_OF_A_FILLER
        is_a_sentence = len(words(text)) >= _LEAST_SURE_WORDS and not self.begins_with_filler(text)
        return is_a_sentence and confidence >= _SURE_OF_AN_ANSWER

    def begins_with_filler(self, text: str) -> bool:
        said = [one for one in self._clauses(text) if one is not Filling.NOTHING]
        return bool(said) and said[0] is not Filling.CONTENT

    def begins_by_holding(self, text: str) -> bool:
        """Whether a holding phrase comes before any content."""
        said = [one for one in self._clauses(text) if one >= Filling.HOLDING]
        return bool(said) and said[0] is Filling.HOLDING

    def acknowledges_a_stop(self, text: str) -> bool:
        plain = re.sub(rf"\b(?:{_STOPPING})\b", "okay", text, flags=re.IGNORECASE)
        return self.filling(plain) is Filling.ACKNOWLEDGEMENT


def fillers_for(plan: Plan, planned: PlannedStep) -> Fillers:
    expect = planned.step.expect
    return Fillers(plan.language, plan.fillers, expect.phrases if expect else ())
