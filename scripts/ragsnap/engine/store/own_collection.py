"""A collection that ragsnap creates, marks and replaces. It touches no other."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.engine.documents import chunking
from ragsnap.engine.documents.chunking import Chunk
from ragsnap.engine.documents.terms import TERMS_BYTES, Analyzer, Terms
from ragsnap.engine.models.protocol import Vector
from ragsnap.engine.store.connection import Milvus
from ragsnap.engine.store.failures import DeniedError
from ragsnap.engine.store.library import pymilvus

_OWNER, _COMPLETE = "ragsnap.owner", "ragsnap.complete"
# Lite's own constants. Left alone, a server would take 1.2 for k1.
BM25_CONSTANTS = {"bm25_k1": 1.5, "bm25_b": 0.75}


class Mark(NamedTuple):
    """The completion mark. It is written last, because a collection cut short searches as if whole."""

    fingerprint: str
    scope: str
    analyzer: str
    documents: int
    chunks: int
    # How many documents had no scope of their own.
    unscoped: int
    stemming: bool = False
    # The share of the text that the model cannot read.
    unread_share: float = 0.0

    @property
    def unreadable(self) -> bool:
        """Whether that is so much that the dense leg does more harm than good."""
        return self.unread_share > 0.4

    @property
    def terms(self) -> Analyzer:
        return Analyzer(self.analyzer, self.stemming)


class OwnCollection:
    def __init__(self, milvus: Milvus, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,254}", name):
            raise InputError(
                f"milvus.collection {quoted(name)} is not a name that Milvus takes. "
                "Use up to 230 letters, digits and _, with no digit first."
            )
        self._milvus, self.name = milvus, name

    @property
    def building(self) -> "OwnCollection":
        """Where its successor is built."""
        return OwnCollection(self._milvus, f"{self.name}__building")

    @property
    def previous(self) -> "OwnCollection":
        """Where it waits until its successor has its name."""
        return OwnCollection(self._milvus, f"{self.name}__previous")

    def exists(self) -> bool:
        return self._description() is not None

    def _description(self) -> dict[str, Any] | None:
        if not self._milvus.call("has_collection", self.name):
            return None
        description: dict[str, Any] = self._milvus.call("describe_collection", self.name)
        if _OWNER not in (description.get("properties") or {}):
            raise InputError(
                f"{self._milvus.name}: the collection {self.name} was not created by ragsnap, so it is left alone. "
                "Choose another milvus.collection, or set milvus.read-only = true to search it as it is."
            )
        return description

    def stored_mark(self) -> Mark | None:
        try:
            stored = json.loads((self._description() or {})["properties"][_COMPLETE])
            return Mark(**{field: stored[field] for field in Mark._fields if field in stored})
        except (KeyError, ValueError, TypeError):
            return None

    def mark(self) -> Mark | None:
        """The mark, if the collection exists and is whole."""
        mark = self.stored_mark()
        return mark if mark and self.count() == mark.chunks else None

    def load(self) -> None:
        self._milvus.load(self.name)

    def count(self) -> int:
        self.load()
        rows = self._milvus.call("query", self.name, filter="", output_fields=["count(*)"], consistency_level="Strong")
        return int(rows[0]["count(*)"])

    def check_replaceable(self) -> None:
        """A server would refuse the drop only after the whole build."""
        if (description := self._description()) is None:
            return
        aliases = description.get("aliases")
        if not aliases:
            # Only Lite leaves them out of the description, and it has no privileges to lack.
            with suppress(InputError):
                aliases = self._milvus.call("list_aliases", self.name)["aliases"]
        if aliases:
            raise InputError(
                f"{self._milvus.name}: the collection {self.name} has the alias {listed(aliases)}, so something else "
                "uses it, and it is not replaced. Drop the alias, or choose another milvus.collection."
            )

    def drop(self) -> None:
        if self.exists():
            self._milvus.call("drop_collection", self.name)

    def create(self, dimensions: int) -> None:
        kinds = pymilvus.DataType
        schema = pymilvus.MilvusClient.create_schema(auto_id=False)
        schema.add_field("key", kinds.VARCHAR, is_primary=True, max_length=chunking.KEY_BYTES)
        for field in ("doc_id", "title", "scope"):
            schema.add_field(field, kinds.VARCHAR, max_length=chunking.TITLE_BYTES)
        for field in ("position", "page"):
            schema.add_field(field, kinds.INT64)
        schema.add_field("text", kinds.VARCHAR, max_length=chunking.TEXT_BYTES)
        schema.add_field("vector", kinds.FLOAT_VECTOR, dim=dimensions)
        if self._milvus.has_bm25:
            # The terms are ready, and Milvus only splits them at their spaces.
            analysis = {"enable_analyzer": True, "analyzer_params": {"tokenizer": "standard"}}
            schema.add_field("terms", kinds.VARCHAR, max_length=TERMS_BYTES, **analysis)
            schema.add_field("sparse", kinds.SPARSE_FLOAT_VECTOR)
            schema.add_function(pymilvus.Function("bm25", pymilvus.FunctionType.BM25, ["terms"], ["sparse"]))
        options = {"schema": schema, "consistency_level": "Strong", "properties": {_OWNER: "1"}}
        self._milvus.call("create_collection", self.name, **options)

    def insert(self, chunks: Sequence[Chunk], vectors: Sequence[Vector], terms: Terms, first_position: int) -> None:
        rows = []
        for position, (chunk, vector) in enumerate(zip(chunks, vectors, strict=True), first_position):
            row = {name: getattr(chunk, name) for name in ("key", "doc_id", "title", "text", "scope", "page")}
            if self._milvus.has_bm25:
                row["terms"] = terms.of(chunk.text)
            rows.append(row | {"position": position, "vector": vector})
        self._milvus.call("insert", self.name, rows)

    def flush(self) -> None:
        """Once only: each flush makes a segment with BM25 statistics of its own."""
        self._milvus.call("flush", self.name)

    def index(self) -> None:
        indexes = pymilvus.MilvusClient.prepare_index_params()
        # AUTOINDEX turns approximate after a reopen. FLAT stays exact.
        indexes.add_index("vector", index_type="FLAT", metric_type="COSINE")
        if self._milvus.has_bm25:
            indexes.add_index("sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25", params=BM25_CONSTANTS)
        # Lite has built them when the call returns, and pymilvus's wait would only sleep.
        self._milvus.call("create_index", self.name, indexes, sync=not self._milvus.is_embedded)

    def complete(self, mark: Mark) -> None:
        self._milvus.call("alter_collection_properties", self.name, {_COMPLETE: json.dumps(mark._asdict())})

    def rename_as(self, other: "OwnCollection") -> None:
        self._milvus.call("rename_collection", self.name, other.name)

    def give_way_to(self, successor: "OwnCollection") -> None:
        """At every step one of the two is whole, and `recover` gives it the name."""
        if self.exists():
            self.previous.drop()
            self.rename_as(self.previous)
        try:
            successor.rename_as(self)
        except InputError:
            self.recover()
            raise
        self.previous.drop()

    def recover(self) -> None:
        """Takes the old collection back, if a seed stopped between its two renames."""
        if not self.exists() and self.previous.exists():
            with suppress(DeniedError):
                self.previous.rename_as(self)
