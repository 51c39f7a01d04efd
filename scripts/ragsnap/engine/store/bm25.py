"""BM25 as the inner product of two sparse vectors, which every Milvus scores alike.

A chunk's vector says how much each of its terms counts in it, and a query's says how rare each term is. So an edit
changes only the rows of its own document, as long as the rounded average length stays.
"""

import math
import zlib
from collections import Counter
from collections.abc import Mapping

import numpy as np

from ragsnap.engine.documents.terms import Analyzer, Terms

SparseVector = dict[int, float]
K1, B = 1.5, 0.75
# The average length is rounded to steps of 4%. Finer steps would have every row weighed again more often.
_STEPS_PER_DOUBLING = 16
# Milvus refuses an empty vector. No term has this dimension.
NO_TERMS: SparseVector = {0: 1.0}


class Bm25:
    def __init__(
        self, analyzer: Analyzer, chunks: int = 0, length: int = 0, holders: Mapping[str, int] | None = None
    ) -> None:
        """`length` is that of all chunks together, in terms. `holders` says how many chunks have each term."""
        self._terms = Terms(analyzer)
        self.chunks, self.length, self.holders = chunks, length, Counter(holders)

    def add(self, text: str) -> None:
        terms = self._terms.of(text).split()
        self.chunks += 1
        self.length += len(terms)
        self.holders.update(set(terms))

    def remove(self, text: str) -> None:
        terms = self._terms.of(text).split()
        self.chunks -= 1
        self.length -= len(terms)
        self.holders.subtract(set(terms))

    @property
    def average_length(self) -> float:
        doublings = math.log2(max(self.length / self.chunks, 1))
        return math.exp2(round(doublings * _STEPS_PER_DOUBLING) / _STEPS_PER_DOUBLING)

    def of_chunk(self, text: str) -> SparseVector:
        counts = Counter(self._terms.of(text).split())
        damping = K1 * (1 - B + B * counts.total() / self.average_length)
        # Newer servers keep weights in 16 bits, so every Milvus is given no more than that.
        weights = {count: float(np.float16(count * (K1 + 1) / (count + damping))) for count in set(counts.values())}
        return {_dimension(term): weights[count] for term, count in counts.items()} or NO_TERMS

    def of_query(self, query: str) -> SparseVector:
        """Empty if no chunk has any of its terms."""
        counts = Counter(self._terms.of(query).split())
        return {_dimension(term): count * self._idf(term) for term, count in counts.items() if self.holders[term]}

    def _idf(self, term: str) -> float:
        holders = self.holders[term]
        return math.log(1 + (self.chunks - holders + 0.5) / (holders + 0.5))


def _dimension(term: str) -> int:
    """From 1 to 2**32 - 2, the highest that Milvus takes."""
    return zlib.crc32(term.encode()) % 0xFFFF_FFFE + 1
