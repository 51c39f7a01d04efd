"""Models behind a service: embeddings in OpenAI's form, and reranking in that of Cohere, Jina or Voyage."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.job_log import log
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.models.protocol import DEFAULT_MAX_TOKENS, ModelInput, Pair, Prompts, Vector
from ragsnap.engine.net.http import JsonService, RefusedError, endpoint, excerpt
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.engine.progress import warn
from ragsnap.suite.settings.declarations import EmbeddingSettings, RemoteSettings, RerankSettings

# Most tokenizers spend a token on each word, on each sign, and on every digit or two.
_LIKELY_TOKEN = re.compile(r"\d\d?|[^\W\d_]+|\S")
# A service that refuses so few characters has some other complaint.
_SHORTEST_TEXT = 16
_MOST_DOCUMENTS = 1000


class _Text(NamedTuple):
    name: str
    sent: str


class _Estimate:
    """A service has no tokenizer to ask."""

    vocabulary_size = 0

    def pieces(self, text: str) -> list[str]:
        return []

    def count(self, text: str) -> int:
        """Three bytes to a token is cautious for prose, but not for tables or code."""
        return max(-(-len(text.encode()) // 3), len(_LIKELY_TOKEN.findall(text)))


class ApiModel:
    is_remote = True
    tokenizer = _Estimate()
    prompts = Prompts()

    def __init__(self, settings: EmbeddingSettings, remote: RemoteSettings) -> None:
        url = endpoint(settings.base_url, "/embeddings")
        self._service = JsonService(
            remote, "embedding.base-url", url, settings.headers, secrets.EMBEDDING_API_KEY, limited_by_minute=True
        )
        self._settings, self._workers = settings, remote.concurrency
        self._request: dict[str, Any] = {"model": settings.model}
        if settings.dimensions:
            self._request["dimensions"] = settings.dimensions
        self._halved: set[str] = set()
        self.max_tokens = settings.max_tokens or DEFAULT_MAX_TOKENS
        self.resolved: dict[str, Any] = {"max-tokens": self.max_tokens}
        self.identity = repr((self._service.name, self._request, settings.revision))

    def cache_key(self, given: ModelInput) -> str:
        """The text as it is sent. With no max-tokens the service's limit is unknown, so it is sent whole."""
        text, most = given.whole, self._settings.max_tokens
        if not most or self.tokenizer.count(text) <= most:
            return text
        ends = range(1, min(len(text), 3 * most) + 1)
        return text[: bisect_left(ends, True, key=lambda end: self.tokenizer.count(text[:end]) > most)]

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
        if refusal.complaint.is_about_length:
            if len(texts) == 1 and len(longest) <= _SHORTEST_TEXT:
                raise InputError(f"{refusal}\nThe text was from {printable(texts[0].name)}.") from None
        elif not refusal.complaint.is_about_content:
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
        rows = _rows_in(self._service, reply, ["data"], count, "vector")
        # With no index at all, the order stands.
        if any("index" in row for row in rows):
            rows = _by_index(self._service, rows)
        try:
            matrix = np.array([row.get("embedding") for row in rows])
        except ValueError:
            raise _bad_reply(self._service, "vectors of different lengths") from None
        if matrix.ndim != 2 or matrix.dtype.kind not in "fi" or not (np.abs(matrix) < 1e30).all():
            raise _bad_reply(self._service, "an embedding that is not a list of finite numbers")
        if not matrix.any(axis=1).all():
            raise _bad_reply(self._service, "a vector that is empty or all zeros")
        if (asked := self._settings.dimensions) and matrix.shape[1] != asked:
            raise _bad_reply(self._service, f"{matrix.shape[1]} dimensions, and embedding.dimensions is {asked}")
        return list(matrix.astype(np.float32))

    def close(self) -> None:
        self._service.close()
        if not self._halved:
            return
        remedy = "Set embedding.max-tokens to the model's limit, or below it."
        if self._settings.max_tokens:
            remedy = "Lower embedding.max-tokens, which is what chunks are sized by."
        warn(
            f"{listed(sorted(self._halved))}: too long for {self._service.name}, so only the start of the text "
            f"was embedded. {remedy}"
        )
        self._halved.clear()


class ApiScorer:
    def __init__(self, settings: RerankSettings, remote: RemoteSettings) -> None:
        url = endpoint(settings.base_url, "/rerank")
        self._service = JsonService(remote, "rerank.base-url", url, {}, secrets.RERANK_API_KEY, limited_by_minute=True)
        self._model, self._workers = settings.model, remote.concurrency
        # Some services need top_n. Voyage refuses it, and wants top_k.
        self._count_key = "top_n"
        self.resolved: dict[str, Any] = {}
        self.identity = repr((self._service.name, settings.model, settings.revision))

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]:
        """One request for each run of pairs with the same query."""
        batches = (batch for _, run in groupby(pairs, itemgetter(0)) for batch in batched(run, _MOST_DOCUMENTS))
        for scores in ordered_map(self._score_batch, batches, self._workers):
            yield from scores

    def _score_batch(self, pairs: Sequence[Pair]) -> list[float]:
        query, documents = pairs[0][0], [text for _, text in pairs]
        try:
            reply = self._ask(query, documents)
        except RefusedError as refusal:
            if not refusal.complaint.is_about_length:
                raise
            if middle := len(pairs) // 2:
                return self._score_batch(pairs[:middle]) + self._score_batch(pairs[middle:])
            raise InputError(
                f"{refusal}\nIt was sent one block, for the query {quoted(query, 60)}. "
                "Lower corpus.chunk-tokens to send shorter ones."
            ) from None
        # Results come best first, so only an index says which text a score is for.
        rows = _by_index(self._service, _rows_in(self._service, reply, ["results", "data"], len(documents), "score"))
        scores: list[Any] = [row.get("relevance_score") for row in rows]
        if not all(type(score) in (int, float) and abs(score) < 1e30 for score in scores):
            raise _bad_reply(self._service, "a `relevance_score` that is missing, or not a finite number")
        return [float(score) for score in scores]

    def _ask(self, query: str, documents: list[str]) -> Any:
        request, count_key = {"model": self._model, "query": query, "documents": documents}, self._count_key
        try:
            return self._service.call("POST", request | {count_key: len(documents)})
        except RefusedError as refusal:
            said = refusal.complaint
            if count_key == "top_k" or not said.is_about_content or "top_n" not in said.param + said.message:
                raise
        self._count_key = "top_k"
        return self._ask(query, documents)

    def close(self) -> None:
        self._service.close()


def _rows_in(service: JsonService, reply: Any, keys: list[str], count: int, noun: str) -> list[dict[str, Any]]:
    """The list in a reply, under one of the `keys`, which has one row for each text that was sent."""
    rows = None
    if isinstance(reply, dict) and not reply.get("error"):
        rows = next((reply[key] for key in keys if key in reply), None)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        log(excerpt(json.dumps(reply).encode()))
        raise _bad_reply(service, f"no {noun}s in `{'` or `'.join(keys)}` (its reply is in the log)")
    if len(rows) != count:
        raise _bad_reply(service, f"{counted(len(rows), noun)} for {counted(count, 'text')}")
    return rows


def _by_index(service: JsonService, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows in the order of their texts. Servers built on protobuf leave out an index of 0."""
    places = [row.get("index") or 0 for row in rows]
    if any(type(place) is not int for place in places) or sorted(places) != list(range(len(rows))):
        raise _bad_reply(service, "indexes that do not give each text one result")
    return sorted(rows, key=lambda row: row.get("index") or 0)


def _bad_reply(service: JsonService, what: str) -> InputError:
    return InputError(f"{service.name} answered with {what}. None of it was stored. Check the service.")
