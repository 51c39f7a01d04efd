"""Fetches enough of a search that its first hits are the same on every Milvus.

Milvus cuts a tie at the limit as it pleases, and here a tie goes by key. So a short tie is fetched whole. Of a long
one, such as a word that every record has once, only the earliest keys are fetched, through a filter on the key.
"""

from collections.abc import Sequence
from typing import Protocol

from ragsnap.engine.store.hits import NEARBY_TIES, TIE, Hit, ends_in_tie, order_hits

_SPARE_HITS = 2
_WIDEST_TIE = max(NEARBY_TIES)


class Search(Protocol):
    """Some queries on one field."""

    @property
    def most_hits(self) -> int:
        """The highest limit that the server takes, as far as is known so far."""

    def can_stop_at(self, key: str) -> bool: ...

    def fetch(self, queries: Sequence[int], limit: int, last_key: str = "") -> list[list[Hit]]:
        """The best hits of the queries with those numbers, among the rows up to `last_key` if there is one."""


def first_hits(search: Search, count: int, depth: int) -> list[list[Hit]]:
    """For each of `count` queries, hits among which are its first `depth`, at any width of tie."""
    return _Fetcher(search, depth).run(count)


class _Fetcher:
    def __init__(self, search: Search, depth: int) -> None:
        self._search, self._depth = search, depth
        self._hits: dict[int, list[Hit]] = {}

    def run(self, count: int) -> list[list[Hit]]:
        pending, limit = list(range(count)), self._depth + _SPARE_HITS
        while pending:
            self._hits.update(zip(pending, self._search.fetch(pending, limit), strict=True))
            cut = [query for query in pending if self._is_cut(self._hits[query], self._hits[query], limit)]
            long = {query for query in cut if self._is_long(self._hits[query])}
            self._narrow_together(sorted(long))
            pending = [query for query in cut if query not in long and limit < self._search.most_hits]
            limit *= 2
        return [self._hits[query] for query in range(count)]

    def _is_cut(self, known: list[Hit], fetched: list[Hit], limit: int) -> bool:
        """Whether that fetch may have left out a hit that ties its way into the first places."""
        is_full = len(fetched) >= min(limit, self._search.most_hits)
        return is_full and len(known) > self._depth and ends_in_tie(known, self._depth)

    def _is_long(self, hits: list[Hit]) -> bool:
        return ends_in_tie(hits, len(hits) // 2) and all(self._search.can_stop_at(hit.key) for hit in hits)

    def _narrow_together(self, queries: list[int]) -> None:
        """Queries that meet the same tie need the same keys. One finds how far those reach, and the rest try that."""
        groups: dict[str, list[int]] = {}
        for query in queries:
            ordered = order_hits(self._hits[query], _WIDEST_TIE)
            groups.setdefault(min(hit.key for hit in ordered if hit.score == ordered[-1].score), []).append(query)
        limit = 2 * (self._depth + _SPARE_HITS)
        for first, *others in groups.values():
            reach = self._narrow(first, limit)
            for query, fetched in zip(others, self._search.fetch(others, limit, reach), strict=True):
                if not self._add(query, fetched, limit) or self._last_key(query, self._depth) > reach:
                    self._narrow(query, limit)

    def _narrow(self, query: int, limit: int) -> str:
        """No key after those in the first places can get in, and each fetch brings earlier ones. Gives the last."""
        places = self._depth + _SPARE_HITS
        while True:
            reach = self._last_key(query, places)
            if self._add(query, self._search.fetch([query], limit, reach)[0], limit):
                return self._last_key(query, places)
            if self._last_key(query, places) == reach:
                if limit >= self._search.most_hits:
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
        """The latest key from the last place that counts to that place, at any width of tie."""
        orders = (order_hits(self._hits[query], width) for width in (TIE, *NEARBY_TIES))
        return max(hit.key for ordered in orders for hit in ordered[self._depth - 1 : places])
