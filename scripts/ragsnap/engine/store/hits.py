"""The hits of one search, in the same order on every machine."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

# Scores this close are a tie. CPUs and batch sizes move a float32 score by about 1e-7.
TIE = 4e-6
# A gap that lies at TIE here may lie on either side of it on another CPU. These widths show both outcomes.
NEARBY_TIES = (TIE / 2, TIE * 1.5)


class Hit(NamedTuple):
    key: str
    doc: str
    # Higher is better, whatever the metric.
    score: float


def order_hits(hits: Sequence[Hit], tie: float = TIE) -> list[Hit]:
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
    ordered = order_hits(hits, max(NEARBY_TIES))
    return ordered[depth - 1].score == ordered[-1].score


def distinct_docs(hits: Sequence[Hit]) -> list[str]:
    return list(dict.fromkeys(hit.doc for hit in hits))
