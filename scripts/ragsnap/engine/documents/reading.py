"""Reads the corpus into documents that can be chunked. Each reader is imported only when a file needs it."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import yaml

from ragsnap.base.encodings import decode_guessing
from ragsnap.base.errors import InputError
from ragsnap.base.files import is_unclear, unify_line_ends
from ragsnap.engine.documents.chunking import whole_chunk
from ragsnap.engine.documents.conversion_cache import CacheEntry
from ragsnap.engine.documents.converted import Converted, UnreadableError, check_length
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import Document, FrontMatterError, document_of, read_each
from ragsnap.suite.corpus.files import Content
from ragsnap.suite.suite import Suite

# Raise this when a change to a reader moves results, so that diff can name it.
READERS_REVISION = 1
NO_TEXT = "it has no text"
_GUESSED = "it is not UTF-8, and was read as Windows-1252. If that is wrong, save it as UTF-8 or set corpus.encoding"
_OWN_FIELDS = re.compile(r"(?m)^(?:docId|kbScope|title)\s*:")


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
    match kind:
        case "html":
            from ragsnap.engine.documents.readers.html import read_html

            return read_html(file.data, lambda _: file.text())
        case "pdf":
            from ragsnap.engine.documents.readers.pdf.reader import read_pdf

            return read_pdf(file.data)
        case "docx":
            from ragsnap.engine.documents.readers.docx import read_docx

            return read_docx(file.data)
        case "rst":
            from ragsnap.engine.documents.readers.rst import read_rst

            return read_rst(file.text(), file.included)
        case "csv":
            from ragsnap.engine.documents.readers.sheets import read_csv

            return read_csv(file.text())
        case "workbook":
            from ragsnap.engine.documents.readers.workbooks import read_workbook

            return read_workbook(file.data)
        case "pptx":
            from ragsnap.engine.documents.readers.slides import read_pptx

            return read_pptx(file.data)
    raise UnreadableError("it is not text, and ragsnap has no reader for its type")


def read_corpus(suite: Suite) -> Iterator[Document]:
    """A file that cannot be read gives a document with no text, which says why in `unreadable`."""
    return read_each(suite, partial(read_document, suite))


def read_document(suite: Suite, content: Content) -> Document:
    file = _File(suite, content)
    if content.unclear:
        content = content._replace(text=file.text())
    document = document_of(content, suite.settings.corpus.scope_from_folder, read_yaml)
    # Sphinx publishes its sources under this suffix.
    kind = "rst" if content.name.lower().endswith(".rst.txt") else content.kind
    if kind in (*corpus.TEXT_KINDS, corpus.RECORD):
        return document._replace(warnings=(*document.warnings, *(f"{content.origin}: {it}." for it in file.warnings)))
    try:
        converted = _convert(file, kind)
    except UnreadableError as error:
        return document._replace(text="", kind="converted", unreadable=str(error), has_includes=file.has_includes)
    return document._replace(
        title=converted.title,
        text=converted.text,
        kind="converted",
        fallback_title=converted.fallback_title or document.fallback_title,
        description=converted.description,
        pages=converted.pages,
        warnings=(*document.warnings, *(f"{content.origin}: {warning}." for warning in converted.warnings)),
        has_includes=file.has_includes,
    )


def _convert(file: _File, kind: str) -> Converted:
    entry = CacheEntry(file.data, kind, file.encoding)
    if cached := entry.get():
        return cached
    try:
        converted = _read(file, kind)
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        # One odd file among thousands must be named, and must not stop the rest.
        raise UnreadableError(f"the {kind} reader failed on it ({type(error).__name__}: {error})") from None
    check_length(len(converted.text))
    converted = converted._replace(warnings=file.warnings + converted.warnings)
    if not file.has_includes:
        entry.put(converted)
    return converted


def read_yaml(text: str, origin: str) -> dict[str, Any] | None:
    """For front matter."""
    try:
        # The base loader leaves every value as text, so 007 and "no" stay what they are.
        fields = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if text.strip() else {}
    except (yaml.YAMLError, RecursionError) as error:
        if not _OWN_FIELDS.search(text) and not re.match(r"\s*[\w-]+:", text):
            return None
        mark = getattr(error, "problem_mark", None)
        raise FrontMatterError(
            f"{origin}{f', line {mark.line + 2}' if mark else ''}: the front matter is not valid YAML "
            f"({getattr(error, 'problem', error)}), so only its one-line fields were read. "
            "Put a value that has a colon or a brace in quotes."
        ) from None
    return fields if isinstance(fields, dict) else None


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
    """Whether the corpus has more than Markdown and plain text."""
    return any(corpus.kind_of(name) not in corpus.TEXT_KINDS for name in _listing(suite).chosen)


def _listing(suite: Suite) -> corpus.Listing:
    return suite.once(("listing", corpus.selection(suite)), lambda: corpus.listing(suite))
