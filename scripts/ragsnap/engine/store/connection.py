"""A connection to Milvus, embedded or remote, and what the two kinds have in common."""

import re
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.engine.progress import warn
from ragsnap.suite.suite import Suite

MOST_HITS = 16_384
# The first versions that have sparse fields, and the BM25 function.
WITH_SPARSE, WITH_BM25_FUNCTION = (2, 4), (2, 5)


class DeniedError(InputError):
    """The server knows the user, who lacks a privilege."""

    def __init__(self, message: str, privilege: str) -> None:
        super().__init__(message)
        self.privilege = privilege


class OverLimitError(InputError):
    """A request asked for more queries, hits or rows than the server gives at once."""

    def __init__(self, message: str, most: int, of_queries: bool) -> None:
        super().__init__(message)
        self.most, self.of_queries = most, of_queries


class TooLargeError(InputError):
    """A reply would have had more bytes than the server sends at once."""


@dataclass
class Limits:
    """The most that one call may ask for. A server that allows less says so when it refuses a call."""

    queries: int = 100
    hits: int = MOST_HITS
    rows: int = MOST_HITS


class Milvus(ABC):
    is_embedded = False
    # pymilvus or milvus_lite. They have the same names for a schema's parts.
    library: Any

    def __init__(self, name: str, database: str) -> None:
        self.name, self.database, self.limits = name, database or "default", Limits()
        self._warned: set[str] = set()

    def call(self, method: str, *args: Any, **options: Any) -> Any:
        """A method of pymilvus's MilvusClient."""
        return self._answer(method, *args, **options)

    @abstractmethod
    def _answer(self, method: str, *args: Any, **options: Any) -> Any: ...

    @abstractmethod
    def load(self, collection: str) -> None: ...

    @abstractmethod
    def create_index(self, collection: str, field: str, **index: Any) -> None: ...

    @abstractmethod
    def index_of(self, collection: str, field: str) -> dict[str, Any]:
        """The description of a field's index. Empty if it has none, or the user may not see it."""

    @abstractmethod
    def close(self) -> None: ...

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    @property
    def version(self) -> str:
        """As a server gives it, such as "v2.3.5"."""
        return ""

    @property
    def is_zilliz_cloud(self) -> bool:
        return "zilliz" in self.version.lower() or bool(re.search(r"\.(zillizcloud\.com|zilliz\.com\.cn)\b", self.name))

    def is_at_least(self, version: tuple[int, ...]) -> bool:
        """What a server leaves unsaid of its version is taken to be the newest."""
        said = re.search(r"\d+(\.\d+)+", self.version)
        number = tuple(map(int, said[0].split("."))) if said else ()
        return number >= version[: len(number)]

    def require_for_hybrid(self, version: tuple[int, int]) -> None:
        if not self.is_at_least(version):
            raise InputError(
                f"{self.name} is {self.version}, and what hybrid search needs came with Milvus "
                f'{version[0]}.{version[1]}. Set retrieval.search.mode = "dense", '
                f"or run `{command('loop', SEARCH_MODE='dense')}`."
            )


def connect(suite: Suite) -> AbstractContextManager[Milvus]:
    """Each kind is slow to import, and a suite needs only one."""
    if suite.settings.milvus.is_server:
        from ragsnap.engine.store.server import Server

        return closing(Server(suite.settings))
    from ragsnap.engine.store.lite import Lite

    return closing(Lite(suite.path_to(suite.settings.milvus.uri), suite.settings.milvus))
