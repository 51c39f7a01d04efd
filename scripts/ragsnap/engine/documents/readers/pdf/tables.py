"""Finds tables by the strips of white that run down between their columns."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ragsnap.engine.documents.readers.pdf.lines import BROKEN_WORD, NARROW_CELL_GAP, Line

_LIST_MARK = re.compile(r"\W{1,2}|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{1,4})[.)]|\[\w{1,8}\]")
# In units of the font's size.
_WRAP_STEP, _ROW_GAP, _TALL_ROW_GAP = 1.4, 3.2, 8
_Stretch = tuple[float, float]


class Table(NamedTuple):
    page: int
    # A cell has a line end wherever its text was wrapped.
    rows: list[list[str]]


def with_tables(lines: list[Line]) -> Iterator[Line | Table]:
    """The lines of one page, with those of each table gathered."""
    start = 0
    while start < len(lines):
        run = _run(lines, start) if _has_cells(lines[start]) else [lines[start]]
        if len(run) > 1 and _is_table(run, rows := _rows(run)):
            yield Table(run[0].page, rows)
        else:
            yield from run
        start += len(run)


def _has_cells(line: Line) -> bool:
    """The gap behind a bullet parts no cells."""
    return line.gaps > 1 or (
        line.gaps == 1 and not (line.words[1].starts_cell and _LIST_MARK.fullmatch(line.words[0].text))
    )


def _is_table(run: list[Line], rows: list[list[str]]) -> bool:
    """Code has columns too, and so has a listing with numbered lines."""
    full_rows = sum(sum(map(bool, row)) > 1 for row in rows)
    if full_rows < max(2, len(rows) / 2) or all(line.is_code for line in run):
        return False
    if all(row[-1].endswith("]") for row in rows if row[-1]):  # Texinfo's [Function] at the right margin.
        return False
    first, second = rows[0][0], rows[1][0]
    return not (first.isdecimal() and len(first) < 4 and second == str(int(first) + 1))


def _run(lines: list[Line], start: int) -> list[Line]:
    """The lines from `start` on that keep to the same columns."""
    first = lines[start]
    narrowest = NARROW_CELL_GAP * first.size
    covered = _stretches(first)
    end, lowest = start + 1, first.height
    for index in range(start + 1, len(lines)):
        line = lines[index]
        widest = _TALL_ROW_GAP if index == end and _has_cells(line) else _ROW_GAP
        is_near = lowest - line.height < widest * first.size and line.height < first.height + 4 * first.size
        if not is_near or line.size > 1.15 * first.size or index - end > 3:
            break
        widened = _merged([*covered, *_stretches(line)], narrowest)
        is_indented = line.left > covered[0][1]
        if not (line.words or is_indented) or len(widened) < (2 if _has_cells(line) else max(len(covered), 2)):
            break
        # Any other line, which may be a caption, belongs to the table only if more of the table follows.
        is_wrapped = is_indented and lowest - line.height < 1.7 * line.size
        if is_wrapped or _has_cells(line):
            end = index + 1
        covered, lowest = widened, min(lowest, line.height)
    return lines[start:end]


def _stretches(line: Line) -> list[_Stretch]:
    """What each cell of a line covers."""
    if not line.words:
        return []
    stretches: list[_Stretch] = []
    first = last = line.words[0]
    for word in line.words:
        if word.starts_cell and line.gaps:
            stretches.append((first.left, last.right))
            first = word
        last = word
    return [*stretches, (first.left, last.right)]


def _merged(stretches: list[_Stretch], narrowest: float) -> list[_Stretch]:
    merged: list[_Stretch] = []
    for left, right in sorted(stretches):
        if not merged or left - merged[-1][1] >= narrowest:
            merged.append((left, right))
        elif right > merged[-1][1]:
            merged[-1] = (merged[-1][0], right)
    return merged


def _borders(run: Sequence[Line]) -> list[float]:
    """The middle of each strip that runs between the cells of all lines."""
    lines = [_stretches(line) for line in run]
    covered = _merged([stretch for cells in lines for stretch in cells], NARROW_CELL_GAP * run[0].size)
    borders = [(before[1] + after[0]) / 2 for before, after in pairwise(covered)]
    # One cell that overflows closes a strip. Its column still shows where most rows start a cell.
    rows = [cells for cells in lines if len(cells) > 1]
    starts = Counter(
        round(after[0])
        for cells in rows
        for before, after in pairwise(cells)
        if bisect_right(borders, before[0]) == bisect_right(borders, after[0])
    )
    return sorted([*borders, *(left - 1 for left, count in starts.items() if count > max(len(rows) / 2, 1))])


def _rows(run: Sequence[Line]) -> list[list[str]]:
    """Text is stored cell by cell, so a step back to an earlier column starts a row."""
    borders = _borders(run)
    rows: list[list[str]] = []
    last_column = len(borders) + 1
    for index, line in enumerate(run):
        cells: dict[int, list[str]] = {}
        for left, text in [(word.left, word.text) for word in line.words] or [(line.left, line.text)]:
            cells.setdefault(bisect_right(borders, left), []).append(text)
        if last_column == 0 and 0 in cells and len(cells) > 1:
            starts_row = not _is_wrapped(run[index - 1], line, borders[0])
        else:
            starts_row = min(cells) < last_column or (0 in cells and len(cells) > 1)
        if starts_row:
            rows.append([""] * (len(borders) + 1))
        for column, words in cells.items():
            rows[-1][column] = f"{rows[-1][column]}\n{' '.join(words)}".lstrip()
        last_column = max(cells)
    return rows


def _is_wrapped(upper: Line, lower: Line, border: float) -> bool:
    """Whether a lone first cell goes on in the line below, whose first word had no room. If not, it is a row itself."""
    if upper.text.endswith(BROKEN_WORD):
        return True
    if len(upper.words) < 2 or upper.height - lower.height > _WRAP_STEP * upper.size:
        return False
    moved = lower.words[0]
    return upper.words[-1].right + upper.size + moved.right - moved.left > border
