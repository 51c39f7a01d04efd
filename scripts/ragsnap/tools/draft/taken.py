"""What a drafter must not make again."""

from collections.abc import Sequence

from ragsnap.base.text import normalize
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, Case
from ragsnap.tools.draft.drafts import Draft
from ragsnap.tools.draft.words import query_key


class Taken:
    """The queries and the passages that have a case, or had one that was dropped."""

    def __init__(self, cases: Sequence[Case], earlier: Sequence[Draft], origin: str) -> None:
        """For drafts of that `origin`. To a model, whose questions tell more, an extracted case covers nothing."""
        ignored = EXTRACTED if origin == GENERATED else None
        # The scopes in which each query is asked.
        self._queries: dict[str, set[str]] = {}
        self._keywords: dict[str, list[str]] = {}
        # The documents that a person's case expects.
        self.by_people = {doc_id for case in cases if not case.origin for doc_id in case.relevant}
        for case in cases:
            self._add_query(case)
            for doc_id in case.relevant if case.origin != ignored else ():
                self._keywords.setdefault(doc_id, []).extend(case.keywords)
        for draft in earlier:
            self._add_query(draft)
            if draft.origin != ignored:
                self.add(draft)

    def add(self, draft: Draft) -> None:
        self._add_query(draft)
        for doc_id in (draft.doc_id, *draft.copies):
            self._keywords.setdefault(doc_id, []).extend(filter(None, [draft.keyword]))

    def _add_query(self, asked: Case | Draft) -> None:
        self._queries.setdefault(query_key(asked.query), set()).add(asked.scope)

    def has_query(self, draft: Draft) -> bool:
        """The same words in another scope are another query."""
        scopes = self._queries.get(query_key(draft.query), set())
        return bool(scopes & {"", draft.scope} if draft.scope else scopes)

    def has_passage(self, doc_id: str, text: str) -> bool:
        normal = normalize(text)
        return any(normalize(keyword) in normal for keyword in self._keywords.get(doc_id, ()))

    def has_document(self, doc_id: str) -> bool:
        return doc_id in self._keywords
