"""Spares Milvus Lite work that changes no result."""

from copy import copy
from functools import cache
from importlib.metadata import version
from itertools import accumulate
from typing import Any

from ragsnap.engine.remembering import remembered

# These reach into Lite, so any other version runs as it is. Read the code that they stand in for before adding one.
_CHECKED_VERSIONS = ("3.2.2",)
_TERMS_REMEMBERED = 200_000


@cache
def take_shortcuts() -> None:
    if version("milvus-lite") in _CHECKED_VERSIONS:
        _hash_each_term_once()
        _leave_vectors_out_of_rows()
        _search_the_named_columns_alone()
        _drop_masks_that_hide_nothing()
        _flush_by_columns()


def _hash_each_term_once() -> None:
    """Lite hashes every word of every row, byte by byte in Python."""
    from milvus_lite.analyzer import protocol

    protocol.term_to_id = remembered(protocol.term_to_id, _TERMS_REMEMBERED)


def _leave_vectors_out_of_rows() -> None:
    """Lite turns a whole row into Python values, whatever was asked for, and ragsnap never asks for a vector.

    A search uses another copy of the vectors, and the files stay whole.
    """
    from milvus_lite.storage.segment import Segment

    load = Segment.load

    def load_without_vectors(file_path: str, partition: str, pk_field: str, vector_field: str | None) -> Any:
        segment = load(file_path, partition, pk_field, vector_field)
        if vector_field:
            segment.table = segment.table.drop_columns([vector_field])
        return segment

    Segment.load = staticmethod(load_without_vectors)


def _search_the_named_columns_alone() -> None:
    """Lite does the same to every hit of a search, which asks for little more than an id.

    The search gets shallow copies, which share the indexes, and the collection keeps all its columns.
    """
    from milvus_lite.engine.collection import Collection

    search = Collection.search

    def search_narrowed(collection: Any, *arguments: Any, **options: Any) -> Any:
        fields, searched, wanted = options.get("output_fields"), options.get("anns_field"), options.get("expr") or ""
        if not fields or not searched:
            return search(collection, *arguments, **options)
        named = {"_seq", "$meta", collection._pk_name, searched, *fields}
        segments, deletions = collection._read_snapshot()
        narrowed = tuple(map(copy, segments))
        for segment in narrowed:
            columns = [name for name in segment.table.column_names if name in named or name in wanted]
            segment.table = segment.table.select(columns)
        view = copy(collection)
        view._read_snapshot = lambda: (narrowed, deletions)
        return search(view, *arguments, **options)

    Collection.search = search_narrowed


def _drop_masks_that_hide_nothing() -> None:
    """Lite's BM25 looks up each row that has a term in the mask of live rows, even where all of them are."""
    from milvus_lite.index.sparse_inverted import SparseInvertedIndex

    search = SparseInvertedIndex.search

    def search_unmasked(index: Any, queries: Any, top_k: int, valid_mask: Any = None) -> Any:
        return search(index, queries, top_k, None if valid_mask is None or valid_mask.all() else valid_mask)

    SparseInvertedIndex.search = search_unmasked


def _flush_by_columns() -> None:
    """At a flush Lite copies its Arrow batches into a table by way of Python, one value at a time."""
    from milvus_lite.storage.memtable import MemTable, pa

    def data_table(memtable: Any, rows: list[tuple[int, int]]) -> Any:
        batches, schema = memtable._insert_batches, memtable._data_schema
        starts = [0, *accumulate(map(len, batches))]
        wanted = pa.array([starts[batch] + row for batch, row in rows], pa.int64())
        return pa.Table.from_batches(batches).select(schema.names).take(wanted).cast(schema)

    MemTable._build_data_table = data_table
