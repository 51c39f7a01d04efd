r"""What a reader returns, and the subset of Markdown that it must write. The write_ functions here give each form.

    heading   a line of one to six #, a space and the name, which may be empty
    code      a line of three or more backticks with no language, the code, and the same line again
    table     rows of | cells |, one a line, with a row of | --- | below the header, and \| for a | in a cell
    link      [text](<address>), of which a chunk keeps the text
    prose     all else, with a \ before a line that would otherwise be a heading or a fence

A blank line parts two blocks. Prose is literal: there is no emphasis and no HTML, and a list's marks are text. So
`snake_case`, `a * b` and `<div>` need no escape, and a keyword matches as it reads. All text must be `legible`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.base import limits

_LOOKS_LIKE_MARKUP = re.compile(r"(?m)^(?=\\*(?:#{1,6} |```))")
_BLOCK = re.compile(
    r"(?m)^(?:(?P<fence>`{3,})\n(?s:.*?)\n(?P=fence)$|(?P<level>#{1,6}) (?P<name>.*)|\\(?=\\*(?:#{1,6} |```)))"
)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\(<[^<>\s]*>\)")
# Control characters, soft hyphens, zero-width spaces, icon fonts' private characters and stray surrogates.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u2060\ud800-\uf8ff\ufeff\ufffe\uffff]")
_ODD_SPACE = re.compile("[\x0b\x0c\x1c-\x1f\x85\xa0]")
# What is raised without being an exponent or a footnote's mark.
_ENDING = re.compile(r"(?i)st|nd|rd|th|e|er|re|ème|o|a|tm|[^\w+−-].*|[+−-]?")
_UNIT = re.compile(r"(?<![^\W\d])(?:[kcdm]?m|ft|in)$")
UNREAD_EMBEDDING = "it has an embedded document, whose text was not read"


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


class Replacement(NamedTuple):
    start: int
    end: int
    replacement: str = ""


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    name: str


def names(words: str) -> frozenset[str]:
    """For a reader's long lists of tags and the like."""
    return frozenset(words.split())


def check_elements(count: int) -> None:
    """A small file can expand to a vast one, so a reader that runs outside the worker checks before it builds."""
    if count > limits.DOCUMENT_ELEMENTS:
        raise UnreadableError(f"it has more than {limits.DOCUMENT_ELEMENTS:,} elements or cells. Split it")


def check_length(characters: int) -> None:
    if characters > limits.DOCUMENT_CHARACTERS:
        raise UnreadableError(f"its text expands to more than {limits.DOCUMENT_CHARACTERS:,} characters. Split it")


def checked(kind: str, read: Callable[[], Converted]) -> Converted:
    """One odd file among thousands must be named, and must not stop the rest."""
    try:
        converted = read()
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise UnreadableError(f"the {kind} reader failed on it ({type(error).__name__}: {error})") from None
    check_length(len(converted.text))
    return converted


def legible(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    return _UNSEEN.sub("", _ODD_SPACE.sub(" ", text))


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(legible(text).split())


def operand(text: str) -> str:
    """In brackets where a formula on one line needs them."""
    return text if re.fullmatch(r"[+−-]?[\w.,]*", text) else f"({text})"


def raised(mark: str, before: str) -> str:
    """So that 10 to the 6 is not 106, nor a word and its footnote's mark one word. 3rd and m2 stay whole."""
    if not before[-1:].strip() or _ENDING.fullmatch(mark) or (mark in ("2", "3") and _UNIT.search(before)):
        return mark
    return "^" + (mark if " " in mark else operand(mark))


def check_box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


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


def _write_row(cells: Sequence[str]) -> str:
    return "|" + "".join(" " + cell.replace("|", r"\|") + " |" if cell else " |" for cell in cells)


def write_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    return "\n".join(map(_write_row, [rows[0], ["---"] * len(rows[0]), *rows[1:]]))


def read_structure(text: str) -> tuple[list[Heading], list[Replacement]]:
    """The headings, and the edits that leave only what the file showed."""
    edits: list[Replacement] = []
    headings, prose_start = [], 0
    for found in _BLOCK.finditer(text):
        if found["fence"]:
            edits += _link_edits(text, prose_start, found.start())
            prose_start = found.end()
        elif found["level"]:
            headings.append(Heading(*found.span(), len(found["level"]), _LINK.sub(r"\1", found["name"])))
        else:
            edits.append(Replacement(*found.span()))
    return headings, [*edits, *_link_edits(text, prose_start, len(text))]


def _link_edits(text: str, start: int, end: int) -> Iterator[Replacement]:
    for link in _LINK.finditer(text, start, end):
        yield Replacement(link.start(), link.start(1))
        yield Replacement(link.end(1), link.end())
