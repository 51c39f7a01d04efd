"""Embedding and reranking through sentence-transformers. PyTorch is imported only once there is work for it."""

import importlib.util
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.engine.batching import batched
from ragsnap.engine.cache_folder import cached_digest
from ragsnap.engine.models.declarations import Declarations
from ragsnap.engine.models.layers import unit_vector
from ragsnap.engine.models.model_files import ModelSource, torch_files
from ragsnap.engine.models.protocol import (
    DEFAULT_MAX_TOKENS,
    DEFAULT_PAIR_TOKENS,
    ModelInput,
    Pair,
    TokenCounter,
    Vector,
)
from ragsnap.engine.models.tokenizer import Tokenizer
from ragsnap.suite.settings.declarations import EmbeddingSettings, RerankSettings

# The library sorts each call's texts by length, so that its batches need little padding.
_TEXTS_A_CALL, _BATCH_SIZE = 128, 16


class _LibraryModel:
    class_name: str

    def __init__(self, source: ModelSource, max_tokens: int | None, default_tokens: int) -> None:
        if not importlib.util.find_spec("sentence_transformers"):
            raise ModuleNotFoundError(name="sentence_transformers")  # Even if the cache has every result.
        self._source = source
        self._folder, files = torch_files(source)
        self._declared = Declarations(self._folder)
        self._stated_tokens = max_tokens
        self.max_tokens = max_tokens or self._declared.max_tokens or default_tokens
        self.resolved: dict[str, Any] = {"weights": cached_digest(files), "max-tokens": self.max_tokens}
        self.identity = repr((self.class_name, self.resolved))

    @cached_property
    def _model(self) -> Any:
        with self._explained("cannot be loaded", "Check that its files are whole, and the `torch` extra up to date."):
            import sentence_transformers
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
            model = getattr(sentence_transformers, self.class_name)(str(self._folder), local_files_only=True)
            if self._stated_tokens:
                model.max_seq_length = self._stated_tokens
            return model

    def _call(self, method: str, inputs: Sequence[str] | Sequence[Pair], **options: Any) -> Any:
        with self._explained("failed", f"Check that {self._source.section}.max-tokens is within its limit."):
            return getattr(self._model, method)(inputs, batch_size=_BATCH_SIZE, show_progress_bar=False, **options)

    @contextmanager
    def _explained(self, failure: str, remedy: str) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except InputError:
            raise
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"{self._source.title} comes with code of its own, which ragsnap does not run. "
                    "Serve the model behind an API, or choose another."
                ) from None
            raise InputError(f"{self._source.title} {failure}: {error}\n{remedy}") from None

    def close(self) -> None:
        self.__dict__.pop("_model", None)


class TorchModel(_LibraryModel):
    class_name = "SentenceTransformer"
    is_remote = False

    def __init__(self, settings: EmbeddingSettings, source: ModelSource) -> None:
        super().__init__(source, settings.max_tokens, DEFAULT_MAX_TOKENS)
        source.check_embeds(self._declared)
        self.prompts = self._declared.prompts

    @cached_property
    def tokenizer(self) -> TokenCounter:
        """Sizing chunks is no reason to load the model, where it has a tokenizer file."""
        path = self._declared.encoder_folder / "tokenizer.json"
        if path.is_file():
            return Tokenizer(path, self._declared, self.max_tokens)
        return _LoadedTokenizer(self._model.tokenizer)

    def cache_key(self, given: ModelInput) -> str:
        return given.in_parts

    def embed(self, inputs: Sequence[ModelInput]) -> Iterator[Vector]:
        for (role, prefix), alike in groupby(inputs, lambda each: (each.role, each.prefix)):
            for texts in batched((each.text for each in alike), _TEXTS_A_CALL):
                # Even an empty prompt is passed, or the library would add the model's own.
                for vector in self._call(f"encode_{role}", texts, prompt=prefix):
                    yield unit_vector(np.asarray(vector, np.float64), self._source.title)


class TorchScorer(_LibraryModel):
    class_name = "CrossEncoder"

    def __init__(self, settings: RerankSettings, source: ModelSource) -> None:
        super().__init__(source, settings.max_tokens, DEFAULT_PAIR_TOKENS)
        declared = self._declared
        # The library would give any other model a head of random weights, and score with that.
        has_head = declared.architecture.endswith(("ForSequenceClassification", "ForCausalLM"))
        if not has_head and declared.overall.get("model_type", str) != "CrossEncoder":
            raise source.no_cross_encoder()

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]:
        for batch in batched(pairs, _TEXTS_A_CALL):
            scores = self._call("predict", batch)
            if scores.shape != (len(batch),):
                raise self._source.no_cross_encoder()
            yield from scores.tolist()


class _LoadedTokenizer:
    """A tokenizer of transformers, for a model that has no tokenizer.json."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.vocabulary_size = len(tokenizer)

    def pieces(self, text: str) -> list[str]:
        return list(self._tokenizer.tokenize(text))

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, verbose=False))
