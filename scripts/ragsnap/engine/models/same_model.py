"""Tells a swapped model from a service whose vectors vary between calls."""

from collections.abc import Callable, Iterable, Mapping
from statistics import fmean

import numpy as np

from ragsnap.engine.models.protocol import Model, ModelInput, Vector

# Distances are 1 - cosine. Rounding and batching alone never move a vector this far.
_STEADY = 0.01
# The service's own variation is measured on so many texts, in up to so many further calls.
_SAMPLE, _ROUNDS = 64, 4
# How many times that variation the cached vectors may be away.
_MARGIN = 2


def is_same_model(model: Model, cached: Mapping[ModelInput, Vector], advance: Callable[[], object]) -> bool:
    """Whether fresh vectors are about as near to the cached ones as they are to each other."""
    fresh = {}
    for given, vector in zip(cached, model.embed(list(cached)), strict=True):
        if vector.shape != cached[given].shape:
            return False
        fresh[given] = vector
        advance()
    drift = _distances(cached, fresh.items())
    if max(drift) <= _STEADY:
        return True
    sample = list(fresh)[:_SAMPLE]
    variation: list[float] = []
    for _ in range(_ROUNDS):
        # A service may vary only with a text's place in its batch.
        sample = sample[1:] + sample[:1]
        variation += _distances(fresh, zip(sample, model.embed(sample), strict=True))
        if max(drift) <= _STEADY + _MARGIN * max(variation) and fmean(drift) <= _STEADY + _MARGIN * fmean(variation):
            return True
    return False


def _distances(earlier: Mapping[ModelInput, Vector], later: Iterable[tuple[ModelInput, Vector]]) -> list[float]:
    """A vector of another size tells nothing of a model's variation, and is left out."""
    pairs = ((earlier[given].astype(np.float64), vector.astype(np.float64)) for given, vector in later)
    distances = [1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs if a.shape == b.shape]
    return distances or [0.0]
