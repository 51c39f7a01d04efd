"""Rewrites a page's tree as a browser, or Confluence, would show it. No script is run and no file is fetched."""

import html
import re
from collections.abc import Callable

from lxml import etree

from ragsnap.engine.documents.converted import check_box, legible, names, one_line, operand
from ragsnap.engine.documents.readers.elements import Element, empty, text_of

_CDATA = re.compile(r"<!\[CDATA\[((?:[^\]<]++|\](?!\]>)|<(?!!\[CDATA\[))*+)\]\]>")
# React sends a slow part of a page at its end, as S:1, for the place marked B:1 or P:1.
_STREAMED_ID = re.compile(r"(.*)S:([0-9a-f]+)")
_CONFLUENCE_TAGS = {
    "ac:plain-text-body": "pre",
    "ac:task-list": "ul",
    "ac:task": "li",
    **dict.fromkeys(("ac:rich-text-body", "ac:layout-cell", "ac:adf-content", "ac:caption"), "div"),
    **dict.fromkeys(("ac:parameter", "ac:link"), "label"),
}
_CONFLUENCE_SETTINGS = names("ac:adf-attribute ac:adf-fallback ac:parameter ac:placeholder ac:task-id ac:task-uuid")
# Each formula as one line, from its parts in order.
_FORMULAS = {"mfrac": " {}/{} ", "msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mroot": "{}^(1/{})"}
_BOX_STYLE = re.compile(r"(?i)display\s*:\s*(?:block|flex|grid|inline-|table|list-item)|float\s*:\s*[lr]")
_ROW_STYLE = re.compile(r"(?i)display\s*:\s*(?:inline-)?(?:flex|grid)")
# What Bootstrap and Tailwind call those styles.
_BOX_CLASSES = names("badge block btn d-block d-inline-block inline-block")
_ROW_CLASSES = names("d-flex d-grid flex grid inline-flex")
_LIST_STYLES = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_LIST_STYLES |= {"lower-roman": "i", "upper-roman": "I"}


def with_cdata_as_text(page: str) -> str:
    """The parser would take it for a comment. XHTML and Confluence keep code there."""
    return _CDATA.sub(lambda found: html.escape(found[1], quote=False), page)


def finish_streaming(root: Element) -> None:
    places = {each.get("id"): each for each in root.iterfind(".//template[@id]")}
    for part in root.findall(".//*[@id]") if places else ():
        streamed = _STREAMED_ID.fullmatch(part.get("id", ""))
        if not streamed:
            continue
        for kind in "BP":
            place = places.pop(f"{streamed[1]}{kind}:{streamed[2]}", None)
            if place is not None and part not in place.iterancestors():
                if kind == "B":
                    _drop_fallback(place)
                part.attrib.clear()
                place.tag, part.tag, part.tail = "span", "span", None
                place.append(part)


def _drop_fallback(place: Element) -> None:
    """What is shown while a part loads stands between its place and the comment /$."""
    depth, place.tail = 0, None
    for sibling in place.itersiblings():
        if not isinstance(sibling.tag, str):
            depth += (sibling.text or "").startswith("$") - (sibling.text == "/$")
            if depth < 0:
                return
        else:
            empty(sibling)
        sibling.tail = None


def render(root: Element, parse: Callable[[str], Element]) -> None:
    """Inner elements come first, so that an outer one finds their text complete."""
    sheet = " ".join(style.text or "" for style in root.iter("style"))
    boxes, rows = _BOX_CLASSES | _classes_with(_BOX_STYLE, sheet), _ROW_CLASSES | _classes_with(_ROW_STYLE, sheet)
    in_code = {inner for code in root.iter("pre", "code") for inner in code.iterdescendants()}
    for element in reversed(list(root.iter(etree.Element))):
        if element.tag.startswith("ac:"):
            _render_confluence(element)
        else:
            _render_element(element, parse)
        if element not in in_code:
            _set_apart(element, boxes, rows)


def _classes_with(style: re.Pattern[str], sheet: str) -> set[str]:
    """The classes at the end of a selector whose rule has this style."""
    rules = (rule.rpartition("{") for rule in sheet.split("}"))
    return {name for head, _, body in rules if style.search(body) for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", head)}


def _set_apart(element: Element, boxes: frozenset[str], rows: frozenset[str]) -> None:
    """Puts a space around what has none in the source, and stands apart on the page."""
    classes, style = element.get("class", "").split(), element.get("style", "")
    apart = list(element) if not rows.isdisjoint(classes) or _ROW_STYLE.search(style) else []
    following = element.getnext()
    if element.tag == "a" and not element.tail and following is not None:
        is_another_link = following.tag == "a" and following.get("href") != element.get("href")
        element.tail = " " if is_another_link else None
    is_placed = element.tag == "tspan" and element.get("x") is not None
    if is_placed or not boxes.isdisjoint(classes) or _BOX_STYLE.search(style):
        apart.append(element)
    for each in apart:
        if each.tag not in ("pre", "code"):
            each.text, each.tail = f" {legible(each.text or '')}", f" {legible(each.tail or '')}"


def _show(element: Element, text: str) -> None:
    del element[:]
    element.text = legible(text)


def _render_element(element: Element, parse: Callable[[str], Element]) -> None:
    tag = element.tag
    if tag == "select":
        options = element.findall(".//option")
        chosen = [each for each in options if each.get("selected") is not None] or options[:1]
        _show(element, ", ".join(one_line(text_of(each)) for each in chosen))
    elif tag == "template" and (element.get("shadowrootmode") or element.get("shadowroot")):
        element.tag = "div"
    elif tag == "iframe" and (page := element.get("srcdoc")):
        element.tag, element.text = "div", None
        element.append(parse(page))
    elif tag == "time" and not text_of(element):
        _show(element, element.get("datetime", ""))
    elif tag == "ol" and (style := re.search(r"(?:low|upp)er-\w+", element.get("style", ""))):
        element.set("type", _LIST_STYLES.get(style[0], "1"))
    elif tag == "msqrt":
        _show(element, f"√({text_of(element).strip()})")
    elif tag in _FORMULAS and len(element) == _FORMULAS[tag].count("{"):
        _show(element, _FORMULAS[tag].format(*(operand(one_line(text_of(part))) for part in element)))


def _render_confluence(element: Element) -> None:
    tag = element.tag
    if tag in _CONFLUENCE_SETTINGS and element.get("ac:name") != "title":
        _show(element, "")
    elif tag == "ac:task-status":
        _show(element, f"{check_box(element.text == 'complete')} ")
    elif tag == "ac:link" and not text_of(element).strip():
        _show(element, " ".join(each.get("ri:content-title") or each.get("ri:filename", "") for each in element))
    element.tag = _CONFLUENCE_TAGS.get(tag, tag)
