"""Fetches enough of a search that its first hits are the same on every Milvus.

Milvus cuts a tie at the limit as it pleases, and here a tie goes by key. So a short tie is fetched whole. Of a long
one, such as a word that every record has once, only the earliest keys are fetched, through a filter on the key.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ragsnap.engine.store.connection import Limits
from ragsnap.engine.store.hits import NEARBY_TIES, TIE, Hit, ends_in_tie, order_hits
from ragsnap.engine.store.layout import Field

_SPARE_HITS = 2
_WIDEST_TIE = max(NEARBY_TIES)
# Takes queries, a limit and a key. Gives each query's best hits among the rows up to that key, or among all for "".
Fetch = Callable[[Sequence[Any], int, str], list[list[Hit]]]


class TieFetcher:
    def __init__(self, fetch: Fetch, queries: Sequence[Any], depth: int, limits: Limits, key: Field) -> None:
        self._send, self._queries, self._depth, self._limits, self._key = fetch, queries, depth, limits, key
        # By the query's number.
        self._hits: dict[int, list[Hit]] = {}

    def _fetch(self, queries: list[int], limit: int, last_key: str = "") -> list[list[Hit]]:
        return self._send([self._queries[query] for query in queries], limit, last_key)

    def first_hits(self, extra: int = 0) -> list[list[Hit]]:
        """For each query, hits among which are its first `depth`, at any width of tie.

        `extra` hits make it rarer that a query has to be sent again.
        """
        pending, limit = list(range(len(self._queries))), self._depth + _SPARE_HITS + extra
        while pending:
            self._hits.update(zip(pending, self._fetch(pending, limit), strict=True))
            cut = [query for query in pending if self._is_cut(self._hits[query], self._hits[query], limit)]
            long = {query for query in cut if self._is_long(self._hits[query])}
            self._narrow_together(sorted(long))
            pending = [query for query in cut if query not in long and limit < self._limits.hits]
            limit *= 2
        return list(self._hits.values())

    def _is_cut(self, known: list[Hit], fetched: list[Hit], limit: int) -> bool:
        """Whether that fetch may have left out a hit that ties its way into the first places."""
        is_full = len(fetched) >= min(limit, self._limits.hits)
        return is_full and len(known) > self._depth and ends_in_tie(known, self._depth)

    def _is_long(self, hits: list[Hit]) -> bool:
        return ends_in_tie(hits, len(hits) // 2) and all(self._key.up_to(hit.key) for hit in hits)

    def _narrow_together(self, queries: list[int]) -> None:
        """Queries that meet the same tie need the same keys. One finds how far those reach, and the rest try that."""
        groups: dict[str, list[int]] = {}
        for query in queries:
            ordered = order_hits(self._hits[query], _WIDEST_TIE)
            groups.setdefault(min(hit.key for hit in ordered if hit.score == ordered[-1].score), []).append(query)
        limit = 2 * (self._depth + _SPARE_HITS)
        for first, *others in groups.values():
            reach = self._narrow(first, limit)
            for query, fetched in zip(others, self._fetch(others, limit, reach), strict=True):
                if not self._add(query, fetched, limit) or self._last_key(query, self._depth) > reach:
                    self._narrow(query, limit)

    def _narrow(self, query: int, limit: int) -> str:
        """Fetches again, up to the highest key that still ranks, until no lower key is missing. Gives that key."""
        places = self._depth + _SPARE_HITS
        while True:
            reach = self._last_key(query, places)
            if self._add(query, self._fetch([query], limit, reach)[0], limit):
                return self._last_key(query, places)
            if self._last_key(query, places) == reach:
                if limit >= self._limits.hits:
                    return reach
                limit *= 2

    def _add(self, query: int, fetched: list[Hit], limit: int) -> bool:
        """Keeps the fetched hits that reach the tie. Tells whether the fetch had all of those."""
        known = list(({hit.key: hit for hit in fetched} | {hit.key: hit for hit in self._hits[query]}).values())
        ordered = order_hits(known, _WIDEST_TIE)
        reaching = {hit.key for hit in ordered if hit.score >= ordered[self._depth - 1].score}
        self._hits[query] = [hit for hit in known if hit.key in reaching]
        return not self._is_cut(known, fetched, limit)

    def _last_key(self, query: int, places: int) -> str:
        """The highest key among the hits ranked from `depth` to `places`, at any width of tie."""
        orders = (order_hits(self._hits[query], width) for width in (TIE, *NEARBY_TIES))
        return max(hit.key for ordered in orders for hit in ordered[self._depth - 1 : places])
