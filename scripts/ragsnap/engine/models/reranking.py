"""How well each text answers its query, as a cross-encoder scores it, through the cache."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.engine.models.cache import Cache, Numbers
from ragsnap.engine.models.model_files import ModelSource
from ragsnap.engine.models.protocol import Pair, RerankModel
from ragsnap.engine.progress import progress
from ragsnap.suite.suite import Suite


class Reranker:
    def __init__(self, scorer: RerankModel, cache: Cache) -> None:
        self._scorer, self._cache = scorer, cache
        self.resolved = scorer.resolved

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        """Higher is better. The scale is the model's own: some give logits, and others 0 to 1."""
        keys = [json.dumps(pair) for pair in pairs]
        scores = self._cache.get(keys)
        if missing := {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in scores}:
            scores |= self._cache.keep(self._scored(missing))
        return [scores[key].item() for key in keys]

    def _scored(self, pairs: dict[str, Pair]) -> Iterator[tuple[str, Numbers]]:
        with progress("Reranking", len(pairs), "blocks") as bar:
            for key, score in zip(pairs, self._scorer.score(list(pairs.values())), strict=True):
                if not math.isfinite(score):
                    raise InputError("rerank.model gave a score that is not a number. Check the model.")
                bar.update()
                yield key, np.array(score)


@contextmanager
def open_reranker(suite: Suite) -> Iterator[Reranker]:
    """The model is loaded, or the service called, only for a pair that the cache lacks."""
    with closing(_scorer(suite)) as scorer, closing(Cache("score", scorer.identity)) as cache:
        yield Reranker(scorer, cache)


def _scorer(suite: Suite) -> RerankModel:
    settings = suite.settings.rerank
    if settings.provider == "onnx":
        from ragsnap.engine.models.onnx_models import OnnxScorer

        return OnnxScorer(settings, ModelSource(suite, "rerank"))
    if settings.provider == "sentence-transformers":
        from ragsnap.engine.models.torch_models import TorchScorer

        return TorchScorer(settings, ModelSource(suite, "rerank"))
    from ragsnap.engine.models.services import ApiScorer

    return ApiScorer(settings, suite.settings.remote)
