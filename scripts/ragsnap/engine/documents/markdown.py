"""Cuts a document into sections, and leaves out what a reader would not see."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Heading, Replacement, UnreadableError, names

_VALUE = r"""(?:"[^"]*"|'[^']*'|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}|[^\s"'=<>`{]+)"""
_ATTRIBUTE = rf"\s++[A-Za-z_:@][\w:.-]*+(?:\s*+=\s*+{_VALUE})?"
_TAG = rf"<(?P<slash>/?)(?P<name>[A-Za-z][\w.-]*+)(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+/?>"
_WIKI_LINK = r"!?\[\[(?P<page>[^\s\[\]|][^\[\]|\n]*?)(?:\\?\|(?P<alias>[^\[\]\n]*+))?\]\](?![(\[])"
_MARKUP = re.compile(
    rf"\\[!-/:-@\[-`{{-~]|(?P<ticks>`+)|(?P<comment><!--|\{{/\*)|(?P<fragment></?>)|{_WIKI_LINK}|{_TAG}"
)
_HIDDEN = re.compile(r"""^(?:[^"']|"[^"]*"|'[^']*')*?\shidden(?:\s|=""|$)|display\s*:\s*none""")
_SHOWN_ATTRIBUTE = re.compile(r"""\s(alt|title|label|caption|summary|description)=(?:"([^"]*)"|'([^']*)')""")
_BETWEEN_NUMBERS = re.compile(r"\d<sup>[-−]?\d")
_NEVER_SHOWN = ("script", "style", "noscript", "template", "title", "desc")
# Other names, such as <pod> or <input>, are more often placeholders in a command than HTML.
_WITHIN_A_WORD = names("a abbr b big code del em font i ins kbd mark s samp small span strong sub sup tt u wbr")
_BETWEEN_WORDS = names(
    "article aside blockquote br caption center dd details div dl dt figcaption figure h1 h2 h3 h4 h5 h6 hr iframe "
    "img li ol p picture pre section summary svg table tbody td tfoot th thead tr ul video"
)
_IMPORT = r"""import\s+(?:[\w\s{},*$]{1,4000}?\sfrom\s*)?["'][^"'\n]+["'];?"""
_EXPORT = (
    r"export(?:\s+(?:(?:const|let|var|default|function|async|class)\b|(?:type|interface|enum) \w+ ?[={<])|\s*[{*])"
)
_STATEMENT = re.compile(rf"{_IMPORT}|import\s*\{{|{_EXPORT}")
_LINE = re.compile(
    r"(?m)^(?:[ \t>]*(?:[-*+] +|\d+[.)] +)?(?P<fence>`{3,}(?!.*`)|~{3,})|import\b|export\b"
    r"|[ \t]*+(?:(?P<comment>\{/\*)|(?P<component><[A-Z][\w.]*+)(?=\s)))"
)
_SCRIPT_TOKEN = re.compile(
    r"""(?<!\w)'(?:\\.|[^'\\\n]){0,2000}'|"(?:\\.|[^"\\\n]){0,2000}"|`(?:\\.|[^`\\])*+`|(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z)"""
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<end>\n[ \t]*(?=\n|#+ |\Z)|\Z)",
    re.DOTALL,
)
_PLAIN_ATTRIBUTES = re.compile(r"""(?:[\s\w:/-]|=(?:"[^"]*+"|'[^']*+'|(?=\{)))*+""")
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|\Z")
# Inline markup is parsed for headings alone. MDX has no indented code.
_BLOCK_PARSERS = {
    kind: MarkdownIt(options_update={"inline_definitions": True, "maxNesting": 100}).enable("table").disable(unused)
    for kind, unused in (("markdown", ["inline"]), ("mdx", ["inline", "code"]))
}
_HEADING_PARSER = MarkdownIt(options_update={"html": False})
_MEDIA_TYPE = r"data:[\w.+-]+/[\w.+-]+"
_ENCODED_DATA = re.compile(rf"{_MEDIA_TYPE}(?:;[\w=.-]+){{0,3}};base64,[\w+/%=-]{{64,}}+(?:\n[A-Za-z0-9+/=]{{40,}}+)*+")
_DATA_ADDRESS = re.compile(rf"\]\((<{_MEDIA_TYPE}[^<>]*+>|{_MEDIA_TYPE}(?:[^()]|\([^()]*+\))*+)\)")
_CELL_PADDING = re.compile(r"(?<=\|)[ \t]{2,}+|(?<=\S)[ \t]{2,}+(?=\|)")
_PAGE_BREAK = "\f"
_SPARE_SPACE = re.compile(r"(?<![^\S\n\f])[^\S\n\f]++(?=\n)")


class MarkupScanner:
    """Each closing mark is looked up in an index, so that a file of unclosed openers costs no more than any other."""

    def __init__(self, text: str, is_mdx: bool) -> None:
        self._text, self._is_mdx = text, is_mdx
        # All before this has been dealt with. Something hidden can reach beyond the block that it starts in.
        self.position = 0

    def edits(self, start: int, end: int, is_html: bool = False) -> Iterator[Replacement]:
        """For one block. What opens in prose must close there, and what opens in raw HTML may close anywhere."""
        self.position = max(self.position, start)
        reach = len(self._text) if is_html else end
        if self._is_mdx and not is_html:
            # Sites take the comments out of MDX before they parse it, so only a blank line ends one.
            reach = self._end_of("\n\n", end - 1, len(self._text)) or len(self._text)
        while found := _MARKUP.search(self._text, self.position, end):
            self.position = found.end()
            if found["ticks"] and not is_html:
                self.position = self._end_of(found["ticks"], found.end(), end) or found.end()
            elif found["comment"] == "<!--" or (found["comment"] and self._is_mdx):
                closer = "-->" if found["comment"] == "<!--" else "*/}"
                if hidden_end := self._end_of(closer, found.start() + 2, reach):
                    self.position = hidden_end
                    yield Replacement(found.start(), hidden_end)
            elif found["fragment"] and self._is_mdx:
                yield Replacement(*found.span())
            elif found["page"]:
                yield Replacement(*found.span(), _wiki_link_text(found))
            elif found["name"] and (edit := self._tag_edit(found, reach)):
                self.position = edit.end
                yield edit

    def _tag_edit(self, tag: re.Match[str], reach: int) -> Replacement | None:
        name, attributes = tag["name"].lower(), tag["attributes"]
        is_component = self._is_mdx and tag["name"][0].isupper()
        is_paired = not tag["slash"] and not tag[0].endswith("/>")
        if is_paired and not is_component:
            element_end = self._end_of(f"</{name}>", tag.end(), reach)
            if element_end and (name in _NEVER_SHOWN or _HIDDEN.search(attributes)):
                return Replacement(tag.start(), element_end)
            if element_end and name == "table" and (table := _pipe_table(self._text[tag.start() : element_end])):
                return Replacement(tag.start(), element_end, f"\n{table}\n")
        if name == "sup" and is_paired and _BETWEEN_NUMBERS.match(self._text, max(tag.start() - 1, 0)):
            return Replacement(*tag.span(), "^")
        if name in _WITHIN_A_WORD and not is_component:
            return Replacement(*tag.span())
        if not (is_component or name in _BETWEEN_WORDS or "=" in attributes or tag["slash"]):
            return None
        words = _shown_attributes(attributes, is_component)
        before = " " if self._text[tag.start() - 1 : tag.start()].strip() else ""
        after = " " if words and self._text[tag.end() : tag.end() + 1].strip() else ""
        return Replacement(*tag.span(), before + words + after)

    def _end_of(self, closer: str, start: int, reach: int) -> int | None:
        spans = self._closers[closer]
        following = bisect_left(spans, (start, 0))
        return spans[following][1] if following < len(spans) and spans[following][1] <= reach else None

    @cached_property
    def _closers(self) -> dict[str, list[tuple[int, int]]]:
        closers = defaultdict(list)
        for found in re.finditer(r"`+|\n\n|-->|\*/\}|</[A-Za-z][\w.-]*+ *+>", self._text):
            closers[found[0].lower().replace(" ", "")].append(found.span())
        return closers


def _wiki_link_text(link: re.Match[str]) -> str:
    """An embedded note has been put in its place by now. What is left is a picture, with its words or its size."""
    if link[0].startswith("!"):
        return re.sub(r"(?:^|\|)\d+(?:x\d+)?$", "", link["alias"] or "")
    return link["alias"] or " > ".join(filter(None, link["page"].partition("#^")[0].split("#")))


def _shown_attributes(attributes: str, is_component: bool) -> str:
    found = _SHOWN_ATTRIBUTE.findall(attributes)
    return " ".join(double or single for key, double, single in found if is_component or key == "alt")


def _pipe_table(html: str) -> str:
    # With blank lines in it, the cells hold Markdown. A table within it would be cut short at its own end tag.
    if re.search(r"(?i)\n\s*\n|<table", html[1:]):
        return ""
    from ragsnap.engine.documents.readers.elements import write_elements
    from ragsnap.engine.documents.readers.html import visible_fragment

    try:
        return write_elements(visible_fragment(html), with_links=False)
    except UnreadableError:  # It is too vast or too deep to be laid out, and is read cell after cell.
        return ""


def script_edits(text: str) -> Iterator[Replacement]:
    """Imports, exports, comments and components' tags that start a line.

    They may hold blank lines, and what looks like Markdown.
    """
    position, is_balanced, last_comment_end = 0, True, text.rfind("*/}")
    while found := _LINE.search(text, position):
        start, position = found.span()
        if fence := found["fence"]:
            closing = re.compile(rf"(?m)^[ \t>]*{fence}{fence[0]}*[ \t]*$").search(text, position)
            position = closing.end() if closing else len(text)
        elif found["comment"]:
            if position <= last_comment_end:
                position = text.index("*/}", position) + 3
                yield Replacement(found.start("comment"), position)
        elif found["component"]:
            position, plain = _attributes(text, position) if is_balanced else (position, "")
            is_balanced = is_balanced and position < len(text)
            if text.startswith(">", position):
                label = _shown_attributes(plain, is_component=True)
                gap = " " if label and text[position + 1 : position + 2].strip() else ""
                yield Replacement(found.start("component"), position + 1, label + gap)
            else:
                position = found.end()
        elif _STATEMENT.match(text, start):
            # After one search in vain to the end of the file, there is no second.
            end = _statement_end(text, start) if is_balanced else None
            is_balanced = end is not None
            position = end or next(_PARAGRAPH_END.finditer(text, start)).start()
            yield Replacement(start, position)


def _attributes(text: str, position: int) -> tuple[int, str]:
    """Where a tag's attributes end, and those that are not expressions."""
    plain = []
    while (found := _PLAIN_ATTRIBUTES.match(text, position)) is not None:
        plain.append(found[0])
        position = found.end()
        if not text.startswith("{", position):
            break
        position = next((token.end() for token, depth in _tokens(text, position) if not depth), len(text))
    return position, "".join(plain)


def _statement_end(text: str, start: int) -> int | None:
    """The first blank line or heading outside all brackets and strings."""
    ends = (token.start() for token, depth in _tokens(text, start) if token.lastgroup == "end" and depth <= 0)
    return next(ends, None)


def _tokens(text: str, start: int) -> Iterator[tuple[re.Match[str], int]]:
    """Each with the number of brackets that are open after it."""
    depth = 0
    for token in _SCRIPT_TOKEN.finditer(text, start):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        yield token, depth


class Section(NamedTuple):
    # From the outermost heading to this section's own, each with its level.
    headings: tuple[tuple[int, str], ...]
    body: str
    # That of its heading, counted from 1. It is 0 in a document that has no pages.
    page: int = 0
    # Where in the body each further page starts.
    page_starts: tuple[int, ...] = ()


def sections(text: str, kind: str, pages: Sequence[int] = ()) -> Iterator[Section]:
    """Every section in order, empty ones included. The first is what stands before any heading."""
    if kind == "text":
        yield Section((), _ENCODED_DATA.sub("", text.strip()))
        return
    headings, edits = converted.read_structure(text) if kind == "converted" else _read_structure(text, kind)
    edits += [Replacement(*found.span()) for found in _ENCODED_DATA.finditer(text)]
    pending = sorted([*edits, *(Replacement(start, start, _PAGE_BREAK) for start in pages)], reverse=True)
    path: tuple[tuple[int, str], ...] = ()
    for heading, following in pairwise([Heading(0, 0, 0, ""), *headings, Heading(len(text), len(text), 0, "")]):
        if heading.level:
            path = (*(outer for outer in path if outer[0] < heading.level), (heading.level, heading.name))
        own_edits = []
        while pending and pending[-1].start < following.start:
            start, end, replacement = pending.pop()
            if end > heading.end:
                own_edits.append(Replacement(max(start - heading.end, 0), end - heading.end, replacement))
        body = _tidied(_edited(text[heading.end : following.start], own_edits))
        parts = body.split(_PAGE_BREAK) if pages else [body]
        yield Section(path, "".join(parts), bisect_right(pages, heading.end), tuple(accumulate(map(len, parts[:-1]))))


def _edited(text: str, edits: Iterable[Replacement]) -> str:
    """Of two edits that overlap, the one that starts first is made, or else the longer."""
    parts, copied = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= copied:
            parts += [text[copied:start], replacement]
            copied = end
        elif start == end:  # A page may begin within what is left out.
            parts.append(replacement)
    return "".join([*parts, text[copied:]])


def _tidied(body: str) -> str:
    """With no space at the end of a line, one blank line at most in a row, and none at either end."""
    if " \n" in body or "\t\n" in body:
        body = _SPARE_SPACE.sub("", body)
    return re.sub("\n\n\n+", "\n\n", body).lstrip("\n").rstrip()


def _read_structure(text: str, kind: str) -> tuple[list[Heading], list[Replacement]]:
    """The headings, and the edits that leave only what the parser would show."""
    edits = list(script_edits(text)) if kind == "mdx" else []
    # Blanks keep every offset as it is.
    blanks = [Replacement(start, end, re.sub("[^\n]", " ", text[start:end])) for start, end, _ in edits]
    text = _edited(text, blanks)
    # An opener that nothing closes is text. The parser would take the rest of the file for a comment.
    closed = text.rfind("-->") + 1
    tokens = _BLOCK_PARSERS[kind].parse(text[:closed] + text[closed:].replace("<!--", "<<--"))
    line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    scanner, headings = MarkupScanner(text, kind == "mdx"), []
    for index, token in enumerate(tokens):
        if not token.map:
            continue
        start, end = line_starts[token.map[0]], min(line_starts[token.map[1]], len(text))
        if token.type == "heading_open" and not token.level and scanner.position <= start:
            source, written = text[start:end], tokens[index + 1].content
            name = _heading_name(written.replace("<<--", "<!--") if "<!--" in source else written, kind)
            headings.append(Heading(start, end - source.endswith("\n"), int(token.tag[1]), name))
        elif token.type in ("paragraph_open", "heading_open"):
            edits += _prose_edits(scanner, text, start, end)
        elif token.type == "html_block":
            edits += scanner.edits(start, end, is_html=True)
        elif token.type == "tr_open":
            edits += _row_edits(scanner, text, start, end)
        elif token.type == "thead_open":
            edits += _rule_edits(text, end, min(line_starts[token.map[1] + 1], len(text)))
        elif token.type == "definition" and not token.meta["label"].startswith("^"):  # With ^ it is a footnote.
            edits.append(Replacement(start, end))
    return headings, edits


def _prose_edits(scanner: MarkupScanner, text: str, start: int, end: int) -> Iterator[Replacement]:
    yield from scanner.edits(start, end)
    for found in _DATA_ADDRESS.finditer(text, start, end):
        yield Replacement(*found.span(1))


def _row_edits(scanner: MarkupScanner, text: str, start: int, end: int) -> Iterator[Replacement]:
    for cell in re.compile(r"(?:\\\||[^|])++").finditer(text, start, end):
        yield from _prose_edits(scanner, text, *cell.span())
    for padding in _CELL_PADDING.finditer(text, start, end):
        yield Replacement(*padding.span(), " ")


def _rule_edits(text: str, start: int, end: int) -> Iterator[Replacement]:
    """For the line of dashes below a table's header."""
    for dashes in re.compile("-{4,}").finditer(text, start, end):
        yield Replacement(dashes.start() + 3, dashes.end())
    for padding in _CELL_PADDING.finditer(text, start, end):
        yield Replacement(*padding.span(), " ")


def _heading_name(source: str, kind: str) -> str:
    shown = _edited(source, _prose_edits(MarkupScanner(source, kind == "mdx"), source, 0, len(source)))
    children = _HEADING_PARSER.parseInline(re.sub(r"\{#[^{}]*\}$", "", shown.rstrip()))[0].children or []
    words = (" " if child.type in ("softbreak", "hardbreak") else child.content for child in children)
    return " ".join("".join(words).split())
