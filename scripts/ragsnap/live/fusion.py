"""Orders the hits of each leg and fuses them, the same way on every machine."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from ragsnap.core.settings import SEARCH_MODE, Settings

# Scores this close are a tie. CPUs and batch sizes move a float32 score by about 1e-7.
TIE = 4e-6
# A gap that lies at TIE here may lie on either side of it on another CPU. These widths show both outcomes.
NEARBY_TIES = (TIE / 2, TIE * 1.5)


class Hit(NamedTuple):
    key: str
    doc: str
    # Higher is better, whatever the metric.
    score: float


class Legs(NamedTuple):
    dense: list[Hit]
    bm25: list[Hit] | None


class Fusion(NamedTuple):
    # "rrf", "weighted", or "dense" for the dense leg alone.
    kind: str
    depth: int
    rrf_k: int
    dense_weight: float
    floor: float | None


def fusion_of(settings: Settings) -> Fusion:
    return Fusion(
        "dense" if settings[SEARCH_MODE] == "dense" else settings["retrieval.fusion"],
        max(settings["retrieval.depth"], settings["retrieval.top-k"]),
        settings["retrieval.rrf-k"],
        settings["retrieval.dense-weight"],
        settings["retrieval.min-similarity"],
    )


def settle(hits: Sequence[Hit], tie: float = TIE) -> list[Hit]:
    """Best first. Each run of tied hits takes one score and goes in key order."""
    ordered = sorted(hits, key=attrgetter("score"), reverse=True)
    scores = [hit.score for hit in ordered]
    start = 0
    for end in range(1, len(scores) + 1):
        if end == len(scores) or scores[end - 1] - scores[end] > tie * max(1.0, abs(scores[end])):
            if end - start > 1:
                ordered[start:end] = sorted(hit._replace(score=scores[start]) for hit in ordered[start:end])
            start = end
    return ordered


def ends_in_tie(hits: Sequence[Hit], depth: int) -> bool:
    """Whether a hit that was not fetched could tie its way into the first `depth`."""
    settled = settle(hits, max(NEARBY_TIES))
    return settled[depth - 1].score == settled[-1].score


def fuse(legs: Legs, fusion: Fusion, tie: float = TIE) -> list[Hit]:
    """Takes settled legs. In a hybrid search the floor only tells whether the query is off-topic.

    Holding each block to it would lose what BM25 alone can find, such as an error code.
    """
    above = legs.dense if fusion.floor is None else [hit for hit in legs.dense if hit.score >= fusion.floor]
    if fusion.kind == "dense" or (fusion.floor is not None and not above):
        return above
    totals: dict[tuple[str, str], float] = {}
    weighted = ((legs.dense, fusion.dense_weight), (legs.bm25 or [], 1 - fusion.dense_weight))
    for whole, weight in weighted:
        leg = whole[: fusion.depth]
        if fusion.kind == "rrf":
            shares = [1 / (fusion.rrf_k + rank) for rank in range(1, len(leg) + 1)]
        elif leg and weight:
            low, span = leg[-1].score, leg[0].score - leg[-1].score
            shares = [weight * (hit.score - low) / span if span else weight for hit in leg]
        else:
            continue
        for hit, share in zip(leg, shares, strict=True):
            totals[hit[:2]] = totals.get(hit[:2], 0.0) + share
    # Reciprocal ranks carry no noise, so only exact ties count there.
    return settle([Hit(*name, total) for name, total in totals.items()], 1e-12 if fusion.kind == "rrf" else tie)


def distinct_docs(hits: Sequence[Hit]) -> list[str]:
    return list(dict.fromkeys(hit.doc for hit in hits))
