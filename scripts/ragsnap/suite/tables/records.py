"""CSV, TSV and xlsx as people save them, turned into records."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from ragsnap.base import limits
from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables import xlsx
from ragsnap.suite.tables.columns import Names, assign_roles, squeezed
from ragsnap.suite.tables.source import Source

# Each record with its place in the file.
Records = list[tuple[str, dict[str, Any]]]
HeaderTest = Callable[[list[str]], bool]
_DELIMITERS = (",", ";", "\t", "|")
_TITLE_ROWS = 50
# What stands below the header of a Markdown table.
_RULE = re.compile(r"(?::?-+:?)?")
_UNCLOSED = "(a quote that never closes)"


class NoHeaderError(InputError):
    """No row has the names that were sought."""


class TableRow(NamedTuple):
    place: str
    # The record's value, and its own key, for each role that it has.
    values: dict[str, Any]
    keys: dict[str, str]


def by_role(records: Records, names: Names, chosen: Mapping[str, str]) -> list[TableRow]:
    """Records need not all have the same keys."""
    layouts = {keys: assign_roles(keys, names, chosen) for keys in {tuple(record) for _, record in records}}
    rows = []
    for place, record in records:
        roles = layouts[tuple(record)]
        rows.append(TableRow(place, {role: record[key] for role, key in roles.items()}, roles))
    return rows


def is_workbook(source: Source) -> bool:
    if source.path.suffix.lower() in (".xlsx", ".xlsm"):
        with source.path.open("rb") as file:
            return file.read(2) == b"PK"
    return False


def read_table(source: Source, is_header: HeaderTest, advice: str, text: str | None = None) -> Records:
    """The header is the first row that `is_header` accepts. `advice` says what to do if there is none."""
    if is_workbook(source):
        grids = _workbook_grids(source, is_header)
    else:
        grids = _text_grids(source, source.text() if text is None else text)
    widest: list[str] = []
    for rows in grids:
        top = list(islice((row for row in rows if any(cell.strip() for cell in row[1])), _TITLE_ROWS))
        at = next((at for at, (_, cells) in enumerate(top) if is_header(cells)), None)
        if at is not None:
            for number, _ in top[:at]:
                source.remark("Skipped above the header", f"row {number}")
            return _records(source, top[at][1], [*top[at + 1 :], *rows])
        widest = max([widest, *(cells for _, cells in top[:5])], key=len)
    start = listed(list(map(quoted, widest)), 12) or "empty"
    raise NoHeaderError(str(source.error("", f"no header row was found. It starts: {start}. {advice}")))


def _workbook_grids(source: Source, is_header: HeaderTest) -> Iterator[Iterator[tuple[int, list[str]]]]:
    sheets = xlsx.sheets(source)
    if source.sheet and source.sheet not in sheets:
        raise source.error("", f"has no sheet {quoted(source.sheet)}. Give --sheet one of: {listed(list(sheets), 20)}.")
    fitting = [name for name, grid in sheets.items() if any(is_header(cells) for _, cells in grid[:_TITLE_ROWS])]
    if len(fitting) > 1 and not source.sheet:
        raise source.error("", f"several sheets could be meant: {listed(fitting, 20)}. Choose one with --sheet.")
    chosen = source.sheet or next(iter(fitting or sheets), "")
    for name in (name for name, grid in sheets.items() if grid and name != chosen):
        source.remark("Sheets not read", name)
    grid = sheets.get(chosen, [])
    width = max((len(cells) for _, cells in grid), default=0)
    # Unlike in CSV, a cell beyond the header cannot be a stray delimiter. It is just a column with no name.
    yield ((number, cells + [""] * (width - len(cells))) for number, cells in grid)


def _text_grids(source: Source, text: str) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The text under each delimiter in turn. The right one is the one that gives a header."""
    delimiter = "\t" if source.delimiter in ("tab", "\\t") else source.delimiter
    if len(delimiter) > 1 or delimiter in ('"', "\n", "\r"):
        raise source.error("", "--delimiter takes one character, or the word tab.")
    if declared := re.match(r'(?i)"?sep=(.)"?[,;\t]*(?=\n)', text):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    start = "\n".join(text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS])
    for each in [delimiter] if delimiter else sorted(_DELIMITERS, key=lambda mark: -start.count(mark)):
        yield _rows(source, text, each)


def _rows(source: Source, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.DOCUMENT_BYTES)
    # Tab-separated files are often written with no quoting at all, so a quote may be plain text there.
    quoting: Any = csv.QUOTE_MINIMAL if delimiter != "\t" or _is_well_quoted(text) else csv.QUOTE_NONE
    lines = io.StringIO(text + "\n\0\n")
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=delimiter != " ")
    first = 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                return
            # The end mark turns up inside a cell when a quote is never closed.
            yield first, [_UNCLOSED] if cells and cells[-1].endswith("\0\n") else cells
            first = reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"row {first}", f"not valid CSV ({error}). Mend it there.") from None


def _is_well_quoted(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True


def _records(source: Source, header: list[str], rows: list[tuple[int, list[str]]]) -> Records:
    names = [name.strip() or f"column {number}" for number, name in enumerate(header, 1)]
    keys = list(map(squeezed, names))
    if repeated := [name for name, key in zip(names, keys, strict=True) if key and keys.count(key) > 1]:
        raise source.error("", f"the columns {listed(list(map(quoted, repeated)))} have one name. Rename all but one.")
    records: Records = []
    titles = [name.strip() for name in header]
    for number, cells in rows:
        values = [cell.strip() for cell in cells]
        if values == [_UNCLOSED]:
            raise source.error(f"row {number}", "a quote opens and never closes. Close it, or double it.")
        if any(values[len(names) :]):
            raise source.error(
                f"row {number}",
                f"has more cells than the header's {len(names)}. Put a text with the delimiter in it in quotes, "
                "or give the column a name.",
            )
        if values == titles:
            source.remark("Skipped a repeat of the header", f"row {number}")
        elif any(values) and (records or not all(map(_RULE.fullmatch, values))):
            records.append((f"row {number}", dict(zip(names, values + [""] * len(names), strict=False))))
    return records
