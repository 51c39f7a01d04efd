"""Reads a PDF through PDFium. It runs no script, follows no link, and does not recognise text in pictures."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from ragsnap.base.text import listed, normalize
from ragsnap.engine.documents.converted import UNREAD_EMBEDDING, Converted, UnreadableError, legible, one_line
from ragsnap.engine.documents.readers.pdf import forms
from ragsnap.engine.documents.readers.pdf.glyphs import is_garbled, is_mostly_signs
from ragsnap.engine.documents.readers.pdf.headings import Bookmark
from ragsnap.engine.documents.readers.pdf.layout import write_pages
from ragsnap.engine.documents.readers.pdf.lines import Line, read_lines, with_marks_in_place

_PICTURES, _GARBLED = "are pictures with no text", "have garbled text, which was left out"
# A scan may have a stamp or a page number in real text, of up to so many characters.
_LONGEST_STAMP = 80


def read_pdf(data: bytes) -> Converted:
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
                raise UnreadableError("it is a form that only Adobe's reader shows. Print it to a plain PDF")
            pages, faults = _read_pages(document)
            bookmarks = list(_bookmarks(document))
            title, subject = (_property(document, name) for name in ("Title", "Subject"))
            has_attachments = document.count_attachments() > 0
    except pypdfium2.PdfiumError as error:
        is_locked = getattr(error, "err_code", None) in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise UnreadableError("it needs a password" if is_locked else "it is damaged, or not a PDF") from None
    if faults and not any(map(_has_text, pages)):
        reason = "has garbled text" if _GARBLED in faults else "is a scan with no text"
        raise UnreadableError(f"it {reason}, and needs OCR first")
    # The title in a file's properties is often that of its template, so it counts only if the first page shows it.
    is_shown = bool(title and pages) and normalize(title) in normalize(" ".join(line.text for line in pages[0]))
    text, starts = write_pages(pages, bookmarks)
    warnings = [f"these pages {fault}, and need OCR: {listed(numbers, 20)}" for fault, numbers in faults.items()]
    if has_attachments:
        warnings.append(UNREAD_EMBEDDING)
    return Converted(text, title if is_shown else "", "", subject, starts, tuple(warnings))


def _read_pages(document: Any) -> tuple[list[list[Line]], dict[str, list[str]]]:
    """The lines of each page, and for each fault the numbers of the pages that have it."""
    if document.get_formtype() == pdfium.FORMTYPE_ACRO_FORM:
        document.init_forms()
    pages, faults = [], defaultdict(list)
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
            lines, fault = _read_page(page, text_page, index, document.formenv)
        pages.append(lines)
        if fault:
            faults[fault].append(str(index + 1))
    return pages, faults


def _read_page(page: Any, text_page: Any, index: int, form: Any) -> tuple[list[Line], str]:
    _, foot, _, top = page.get_bbox()
    entries = forms.entries(page, form)
    lines = [line for line in read_lines(text_page, index, foot, top, bool(entries)) if line.from_edge > -0.01]
    # Text with no ink is what OCR found in a picture. With no picture, nobody sees it.
    if any(line.is_invisible for line in lines) and not _pictured_share(page):
        lines = [line for line in lines if not line.is_invisible]
    sound = [line for line in lines if not is_garbled(line.text)]
    text = "".join([line.text for line in sound])
    fault = _GARBLED if len(sound) < len(lines) else ""
    if is_mostly_signs(text):
        sound, fault = [], _GARBLED
    elif len(text) <= _LONGEST_STAMP and not fault and _is_picture(page, _has_text(sound)):
        fault = _PICTURES
    sound = with_marks_in_place(sound)
    for entry in entries:
        forms.fill_in(sound, entry, index)
    return sound, fault


def _is_picture(page: Any, has_text: bool) -> bool:
    """Letters may also be drawn as outlines, each an object."""
    if has_text:
        return _pictured_share(page) > 0.5
    return _pictured_share(page) > 0 or pdfium.FPDFPage_CountObjects(page) > 10


def _pictured_share(page: Any) -> float:
    boxes = (picture.get_bounds() for picture in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return float(area / (page.get_width() * page.get_height() or 1))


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
