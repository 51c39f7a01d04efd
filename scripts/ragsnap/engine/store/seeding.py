"""Turns the corpus into a collection, and knows whether that is up to date."""

import hashlib
import json
from contextlib import closing

from ragsnap import __version__
from ragsnap.base.console import say, warn
from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, quoted
from ragsnap.engine.batching import batched
from ragsnap.engine.documents.chunked_corpus import ChunkedCorpus
from ragsnap.engine.documents.chunking import CHUNKER_REVISION
from ragsnap.engine.documents.language import choose_analyzer, language_of, unreadable_share
from ragsnap.engine.documents.terms import TERMS_REVISION, Terms
from ragsnap.engine.models.embedding import Embedder
from ragsnap.engine.progress import progress
from ragsnap.engine.store.connection import Milvus
from ragsnap.engine.store.own_collection import Mark, OwnCollection
from ragsnap.engine.store.privileges import check_may_build
from ragsnap.suite.corpus.documents import check_name
from ragsnap.suite.recording.lock import Parts, index_inputs
from ragsnap.suite.settings.declarations import KB_SCOPE, Settings
from ragsnap.suite.suite import Suite

# Far below a server's 64 MB a message, even with the longest texts and vectors.
_BATCH_ROWS = 256
_MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Seeder:
    def __init__(self, suite: Suite, milvus: Milvus, embedder: Embedder, suffix: str = "") -> None:
        """With a `suffix` it builds a trial's collection, which nothing else searches."""
        self._suite, self._milvus, self._embedder, self._is_trial = suite, milvus, embedder, bool(suffix)
        self.collection = OwnCollection(milvus, suite.settings.milvus.collection + suffix)
        described = [
            __version__,
            CHUNKER_REVISION,
            TERMS_REVISION,
            milvus.has_bm25,
            index_inputs(suite),
            embedder.model.identity,
            embedder.document_prefix,
        ]
        self.fingerprint = hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def is_current(self, mark: Mark) -> bool:
        return mark.fingerprint == self.fingerprint

    def ensure_current(self) -> Mark:
        """What a search needs first. Only the embedded database is seeded unasked."""
        self.collection.recover()
        mark = self.collection.mark()
        if mark and self.is_current(mark):
            return mark
        state = "out of date"
        if mark is None:
            state = "incomplete" if self.collection.exists() else "missing"
        if not self._milvus.is_embedded:
            seed = command("seed", KB_SCOPE=mark.scope) if mark and mark.scope else command("seed")
            raise InputError(
                f"{self._milvus.name}: the collection {self.collection.name} is {state}. Run `{seed}` first."
            )
        say(f"The collection is {state}, so it is seeded first.")
        return self.build(mark.scope if mark else None)

    def seed(self, scope: str, rebuild: bool) -> None:
        self.collection.recover()
        mark = self.collection.mark()
        if rebuild or not mark or not self.is_current(mark) or (mark.scope != scope and mark.unscoped):
            self.build(scope)
            return
        say(f"Up to date: {counted(mark.documents, 'document')} in {counted(mark.chunks, 'chunk')}. Nothing to seed.")
        self._warn_of_limits(mark)

    def build(self, scope: str | None, quiet: bool = False) -> Mark:
        """Documents with no scope take `scope`. None leaves that to the settings."""
        self.collection.check_replaceable()
        building = self.collection if self._is_trial else self.collection.building
        building.drop()
        if not self._milvus.is_embedded:
            check_may_build(self._milvus, building, renames=not self._is_trial)
        embedded_before = self._embedder.newly_embedded
        with closing(ChunkedCorpus(self._suite, self._embedder.model)) as corpus:
            mark = self._mark_for(corpus, self._implied_scope(corpus) if scope is None else scope)
            if not quiet:
                self._warn_of_limits(mark)
            self._fill(building, corpus, mark)
        if not self._is_trial:
            self.collection.give_way_to(building)
        if not quiet:
            _report(mark, self._embedder.newly_embedded - embedded_before)
            corpus.report()
        return mark

    def _implied_scope(self, corpus: ChunkedCorpus) -> str:
        settings = self._suite.settings
        # Where documents have scopes, a scope on the command line is only a filter, and may be a slip.
        is_filter = KB_SCOPE in settings.flagged and corpus.unscoped < corpus.documents
        return "" if is_filter else settings.retrieval.kb_scope

    def _mark_for(self, corpus: ChunkedCorpus, scope: str) -> Mark:
        check_name("KB_SCOPE", scope, "the command line")
        settings, sample = self._suite.settings.corpus, corpus.sample.text
        language = language_of(sample)
        analyzer = choose_analyzer(settings.analyzer, settings.stemming, language)
        unread = round(unreadable_share(self._embedder.model, sample, language), 2)
        counts = (corpus.documents, corpus.chunks, corpus.unscoped)
        return Mark(self.fingerprint, scope, analyzer.name, *counts, analyzer.stemming, unread)

    def _warn_of_limits(self, mark: Mark) -> None:
        settings = self._suite.settings
        if not self._milvus.has_bm25 and settings.retrieval.mode == "hybrid":
            warn(f"{self._milvus.name} is {self._milvus.version}, which has no BM25. Only dense search will work.")
        if mark.unread_share:
            warn(_unreadable_warning(settings, mark))

    def _fill(self, building: OwnCollection, corpus: ChunkedCorpus, mark: Mark) -> None:
        terms, sent = Terms(mark.terms), 0
        scoped = (chunk if chunk.scope else chunk._replace(scope=mark.scope) for chunk in corpus)
        with progress("Seeding", corpus.chunks, "chunks") as bar:
            for batch in batched(scoped, _BATCH_ROWS):
                texts, names = [chunk.text for chunk in batch], [chunk.doc_id for chunk in batch]
                vectors = self._embedder.embed_documents(texts, bar.update, names)
                if not sent:
                    building.create(len(vectors[0]))
                building.insert(batch, vectors, terms, sent)
                sent += len(batch)
                bar.update(sent - bar.n)
        building.flush()
        building.index()
        if (stored := building.count()) != sent:
            raise InputError(
                f"The collection {building.name} changed during the seed ({sent} rows sent, {stored} stored), "
                f"so the old collection stays. Run `{command('seed')}` again."
            )
        building.complete(mark)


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


def resolved_by(mark: Mark) -> Parts:
    """What the lock records of a seed."""
    scope = {"seed-scope": mark.scope} if mark.scope and mark.unscoped else {}
    return {
        "corpus": {"documents": mark.documents, "chunks": mark.chunks} | scope,
        "chunking": {"revision": CHUNKER_REVISION},
        "analyzer": {"chosen": mark.analyzer, "revision": TERMS_REVISION},
    }


def _report(mark: Mark, embedded: int) -> None:
    analyzer = mark.analyzer
    if mark.stemming:
        analyzer += ", with stems" if mark.terms.language else ", which has no stems"
    say(
        f"Seeded {counted(mark.documents, 'document')} in {counted(mark.chunks, 'chunk')} "
        f"({embedded:,} embedded, {mark.chunks - embedded:,} from the cache; analyzer: {analyzer})."
    )
    if mark.scope and mark.unscoped:
        say(f"{counted(mark.unscoped, 'document')} with no scope took the scope {quoted(mark.scope)}.")
