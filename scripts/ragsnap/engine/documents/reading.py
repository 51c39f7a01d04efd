"""Reads the corpus into documents that can be chunked. Each reader is imported only when a file needs it."""

import posixpath
from collections.abc import Iterator
from functools import partial

from ragsnap.base.encodings import decode_guessing
from ragsnap.base.errors import InputError
from ragsnap.base.files import is_unclear, unify_line_ends
from ragsnap.base.text import listed
from ragsnap.engine.documents import site_markup
from ragsnap.engine.documents.chunking import whole_chunk
from ragsnap.engine.documents.converted import Converted, UnreadableError, checked
from ragsnap.engine.documents.front_matter import read_yaml, why_hidden
from ragsnap.engine.documents.worker import UnfinishedError, Worker
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document, document_of, read_each
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

# Raise this when a change to a reader moves results, so that diff can name it.
READERS_REVISION = 2
NO_TEXT = "it has no text"
_GUESSED = "it is not UTF-8, and was read as Windows-1252. If that is wrong, save it as UTF-8 or set corpus.encoding"
_MISSING = "these includes were left out, since they are no UTF-8 text files of the corpus folder"
_WORKER = Worker()


class _File:
    """What a reader may ask for."""

    def __init__(self, suite: Suite, content: Content) -> None:
        self._suite, self._content = suite, content
        self.encoding = suite.settings.corpus.encoding
        self.data = content.data or content.unclear or content.text.encode()
        self.has_includes = False
        self.warnings: tuple[str, ...] = ()

    def text(self) -> str:
        data = self._content.data or self._content.unclear
        if not data:
            return self._content.text
        if is_unclear(data, self.encoding):
            self.warnings = (_GUESSED,)
        return unify_line_ends(decode_guessing(data, self._content.path, self.encoding, corpus.ENCODING_OPTION))

    def included(self, path: str) -> str | None:
        """Only a document of the corpus, since a change to any other file would not make the fixtures stale."""
        self.has_includes = True
        name = posixpath.normpath(posixpath.join(posixpath.dirname(self._content.name), path)).lstrip("/")
        chosen = _listing(self._suite).chosen
        if name not in chosen or corpus.kind_of(name) in corpus.PACKED_KINDS:
            return None
        return _File(self._suite, corpus.read_file(name, chosen[name], self.encoding)).text()


def _read(file: _File, kind: str) -> Converted:
    if kind in corpus.PACKED_KINDS:
        return _WORKER.convert(kind, file.data)
    match kind:
        case "html":
            from ragsnap.engine.documents.readers.html import read_html

            return read_html(file.data, lambda _: file.text())
        case "rst":
            from ragsnap.engine.documents.readers.rst import read_rst

            return read_rst(file.text(), file.included)
        case "csv":
            from ragsnap.engine.documents.readers.sheets import read_csv

            return read_csv(file.text())
    raise UnreadableError("it is not text, and ragsnap has no reader for its type")


def read_corpus(suite: Suite) -> Iterator[Document]:
    """Each document as Markdown, for `sections`. One that is passed over has no text, and says why in `unreadable`."""
    return read_each(suite, partial(read_document, suite))


def read_document(suite: Suite, content: Content) -> Document:
    file = _File(suite, content)
    if content.unclear:
        file.text()  # It refuses all but Windows-1252, as which the content has been read.
    document = document_of(content, suite.settings.corpus.scope_from_folder, read_yaml)
    # Sphinx publishes its sources under this suffix.
    kind = "rst" if content.name.lower().endswith(".rst.txt") else content.kind
    if reason := why_hidden(document.front_matter):
        return document._replace(text="", unreadable=reason, warnings=())
    if content.missing:
        file.warnings += (f"{_MISSING}: {listed(content.missing)}",)
    if kind in corpus.MARKDOWN_KINDS:
        kind = "mdx" if site_markup.is_mdx(document.text) else kind
        document = document._replace(text=site_markup.plain_markdown(document.text), kind=kind)
    elif kind not in ("text", corpus.RECORD):
        document = _as_converted(document, file, kind)
    warnings = (*document.warnings, *(f"{content.origin}: {warning}." for warning in file.warnings))
    return document._replace(warnings=warnings, has_includes=file.has_includes)


def _as_converted(document: Document, file: _File, kind: str) -> Document:
    from ragsnap.engine.documents.conversion_cache import CacheEntry

    entry = CacheEntry(file.data, kind, file.encoding)
    converted = entry.get()
    if not converted:
        try:
            converted = checked(kind, partial(_read, file, kind))
        except UnfinishedError as error:
            raise InputError(f"{document.origin}: {error}") from None
        except UnreadableError as error:
            return document._replace(text="", kind="converted", unreadable=str(error))
        converted = converted._replace(warnings=file.warnings + converted.warnings)
        if not file.has_includes:
            entry.put(converted)
    file.warnings = converted.warnings
    return document._replace(
        title=converted.title,
        text=converted.text,
        kind="converted",
        fallback_title=converted.fallback_title or document.fallback_title,
        description=converted.description,
        pages=converted.pages,
    )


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


def needs_readers(suite: Suite) -> bool:
    """Whether the corpus has more than plain Markdown and text."""
    chosen = _listing(suite).chosen
    if any(corpus.kind_of(name) not in corpus.TEXT_KINDS for name in chosen):
        return True
    pages = (each for each in corpus.contents(suite) if each.kind in corpus.MARKDOWN_KINDS) if chosen else ()
    return any(page.own_text not in ("", page.text) or site_markup.has_markup(page.text) for page in pages)


def _listing(suite: Suite) -> corpus.Listing:
    return suite.once(("listing", corpus.selection(suite)), lambda: corpus.listing(suite))
