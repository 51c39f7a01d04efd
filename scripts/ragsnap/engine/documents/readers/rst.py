"""Reads reStructuredText through docutils, including the directives and roles that only Sphinx knows."""

import re
from collections.abc import Callable
from typing import Any

from docutils import nodes
from docutils.core import publish_doctree
from lxml import etree

from ragsnap.base.text import listed
from ragsnap.engine.documents.converted import Converted, UnreadableError, legible
from ragsnap.engine.documents.readers.elements import Element, write_elements
from ragsnap.engine.documents.readers.html import visible_fragment
from ragsnap.engine.documents.readers.rst_extensions import Includes, LimitedReader, own_directives_and_roles

_LONGEST_LINE = 100_000
_SETTINGS = {
    # No docutils.conf, no file or address that a directive names, and no message on the terminal.
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "warning_stream": False,
    "report_level": 1,
    "halt_level": 5,
    "traceback": True,
    "doctitle_xform": False,
    "docinfo_xform": False,
    "syntax_highlight": "none",
    "line_length_limit": _LONGEST_LINE,
}
_TAGS = {
    "bullet_list": "ul",
    "enumerated_list": "ol",
    "list_item": "li",
    "definition": "dd",
    "field_body": "dd",
    "description": "dd",
    "option": "span",
    "option_string": "span",
    "option_argument": "span",
    "literal_block": "pre",
    "doctest_block": "pre",
    "math_block": "pre",
    "table": "table",
    "row": "tr",
    "entry": "td",
    "reference": "a",
    "superscript": "sup",
}
_LIST_TYPES = {"loweralpha": "a", "upperalpha": "A", "lowerroman": "i", "upperroman": "I"}
_UNSEEN = (nodes.comment, nodes.substitution_definition, nodes.pending, nodes.meta, nodes.decoration)
# A field list at the very top is for the site generator.
_PAGE_FIELDS = frozenset({"orphan", "tocdepth", "nosearch", "nocomments", "no-search"})


def read_rst(text: str, include: Callable[[str], str | None]) -> Converted:
    """`include` gives the text of the file at a path, or None where that may not be read."""
    if any(len(line) > _LONGEST_LINE for line in text.split("\n")):
        raise UnreadableError(f"it has a line of more than {_LONGEST_LINE:,} characters")
    includes, root = Includes(include), etree.Element("div")
    try:
        with own_directives_and_roles(includes):
            document = publish_doctree(includes.counted(text), reader=LimitedReader(), settings_overrides=_SETTINGS)
        for node in document.children:
            _append(root, node, 0)
    except UnreadableError:
        raise
    except RecursionError:
        raise UnreadableError("it is nested too deeply to be read") from None
    except Exception as error:  # docutils reports most faults in the tree, and raises what it did not foresee.
        raise UnreadableError(f"docutils cannot parse it ({type(error).__name__}: {str(error)[:100]})") from None
    descriptions = (meta["content"] for meta in document.findall(nodes.meta) if meta.get("name") == "description")
    warning = f"includes that are not documents of the corpus were not read: {listed(includes.refused)}"
    warnings = (warning,) if includes.refused else ()
    return Converted(write_elements(root), description=next(descriptions, ""), warnings=warnings)


def _append(parent: Element, node: Any, depth: int) -> None:
    if isinstance(node, _UNSEEN) or (isinstance(node, nodes.field) and node[0].astext() in _PAGE_FIELDS):
        return
    if isinstance(node, nodes.Text):
        _append_text(parent, "span", node.astext())
    elif isinstance(node, nodes.system_message):
        # What docutils could not parse, such as a crooked table, is kept as it was typed.
        for source in node.findall(nodes.literal_block):
            if not re.match(r"(?i).*(?:title (?:under|over)line too short)", node[0].astext()):
                _append_text(parent, "pre", source.astext())
    elif isinstance(node, nodes.problematic):
        _append_text(parent, "span", re.sub(r"^[`|]|[`|]?_*$", "", node.astext()))
    elif isinstance(node, nodes.raw):
        fragment = visible_fragment(node.astext())
        if isinstance(node.parent, nodes.TextElement):
            etree.strip_tags(fragment, "body", "p")
        parent.append(fragment)
    elif isinstance(node, nodes.image):
        _append_text(parent, "span", f" {node['alt']} " if node.get("alt") else "")
    elif isinstance(node, nodes.footnote_reference | nodes.citation_reference | nodes.label):
        _append_text(parent, "span", f"[{node.astext()}]")
    else:
        element = etree.SubElement(parent, _tag(node, depth), _attributes(node))
        element.text = _separator(node)
        for child in node.children:
            _append(element, child, depth + isinstance(node, nodes.section))


def _separator(node: nodes.Element) -> str:
    """What the parser took from before a node."""
    if isinstance(node, nodes.option):
        return "" if node is node.parent[0] else ", "
    return " : " if isinstance(node, nodes.classifier) else node.get("delimiter", "")


def _append_text(parent: Element, tag: str, text: str) -> None:
    etree.SubElement(parent, tag).text = legible(text)


def _tag(node: nodes.Element, depth: int) -> str:
    if isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
        return f"h{min(depth, 6)}"
    if isinstance(node, nodes.title) and isinstance(node.parent, nodes.table):
        return "caption"
    if isinstance(node, nodes.entry) and isinstance(node.parent.parent, nodes.thead):
        return "th"
    return _TAGS.get(node.tagname or "", "span" if isinstance(node, nodes.Inline) else "div")


def _attributes(node: nodes.Element) -> dict[str, str]:
    if isinstance(node, nodes.entry):
        return {"rowspan": str(node.get("morerows", 0) + 1), "colspan": str(node.get("morecols", 0) + 1)}
    if isinstance(node, nodes.enumerated_list):
        return {"start": str(node.get("start", 1)), "type": _LIST_TYPES.get(node.get("enumtype", ""), "1")}
    return {"href": legible(node["refuri"])} if "refuri" in node else {}
