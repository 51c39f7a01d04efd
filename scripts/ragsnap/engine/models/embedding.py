"""Texts to vectors, through the cache."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from ragsnap.base.errors import InputError
from ragsnap.base.text import quoted
from ragsnap.engine.models.cache import VectorCache
from ragsnap.engine.models.model_files import embedding_source
from ragsnap.engine.models.prompts import prefixes, warn_of_unused_prompts
from ragsnap.engine.models.protocol import Model, ModelInput, Vector
from ragsnap.engine.models.same_model import is_same_model
from ragsnap.engine.progress import progress
from ragsnap.suite.settings.declarations import EmbeddingSettings
from ragsnap.suite.suite import Suite

Advance = Callable[[], object]


class Embedder:
    def __init__(self, settings: EmbeddingSettings, model: Model, cache: VectorCache) -> None:
        self.model, self._cache = model, cache
        self._query_prefix, self.document_prefix = prefixes(settings, model)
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
        if cached and not is_same_model(self.model, {by_key[key]: old for key, old in cached.items()}, advance):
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


def _model_changed() -> InputError:
    return InputError(
        "The embedding service gives other vectors than it did under the same model name, so old and new ones "
        "cannot be mixed. Set embedding.revision to a new value, and everything is embedded again."
    )


@contextmanager
def open_embedder(suite: Suite) -> Iterator[Embedder]:
    with closing(_model(suite)) as model, closing(VectorCache(model.identity, not model.is_remote)) as cache:
        warn_of_unused_prompts(suite, model.prompts)
        yield Embedder(suite.settings.embedding, model, cache)


def _model(suite: Suite) -> Model:
    settings = suite.settings.embedding
    if settings.provider == "onnx":
        from ragsnap.engine.models.onnx_model import OnnxModel

        return OnnxModel(settings, embedding_source(suite))
    if settings.provider == "sentence-transformers":
        from ragsnap.engine.models.torch_models import TorchModel

        return TorchModel(settings, embedding_source(suite))
    from ragsnap.engine.models.services import ApiModel

    return ApiModel(settings, suite.settings.remote)
