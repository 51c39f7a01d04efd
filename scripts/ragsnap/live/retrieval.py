"""Runs the golden queries against a Milvus collection."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ragsnap.core.blocks import lookup_result
from ragsnap.core.cases import Case
from ragsnap.core.lock import Inputs
from ragsnap.core.settings import KB_SCOPE, Settings
from ragsnap.core.suite import Suite
from ragsnap.core.text import printable
from ragsnap.live.batching import batched
from ragsnap.live.collection import Collection, Row
from ragsnap.live.connection import Milvus, connect
from ragsnap.live.embedding import Embedder, open_embedder
from ragsnap.live.fields import OWN_LAYOUT, foreign_layout
from ragsnap.live.fusion import NEARBY_TIES, TIE, Hit, Legs, fuse, fusion_of, settle
from ragsnap.live.lookup import Lookup, scope_of
from ragsnap.live.progress import progress
from ragsnap.live.seeding import Seeder
from ragsnap.live.tracing import Tracer

_CASES_AT_ONCE = 1000


class _Ranking(NamedTuple):
    legs: Legs
    fused: list[Hit]


class Retriever:
    def __init__(self, settings: Settings, collection: Collection, embedder: Embedder, resolved: Inputs) -> None:
        self._settings, self._collection, self._embedder = settings, collection, embedder
        self.resolved = resolved | {"model": embedder.model.resolved}
        self._fusion, self._top_k = fusion_of(settings), settings["retrieval.top-k"]
        # The trace looks deeper than top-k, even where fusion does not.
        self.depth = max(self._fusion.depth, 2 * self._top_k)

    def fetch_legs(self, cases: Sequence[Case], depth: int, with_bm25: bool) -> list[Legs]:
        """Each leg as Milvus gave it. `settled` orders one and cuts it to depth."""
        by_scope: dict[str, list[int]] = {}
        for index, case in enumerate(cases):
            by_scope.setdefault(scope_of(case, self._settings), []).append(index)
        if run_scope := self._settings[KB_SCOPE]:
            self._collection.check_scope(run_scope, "KB_SCOPE")
        for scope, (first, *_) in by_scope.items():
            if scope and scope != run_scope:
                self._collection.check_scope(scope, f"Case {printable(cases[first].case_id)}")
        queries = [case.query.encode(errors="replace").decode() for case in cases]
        vectors = self._embedder.embed_queries(queries)
        legs: dict[int, Legs] = {}
        with progress("Searching", len(cases), "queries") as bar:
            for scope, indexes in by_scope.items():
                for batch in batched(indexes, 100):
                    dense = self._collection.dense([vectors[index] for index in batch], scope, depth)
                    bm25 = (
                        self._collection.bm25([queries[index] for index in batch], scope, depth) if with_bm25 else None
                    )
                    legs |= {index: Legs(dense[at], bm25[at] if bm25 else None) for at, index in enumerate(batch)}
                    bar.update(len(batch))
        return [legs[index] for index in range(len(cases))]

    def look_up(self, cases: Sequence[Case]) -> list[Lookup]:
        lookups = []
        for batch in batched(cases, _CASES_AT_ONCE):
            lookups += self.assemble(batch, self.fetch_legs(batch, self.depth, self._fusion.kind != "dense"))
        return lookups

    def assemble(self, cases: Sequence[Case], fetched: Sequence[Legs]) -> list[Lookup]:
        rankings = [self._rankings(legs) for legs in fetched]
        keys = {hit.key for variants in rankings for ranking in variants for hit in ranking.fused[: self._top_k]}
        rows = self._collection.rows_by_key(sorted(keys))
        tracer = Tracer(self._collection, cases, self.depth, self._fusion.floor)

        def lookup(case: Case, ranking: _Ranking) -> Lookup:
            top = ranking.fused[: self._top_k]
            result = lookup_result([self._block(hit, rows[hit.key]) for hit in top])
            scope = scope_of(case, self._settings)
            return Lookup(result, tracer.trace(case, scope, *ranking, [rows[hit.key] for hit in top]))

        return [
            lookup(case, main)._replace(equivalents=[lookup(case, other) for other in others])
            for case, (main, *others) in zip(cases, rankings, strict=True)
        ]

    def _rankings(self, fetched: Legs) -> list[_Ranking]:
        """The ranking, followed by those that score noise alone could have given instead."""
        rankings: list[_Ranking] = []
        for tie in (TIE, *NEARBY_TIES):
            legs = settled(fetched, self.depth, tie)
            if rankings and legs == rankings[0].legs and self._fusion.kind != "weighted":
                continue
            if (ranking := _Ranking(legs, fuse(legs, self._fusion, tie))) not in rankings:
                rankings.append(ranking)
        return rankings

    def _block(self, hit: Hit, row: Row) -> dict[str, Any]:
        label = self._collection.layout.metric.lower() if self._fusion.kind == "dense" else self._fusion.kind
        score = round(-hit.score if label == "l2" else hit.score, 6) + 0.0
        source: dict[str, Any] = {"docId": hit.doc, "evidenceKey": hit.key, "title": row.title}
        return source | {"content": row.text, "score": score, "scoreLabel": label}


def settled(fetched: Legs, depth: int, tie: float = TIE) -> Legs:
    return Legs(settle(fetched.dense, tie)[:depth], None if fetched.bm25 is None else settle(fetched.bm25, tie)[:depth])


@contextmanager
def open_retriever(suite: Suite) -> Iterator[Retriever]:
    with connect(suite) as milvus, open_embedder(suite) as embedder:
        yield _retriever(suite, milvus, embedder)


@contextmanager
def open_trial_retriever(suite: Suite) -> Iterator[Retriever]:
    """For settings on trial. If they need other chunks or vectors, these go into a collection of their own."""
    with connect(suite) as milvus, open_embedder(suite) as embedder:
        seeder = None if suite.settings["milvus.read-only"] else Seeder(suite, milvus, embedder)
        last = seeder.collection.seed() if seeder else None
        if seeder is None or (last and seeder.is_current(last)):
            yield _retriever(suite, milvus, embedder)
            return
        trial = Seeder(suite, milvus, embedder, suffix="__trial")
        trial.build(trial.implied_scope(last))
        try:
            trial.collection.load()
            yield Retriever(suite.settings, Collection(milvus, trial.collection.name, OWN_LAYOUT), embedder, {})
        finally:
            trial.collection.drop()


def _retriever(suite: Suite, milvus: Milvus, embedder: Embedder) -> Retriever:
    settings, name = suite.settings, suite.settings["milvus.collection"]
    if settings["milvus.read-only"]:
        layout = foreign_layout(settings, milvus)
        return Retriever(settings, Collection(milvus, name, layout), embedder, {"backend": {"metric": layout.metric}})
    seeder = Seeder(suite, milvus, embedder)
    seed = seeder.ensure_current()
    seeder.collection.load()
    return Retriever(settings, Collection(milvus, name, OWN_LAYOUT), embedder, seeder.resolved(seed))
