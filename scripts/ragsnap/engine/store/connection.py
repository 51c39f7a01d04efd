"""A connection to Milvus, embedded or remote, which knows what that Milvus can do."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.console import warn
from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.engine.net.waiting import TransientError, finishes, in_background, with_retries
from ragsnap.engine.store.embedded import embedded_server
from ragsnap.engine.store.failures import DeniedError, explained
from ragsnap.engine.store.library import grpc, pymilvus
from ragsnap.suite.settings.declarations import RemoteSettings, Settings
from ragsnap.suite.suite import Suite

MOST_HITS = 16_384
_FIRST_WITH_BM25 = (2, 5)
# Flushing, indexing and loading take minutes on a large collection. They get so many timeouts.
_SLOW_CALLS, _SLOW_FACTOR = {"flush", "create_index", "load_collection"}, 90
# The client's pings during a long search make Lite hang up, and a proxy cannot reach our loopback port.
_EMBEDDED_OPTIONS = {"grpc.keepalive_time_ms": 2**31 - 1, "grpc.enable_http_proxy": 0}


@dataclass
class Limits:
    """The most that one call may ask for. A server that allows less says so when it refuses a call."""

    queries: int = 100
    hits: int = MOST_HITS
    rows: int = MOST_HITS


class Milvus:
    def __init__(self, name: str, remote: RemoteSettings | None, **options: Any) -> None:
        """Only a server has `remote` settings. The embedded database cannot freeze without us."""
        self.name, self._remote = name, remote
        self.limits = Limits()
        self._warned: set[str] = set()
        timeout = remote and remote.timeout
        self._client = self._guarded(lambda: pymilvus.MilvusClient(timeout=timeout, dedicated=True, **options))

    @property
    def is_embedded(self) -> bool:
        return self._remote is None

    def call(self, method: str, *args: Any, **options: Any) -> Any:
        slow = method in _SLOW_CALLS
        timeout = self._remote and self._remote.timeout * (_SLOW_FACTOR if slow else 1)

        def attempt() -> Any:
            return self._guarded(lambda: getattr(self._client, method)(*args, timeout=timeout, **options), slow)

        return with_retries(attempt, self._remote.retries, self.name) if self._remote else attempt()

    def close(self) -> None:
        finishes(in_background(self._client.close), 1)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    @cached_property
    def version(self) -> str:
        """As the server gives it, such as "v2.3.5", or "" if it gives none."""
        try:
            return str(self.call("get_server_version"))
        except InputError:
            return ""

    @property
    def has_bm25(self) -> bool:
        """An older server takes a schema with a BM25 field without a word, and fails later."""
        number = None if self.is_embedded else re.search(r"(\d+)\.(\d+)", self.version)
        return number is None or (int(number[1]), int(number[2])) >= _FIRST_WITH_BM25

    def require_bm25(self) -> None:
        if not self.has_bm25:
            raise InputError(
                f"{self.name} is {self.version}, and hybrid search needs BM25, which came with Milvus 2.5. "
                f'Set retrieval.search.mode = "dense", or run `{command("loop", SEARCH_MODE="dense")}`.'
            )

    def load(self, collection: str) -> None:
        """A read-only user may neither load a collection nor ask whether it is loaded, but may query it."""
        if not self.is_embedded and self._answers(collection):
            return
        try:
            self.call("load_collection", collection)
        except DeniedError:
            raise InputError(
                f"{self.name}: the collection {collection} is not loaded, and this user lacks the privilege Load. "
                "Have someone load it, or grant that."
            ) from None

    def _answers(self, collection: str) -> bool:
        try:
            self.call("query", collection, filter="", limit=1)
        except DeniedError:
            raise
        except InputError:
            return False
        return True

    def index_of(self, collection: str, field: str) -> dict[str, Any]:
        """The description of a field's index. Empty if it has none, or the user may not see it."""
        try:
            names = self.call("list_indexes", collection, field)
            return dict(self.call("describe_index", collection, names[0]) or {}) if names else {}
        except DeniedError:
            return {}

    def _guarded(self, call: Callable[[], Any], slow: bool = False) -> Any:
        try:
            return self._watched(call, self._remote.timeout, slow) if self._remote else call()
        except (pymilvus.MilvusException, grpc.RpcError) as error:
            raise explained(error, self.name, self.is_embedded) from None

    def _watched(self, call: Callable[[], Any], timeout: float, slow: bool) -> Any:
        """pymilvus does not hand its timeout to every step of a call, so the clock is also kept here."""
        running, started = in_background(call), time.monotonic()
        while not finishes(running, timeout + 0.5):
            if not slow or time.monotonic() - started > timeout * _SLOW_FACTOR:
                raise BlockedError(f"{self.name} did not answer within {timeout:g} s (remote.timeout).")
            self.call("list_collections")  # A slow call may go on while the server still answers.
        return running.result()


@contextmanager
def connect(suite: Suite) -> Iterator[Milvus]:
    settings = suite.settings
    with ExitStack() as stack:
        if settings.milvus.is_server:
            milvus = _connect_to_server(settings)
        else:
            uri = stack.enter_context(embedded_server(suite))
            name = f"Milvus Lite at {shown(suite.path_to(settings.milvus.uri))}"
            milvus = Milvus(name, None, uri=uri, db_name=settings.milvus.database, grpc_options=_EMBEDDED_OPTIONS)
        stack.callback(milvus.close)
        yield milvus


def _connect_to_server(settings: Settings) -> Milvus:
    """A server that is starting first refuses connections, then leaves them unanswered, then says it is not ready."""
    uri, token = settings.milvus.uri, secrets.from_environment(secrets.MILVUS_TOKEN)
    secrets.remember_url(uri)
    address = uri if uri.startswith("unix:") else secrets.bare_address(uri, "milvus.uri", ("http", "https", "tcp"))
    name = f"Milvus at {address}"

    def attempt() -> Milvus:
        try:
            return Milvus(name, settings.remote, uri=uri, token=token, db_name=settings.milvus.database)
        except BlockedError as error:
            raise TransientError(str(error).removeprefix(f"{name} ").removesuffix(".")) from None

    return with_retries(attempt, settings.remote.retries, name)
