"""Reads a Word document through mammoth, which leaves out headers, footers, comments and deleted text.

The XML is rewritten first, so that mammoth reads all that Word shows, and nothing that Word hides.
"""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

import mammoth
from lxml import etree

from ragsnap.engine.documents.converted import UNREAD_EMBEDDING, Converted, one_line
from ragsnap.engine.documents.readers import office
from ragsnap.engine.documents.readers.elements import Element, counted_as, empty, text_of, write_elements
from ragsnap.engine.documents.readers.graphics import graphic_lines, graphic_reference
from ragsnap.engine.documents.readers.html import parse
from ragsnap.engine.documents.readers.office import MATH, parse_xml

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
ON = ("on", "1", "true")
_LIST_TYPES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_COUNTED_IN_CHINESE = ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand")
_MOST_ANCESTORS = 10
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_STYLE_MAP = [
    "p[style-name='Title'] => p.title:fresh",
    "p[style-name^='toc '] => !",
    "p[style-name='table of figures'] => !",
    *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in ("Source Code", "Code", "HTML Preformatted")),
    *(f"p.OutlineLevel{level} => h{min(level + 1, 6)}:fresh" for level in range(9)),
    *(f"p.BulletLevel{level} => {'ul|ol > li > ' * level}ul > li:fresh" for level in range(9)),
    *(f"p.NumberedLevel{level} => {'ul|ol > li > ' * level}ol > li[type='none']:fresh" for level in range(9)),
]
_TEXT_PART = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
_EMBEDDING = re.compile(rb':altChunk |ProgID="(?:Excel|Word|PowerPoint|Visio|Acro)')
# mammoth drops each of these with the text in it.
_WRAPPERS = ("fldSimple", "dir", "bdo", "ruby", "rubyBase")
_STAND_INS = {"cr": "br", "ptab": "tab"}
_SYMBOL_FONTS = ("Symbol", "Webdings", "Wingdings", "Wingdings 2", "Wingdings 3")


def value_at(element: Element | None, path: str) -> str | None:
    """A switch that has no value is on."""
    found = None if element is None else element.find(path.replace("w:", WORD))
    return None if found is None else found.get(f"{WORD}val", "on")


def by_attribute(root: Element, name: str, attribute: str) -> dict[str | None, Element]:
    return {each.get(WORD + attribute): each for each in root.iter(WORD + name)}


class Styles:
    def __init__(self, xml: bytes) -> None:
        self.by_id = by_attribute(parse_xml(xml), "style", "styleId")

    def value(self, element: Element | None, path: str, style_path: str = "w:pPr/w:pStyle") -> str | None:
        """A property of a paragraph or a run: its own, or that of its style, or of one on which that is based."""
        for _ in range(_MOST_ANCESTORS):
            if element is None:
                break
            if (value := value_at(element, path)) is not None:
                return value
            element, style_path = self.by_id.get(value_at(element, style_path)), "w:basedOn"
        return None


class ListItem(NamedTuple):
    level: int
    # Such as "4.2" or "(b)". A bullet has none.
    label: str | None


class Numbering:
    """It must be asked about each paragraph, in order."""

    def __init__(self, xml: bytes, styles: Styles) -> None:
        root, self._styles = parse_xml(xml), styles
        self._lists = by_attribute(root, "num", "numId")
        self._definitions = by_attribute(root, "abstractNum", "abstractNumId")
        # Lists that share a definition count on from each other. Definition -> level -> its last number.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str, int]] = set()

    def next_item(self, paragraph: Element) -> ListItem | None:
        list_id = self._styles.value(paragraph, "w:pPr/w:numPr/w:numId")
        definition = self._definition(list_id)
        if list_id is None or definition is None:
            return None
        level = self._level_of(paragraph, definition)
        self._count(list_id, definition, level)
        rule = self._rule(list_id, definition, level)
        if rule is None or value_at(rule, "w:numFmt") == "bullet":
            return ListItem(level, None)

        def number(found: re.Match[str]) -> str:
            shown = int(found[1]) - 1
            own_rule = self._rule(list_id, definition, shown)
            count = self._counts[definition].setdefault(shown, _start(own_rule))
            return _spelled(count, None if value_at(rule, "w:isLgl") in ON else value_at(own_rule, "w:numFmt"))

        pattern = value_at(rule, "w:lvlText")
        if pattern is None:
            pattern = f"%{level + 1}."
        return ListItem(level, re.sub(r"%(\d)", number, pattern))

    def _definition(self, list_id: str | None) -> Element | None:
        definition = self._definitions.get(value_at(self._lists.get(list_id), "w:abstractNumId"))
        if style_id := value_at(definition, "w:numStyleLink"):
            linked = self._lists.get(value_at(self._styles.by_id.get(style_id), "w:pPr/w:numPr/w:numId"))
            return self._definitions.get(value_at(linked, "w:abstractNumId"))
        return definition

    def _level_of(self, paragraph: Element, definition: Element) -> int:
        if level := self._styles.value(paragraph, "w:pPr/w:numPr/w:ilvl"):
            return min(max(int(level), 0), 8)
        style_id = value_at(paragraph, "w:pPr/w:pStyle")
        rules = definition.iterfind(f"{WORD}lvl")
        return next((at for at, rule in enumerate(rules) if style_id and value_at(rule, "w:pStyle") == style_id), 0)

    def _override(self, list_id: str, level: int) -> Element | None:
        return self._lists[list_id].find(f"{WORD}lvlOverride[@{WORD}ilvl='{level}']")

    def _rule(self, list_id: str, definition: Element, level: int) -> Element | None:
        override = self._override(list_id, level)
        rule = None if override is None else override.find(f"{WORD}lvl")
        return definition.find(f"{WORD}lvl[@{WORD}ilvl='{level}']") if rule is None else rule

    def _count(self, list_id: str, definition: Element, level: int) -> None:
        counts = self._counts[definition]
        restart = value_at(self._override(list_id, level), "w:startOverride")
        if restart and ((list_id, level) not in self._started or level not in counts):
            counts[level] = int(restart)
        elif level in counts:
            counts[level] += 1
        else:
            counts[level] = _start(self._rule(list_id, definition, level))
        self._started.add((list_id, level))
        for deeper in [each for each in counts if each > level]:
            # A level starts again after any level above it, unless it names the last one that counts.
            if level < int(value_at(self._rule(list_id, definition, deeper), "w:lvlRestart") or deeper):
                del counts[deeper]


def _start(rule: Element | None) -> int:
    return int(value_at(rule, "w:start") or 1)


def _spelled(number: int, style: str | None) -> str:
    """A style that is not known here, such as spelled-out words, reads in digits."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style in _COUNTED_IN_CHINESE and 0 < number < 100:
        digits = ["", *"一二三四五六七八九"]
        tens, ones = divmod(number, 10)
        return (f"{digits[tens]}十".removeprefix("一") if tens else "") + digits[ones]
    if style in ("lowerLetter", "upperLetter") and 26 < number < 260:  # After z, Word counts aa, bb, cc.
        return _spelled((number - 1) % 26 + 1, style) * ((number + 25) // 26)
    return counted_as(number, _LIST_TYPES.get(style or "", "1"))


def read_docx(data: bytes) -> Converted:
    with office.unreadable_if_damaged("docx"):
        parts = office.unpack(data)
        texts = {name: _as_shown(name, parts) for name in parts if _TEXT_PART.fullmatch(name)}
        html = mammoth.convert_to_html(
            office.pack(parts | texts),
            style_map="\n".join(_STYLE_MAP),
            convert_image=mammoth.images.img_element(lambda image: {}),
            include_embedded_style_map=False,
            external_file_access=False,
        ).value
        properties = parse_xml(parts.get("docProps/core.xml", b""))
    root = parse(html)
    for back_link in root.iterfind(".//li//a[@href]"):
        if back_link.text == "↑":
            back_link.text = ""
    title = _take_title(root)
    return Converted(
        write_elements(root),
        title,
        fallback_title=one_line(properties.findtext(f"{_DUBLIN_CORE}title") or ""),
        description=one_line(properties.findtext(f"{_DUBLIN_CORE}description") or ""),
        warnings=(UNREAD_EMBEDDING,) if any(map(_EMBEDDING.search, texts.values())) else (),
    )


def _take_title(root: Element) -> str:
    paragraph = root.find(".//p[@class='title']")
    if paragraph is None:
        return ""
    is_all_there_is = one_line(text_of(root)) == one_line(text_of(paragraph))
    title = one_line(write_elements(paragraph, with_links=False))
    if not is_all_there_is:
        empty(paragraph)
    return title


def _as_shown(name: str, parts: dict[str, bytes]) -> bytes:
    root, styles = parse_xml(parts[name]), Styles(parts.get("word/styles.xml", b""))
    for part in list(root.iter(f"{WORD}sdt")):
        if value_at(part, "w:sdtPr/w:docPartObj/w:docPartGallery") == "Table of Contents":
            part.clear()
    for formula in list(root.iter(f"{MATH}oMath")):
        text = office.formula_text(formula)
        formula.clear()
        formula.tag = f"{WORD}r"
        etree.SubElement(formula, f"{WORD}t").text = text
    for run in list(root.iter(f"{WORD}r")):
        _rewrite_run(run, styles)
    _lift_drawings(root, name, parts)
    numbering = Numbering(parts.get("word/numbering.xml", b""), styles)
    for paragraph in root.iter(f"{WORD}p"):
        _rewrite_paragraph(paragraph, styles, numbering)
    _rewrite_form_fields(root)
    for row in root.iter(f"{WORD}tr"):
        if skipped := value_at(row, "w:trPr/w:gridBefore"):
            row.insert(0, _nested("tc/tcPr/gridSpan", skipped))
    for line_break in root.iter(f"{WORD}br"):
        line_break.attrib.clear()  # mammoth would join the words around a page break.
    etree.strip_tags(root, f"{MATH}oMathPara", *(WORD + name for name in _WRAPPERS))
    for tag, stand_in in _STAND_INS.items():
        for element in root.iter(WORD + tag):
            element.tag = WORD + stand_in
    _refer_to_each_note_once(root)
    return etree.tostring(root)


def _nested(path: str, value: str) -> Element:
    """New elements, each within the one before. The last gets the value."""
    first, *inner = path.split("/")
    outer = last = etree.Element(WORD + first)
    for name in inner:
        last = etree.SubElement(last, WORD + name)
    if last.tag == f"{WORD}t":
        last.text = value
    else:
        last.set(f"{WORD}val", value)
    return outer


def _rewrite_run(run: Element, styles: Styles) -> None:
    paragraph = next(run.iterancestors(f"{WORD}p"), None)
    hidden = styles.value(run, "w:rPr/w:vanish", "w:rPr/w:rStyle") or styles.value(paragraph, "w:rPr/w:vanish")
    if hidden in ON:
        run[:] = run.findall(f"{WORD}fldChar")  # The marks of a field must stay paired.
        return
    for double_strike in run.iterfind(f"{WORD}rPr/{WORD}dstrike"):
        if double_strike.get(f"{WORD}val", "on") in ON:
            double_strike.tag = f"{WORD}strike"
    fonts = run.find(f"{WORD}rPr/{WORD}rFonts")
    if fonts is None or (font := fonts.get(f"{WORD}ascii", "")) not in _SYMBOL_FONTS:
        return
    # In these fonts a letter is a tick, an arrow or a Greek letter, and mammoth knows which.
    for text in run.findall(f"{WORD}t"):
        if len(text.text or "") == 1 and (code := ord(text.text or " ")) & 0xFF00 in (0, 0xF000) and code != 32:
            text.tag = f"{WORD}sym"
            text.attrib.update({f"{WORD}font": font, f"{WORD}char": f"{code:04X}"})


def _lift_drawings(root: Element, name: str, parts: dict[str, bytes]) -> None:
    """The text of a text box, SmartArt or chart follows the paragraph to which it is anchored."""
    links = parse_xml(parts.get(f"word/_rels/{posixpath.basename(name)}.rels", b""))
    targets = {link.get("Id"): posixpath.join("/word", link.get("Target", "")) for link in links}
    for drawing in reversed(list(root.iter(f"{WORD}txbxContent", f"{office.DRAWING}graphicData"))):
        paragraphs = list(drawing) if drawing.tag == f"{WORD}txbxContent" else []
        if target := targets.pop(graphic_reference(drawing), ""):
            lines = graphic_lines(parts.get(posixpath.normpath(target).lstrip("/"), b""))
            paragraphs += [_nested("p/r/t", line) for line in lines]
        anchor = next(drawing.iterancestors(f"{WORD}p"), None)
        if anchor is not None and next(drawing.iterancestors(f"{WORD}del"), None) is None:
            for paragraph in reversed(paragraphs):
                anchor.addnext(paragraph)


def _rewrite_paragraph(paragraph: Element, styles: Styles, numbering: Numbering) -> None:
    """An automatic number becomes text. A paragraph with an outline level is a heading, whatever its style's name."""
    properties = paragraph.find(f"{WORD}pPr")
    if properties is None or value_at(properties, "w:rPr/w:del"):
        return
    has_text = paragraph.find(f".//{WORD}t") is not None
    if not has_text and (value_at(properties, "w:rPr/w:vanish") or styles.value(paragraph, "w:rPr/w:vanish")) in ON:
        return
    style = ""
    item = numbering.next_item(paragraph)
    if item and item.label is None:
        style = f"BulletLevel{item.level}"
    elif item and has_text:
        properties.addnext(_nested("r/t", f"{item.label} "))
        style = f"NumberedLevel{item.level}"
    style_name = styles.value(paragraph, "w:name") or value_at(properties, "w:pStyle") or ""
    if heading := re.fullmatch(r"(?i)heading ?([1-9])", style_name):
        style = f"OutlineLevel{int(heading[1]) - 1}"
    if (level := styles.value(paragraph, "w:pPr/w:outlineLvl")) in tuple("012345678"):
        style = f"OutlineLevel{level}"
    if style and not re.match(r"Title$|toc ", style_name):
        properties[:] = [_nested("pStyle", style)]


def _rewrite_form_fields(root: Element) -> None:
    for choices in root.iter(f"{WORD}ddList"):
        entries = [entry.get(f"{WORD}val", "") for entry in choices.iterfind(f"{WORD}listEntry")]
        chosen = int(value_at(choices, "w:result") or value_at(choices, "w:default") or 0)
        next(choices.iterancestors(f"{WORD}r")).append(_nested("t", "".join(entries[chosen : chosen + 1])))


def _refer_to_each_note_once(root: Element) -> None:
    """mammoth would write a note again for each reference to it."""
    seen = set()
    for reference in root.iter(f"{WORD}footnoteReference", f"{WORD}endnoteReference"):
        note = reference.tag, reference.get(f"{WORD}id")
        if note in seen:
            reference.tag = f"{WORD}tab"
        seen.add(note)
