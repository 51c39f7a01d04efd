"""Searching and reading one collection, within a Milvus server's limits."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.models.protocol import Vector
from ragsnap.engine.store.connection import MOST_HITS, Milvus, OverLimitError, TooLargeError
from ragsnap.engine.store.hits import Hit
from ragsnap.engine.store.layout import Field, Layout, Row, all_of, read_rows
from ragsnap.engine.store.ties import TieFetcher

_IDS_PER_CALL, _HITS_PER_CALL = 500, 50_000
_EXACT_INDEXES = ("FLAT", "BRUTE_FORCE", "GPU_BRUTE_FORCE")
# The candidates that HNSW and DiskANN keep. A server refuses fewer than the hits that are asked for.
_CANDIDATE_LISTS = ("ef", "search_list")


class Collection:
    """Any collection, by its layout. Its BM25 is a function of Milvus's, which analyses each query itself.

    A search's hits are in no order, and hold its first `depth`.
    """

    def __init__(self, milvus: Milvus, name: str, layout: Layout, search_params: Mapping[str, Any]) -> None:
        """`search_params` go to the dense index."""
        self._milvus, self._name, self.layout, self._search_params = milvus, name, layout, search_params

    def _read(self, method: str, *args: Any, **options: Any) -> Any:
        return self._milvus.call(method, self._name, *args, consistency_level="Strong", **options)

    def dense(self, vectors: Sequence[Vector], scope: str, depth: int) -> list[list[Hit]]:
        if self.layout.dimensions != len(vectors[0]):
            raise InputError(
                f"The collection {self._name} has vectors of {self.layout.dimensions} dimensions, and the model gives "
                f"{len(vectors[0])}. Set the embedding.* settings to the model that filled the collection."
            )
        if self._index_type not in _EXACT_INDEXES:
            example = "{ level = 10 }" if self._milvus.is_zilliz_cloud else "{ ef = 128 }"
            self._milvus.warn_once(
                f"the dense index of {self._name} is approximate ({self._index_type}), so results can move when it "
                f"is built again. A wider search steadies them, such as milvus.search-params = {example}."
            )
        queries = [vector.tolist() for vector in vectors]
        return self._search(queries, self.layout.vector, self.layout.metric, scope, depth)

    def bm25(self, queries: Sequence[str], scope: str, depth: int) -> list[list[Hit]]:
        return self._search(queries, self.layout.sparse, "BM25", scope, depth)

    @cached_property
    def _index_type(self) -> str:
        if self._milvus.is_zilliz_cloud:  # It builds its own kind of index, and names the one that it was asked for.
            return "AUTOINDEX"
        return str(self._milvus.index_of(self._name, self.layout.vector).get("index_type", "FLAT"))

    def _search(
        self, queries: Sequence[Any], field: str, metric: str, scope: str, depth: int, extra: int = 0
    ) -> list[list[Hit]]:
        limits = self._milvus.limits
        fetch = partial(self._fetch, field, metric, all_of(self.layout.chunks_only, self._scope_filter(scope)))
        results = TieFetcher(fetch, queries, depth, limits, self.layout.key).first_hits(extra)
        if depth > limits.hits and any(len(hits) == limits.hits for hits in results):
            self._milvus.warn_once(
                f"{self._milvus.name} gives at most {limits.hits:,} hits for a query, and each leg is cut there. "
                "Lower retrieval.depth or retrieval.top-k."
            )
        return results

    def _fetch(
        self, field: str, metric: str, wanted: str, queries: Sequence[Any], limit: int, last_key: str
    ) -> list[list[Hit]]:
        """Sends as many queries at once as the server takes, and learns that from its refusals."""
        wanted = all_of(wanted, self.layout.key.up_to(last_key) if last_key else "")
        limits = self._milvus.limits
        results: list[list[Hit]] = []
        while len(results) < len(queries):
            hits = min(limit, limits.hits)
            batch = queries[len(results) : len(results) + max(1, min(limits.queries, _HITS_PER_CALL // hits))]
            try:
                results += self._send(field, metric, wanted, batch, hits)
            except TooLargeError:
                if len(batch) == 1:
                    raise
                limits.queries = len(batch) // 2
            except OverLimitError as error:
                if error.of_queries and error.most < len(batch):
                    limits.queries = error.most
                elif not error.of_queries and error.most < hits:
                    limits.hits = error.most
                else:
                    raise
        return results

    def _send(self, field: str, metric: str, wanted: str, queries: Sequence[Any], limit: int) -> list[list[Hit]]:
        params = dict(self._search_params) if field == self.layout.vector else {}
        for name in _CANDIDATE_LISTS:
            if isinstance(params.get(name), int):
                params[name] = max(params[name], limit)
        replies = self._read(
            "search",
            list(queries),
            anns_field=field,
            search_params={"metric_type": metric, "params": params},
            filter=wanted,
            limit=limit,
            output_fields=[self.layout.doc.column],
        )
        return [[self._hit(hit, metric) for hit in hits] for _, hits in zip(queries, replies, strict=True)]

    def _hit(self, hit: Any, metric: str) -> Hit:
        # Before 2.5.4 a server does not name the primary key, so only `id` works everywhere.
        key = str(hit["id"] if self._milvus.is_embedded else hit.id)
        distance, doc = hit["distance"], self.layout.doc.text_in({self.layout.key.column: key} | hit["entity"])
        if not doc:
            raise InputError(f"{self._name}: row {quoted(key)} has no document id. Check milvus.id-field.")
        if metric == "BM25":  # Lite gives these scores a minus sign, and a server does not.
            return Hit(key, doc, abs(distance))
        return Hit(key, doc, -distance if metric == "L2" else distance)

    def _scope_filter(self, scope: str) -> str:
        return self.layout.scope.among([scope]) if scope and self.layout.scope else ""

    def check_scope(self, scope: str, asked_by: str) -> None:
        if self.layout.scope is None:
            raise InputError(f"{asked_by} asks for the scope {quoted(scope)}. Name its field in milvus.scope-field.")
        if not self._scope_filter(scope) or not self._query(self._scope_filter(scope), False, limit=1):
            remedy = "No document has a scope: set corpus.scope-from-folder, add kbScope fields, or seed with KB_SCOPE"
            if scopes := sorted(self.scopes()):
                remedy = f"The scopes are: {listed(scopes, 50)}"
            raise InputError(f"{asked_by} asks for the scope {quoted(scope)}, which no document has. {remedy}.")

    @property
    def most_rows(self) -> int:
        """How many rows the server gives at once. Ask after a scan."""
        return self._milvus.limits.rows

    def scan(self, with_text: bool) -> Iterator[Row]:
        """The first `most_rows` rows."""
        return iter(self._query("", with_text))

    def doc_ids(self) -> list[str]:
        return list(dict.fromkeys(row.doc for row in self.scan(with_text=False)))

    def scopes(self) -> set[str]:
        return {row.scope for row in self.scan(with_text=False)} - {""}

    def rows_by_key(self, keys: Sequence[str]) -> dict[str, Row]:
        rows = {row.key: row for row in self._rows_among(self.layout.key, keys, _IDS_PER_CALL)}
        if len(rows) < len(keys):
            raise InputError(f"The collection {self._name} changed while it was searched. Run the command again.")
        return rows

    def rows_of_docs(self, docs: Sequence[str], with_text: bool) -> Iterator[Row]:
        size = 50 if with_text or self.layout.doc.path else _IDS_PER_CALL
        return self._rows_among(self.layout.doc, docs, size, with_text=with_text)

    def _rows_among(
        self, field: Field, values: Iterable[str], size: int, only: str = "", with_text: bool = True, **fields: bool
    ) -> Iterator[Row]:
        """Asks for `size` values at once, or for fewer where the server cuts its reply short."""
        for batch in batched(values, size):
            if not (among := field.among(batch)):
                continue
            wanted = all_of(among, only)
            rows = self._query(wanted, with_text, **fields)
            if len(rows) == self.most_rows and len(batch) > 1:
                yield from self._rows_among(field, batch, len(batch) // 2, only, with_text, **fields)
            elif len(rows) == self.most_rows and self.layout.is_own:
                for start in itertools.count(0, self.most_rows):
                    stretch = f"position >= {start} and position < {start + self.most_rows}"
                    if not (rows := self._query(all_of(wanted, stretch), with_text, **fields)):
                        break
                    yield from rows
            else:
                yield from rows

    def _query(self, wanted: str, with_text: bool, with_vector: bool = False, limit: int = MOST_HITS) -> list[Row]:
        layout, limit = self.layout, min(limit, self.most_rows)
        texts = {"key": layout.key, "doc": layout.doc, "scope": layout.scope}
        if with_text:
            texts |= {"title": layout.title, "text": layout.text}
        others = {"position": layout.position, "page": layout.page}
        columns = list(dict.fromkeys(field.column for field in (texts | others).values() if field))
        if with_vector:
            columns.append(layout.vector)
        try:
            found = read_rows(partial(self._read, "query"), layout.key, wanted, columns, limit)
        except OverLimitError as error:
            if error.most >= limit:
                raise
            self._milvus.limits.rows = error.most
            return self._query(wanted, with_text, with_vector, limit)
        rows = []
        for row in found:
            values: dict[str, Any] = {name: field.text_in(row) for name, field in texts.items() if field}
            values |= {name: field.value_in(row) for name, field in others.items() if field}
            if with_vector:
                values["vector"] = np.array(row[layout.vector], np.float32)
            rows.append(Row(**values))
        return rows
