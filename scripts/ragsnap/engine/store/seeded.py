"""A collection as one seed left it: its chunks, and its manifest.

The manifest lists what was read and holds BM25's statistics. It lies in rows of the collection itself, so that it goes
wherever the chunks go, and a user who may search them may read it.
"""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.chunked_corpus import CorpusEntry
from ragsnap.engine.documents.chunking import TEXT_BYTES
from ragsnap.engine.store.bm25 import Bm25
from ragsnap.engine.store.collection import Collection
from ragsnap.engine.store.connection import WITH_SPARSE
from ragsnap.engine.store.hits import Hit
from ragsnap.engine.store.layout import OWN_LAYOUT, Row
from ragsnap.engine.store.own_collection import Mark, OwnCollection

_ROWS_PER_CALL = 1000
# BM25 scores often tie. In a large collection, a few more hits cost less than a second search.
_ROWS_FOR_AN_EXTRA_HIT = 6000


class Manifest(NamedTuple):
    entries: list[CorpusEntry]
    bm25: Bm25

    def as_rows(self, dimensions: int) -> list[Row]:
        stored = {"entries": self.entries, "length": self.bm25.length, "holders": +self.bm25.holders}
        text = base64.b64encode(zlib.compress(json.dumps(stored).encode(), 1)).decode()
        parts = [text[start : start + TEXT_BYTES] for start in range(0, len(text), TEXT_BYTES)]
        vector = np.ones(dimensions, np.float32)
        pairs = zip(manifest_keys(len(parts)), parts, strict=True)
        return [Row(key, "", text=part, position=-1, vector=vector) for key, part in pairs]


def manifest_keys(count: int) -> list[str]:
    """No chunk's key starts with #."""
    return [f"#manifest:{number}" for number in range(count)]


class SeededCollection(Collection):
    def __init__(self, own: OwnCollection, mark: Mark, search_params: Mapping[str, Any]) -> None:
        super().__init__(own.milvus, own.name, OWN_LAYOUT._replace(dimensions=mark.dimensions), search_params)
        self._own, self.mark = own, mark

    def _read(self, method: str, *args: Any, **options: Any) -> Any:
        """A reply, or a refusal, counts only if no other seed has begun by the time that it is here."""
        try:
            reply = super()._read(method, *args, **options)
        except InputError:
            self._check_unchanged()
            raise
        self._check_unchanged()
        return reply

    def _check_unchanged(self) -> None:
        if self._own.stored_mark() != self.mark:
            raise self._own.changed_meanwhile() from None

    @cached_property
    def manifest(self) -> Manifest:
        keys = manifest_keys(self.mark.manifest_rows)
        rows = self.rows_by_key(keys)
        stored = json.loads(zlib.decompress(base64.b64decode("".join(rows[key].text for key in keys))))
        bm25 = Bm25(self.mark.terms, self.mark.chunks, stored["length"], stored["holders"])
        return Manifest([CorpusEntry(*entry) for entry in stored["entries"]], bm25)

    def bm25(self, queries: Sequence[str], scope: str, depth: int) -> list[list[Hit]]:
        self._milvus.require_for_hybrid(WITH_SPARSE)
        vectors = [self.manifest.bm25.of_query(query) for query in queries]
        extra = min(depth, self.mark.chunks // _ROWS_FOR_AN_EXTRA_HIT)
        found = iter(self._search(list(filter(None, vectors)), self.layout.sparse, "IP", scope, depth, extra))
        return [next(found) if vector else [] for vector in vectors]

    def doc_ids(self) -> list[str]:
        return [entry.doc_id for entry in self.manifest.entries if entry.chunks]

    def scopes(self) -> set[str]:
        return {entry.scope or self.mark.scope for entry in self.manifest.entries if entry.chunks} - {""}

    def scan(self, with_text: bool) -> Iterator[Row]:
        """Every chunk, in corpus order."""
        places = {doc: place for place, doc in enumerate(self.doc_ids())}
        rows = self.rows_of_docs(list(places), with_text)
        return iter(sorted(rows, key=lambda row: (places[row.doc], row.position)))

    def rows_of_docs(
        self, docs: Sequence[str], with_text: bool, with_vector: bool = False, first: int = 0
    ) -> Iterator[Row]:
        """All their chunks, or only so many `first` ones of each."""
        size = max(1, _ROWS_PER_CALL * self.mark.documents // self.mark.chunks)
        only = f"position < {first}" if first else ""
        return self._rows_among(self.layout.doc, docs, size, only, with_text, with_vector=with_vector)
