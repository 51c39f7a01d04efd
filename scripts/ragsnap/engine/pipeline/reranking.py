"""Puts the first blocks in the order that a reranker gives them."""

from collections.abc import Iterable, Sequence

import numpy as np

from ragsnap.engine.models.reranking import Reranker
from ragsnap.engine.pipeline.fusion import best_first
from ragsnap.engine.pipeline.legs import Index
from ragsnap.engine.store.hits import Hit


class BlockScores:
    """What one reranker makes of one index's blocks. Each pair of a query and a block is asked for once."""

    def __init__(self, reranker: Reranker, index: Index) -> None:
        self._reranker, self._index, self.resolved = reranker, index, reranker.resolved
        self._known: dict[tuple[str, str], float] = {}

    def learn(self, asked: Iterable[tuple[str, Sequence[Hit]]]) -> None:
        """Takes all queries with their hits at once, so that one request can hold all the blocks of a query."""
        keys_of: dict[str, dict[str, None]] = {}
        for query, hits in asked:
            keys_of.setdefault(query, {}).update((hit.key, None) for hit in hits)
        if new := [(query, key) for query, keys in keys_of.items() for key in keys if (query, key) not in self._known]:
            rows = self._index.rows(key for _, key in new)
            texts = [(query.encode(errors="replace").decode(), rows[key].text) for query, key in new]
            self._known.update(zip(new, self._reranker.score(texts), strict=True))

    def of(self, query: str, hits: Sequence[Hit]) -> list[float]:
        return [self._known[query, hit.key] for hit in hits]


def rerank(hits: Sequence[Hit], scores: Sequence[float], weight: float, tie: float) -> list[Hit]:
    """`scores` are the reranker's. Where they tie, the earlier stage's order stands.

    Under a `weight` below 1, both stages' scores are scaled to 0-1 over these hits, and mixed.
    """
    if not hits:
        return []
    if weight < 1:
        (later, later_noise), (earlier, earlier_noise) = _scaled(scores, tie), _scaled([hit.score for hit in hits], tie)
        scores = [weight * new + (1 - weight) * old for new, old in zip(later, earlier, strict=True)]
        noise = weight * later_noise + (1 - weight) * earlier_noise
    else:
        noise = _noise(scores, tie)
    [places], [ordered] = best_first(np.array([scores], float), noise)
    return [hits[place]._replace(score=score) for place, score in zip(places.tolist(), ordered.tolist(), strict=True)]


def _noise(scores: Sequence[float], tie: float) -> float:
    """It grows with the size of the scores, which may be logits near 10 or probabilities near 0.0001."""
    return tie * max(map(abs, scores))


def _scaled(scores: Sequence[float], tie: float) -> tuple[list[float], float]:
    """The scores from 0 to 1, and their noise on that scale. A span of mere noise is no span."""
    low, span, noise = min(scores), max(scores) - min(scores), _noise(scores, tie)
    if span <= noise:
        return [1.0] * len(scores), 0.0
    return [(score - low) / span for score in scores], noise / span
