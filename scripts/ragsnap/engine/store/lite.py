"""Milvus Lite within this process, through its own API. pymilvus and gRPC would add a fifth to a `loop`."""

import gc
import importlib
import json
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.abc import MetaPathFinder
from pathlib import Path
from typing import Any

import milvus_lite

from ragsnap.base.errors import BusyError, InputError
from ragsnap.base.files import shown
from ragsnap.engine.store.connection import Milvus
from ragsnap.suite.settings.declarations import MilvusSettings

Record = dict[str, Any]
_REBUILD_ADVICE = "If the database is damaged and holds only what ragsnap seeded, delete it and seed again."
# Lite builds and walks its sparse index one segment at a time. Partitions keep those small, which is faster.
_PARTITION_ROWS = 4096
# Each call costs a pass over all rows, however few its queries.
_QUERIES_AT_ONCE = 500
_MANY_OBJECTS = 300_000

logging.getLogger("milvus_lite").setLevel(logging.CRITICAL + 1)
logging.getLogger("jieba").disabled = True


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


# pyarrow looks for pandas once, and loads it if it is there. That is slow, and Lite has no use for it.
sys.meta_path.insert(0, _no_pandas := _NoPandas())
try:
    importlib.import_module("pyarrow.dataset")
finally:
    sys.meta_path.remove(_no_pandas)
gc.freeze()  # What the libraries made as they loaded never goes, so the collector need not walk it.


class Lite(Milvus):
    is_embedded = True
    library = milvus_lite

    def __init__(self, folder: Path, settings: MilvusSettings) -> None:
        super().__init__(f"Milvus Lite at {shown(folder)}", settings.database)
        self._client = _Client(_opened(folder, must_exist=settings.read_only), self.database)
        if not settings.read_only:  # Under L2, which only a team's collection has, each query copies all vectors.
            self.limits.queries = _QUERIES_AT_ONCE

    def _answer(self, method: str, *args: Any, consistency_level: str = "", **options: Any) -> Any:
        try:
            return getattr(self._client, method)(*args, **options)
        except Exception as error:  # A damaged file fails in pyarrow, numpy or json.
            raise InputError(
                f"{self.name} refused a request: {error}\nCheck the milvus.* settings. {_REBUILD_ADVICE}"
            ) from None

    def load(self, collection: str) -> None:
        self.call("load_collection", collection)

    def create_index(self, collection: str, field: str, **index: Any) -> None:
        self.call("create_index", collection, field, index)

    def index_of(self, collection: str, field: str) -> Record:
        return dict(self.call("describe_index", collection, field) or {})

    def close(self) -> None:
        self._client.close()


def _opened(folder: Path, must_exist: bool) -> Any:
    if folder.suffix != ".db" or folder.is_file() or (must_exist and not folder.exists()):
        raise InputError(
            f"milvus.uri {shown(folder)} is neither a server nor a Milvus Lite 3 database. "
            "Give http://host:port, or a folder whose name ends in .db."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.parent.name == ".ragsnap":
        (folder.parent / ".gitignore").write_text("*\n")
    try:
        return milvus_lite.MilvusLite(str(folder.absolute()))
    except milvus_lite.DataDirLockedError:
        raise BusyError(
            f"another process is using the embedded database {shown(folder)}, and only one can at a time. "
            "Wait for it to finish, or give this run its own milvus.uri."
        ) from None
    except (milvus_lite.MilvusLiteError, ValueError) as error:
        raise InputError(f"{shown(folder)}: cannot be opened ({error}). {_REBUILD_ADVICE}") from None


class _Client:
    """The methods of MilvusClient that ragsnap calls."""

    def __init__(self, lite: Any, database: str) -> None:
        self._lite, self._database = lite, database
        self._inserted = Counter[str]()
        self._searched: dict[str, Any] = {}

    def __getattr__(self, method: str) -> Any:
        """Those that act on the catalogue are Lite's own."""
        return partial(getattr(self._lite, method), database_name=self._database)

    def describe_collection(self, name: str) -> Record:
        schema = self.get_collection(name).schema
        fields = [vars(each) | {"type": each.dtype, "params": {"dim": each.dim}} for each in schema.fields]
        functions = [vars(each) | {"type": each.function_type} for each in schema.functions]
        return dict(vars(schema)) | {"fields": fields, "functions": functions, "aliases": self.list_aliases(name)}

    def create_index(self, name: str, field: str, index: Record) -> None:
        self.get_collection(name).create_index(field, index)

    def describe_index(self, name: str, field: str) -> Any:
        return self.get_collection(name).get_index_info(field)

    def load_collection(self, name: str) -> None:
        self.get_collection(name).load()

    def flush(self, name: str) -> None:
        self.get_collection(name).flush()

    def insert(self, name: str, records: list[Record]) -> None:
        collection = self.get_collection(name)
        partition = f"rows_{self._inserted[name] // _PARTITION_ROWS}"
        self._inserted[name] += len(records)
        if not collection.has_partition(partition):
            collection.create_partition(partition)
        collection.insert(records, partition)

    def delete(self, name: str, filter: str) -> None:
        collection = self.get_collection(name)
        collection.delete([row[collection.pk_field] for row in collection.query(filter, [])])

    def query(self, name: str, filter: str, output_fields: list[str], limit: int | None = None) -> list[Record]:
        collection = self.get_collection(name)
        if output_fields == ["count(*)"]:
            return [{"count(*)": collection.num_entities}]
        rows: list[Record] = collection.query(filter, output_fields, limit=limit)
        _parse_json(collection, rows)
        return rows

    def search(self, name: str, queries: list[Any], filter: str, limit: int, search_params: Record, **rest: Any) -> Any:
        collection, params = self.get_collection(name), search_params["params"]
        self._searched[name] = collection
        rest |= {key: params[key] for key in ("radius", "range_filter") if key in params}
        with _uncollected():
            replies = collection.search(
                queries, limit, search_params["metric_type"], expr=filter, search_params=params, **rest
            )
        _parse_json(collection, [hit["entity"] for hits in replies for hit in hits])
        return replies

    def close(self) -> None:
        self._lite.close()
        # Freeing a large index takes seconds. In a cycle it is left to the collector, which a process's end skips.
        self._searched[""] = self


@contextmanager
def _uncollected() -> Iterator[None]:
    """A first sparse search builds an index of millions of objects, which the collector would walk in vain."""
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS:
            gc.freeze()
        gc.enable()


def _parse_json(collection: Any, rows: Sequence[Record]) -> None:
    for column in (each.name for each in collection.schema.fields if each.dtype is milvus_lite.DataType.JSON):
        for row in rows:
            if isinstance(row.get(column), str):
                row[column] = json.loads(row[column])
