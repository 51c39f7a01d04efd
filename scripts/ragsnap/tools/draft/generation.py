"""Drafts from a chat model: a question for a passage of each document."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ragsnap.engine.net.waiting import ordered_map
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.draft import questions
from ragsnap.tools.draft.chat import ChatModel
from ragsnap.tools.draft.drafts import Draft, Flaw, Kind
from ragsnap.tools.draft.passages import Chunker, Page, Passage
from ragsnap.tools.draft.survey import Survey
from ragsnap.tools.draft.taken import Taken
from ragsnap.tools.draft.words import digest, terms

_EXAMPLES, _LONGEST_EXAMPLE = 5, 300
_ATTEMPTS = 2
# With fewer terms of its own, a passage is asked about only when its document has no better.
_SUBSTANTIAL, _FEWEST_TERMS = 12, 3
# A model that fails so often in a row will not do better on the rest of the corpus.
GIVE_UP_AFTER = 20


def real_queries(cases: Sequence[Case]) -> list[str]:
    """A few that people wrote or asked, and always the same few."""
    real = {" ".join(case.query.split()) for case in cases if not case.origin and case.expect_found}
    return sorted((query for query in real if len(query) <= _LONGEST_EXAMPLE), key=digest)[:_EXAMPLES]


class Generator:
    def __init__(
        self, survey: Survey, chunker: Chunker, taken: Taken, model: ChatModel, examples: Sequence[str], workers: int
    ) -> None:
        self._survey, self._chunker, self._taken = survey, chunker, taken
        self._model, self._examples, self._workers = model, examples, workers
        # Each document's passages that were not asked about yet, the best last.
        self._pages: dict[str, tuple[Page, list[Passage]]] = {}
        self._flaws_in_a_row = 0
        self.flaws: Counter[Flaw] = Counter()

    @property
    def has_given_up(self) -> bool:
        return self._flaws_in_a_row >= GIVE_UP_AFTER

    def next_drafts(self, doc_ids: Sequence[str]) -> Iterator[Draft | None]:
        for start in range(0, len(doc_ids), 2 * self._workers):
            batch = doc_ids[start : start + 2 * self._workers]
            drafts: dict[str, Draft] = {}
            for _ in range(_ATTEMPTS):
                drafts |= self._ask_once([doc_id for doc_id in batch if doc_id not in drafts])
            yield from map(drafts.get, batch)

    def _ask_once(self, doc_ids: list[str]) -> dict[str, Draft]:
        if self.has_given_up:
            return {}
        asked = [(page, left.pop()) for page, left in map(self._page, doc_ids) if left]
        prompts = [questions.prompt(page.title, passage, self._examples) for page, passage in asked]
        drafts = {}
        for (page, passage), reply in zip(asked, ordered_map(self._model.reply, prompts, self._workers), strict=True):
            found = self._draft(page, passage, reply)
            if isinstance(found, Flaw):
                self.flaws[found] += 1
                self._flaws_in_a_row += 1
                continue
            self._flaws_in_a_row = 0
            drafts[page.doc_id] = found
            self._taken.add(found)
        return drafts

    def _draft(self, page: Page, passage: Passage, reply: str | None) -> Draft | Flaw:
        found = Flaw.REFUSED if reply is None else questions.vetted(reply, page, passage)
        if isinstance(found, Flaw):
            return found
        draft = page.draft(Kind.MODEL, found.text, found.quote, passage, page.copies)
        return Flaw.REPEATED if self._taken.has_query(draft) else draft

    def _page(self, doc_id: str) -> tuple[Page, list[Passage]]:
        if doc_id not in self._pages:
            page = Page(self._survey, doc_id, self._chunker)
            ranks = {}
            for passage in page.passages:
                own = len(terms(" ".join(page.own_sentences(passage.body, besides=page.copies))))
                if own >= _FEWEST_TERMS and not self._taken.has_passage(doc_id, passage.body):
                    # By digest, so that questions come from all parts of the documents, and not just their starts.
                    ranks[passage] = min(own, _SUBSTANTIAL), digest(passage.body)
            self._pages[doc_id] = page, sorted(ranks, key=ranks.__getitem__)
        return self._pages[doc_id]
