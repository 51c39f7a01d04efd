"""Builds ragsnap's own collection, and knows whether it is up to date."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ragsnap import __version__
from ragsnap.core import corpus
from ragsnap.core.console import say, warn
from ragsnap.core.errors import InputError
from ragsnap.core.files import shown
from ragsnap.core.lock import Inputs, current_inputs
from ragsnap.core.settings import KB_SCOPE
from ragsnap.core.suite import Suite
from ragsnap.core.text import counted, listed, quoted
from ragsnap.live import chunking, language
from ragsnap.live.chunking import Chunk
from ragsnap.live.connection import Milvus, pymilvus
from ragsnap.live.embedding import Embedder
from ragsnap.live.markdown import read_yaml
from ragsnap.live.progress import progress

_OWNER, _COMPLETE = "ragsnap.owner", "ragsnap.complete"
# Far below a server's 64 MB a message, even with the longest texts and vectors.
_BATCH_ROWS = 256


class Seed(NamedTuple):
    """The completion mark. It is written last, because a collection cut short searches as if whole."""

    fingerprint: str
    scope: str
    analyzer: str
    documents: int
    chunks: int
    # How many documents had no scope of their own.
    unscoped: int
    warning: str


class Seeder:
    def __init__(self, suite: Suite, milvus: Milvus, embedder: Embedder, suffix: str = "") -> None:
        self._suite, self._milvus, self._embedder = suite, milvus, embedder
        self._inputs = current_inputs(suite)
        self.name: str = suite.settings["milvus.collection"] + suffix
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,220}", self.name):
            raise InputError(
                f"milvus.collection {quoted(self.name)} is not a name that Milvus takes. "
                "Use letters, digits and _, with no digit first."
            )

    def last_seed(self) -> Seed | None:
        """The mark of the collection, if that exists and is whole."""
        try:
            mark = json.loads((self._own_properties(self.name) or {})[_COMPLETE])
            seed = Seed(*(mark[field] for field in Seed._fields))
        except (KeyError, ValueError):
            return None
        return seed if self._count(self.name) == seed.chunks else None

    def is_current(self, seed: Seed) -> bool:
        return seed.fingerprint == self._fingerprint()

    def ensure_current(self) -> Seed:
        """What a search needs first. Only the embedded database is seeded unasked."""
        seed = self.last_seed()
        if seed and self.is_current(seed):
            return seed
        state = "out of date" if seed else "missing" if self._own_properties(self.name) is None else "incomplete"
        if not self._milvus.is_embedded:
            scope = f" KB_SCOPE={quoted(seed.scope)}" if seed and seed.scope else ""
            raise InputError(
                f"{self._milvus.name}: the collection {self.name} is {state}. Run `make seed{scope}` first."
            )
        say(f"The collection is {state}, so it is seeded first.")
        return self.build(seed.scope if seed else self._suite.settings[KB_SCOPE])

    def seed(self, scope: str, rebuild: bool) -> None:
        seed = self.last_seed()
        if rebuild or not seed or not self.is_current(seed) or (seed.scope != scope and seed.unscoped):
            self.build(scope)
            return
        say(f"Up to date: {counted(seed.documents, 'document')} in {counted(seed.chunks, 'chunk')}. Nothing to seed.")
        if seed.warning:
            warn(seed.warning)

    def resolved(self, seed: Seed) -> Inputs:
        scope = {"seed-scope": seed.scope} if seed.scope and seed.unscoped else {}
        return {
            "corpus": {"documents": seed.documents, "chunks": seed.chunks} | scope,
            "analyzer": {"chosen": seed.analyzer},
        }

    def drop(self, name: str) -> None:
        if self._own_properties(name) is not None:
            self._milvus.call("drop_collection", name)

    def build(self, scope: str) -> Seed:
        corpus.check_name("KB_SCOPE", scope, "the command line")
        total, analyzer, warning = self._survey()
        building = f"{self.name}__building"
        self._own_properties(self.name)
        self.drop(building)
        tally, embedded_before = _Tally(), self._embedder.newly_embedded
        with progress("Seeding", total, "documents") as bar:
            for batch in _batches(self._chunks(scope, tally)):
                # Documents are read a batch ahead, so the bar is moved as their chunks are embedded.
                step = (tally.documents + len(tally.empty) - bar.n) / len(batch)
                vectors = self._embedder.embed_documents([chunk.text for chunk in batch], _stepper(bar.update, step))
                if not tally.rows:
                    self._create(building, len(vectors[0]), analyzer)
                rows = [
                    chunk._asdict() | {"position": position, "vector": vector}
                    for position, (chunk, vector) in enumerate(zip(batch, vectors, strict=True), tally.rows)
                ]
                self._milvus.call("insert", building, rows)
                tally.rows += len(rows)
                bar.update(tally.documents + len(tally.empty) - bar.n)
        if not tally.rows:
            raise InputError(
                f"{shown(self._suite.corpus)}: no document with any text ({len(tally.empty)} empty). "
                "Add .md, .mdx or .txt files, or set corpus.path."
            )
        seed = Seed(self._fingerprint(), scope, analyzer, tally.documents, tally.rows, tally.unscoped, warning)
        self._publish(building, seed)
        tally.report(seed, self._embedder.newly_embedded - embedded_before)
        return seed

    def _fingerprint(self) -> str:
        shaping = [self._inputs[part] for part in ("corpus", "chunking", "analyzer")]
        model = self._embedder.model
        described = [
            __version__,
            language.ANALYZERS,
            shaping,
            model.identity,
            model.max_tokens,
            self._embedder.document_prefix,
        ]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def _own_properties(self, name: str) -> dict[str, str] | None:
        if not self._milvus.call("has_collection", name):
            return None
        properties: dict[str, str] = self._milvus.call("describe_collection", name).get("properties") or {}
        if _OWNER not in properties:
            raise InputError(
                f"{self._milvus.name}: the collection {name} was not created by ragsnap, so it is left alone. "
                "Choose another milvus.collection, or set milvus.read-only = true to search it as it is."
            )
        return properties

    def _count(self, name: str) -> int:
        self._milvus.call("load_collection", name)
        rows = self._milvus.call("query", name, filter="", output_fields=["count(*)"], consistency_level="Strong")
        return int(rows[0]["count(*)"])

    def _survey(self) -> tuple[int, str, str]:
        """Reads the whole corpus once, so that a bad file shows before any long work."""
        settings, sample, total = self._suite.settings, language.Sample(), 0
        for document in corpus.documents(self._suite, read_yaml):
            sample.add(f"{document.title} {document.text[:1000]}")
            total += 1
        analyzer = settings["corpus.analyzer"]
        if warning := language.blindness_warning(self._embedder.model, settings["embedding.model"], sample.text):
            warn(warning)
        return total, language.choose_analyzer(sample.text) if analyzer == "auto" else analyzer, warning

    def _chunker(self) -> Callable[[corpus.Document], list[Chunk]]:
        settings, model = self._suite.settings, self._embedder.model
        if settings["corpus.chunking"] == "none":
            return chunking.whole_chunk
        limit = settings["corpus.chunk-tokens"] or model.max_tokens
        if limit > model.max_tokens:
            raise InputError(
                f"corpus.chunk-tokens is {limit}, and the model reads {model.max_tokens} tokens. "
                "Lower it, or raise embedding.max-tokens."
            )
        if model.count_tokens(self._embedder.document_prefix) > limit // 3:
            raise InputError("embedding.document-prefix leaves a chunk too little room. Shorten it.")
        return chunking.SectionChunker(model.count_tokens, limit, self._embedder.document_prefix)

    def _chunks(self, scope: str, tally: "_Tally") -> Iterator[Chunk]:
        chunker = self._chunker()
        for document in corpus.documents(self._suite, read_yaml):
            chunks = chunker(document._replace(scope=document.scope or scope))
            tally.documents += bool(chunks)
            tally.unscoped += bool(chunks) and not document.scope
            tally.empty += [] if chunks else [document.doc_id]
            for chunk in chunks:
                text = chunking.fit_bytes(chunk.text, chunking.TEXT_BYTES)
                tally.cut += [] if text == chunk.text else [document.doc_id]
                yield chunk._replace(text=text)

    def _create(self, name: str, dimensions: int, analyzer: str) -> None:
        kinds = pymilvus.DataType
        schema = pymilvus.MilvusClient.create_schema(auto_id=False)
        schema.add_field("key", kinds.VARCHAR, is_primary=True, max_length=chunking.KEY_BYTES)
        for field in ("doc_id", "title", "scope"):
            schema.add_field(field, kinds.VARCHAR, max_length=chunking.TITLE_BYTES)
        schema.add_field("position", kinds.INT64)
        analysis = {"enable_analyzer": True, "analyzer_params": language.ANALYZERS[analyzer]}
        schema.add_field("text", kinds.VARCHAR, max_length=chunking.TEXT_BYTES, **analysis)
        schema.add_field("vector", kinds.FLOAT_VECTOR, dim=dimensions)
        schema.add_field("sparse", kinds.SPARSE_FLOAT_VECTOR)
        schema.add_function(pymilvus.Function("bm25", pymilvus.FunctionType.BM25, ["text"], ["sparse"]))
        self._milvus.call(
            "create_collection", name, schema=schema, consistency_level="Strong", properties={_OWNER: "1"}
        )

    def _publish(self, building: str, seed: Seed) -> None:
        call = self._milvus.call
        call("flush", building)  # Once only: each flush makes a segment with BM25 statistics of its own.
        indexes = pymilvus.MilvusClient.prepare_index_params()
        # AUTOINDEX turns approximate after a reopen. FLAT stays exact.
        indexes.add_index("vector", index_type="FLAT", metric_type="COSINE")
        indexes.add_index("sparse", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
        # Lite has built them when the call returns, and pymilvus's wait would only sleep.
        call("create_index", building, indexes, sync=not self._milvus.is_embedded)
        if (stored := self._count(building)) != seed.chunks or current_inputs(self._suite) != self._inputs:
            raise InputError(
                f"The corpus or the collection {building} changed during the seed ({seed.chunks} rows sent, "
                f"{stored} stored), so the old collection stays. Run `make seed` again."
            )
        call("alter_collection_properties", building, {_COMPLETE: json.dumps(seed._asdict())})
        self.drop(self.name)
        call("rename_collection", building, self.name)


class _Tally:
    def __init__(self) -> None:
        self.documents = self.unscoped = self.rows = 0
        self.empty: list[str] = []
        self.cut: list[str] = []

    def report(self, seed: Seed, embedded: int) -> None:
        say(
            f"Seeded {counted(seed.documents, 'document')} in {counted(seed.chunks, 'chunk')} "
            f"({embedded:,} embedded, {seed.chunks - embedded:,} from the cache; analyzer: {seed.analyzer})."
        )
        if seed.scope and seed.unscoped:
            say(f"{counted(seed.unscoped, 'document')} with no scope took the scope {quoted(seed.scope)}.")
        if self.empty:
            say(f"Skipped {counted(len(self.empty), 'empty document')}: {listed(self.empty)}.")
        if self.cut:
            warn(f'{listed(self.cut)}: cut at Milvus\'s limit of 65,535 bytes. Use corpus.chunking = "sections".')


def _batches(chunks: Iterator[Chunk]) -> Iterator[list[Chunk]]:
    from itertools import islice

    while batch := list(islice(chunks, _BATCH_ROWS)):
        yield batch


def _stepper(update: Callable[[int], Any], step: float) -> Callable[[], None]:
    """Moves a bar by whole units, `step` at each call."""
    done = 0.0

    def advance() -> None:
        nonlocal done
        update(int(done + step) - int(done))
        done += step

    return advance
