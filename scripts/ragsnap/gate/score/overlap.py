"""Cases with no labels cannot pass or fail. They can only change."""

from collections.abc import Sequence

TOP = 10
# The chance that a reader goes on to the next document. At 0.9 the first ten ranks carry 86% of the weight.
_PERSISTENCE = 0.9


def rank_biased_overlap(first: Sequence[str], second: Sequence[str]) -> float:
    """The share of documents that two rankings have in common down to each rank, weighted towards the top.

    It is 1 for the same ranking and 0 for two with nothing in common. This is the extrapolated form of Webber, Moffat
    and Zobel (2010), where a place that the shorter ranking leaves empty agrees with nothing.
    """
    depth = max(len(first), len(second))
    if not depth:
        return 1.0
    agreements = [len(set(first[:rank]) & set(second[:rank])) / rank for rank in range(1, depth + 1)]
    seen = sum((1 - _PERSISTENCE) * _PERSISTENCE**at * agreement for at, agreement in enumerate(agreements))
    return seen + agreements[-1] * _PERSISTENCE**depth
