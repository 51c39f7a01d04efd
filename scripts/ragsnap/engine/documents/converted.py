r"""The small part of Markdown in which HTML, PDF, docx and reStructuredText are written down.

Only `#` headings, fences, pipe tables and links of the form [text](<address>) are markup. All else is literal text,
so `snake_case`, `a * b` and `<div>` need no escape, and a keyword matches as it reads.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ragsnap.engine.documents.edits import Edit

_LOOKS_LIKE_MARKUP = re.compile(r"(?m)^(?=\\*(?:#{1,6} |```))")
_BLOCK = re.compile(
    r"(?m)^(?:(?P<fence>`{3,})\n(?s:.*?)\n(?P=fence)$|(?P<level>#{1,6}) (?P<name>.*)|\\(?=\\*(?:#{1,6} |```)))"
)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\(<[^<>\s]*>\)")
# Control characters, soft hyphens, zero-width spaces, icon fonts' private characters and stray surrogates.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\uf8ff\ufeff\ufffe\uffff]")


class Converted(NamedTuple):
    text: str
    # A title that the reader sees, apart from the headings.
    title: str = ""
    # A title from the file's properties, which are often stale.
    fallback_title: str = ""
    description: str = ""
    # Where in the text each page starts.
    pages: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()


class UnreadableError(Exception):
    """A file is passed over. The message completes "It was passed over: ..."."""


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    name: str


def legible(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    return _UNSEEN.sub("", text).replace("\xa0", " ")


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(legible(text).split())


def write_prose(text: str) -> str:
    return _LOOKS_LIKE_MARKUP.sub(r"\\", text) if "#" in text or "```" in text else text


def write_heading(level: int, name: str) -> str:
    return f"{'#' * min(level, 6)} {name}"


def write_code(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", code))])
    return f"{fence}\n{code}\n{fence}"


def write_link(text: str, address: str) -> str:
    link = f"[{text}](<{address.replace(' ', '%20')}>)"
    return link if _LINK.fullmatch(link) else text


def write_row(cells: Sequence[str]) -> str:
    return "|" + "".join(" " + cell.replace("|", r"\|") + " |" if cell else " |" for cell in cells)


def write_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    return "\n".join(map(write_row, [rows[0], ["---"] * len(rows[0]), *rows[1:]]))


def read_structure(text: str) -> tuple[list[Heading], list[Edit]]:
    """The headings, and the edits that leave only what the file showed."""
    edits: list[Edit] = []
    headings, prose_start = [], 0
    for found in _BLOCK.finditer(text):
        if found["fence"]:
            edits += _link_edits(text, prose_start, found.start())
            prose_start = found.end()
        elif found["level"]:
            headings.append(Heading(*found.span(), len(found["level"]), _LINK.sub(r"\1", found["name"])))
        else:
            edits.append(Edit(*found.span()))
    return headings, [*edits, *_link_edits(text, prose_start, len(text))]


def _link_edits(text: str, start: int, end: int) -> Iterator[Edit]:
    for link in _LINK.finditer(text, start, end):
        yield Edit(link.start(), link.start(1))
        yield Edit(link.end(1), link.end())
