"""Reads a PDF through PDFium. It runs no script, follows no link, and does not recognise text in pictures."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from ragsnap.base import limits
from ragsnap.base.text import listed, normalize
from ragsnap.engine.documents.converted import Converted, UnreadableError, legible, one_line
from ragsnap.engine.documents.readers.pdf.headings import Bookmark
from ragsnap.engine.documents.readers.pdf.layout import write_pages
from ragsnap.engine.documents.readers.pdf.lines import Line, read_lines


def read_pdf(data: bytes) -> Converted:
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > limits.PDF_PAGES:
                raise UnreadableError(f"it has {len(document):,} pages, and the limit is {limits.PDF_PAGES:,}")
            pages, scanned = _read_pages(document)
            bookmarks = list(_bookmarks(document))
            title, subject = (_property(document, name) for name in ("Title", "Subject"))
    except pypdfium2.PdfiumError as error:
        is_locked = getattr(error, "err_code", None) in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise UnreadableError("it needs a password" if is_locked else "it is damaged, or not a PDF") from None
    if scanned and not any(map(_has_text, pages)):
        raise UnreadableError("it is a scan with no text, and needs OCR first")
    # The title in a file's properties is often that of its template, so it counts only if the first page shows it.
    is_shown = bool(title and pages) and normalize(title) in normalize(" ".join(line.text for line in pages[0]))
    text, starts = write_pages(pages, bookmarks)
    warnings = (f"these pages are pictures with no text, and need OCR: {listed(scanned)}",) if scanned else ()
    return Converted(text, title if is_shown else "", "", subject, starts, warnings)


def _read_pages(document: Any) -> tuple[list[list[Line]], list[str]]:
    """The lines of each page, and the numbers of the pages that have a picture and no text."""
    pages, scanned, characters = [], [], 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
            characters += text_page.count_chars()
            if characters > limits.UNPACKED_BYTES:
                raise UnreadableError(f"its text unpacks to more than {limits.UNPACKED_BYTES // limits.MEBIBYTE} MiB")
            _, foot, _, top = page.get_bbox()
            pages.append(read_lines(text_page, index, foot, top))
            if not _has_text(pages[-1]) and next(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]), None):
                scanned.append(str(index + 1))
    return pages, scanned


def _has_text(lines: list[Line]) -> bool:
    return any(legible(line.text).strip() for line in lines)


def _bookmarks(document: Any) -> Iterator[Bookmark]:
    for bookmark in document.get_toc():
        destination = bookmark.get_dest()
        if destination and (page := destination.get_index()) is not None:
            try:
                yield Bookmark(page, bookmark.level, bookmark.get_title())
            except UnicodeError:
                continue


def _property(document: Any, name: str) -> str:
    try:
        return one_line(document.get_metadata_value(name))
    except UnicodeError:
        return ""
