"""Puts what was filled into a form, or typed onto a page, where it is seen."""

import ctypes
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from ragsnap.engine.documents.converted import check_box, one_line
from ragsnap.engine.documents.readers.pdf.lines import Line, Word

_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)


class Entry(NamedTuple):
    text: str
    left: float
    right: float
    bottom: float
    top: float


def entries(page: Any, form: Any) -> list[Entry]:
    """From the top of the page. `form` is the document's form environment, or None."""
    found = []
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        text = _shown(annotation, form).strip()
        if text and not pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            box = pdfium.FS_RECTF()
            pdfium.FPDFAnnot_GetRect(annotation, box)
            found.append(Entry(one_line(text), *sorted((box.left, box.right)), *sorted((box.bottom, box.top))))
        pdfium.FPDFPage_CloseAnnot(annotation)
    return sorted(found, key=lambda entry: -entry.top)


def _shown(annotation: Any, form: Any) -> str:
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype == pdfium.FPDF_ANNOT_FREETEXT:
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    field_type = pdfium.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field_type < 0:  # A merge of files often keeps the fields, and loses the form that lists them.
        state = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS")
        return check_box(state != "Off") if state else _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    if field_type in _TICKED:
        return check_box(pdfium.FPDFAnnot_IsChecked(form, annotation))
    if field_type in _CHOSEN:
        options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
        if chosen := [at for at in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, at)]:
            return ", ".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, at) for at in chosen)
    elif pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(read: Any, *arguments: Any) -> str:
    size = read(*arguments, None, 0)
    buffer = (pdfium.FPDF_WCHAR * (size // ctypes.sizeof(pdfium.FPDF_WCHAR)))()
    read(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "ignore").rstrip("\0")


def fill_in(lines: list[Line], entry: Entry, page: int) -> None:
    """Beside its label if that is on its line, or else below the nearest line above it. The lines have their words."""
    word = Word(entry.left, entry.right, entry.text)

    def distance(line: Line) -> float:
        right = line.words[-1].right if line.words else line.left
        return max(line.left - entry.right, entry.left - right, 0) + abs(entry.top - line.height)

    if beside := [line for line in lines if line.words and entry.bottom - 2 <= line.height < entry.top - 2]:
        line = min(beside, key=distance)
        line.words = sorted([*line.words, word], key=lambda each: each.left)
        line.text, line.gaps = " ".join(each.text for each in line.words), 0
        return
    label = min((line for line in lines if line.height >= entry.top - 2), key=distance, default=None)
    size = min(label.size, 10.0) if label else 10.0
    own = Line(entry.text, page, entry.left, max(entry.top - size, entry.bottom), size, False, [word])
    lines.insert(lines.index(label) + 1 if label else 0, own)
