"""The lines of a page, with their places and fonts."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ragsnap.engine.documents.readers.pdf.glyphs import Glyphs

# PDFium joins a word that a hyphen broke over two lines, and leaves this mark in it.
BROKEN_WORD = "\x02"
_LINE = re.compile("[^\\s\x02][^\r\n\x02]*+\x02?")
_ODD_CHARACTERS = re.compile("[\ufb00-\ufb06\xa0]|[\ud800-\udfff]+")
# TeX's older fonts draw an accent, and then the letter below it. Before other letters, an acute may be an apostrophe.
_LOOSE_ACCENT = re.compile("([\xa8\xb4\u02c6\u02dc])([aeiouAEIOU\u0131]|(?<=\u02dc)[nN])")
# Finding that a text has neither takes a plain set of characters far less time.
_ODD_OR_ACCENT = re.compile("[\ufb00-\ufb06\xa0\ud800-\udfff\xa8\xb4\u02c6\u02dc]")
_ACCENTS = {"\xa8": "\u0308", "\xb4": "\u0301", "\u02c6": "\u0302", "\u02dc": "\u0303"}
# In units of the font's size: the gap that parts two cells, and the width per character of a line that may have one.
_CELL_GAP, _SPARSE = 0.9, 0.54
# The least gap between cells in a file that spells out its spaces, as browsers and word processors do.
NARROW_CELL_GAP = 0.2
# The share of a page's height in which a header may stand, and likewise a footer.
_MARGIN = 0.2


@dataclass(slots=True)
class Word:
    left: float
    right: float
    text: str
    starts_cell: bool = False


@dataclass(slots=True)
class Line:
    text: str
    # From the first page, which is 0.
    page: int
    left: float
    # Of its baseline, from the foot of the page.
    height: float
    size: float
    is_code: bool
    # Too far from the top and the foot of the page to be a header or a footer.
    is_inner: bool
    # Only where the line may be part of a table, since asking for every word would double the time.
    words: Sequence[Word] = ()
    # How many of the words start a further cell.
    gaps: int = 0


def read_lines(text_page: Any, page: int, foot: float, top: float) -> list[Line]:
    lowest, highest = foot + _MARGIN * (top - foot), top - _MARGIN * (top - foot)
    glyphs = Glyphs(text_page)
    page_text = glyphs.text().replace("\ufffe", BROKEN_WORD)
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
        lines.append(Line(text, page, left, height, size, is_code, is_upright and lowest < height < highest))
        if is_upright:
            starts[index] = first
            if not is_code and " " in text and glyphs.left(last) - left > _SPARSE * size * (last - first):
                sparse.append(index)
    if sparse:
        _measure_words(glyphs, lines, starts, sparse, _spells_out_spaces(glyphs, page_text))
    for line in lines:
        if not line.text.isascii():
            line.text = _spelled_out(line.text)
    return lines


def _middle(text: str) -> int:
    middle = len(text) // 2
    return middle - (text[middle] == " ")


def _spelled_out(text: str) -> str:
    """With ligatures as their letters, and a letter and its accent, or a surrogate pair, as one character."""
    if not _ODD_OR_ACCENT.search(text):
        return text
    return _LOOSE_ACCENT.sub(_accented, _ODD_CHARACTERS.sub(_plain, text))


def _plain(found: re.Match[str]) -> str:
    whole = found[0].encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
    return unicodedata.normalize("NFKC", whole) or " "


def _accented(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", found[2].replace("\u0131", "i") + _ACCENTS[found[1]])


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
            words.append(Word(left, right, word if word.isascii() else _spelled_out(word), starts_cell))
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
