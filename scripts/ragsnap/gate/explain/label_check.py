"""Labels that the corpus has moved away from, and parts of the corpus that have none."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import composed, normalize
from ragsnap.gate.explain.bare_text import bare, without_comments
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.gate.explain.phrase_search import PhraseSearch
from ragsnap.suite.cases.golden import Case, query_key
from ragsnap.suite.corpus.documents import Document


class GoneDocument(NamedTuple):
    doc: str
    case_ids: list[str]
    likely_now: str | None


class GoneKeyword(NamedTuple):
    case_id: str
    keyword: str
    # Where it should be. Empty where any document would do.
    docs: list[str]


class UncoveredFolder(NamedTuple):
    folder: str
    docs: list[str]
    size: int


class LabelCheck(NamedTuple):
    documents: Sequence[GoneDocument] = ()
    keywords: Sequence[GoneKeyword] = ()
    uncovered: Sequence[UncoveredFolder] = ()


def repeated_queries(cases: Sequence[Case]) -> list[list[Case]]:
    groups: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        groups.setdefault((query_key(case.query), *case.request[1:]), []).append(case)
    return [group for group in groups.values() if len(group) > 1]


def against_corpus(cases: Sequence[Case], documents: Iterable[Document], hits: Mapping[str, list[str]]) -> LabelCheck:
    """`hits` has each case's recorded documents, among which a renamed file tends to turn up."""
    keywords = _KeywordCheck(cases)
    ids = []
    for document in documents:
        if document.is_unread or document.text.strip():
            ids.append(document.doc_id)
        keywords.read(document)
    return LabelCheck(_gone_documents(cases, ids, hits), keywords.gone(), _uncovered(cases, ids))


class _KeywordCheck:
    """A keyword is still there if only markup stands in its way, and may be if its document has no text offline."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = [case for case in cases if case.keywords]
        self._wanted: dict[str, set[str]] = {}
        for case in self._cases:
            for doc in case.relevant:
                self._wanted.setdefault(composed(doc), set()).update(case.keywords)
        # Document -> those of its cases' keywords that it lacks.
        self._lacking: dict[str, set[str]] = {}
        self._anywhere = _Keywords(keyword for case in self._cases if not case.relevant for keyword in case.keywords)
        self._has_unread = False

    def read(self, document: Document) -> None:
        doc = composed(document.doc_id)
        self._has_unread |= document.is_unread
        if document.is_unread:
            self._lacking[doc] = set()
        elif doc in self._wanted or self._anywhere.is_searching:
            body = document.text if document.kind == "text" else without_comments(document.text)
            text = f"{document.title or document.fallback_title}\n{body}"
            self._anywhere.look_in(text)
            own = _Keywords(self._wanted.get(doc, ()))
            own.look_in(text)
            self._lacking[doc] = own.missing()

    def gone(self) -> list[GoneKeyword]:
        nowhere = set() if self._has_unread else self._anywhere.missing()
        gone = []
        for case in self._cases:
            present = [doc for doc in map(composed, case.relevant) if doc in self._lacking]
            lacking = [self._lacking[doc] for doc in present] if case.relevant else [nowhere]
            for keyword in case.keywords:
                if lacking and all(keyword in each for each in lacking):
                    gone.append(GoneKeyword(case.case_id, keyword, present))
        return gone


class _Keywords:
    def __init__(self, keywords: Iterable[str]) -> None:
        self._forms = {keyword: (normalize(keyword), bare(keyword)) for keyword in keywords}
        self._as_written = PhraseSearch(written for written, _ in self._forms.values())
        self._bare = PhraseSearch(stripped for _, stripped in self._forms.values())
        self._bare_of = dict(self._forms.values())

    @property
    def is_searching(self) -> bool:
        return bool(self._as_written.missing)

    def look_in(self, text: str) -> None:
        if self.is_searching:
            self._bare.missing.difference_update(map(self._bare_of.get, self._as_written.take_from(normalize(text))))
        if self._bare.missing:
            self._bare.take_from(bare(text))

    def missing(self) -> set[str]:
        return {
            keyword
            for keyword, (written, stripped) in self._forms.items()
            if written in self._as_written.missing and (not stripped or stripped in self._bare.missing)
        }


def _gone_documents(cases: Sequence[Case], ids: list[str], hits: Mapping[str, list[str]]) -> list[GoneDocument]:
    present = set(map(composed, ids))
    users: dict[str, list[str]] = {}
    for case in cases:
        for doc in case.grades:
            if composed(doc) not in present:
                users.setdefault(doc, []).append(case.case_id)
    nearest = Nearest(ids if users else ())
    return [GoneDocument(doc, names, nearest.find(doc, hits.get(names[0], [])[:5])) for doc, names in users.items()]


def _uncovered(cases: Sequence[Case], ids: list[str]) -> list[UncoveredFolder]:
    covered = {composed(doc) for case in cases for doc in case.relevant}
    folders: dict[str, list[str]] = {}
    for doc in ids:
        folders.setdefault(posixpath.dirname(doc), []).append(doc)
    uncovered = (
        UncoveredFolder(folder, [doc for doc in docs if composed(doc) not in covered], len(docs))
        for folder, docs in folders.items()
    )
    return sorted((each for each in uncovered if each.docs), key=lambda each: -len(each.docs))
