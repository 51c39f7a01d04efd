"""Reads a web page as a browser shows it, without what surrounds its content. No script is run, and no file fetched."""

import contextlib
import html
import re
from collections.abc import Callable, Iterable

import webencodings
from lxml import etree

from ragsnap.base.files import marked_encoding
from ragsnap.engine.documents.converted import (
    Converted,
    UnreadableError,
    check_box,
    check_elements,
    legible,
    names,
    one_line,
    operand,
)
from ragsnap.engine.documents.readers.elements import Element, empty, holds, text_of, write_elements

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
_NEVER_CONTENT = names(
    "audio canvas datalist embed iframe map noembed noframes noscript object script style template title video "
    "annotation annotation-xml rp rt defs desc metadata symbol"
)
_MENU_ROLES = names("navigation menu menubar search banner contentinfo toolbar doc-toc")
# What the common site generators call their permalinks, line numbers, icons and previous/next bars.
_DECORATIONS = names(
    "headerlink hash-link header-anchor linenos lineno navheader navfooter skip-link sr-only visually-hidden "
    "screen-reader-text mw-editsection viewcode-link cookie-banner cookie-consent material-icons "
    "material-symbols-outlined katex-html"
)
# These names can also belong to content, so they count only on what is mostly links.
_MENU_NAME = re.compile(
    r"(?i)(?<![a-z])(?<!has-)(?<!with-)(?:nav|navbar|navigation|menu|sidebar|breadcrumbs?|toc|toctree|contents|"
    r"pagination|related|list-of-\w+)(?![a-z])"
)
_HEADER_NAME = re.compile(r"(?i)(?<![a-z])header(?![a-z])")
_CONTENT_PARTS = ("main", "article", "section", "blockquote", "figure", "li")
_SUBHEADINGS = ("h2", "h3", "h4", "h5", "h6")
_SPHINX_INDEX = "//table[contains(@class, 'indextable')] | //div[@class='genindex-jumpbox']"
_FOOTER_NAMES = names("footer site-footer page-footer")
_HIDING_STYLE = re.compile(r"(?i)(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)")
# Browsers take these declarations for other encodings.
_READ_AS = {"gbk": "gb18030", "x-user-defined": "windows-1252"}
_DECLARED_ENCODING = re.compile(rb"""(?i)(?:<meta[^<>]+charset|<\?xml[^<>]+encoding)\s*=\s*["']?\s*([\w:.-]+)""")
# A page with less text than this may be a mere frame, which a script would fill.
_LITTLE_TEXT = 200
_WAITING = re.compile(r"(?i)\bloading\b|please wait|\b(?:enable|requires?|needs?) javascript")
_QUESTION_MARK = re.compile(r"\S\s?[?？؟]")
_FOLDING = re.compile(r"(?i)accordion|collaps|faq|question|disclosure|expander")


def _finish_streaming(root: Element) -> None:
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


def _render(root: Element) -> None:
    """Inner elements come first, so that an outer one finds their text complete."""
    sheet = " ".join(style.text or "" for style in root.iter("style"))
    boxes, rows = _BOX_CLASSES | _classes_with(_BOX_STYLE, sheet), _ROW_CLASSES | _classes_with(_ROW_STYLE, sheet)
    in_code = {inner for code in root.iter("pre", "code") for inner in code.iterdescendants()}
    for element in reversed(list(root.iter(etree.Element))):
        if element.tag.startswith("ac:"):
            _render_confluence(element)
        else:
            _render_element(element)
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


def _render_element(element: Element) -> None:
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


def read_html(data: bytes, decode: Callable[[bytes], str]) -> Converted:
    root = parse(_declared_text(data) or decode(data), as_a_browser=True)
    _show_answers(root)
    hidden = (each for each in root.iterfind("body/*") if each.tag not in ("script", "style") and _is_unseen(each))
    hidden_length = sum(len(text_of(each)) for each in hidden)
    has_other_pages = bool(root.xpath("//iframe[@src] | //frame | //object | //embed"))
    has_scripts = root.find(".//script") is not None
    title = one_line(root.findtext("head/title") or "")
    description = next((meta.get("content", "") for meta in root.iterfind("head/meta[@name='description']")), "")
    if root.xpath(_SPHINX_INDEX):
        raise UnreadableError("it is a site's index, with nothing but links")
    _remove(root, lambda element: _is_unseen(element) or _is_navigation(element))
    _drop_site_name(root)
    content = _main_content(root)
    _remove(content, _surrounds_content)
    text, warnings = write_elements(content), []
    if 0 < len(text) < _LITTLE_TEXT and has_scripts and (_WAITING.search(text) or hidden_length > 2 * len(text)):
        warnings.append("it seems to be filled in by a script, and few words were read. Save it from a browser")
    elif 0 < len(text) < _LITTLE_TEXT and has_other_pages:
        warnings.append("it shows another file in a frame, which was not read")
    if "\ufffd" in text:
        warnings.append("it has bytes that are no characters in its encoding. Check its <meta charset>")
    return Converted(text, fallback_title=title, description=one_line(description), warnings=tuple(warnings))


def visible_fragment(html: str) -> Element:
    """For HTML within another format."""
    root = parse(html)
    _remove(root, _is_unseen)
    return root


def parse(page: str, as_a_browser: bool = False) -> Element:
    check_elements(page.count("<") - page.count("</"))
    parser = etree.HTMLParser(encoding="utf-8", remove_pis=True, no_network=True, huge_tree=True)
    # The parser would take CDATA for a comment. XHTML and Confluence keep code there.
    page = _CDATA.sub(lambda found: html.escape(found[1], quote=False), page)
    # The parser stops at an end tag of the page, where a browser reads on.
    page = re.sub(r"(?i)</(?:body|html)\s*>", "", page)
    root = etree.fromstring(page.encode(errors="replace") or b" ", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise UnreadableError("its elements are nested too deeply to be read")
    if root is None:
        return etree.Element("html")
    if as_a_browser:
        _finish_streaming(root)
    etree.strip_tags(root, etree.Comment)
    if as_a_browser:
        _render(root)
    return root


def _declared_text(data: bytes) -> str:
    """Text that is valid UTF-8 is taken as that, since a declaration often outlives a conversion."""
    declared = _DECLARED_ENCODING.search(data[:65_536])
    encoding = declared and webencodings.lookup(declared[1].decode())
    if not encoding or encoding.name.startswith("utf-") or marked_encoding(data[:4]):
        return ""
    if not data.isascii():
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode()
    text: str = webencodings.decode(data, _READ_AS.get(encoding.name, encoding))[0]
    return text


def _remove(root: Element, is_unwanted: Callable[[Element], bool]) -> None:
    walk = etree.iterwalk(root, events=("start",))
    unwanted = []
    for _, element in walk:
        if element is not root and is_unwanted(element):
            unwanted.append(element)
            walk.skip_subtree()
    for element in unwanted:
        empty(element)


def _is_unseen(element: Element) -> bool:
    """<head> is not listed: with no <body> tag, the parser puts <main> and <article> there."""
    if element.tag in _NEVER_CONTENT or (element.tag == "dialog" and element.get("open") is None):
        return True
    # Another tab's panel is a click away, and a script shows a hidden body once the page has loaded.
    if element.get("role") == "tabpanel" or element.tag == "body":
        return False
    return element.get("hidden") not in (None, "until-found") or bool(_HIDING_STYLE.search(element.get("style", "")))


def _is_navigation(element: Element) -> bool:
    """Texinfo's previous/next bar is a paragraph, and DocBook's is a table."""
    if element.tag == "p":
        return any(link.get("accesskey") and link.get("rel") in ("next", "prev", "up") for link in element)
    return element.tag == "nav" or element.get("summary") in ("Navigation header", "Navigation footer")


def _drop_site_name(root: Element) -> None:
    """A page's header may hold it as a top heading, above the page's own."""
    header = root.find(".//header")
    if header is None or _is_within_content(header) or header.find(".//h1") is None:
        return
    if header.xpath("following::h1[ancestor::main or ancestor::article]"):
        empty(header)


def _is_within_content(element: Element) -> bool:
    return next(element.iterancestors(*_CONTENT_PARTS), None) is not None


def _main_content(root: Element) -> Element:
    """What the page marks as its main part, with the top heading if that stands outside."""
    marked = [each for each in root.iter() if each.tag == "main" or each.get("role") == "main"]
    if not any(text_of(each).strip() for each in marked):
        return root
    among_marked = set(marked)
    outermost = [each for each in marked if among_marked.isdisjoint(each.iterancestors())]
    has_heading = any(each.find(".//h1") is not None for each in outermost)
    heading = None if has_heading else root.find(".//h1")
    content = etree.Element("main")
    for element in outermost if heading is None else [heading, *outermost]:
        element.tail = None
        content.append(element)
    return content


def _surrounds_content(element: Element) -> bool:
    tag, labels = element.tag, f"{element.get('class', '')} {element.get('id', '')}".split()
    if not labels and tag not in ("header", "footer", "aside", "button", "a") and element.get("role") is None:
        return False
    if tag in ("body", "main", "h1") or element.find(".//h1") is not None:
        return False
    if element.get("role") in _MENU_ROLES or not _DECORATIONS.isdisjoint(labels):
        return True
    # Within an article, a header or a footer is its byline or its notes.
    if tag == "header":
        has_heading = holds(element, *_SUBHEADINGS) or any(map(_asks, element.iter("button")))
        return (not has_heading or _leads_away(element)) and not _is_within_content(element)
    if _is_footer(element):
        return not _is_within_content(element)
    if tag == "button":
        is_in_sentence = next(element.iterancestors("p", "summary", "dt", *_SUBHEADINGS), None) is not None
        follows_text = bool(element.xpath("preceding-sibling::node()[1][self::text()][normalize-space()]"))
        return not (is_in_sentence or follows_text or _unfolds(element) or element.get("role") == "tab")
    if tag == "a":
        return element.get("href", "").startswith("#") and text_of(element).strip() in ("#", "¶", "§", "🔗")
    return tag in ("aside", "div", "ul", "ol", "table") and _is_menu(element, " ".join(labels))


def _asks(button: Element) -> bool:
    return bool(_QUESTION_MARK.search(text_of(button)))


def _unfolds(button: Element) -> bool:
    """Whether it holds the question or the heading of an answer."""
    if _asks(button) or button.get("aria-expanded") is not None:
        return True
    marks = [button.get(name, "") for name in ("class", "data-toggle", "data-bs-toggle")]
    parent = next(button.iterancestors(), button)
    return bool(_FOLDING.search(" ".join([*marks, parent.get("class", "")])))


def _show_answers(root: Element) -> None:
    """An answer that a button unfolds is a click away, and no hidden text."""
    buttons = [each for each in root.iter("button") if _asks(each) or (_unfolds(each) and _is_heading(each))]
    by_id = {each.get("id"): each for each in root.iterfind(".//*[@id]")} if buttons else {}
    for button in buttons:
        named = by_id.get(button.get("aria-controls") or button.get("data-target", "").lstrip("#"))
        following = [each.getnext() for each in (button, *button.iterancestors())][:2]
        answer = next((each for each in (named, *following) if each is not None), None)
        if answer is not None and answer.get("role") not in ("dialog", "alert", "tooltip"):
            answer.attrib.pop("hidden", "")
            answer.attrib.pop("style", "")


def _is_heading(button: Element) -> bool:
    parent = next(button.iterancestors(), button)
    return parent.tag in ("dt", *_SUBHEADINGS) or bool(_FOLDING.search(button.get("class", "")))


def _is_footer(element: Element) -> bool:
    is_named = element.tag == "div" and element.get("id") in _FOOTER_NAMES
    return element.tag == "footer" or is_named or not _FOOTER_NAMES.isdisjoint(element.get("class", "").split())


def _is_menu(element: Element, labels: str) -> bool:
    if element.tag == "aside" or _MENU_NAME.search(labels):
        return _is_mostly(element, element.iterfind(".//a[@href]"))
    return bool(_HEADER_NAME.search(labels)) and not _is_within_content(element) and _leads_away(element)


def _leads_away(element: Element) -> bool:
    """A section's header often links to itself, or to the panel that it unfolds."""
    return _is_mostly(element, (link for link in element.iterfind(".//a[@href]") if link.get("href", "")[:1] != "#"))


def _is_mostly(element: Element, links: Iterable[Element]) -> bool:
    def letters(part: Element) -> int:
        return len(re.findall(r"\w", text_of(part)))

    return 2 * sum(map(letters, links)) > letters(element)
