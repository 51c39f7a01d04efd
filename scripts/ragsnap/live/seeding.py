"""Turns the corpus into a collection, and knows whether that is up to date."""

import hashlib
import json
from collections.abc import Callable, Iterator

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
from ragsnap.live.batching import batched
from ragsnap.live.chunking import Chunk
from ragsnap.live.connection import Milvus
from ragsnap.live.embedding import Embedder
from ragsnap.live.markdown import read_yaml
from ragsnap.live.own_collection import OwnCollection, Seed
from ragsnap.live.progress import progress, stepper

# Far below a server's 64 MB a message, even with the longest texts and vectors.
_BATCH_ROWS = 256


class Seeder:
    def __init__(self, suite: Suite, milvus: Milvus, embedder: Embedder, suffix: str = "") -> None:
        self._suite, self._milvus, self._embedder = suite, milvus, embedder
        self._inputs = current_inputs(suite)
        self.collection = OwnCollection(milvus, suite.settings["milvus.collection"] + suffix)

    def is_current(self, seed: Seed) -> bool:
        return seed.fingerprint == self._fingerprint()

    def ensure_current(self) -> Seed:
        """What a search needs first. Only the embedded database is seeded unasked."""
        seed = self.collection.seed()
        if seed and self.is_current(seed):
            return seed
        state = "out of date" if seed else "incomplete" if self.collection.exists() else "missing"
        if not self._milvus.is_embedded:
            scope = f" KB_SCOPE={quoted(seed.scope)}" if seed and seed.scope else ""
            raise InputError(
                f"{self._milvus.name}: the collection {self.collection.name} is {state}. Run `make seed{scope}` first."
            )
        say(f"The collection is {state}, so it is seeded first.")
        return self.build(self.implied_scope(seed))

    def implied_scope(self, last: Seed | None) -> str:
        """The scope of a seed that nobody asked for."""
        settings = self._suite.settings
        if last:
            return last.scope
        # Where documents have scopes, a scope on the command line is only a filter, and may be a slip.
        is_filter = KB_SCOPE in settings.flagged and any(
            each.scope for each in corpus.documents(self._suite, read_yaml)
        )
        return "" if is_filter else str(settings[KB_SCOPE])

    def seed(self, scope: str, rebuild: bool) -> None:
        seed = self.collection.seed()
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

    def build(self, scope: str) -> Seed:
        corpus.check_name("KB_SCOPE", scope, "the command line")
        self.collection.check_replaceable()
        total, analyzer, warning = self._survey()
        building = OwnCollection(self._milvus, f"{self.collection.name}__building")
        building.drop()
        tally, embedded_before = _Tally(), self._embedder.newly_embedded
        with progress("Seeding", total, "documents") as bar:
            for batch in batched(self._chunks(scope, tally), _BATCH_ROWS):
                read = tally.documents + len(tally.empty)
                # Documents are read a batch ahead, so the bar is moved as their chunks are embedded.
                advance = stepper(bar, (read - bar.n) / len(batch))
                vectors = self._embedder.embed_documents([chunk.text for chunk in batch], advance)
                if not tally.rows:
                    building.create(len(vectors[0]), analyzer)
                building.insert(batch, vectors, tally.rows)
                tally.rows += len(batch)
                bar.update(read - bar.n)
        if not tally.rows:
            raise InputError(
                f"{shown(self._suite.corpus)}: no document with any text ({len(tally.empty)} empty). "
                "Add .md, .mdx or .txt files, or set corpus.path."
            )
        building.seal()
        if (stored := building.count()) != tally.rows or current_inputs(self._suite) != self._inputs:
            raise InputError(
                f"The corpus or the collection {building.name} changed during the seed ({tally.rows} rows sent, "
                f"{stored} stored), so the old collection stays. Run `make seed` again."
            )
        seed = Seed(self._fingerprint(), scope, analyzer, tally.documents, tally.rows, tally.unscoped, warning)
        building.take_place_of(self.collection, seed)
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
