"""The corpus in chunks, but for the files that an earlier seed has read. A bad file shows before any long work."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.limits import MEBIBYTE
from ragsnap.engine.documents import chunking
from ragsnap.engine.documents.chunking import Chunk
from ragsnap.engine.documents.omissions import Omissions
from ragsnap.engine.documents.reading import read_document
from ragsnap.engine.models.protocol import Model
from ragsnap.engine.progress import progress
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document, read_each
from ragsnap.suite.settings.declarations import CorpusSettings
from ragsnap.suite.suite import Suite

_KEPT_IN_MEMORY = 32 * MEBIBYTE


class CorpusEntry(NamedTuple):
    """What came of reading one file, or one line of a JSONL corpus."""

    # Of its name and content.
    digest: str
    doc_id: str
    # Empty if it has none of its own.
    scope: str
    chunks: int
    unreadable: str
    warnings: Sequence[str]
    is_cut: bool


class ChunkedCorpus:
    def __init__(self, suite: Suite, model: Model, known: Iterable[CorpusEntry] = ()) -> None:
        self._suite, self._known = suite, {entry.digest: entry for entry in known}
        self._chunker = chunker_for(suite.settings.corpus, model, suite.settings.embedding.document_prefix)
        self._spool = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 - see close()
        # In corpus order.
        self.entries: list[CorpusEntry] = []
        listing = corpus.listing(suite)
        self.omissions = Omissions(listing)
        with progress("Reading", len(listing.chosen), "documents") as bar:
            for _ in read_each(suite, self._read):
                bar.update()
        # The entries that gave a chunk.
        self.documents = [entry for entry in self.entries if entry.chunks]
        self.unchanged = [entry for entry in self.documents if entry.digest in self._known]
        self.changed = [entry for entry in self.documents if entry.digest not in self._known]
        if not self.documents:
            raise InputError(
                f"{shown(suite.corpus)}: no document with any text ({len(self.omissions.empty)} empty). "
                f"Add documents, or set corpus.path or corpus.include.\n{self.omissions.passed_over()}".strip()
            )

    def _read(self, content: corpus.Content) -> Document:
        digest = _digest(f"{content.name} {content.kind} {bool(content.unclear)} {content.missing}", content.comparable)
        if content.problem or digest not in self._known:
            document = read_document(self._suite, content)
            if document.has_includes:  # Its own bytes do not tell whether it changed.
                digest = _digest(digest, repr(document._replace(origin="", warnings=())))
        entry = self._known.get(digest) or self._chunk(document, digest)
        self.entries.append(entry)
        self._note_omissions(entry)
        # Enough to check its id against the others.
        return Document(entry.doc_id, "", "", "text", entry.scope, content.origin)

    def _chunk(self, document: Document, digest: str) -> CorpusEntry:
        chunks = [] if document.unreadable else self._chunker(document)
        fitted = [chunk._replace(text=chunking.fit_bytes(chunk.text, chunking.TEXT_BYTES)) for chunk in chunks]
        if fitted:
            pickle.dump(fitted, self._spool)
        omitted = (document.unreadable, document.warnings, fitted != chunks)
        return CorpusEntry(digest, document.doc_id, document.scope, len(chunks), *omitted)

    def _note_omissions(self, entry: CorpusEntry) -> None:
        self.omissions.warnings += entry.warnings
        if entry.unreadable:
            self.omissions.unreadable[entry.unreadable].append(entry.doc_id)
        elif not entry.chunks:
            self.omissions.empty.append(entry.doc_id)
        elif entry.is_cut:
            self.omissions.cut.append(entry.doc_id)

    def by_document(self) -> Iterator[list[Chunk]]:
        """The chunks of each changed document."""
        self._spool.seek(0)
        return (pickle.load(self._spool) for _ in self.changed)

    def __iter__(self) -> Iterator[Chunk]:
        return chain.from_iterable(self.by_document())

    def close(self) -> None:
        self._spool.close()


def _digest(name: str, content: str) -> str:
    return hashlib.sha256(f"{name}\0{content}".encode(errors="surrogatepass")).hexdigest()[:20]


def chunker_for(settings: CorpusSettings, model: Model, prefix: str) -> Callable[[Document], list[Chunk]]:
    if settings.chunking == "none":
        return chunking.whole_chunk
    limit = settings.chunk_tokens or model.max_tokens
    if limit > model.max_tokens:
        raise InputError(
            f"corpus.chunk-tokens is {limit}, and the model reads {model.max_tokens} tokens. "
            "Lower it, or raise embedding.max-tokens."
        )
    if model.tokenizer.count(prefix) > limit // 3:
        raise InputError("embedding.document-prefix leaves a chunk too little room. Shorten it.")
    if settings.overlap_tokens > limit // 2:
        raise InputError(
            f"corpus.overlap-tokens is {settings.overlap_tokens}, and a chunk has {limit} tokens. "
            f"Lower it to {limit // 2} or less."
        )
    return chunking.SectionChunker(model.tokenizer.count, limit, prefix, settings.overlap_tokens)
