"""Reads a PowerPoint file. Each slide is a page, and a section under its title that ends with the speaker's notes."""

import re
from collections.abc import Iterator
from typing import Any

import pptx
from lxml import etree

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Converted, legible, one_line
from ragsnap.engine.documents.readers import office
from ragsnap.engine.documents.readers.elements import Element, counted_as, text_of, write_elements
from ragsnap.engine.documents.readers.graphics import graphic_lines, graphic_reference
from ragsnap.engine.documents.readers.office import DRAWING, MATH
from ragsnap.engine.documents.readers.reading_order import Box, in_reading_order

_SLIDE_PART = re.compile(r"ppt/(?:slides|notesSlides|slideLayouts)/[^/]+\.xml")
_TITLES = ("title", "ctrTitle")
# The placeholders of footers, headers, dates and slide numbers.
_RUNNING = ("ftr", "hdr", "dt", "sldNum")
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def read_pptx(data: bytes) -> Converted:
    written: list[str] = []
    starts, length, has_objects = [], 0, False
    with office.unreadable_if_damaged("pptx"):
        parts = office.unpack(data)
        for name in filter(_SLIDE_PART.fullmatch, parts):
            root = office.parse_xml(parts[name])
            etree.strip_elements(root, "{*}contentPart")  # Ink has no text, and python-pptx fails on it.
            parts[name] = etree.tostring(root)
        for slide in pptx.Presentation(office.pack(parts)).slides:
            starts.append(length)
            if slide.element.get("show") not in ("0", "false"):
                has_objects |= slide.element.find(".//{*}oleObj") is not None
                written.append(_slide_text(slide, level=2 if written else 1) + "\n\n")
                length += len(written[-1])
    warnings = (converted.UNREAD_EMBEDDING,) if has_objects else ()
    return Converted("".join(written), pages=tuple(starts), warnings=warnings)


def _slide_text(slide: Any, level: int) -> str:
    """A slide with no title gets an empty heading, so that it does not stand under the title before it."""
    title, body = etree.Element("div"), etree.Element("div")
    for shape in _shapes(slide.shapes):
        element = shape.element
        _add_shape(title if _role(element) in _TITLES else body, element)
        if reference := graphic_reference(element):
            for line in graphic_lines(slide.part.related_part(reference).blob):
                etree.SubElement(body, "p").text = line
    if slide.has_notes_slide:
        for shape in _shapes(slide.notes_slide.shapes):
            _add_shape(body, shape.element)
    name = one_line(write_elements(title))
    return f"{converted.write_heading(level, name)}\n\n{write_elements(body)}"


def _shapes(group: Any) -> Iterator[Any]:
    """In reading order. A group is read as a whole, and titles are no part of the layout."""
    shapes, boxes = list(group), []
    for number, shape in enumerate(shapes):
        element = shape.element
        if element.xpath("*/p:cNvPr[@hidden='1' or @hidden='true']") or _role(element) in _RUNNING:
            continue
        length = len(text_of(element).strip())
        if _role(element) in _TITLES:
            yield shape
        elif length or graphic_reference(element) or element.xpath(".//p:nvPicPr/p:cNvPr[@descr!='']"):
            top, left = shape.top or 0, shape.left or 0
            boxes.append(Box(top, left, top + (shape.height or 0), left + (shape.width or 0), length, number))
    # A picture often lies behind several boxes, and must not decide their order.
    pictures = {box for box in boxes if shapes[box.number].element.tag.endswith("}pic")}
    behind = [
        picture for picture in sorted(pictures) if any(picture.holds(box) for box in boxes if box not in pictures)
    ]
    for box in [*in_reading_order([box for box in boxes if box not in behind]), *behind]:
        shape = shapes[box.number]
        yield from _shapes(shape.shapes) if hasattr(shape, "shapes") else [shape]


def _role(shape: Element) -> str:
    placeholder = shape.find("*/*/{*}ph")
    return "" if placeholder is None else placeholder.get("type", "")


def _add_shape(parent: Element, shape: Element) -> None:
    if shape.find(f".//{DRAWING}tbl") is None:
        _add_paragraphs(parent, shape)
        for picture in shape.iterfind("{*}nvPicPr/{*}cNvPr"):
            etree.SubElement(etree.SubElement(parent, "p"), "img", alt=legible(picture.get("descr", "")))
        return
    table = etree.SubElement(parent, "table")
    for row in shape.iter(f"{DRAWING}tr"):
        cells = etree.SubElement(table, "tr")
        for cell in row.iterfind(f"{DRAWING}tc"):
            if {cell.get("hMerge"), cell.get("vMerge")}.isdisjoint(("1", "true")):
                spans = {"colspan": cell.get("gridSpan", "1"), "rowspan": cell.get("rowSpan", "1")}
                _add_paragraphs(etree.SubElement(cells, "td", spans), cell)


def _add_paragraphs(parent: Element, shape: Element) -> None:
    lines = etree.SubElement(parent, "p")
    # Level of indentation -> how many numbered paragraphs it has had in a row.
    counts: dict[int, int] = {}
    for paragraph in shape.iter(f"{DRAWING}p"):
        if paragraph.find(".//{*}t") is None:
            continue
        etree.SubElement(lines, "span").text = _number(paragraph, counts)
        for part in paragraph.iter(f"{DRAWING}r", f"{DRAWING}fld", f"{DRAWING}br", f"{MATH}oMath"):
            text = office.formula_text(part) if part.tag == f"{MATH}oMath" else part.findtext(f"{DRAWING}t")
            etree.SubElement(lines, _tag(part)).text = legible(text or "")
        etree.SubElement(lines, "br")


def _tag(run: Element) -> str:
    if run.tag == f"{DRAWING}br":
        return "br"
    style = run.find(f"{DRAWING}rPr")
    if style is None:
        return "span"
    if style.get("strike", "noStrike") != "noStrike":
        return "s"
    raised_by = float(style.get("baseline", "0").rstrip("%"))
    if raised_by:
        return "sup" if raised_by > 0 else "sub"
    return "span"


def _number(paragraph: Element, counts: dict[int, int]) -> str:
    style = paragraph.find(f"{DRAWING}pPr")
    level = 0 if style is None else int(style.get("lvl", "0"))
    numbering = paragraph.find(f"{DRAWING}pPr/{DRAWING}buAutoNum")
    before = counts.get(level, 0)
    for ended in [each for each in counts if each >= level]:
        del counts[ended]
    if numbering is None:
        return ""
    counts[level] = before + 1
    scheme = numbering.get("type", "")
    number = counted_as(int(numbering.get("startAt", "1")) + before, _NUMBER_STYLES.get(scheme[:7], "1"))
    if scheme.endswith("ParenBoth"):
        return f"({number}) "
    return f"{number}) " if scheme.endswith("ParenR") else f"{number}. "
