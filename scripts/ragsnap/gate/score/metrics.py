"""Ranking metrics as trec_eval defines them, over distinct documents in recorded order.

To add a measure, write its function and name it in MEASURES. It receives the grades of the documents
down to the cutoff (None where unjudged), the positive grades of the case from high to low, and the cutoff.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from ragsnap.base.errors import InputError, suggestion

Ranked = Sequence[int | None]
Scores = tuple[float, ...]
_MEMO_SIZE = 50_000


def _relevant_ranks(ranked: Ranked) -> list[int]:
    return [rank for rank, grade in enumerate(ranked, 1) if grade and grade > 0]


def _discounted_gain(ranked: Ranked) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(ranked, 1) if grade and grade > 0)


def ndcg(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """Each grade divided by log2(rank + 1), summed, as a share of what the best order would get."""
    return _discounted_gain(ranked) / _discounted_gain(ideal[:cutoff])


def reciprocal_rank(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """One over the rank of the first relevant document."""
    ranks = _relevant_ranks(ranked)
    return 1 / ranks[0] if ranks else 0.0


def recall(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """The share of the relevant documents that were retrieved."""
    return len(_relevant_ranks(ranked)) / len(ideal)


def precision(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """The share of places that hold a relevant document. A place left empty counts against it."""
    return len(_relevant_ranks(ranked)) / (cutoff or len(ranked) or 1)


def average_precision(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """The precision at each relevant document, averaged over all of them, retrieved or not."""
    return sum(found / rank for found, rank in enumerate(_relevant_ranks(ranked), 1)) / len(ideal)


def success(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """One if any relevant document was retrieved."""
    return 1.0 if _relevant_ranks(ranked) else 0.0


def judged(ranked: Ranked, ideal: Sequence[int], cutoff: int | None) -> float:
    """The share of retrieved documents that have a label at all. Where it is low, the others understate."""
    return sum(grade is not None for grade in ranked) / (len(ranked) or 1)


Measure = Callable[[Ranked, Sequence[int], int | None], float]
MEASURES: dict[str, Measure] = {
    "nDCG": ndcg,
    "RR": reciprocal_rank,
    "R": recall,
    "P": precision,
    "AP": average_precision,
    "Success": success,
    "Judged": judged,
}
_OTHER_NAMES = {"mrr": "RR", "map": "AP", "recall": "R", "precision": "P", "hit": "Success", "hitrate": "Success"}


def _parse(name: str) -> tuple[Measure, int | None]:
    found = re.fullmatch(r"([A-Za-z]+)(?:@([1-9][0-9]{0,8}))?", name)
    if found and found[1] in MEASURES:
        return MEASURES[found[1]], int(found[2]) if found[2] else None
    stem = name.partition("@")[0]
    hint = "" if stem in MEASURES else suggestion(_OTHER_NAMES.get(stem.lower(), stem), MEASURES)
    raise InputError(
        f"`{name}` in eval.metrics or gate.metric is not a metric.{hint} "
        f"Use one of {', '.join(MEASURES)}, with a cutoff of 1 or more, as in nDCG@10."
    )


class Scorer:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(dict.fromkeys(names))
        self._measures = [_parse(name) for name in self.names]
        # Most cases share one of a few patterns of grades.
        self._memo: dict[tuple[tuple[int | None, ...], tuple[int, ...]], Scores | None] = {}

    def score(self, docs: Sequence[str], grades: Mapping[str, int]) -> Scores | None:
        """One value for each name, or None for a case with no relevant document."""
        pattern = (tuple(map(grades.get, docs)), tuple(grades.values()))
        try:
            return self._memo[pattern]
        except KeyError:
            ranked, ideal = pattern[0], sorted((grade for grade in pattern[1] if grade > 0), reverse=True)
            scores = tuple([measure(ranked[:cut], ideal, cut) for measure, cut in self._measures]) if ideal else None
            if len(self._memo) < _MEMO_SIZE:
                self._memo[pattern] = scores
            return scores

    def means(self, rows: Iterable[Scores | None]) -> dict[str, float]:
        columns = zip(*filter(None, rows), strict=True)
        return {name: math.fsum(column) / len(column) for name, column in zip(self.names, columns, strict=False)}
