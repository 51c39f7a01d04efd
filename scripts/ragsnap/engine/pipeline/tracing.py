"""Traces a built-in lookup: where its expected documents and keywords are."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, groupby

from ragsnap.base.text import normalize
from ragsnap.engine.documents.chunking import HEADER_END
from ragsnap.engine.sources.lookup import Ranking
from ragsnap.engine.store.collection import Collection
from ragsnap.engine.store.layout import Row
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.trace import BM25, DENSE, FUSED, DocTrace, KeywordTrace, Trace

_CHUNKS_NAMED = 3


class Inventory:
    """What a whole collection holds. It is read only for a label that went missing, and then only once."""

    def __init__(self, collection: Collection, why_passed_over: Callable[[str], str]) -> None:
        self.collection, self.why_passed_over = collection, why_passed_over

    @cached_property
    def ids(self) -> Nearest:
        return Nearest(self.collection.doc_ids())

    @cached_property
    def texts(self) -> list[tuple[Row, str]] | None:
        """Each row with its normalized text. None where only a part could be read, which cannot show what is gone."""
        rows = sorted(self.collection.scan(with_text=True), key=_reading_order)
        is_whole = self.collection.layout.is_own or len(rows) < self.collection.most_rows
        return [(row, normalize(row.text)) for row in rows] if is_whole else None


class Tracer:
    def __init__(self, inventory: Inventory, cases: Sequence[Case], depth: int, floor: float | None) -> None:
        self._inventory, self._collection, self._depth, self._floor = inventory, inventory.collection, depth, floor
        with_keywords = {doc for case in cases if case.keywords for doc in case.relevant}
        others = {doc for case in cases for doc in case.relevant} - with_keywords
        self._rows: dict[str, list[Row]] = {}
        for docs, with_text in ((with_keywords, True), (others, False)):
            for row in sorted(self._collection.rows_of_docs(sorted(docs), with_text), key=_reading_order):
                self._rows.setdefault(row.doc, []).append(row)

    def trace(self, case: Case, scope: str, stages: Sequence[Ranking], recorded: list[Row]) -> Trace | None:
        if not case.expect_found or case.unlabelled:
            return None
        rankings = {ranking.stage: ranking.docs for ranking in stages}
        docs = {doc: self._document(doc, scope, rankings) for doc in sorted(case.relevant)}
        keywords = {word: place for word in case.keywords if (place := self._keyword(word, case, scope, recorded))}
        return Trace(self._depth, docs, keywords)

    def _document(self, doc: str, scope: str, rankings: dict[str, list[str]]) -> DocTrace:
        rows = self._rows.get(doc)
        if not rows:
            if reason := self._inventory.why_passed_over(doc):
                return DocTrace(in_collection=False, passed_over=reason)
            return DocTrace(in_collection=False, nearest=self._inventory.ids.find(doc, rankings[FUSED][:5]) or "")
        if scope and all(row.scope != scope for row in rows):
            return DocTrace(in_scope=False, scope=rows[0].scope)
        ranks = {stage: docs.index(doc) + 1 if doc in docs else None for stage, docs in rankings.items()}
        # Nothing but the floor empties a hybrid result, or drops a hit from a dense one.
        dropped = not rankings[FUSED] if BM25 in rankings else bool(ranks[DENSE] and not ranks[FUSED])
        return DocTrace(ranks, under_floor=self._floor is not None and dropped)

    def _keyword(self, keyword: str, case: Case, scope: str, recorded: list[Row]) -> KeywordTrace | None:
        wanted = normalize(keyword)
        if case.relevant:
            texts = [(row, normalize(row.text)) for doc in sorted(case.relevant) for row in self._rows.get(doc, ())]
        elif any(wanted in normalize(row.text) for row in recorded) or self._inventory.texts is None:
            return None
        else:
            texts = self._inventory.texts
        texts = [(row, text) for row, text in texts if not scope or row.scope == scope]
        if holders := [row.key for row, text in texts if wanted in text]:
            return KeywordTrace("whole", holders[:_CHUNKS_NAMED])
        for _, chunks in groupby((row for row, _ in texts), key=lambda row: row.doc):
            if spanned := self._spanned(wanted, chunks):
                return KeywordTrace("split", spanned[:_CHUNKS_NAMED])
        return KeywordTrace("absent")

    def _spanned(self, wanted: str, chunks: Iterable[Row]) -> list[str]:
        """The chunks over which a keyword runs. Spaces are ignored, since a cut may or may not have eaten one."""
        bodies = {}
        for row in chunks:
            headed = self._collection.layout.is_own and row.title and "#" in row.key
            bodies[row.key] = normalize(row.text.partition(HEADER_END)[2] if headed else row.text).replace(" ", "")
        wanted = wanted.replace(" ", "")
        return _runs_over(wanted, bodies) or _runs_over(wanted, _without_overlaps(bodies))


def _runs_over(wanted: str, bodies: dict[str, str]) -> list[str]:
    start = "".join(bodies.values()).find(wanted)
    if start < 0:
        return []
    ends = accumulate(map(len, bodies.values()))
    spans = ((key, end - len(body), end) for (key, body), end in zip(bodies.items(), ends, strict=True))
    keys = [key for key, first, end in spans if first < start + len(wanted) and end > start]
    return keys if len(keys) > 1 else []


def _without_overlaps(bodies: dict[str, str]) -> dict[str, str]:
    """Each body without the start that repeats the end of the one before."""
    trimmed, before = {}, ""
    for key, body in bodies.items():
        start = before.find(body[:1])
        while start >= 0 and not body.startswith(before[start:]):
            start = before.find(body[:1], start + 1)
        trimmed[key], before = body[len(before) - start :] if start >= 0 else body, body
    return trimmed


def _reading_order(row: Row) -> tuple[str, int, int, str]:
    """A foreign collection has no positions, so its keys stand in, with 9 before 10."""
    return row.doc, row.position, len(row.key), row.key
