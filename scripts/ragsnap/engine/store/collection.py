"""Searching and reading one collection, within a Milvus server's limits."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.documents.terms import Terms
from ragsnap.engine.models.protocol import Vector
from ragsnap.engine.store.connection import MOST_HITS, Milvus
from ragsnap.engine.store.failures import OverLimitError
from ragsnap.engine.store.hits import Hit
from ragsnap.engine.store.layout import Field, Layout
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.engine.store.search import FieldSearch
from ragsnap.engine.store.ties import first_hits

_IDS_PER_CALL = 500
_EXACT_INDEXES = ("FLAT", "BRUTE_FORCE", "GPU_BRUTE_FORCE")


class Row(NamedTuple):
    key: str
    doc: str
    scope: str
    title: str
    text: str
    position: int
    page: int


class Collection:
    def __init__(
        self, milvus: Milvus, name: str, layout: Layout, search_params: Mapping[str, Any] | None = None
    ) -> None:
        """`search_params` go to the dense index."""
        self._milvus, self._name, self.layout, self._search_params = milvus, name, layout, search_params or {}

    @property
    def most_rows(self) -> int:
        """How many rows a scan of another's collection gives at most. Ask after the scan."""
        return self._milvus.limits.rows

    def dense(self, vectors: Sequence[Vector], scope: str, depth: int) -> list[list[Hit]]:
        if self.layout.dimensions not in (None, len(vectors[0])):
            raise InputError(
                f"The collection {self._name} has vectors of {self.layout.dimensions} dimensions, and the model gives "
                f"{len(vectors[0])}. Set the embedding.* settings to the model that filled the collection."
            )
        if self._index_type not in _EXACT_INDEXES:
            self._milvus.warn_once(
                f"the dense index of {self._name} is approximate ({self._index_type}), so results can move when it "
                "is built again. A wider search in milvus.search-params steadies them."
            )
        queries = [vector.tolist() for vector in vectors]
        return self._search(queries, self.layout.vector, self.layout.metric, self._search_params, scope, depth)

    def bm25(self, queries: Sequence[str], scope: str, depth: int) -> list[list[Hit]]:
        self._milvus.require_bm25()
        # Another's collection has the terms of its own analyzer, which Milvus also applies to the query.
        texts = [self._terms.of(query) for query in queries] if self.layout.is_own else queries
        found = iter(self._search([text for text in texts if text], self.layout.sparse, "BM25", {}, scope, depth))
        return [next(found) if text else [] for text in texts]

    @cached_property
    def _index_type(self) -> str:
        """Zilliz Cloud builds an approximate index where ragsnap asks for FLAT."""
        return str(self._milvus.index_of(self._name, self.layout.vector).get("index_type", "FLAT"))

    @cached_property
    def _terms(self) -> Terms:
        mark = OwnCollection(self._milvus, self._name).stored_mark()
        if mark is None:
            raise self._changed()
        return Terms(mark.terms)

    def _search(
        self, queries: Sequence[Any], field: str, metric: str, params: Mapping[str, Any], scope: str, depth: int
    ) -> list[list[Hit]]:
        """Hits in no order, among which are the first `depth` of each query, however ties fall."""
        wanted = self._scope_filter(scope)
        search = FieldSearch(self._milvus, self._name, self.layout, field, metric, params, wanted, queries)
        results = first_hits(search, len(queries), depth)
        if depth > search.most_hits and any(len(hits) == search.most_hits for hits in results):
            self._milvus.warn_once(
                f"{self._milvus.name} gives at most {search.most_hits:,} hits for a query, and each leg is cut there. "
                "Lower retrieval.depth or retrieval.top-k."
            )
        return results

    def _changed(self) -> InputError:
        return InputError(f"The collection {self._name} changed while it was searched. Run the command again.")

    def _scope_filter(self, scope: str) -> str:
        return self.layout.scope.among([scope]) if scope and self.layout.scope else ""

    def check_scope(self, scope: str, asked_by: str) -> None:
        if self.layout.scope is None:
            raise InputError(f"{asked_by} asks for the scope {quoted(scope)}. Name its field in milvus.scope-field.")
        if not self._scope_filter(scope) or not self._query(self._scope_filter(scope), False, limit=1):
            scopes = sorted({row.scope for row in self.scan(with_text=False)} - {""})
            remedy = "No document has a scope: set corpus.scope-from-folder, add kbScope fields, or seed with KB_SCOPE"
            raise InputError(
                f"{asked_by} asks for the scope {quoted(scope)}, which no document has. "
                f"{f'The scopes are: {listed(scopes, 50)}' if scopes else remedy}."
            )

    def rows_by_key(self, keys: Sequence[str]) -> dict[str, Row]:
        rows = {row.key: row for row in self._rows_among(self.layout.key, keys, True, _IDS_PER_CALL)}
        if len(rows) < len(keys):
            raise self._changed()
        return rows

    def rows_of_docs(self, docs: Sequence[str], with_text: bool) -> Iterator[Row]:
        return self._rows_among(
            self.layout.doc, docs, with_text, 50 if with_text or self.layout.doc.path else _IDS_PER_CALL
        )

    def _rows_among(self, field: Field, values: Sequence[str], with_text: bool, size: int) -> Iterator[Row]:
        for batch in batched(values, size):
            rows = self._query(wanted, with_text) if (wanted := field.among(batch)) else []
            if len(rows) == self.most_rows and len(batch) > 1:
                yield from self._rows_among(field, batch, with_text, len(batch) // 2)
            elif len(rows) == self.most_rows and self.layout.is_own:
                yield from self._rows_in_order(wanted, with_text)
            else:
                yield from rows

    def scan(self, with_text: bool) -> Iterator[Row]:
        """Every row of ragsnap's own collection in corpus order, or the first `most_rows` of another."""
        return self._rows_in_order("", with_text) if self.layout.is_own else iter(self._query("", with_text))

    def _rows_in_order(self, wanted: str, with_text: bool) -> Iterator[Row]:
        # pymilvus's own iterator breaks on a key with a quote in it.
        start, total = 0, OwnCollection(self._milvus, self._name).count()
        while start < total:
            size = min(1000 if with_text else MOST_HITS, self.most_rows)
            stretch = f"position >= {start} and position < {start + size}"
            rows = self._query(f"({wanted}) and {stretch}" if wanted else stretch, with_text)
            if size <= self.most_rows:  # Or else the server has just told its limit, and cut these rows at it.
                yield from sorted(rows, key=lambda row: row.position)
                start += size

    def _query(self, wanted: str, with_text: bool, limit: int = MOST_HITS) -> list[Row]:
        layout, limit = self.layout, min(limit, self.most_rows)
        texts = (layout.title, layout.text) if with_text else (None, None)
        fields = (layout.key, layout.doc, layout.scope, *texts)
        columns = list(dict.fromkeys(field.column for field in (*fields, layout.position, layout.page) if field))
        try:
            found = self._milvus.call(
                "query", self._name, filter=wanted, output_fields=columns, limit=limit, consistency_level="Strong"
            )
        except OverLimitError as error:
            if error.most >= limit:
                raise
            self._milvus.limits.rows = error.most
            return self._query(wanted, with_text, limit)
        rows = []
        for row in found:
            key, doc, scope, title, text = (field.text_in(row) if field else "" for field in fields)
            position, page = (field.value_in(row) if field else 0 for field in (layout.position, layout.page))
            rows.append(Row(key, doc, scope, title, text, position, page))
        return rows
