"""Chooses the similarity floor that silences most off-topic cases, and no other case."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ragsnap.engine.store.hits import order_hits
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.settings.declarations import RetrievalSettings

if TYPE_CHECKING:
    from ragsnap.engine.pipeline.retrieval import Pipeline

FLOOR = "retrieval.min-similarity"
# A floor this close to a similarity could fall on its other side on another machine.
_LEAST_GAP = 1e-3


class Level(NamedTuple):
    """The highest floor under which a case keeps its answer."""

    case: Case
    similarity: float
    fold: int


class Silenced(NamedTuple):
    """How many cases a floor leaves without their answer."""

    off_topic: int
    others: int


class Floor(NamedTuple):
    current: float | None
    # None where no floor silences an off-topic case and spares all others.
    value: float | None
    off_topic_cases: int
    now: Silenced
    chosen: Silenced
    # With each case under the floor that the other folds chose.
    held_out: Silenced
    # The case that keeps the floor from being higher.
    lowest: Level

    @property
    def is_gain(self) -> bool:
        return self.chosen.off_topic - self.chosen.others > self.now.off_topic - self.now.others


def choose_floor(
    pipeline: "Pipeline", settings: RetrievalSettings, cases: Sequence[Case], folds: Sequence[int]
) -> Floor | None:
    if all(case.expect_found for case in cases) or pipeline.index.collection.layout.metric == "L2":
        return None
    levels = []
    for case, legs, fold in zip(cases, pipeline.fetch(cases), folds, strict=True):
        if first := order_hits(legs.dense)[: settings.top_k]:
            # A dense search holds each block to the floor, so the relevant ones must clear it too.
            needed = [hit for hit in first if settings.mode == "dense" and hit.doc in case.relevant]
            levels.append(Level(case, min(hit.score for hit in (first[0], *needed)), fold))
    value, current = _best(levels), settings.min_similarity
    by_fold = {fold: _best([each for each in levels if each.fold != fold]) for fold in set(folds)}
    return Floor(
        current,
        value,
        sum(not each.case.expect_found for each in levels),
        now=_silenced(levels, [current] * len(levels)),
        chosen=_silenced(levels, [value] * len(levels)),
        held_out=_silenced(levels, [by_fold[each.fold] for each in levels]),
        lowest=min((each for each in levels if each.case.expect_found), key=lambda each: each.similarity),
    )


def _best(levels: Sequence[Level]) -> float | None:
    """The middle of the gap below the lowest case that must be answered, in as few digits as will do."""
    high = min((each.similarity for each in levels if each.case.expect_found), default=-math.inf)
    below = [each.similarity for each in levels if each.similarity < high - _LEAST_GAP]
    if not below:
        return None
    middle, gap = (max(below) + high) / 2, high - max(below)
    return next(value for digits in range(2, 6) if abs((value := round(middle, digits)) - middle) <= gap / 4)


def _silenced(levels: Sequence[Level], floors: Sequence[float | None]) -> Silenced:
    pairs = zip(levels, floors, strict=True)
    under = [each.case for each, floor in pairs if floor is not None and each.similarity < floor]
    return Silenced(sum(not case.expect_found for case in under), sum(case.expect_found for case in under))
