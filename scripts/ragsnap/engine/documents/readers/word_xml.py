"""Rewrites a Word document's XML so that mammoth reads what Word shows, and nothing that Word hides."""

from lxml import etree

from ragsnap.engine.documents.readers.elements import Element

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# "Strict" files have the same elements under other namespaces.
_STRICT = {
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": _WORD[1:-1].encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/math": _MATH[1:-1].encode(),
}
# mammoth drops each of these with the text in it.
_WRAPPERS = ("fldSimple", "dir", "bdo", "ruby", "rubyBase")
_STAND_INS = {"cr": "br", "ptab": "tab"}
_MATH_SIGNS = {"den": "/", "sup": "^", "sub": "_"}
_MOST_ANCESTORS = 10


def parse_xml(xml: bytes) -> Element:
    for strict, usual in _STRICT.items():
        xml = xml.replace(strict, usual)
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, no_network=True))


def _value(element: Element | None, path: str) -> str | None:
    """A switch that has no value is on."""
    found = None if element is None else element.find(path.replace("w:", _WORD))
    return None if found is None else found.get(f"{_WORD}val", "on")


class Styles:
    def __init__(self, xml: bytes) -> None:
        self._styles = {style.get(f"{_WORD}styleId"): style for style in parse_xml(xml).iter(f"{_WORD}style")}

    def value(self, element: Element | None, style_path: str, path: str) -> str | None:
        """A property of a paragraph or a run: its own, or that of its style, or of one on which that is based."""
        for _ in range(_MOST_ANCESTORS):
            if element is None or (value := _value(element, path)) is not None:
                return None if element is None else value
            element, style_path = self._styles.get(_value(element, style_path)), "w:basedOn"
        return None


def heading_style(level: int) -> str:
    return f"OutlineLevel{level}"


def as_shown(xml: bytes, styles: Styles) -> bytes:
    root = parse_xml(xml)
    for part in list(root.iter(f"{_WORD}sdt")):
        if _value(part, "w:sdtPr/w:docPartObj/w:docPartGallery") == "Table of Contents":
            part.clear()
    for formula in list(root.iter(f"{_MATH}oMath")):
        _write_formula(formula)
    for paragraph in root.iter(f"{_WORD}p"):
        _mark_heading(paragraph, styles)
    for run in list(root.iter(f"{_WORD}r")):
        if _is_hidden(run, styles):
            # The marks of a field must stay paired.
            run[:] = run.findall(f"{_WORD}fldChar")
    etree.strip_tags(root, f"{_MATH}oMathPara", *(_WORD + name for name in _WRAPPERS))
    for name, stand_in in _STAND_INS.items():
        for element in root.iter(_WORD + name):
            element.tag = _WORD + stand_in
    return etree.tostring(root)


def _is_hidden(run: Element, styles: Styles) -> bool:
    paragraph = next(run.iterancestors(f"{_WORD}p"), None)
    hidden = styles.value(run, "w:rPr/w:rStyle", "w:rPr/w:vanish")
    return (hidden or styles.value(paragraph, "w:pPr/w:pStyle", "w:rPr/w:vanish")) in ("on", "1", "true")


def _mark_heading(paragraph: Element, styles: Styles) -> None:
    """A paragraph with an outline level is a heading, whatever its style is called."""
    level = styles.value(paragraph, "w:pPr/w:pStyle", "w:pPr/w:outlineLvl")
    properties = paragraph.find(f"{_WORD}pPr")
    if properties is None or level not in tuple("012345678"):
        return
    if styles.value(paragraph, "w:pPr/w:pStyle", "w:name") != "Title":
        properties.clear()
        etree.SubElement(properties, f"{_WORD}pStyle", {f"{_WORD}val": heading_style(min(int(level) + 1, 6))})


def _write_formula(formula: Element) -> None:
    """As one line of text, such as E=mc^2."""
    pieces = []
    for part in formula.iter(f"{_MATH}*"):
        name = etree.QName(part).localname
        pieces.append((part.text or "") if name == "t" else _MATH_SIGNS.get(name, "") if len(part) else "")
    formula.clear()
    formula.tag = f"{_WORD}r"
    etree.SubElement(formula, f"{_WORD}t").text = "".join(pieces)
