"""Cuts a document into sections, and leaves out what a reader would not see."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Heading
from ragsnap.engine.documents.edits import Edit, EditedText
from ragsnap.engine.documents.markup import IMPORT, MarkupScanner, script_edits

# Inline markup is parsed for headings alone. MDX has no indented code.
_BLOCK_PARSERS = {
    kind: MarkdownIt(options_update={"inline_definitions": True, "maxNesting": 100}).enable("table").disable(unused)
    for kind, unused in (("markdown", ["inline"]), ("mdx", ["inline", "code"]))
}
_HEADING_PARSER = MarkdownIt(options_update={"html": False})
# Plain Markdown may start a sentence with "import", so there only whole statements count.
_ONLY_IMPORTS = re.compile(rf"(?:{IMPORT}\s*)++$")
_MEDIA_TYPE = r"data:[\w.+-]+/[\w.+-]+"
_ENCODED_DATA = re.compile(rf"{_MEDIA_TYPE}(?:;[\w=.-]+){{0,3}};base64,[\w+/%=-]{{64,}}+(?:\n[A-Za-z0-9+/=]{{40,}}+)*+")
_DATA_ADDRESS = re.compile(rf"\]\((<{_MEDIA_TYPE}[^<>]*+>|{_MEDIA_TYPE}(?:[^()]|\([^()]*+\))*+)\)")
_CELL_PADDING = re.compile(r"(?<=\|)[ \t]{2,}+|(?<=\S)[ \t]{2,}+(?=\|)")
_SPARE_SPACE = re.compile(r"(?<![^\S\n])[^\S\n]++(?=\n)")


class Section(NamedTuple):
    # From the outermost heading to this section's own, each with its level.
    headings: tuple[tuple[int, str], ...]
    # Where its own heading stands in the document.
    heading_span: tuple[int, int]
    # Where what stands below the heading starts in the document.
    start: int
    visible: EditedText

    @property
    def body(self) -> str:
        return self.visible.text

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `body[start:end]`, which is not empty, stands in the document."""
        first, last = self.visible.origin(start, end)
        return self.start + first, self.start + last


def sections(text: str, kind: str) -> Iterator[Section]:
    """Every section in order, empty ones included. The first is what stands before any heading."""
    if kind == "text":
        edges = [Edit(0, len(text) - len(text.lstrip())), Edit(len(text.rstrip()), len(text))]
        yield Section((), (0, 0), 0, EditedText(text, [*edges, *_encoded_data(text)]))
        return
    headings, edits = converted.read_structure(text) if kind == "converted" else _read_structure(text, kind)
    pending = sorted([*edits, *_encoded_data(text)], reverse=True)
    path: tuple[tuple[int, str], ...] = ()
    for heading, following in pairwise([Heading(0, 0, 0, ""), *headings, Heading(len(text), len(text), 0, "")]):
        if heading.level:
            path = (*(outer for outer in path if outer[0] < heading.level), (heading.level, heading.name))
        own_edits = []
        while pending and pending[-1].start < following.start:
            start, end, replacement = pending.pop()
            if end > heading.end:
                within = max(start, heading.end) - heading.end, min(end, following.start) - heading.end
                own_edits.append(Edit(*within, replacement))
        visible = _tidied(EditedText(text[heading.end : following.start], own_edits))
        yield Section(path, (heading.start, heading.end), heading.end, visible)


def _encoded_data(text: str) -> list[Edit]:
    return [Edit(*found.span()) for found in _ENCODED_DATA.finditer(text)]


def _tidied(body: EditedText) -> EditedText:
    """With no space at the end of a line, one blank line at most in a row, and none at either end."""
    if " \n" in body.text or "\t\n" in body.text:
        body = EditedText(body, [Edit(*found.span()) for found in _SPARE_SPACE.finditer(body.text)])
    text = body.text
    blank_lines = [Edit(found.start() + 2, found.end()) for found in re.finditer("\n\n\n+", text)]
    edges = [Edit(0, len(text) - len(text.lstrip("\n"))), Edit(len(text.rstrip()), len(text))]
    return EditedText(body, [*edges, *blank_lines] if text.strip() else [Edit(0, len(text))])


def _read_structure(text: str, kind: str) -> tuple[list[Heading], list[Edit]]:
    """The headings, and the edits that leave only what the parser would show."""
    edits = list(script_edits(text)) if kind == "mdx" else []
    # Blanks keep every offset as it is.
    blanks = [Edit(start, end, re.sub("[^\n]", " ", text[start:end])) for start, end, _ in edits]
    text = EditedText(text, blanks).text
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
            source = text[start:end]
            name = _heading_name(_restored(tokens[index + 1].content, source), kind)
            headings.append(Heading(start, end - source.endswith("\n"), int(token.tag[1]), name))
        elif token.type == "paragraph_open" and not token.level and _ONLY_IMPORTS.match(text[start:end]):
            edits.append(Edit(start, end))
        elif token.type in ("paragraph_open", "heading_open"):
            edits += _prose_edits(scanner, text, start, end)
        elif token.type == "html_block":
            edits += scanner.edits(start, end, is_html=True)
        elif token.type == "tr_open":
            edits += _row_edits(scanner, text, start, end)
        elif token.type == "thead_open":
            edits += _rule_edits(text, end, min(line_starts[token.map[1] + 1], len(text)))
        elif token.type == "definition" and not token.meta["label"].startswith("^"):  # With ^ it is a footnote.
            edits.append(Edit(start, end))
    return headings, edits


def _restored(content: str, source: str) -> str:
    return content.replace("<<--", "<!--") if "<!--" in source else content


def _prose_edits(scanner: MarkupScanner, text: str, start: int, end: int) -> Iterator[Edit]:
    yield from scanner.edits(start, end)
    for found in _DATA_ADDRESS.finditer(text, start, end):
        yield Edit(*found.span(1))


def _row_edits(scanner: MarkupScanner, text: str, start: int, end: int) -> Iterator[Edit]:
    for cell in re.compile(r"(?:\\\||[^|])++").finditer(text, start, end):
        yield from _prose_edits(scanner, text, *cell.span())
    for padding in _CELL_PADDING.finditer(text, start, end):
        yield Edit(*padding.span(), " ")


def _rule_edits(text: str, start: int, end: int) -> Iterator[Edit]:
    """For the line of dashes below a table's header."""
    for dashes in re.compile("-{4,}").finditer(text, start, end):
        yield Edit(dashes.start() + 3, dashes.end())
    for padding in _CELL_PADDING.finditer(text, start, end):
        yield Edit(*padding.span(), " ")


def _heading_name(source: str, kind: str) -> str:
    shown = EditedText(source, _prose_edits(MarkupScanner(source, kind == "mdx"), source, 0, len(source))).text
    children = _HEADING_PARSER.parseInline(re.sub(r"\{#[^{}]*\}$", "", shown.rstrip()))[0].children or []
    words = (" " if child.type in ("softbreak", "hardbreak") else child.content for child in children)
    return " ".join("".join(words).split())
