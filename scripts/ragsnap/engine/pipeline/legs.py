"""Searches both legs of a collection, in batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ragsnap.base.text import printable
from ragsnap.engine.batching import batched
from ragsnap.engine.models.embedding import Embedder
from ragsnap.engine.models.protocol import Vector
from ragsnap.engine.pipeline.fusion import Legs, OrderedLegs
from ragsnap.engine.pipeline.tracing import Inventory
from ragsnap.engine.progress import progress
from ragsnap.engine.store.collection import Collection
from ragsnap.engine.store.layout import Row
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import Parts

_QUERIES_AT_ONCE = 500
# Changes a query's vector before it is searched.
Alteration = Callable[[Vector], Vector]


class Origin(NamedTuple):
    """What is known of how a collection came about."""

    # What the lock records of it.
    resolved: Parts
    # Whether the model cannot read its language.
    unreadable: bool = False
    # Takes an id that it lacks, and says why that file gave no document.
    why_passed_over: Callable[[str], str] = lambda doc_id: ""


@dataclass
class Fetched:
    """The legs of some queries, each with at least `depth` hits."""

    depth: int
    with_bm25: bool
    # As Milvus gave them.
    legs: list[Legs]

    @cached_property
    def ordered(self) -> OrderedLegs:
        return OrderedLegs(self.legs)


class Index:
    """A collection, and the model that reads queries for it."""

    def __init__(self, collection: Collection, embedder: Embedder, origin: Origin, keeps_legs: bool) -> None:
        self.collection, self._embedder, self._keeps_legs = collection, embedder, keeps_legs
        self.resolved, self.unreadable = origin.resolved | {"model": embedder.model.resolved}, origin.unreadable
        self.inventory = Inventory(collection, origin.why_passed_over)
        self._kept: dict[tuple[tuple[str, str], ...], Fetched] = {}
        self._rows: dict[str, Row] = {}

    def fetch(
        self, cases: Sequence[Case], run_scope: str, depth: int, with_bm25: bool, alter: Alteration | None = None
    ) -> Fetched:
        """Legs that were kept may be deeper than asked for, and may have BM25 unasked."""
        asked = tuple((case.query, case.scope or run_scope) for case in cases)
        kept = self._kept.get(asked)
        if kept and alter is None and kept.depth >= depth and kept.with_bm25 >= with_bm25:
            return kept
        self._check_scopes(cases, run_scope)
        fetched = Fetched(depth, with_bm25, self._search(asked, depth, with_bm25, alter))
        if self._keeps_legs and alter is None:
            self._kept[asked] = fetched
        return fetched

    def rows(self, keys: Iterable[str]) -> Mapping[str, Row]:
        """At least those rows. Each is read once."""
        if new := sorted({key for key in keys if key not in self._rows}):
            self._rows |= self.collection.rows_by_key(new)
        return self._rows

    def _check_scopes(self, cases: Sequence[Case], run_scope: str) -> None:
        askers = {run_scope: "KB_SCOPE"}
        for case in cases:
            askers.setdefault(case.scope, f"Case {printable(case.case_id)}")
        for scope, asker in askers.items():
            if scope:
                self.collection.check_scope(scope, asker)

    def _search(
        self, asked: Sequence[tuple[str, str]], depth: int, with_bm25: bool, alter: Alteration | None
    ) -> list[Legs]:
        by_scope: dict[str, list[int]] = {}
        for place, (_, scope) in enumerate(asked):
            by_scope.setdefault(scope, []).append(place)
        queries = [query.encode(errors="replace").decode() for query, _ in asked]
        vectors = self._embedder.embed_queries(queries)
        if alter:
            vectors = [alter(vector) for vector in vectors]
        legs: dict[int, Legs] = {}
        with progress("Searching", len(asked), "queries") as bar:
            for scope, places in by_scope.items():
                for batch in batched(places, _QUERIES_AT_ONCE):
                    dense = self.collection.dense([vectors[place] for place in batch], scope, depth)
                    bm25 = self.collection.bm25([queries[place] for place in batch], scope, depth) if with_bm25 else []
                    for at, place in enumerate(batch):
                        legs[place] = Legs(dense[at], bm25[at] if with_bm25 else None)
                    bar.update(len(batch))
        return [legs[place] for place in range(len(asked))]
