"""Finds what a branch did to a case. A page is named only where its part is certain."""

from collections.abc import Sequence

from ragsnap.gate.explain.causes import KeywordGone
from ragsnap.gate.reference import Reference
from ragsnap.gate.verdict import ADDED, Change, Deed, Event
from ragsnap.suite.cases.decisions import DELETED, OF_ANSWERS, OF_PASSAGES


class Events:
    def __init__(self, reference: Reference) -> None:
        self._reference, documents = reference, reference.documents
        self._added, self._edited, self._removed = set(documents.added), set(documents.edited), set(documents.removed)
        self._is_setup_changed = bool(reference.other_changes or reference.changed_files)

    def of(self, change: Change) -> Event:
        old, new = change.old, change.new
        if new is None:
            return Event(Deed.REMOVES_CASE)
        if change.weakening and not change.fails_anew:
            return Event(Deed.EASES_CASE)
        if old is None or (change.status == ADDED and old.case.unlabelled):
            return Event(Deed.ADDS_CASE)
        for doc in (*(new.failure.cut if new.failure else ()), *change.new_faults.get(DELETED, ())):
            if doc in self._removed:
                return Event(Deed.DELETES_PAGE, (doc,))
            if doc in self._edited:
                return Event(Deed.CUTS_PAGE, (doc,))
        if change.moves and not (change.losses and self._is_setup_changed):
            return Event(Deed.MOVES_ANSWER, next(iter(change.moves.items())))
        own = [doc for doc in new.case.relevant if doc in self._edited]
        if own and (isinstance(change.cause, KeywordGone) or (change.is_newly_outdated and not change.fails_anew)):
            return Event(Deed.EDITS_PAGE, (own[0],))
        if change.weakening:
            return Event(Deed.EASES_CASE)
        return self._of_a_ranking(change, own)

    def _of_a_ranking(self, change: Change, own: Sequence[str]) -> Event:
        if self._is_setup_changed:
            return Event(Deed.CHANGES_SETUP)
        if not any(self._reference.documents):
            return Event(Deed.UNKNOWN)
        terms = {term.kind for term in change.losses}
        ahead = overtakers(change) if terms.intersection(OF_ANSWERS) or terms.isdisjoint(OF_PASSAGES) else []
        rivals = [doc for changed in (self._added, self._edited) for doc in ahead if doc in changed]
        if pages := (*own[:1], *rivals[:1]):  # Where there are two, either may have done it.
            return Event(Deed.ADDS_PAGE if pages[0] in self._added else Deed.EDITS_PAGE, pages)
        return Event(Deed.EDITS_OTHER_PAGES)


def overtakers(change: Change) -> list[str]:
    """The pages that now stand ahead of a case's answer, and did not before."""
    if not (change.old and change.new):
        return []
    before = _ahead(change.old.docs, change.old.case.relevant)
    return [doc for doc in _ahead(change.new.docs, change.new.case.relevant) if doc not in before]


def fallen_page(change: Change) -> str:
    """The first of a case's pages that stands lower than it did, or is no longer found."""
    if not (change.old and change.new):
        return ""
    relevant, docs = change.new.case.relevant, change.new.docs
    return next((doc for at, doc in enumerate(change.old.docs, 1) if doc in relevant and doc not in docs[:at]), "")


def _ahead(ranking: Sequence[str], relevant: Sequence[str]) -> Sequence[str]:
    return ranking[: next((at for at, doc in enumerate(ranking) if doc in relevant), len(ranking))]
