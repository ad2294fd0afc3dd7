"""Measures how much clauses tell, in new words: those neither the request's nor small talk."""

from collections.abc import Sequence

from prober.language.clauses import Act, Clause, Reply
from prober.language.finding import Finding

# Counts of new words. "Lighthouses have always intrigued sailors", before a stall, is a remark.
A_REMARK = 3
A_SENTENCE = 5
A_PASSAGE = 9

FAULTS = {
    Act.REPORTS_ERROR: "reports an error",
    Act.REFUSES: "refuses or cannot do it",
    Act.ECHOES: "only says the request back",
    Act.STALLS: "only stalls",
    Act.PROMISES: "only promises",
    Act.ASKS: "only asks back",
    Act.OFFERS: "only offers other help",
}
DONE = Finding(True, "does its task")


def fault(clause: Clause) -> Finding:
    return Finding(False, FAULTS[clause.act], clause.sentence)


def n_new(clauses: Sequence[Clause]) -> int:
    """Count the distinct new words of these clauses."""
    return len({word for clause in clauses for word in clause.new_words})


def is_specific(reply: Reply, clauses: Sequence[Clause]) -> bool:
    """Whether the clauses give a number, a name or advice, which small talk does not."""
    lexicon = reply.lexicon
    for clause in clauses:
        said = clause.text.split()
        for before, word in zip(["", *said], said, strict=False):
            if word not in clause.new_words:
                continue
            stated = lexicon.copula.fullmatch(before) if before else len(said) <= A_REMARK
            is_name = stated and word in reply.capitalised
            if is_name or word[-1].isdigit() or lexicon.advice.search(clause.text):
                return True
    return False
