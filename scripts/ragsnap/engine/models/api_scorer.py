"""A reranking model behind POST /rerank, in the form of Cohere and Jina."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.text import counted, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.models.api_replies import bad_reply, by_index, rows_in
from ragsnap.engine.models.protocol import Pair
from ragsnap.engine.net.http import JsonService, RefusedError, endpoint
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.suite.settings.declarations import RemoteSettings, RerankSettings

_MOST_DOCUMENTS = 1000


class ApiScorer:
    def __init__(self, settings: RerankSettings, remote: RemoteSettings) -> None:
        url = endpoint(settings.base_url, "/rerank")
        self._service = JsonService(remote, "rerank.base-url", url, {}, secrets.RERANK_API_KEY)
        self._model, self._workers = settings.model, remote.concurrency
        self.resolved: dict[str, Any] = {}
        self.identity = repr((self._service.name, settings.model, settings.revision))

    def score(self, pairs: Sequence[Pair]) -> Iterator[float]:
        """One request for each run of pairs with the same query."""
        batches = (batch for _, run in groupby(pairs, itemgetter(0)) for batch in batched(run, _MOST_DOCUMENTS))
        for scores in ordered_map(self._score_batch, batches, self._workers):
            yield from scores

    def _score_batch(self, pairs: Sequence[Pair]) -> list[float]:
        query, documents = pairs[0][0], [text for _, text in pairs]
        request = {"model": self._model, "query": query, "documents": documents, "top_n": len(documents)}
        try:
            reply = self._service.call("POST", request)
        except RefusedError as refusal:
            if not refusal.is_about_length:
                raise
            raise InputError(
                f"{refusal}\nIt was sent {counted(len(documents), 'block')} for the query {quoted(query, 60)}. "
                "Lower rerank.depth to send fewer, or corpus.chunk-tokens to send shorter ones."
            ) from None
        # Results come best first, so only an index says which text a score is for.
        rows = by_index(self._service, rows_in(self._service, reply, "results", len(documents), "score"))
        scores: list[Any] = [row.get("relevance_score") for row in rows]
        if not all(type(score) in (int, float) and abs(score) < 1e30 for score in scores):
            raise bad_reply(self._service, "a `relevance_score` that is missing, or not a finite number")
        return [float(score) for score in scores]

    def close(self) -> None:
        self._service.close()
