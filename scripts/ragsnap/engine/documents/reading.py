"""Reads the corpus into documents that can be chunked. Each reader is imported only when a file needs it."""

import posixpath
from collections.abc import Callable, Iterator
from functools import partial

from ragsnap.base.errors import InputError
from ragsnap.base.files import decode_guessing, unify_line_ends
from ragsnap.engine.documents.chunking import whole_chunk
from ragsnap.engine.documents.conversion_cache import CacheEntry
from ragsnap.engine.documents.converted import Converted, UnreadableError
from ragsnap.engine.documents.front_matter import read_yaml
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document, document_of, read_each
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

NO_TEXT = "it has no text"


class _File:
    """What a reader may ask for."""

    def __init__(self, suite: Suite, content: Content) -> None:
        self._suite, self._content = suite, content
        self.data = content.data or content.text.encode()
        self.has_includes = False

    def text(self) -> str:
        if not self._content.data:
            return self._content.text
        encoding = self._suite.settings.corpus.encoding
        return unify_line_ends(decode_guessing(self.data, self._content.path, encoding, corpus.ENCODING_OPTION))

    def included(self, path: str) -> str | None:
        """Only a document of the corpus, since a change to any other file would not make the fixtures stale."""
        self.has_includes = True
        name = posixpath.normpath(posixpath.join(posixpath.dirname(self._content.name), path)).lstrip("/")
        chosen = _listing(self._suite).chosen
        if name not in chosen or corpus.kind_of(name) in corpus.PACKED_KINDS:
            return None
        return _File(self._suite, corpus.read_file(name, chosen[name], self._suite.settings.corpus.encoding)).text()


def _html(file: _File) -> Converted:
    from ragsnap.engine.documents.readers.html import read_html

    return read_html(file.data, lambda _: file.text())


def _pdf(file: _File) -> Converted:
    from ragsnap.engine.documents.readers.pdf.reader import read_pdf

    return read_pdf(file.data)


def _docx(file: _File) -> Converted:
    from ragsnap.engine.documents.readers.docx import read_docx

    return read_docx(file.data)


def _rst(file: _File) -> Converted:
    from ragsnap.engine.documents.readers.rst import read_rst

    return read_rst(file.text(), file.included)


_READERS: dict[str, Callable[[_File], Converted]] = {"html": _html, "pdf": _pdf, "docx": _docx, "rst": _rst}


def read_corpus(suite: Suite) -> Iterator[Document]:
    """A file that cannot be read gives a document with no text, which says why in `unreadable`."""
    return read_each(suite, partial(read_document, suite))


def read_document(suite: Suite, content: Content) -> Document:
    document = document_of(content, suite.settings.corpus.scope_from_folder, read_yaml)
    # Sphinx publishes its sources under this suffix.
    kind = "rst" if content.name.lower().endswith(".rst.txt") else content.kind
    if kind not in _READERS:
        return document
    try:
        converted = _convert(_File(suite, content), kind, suite.settings.corpus.encoding)
    except UnreadableError as error:
        return document._replace(text="", kind="converted", unreadable=str(error))
    return document._replace(
        title=converted.title,
        text=converted.text,
        kind="converted",
        fallback_title=converted.fallback_title or document.fallback_title,
        description=converted.description,
        pages=converted.pages,
        warnings=tuple(f"{content.origin}: {warning}." for warning in converted.warnings),
    )


def _convert(file: _File, kind: str, encoding: str) -> Converted:
    entry = CacheEntry(file.data, kind, encoding)
    if cached := entry.get():
        return cached
    try:
        converted = _READERS[kind](file)
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        # One odd file among thousands must be named, and must not stop the rest.
        raise UnreadableError(f"the {kind} reader failed on it ({type(error).__name__}: {error})") from None
    if not file.has_includes:
        entry.put(converted)
    return converted


def why_passed_over(suite: Suite, doc_id: str) -> str:
    """Why a file that the settings choose gave no document, as a phrase such as "it is a scan with no text"."""
    path = _listing(suite).chosen.get(doc_id)
    if path is None:
        return ""
    try:
        document = read_document(suite, corpus.read_file(doc_id, path, suite.settings.corpus.encoding))
    except InputError:
        return ""
    return document.unreadable or ("" if whole_chunk(document) else NO_TEXT)


def _listing(suite: Suite) -> corpus.Listing:
    return suite.once(("listing", corpus.selection(suite)), lambda: corpus.listing(suite))
