"""Proposes where a case's text went, and what it says now. The text alone decides, and never a document's name."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.phrase_search import PhraseSearch
from ragsnap.base.text import normalize
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.labels.rewording import WORD, Rewording, passage_for, query_fits, reworded
from ragsnap.tools.labels.texts import TextById, Texts

# Three words in a row. Wording is compared by these.
Triple = tuple[str, str, str]
# Shares of an old text's wording. A successor has at least a PART. One that has MOST of a document is that document.
_PART, _MOST = 0.05, 0.5
# So much of a passage must be in another document, for the passage to have moved there.
_MOVED = 0.3
# A document that has this much of an old one is a copy of it, however long it has been there.
_COPY = 0.9
# Wording that more documents than this have says nothing about where a text went.
_MOST_HOLDERS = 5


class Proposal(NamedTuple):
    """For one case. An empty list or None stands for a loss with nothing to propose."""

    case: Case
    # A label -> the documents that have its text now.
    moves: dict[str, list[str]]
    keywords: dict[str, Rewording | None]
    # A label -> each of its successors, with the share of its wording that the successor has.
    # One whose old text is not known is left out.
    shares: dict[str, Mapping[str, float]]

    @property
    def fixed(self) -> Case:
        case = self.case
        for old, targets in self.moves.items():
            case = with_moved_label(case, old, targets) if targets else case
        for old, new in self.keywords.items():
            case = with_keyword(case, old, new.keyword) if new else case
        return case


def with_moved_label(case: Case, old: str, targets: Sequence[str]) -> Case:
    grades: dict[str, int] = {}
    for doc, grade in case.grades.items():
        if doc == old:
            grades |= {new: max(grade, case.grades.get(new, grade)) for new in targets}
        else:
            grades.setdefault(doc, grade)
    return case._replace(grades=grades)


def with_keyword(case: Case, old: str, new: str) -> Case:
    return case._replace(keywords=tuple(new if keyword == old else keyword for keyword in case.keywords))


def proposals(cases: Sequence[Case], texts: Texts) -> list[Proposal]:
    """One for each case that has lost a document, a keyword, or the text that it is about."""
    doubted = [(case, doc) for case in cases for doc in case.grades if _is_in_doubt(case, doc, texts)]
    states = {(case.case_id, doc): earlier_state(case, doc, texts) for case, doc in doubted}
    sought: dict[int, tuple[TextById, set[str]]] = {}
    for (_, doc), state in states.items():
        sought.setdefault(id(state), (state, set()))[1].add(doc)
    tracers = {key: _Tracer(state, docs, texts) for key, (state, docs) in sought.items()}
    holders = _keyword_holders({keyword for case, _ in doubted for keyword in case.keywords}, texts)
    found: dict[str, Proposal] = {}
    for case, doc in doubted:
        proposal = found.setdefault(case.case_id, Proposal(case, {}, {}, {}))
        tracer = tracers[id(states[case.case_id, doc])]
        targets = tracer.successors(case, doc, holders)
        if targets or texts.is_gone(doc):
            proposal.moves[doc] = targets
            if doc in states[case.case_id, doc]:
                proposal.shares[doc] = tracer.shares(doc)
    for case in cases:
        proposal = found.get(case.case_id, Proposal(case, {}, {}, {}))
        if lost := _rewordings(proposal, texts):
            found[case.case_id] = proposal._replace(keywords=lost)
    return [proposal for proposal in found.values() if proposal.moves or proposal.keywords]


_UNKNOWN: TextById = {}


def earlier_state(case: Case, doc: str, texts: Texts) -> TextById:
    """The corpus as it was when the document last served the case. Empty where that is not known."""
    fallback = _UNKNOWN
    keywords = [normalize(keyword) for keyword in case.keywords] if case.grades.get(doc, 0) > 0 else []
    for state in texts.earlier():
        if doc in state and state[doc] != texts.now.get(doc):
            if not keywords or any(keyword in normalize(state[doc]) for keyword in keywords):
                return state
            fallback = fallback or state
    return fallback


def _is_in_doubt(case: Case, doc: str, texts: Texts) -> bool:
    if texts.is_gone(doc):
        return True
    if case.grades[doc] <= 0:
        return False
    if case.keywords:
        return any(all(texts.lacks(each, keyword) for each in _present(case, texts)) for keyword in case.keywords)
    return doc in texts.now and texts.is_changed(doc)


def _present(case: Case, texts: Texts) -> list[str]:
    return [doc for doc in case.relevant if not texts.is_gone(doc)]


def _keyword_holders(keywords: Collection[str], texts: Texts) -> dict[str, list[str]]:
    """The changed documents that have each keyword, which is normalized."""
    search, holders = PhraseSearch(map(normalize, keywords)), dict[str, list[str]]()
    for doc in filter(texts.is_changed, texts.now if keywords else ()):
        for keyword in search.find_in(texts.normalized(doc)):
            holders.setdefault(keyword, []).append(doc)
    return holders


def _rewordings(proposal: Proposal, texts: Texts) -> dict[str, Rewording | None]:
    case, homes = proposal.case, _present(proposal.fixed, texts)
    found: dict[str, Rewording | None] = {}
    for keyword in case.keywords:
        if homes and all(texts.lacks(doc, keyword) for doc in homes):
            asked = case._replace(keywords=(keyword,))
            old = "\n\n".join(earlier_state(asked, doc, texts).get(doc, "") for doc in case.relevant)
            found[keyword] = next(filter(None, (reworded(keyword, old, texts.now[doc]) for doc in homes)), None)
    return found


class _Tracer:
    """Follows the wording of some documents from an earlier state of the corpus, in one pass over each state."""

    def __init__(self, before: TextById, docs: Iterable[str], texts: Texts) -> None:
        self._before, self._texts = before, texts
        self._wording = {doc: set(_triples(before.get(doc, ""))) for doc in docs}
        wanted = set().union(*self._wording.values())
        self._holders_before = _holders(wanted, before)
        self._holders = _holders(wanted, texts.now)
        self._shares: dict[str, dict[str, float]] = {}

    def shares(self, doc: str) -> dict[str, float]:
        """The documents that have a part of this one's old wording, itself among them."""
        if doc not in self._shares:
            self._shares[doc] = self._spread(self._wording[doc], self._texts.now)
        return self._shares[doc]

    def _spread(self, wording: set[Triple], copies: Container[str]) -> dict[str, float]:
        """Wording that other documents had too is a template. Where all of it is, only `copies` can have taken it."""
        own = {triple for triple in wording if len(self._holders_before.get(triple, ())) == 1}
        counted = own or wording
        holders = (self._holders.get(triple, ()) for triple in counted)
        counts = Counter(doc for docs in holders if len(docs) <= _MOST_HOLDERS for doc in docs)
        # Any two texts may have one triple in common.
        least = max(min(2, len(wording)), (_PART if own else _COPY) * len(counted))
        found = {doc: count / len(counted) for doc, count in sorted(counts.items()) if count >= least}
        return found if own else {doc: share for doc, share in found.items() if doc in copies}

    def successors(self, case: Case, doc: str, keyword_holders: Mapping[str, list[str]]) -> list[str]:
        """Where the part of a document that the case is about has gone. Empty if it is lost, or still there."""
        texts, shares = self._texts, self.shares(doc)
        others = [other for other in shares if other != doc]
        whole = [other for other in others if shares[other] >= _MOST] if texts.is_gone(doc) else []
        if case.grades[doc] <= 0:
            return whole
        passage = passage_for(case, self._before.get(doc, ""))
        in_passage = self._spread(set(_triples(passage)), {doc, *shares})
        if case.keywords:
            gained = self._gained_keywords(case, keyword_holders)
            related = {*in_passage, *others} - {doc}
            with_keywords = [other for other in sorted(related) if all(texts.has(other, k) for k in case.keywords)]
            # A keyword that an unrelated document gained proves little while the old one may have been reworded.
            if with_keywords or (len(gained) == 1 and not whole and in_passage.get(doc, 0.0) < _MOVED):
                with_passage = [other for other in with_keywords if other in in_passage]
                return self._best_for_query(case, with_passage or with_keywords or gained)
        best = max(in_passage.values(), default=0.0)
        if best >= _MOVED:
            homes = [other for other, share in in_passage.items() if share >= max(_MOVED, best / 2)]
            return [] if doc in homes else self._best_for_query(case, homes)
        if not passage and texts.is_gone(doc) and sum(shares.values()) >= _MOST:
            return others  # Nothing says which of its parts the case is about.
        return whole if len(others) == 1 else []

    def _gained_keywords(self, case: Case, keyword_holders: Mapping[str, list[str]]) -> list[str]:
        keywords = [normalize(keyword) for keyword in case.keywords]
        holders = min((keyword_holders.get(keyword, []) for keyword in keywords), key=len)
        return [
            doc
            for doc in (holders if len(holders) <= _MOST_HOLDERS else ())
            if all(keyword in self._texts.normalized(doc) for keyword in keywords)
            and not all(keyword in normalize(self._before.get(doc, "")) for keyword in keywords)
        ]

    def _best_for_query(self, case: Case, docs: list[str]) -> list[str]:
        if len(docs) == 1:
            return docs
        fits = query_fits(case.query, [self._texts.now[doc] for doc in docs])
        return [doc for doc, fit in zip(docs, fits, strict=True) if fit == max(fits)]


def _triples(text: str) -> Iterator[Triple]:
    words = WORD.findall(normalize(text))
    return zip(words, words[1:], words[2:], strict=False)


def _holders(wanted: set[Triple], state: TextById) -> dict[Triple, list[str]]:
    holders: dict[Triple, list[str]] = {}
    for doc, text in state.items() if wanted else ():
        for triple in wanted.intersection(_triples(text)):
            holders.setdefault(triple, []).append(doc)
    return holders
