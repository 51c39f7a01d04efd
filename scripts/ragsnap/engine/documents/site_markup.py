"""Turns what site generators add to Markdown into plain Markdown: shortcodes, call-outs and tabs."""

import re
import textwrap

from ragsnap.suite.corpus.includes import CODE, FENCE, arguments, until

_TAG_END = r"""(?P<arguments>(?:"(?:\\.|[^"\\\n])*+"|`[^`]{0,2000}+`|[^{}"`]){0,2000}?)"""
_SHORTCODE = rf"\{{\{{[<%]\s*+(?P<closes>/?)\s*+(?P<name>[\w./-]++){_TAG_END}[>%]\}}\}}"
_ESCAPED_SHORTCODE = re.compile(r"(\{\{[<%])/\*([^{}]*?)\*/([>%]\}\})")
# The first argument of these is a name that the page shows.
_NAMED = ("tab", "details", "expand", "accordion", "collapse", "badge", "card", "step")
_SHOWN = ("title", "header", "heading", "summary", "label", "tabname", "text", "term", "subtitle", "caption", "alt")


def _paired(name: str, group: str) -> str:
    """A shortcode of Hugo, or a tag of Jinja or Liquid, up to its end."""
    opener = rf"(?:\{{\{{[<%]|\{{%-?)\s*+{name}\b"
    closer = rf"(?:\{{\{{[<%]\s*+/\s*+|\{{%-?\s*+end){name}\s*+-?[>%]\}}\}}?"
    return rf"{opener}[^{{}}]*+\}}\}}?(?P<{group}>{until(opener)}){closer}"


_MARKUP = re.compile(
    "(?m)"
    + "|".join(
        (
            rf"(?P<literal>{CODE}|\\\{{)",
            _paired("comment", "comment"),
            _paired("highlight", "code"),
            _paired("raw", "raw"),
            _SHORTCODE,
            # Indented, these are more often an example of a template.
            r"(?P<example>^(?: {4}|\t)(?:(?!\{\{[<%]).)*?\{[%#].*)",
            r"\{%-?\s*+[a-z][\w-]*+(?P<tag>[^{}]*?)%\}",
            r"\{#-?\s" + until(r"\{#") + r"#\}",
            r"^(?P<margin>[ \t>]*+)(?:\[TOC\]|:{3,}+|/{3,}+"
            r"|(?::{3,}+ ?|/{3,}+ |\[!)(?P<type>[a-zA-Z]++)(?P<title>(?!\]\()[]\[{ ].*)?)[ \t]*$",
            # Attributes such as { .button } and { data-search-exclude }, and the id of a block.
            r"(?:(?<=\))|(?<!\s)[ \t]++|^)\{:? *+(?:[.#][a-zA-Z]|data-search-exclude)[^{}\n]*+\}(?=[ \t]*$)",
            r"(?<=\))\{:? *+(?:[.#][a-zA-Z]|\w++=)[^{}\n]*+\}",
            r"(?:(?:^|(?<=[.!?)]) )\^[a-zA-Z0-9-]{4,}+| \^[a-z0-9]{6})[ \t]*$",
        )
    )
)
# MkDocs indents what stands in a note or a tab, which CommonMark would take for code.
_BOX = re.compile(
    rf"(?m)(?P<literal>{FENCE})|^(?P<margin> *+)"
    rf"(?:(?:!!!|\?\?\?\+?) ++(?P<type>[\w-]++)[\w -]*+|===[!+]{{0,2}} ++(?=\"))"
    r"""(?:"(?P<title>.*)")?[ \t]*$(?P<body>(?:\n++(?:(?P=margin)(?: {4}|\t).*|[ \t]++$))*+)"""
)
_MOST_NESTED_BOXES = 8
# Docusaurus reads .md files as MDX too.
_SIGN_OF_MDX = re.compile(rf"""(?m){CODE}|(?P<sign>^import\s(?:[\w{{*][^\n]*\sfrom\s)?["']|\{{/\*|^<Tabs\b)""")
_ANY_MARK = re.compile(r'\{[{%#:. ]|\[!|\[TOC|\)\{|:::|///|!!!|\?\?\?|===[!+ ]+"|\^\w')


def has_markup(text: str) -> bool:
    return "[[" in text or plain_markdown(text) != text


def is_mdx(text: str) -> bool:
    may_be = "import " in text or "{/*" in text or "<Tabs" in text
    return may_be and any(found["sign"] for found in _SIGN_OF_MDX.finditer(text))


def plain_markdown(text: str) -> str:
    if not _ANY_MARK.search(text):
        return text
    for _ in range(_MOST_NESTED_BOXES):
        text, before = _BOX.sub(_unboxed, text), text
        if text == before:
            break
    return _ESCAPED_SHORTCODE.sub(r"\1\2\3", _MARKUP.sub(_shown, text))


def _unboxed(box: re.Match[str]) -> str:
    if box["literal"]:
        return box[0]
    title = box["type"].capitalize() if box["title"] is None else box["title"]
    body = re.sub(rf"(?m)^{box['margin']}(?: {{4}}|\t)", "", box["body"])
    return textwrap.indent(f"{title}{body}\n", box["margin"])


def _shown(found: re.Match[str]) -> str:
    if found["literal"] or found["example"]:
        return found[0]
    if found["raw"]:
        return found["raw"]
    if found["code"]:
        return "\n~~~~\n" + found["code"].strip("\n") + "\n~~~~\n"
    if found["name"] and not found["closes"]:
        return _shortcode_text(found["name"].lower(), found["arguments"])
    if found["tag"]:
        return _shortcode_text("", found["tag"]) if re.match(r"""\s+[\w-]+=["']""", found["tag"]) else ""
    return (found["margin"] or "") + _box_title(found["type"] or "", found["title"] or "")


def _box_title(box_type: str, written: str) -> str:
    """From what follows its type, as in :::tip[Title], /// tip | Title and [!tip]- Title."""
    title = re.sub(r"^\][+-]?|^ *\||\{[^{}]*\} *$", "", written).strip()
    return re.sub(r"^\[(.*)\]$", r"\1", title) or box_type.capitalize()


def _shortcode_text(name: str, written: str) -> str:
    """Its template is not at hand, so these are the arguments that templates usually show."""
    given = arguments(written)
    if name in ("ref", "relref"):
        return given.get("path") or given.get("", "")
    shown = (*_SHOWN, "", "name") if name in _NAMED else _SHOWN
    return " ".join(given[key] for key in shown if key in given)
