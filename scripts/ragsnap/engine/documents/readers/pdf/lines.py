"""The lines of a page, with their places and fonts."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ragsnap.engine.documents.readers.pdf.glyphs import Glyphs, mended_text, spelled_out

# PDFium joins a word that a hyphen broke over two lines, and leaves this mark in it.
BROKEN_WORD = "\x02"
_LINE = re.compile("[^\\s\x02][^\r\n\x02]*+\x02?")
_BULLETS = "•◦▪▫‣⁃●○■□·∙►➢\uf0a7\uf0b7\uf0d8"
_LONE_MARK = re.compile(rf"[{_BULLETS}o*–-]|\(?(?:\d{{1,3}}|[a-zA-Z]|[ivx]{{1,4}})[.)]")
# In units of the font's size: the gap that parts two cells, and the width per character of a line that may have one.
_CELL_GAP, _SPARSE = 0.9, 0.54
# The least gap between cells in a file that spells out its spaces, as browsers and word processors do.
NARROW_CELL_GAP = 0.2


@dataclass(slots=True)
class Word:
    left: float
    right: float
    text: str
    starts_cell: bool = False


@dataclass(slots=True, eq=False)
class Line:
    text: str
    # From the first page, which is 0.
    page: int
    left: float
    # Of its baseline, from the foot of the page.
    height: float
    size: float
    is_code: bool
    # Only where the line may be part of a table, since asking for every word would double the time.
    words: Sequence[Word] = ()
    # How many of the words start a further cell.
    gaps: int = 0
    # Drawn with no ink, as a scan's text is.
    is_invisible: bool = False
    # How far it is from the top or the foot, as a share of the page's height.
    from_edge: float = 0.5


def read_lines(text_page: Any, page: int, foot: float, top: float, with_all_words: bool) -> list[Line]:
    glyphs = Glyphs(text_page)
    page_text = mended_text(glyphs).replace("\ufffe", BROKEN_WORD)
    lines: list[Line] = []
    # Line -> its first glyph, for those that are upright.
    starts: dict[int, int] = {}
    sparse = []
    for index, found in enumerate(_LINE.finditer(page_text)):
        text, first = found[0].rstrip(), found.start()
        last = first + len(text.rstrip(BROKEN_WORD)) - 1
        left, height, size, is_upright = glyphs.place(first)
        # A large initial or a small footnote mark is not the line's size.
        if not lines or size != lines[-1].size:
            size = sorted([size, glyphs.place(_middle(text) + first)[2], glyphs.place(last)[2]])[1]
        is_code = glyphs.is_code(first) and glyphs.is_code(last) and glyphs.is_code(_middle(text) + first)
        from_edge = min(height - foot, top - height) / ((top - foot) or 1) if is_upright else 0.0
        is_invisible = glyphs.is_invisible(first) and glyphs.is_invisible(last)
        lines.append(Line(text, page, left, height, size, is_code, from_edge=from_edge, is_invisible=is_invisible))
        if is_upright:
            starts[index] = first
            is_sparse = not is_code and " " in text and glyphs.left(last) - left > _SPARSE * size * (last - first)
            if is_sparse or with_all_words:
                sparse.append(index)
    if sparse:
        _measure_words(glyphs, lines, starts, sparse, _spells_out_spaces(glyphs, page_text))
    for line in lines:
        if not line.text.isascii():
            line.text = spelled_out(line.text)
    return lines


def _middle(text: str) -> int:
    middle = len(text) // 2
    return middle - (text[middle] == " ")


def with_marks_in_place(lines: list[Line]) -> list[Line]:
    """A bullet or a number that was drawn apart from its item goes before it."""
    marks = [line for line in lines if len(line.text) <= 6 and _LONE_MARK.fullmatch(line.text)]
    if not marks:
        return lines
    spare = {mark for mark in marks if mark.text in _BULLETS}
    items = sorted((line for line in lines if not _LONE_MARK.fullmatch(line.text)), key=lambda line: line.height)
    for mark in marks:
        lowest = bisect_left(items, mark.height - mark.size / 2, key=lambda line: line.height)
        near = (line for line in items[lowest : lowest + 20] if line.height < mark.height + mark.size / 2)
        beside = [line for line in near if 0 < line.left - mark.left < 5 * line.size]
        if beside:
            item = min(beside, key=lambda line: line.left)
            item.text = f"{mark.text} {item.text}"
            if item.words:
                item.words = [Word(mark.left, item.left, mark.text), *item.words]
            spare.add(mark)
    return [line for line in lines if line not in spare]


def _spells_out_spaces(glyphs: Glyphs, page_text: str) -> bool:
    places = [page_text.find(" ", len(page_text) * step // 16) for step in range(16)]
    return sum(place >= 0 and not glyphs.is_inferred(place) for place in places) > 5


def _measure_words(
    glyphs: Glyphs, lines: list[Line], starts: dict[int, int], pending: list[int], has_spaces: bool
) -> None:
    """Of each sparse line, and of the neighbours of each that has a gap."""
    while pending:
        index = pending.pop()
        if index not in starts:
            continue
        line = lines[index]
        line.words = _words(glyphs, starts.pop(index), line, has_spaces)
        line.gaps = sum([word.starts_cell for word in line.words])
        if line.gaps and _is_stretched(line):
            line.gaps = 0
        if line.gaps:
            pending += range(index - 1, index + 3)


def _words(glyphs: Glyphs, start: int, line: Line, has_spaces: bool) -> list[Word]:
    words: list[Word] = []
    before = math.inf
    for word in line.text.split(" "):
        end = start + len(word)
        if word:
            left, right = glyphs.edges(start, end - 1)
            gap = (left - before) / line.size
            starts_cell = gap > _CELL_GAP or (has_spaces and gap > NARROW_CELL_GAP and glyphs.is_inferred(start - 1))
            words.append(Word(left, right, word if word.isascii() else spelled_out(word), starts_cell))
            before = right
        start = end + 1
    return words


def _is_stretched(line: Line) -> bool:
    """A loose line of justified prose has wide spaces too, but all alike."""
    if len(line.words) < 3 or line.words[-1].right - line.left < 30 * line.size or len(line.text) < 45:
        return False
    spaces = [(after.left - before.right) / line.size for before, after in pairwise(line.words)]
    middle = sorted(spaces)[len(spaces) // 2]
    if middle <= 0.4 or max(spaces) >= 2.2 * middle:
        return False
    alike = sum(abs(space - middle) < 0.1 for space in spaces)
    return 2 * alike > len(spaces) and any(word.text.isalpha() for word in line.words[1:])
