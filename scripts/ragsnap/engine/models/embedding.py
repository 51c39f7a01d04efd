"""Texts to vectors, through the cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from statistics import fmean

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.base.text import quoted
from ragsnap.engine.models.cache import Cache
from ragsnap.engine.models.model_files import ModelSource
from ragsnap.engine.models.protocol import Model, ModelInput, Prompts, Vector
from ragsnap.engine.progress import progress
from ragsnap.suite.suite import Suite

Advance = Callable[[], object]
# Distances are 1 - cosine. Rounding and batching alone never move a vector this far.
_STEADY = 0.01
# The service's own variation is measured on so many texts, in up to so many further calls.
_SAMPLE, _ROUNDS = 64, 4
# How many times that variation the cached vectors may be away.
_MARGIN = 2


class Embedder:
    def __init__(self, model: Model, cache: Cache, prefixes: Prompts) -> None:
        self.model, self._cache = model, cache
        self._query_prefix, self.document_prefix = prefixes
        self._dimensions = 0
        self.newly_embedded = 0

    def embed_documents(
        self, texts: Sequence[str], advance: Advance = lambda: None, names: Sequence[str] = ()
    ) -> list[Vector]:
        """`advance` is called once for each text that the model has to embed. `names` are the texts' documents."""
        return self._through_cache(self._documents(texts, names), advance)

    def count_uncached(self, texts: Sequence[str]) -> int:
        """How many of these documents' texts the model would have to embed."""
        keys = {self.model.cache_key(each) for each in self._documents(texts, ())}
        return len(keys) - len(self._cache.get(keys))

    def embed_queries(self, queries: Sequence[str]) -> list[Vector]:
        inputs = [ModelInput("query", self._query_prefix, query, f"the query {quoted(query, 60)}") for query in queries]
        with progress("Embedding", len(inputs), "queries") as bar:
            if self.model.is_remote:
                self._verify(inputs, bar.update)
            return self._through_cache(inputs, bar.update)

    def _documents(self, texts: Sequence[str], names: Sequence[str]) -> list[ModelInput]:
        names = names or [quoted(text, 60) for text in texts]
        return [ModelInput("document", self.document_prefix, *each) for each in zip(texts, names, strict=True)]

    def _verify(self, inputs: Sequence[ModelInput], advance: Advance) -> None:
        """A cache must not hide that a service is down, or that another model now answers to the name."""
        by_key = {self.model.cache_key(each): each for each in inputs}
        cached = self._cache.get(by_key)
        if cached and not _is_same_model(self.model, {by_key[key]: old for key, old in cached.items()}, advance):
            raise _model_changed()

    def _through_cache(self, inputs: Sequence[ModelInput], advance: Advance) -> list[Vector]:
        keys = [self.model.cache_key(each) for each in inputs]
        vectors = self._cache.get(keys)
        for vector in vectors.values():
            self._check_dimensions(vector)
        if missing := {key: each for key, each in zip(keys, inputs, strict=True) if key not in vectors}:
            vectors |= self._cache.keep(self._embedded(missing, advance))
        return [vectors[key] for key in keys]

    def _embedded(self, inputs: dict[str, ModelInput], advance: Advance) -> Iterator[tuple[str, Vector]]:
        for key, vector in zip(inputs, self.model.embed(list(inputs.values())), strict=True):
            self._check_dimensions(vector)
            self.newly_embedded += 1
            advance()
            yield key, vector

    def _check_dimensions(self, vector: Vector) -> None:
        self._dimensions = self._dimensions or len(vector)
        if len(vector) != self._dimensions:
            raise _model_changed()


def _is_same_model(model: Model, cached: Mapping[ModelInput, Vector], advance: Advance) -> bool:
    """A service may vary between calls. So: are fresh vectors about as near to the cached ones as to each other?"""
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


def _model_changed() -> InputError:
    return InputError(
        "The embedding service gives other vectors than it did under the same model name, so old and new ones "
        "cannot be mixed. Set embedding.revision to a new value, and everything is embedded again."
    )


@contextmanager
def open_embedder(suite: Suite) -> Iterator[Embedder]:
    with closing(_model(suite)) as model, closing(Cache("vector", model.identity)) as cache:
        yield Embedder(model, cache, _prefixes(suite, model))


def _prefixes(suite: Suite, model: Model) -> Prompts:
    """What is put before each query and document: the suite's prefixes, or else the prompts that the model declares."""
    settings = suite.settings.embedding
    own = Prompts(settings.query_prefix, settings.document_prefix)
    if not settings.declared_prompts:
        return own
    declared = {role: text for role, text in model.prompts._asdict().items() if text and not getattr(own, role)}
    # They are in no setting, so the lock records them.
    model.resolved |= {f"{role}-prompt": text for role, text in declared.items()}
    return own._replace(**declared)


def _model(suite: Suite) -> Model:
    settings = suite.settings.embedding
    if settings.provider == "onnx":
        from ragsnap.engine.models.onnx_models import OnnxModel

        return OnnxModel(settings, ModelSource(suite, "embedding"))
    if settings.provider == "sentence-transformers":
        from ragsnap.engine.models.torch_models import TorchModel

        return TorchModel(settings, ModelSource(suite, "embedding"))
    from ragsnap.engine.models.services import ApiModel

    return ApiModel(settings, suite.settings.remote)
