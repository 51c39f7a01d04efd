"""CSV files and workbooks as people save them, turned into records."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables.columns import squeezed
from ragsnap.suite.tables.delimited import DELIMITERS, Rows, declared_delimiter, numbered_rows
from ragsnap.suite.tables.source import Source
from ragsnap.suite.tables.workbooks import Sheet

# Each record with its place in the file.
Records = list[tuple[str, dict[str, Any]]]
HeaderTest = Callable[[list[str]], bool]
_TITLE_ROWS = 50
# What stands below the header of a Markdown table.
_RULE = re.compile(r"(?::?-+:?)?")
_CELL_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|SPILL|CALC|DIV/0)!)")
# Added to the text. It turns up inside a cell when a quote is never closed.
_END = "\n\0\n"


class NoHeaderError(InputError):
    """No row has the names that were sought."""

    def __init__(self, source: Source, top: list[list[str]], advice: str) -> None:
        """`top` is the widest of the first rows, and those below it."""
        header, below = [*top, [], []][:2]
        self.sample = dict(zip(header, below + [""] * len(header), strict=False))
        start = listed(list(map(quoted, header)), 12) or "empty"
        super().__init__(str(source.error("", f"no header row was found. It starts: {start}. {advice}")))


def read_table(source: Source, is_header: HeaderTest, advice: str) -> Records:
    """The header is the first row that `is_header` accepts. `advice` says what to do if there is none."""
    starts: list[list[list[str]]] = []
    for rows in [_sheet_rows(source, is_header)] if source.is_workbook else _readings(source):
        top = list(islice((row for row in rows if any(cell.strip() for cell in row[1])), _TITLE_ROWS))
        at = next((at for at, (_, cells) in enumerate(top) if is_header(cells)), None)
        if at is not None:
            for number, _ in top[:at]:
                source.remark("Skipped above the header", f"row {number}")
            return _records(source, top[at][1], [*top[at + 1 :], *rows])
        starts += [[cells for _, cells in top[at:]] for at in range(min(len(top), 5))]
    raise NoHeaderError(source, max(starts, key=lambda rows: sum(map(bool, rows[0])), default=[]), advice)


def _readings(source: Source) -> Iterator[Rows]:
    """The text under each delimiter in turn. The right one is the one that gives a header."""
    named = "\t" if source.delimiter in ("tab", "\\t") else source.delimiter
    if len(named) > 1 or named in ('"', "\n", "\r"):
        raise source.error("", "--delimiter takes one character, or the word tab.")
    declared, text = declared_delimiter(source.text)
    for delimiter in named or declared or DELIMITERS:
        yield (row for row in numbered_rows(text + _END, delimiter) if row[1] != ["\0"])


def _sheet_rows(source: Source, is_header: HeaderTest) -> Rows:
    sheet = _chosen_sheet(source, is_header)
    if sheet.unread:
        source.remarks["The sheet was not read in full"] = sheet.unread
    # A query merged down over its documents' rows belongs to each of them.
    last = max(sheet.rows, default=0)
    for numbers, columns in sheet.merged:
        text = sheet.rows.get(numbers.start, [])[columns.start : columns.start + 1]
        for row in filter(None, map(sheet.rows.get, range(numbers.start, min(numbers.stop, last + 1)))):
            row += [""] * (columns.start - len(row))
            row[columns.start : columns.start + 1] = text or [""]
    width = max(map(len, sheet.rows.values()), default=0)
    for number, row in sheet.rows.items():
        if any(map(_CELL_ERROR.fullmatch, row)):
            source.remark("Cells with a spreadsheet error, read as blank", f"row {number + 1}")
        # Unlike in CSV, a cell beyond the header cannot be a stray delimiter. It is just a column with no name.
        yield number + 1, ["" if _CELL_ERROR.fullmatch(cell) else cell for cell in row] + [""] * (width - len(row))


def _chosen_sheet(source: Source, is_header: HeaderTest) -> Sheet:
    sheets = {sheet.name: sheet for sheet in source.sheets if not sheet.is_hidden or sheet.name == source.sheet}
    if source.sheet and source.sheet not in sheets:
        raise source.error("", f"has no sheet {quoted(source.sheet)}. Give --sheet one of: {listed(list(sheets), 20)}.")
    fitting = [name for name, sheet in sheets.items() if any(map(is_header, islice(sheet.rows.values(), _TITLE_ROWS)))]
    if len(fitting) > 1 and not source.sheet:
        raise source.error("", f"several sheets could be meant: {listed(fitting, 20)}. Choose one with --sheet.")
    chosen = source.sheet or next(iter(fitting or sheets), "")
    for name, sheet in sheets.items():
        if fitting and sheet.rows and name != chosen:
            source.remark("Sheets not read", name)
    return sheets.get(chosen, Sheet("", False))


def _records(source: Source, header: list[str], rows: list[tuple[int, list[str]]]) -> Records:
    titles = [name.strip() for name in header]
    names = [name or f"column {number}" for number, name in enumerate(titles, 1)]
    keys = [name if name.startswith("#") else squeezed(name) for name in names]  # `# docs` is not `docs`.
    if repeated := [name for name, key in zip(names, keys, strict=True) if key and keys.count(key) > 1]:
        raise source.error("", f"the columns {listed(list(map(quoted, repeated)))} have one name. Rename all but one.")
    records: Records = []
    for number, cells in rows:
        values = [cell.strip() for cell in cells]
        if cells and cells[-1].endswith(_END):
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
