"""Drafts with no model: the best query that each document's text offers, and that no other document answers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ragsnap.tools.draft.candidates import Candidate, candidates
from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.passages import Chunker, Page
from ragsnap.tools.draft.survey import Survey
from ragsnap.tools.draft.taken import Taken
from ragsnap.tools.draft.words import digest

# A kind loses up to this much worth as it fills the set, since each kind notices other faults.
_SAMENESS = 0.5
# Below this, a query is better than leaving a document with no case, and no better than that.
_GOOD_ENOUGH = 0.5


class Extractor:
    def __init__(self, survey: Survey, chunker: Chunker, taken: Taken) -> None:
        self._survey, self._chunker, self._taken = survey, chunker, taken
        self._kinds: Counter[Kind] = Counter()
        # Documents that a draft of their copy covers.
        self._copies: set[str] = set()
        self._pages: dict[str, tuple[Page, list[Candidate]]] = {}

    def next_drafts(self, doc_ids: Sequence[str]) -> Iterator[Draft | None]:
        for doc_id in doc_ids:
            draft = None if doc_id in self._copies else self._best(*self._page(doc_id))
            if draft:
                self._kinds[draft.kind] += 1
                self._copies.update(draft.copies)
                self._taken.add(draft)
            else:
                self._pages.pop(doc_id, None)
            yield draft

    def _page(self, doc_id: str) -> tuple[Page, list[Candidate]]:
        if doc_id not in self._pages:
            page = Page(self._survey, doc_id, self._chunker)
            # By digest, so that among equals a long document's drafts come from all its parts.
            offered = sorted((each for each in candidates(page) if each.query), key=lambda each: digest(each.query))
            self._pages[doc_id] = page, offered
        return self._pages[doc_id]

    def _best(self, page: Page, offered: list[Candidate]) -> Draft | None:
        total = self._kinds.total() + 5

        def rank(candidate: Candidate) -> tuple[bool, float]:
            return candidate.worth < _GOOD_ENOUGH, _SAMENESS * self._kinds[candidate.kind] / total - candidate.worth

        least = _GOOD_ENOUGH if self._taken.has_document(page.doc_id) else 0
        usable = (each for each in sorted(offered, key=rank) if each.worth >= least and self._is_open(page, each))
        drafts = (self._draft(page, each) for each in usable)
        return next((draft for draft in drafts if draft and not self._taken.has_query(draft)), None)

    def _is_open(self, page: Page, candidate: Candidate) -> bool:
        if candidate.passage is None:
            return not self._taken.has_document(page.doc_id)
        return not self._taken.has_passage(page.doc_id, candidate.passage.body)

    def _draft(self, page: Page, candidate: Candidate) -> Draft | None:
        rivals = self._rivals(page, candidate)
        # Another product may well have a page of the same name. Other shared text is boilerplate in any scope.
        if rivals and not (page.in_scope(rivals) if candidate.is_name else rivals) <= page.copies:
            return None
        keyword = _keyword(page, candidate) if candidate.passage else ""
        if candidate.passage and not keyword:
            return None
        return page.draft(candidate.kind, candidate.query, keyword, candidate.passage, rivals)

    def _rivals(self, page: Page, candidate: Candidate) -> set[str]:
        """Other documents may mention a title or a link's words, but whoever types those wants this one."""
        if candidate.is_name:
            return self._survey.namesakes(page.title, page.doc_id)
        rivals = self._survey.rivals(candidate.query, page.doc_id)
        return rivals - self._survey.linkers(page.doc_id) if candidate.kind is Kind.LINK else rivals


def _keyword(page: Page, candidate: Candidate) -> str:
    if candidate.kind is Kind.CODE:
        return candidate.query if page.chunks_with(candidate.query) else ""
    own = page.own_sentences(candidate.answer, besides=page.copies)
    # From the answer's start: a later part of a long section may be another chunk, on another matter.
    starts = ("\n\n".join(own[start : start + 2]) for start in range(0, min(len(own), 6), 2))
    return next(filter(None, (page.keyword(start, candidate.query) for start in starts)), "")
