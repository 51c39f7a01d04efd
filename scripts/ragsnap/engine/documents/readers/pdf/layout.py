"""Turns the lines of all pages into Markdown, and notes where each page starts in it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import legible, one_line
from ragsnap.engine.documents.readers.pdf import navigation
from ragsnap.engine.documents.readers.pdf.headings import Bookmark, HeadingFinder, PageHeading, body_size
from ragsnap.engine.documents.readers.pdf.lines import BROKEN_WORD, Line
from ragsnap.engine.documents.readers.pdf.tables import Table, with_tables

_BROKEN = re.compile(rf"{BROKEN_WORD}\n?(\w*)")
# Chinese, Japanese and Thai wrap within words.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uff0f\uff1a-\uffef"
_SHORTEST_FULL_LINE = 14
_WRAP_WITHIN_WORD = re.compile(f"\n(?<=[{_UNSPACED}]\n)(?=[{_UNSPACED}])")
_SENTENCE_END = re.compile(r"[.!?:](?:\s+|$)|$")


class _Paragraph(NamedTuple):
    page: int
    text: str
    is_code: bool


_Block = PageHeading | Table | _Paragraph


def write_pages(pages: list[list[Line]], bookmarks: list[Bookmark]) -> tuple[str, tuple[int, ...]]:
    size = body_size(pages)
    pages = [navigation.without_contents(lines, len(pages)) for lines in navigation.without_margins(pages, size)]
    words = _WordJoiner(pages)
    written: list[str] = []
    starts: list[int] = []
    length = 0
    before: _Block | None = None
    for block in _blocks(pages, bookmarks, size):
        turned = before is not None and before.page != block.page
        gap, text, carried = "\n\n" if written else "", _write(block, words), 0
        if turned and isinstance(before, Table) and isinstance(block, Table) and _goes_on(before, block):
            first_row, _dashes, *rows = text.split("\n")
            gap, text = "\n", "\n".join([first_row, *rows])
        elif turned and _runs_on(before, block):
            # A sentence belongs to the page on which it began.
            gap, carried = "\n", next(_SENTENCE_END.finditer(text)).end()
        starts += [length + len(gap) + carried] * (block.page + 1 - len(starts))
        written.append(gap + text)
        length += len(gap) + len(text)
        before = block
    return "".join(written), (*starts, *[length] * (len(pages) - len(starts)))


def _blocks(pages: list[list[Line]], bookmarks: list[Bookmark], size: float) -> Iterator[_Block]:
    finder, leading = HeadingFinder(bookmarks, size), _leading(pages)
    for run in (run for lines in pages for run in finder.runs(lines)):
        if isinstance(run, PageHeading):
            yield run
            continue
        for _, items in groupby(with_tables(run), key=type):
            gathered = list(items)
            yield from (item for item in gathered if isinstance(item, Table))
            yield from _paragraphs([item for item in gathered if isinstance(item, Line)], leading)


def _leading(pages: list[list[Line]]) -> float:
    """The usual step from a full line to the next, in units of the font's size."""
    steps = Counter(
        round((upper.height - lower.height) / upper.size, 1)
        for lines in pages
        for upper, lower in pairwise(lines)
        if len(upper.text) > 60 and not upper.text.endswith((".", ":"))
    )
    return next((step for step, _ in steps.most_common() if 1 <= step <= 2.5), 1.2)


def _paragraphs(lines: list[Line], leading: float) -> Iterator[_Paragraph]:
    start = 0
    for end, upper in enumerate(lines, 1):
        step = (upper.height - lines[end].height) / upper.size if end < len(lines) else None
        if step is not None and (-0.5 < step < leading + 0.25 or upper.text.endswith(BROKEN_WORD)):
            continue
        # At the top of the next column, a sentence may go on.
        if step is not None and step < 0 and lines[end].text[:1].islower():
            continue
        own, start = lines[start:end], end
        yield _Paragraph(upper.page, "\n".join([line.text for line in own]), all(line.is_code for line in own))


def _write(block: _Block, words: "_WordJoiner") -> str:
    if isinstance(block, PageHeading):
        return converted.write_heading(block.level, one_line(block.name))
    if isinstance(block, Table):
        return converted.write_table([[one_line(words.join(cell)) for cell in row] for row in block.rows])
    if block.is_code:
        return converted.write_code(legible(block.text.replace(BROKEN_WORD, "-")))
    return converted.write_prose(legible(words.join(block.text, _SHORTEST_FULL_LINE)))


def _goes_on(before: Table, table: Table) -> bool:
    """A table at the top of a page that has its own header, or other columns, stands alone."""
    return len(before.rows[0]) == len(table.rows[0]) and before.rows[0] != table.rows[0]


def _runs_on(before: _Block | None, block: _Block) -> bool:
    if not (isinstance(before, _Paragraph) and isinstance(block, _Paragraph)) or before.is_code or block.is_code:
        return False
    is_cut_short = len(before.text.rpartition("\n")[2]) > 40 and not before.text.endswith((".", "!", "?", ":"))
    return is_cut_short and block.text[:1].islower()


class _WordJoiner:
    """Whether a hyphen at a line's end is part of the word shows in how the document spells it elsewhere."""

    def __init__(self, pages: list[list[Line]]) -> None:
        text = "\n".join([line.text for lines in pages for line in lines]).lower()
        broken = [_halves(text, found) for found in _BROKEN.finditer(text)]
        self._known = {word.strip(".,;:()\"'“”") for word in set(text.split())} if broken else set()
        joined = sum(first + second in self._known for first, second in broken)
        self._is_hyphenated = joined > sum(f"{first}-{second}" in self._known for first, second in broken)

    def join(self, text: str, shortest_full_line: int = 0) -> str:
        if BROKEN_WORD in text:
            text = _BROKEN.sub(lambda found: self._hyphen(text, found) + found[1], text)
        if text.isascii():
            return text

        def line_end(found: re.Match[str]) -> str:
            """A short line was ended on purpose."""
            length = found.start() - text.rfind("\n", 0, found.start()) - 1
            return "" if length >= shortest_full_line else "\n"

        return _WRAP_WITHIN_WORD.sub(line_end, text)

    def _hyphen(self, text: str, found: re.Match[str]) -> str:
        first, second = _halves(text, found)
        if f"{first}-{second}" in self._known or not second.isalpha() or first[-1:].isdigit():
            return "-"
        # A word that has hyphens of its own, such as a package's name or Jean-Paul, is broken at one of them.
        is_compound = text.endswith("-", 0, found.start() - len(first)) or found[1].istitle()
        return "" if (self._is_hyphenated and not is_compound) or first + second in self._known else "-"


def _halves(text: str, found: re.Match[str]) -> tuple[str, str]:
    before = re.split(r"\W", text[max(found.start() - 40, 0) : found.start()])[-1]
    return before.lower(), found[1].lower()
