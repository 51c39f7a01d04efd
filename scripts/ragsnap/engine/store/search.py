"""One leg's queries on one field, sent within the server's limits."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import quoted
from ragsnap.engine.store.connection import Milvus
from ragsnap.engine.store.failures import OverLimitError
from ragsnap.engine.store.hits import Hit
from ragsnap.engine.store.layout import Layout

_HITS_PER_CALL = 50_000
# The candidates that HNSW and DiskANN keep. A server refuses fewer than the hits that are asked for.
_CANDIDATE_LISTS = ("ef", "search_list")


class FieldSearch(NamedTuple):
    milvus: Milvus
    collection: str
    layout: Layout
    field: str
    metric: str
    params: Mapping[str, Any]
    scope_filter: str
    # Vectors or texts.
    queries: Sequence[Any]

    @property
    def most_hits(self) -> int:
        return self.milvus.limits.hits

    def can_stop_at(self, key: str) -> bool:
        return bool(self.layout.key.up_to(key))

    def fetch(self, queries: Sequence[int], limit: int, last_key: str = "") -> list[list[Hit]]:
        filters = [self.scope_filter, self.layout.key.up_to(last_key) if last_key else ""]
        wanted = " and ".join(f"({each})" for each in filters if each)
        limits = self.milvus.limits
        results: list[list[Hit]] = []
        while len(results) < len(queries):
            hits = min(limit, limits.hits)
            batch = queries[len(results) : len(results) + max(1, min(limits.queries, _HITS_PER_CALL // hits))]
            try:
                results += self._send(batch, hits, wanted)
            except OverLimitError as error:
                if error.most >= (len(batch) if error.of_queries else hits):
                    raise
                if error.of_queries:
                    limits.queries = error.most
                else:
                    limits.hits = error.most
        return results

    def _send(self, queries: Sequence[int], limit: int, wanted: str) -> list[list[Hit]]:
        params = {
            name: max(value, limit) if name in _CANDIDATE_LISTS and isinstance(value, int) else value
            for name, value in self.params.items()
        }
        replies = self.milvus.call(
            "search",
            self.collection,
            [self.queries[query] for query in queries],
            anns_field=self.field,
            search_params={"metric_type": self.metric, "params": params},
            filter=wanted,
            limit=limit,
            output_fields=[self.layout.doc.column],
            consistency_level="Strong",
        )
        return [[self._hit(hit) for hit in hits] for _, hits in zip(queries, replies, strict=True)]

    def _hit(self, hit: Any) -> Hit:
        # Before 2.5.4 a server does not name the primary key, so only `id` works everywhere.
        key, distance, doc = str(hit.id), hit["distance"], self.layout.doc.text_in(hit["entity"])
        if not doc:
            raise InputError(f"{self.collection}: row {quoted(key)} has no document id. Check milvus.id-field.")
        if self.metric == "BM25":  # Lite gives these scores a minus sign, and a server does not.
            return Hit(key, doc, abs(distance))
        return Hit(key, doc, -distance if self.metric == "L2" else distance)
