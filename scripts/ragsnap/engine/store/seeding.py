"""Brings a collection up to date with the corpus. Only the documents that changed are read, chunked and embedded."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.metadata import version
from itertools import chain

from ragsnap import __version__
from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.documents.chunked_corpus import ChunkedCorpus
from ragsnap.engine.documents.chunking import CHUNKER_REVISION
from ragsnap.engine.documents.conversion_cache import converter_identity
from ragsnap.engine.documents.language import choose_analyzer, language_of, unreadable_share
from ragsnap.engine.documents.reading import READERS_REVISION, needs_readers
from ragsnap.engine.documents.terms import TERMS_REVISION
from ragsnap.engine.models.embedding import Embedder
from ragsnap.engine.progress import notify, progress, warn
from ragsnap.engine.store.bm25 import Bm25
from ragsnap.engine.store.connection import WITH_SPARSE, Milvus
from ragsnap.engine.store.layout import Row
from ragsnap.engine.store.own_collection import Mark, OwnCollection
from ragsnap.engine.store.seeded import Manifest, SeededCollection, manifest_keys
from ragsnap.suite.corpus.documents import check_name
from ragsnap.suite.recording.lock import Parts, index_inputs
from ragsnap.suite.settings.declarations import KB_SCOPE, Settings
from ragsnap.suite.settings.rules import Stage
from ragsnap.suite.suite import Suite

# Raise it with any change to the fields, the manifest or BM25's weights, so that collections are built again.
_LAYOUT_REVISION = 2
# Far below a server's 64 MB a message, even with the longest texts and vectors.
_BATCH_ROWS = 256
# The language is told from the openings of so many documents: so many characters, from so many chunks.
_SAMPLED_DOCUMENTS, _OPENING_LENGTH, _OPENING_CHUNKS = 400, 1000, 10
_MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Seeder:
    def __init__(self, suite: Suite, milvus: Milvus, embedder: Embedder, suffix: str = "") -> None:
        self._suite, self._milvus, self._embedder = suite, milvus, embedder
        self.collection = OwnCollection(milvus, suite.settings.milvus.collection + suffix)
        inputs = index_inputs(suite)
        documents = inputs[Stage.DOCUMENTS.value].pop("fingerprint")
        # Stems differ between versions, and a query's must be those of the chunks.
        stemmer = version("PyStemmer") if suite.settings.corpus.stemming else ""
        revisions = [__version__, _LAYOUT_REVISION, READERS_REVISION, CHUNKER_REVISION, TERMS_REVISION, stemmer]
        model = [embedder.model.identity, embedder.document_prefix]
        # The lock leaves out how files are found and decoded. Of that, only which files are found changes no row.
        reading = suite.settings.cache_key(Stage.DOCUMENTS, without=("corpus.path", "corpus.include", "corpus.exclude"))
        self._recipe = _digest(revisions, milvus.is_at_least(WITH_SPARSE), inputs, reading, model)
        self.fingerprint = _digest(self._recipe, documents)

    def current_mark(self) -> Mark | None:
        """The mark, if the collection is whole and up to date."""
        mark = self.collection.stored_mark()
        return mark if mark and mark.fingerprint == self.fingerprint and self.collection.mark() == mark else None

    def ensure_current(self) -> Mark:
        """What a search needs first. Only the embedded database is seeded unasked."""
        self.collection.recover()
        if mark := self.current_mark():
            return mark
        state = "missing"
        if self.collection.exists():
            state = "out of date" if self.collection.mark() else "incomplete"
        last = self.collection.stored_mark()
        if not self._milvus.is_embedded:
            seed = command("seed", KB_SCOPE=last.scope) if last and last.scope else command("seed")
            raise InputError(
                f"{self._milvus.name}: the collection {self.collection.name} is {state}. Run `{seed}` first."
            )
        notify(f"The collection is {state}, so it is seeded first.")
        return self.update(last.scope if last else None)

    def seed(self, scope: str, rebuild: bool) -> None:
        self.collection.recover()
        mark = None if rebuild else self.current_mark()
        if not mark or (mark.scope != scope and mark.unscoped):
            self.update(scope, rebuild=rebuild)
            return
        notify(f"Up to date: {_size(mark)}. Nothing to seed.")
        self._warn_of_limits(mark)

    def update(self, scope: str | None, quiet: bool = False, rebuild: bool = False) -> Mark:
        """Documents with no scope take `scope`. None leaves that to the settings."""
        self.collection.check_replaceable()
        may_delete = self._check_privileges()
        self.collection.drop_unfinished()
        # Readers of other versions may give other text, and a collection must not hold both.
        method = _digest(self._recipe, converter_identity().hex())
        last = None if rebuild else self.collection.mark()
        old = SeededCollection(self.collection, last, {}) if last and last.method == method else None
        embedded_before = self._embedder.newly_embedded
        with closing(ChunkedCorpus(self._suite, self._embedder.model, old.manifest.entries if old else ())) as corpus:
            mark = self._mark_for(corpus, old, scope, method)
            if not quiet:
                self._warn_of_limits(mark)
            mark = _Change(self.collection, self._embedder, corpus, old, mark).write(may_delete)
        if not quiet:
            _report(mark, corpus, self._embedder.newly_embedded - embedded_before)
        return mark

    def _check_privileges(self) -> bool:
        """Tells whether rows may be deleted. A user who may not do that can still replace the whole collection."""
        lacking = set() if self._milvus.is_embedded else self.collection.lacking_privileges()
        if needed := sorted(lacking - {"Delete"}):
            raise InputError(
                f"{self._milvus.name}: this user lacks {listed(needed, 20)}, which a seed needs. Nothing was changed.\n"
                f"Grant them (docs/milvus.md lists all), or put another user in {secrets.MILVUS_TOKEN}."
            )
        if lacking:
            self._milvus.warn_once("this user lacks the privilege Delete, so each seed writes every row again.")
        return not lacking

    def _mark_for(self, corpus: ChunkedCorpus, old: SeededCollection | None, scope: str | None, method: str) -> Mark:
        settings, documents = self._suite.settings, corpus.documents
        unscoped = sum(not entry.scope for entry in documents)
        if scope is None:
            # Where documents have scopes, a scope on the command line is only a filter, and may be a slip.
            is_filter = KB_SCOPE in settings.flagged and unscoped < len(documents)
            scope = "" if is_filter else settings.retrieval.kb_scope
        check_name("KB_SCOPE", scope, "the command line")
        sample = _sample(corpus, old)
        language = language_of(sample)
        analyzer = choose_analyzer(settings.corpus.analyzer, settings.corpus.stemming, language)
        unread = round(unreadable_share(self._embedder.model, sample, language), 2)
        counts = (len(documents), sum(entry.chunks for entry in documents), unscoped)
        return Mark(
            self.fingerprint, scope, analyzer.name, *counts, analyzer.stemming, unread, method, uuid.uuid4().hex
        )

    def _warn_of_limits(self, mark: Mark) -> None:
        settings, milvus = self._suite.settings, self._milvus
        if not milvus.is_at_least(WITH_SPARSE) and settings.retrieval.mode == "hybrid":
            warn(f"{milvus.name} is {milvus.version}, which has no sparse fields. Only dense search will work.")
        if mark.unread_share:
            warn(_unreadable_warning(settings, mark))


class _Change:
    """The way from the `old` collection, if there is one, to the rows that a seed from nothing would write."""

    def __init__(
        self, own: OwnCollection, embedder: Embedder, corpus: ChunkedCorpus, old: SeededCollection | None, mark: Mark
    ) -> None:
        self._own, self._embedder, self._corpus, self._old, self._mark = own, embedder, corpus, old, mark
        self._own_scopes = {entry.doc_id: entry.scope for entry in corpus.unchanged}

    def write(self, may_delete: bool) -> Mark:
        old, mark = self._old, self._mark
        # Where most documents changed, it is less work to start from the few that stay.
        if not old or old.mark.terms != mark.terms or 2 * len(self._own_scopes) < old.mark.documents:
            bm25 = Bm25(mark.terms)
            for text in chain((row.text for row in self._kept_rows()), (chunk.text for chunk in self._corpus)):
                bm25.add(text)
            return self._rewrite(bm25, may_delete)
        bm25, old_average = old.manifest.bm25, old.manifest.bm25.average_length
        doomed = manifest_keys(old.mark.manifest_rows)
        for row in old.rows_of_docs([doc for doc in old.doc_ids() if doc not in self._own_scopes], with_text=True):
            bm25.remove(row.text)
            doomed.append(row.key)
        for chunk in self._corpus:
            bm25.add(chunk.text)
        same_scopes = old.mark.scope == mark.scope or all(self._own_scopes.values())
        same_weights = bm25.average_length == old_average or not self._own.milvus.is_at_least(WITH_SPARSE)
        if may_delete and same_scopes and same_weights:
            return self._edit(old.mark, doomed, bm25)
        return self._rewrite(bm25, may_delete)

    def _edit(self, before: Mark, doomed: list[str], bm25: Bm25) -> Mark:
        rows = list(self._new_rows())  # All that can take long or fail is done before the collection is touched.
        mark, manifest = self._completed(bm25, before.dimensions)
        with self._own.editing(before, mark) as edited:
            edited.delete(doomed)
            _insert(edited, rows, bm25)
            _insert(edited, manifest)
        return mark

    def _rewrite(self, bm25: Bm25, may_delete: bool) -> Mark:
        later = chain(self._kept_rows(), self._new_rows())
        first = next(later)
        rows: Iterable[Row] = chain([first], later)
        mark, manifest = self._completed(bm25, len(first.vector))
        in_place = may_delete and self._own.must_stay(mark.dimensions)
        if in_place:
            rows = list(rows)  # Before the collection is touched.
            writing = self._own.editing(self._own.stored_mark(), mark)
        else:
            writing = self._own.replacing(mark)
        with writing as written:
            if in_place:
                written.clear()
            _insert(written, rows, bm25)
            _insert(written, manifest)
        return mark

    def _completed(self, bm25: Bm25, dimensions: int) -> tuple[Mark, list[Row]]:
        manifest = Manifest(self._corpus.entries, bm25).as_rows(dimensions)
        return self._mark._replace(dimensions=dimensions, manifest_rows=len(manifest)), manifest

    def _kept_rows(self) -> Iterator[Row]:
        if self._old:
            for row in self._old.rows_of_docs(list(self._own_scopes), with_text=True, with_vector=True):
                yield row._replace(scope=self._own_scopes[row.doc] or self._mark.scope)

    def _new_rows(self) -> Iterator[Row]:
        rows = (
            Row(chunk.key, chunk.doc_id, chunk.scope or self._mark.scope, chunk.title, chunk.text, position, chunk.page)
            for chunks in self._corpus.by_document()
            for position, chunk in enumerate(chunks)
        )
        with progress("Seeding", sum(entry.chunks for entry in self._corpus.changed), "chunks") as bar:
            for batch in batched(rows, _BATCH_ROWS):
                done = bar.n + len(batch)
                texts, names = [row.text for row in batch], [row.doc for row in batch]
                vectors = self._embedder.embed_documents(texts, bar.update, names)
                if self._old and len(vectors[0]) != self._old.mark.dimensions:
                    raise InputError(
                        "The model gives vectors of another length than it did under the same name, so old and new "
                        "ones cannot be mixed. Set embedding.revision to a new value, and all is embedded again."
                    )
                yield from (row._replace(vector=vector) for row, vector in zip(batch, vectors, strict=True))
                bar.update(done - bar.n)


def _insert(collection: OwnCollection, rows: Iterable[Row], bm25: Bm25 | None = None) -> None:
    for batch in batched(rows, _BATCH_ROWS):
        collection.insert(batch, bm25)


def _sample(corpus: ChunkedCorpus, old: SeededCollection | None) -> str:
    """The openings of documents from all over the corpus. A file may well start with a script, so chunks give them."""
    sampled = corpus.documents
    while len(sampled) > _SAMPLED_DOCUMENTS:
        sampled = sampled[::2]
    texts: dict[str, list[str]] = {entry.doc_id: [] for entry in sampled}
    for chunks in corpus.by_document():
        if chunks[0].doc_id in texts:
            texts[chunks[0].doc_id] = [chunk.text for chunk in chunks[:_OPENING_CHUNKS]]
    if old:
        rows = old.rows_of_docs([doc for doc in texts if not texts[doc]], with_text=True, first=_OPENING_CHUNKS)
        for row in sorted(rows, key=lambda row: row.position):
            texts[row.doc].append(row.text)
    return "\n".join(" ".join(each)[:_OPENING_LENGTH] for each in texts.values())


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def resolved_by(mark: Mark, suite: Suite) -> Parts:
    """What the lock records of a seed."""
    scope = {"seed-scope": mark.scope} if mark.scope and mark.unscoped else {}
    readers = {"readers": READERS_REVISION} if needs_readers(suite) else {}
    return {
        "corpus": {"documents": mark.documents, "chunks": mark.chunks} | scope | readers,
        "chunking": {"revision": CHUNKER_REVISION},
        "analyzer": {"chosen": mark.analyzer, "revision": TERMS_REVISION},
    }


def _unreadable_warning(settings: Settings, mark: Mark) -> str:
    model = f"the model {settings.embedding.model}"
    remedy = f"embedding.model to a multilingual model such as {_MULTILINGUAL_MODEL}"
    if not mark.unreadable:
        return f"{model} cannot read about {mark.unread_share:.0%} of this corpus. Set {remedy}."
    if settings.retrieval.bm25_fallback:
        return (
            f"{model} cannot read this corpus, so hybrid search uses BM25 alone (retrieval.bm25-fallback). "
            f"To use both legs, set {remedy}."
        )
    return (
        f"{model} cannot read this corpus, and its dense leg will do harm. Set {remedy}, "
        "or use BM25 alone: retrieval.bm25-fallback = true."
    )


def _size(mark: Mark) -> str:
    return f"{counted(mark.documents, 'document')} in {counted(mark.chunks, 'chunk')}"


def _report(mark: Mark, corpus: ChunkedCorpus, embedded: int) -> None:
    analyzer = mark.analyzer
    if mark.stemming:
        analyzer += ", with stems" if mark.terms.language else ", which has no stems"
    kept = sum(entry.chunks for entry in corpus.unchanged)
    origins = f"{embedded:,} embedded, {mark.chunks - kept - embedded:,} from the cache"
    if kept:
        origins += f", {kept:,} kept from the last seed"
    notify(f"Seeded {_size(mark)} ({origins}; analyzer: {analyzer}).")
    if mark.scope and mark.unscoped:
        notify(f"{counted(mark.unscoped, 'document')} with no scope took the scope {quoted(mark.scope)}.")
    corpus.omissions.report()
