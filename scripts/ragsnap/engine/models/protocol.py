"""All that the rest of ragsnap asks of an embedding model, and of a reranking one."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
# A query, and the text that is scored for it.
Pair = tuple[str, str]
# For a model that does not say how much it reads.
DEFAULT_MAX_TOKENS, DEFAULT_PAIR_TOKENS = 256, 512


class Prompts(NamedTuple):
    query: str = ""
    document: str = ""


class ModelInput(NamedTuple):
    role: Literal["query", "document"]
    prefix: str
    text: str
    # What a message calls it, such as its document's id.
    name: str

    @property
    def whole(self) -> str:
        return self.prefix + self.text

    @property
    def in_parts(self) -> str:
        """The cache key for a model that treats the prefix, or a query, in a way of its own."""
        return json.dumps([self.role, self.prefix, self.text])


class TokenCounter(Protocol):
    @property
    def vocabulary_size(self) -> int: ...
    def pieces(self, text: str) -> list[str]: ...
    def count(self, text: str) -> int: ...


class Model(Protocol):
    is_remote: bool
    max_tokens: int
    # Equal identities and cache keys give equal vectors. It may hold an address, so only its digest is stored.
    identity: str
    # What the lock records of it.
    resolved: dict[str, Any]
    # The prefixes that the model's own files ask for.
    prompts: Prompts

    @property
    def tokenizer(self) -> TokenCounter: ...
    def cache_key(self, given: ModelInput) -> str: ...
    def embed(self, inputs: Sequence[ModelInput]) -> Iterator[Vector]: ...
    def close(self) -> None: ...


class RerankModel(Protocol):
    # As for a Model. Neither may need the model to be loaded.
    identity: str
    resolved: dict[str, Any]

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]: ...
    def close(self) -> None: ...
