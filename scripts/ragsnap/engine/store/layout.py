"""Where a collection keeps what: ragsnap's own layout, or one that the settings describe."""

import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.engine.store.connection import WITH_BM25_FUNCTION, Milvus, TooLargeError
from ragsnap.suite.settings.declarations import Settings

_UNQUOTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
# A field must have a value in one of so many rows.
_SAMPLED_ROWS = 200


class Row(NamedTuple):
    key: str
    doc: str
    scope: str = ""
    title: str = ""
    text: str = ""
    # Its number within its document. Only ragsnap's own collections have it.
    position: int = 0
    page: int = 0
    vector: Any = None


class Field(NamedTuple):
    """A column, or a path into a JSON column."""

    column: str
    path: tuple[str, ...] = ()
    holds_integers: bool = False

    def value_in(self, row: dict[str, Any]) -> Any:
        value = row.get(self.column)
        for step in self.path:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def text_in(self, row: dict[str, Any]) -> str:
        value = self.value_in(row)
        return "" if value is None else str(value)

    def among(self, values: Iterable[str]) -> str:
        """A filter, or "" if no row could match. Lite has no filter templates, so values go in as JSON literals."""
        if self.holds_integers:
            literals: list[Any] = [int(value) for value in values if re.fullmatch(r"-?(0|[1-9][0-9]{0,18})", value)]
            literals = [literal for literal in literals if abs(literal) < 2**63]
        else:
            literals = [value for value in values if not _UNQUOTABLE.search(value)]
        target = self.column + "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in self.path)
        if self.path:  # Lite takes no JSON path before `in`.
            return " or ".join(f"{target} == {json.dumps(literal, ensure_ascii=False)}" for literal in literals)
        return f"{target} in {json.dumps(literals, ensure_ascii=False)}" if literals else ""

    def up_to(self, value: str) -> str:
        """A filter for the texts that sort no later than that one, or "" if there is none."""
        if self.holds_integers or _UNQUOTABLE.search(value):
            return ""
        return f"{self.column} <= {json.dumps(value, ensure_ascii=False)}"


def read_rows(query: Callable[..., Any], key: Field, wanted: str, columns: list[str], limit: int) -> list[Any]:
    """The reply to a query. One that has too many bytes for the server is read in halves, by key."""
    try:
        return list(query(filter=wanted, output_fields=columns, limit=limit))
    except TooLargeError:
        keys = [key.text_in(row) for row in query(filter=wanted, output_fields=[key.column], limit=limit)]
        keys = list(dict.fromkeys(keys))
        if len(keys) < 2 or any(map(_UNQUOTABLE.search, keys)):
            raise
    halves = keys[: len(keys) // 2], keys[len(keys) // 2 :]
    return [row for half in halves for row in read_rows(query, key, key.among(half), columns, len(half))]


def all_of(*filters: str) -> str:
    """Joins those that are not empty."""
    wanted = [each for each in filters if each]
    return wanted[0] if len(wanted) == 1 else " and ".join(f"({each})" for each in wanted)


class Layout(NamedTuple):
    key: Field
    doc: Field
    text: Field
    title: Field | None
    scope: Field | None
    vector: str
    sparse: str
    metric: str
    dimensions: int = 0
    position: Field | None = None
    page: Field | None = None
    # A filter, where some rows are no chunks.
    chunks_only: str = ""

    @property
    def is_own(self) -> bool:
        return self.position is not None


OWN_LAYOUT = Layout(
    key=Field("key"),
    doc=Field("doc_id"),
    text=Field("text"),
    title=Field("title"),
    scope=Field("scope"),
    vector="vector",
    sparse="sparse",
    metric="COSINE",
    position=Field("position"),
    page=Field("page"),
    chunks_only="position >= 0",
)


def foreign_layout(settings: Settings, milvus: Milvus) -> Layout:
    """Checks each setting against the collection, so that a wrong one is never read as an empty result."""
    name = settings.milvus.collection
    if not milvus.call("has_collection", name):
        others = listed(sorted(milvus.call("list_collections")), 20) or "none"
        raise InputError(f"{milvus.name} has no collection {quoted(name)}. It has: {others}. Set milvus.collection.")
    description = milvus.call("describe_collection", name)
    columns = {field["name"]: field for field in description["fields"]}
    if settings.retrieval.mode == "hybrid":
        milvus.require_for_hybrid(WITH_BM25_FUNCTION)
    milvus.load(name)
    primary = next(field for field in columns.values() if field.get("is_primary"))
    key = Field(primary["name"], (), primary["type"] == milvus.library.DataType.INT64)
    query = partial(milvus.call, "query", name, consistency_level="Strong")

    def scalar(setting: str) -> Field:
        column, *path = re.findall(r"""[^.\[\]"']+""", settings.value(setting)) or [""]
        if column not in columns and not (description.get("enable_dynamic_field") and column.isidentifier()):
            raise _no_field(setting, settings, "is not a field of the collection. It has", columns)
        field = Field(column, tuple(path))
        rows = read_rows(query, key, "", [column], _SAMPLED_ROWS)
        if not rows:
            raise InputError(f"{milvus.name}: the collection {name} is empty. Fill it, or set milvus.collection.")
        value = next((value for row in rows if (value := field.value_in(row)) is not None), None)
        if type(value) not in (str, int):
            holder = value if isinstance(value, dict) else Field(column, tuple(path[:-1])).value_in(rows[0])
            keys = holder if isinstance(holder, dict) else columns
            raise _no_field(setting, settings, "holds no text or integer. The keys there are", keys)
        return field._replace(holds_integers=type(value) is int)

    vector, sparse = settings.milvus.vector_field, settings.milvus.sparse_field
    vectors = [column for column, field in columns.items() if field["type"] == milvus.library.DataType.FLOAT_VECTOR]
    if vector not in vectors:
        raise _no_field("milvus.vector-field", settings, "is not a float vector field. The collection has", vectors)
    of_bm25 = milvus.library.FunctionType.BM25
    functions = [each for each in description.get("functions") or () if each["type"] == of_bm25]
    bm25 = [output for function in functions for output in function["output_field_names"]]
    if settings.retrieval.mode == "hybrid" and sparse not in bm25:
        problem = "is not the output of a BM25 function, which hybrid search needs and dense search does not. There are"
        raise _no_field("milvus.sparse-field", settings, problem, bm25)
    title = scalar("milvus.title-field") if settings.milvus.title_field else None
    scope = scalar("milvus.scope-field") if settings.milvus.scope_field else None
    return Layout(
        key,
        scalar("milvus.id-field"),
        scalar("milvus.text-field"),
        title,
        scope,
        vector,
        sparse,
        _metric(settings, milvus, name, vector),
        int(columns[vector]["params"]["dim"]),
    )


def _metric(settings: Settings, milvus: Milvus, name: str, vector: str) -> str:
    built = milvus.index_of(name, vector).get("metric_type")
    if not built and settings.milvus.metric == "auto":
        raise InputError(
            f"{milvus.name} does not tell the metric of {vector} in {name}. Grant IndexDetail, or set milvus.metric."
        )
    metric: str = built if built and settings.milvus.metric == "auto" else settings.milvus.metric
    if metric not in ("COSINE", "IP", "L2") or (built and built != metric):
        raise InputError(f"milvus.metric is {metric}, and the index of {vector} has {built}. Set milvus.metric to it.")
    if metric == "L2" and settings.retrieval.min_similarity is not None:
        raise InputError("retrieval.min-similarity needs a similarity, and L2 is a distance. Remove the setting.")
    return metric


def _no_field(setting: str, settings: Settings, problem: str, names: Iterable[str]) -> InputError:
    return InputError(
        f"{setting} {quoted(settings.value(setting))} {problem}: {listed(list(names), 30) or 'none'}. Set {setting}."
    )
