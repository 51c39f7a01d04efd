"""Writes the rows of CSV files and workbooks as tables, in which each row keeps its header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, pairwise, zip_longest

from ragsnap.base import limits
from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Converted, one_line
from ragsnap.suite.tables.delimited import DELIMITERS, declared_delimiter, numbered_rows
from ragsnap.suite.tables.workbooks import Row

# So many rows may stand above a header.
_TITLE_ROWS = 10
# A longer header would not fit into each chunk. Each row then names its own columns.
_MOST_COLUMNS, _LONGEST_HEADER = 12, 200
_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*")


def read_csv(text: str) -> Converted:
    declared, text = declared_delimiter(text)
    delimiter = declared or max(DELIMITERS, key=lambda each: _evenness(text, each))
    converted.check_elements(text.count("\n") + text.count(delimiter))
    rows = [cells for _, cells in numbered_rows(text, delimiter)]
    converted.check_elements(len(rows) * max(map(len, rows), default=0))
    return Converted(write_rows(rows))


def _evenness(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows the delimiter cuts alike. csv.Sniffer gives up on a title or a short row."""
    rows = islice(numbered_rows(text[: limits.MEBIBYTE], delimiter), 100)
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def write_rows(rows: Sequence[Row]) -> str:
    tidy = [[one_line(cell) for cell in row] for row in rows]
    tables = (table for side in _side_by_side(tidy) for part in _tables(side) for table in _side_by_side(part))
    return "\n\n".join(block for table in tables for block in _blocks(list(filter(any, table))))


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Empty columns end a table if another stands beyond them."""
    used = sorted({at for row in rows for at, cell in enumerate(row) if cell})
    runs = [[at for _, at in run] for _, run in groupby(enumerate(used), lambda pair: pair[1] - pair[0])]
    start = 0
    for before, after in pairwise(runs):
        left, right = [row[start : after[0]] for row in rows], [row[after[0] : after[-1] + 1] for row in rows]
        if _is_apart(left, right, after[0] - before[-1] - 1):
            yield left
            start = after[0]
    yield [row[start:] for row in rows]


def _is_apart(left: list[Row], right: list[Row], gap: int) -> bool:
    """One empty column may only space out a table's figures, which then stand in the same rows as their names."""
    left_rows, right_rows = ({at for at, row in enumerate(side) if len(_filled(row)) > 1} for side in (left, right))
    if len(left_rows) < 2 or len(right_rows) < 2:
        return False
    names = [right[at][0] for at in sorted(right_rows)[1:]]
    return gap > 1 or left_rows != right_rows or not all(map(_FIGURE.fullmatch, filter(None, names)))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def _figure_columns(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row) if _FIGURE.fullmatch(cell)}


def _tables(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty row ends a table only if a header follows."""
    table: list[Row] = []
    # Rows of one cell below an empty row, which may be the next table's title.
    titles: list[Row] = []
    after_gap = False
    for row in rows:
        filled = len(_filled(row))
        if not filled:
            after_gap = True
        elif after_gap and filled == 1:
            titles.append(row)
        else:
            if after_gap and len(table) > 1 and _is_new_header(row, table[-1], bool(titles)):
                yield table
                table = []
            table += [*titles, row]
            titles, after_gap = [], False
    yield table + titles


def _is_new_header(row: Row, above: Row, has_title: bool) -> bool:
    """Words alone, where the row above has figures. One such word may be a value, as "unlimited" is."""
    words = {row[column] for column in _figure_columns(above) if column < len(row)} - {""}
    if _figure_columns(row) or not words:
        return False
    return has_title or len(words) > 1 or len(_filled(row)) != len(_filled(above))


def _blocks(rows: list[Row]) -> Iterator[str]:
    """What stands above the header is prose, and so is a sheet with no columns."""
    widest = max((len(_filled(row)) for row in rows[: 2 * _TITLE_ROWS]), default=0)
    full_rows = (at for at, row in enumerate(rows[:_TITLE_ROWS]) if len(_filled(row)) > max(widest / 2, 1))
    top = next(full_rows, len(rows))
    for row in rows[:top]:
        yield converted.write_prose(" ".join(_filled(row)))
    columns = [column for column in zip_longest(*rows[top:], fillvalue="") if any(column)]
    if not columns:
        return
    header, *body = map(list, zip(*columns, strict=True))
    if len(body) > 1 and _heads_groups(header, *body[:2]):
        header = [" ".join(dict.fromkeys(_filled([*names]))) for names in zip(header, body.pop(0), strict=True)]
    if not body or (len(header) <= _MOST_COLUMNS and len("".join(header)) <= _LONGEST_HEADER):
        yield converted.write_table([header, *body])
        return
    converted.check_length(len("".join(header)) * len(body))
    yield converted.write_prose("\n".join(_record(header, row) for row in body))


def _heads_groups(header: Row, below: Row, third: Row) -> bool:
    """A header cell that is merged over several columns has their own names below it. CSV leaves the others empty."""
    if below[0] in ("", header[0]) and any(left and left == right for left, right in pairwise(header)):
        return True
    is_merged = any(left and right in (left, "") for left, right in pairwise(header))
    return is_merged and all(below) and not _figure_columns(below) and bool(_figure_columns(third))


def _record(header: Row, row: Row) -> str:
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=True) if cell)
