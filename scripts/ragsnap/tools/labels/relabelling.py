"""Finds where labelled documents went, and moves their labels."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.gate.diff.renames import Renames, renames_since
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import Digests
from ragsnap.suite.recording.lock import Lock

# So much of a document's wording must be in another, for that one to be proposed on its content alone.
_LEAST_SHARED = 0.25
# A letter of a script without spaces counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+")


class Proposal(NamedTuple):
    old: str
    # Empty where nothing is like it.
    new: str
    case_ids: list[str]
    has_keywords: bool
    # The share of the old document's wording that the new one has, where the old wording is known.
    shared: float | None


def proven_renames(locks: Iterable[Lock | None], now: Digests) -> Renames:
    """Where locks disagree, the first one counts."""
    found = [renames_since(lock, now) for lock in locks][::-1]
    return Renames(
        {old: new for each in found for old, new in each.docs.items()},
        {old: new for each in found for old, new in each.scopes.items()},
    )


class Relabeller:
    def __init__(self, ids: Iterable[str], texts: Mapping[str, str], old_text: Callable[[str], str]) -> None:
        """`texts` has the documents that can be read offline, normalized. `old_text` gives "" where it knows none."""
        self._ids, self._texts, self._old_text = set(ids), texts, old_text
        self._nearest = Nearest(self._ids)
        self._shares: dict[str, dict[str, float]] = {}

    def mapped(self, cases: Sequence[Case], old: str, targets: Sequence[str]) -> list[Case]:
        """Of several targets, a case takes those that have its keywords. A split may leave `old` some of its cases."""
        users = [case for case in cases if old in case.grades]
        movers = [
            case for case in users if self._lost_keywords(case, old) and any(self._holds(case, to) for to in targets)
        ]
        moving = {case.case_id for case in (movers if old in self._ids and movers else users)}
        return [self._moved(case, old, targets) if case.case_id in moving else case for case in cases]

    def _moved(self, case: Case, old: str, targets: Sequence[str]) -> Case:
        chosen = [target for target in targets if self._holds(case, target)] or targets
        grades: dict[str, int] = {}
        for doc, grade in case.grades.items():
            grades |= {new: case.grades.get(new, grade) for new in chosen} if doc == old else {doc: grade}
        return case._replace(grades=grades)

    def proposals(self, cases: Sequence[Case], changed: Iterable[str]) -> list[Proposal]:
        """For each label whose document is gone or has lost the case's keywords. `changed` documents are likeliest."""
        candidates = [doc for doc in changed if doc in self._texts] or list(self._texts)
        found: dict[tuple[str, str], Proposal] = {}
        for case in cases:
            for old in case.grades:
                is_gone = old not in self._ids
                if not is_gone and not (case.relevant == [old] and self._lost_keywords(case, old)):
                    continue
                proposal = self._proposal(case, old, candidates)
                if is_gone or proposal.has_keywords:
                    found.setdefault((old, proposal.new), proposal).case_ids.append(case.case_id)
        return sorted(found.values())

    def _proposal(self, case: Case, old: str, candidates: Sequence[str]) -> Proposal:
        shares = self._shares_of(old, candidates)
        holders = [doc for doc in candidates if case.grades[old] > 0 and self._holds(case, doc)]
        alike = [doc for doc, share in shares.items() if share >= _LEAST_SHARED]
        by_name = self._nearest.find(old, (holders or alike)[:5]) or ""
        new = max(holders or alike, key=lambda doc: (shares.get(doc, 0.0), doc == by_name), default=by_name)
        return Proposal(old, new, [], new in holders, shares.get(new))

    def _shares_of(self, old: str, candidates: Sequence[str]) -> dict[str, float]:
        if old not in self._shares:
            wording = _word_triples(normalize(self._old_text(old)))
            others = (doc for doc in candidates if wording and doc != old)
            self._shares[old] = {doc: len(wording & _word_triples(self._texts[doc])) / len(wording) for doc in others}
        return self._shares[old]

    def _holds(self, case: Case, doc: str) -> bool:
        return bool(case.keywords) and all(normalize(word) in self._texts.get(doc, "") for word in case.keywords)

    def _lost_keywords(self, case: Case, doc: str) -> bool:
        return bool(case.keywords) and doc in self._texts and not self._holds(case, doc)


def _word_triples(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return {tuple(words[at : at + 3]) for at in range(len(words) - 2)}
