"""Fuses the legs, the same way on every machine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ragsnap.engine.store.hits import TIE, Hit, order_hits
from ragsnap.suite.settings.declarations import Settings

Places = NDArray[np.intp]
Scores = NDArray[np.float64]
# Below every fused score.
_NO_HIT = -1.0
# Reciprocal ranks carry no noise, so only exact ties count there.
_EXACT_TIE = 1e-12


class Legs(NamedTuple):
    dense: list[Hit]
    bm25: list[Hit] | None

    def ordered(self, tie: float = TIE) -> "Legs":
        """Each leg best first."""
        return Legs(order_hits(self.dense, tie), None if self.bm25 is None else order_hits(self.bm25, tie))

    def down_to(self, depth: int) -> "Legs":
        return Legs(self.dense[:depth], None if self.bm25 is None else self.bm25[:depth])


class Fusion(NamedTuple):
    # "rrf", "weighted", or "dense" for the dense leg alone.
    kind: str
    depth: int
    rrf_k: int
    dense_weight: float
    floor: float | None

    def by_bm25_alone(self) -> "Fusion":
        """For a model that cannot read the corpus. Its similarities mean nothing, so no floor holds."""
        return self._replace(kind="weighted", dense_weight=0.0, floor=None)


def fusion_of(settings: Settings) -> Fusion:
    retrieval = settings.retrieval
    return Fusion(
        "dense" if retrieval.mode == "dense" else retrieval.fusion,
        max(retrieval.depth, retrieval.top_k),
        retrieval.rrf_k,
        retrieval.dense_weight,
        retrieval.min_similarity,
    )


class OrderedLegs:
    """The legs of many queries, each best first. They are fused all at once, since `tune` does so dozens of times."""

    def __init__(self, legs: Sequence[Legs], tie: float = TIE) -> None:
        self.legs, self.tie = [each.ordered(tie) for each in legs], tie
        # By depth. Fusions of one depth gather the same blocks, and only weigh them otherwise.
        self._pools: dict[int, _Pool] = {}

    def fused(self, fusion: Fusion, dense_depth: int) -> list[Iterator[Hit]]:
        """Each query's hits, made only as they are read. `dense_depth` is for the dense leg alone.

        In a hybrid search the floor only tells whether the query is off-topic. Holding each block to it would lose
        what BM25 alone can find, such as an error code.
        """
        floor = fusion.floor
        if fusion.kind == "dense":
            return [_above(floor, legs.dense[:dense_depth]) for legs in self.legs]
        if fusion.depth not in self._pools:
            self._pools[fusion.depth] = _Pool([legs.down_to(fusion.depth) for legs in self.legs])
        fused = self._pools[fusion.depth].fused(fusion, _EXACT_TIE if fusion.kind == "rrf" else self.tie)
        if floor is None:
            return fused
        is_on_topic = (bool(legs.dense) and legs.dense[0].score >= floor for legs in self.legs)
        return [hits if is_kept else iter(()) for hits, is_kept in zip(fused, is_on_topic, strict=True)]


def _above(floor: float | None, hits: list[Hit]) -> Iterator[Hit]:
    return (hit for hit in hits if floor is None or hit.score >= floor)


class _Pool:
    """A row for each query, and in it a column for each block that either leg has, in key order."""

    def __init__(self, legs: Sequence[Legs]) -> None:
        self._blocks = [sorted({hit.key: hit.doc for hit in dense + (bm25 or [])}.items()) for dense, bm25 in legs]
        shape = (len(legs), max(map(len, self._blocks), default=0) or 1)
        self._dense, self._bm25 = _Leg(shape), _Leg(shape)
        for row, (blocks, (dense, bm25)) in enumerate(zip(self._blocks, legs, strict=True)):
            columns = {key: column for column, (key, _) in enumerate(blocks)}
            self._dense.fill(row, dense, columns)
            self._bm25.fill(row, bm25 or [], columns)

    def fused(self, fusion: Fusion, tie: float) -> list[Iterator[Hit]]:
        dense, bm25 = self._dense, self._bm25
        if fusion.kind == "rrf":
            totals = dense.reciprocal_ranks(fusion.rrf_k) + bm25.reciprocal_ranks(fusion.rrf_k)
            is_hit = dense.has | bm25.has
        else:
            weight = fusion.dense_weight
            totals = dense.scaled(weight) + bm25.scaled(1 - weight)
            # A leg with no weight brings in no hit at all.
            is_hit = (dense.has & (weight > 0)) | (bm25.has & (weight < 1))
        columns, scores = best_first(np.where(is_hit, totals, _NO_HIT), tie)
        return [self._hits(row, columns[row, :count], scores[row]) for row, count in enumerate(is_hit.sum(1).tolist())]

    def _hits(self, row: int, columns: Places, scores: Scores) -> Iterator[Hit]:
        blocks = self._blocks[row]
        for place, column in enumerate(columns.tolist()):
            key, doc = blocks[column]
            yield Hit(key, doc, scores.item(place))


class _Leg:
    """One leg, laid out as its pool is."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.has = np.zeros(shape, np.bool_)
        self._ranks, self._above_last, self._spans = np.zeros(shape), np.zeros(shape), np.ones((shape[0], 1))

    def fill(self, row: int, hits: list[Hit], columns: Mapping[str, int]) -> None:
        if not hits:
            return
        places = np.array([columns[hit.key] for hit in hits])
        above_last = np.array([hit.score for hit in hits]) - hits[-1].score
        self.has[row, places], self._ranks[row, places] = True, np.arange(1, len(hits) + 1)
        # Hits that all score alike all count as first.
        self._above_last[row, places], self._spans[row] = (above_last, above_last[0]) if above_last[0] else (1, 1)

    def reciprocal_ranks(self, constant: int) -> Scores:
        return self.has / (constant + self._ranks)

    def scaled(self, weight: float) -> Scores:
        """From `weight` for the first hit down to 0 for the last."""
        return weight * self._above_last / self._spans


def best_first(scores: Scores, tie: float) -> tuple[Places, Scores]:
    """Each row's columns, best first, and their scores. A run of ties takes one score and goes in column order."""
    width = scores.shape[1]
    columns = np.argsort(-scores)
    ordered = np.take_along_axis(scores, columns, 1)
    starts_run = np.ones(scores.shape, np.bool_)
    starts_run[:, 1:] = ordered[:, :-1] - ordered[:, 1:] > tie
    run_starts = np.maximum.accumulate(starts_run * np.arange(width), axis=1)
    return np.sort(run_starts * width + columns) % width, np.take_along_axis(ordered, run_starts, 1)
