"""Proposes what the gate cannot prove: the page that has a case's answer now, and the words in a keyword's place."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.base.text import listed, printable, quoted
from ragsnap.gate.changes import Comparer
from ragsnap.gate.following import follow, with_moves
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.gate.whereabouts import Moved, Reworded
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.recorded import Recorded, has
from ragsnap.tools.labels.rewording import Rewording, reworded


class Proposal(NamedTuple):
    """What one case has lost, each with what took its place. That is None where nothing is known to have."""

    case: Case
    pages: dict[str, str | None]
    keywords: dict[str, Rewording | None]

    @property
    def fixed(self) -> Case:
        case = with_moves(self.case, {old: new for old, new in self.pages.items() if new})
        words = {old: new.keyword for old, new in self.keywords.items() if new}
        return case._replace(keywords=tuple(words.get(keyword, keyword) for keyword in case.keywords))

    def offers(self) -> Iterator[str]:
        yield from (printable(f"{old}: likely {new}") for old, new in self.pages.items() if new)
        for old, new in self.keywords.items():
            if new:
                yield f"{quoted(old)}: likely {quoted(new.keyword)}\n  the text now says {quoted(new.sentence, 300)}"

    def losses(self) -> Iterator[str]:
        for old in (old for old, new in self.pages.items() if not new):
            yield f"{printable(old)}: no other page is known to have the answer. If one has, give --map old=new"
        for old in (old for old, new in self.keywords.items() if not new):
            yield f"{quoted(old)}: no recorded sentence of {listed(self.fixed.relevant)} took its place"


def settled(change: Change) -> Case:
    """As the golden set has it, but with the labels that have moved, unless another page may be the right one."""
    assert change.new
    written = change.new.written or change.new.case
    if change.likely and change.is_failing:
        return written
    return written._replace(grades=change.new.case.grades)


class Proposer:
    def __init__(self, suite: Suite, verdict: Verdict) -> None:
        self.verdict, self.recorded = verdict, Recorded(suite, verdict.run)
        self._edits = Comparer(verdict.reference, verdict.run).edits

    def proposal(self, case: Case) -> Proposal:
        """The case may have been edited since the verdict."""
        pages = {doc: self.successor(case, doc) for doc in case.grades}
        proposal = Proposal(case, {doc: page for doc, page in pages.items() if page or self._is_gone(doc)}, {})
        homes = [doc for doc in proposal.fixed.relevant if not self._is_gone(doc)]
        for keyword in case.keywords:
            if homes and all(self._lacks(doc, keyword) for doc in homes):
                proposal.keywords[keyword] = self._rewording(case, keyword, homes)
        return proposal

    def successor(self, case: Case, doc: str) -> str | None:
        """The page that seems to have what this one had for the case."""
        change = self.verdict.changes[case.case_id]
        moves = change.moves
        if change.old and change.likely and change.is_failing:
            moves = follow(change.old, change.new, self._edits, follows_edits=False, agreed=change.likely).moves
        if doc in moves or not self._is_gone(doc):
            return moves.get(doc)
        match self._edits.whereabouts(doc, self._edits.passage(doc, change.old and change.old.answer)):
            case Moved([page, *_]) | Reworded(page):
                return page
        return None

    def _is_gone(self, doc: str) -> bool:
        documents = self.verdict.run.documents
        return bool(documents) and doc not in documents

    def _lacks(self, doc: str, keyword: str) -> bool:
        """A sketch knows the whole page. Where it does not know the keyword, the recorded passages are all there is."""
        passages = self.recorded.now.get(doc, [])
        return not (self._edits.now(doc).has.get(keyword, not passages) or has(passages, keyword))

    def _rewording(self, case: Case, keyword: str, homes: list[str]) -> Rewording | None:
        old = self.verdict.changes[case.case_id].old
        sources = dict.fromkeys([*case.relevant, *(old.case.relevant if old else ())])
        before = "\n\n".join(text for doc in sources for text in self.recorded.earlier(doc, [keyword]))
        found = (reworded(keyword, before, "\n\n".join(self.recorded.now.get(doc, ()))) for doc in homes)
        return next(filter(None, found), None)
