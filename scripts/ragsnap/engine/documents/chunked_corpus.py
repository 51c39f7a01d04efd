"""The whole corpus in chunks. It is read once, so that a bad file shows before any long work."""

import pickle
import tempfile
from collections.abc import Callable, Iterator

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.limits import MEBIBYTE
from ragsnap.engine.documents import chunking, language
from ragsnap.engine.documents.chunking import Chunk
from ragsnap.engine.documents.omissions import Omissions
from ragsnap.engine.documents.reading import read_corpus
from ragsnap.engine.models.protocol import Model
from ragsnap.engine.progress import progress
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document
from ragsnap.suite.settings.declarations import CorpusSettings
from ragsnap.suite.suite import Suite

_KEPT_IN_MEMORY = 32 * MEBIBYTE


class ChunkedCorpus:
    def __init__(self, suite: Suite, model: Model) -> None:
        # Of the documents that gave a chunk: how many there are, and how many have no scope of their own.
        self.documents = self.unscoped = 0
        self.chunks = 0
        self.sample = language.Sample()
        listing = corpus.listing(suite)
        self._omissions = Omissions(listing)
        self._spool = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 - see close()
        chunker = chunker_for(suite.settings.corpus, model, suite.settings.embedding.document_prefix)
        with progress("Reading", len(listing.chosen), "documents") as bar:
            for document in read_corpus(suite):
                self._add(document, chunker(document))
                bar.update()
        if not self.chunks:
            raise InputError(
                f"{shown(suite.corpus)}: no document with any text ({len(self._omissions.empty)} empty). "
                f"Add documents, or set corpus.path or corpus.include.\n{self._omissions.passed_over()}".strip()
            )

    def _add(self, document: Document, chunks: list[Chunk]) -> None:
        self._omissions.warnings += document.warnings
        if document.unreadable:
            self._omissions.unreadable[document.unreadable].append(document.doc_id)
            return
        if not chunks:
            self._omissions.empty.append(document.doc_id)
            return
        self.sample.add(_opening(chunks))
        self.documents += 1
        self.unscoped += not document.scope
        self.chunks += len(chunks)
        fitted = [chunk._replace(text=chunking.fit_bytes(chunk.text, chunking.TEXT_BYTES)) for chunk in chunks]
        if fitted != chunks:
            self._omissions.cut.append(document.doc_id)
        pickle.dump(fitted, self._spool)

    def __iter__(self) -> Iterator[Chunk]:
        self._spool.seek(0)
        for _ in range(self.documents):
            yield from pickle.load(self._spool)

    def report(self) -> None:
        """Tells the user of all that is not in the chunks."""
        self._omissions.report()

    def close(self) -> None:
        self._spool.close()


def _opening(chunks: list[Chunk]) -> str:
    """From the chunks, since a file may well start with a script or a picture's bytes."""
    return " ".join(chunk.text[:1000] for chunk in chunks[:10])[:1000]


def chunker_for(settings: CorpusSettings, model: Model, prefix: str) -> Callable[[Document], list[Chunk]]:
    if settings.chunking == "none":
        return chunking.whole_chunk
    limit = settings.chunk_tokens or model.max_tokens
    if limit > model.max_tokens:
        raise InputError(
            f"corpus.chunk-tokens is {limit}, and the model reads {model.max_tokens} tokens. "
            "Lower it, or raise embedding.max-tokens."
        )
    if model.count_tokens(prefix) > limit // 3:
        raise InputError("embedding.document-prefix leaves a chunk too little room. Shorten it.")
    if settings.overlap_tokens > limit // 2:
        raise InputError(
            f"corpus.overlap-tokens is {settings.overlap_tokens}, and a chunk has {limit} tokens. "
            f"Lower it to {limit // 2} or less."
        )
    return chunking.SectionChunker(model.count_tokens, limit, prefix, settings.overlap_tokens)
