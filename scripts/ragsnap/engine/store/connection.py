"""A connection to Milvus, embedded or remote. It knows what that Milvus can do, and what a failed call means."""

import gc
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import BlockedError, BusyError, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.engine.net.waiting import TransientError, finishes, in_background, with_retries
from ragsnap.engine.progress import warn
from ragsnap.engine.store.library import grpc, pymilvus
from ragsnap.suite.settings.declarations import RemoteSettings, Settings
from ragsnap.suite.suite import Suite

MOST_HITS = 16_384
# The first versions that have sparse fields, and the BM25 function.
WITH_SPARSE, WITH_BM25_FUNCTION = (2, 4), (2, 5)
# Flushing, indexing and loading take minutes on a large collection. They get so many timeouts.
_SLOW_CALLS, _SLOW_FACTOR = {"flush", "create_index", "load_collection"}, 90
# The client's pings during a long search make Lite hang up, and a proxy cannot reach our loopback port.
_EMBEDDED_OPTIONS = {"grpc.keepalive_time_ms": 2**31 - 1, "grpc.enable_http_proxy": 0}
_REBUILD_ADVICE = "If the database is damaged and holds only what ragsnap seeded, delete it and seed again."

# Milvus tells these failures apart only by their words. pymilvus gives its caller's mistakes the same numbers.
_UNREACHABLE = re.compile("UNAVAILABLE|DEADLINE_EXCEEDED|CANCELLED|Retry timeout|Fail connecting|closed channel")
_NOT_READY = re.compile("not ready|not healthy|service unavailable|too many concurrent requests|request limit exceeded")
_OVER_LIMIT = re.compile(r"should be in range \[1, (\d+)\]")
_DENIED = re.compile(r"Privilege(\w+): permission deny")


class UnreachableError(BlockedError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}.")
        self.reason = reason


class DeniedError(InputError):
    """The server knows the user, who lacks a privilege."""

    def __init__(self, message: str, privilege: str) -> None:
        super().__init__(message)
        self.privilege = privilege


class OverLimitError(InputError):
    """A request asked for more than the server gives at once."""

    def __init__(self, message: str, most: int, of_queries: bool) -> None:
        super().__init__(message)
        self.most, self.of_queries = most, of_queries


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
            return "" if self.is_embedded else str(self.call("get_server_version"))
        except InputError:
            return ""

    @property
    def is_zilliz_cloud(self) -> bool:
        return "zilliz" in self.version.lower() or bool(re.search(r"\.(zillizcloud\.com|zilliz\.com\.cn)\b", self.name))

    def is_at_least(self, version: tuple[int, int]) -> bool:
        """An older server takes a schema with a field that it does not know without a word, and fails later."""
        number = re.search(r"(\d+)\.(\d+)", self.version)
        return number is None or (int(number[1]), int(number[2])) >= version

    def require_for_hybrid(self, version: tuple[int, int]) -> None:
        if not self.is_at_least(version):
            raise InputError(
                f"{self.name} is {self.version}, and what hybrid search needs came with Milvus "
                f'{version[0]}.{version[1]}. Set retrieval.search.mode = "dense", '
                f"or run `{command('loop', SEARCH_MODE='dense')}`."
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
            raise self._explained(error) from None

    def _watched(self, call: Callable[[], Any], timeout: float, slow: bool) -> Any:
        """pymilvus does not hand its timeout to every step of a call, so the clock is also kept here."""
        running, started = in_background(call), time.monotonic()
        while not finishes(running, timeout + 0.5):
            if not slow or time.monotonic() - started > timeout * _SLOW_FACTOR:
                raise UnreachableError(self.name, f"did not answer within {timeout:g} s (remote.timeout)")
            self.call("list_collections")  # A slow call may go on while the server still answers.
        return running.result()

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
        if not self.is_embedded and _NOT_READY.search(said):
            return TransientError(f"is not ready: {said.splitlines()[0]}")
        if not self.is_embedded and _UNREACHABLE.search(said):
            return UnreachableError(self.name, f"cannot be reached: {said.splitlines()[0]}")
        message = f"{self.name} refused a request: {said}\nCheck the milvus.* settings."
        if limit := _OVER_LIMIT.search(said):
            return OverLimitError(message, int(limit[1]), of_queries=bool(re.search(r"\bnq\b", said)))
        return InputError(f"{message} {_REBUILD_ADVICE}" if self.is_embedded else message)


@contextmanager
def connect(suite: Suite) -> Iterator[Milvus]:
    settings = suite.settings
    with ExitStack() as stack:
        if settings.milvus.is_server:
            milvus = _connect_to_server(settings)
        else:
            folder = suite.path_to(settings.milvus.uri)
            uri = stack.enter_context(_embedded_server(folder, must_exist=settings.milvus.read_only))
            name = f"Milvus Lite at {shown(folder)}"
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
        except UnreachableError as error:
            raise TransientError(error.reason) from None

    return with_retries(attempt, settings.remote.retries, name)


@contextmanager
def _embedded_server(folder: Path, must_exist: bool) -> Iterator[str]:
    """Milvus Lite, served on loopback from within this process. pymilvus would keep its lock after close()."""
    import milvus_lite

    if folder.suffix != ".db" or folder.is_file() or (must_exist and not folder.exists()):
        raise InputError(
            f"milvus.uri {shown(folder)} is neither a server nor a Milvus Lite 3 database. "
            "Give http://host:port, or a folder whose name ends in .db."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.parent.name == ".ragsnap":
        (folder.parent / ".gitignore").write_text("*\n")
    path, servers = str(folder.absolute()), milvus_lite.server_manager_instance
    try:
        milvus_lite.MilvusLite(path).close()  # The server does not say why it cannot start.
    except milvus_lite.DataDirLockedError:
        raise BusyError(
            f"another process is using the embedded database {shown(folder)}, and only one can at a time. "
            "Wait for it to finish, or give this run its own milvus.uri."
        ) from None
    except (milvus_lite.MilvusLiteError, ValueError) as error:
        raise InputError(f"{shown(folder)}: cannot be opened ({error}). {_REBUILD_ADVICE}") from None
    if not (uri := servers.start_and_get_uri(path)):
        raise BusyError(f"Milvus Lite did not start on {shown(folder)}. Run the command again.")
    # Lite keeps millions of small objects in this process, and the collector would walk them over and over.
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield uri
    finally:
        gc.set_threshold(*thresholds)
        servers.release_server(path)
