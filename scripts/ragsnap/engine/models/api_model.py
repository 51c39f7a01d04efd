"""An embedding model behind an OpenAI-compatible endpoint."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ragsnap.base import secrets
from ragsnap.base.console import warn
from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, printable
from ragsnap.engine.batching import batched
from ragsnap.engine.models.api_replies import bad_reply, by_index, rows_in
from ragsnap.engine.models.protocol import DEFAULT_MAX_TOKENS, ModelInput, Prompts, Vector
from ragsnap.engine.net.http import JsonService, RefusedError, endpoint
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.suite.settings.declarations import EmbeddingSettings, RemoteSettings

# Most tokenizers spend a token on each word, on each sign, and on every digit or two.
_LIKELY_TOKEN = re.compile(r"\d\d?|[^\W\d_]+|\S")
# A service that refuses so few characters has some other complaint.
_SHORTEST_TEXT = 16


class _Text(NamedTuple):
    name: str
    sent: str


class ApiModel:
    is_remote = True
    vocabulary_size = 0
    prompts = Prompts()

    def __init__(self, settings: EmbeddingSettings, remote: RemoteSettings) -> None:
        url = endpoint(settings.base_url, "/embeddings")
        headers = {name: str(value) for name, value in settings.headers.items()}
        self._service = JsonService(remote, "embedding.base-url", url, headers, secrets.EMBEDDING_API_KEY)
        self._settings, self._workers = settings, remote.concurrency
        self._request: dict[str, Any] = {"model": settings.model}
        self._request |= {"dimensions": settings.dimensions} if settings.dimensions else {}
        self._halved: set[str] = set()
        self.max_tokens = settings.max_tokens or DEFAULT_MAX_TOKENS
        self.resolved: dict[str, Any] = {"max-tokens": self.max_tokens}
        self.identity = repr((self._service.name, self._request, settings.revision))

    def pieces(self, text: str) -> list[str]:
        return []

    def count_tokens(self, text: str) -> int:
        """There is no tokenizer to ask. Three bytes to a token is cautious for prose, but not for tables or code."""
        return max(-(-len(text.encode()) // 3), len(_LIKELY_TOKEN.findall(text)))

    def cache_key(self, given: ModelInput) -> str:
        """The text as it is sent. With no max-tokens the service's limit is unknown, so it is sent whole."""
        text, most = given.whole, self._settings.max_tokens
        if not most or self.count_tokens(text) <= most:
            return text
        ends = range(1, min(len(text), 3 * most) + 1)
        return text[: bisect_left(ends, True, key=lambda end: self.count_tokens(text[:end]) > most)]

    def embed(self, inputs: Sequence[ModelInput]) -> Iterator[Vector]:
        texts = (_Text(each.name, self.cache_key(each)) for each in inputs)
        for vectors in ordered_map(self._embed_batch, batched(texts, self._settings.batch_size), self._workers):
            yield from vectors

    def _embed_batch(self, texts: Sequence[_Text]) -> list[Vector]:
        try:
            return self._vectors_in(self._ask([text.sent for text in texts]), len(texts))
        except RefusedError as refusal:
            self._check_halving_helps(refusal, texts)
        return self._embed_in_halves(texts)

    def _ask(self, texts: list[str]) -> Any:
        return self._service.call("POST", self._request | {"input": texts})

    def _check_halving_helps(self, refusal: RefusedError, texts: Sequence[_Text]) -> None:
        """Raises the refusal otherwise. Where its words do not say what was wrong, smaller requests show it."""
        longest = max((text.sent for text in texts), key=len)
        if refusal.is_about_length:
            if len(texts) == 1 and len(longest) <= _SHORTEST_TEXT:
                raise InputError(f"{refusal}\nThe text was from {printable(texts[0].name)}.") from None
        elif not refusal.is_about_content:
            raise refusal
        elif len(texts) > 1 and self._takes(longest):
            raise InputError(
                f"{refusal}\nThe request had {len(texts)} texts, and the longest passed alone. "
                "If the service takes fewer, lower embedding.batch-size."
            ) from None
        elif len(longest) <= _SHORTEST_TEXT or not self._takes(longest[:_SHORTEST_TEXT]):
            raise refusal

    def _takes(self, text: str) -> bool:
        try:
            self._ask([text])
        except RefusedError:
            return False
        return True

    def _embed_in_halves(self, texts: Sequence[_Text]) -> list[Vector]:
        """Halves a batch until the text at fault is alone, and then halves that text."""
        if middle := len(texts) // 2:
            return self._embed_batch(texts[:middle]) + self._embed_batch(texts[middle:])
        name, sent = texts[0]
        vectors = self._embed_batch([_Text(name, sent[: len(sent) // 2])])
        self._halved.add(name)
        return vectors

    def _vectors_in(self, reply: Any, count: int) -> list[Vector]:
        rows = rows_in(self._service, reply, "data", count, "vector")
        # With no index at all, the order stands.
        if any("index" in row for row in rows):
            rows = by_index(self._service, rows)
        try:
            matrix = np.array([row.get("embedding") for row in rows])
        except ValueError:
            raise bad_reply(self._service, "vectors of different lengths") from None
        if matrix.ndim != 2 or matrix.dtype.kind not in "fi" or not (np.abs(matrix) < 1e30).all():
            raise bad_reply(self._service, "an embedding that is not a list of finite numbers")
        if not matrix.any(axis=1).all():
            raise bad_reply(self._service, "a vector that is empty or all zeros")
        if (asked := self._settings.dimensions) and matrix.shape[1] != asked:
            raise bad_reply(self._service, f"{matrix.shape[1]} dimensions, and embedding.dimensions is {asked}")
        return list(matrix.astype(np.float32))

    def close(self) -> None:
        self._service.close()
        if self._halved:
            warn(
                f"{listed(sorted(self._halved))}: too long for {self._service.name}, so only the start of the text "
                f"was embedded. {_fewer_tokens(self._settings)}"
            )
            self._halved.clear()


def _fewer_tokens(settings: EmbeddingSettings) -> str:
    if settings.max_tokens:
        return "Lower embedding.max-tokens, which is what chunks are sized by."
    return "Set embedding.max-tokens to the model's limit, or below it."
