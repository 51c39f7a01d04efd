"""Cases with no labels cannot pass or fail. They can only change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.score.evaluation import Result
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.golden import Case

TOP = 10
# The chance that a reader goes on to the next document. At 0.9 the first ten ranks carry 86% of the weight.
_PERSISTENCE = 0.9


class Changed(NamedTuple):
    case: Case
    before: list[str]
    after: list[str]
    overlap: float

    @property
    def case_id(self) -> str:
        return self.case.case_id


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


def comparable(results: Sequence[Result], before: Mapping[str, BaselineCase]) -> list[tuple[BaselineCase, Result]]:
    pairs = ((before.get(result.case.case_id), result) for result in results)
    return [(old, new) for old, new in pairs if old and old.case.asks_the_same_as(new.case)]


def changed_cases(results: Sequence[Result], before: Mapping[str, BaselineCase]) -> list[Changed]:
    """Those whose top documents changed, most changed first."""
    changed = []
    for old, new in comparable(results, before):
        if (was := old.docs[:TOP]) != (now := new.docs[:TOP]):
            changed.append(Changed(new.case, was, now, rank_biased_overlap(was, now)))
    return sorted(changed, key=lambda each: (round(each.overlap, 9), each.case_id))
