"""Drafts with no model: the best query that each document's text offers, and that no other document answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.keywords import Fact
from ragsnap.tools.draft.page import Chunker, Page
from ragsnap.tools.draft.planning import Taken
from ragsnap.tools.draft.prose import digest
from ragsnap.tools.draft.queries import Candidate, candidates
from ragsnap.tools.draft.survey import Survey

# A kind loses up to this much worth as it fills the set, since each kind notices other faults.
_SAMENESS = 0.5
# Below this, a query is better than leaving a document with no case, and no better than that.
_GOOD_ENOUGH = 0.5
# What a draft gains by a perfect keyword, and by lying a whole page away from the page's other cases.
_KEYWORD, _DISTANCE = 0.4, 0.3
# What it loses by each of up to four other documents that might outrank its own.
_COMPETITOR = 0.1
_POOREST_KEYWORD, _MOST_TRIED = 0.12, 12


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
        is_first = not self._taken.has_document(page.doc_id)
        places = {passage: number / len(page.passages) for number, passage in enumerate(page.passages)}
        guarded = {passage for passage in page.passages if self._taken.has_passage(page.doc_id, passage.written)}

        def promise(candidate: Candidate) -> float:
            worth = candidate.worth - _SAMENESS * self._kinds[candidate.kind] / (self._kinds.total() + 5)
            if candidate.passage and guarded:
                worth += _DISTANCE * min(abs(places[candidate.passage] - places[other]) for other in guarded)
            return worth

        good = [each for each in offered if each.worth >= _GOOD_ENOUGH]
        if is_first:
            choices = [good, [each for each in offered if each.worth < _GOOD_ENOUGH]]
        else:
            choices = [[each for each in good if each.passage and each.passage not in guarded]]
        for choice in choices:
            rated = self._rated(page, sorted(choice, key=promise, reverse=True), needs_keyword=not is_first)
            if tried := list(islice(rated, _MOST_TRIED)):
                return max(tried, key=lambda each: promise(each[0]) + each[2])[1]
        return None

    def _rated(
        self, page: Page, offered: list[Candidate], needs_keyword: bool
    ) -> Iterator[tuple[Candidate, Draft, float]]:
        """Those that make a draft, each with what its keyword and its competitors add to its worth."""
        for candidate in offered:
            if not candidate.is_name and page.is_template(candidate.query):
                continue
            rivals = self._rivals(page, candidate)
            # Another product may well have a page of the same name. Other shared text is boilerplate in any scope.
            if rivals and not (page.in_scope(rivals) if candidate.is_name else rivals) <= page.copies:
                continue
            keyword, gain = _keyword(page, candidate)
            draft = page.draft(candidate.kind, candidate.query, keyword, candidate.passage, rivals)
            if self._taken.has_query(draft) or (needs_keyword and not keyword):
                continue
            competitors = page.in_scope(self._survey.competitors(candidate.query, page.doc_id)) - page.copies
            # A title stands in each of its document's chunks, which mostly keeps it ahead.
            loss = min(len(competitors), 4) * (_COMPETITOR / 2 if candidate.is_name else _COMPETITOR)
            yield candidate, draft, _KEYWORD * gain - loss

    def _rivals(self, page: Page, candidate: Candidate) -> set[str]:
        """Other documents may mention a title or a link's words, but whoever types those wants this one."""
        if candidate.is_name:
            return self._survey.namesakes(page.title, page.doc_id)
        rivals = self._survey.rivals(candidate.query, page.doc_id)
        return rivals - self._survey.linkers(page.doc_id) if candidate.kind is Kind.LINK else rivals


def _keyword(page: Page, candidate: Candidate) -> Fact:
    """With no text where the passage has no fact, or is not the one that the query would find."""
    if candidate.keyword and page.chunks_with(candidate.keyword):
        return Fact(candidate.keyword, 1)
    found = page.keyword(candidate.query, candidate.answer)
    return found if found and found.steadiness >= _POOREST_KEYWORD else Fact("", 0)
