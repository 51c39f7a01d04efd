"""Writes the rows of CSV files and workbooks as tables, in which each row keeps its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, zip_longest

from ragsnap.base import limits
from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Converted, one_line

Row = list[str]
_DELIMITERS = ",;\t|"
# So many rows may stand above a header.
_TITLE_ROWS = 10
# A longer header would not fit into each chunk. Each row then names its own columns.
_MOST_COLUMNS, _LONGEST_HEADER = 12, 200
_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*")


def read_csv(text: str) -> Converted:
    converted.check_elements(text.count("\n"))
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    if named := re.match(r'(?i)"?sep=(.)"?\n', text):
        delimiter, text = named[1], text[named.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _evenness(text, each))
    converted.check_elements(text.count(delimiter))
    return Converted(write_rows(list(_rows(text, delimiter))))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _evenness(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows the delimiter cuts alike, and into how many cells."""
    widths = Counter(len(row) for row in islice(_rows(text[: limits.MEBIBYTE], delimiter), 100) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def write_rows(rows: Sequence[Row]) -> str:
    converted.check_elements(len(rows) * max(map(len, rows), default=0))
    converted.check_length(sum(len(cell) for row in rows for cell in row))
    tidy = [[one_line(cell) for cell in row] for row in rows]
    return "\n\n".join(block for table in _tables(tidy) for block in _blocks(table))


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
    if len(body) > 1 and _heads_groups(header, body[0]):
        header = [" ".join(dict.fromkeys(_filled([*names]))) for names in zip(header, body.pop(0), strict=True)]
    if not body or (len(header) <= _MOST_COLUMNS and len("".join(header)) <= _LONGEST_HEADER):
        yield converted.write_table([header, *body])
        return
    converted.check_length(len("".join(header)) * len(body))
    yield converted.write_prose("\n".join(_record(header, row) for row in body))


def _heads_groups(header: Row, below: Row) -> bool:
    """A header cell that is merged over several columns has their own names below it."""
    return below[0] in ("", header[0]) and any(left and left == right for left, right in pairwise(header))


def _record(header: Row, row: Row) -> str:
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=True) if cell)
