"""Chooses the similarity floor that silences most off-topic cases, and no other case."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.engine.pipeline.retrieval import Pipeline
from ragsnap.engine.store.hits import Hit, order_hits
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.trials.comparison import Floor, Silenced

# A floor this close to a similarity could fall on its other side on another machine.
_LEAST_GAP = 1e-3


class Level(NamedTuple):
    """The highest floor under which a case keeps its answer."""

    case: Case
    similarity: float
    fold: int


def levels_of(pipeline: Pipeline, cases: Sequence[Case], folds: Sequence[int], top_k: int) -> list[Level]:
    def similarity(case: Case, dense: list[Hit]) -> float:
        first = order_hits(dense)[:top_k]
        if pipeline.fusion.kind != "dense":
            return first[0].score
        # A dense search holds each block to the floor, so the relevant ones must clear it too.
        return min([first[0].score, *(hit.score for hit in first if hit.doc in case.relevant)])

    fetched = zip(cases, pipeline.fetch(cases), folds, strict=True)
    return [Level(case, similarity(case, legs.dense), fold) for case, legs, fold in fetched if legs.dense]


def choose_floor(levels: Sequence[Level], current: float | None) -> Floor:
    value = _best(levels)
    by_fold = {fold: _best([each for each in levels if each.fold != fold]) for fold in {each.fold for each in levels}}
    lowest = min((each for each in levels if each.case.expect_found), key=lambda each: each.similarity)
    return Floor(
        current,
        value,
        sum(not each.case.expect_found for each in levels),
        now=_silenced(levels, [current] * len(levels)),
        chosen=_silenced(levels, [value] * len(levels)),
        held_out=_silenced(levels, [by_fold[each.fold] for each in levels]),
        lowest_case=lowest.case.case_id,
        lowest_similarity=lowest.similarity,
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
