"""A Milvus server, through pymilvus. It keeps the clock, and knows what a failed call means."""

import re
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.net.waiting import TransientError, finishes, in_background, with_retries
from ragsnap.engine.store.connection import DeniedError, Milvus, OverLimitError, TooLargeError
from ragsnap.engine.store.library import grpc, pymilvus
from ragsnap.suite.settings.declarations import Settings

# Flushing, indexing and loading take minutes on a large collection. They get so many timeouts.
_SLOW_CALLS, _SLOW_FACTOR = {"flush", "create_index", "load_collection"}, 90
# Milvus tells these failures apart only by their words. pymilvus gives its caller's mistakes the same numbers.
_UNREACHABLE = re.compile("UNAVAILABLE|DEADLINE_EXCEEDED|CANCELLED|Retry timeout|Fail connecting|closed channel")
_NOT_READY = re.compile("not ready|not healthy|service unavailable|too many concurrent requests|request limit exceeded")
_OVER_LIMIT = re.compile(r"should be in range \[1, (\d+)\]")
_TOO_LARGE = re.compile("exceed the maxOutputSize|exceed the limit size|message larger than max")
_DENIED = re.compile(r"Privilege(\w+): permission deny")


class UnreachableError(BlockedError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}.")
        self.reason = reason


class Server(Milvus):
    library = pymilvus

    def __init__(self, settings: Settings) -> None:
        uri, token = settings.milvus.uri, secrets.from_environment(secrets.MILVUS_TOKEN)
        secrets.remember_url(uri)
        address = uri if uri.startswith("unix:") else secrets.bare_address(uri, "milvus.uri", ("http", "https", "tcp"))
        super().__init__(f"Milvus at {address}", settings.milvus.database)
        self._timeout, self._retries = settings.remote.timeout, settings.remote.retries
        options = {"token": token, "db_name": settings.milvus.database, "timeout": self._timeout, "dedicated": True}

        def attempt() -> Any:
            """A server that is starting refuses connections, then leaves them unanswered, then is not ready."""
            try:
                return self._guarded(partial(pymilvus.MilvusClient, uri, **options))
            except UnreachableError as error:
                raise TransientError(error.reason) from None

        self._client = with_retries(attempt, self._retries, self.name)

    def _answer(self, method: str, *args: Any, **options: Any) -> Any:
        slow = method in _SLOW_CALLS
        call = partial(getattr(self._client, method), *args, **options)
        call = partial(call, timeout=self._timeout * (_SLOW_FACTOR if slow else 1))
        return with_retries(partial(self._guarded, call, slow), self._retries, self.name)

    def close(self) -> None:
        finishes(in_background(self._client.close), 1)

    @cached_property
    def version(self) -> str:
        try:
            return str(self.call("get_server_version"))
        except InputError:
            return ""

    def load(self, collection: str) -> None:
        """A read-only user may neither load a collection nor ask whether it is loaded, but may query it."""
        if self._answers(collection):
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

    def create_index(self, collection: str, field: str, **index: Any) -> None:
        self.call("create_index", collection, pymilvus.MilvusClient.prepare_index_params(field, **index))

    def index_of(self, collection: str, field: str) -> dict[str, Any]:
        try:
            names = self.call("list_indexes", collection, field)
            return dict(self.call("describe_index", collection, names[0]) or {}) if names else {}
        except DeniedError:
            return {}

    def _guarded(self, call: Callable[[], Any], slow: bool = False) -> Any:
        """pymilvus does not hand its timeout to every step of a call, so the clock is also kept here."""
        running, started = in_background(call), time.monotonic()
        while not finishes(running, self._timeout + 0.5):
            if not slow or time.monotonic() - started > self._timeout * _SLOW_FACTOR:
                raise UnreachableError(self.name, f"did not answer within {self._timeout:g} s (remote.timeout)")
            self.call("list_collections")  # A slow call may go on while the server still answers.
        try:
            return running.result()
        except (pymilvus.MilvusException, grpc.RpcError) as error:
            raise self._explained(error) from None

    def _explained(self, error: Any) -> Exception:
        # pymilvus wraps a refused connection and a wrong token in the same words. gRPC's own tell them apart.
        error = error.__cause__ if isinstance(error.__cause__, grpc.RpcError) else error
        said = f"{error.code().name}: {error.details()}" if isinstance(error, grpc.RpcError) else str(error.message)
        if denied := _DENIED.search(said):
            return DeniedError(
                f"{self.name}: this user lacks the privilege {denied[1]}. Grant it (docs/milvus.md lists all that are "
                f"needed), or put another user in {secrets.MILVUS_TOKEN}.",
                denied[1],
            )
        if said.startswith(("UNAUTHENTICATED", "PERMISSION_DENIED")):
            return InputError(f"{self.name} refused the credentials: {said}\nCheck {secrets.MILVUS_TOKEN}.")
        message = f"{self.name} refused a request: {said}\nCheck the milvus.* settings."
        if _TOO_LARGE.search(said):
            return TooLargeError(message)
        if _NOT_READY.search(said):
            return TransientError(f"is not ready: {said.splitlines()[0]}")
        if _UNREACHABLE.search(said):
            return UnreachableError(self.name, f"cannot be reached: {said.splitlines()[0]}")
        if limit := _OVER_LIMIT.search(said):
            return OverLimitError(message, int(limit[1]), of_queries=bool(re.search(r"\bnq\b", said)))
        return InputError(message)
