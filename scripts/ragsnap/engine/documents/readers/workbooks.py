"""Writes the visible cells of a workbook. Each sheet is a section."""

import re
from itertools import chain

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Converted, UnreadableError, one_line
from ragsnap.engine.documents.readers.elements import LONGEST_REPEATED_CELL
from ragsnap.engine.documents.readers.sheets import write_rows
from ragsnap.suite.corpus.files import GOLDEN_SET
from ragsnap.suite.corpus.golden_tables import is_golden_table
from ragsnap.suite.tables.workbooks import Row, Sheet, WorkbookError, read_sheets


def read_workbook(data: bytes) -> Converted:
    try:
        sheets = [sheet for sheet in read_sheets(data) if not sheet.is_hidden]
    except WorkbookError as error:
        raise UnreadableError(str(error)) from None
    sections = []
    for sheet in sheets:
        _fill_merged_cells(sheet)
        rows = _visible_rows(sheet)
        if is_golden_table(rows):
            raise UnreadableError(GOLDEN_SET)
        if text := write_rows(rows):
            sections.append((one_line(sheet.name), text))
    text = "\n\n".join(f"{converted.write_heading(2, name)}\n\n{text}" for name, text in sections)
    if len(sections) == 1 and re.fullmatch(r"Sheet|[^\W\d]+ ?1", sections[0][0]):
        text = sections[0][1]  # Nobody gave it a name.
    return Converted(text, warnings=tuple(dict.fromkeys(clause for sheet in sheets for clause in sheet.unread)))


def _fill_merged_cells(sheet: Sheet) -> None:
    """A merged cell stands in each of its rows and columns, unless it is a title: alone, and at the left edge."""
    edge = min((next(at for at, cell in enumerate(row) if cell) for row in sheet.rows.values()), default=0)
    for numbers, columns in sheet.merged:
        top = sheet.rows.get(numbers.start, [])
        text = "".join(top[columns.start : columns.start + 1])
        if not text or len(text) > LONGEST_REPEATED_CELL or (sum(map(bool, top)) == 1 and columns.start == edge):
            continue
        for row in filter(None, map(sheet.rows.get, numbers)):
            row += [""] * (columns.stop - len(row))
            row[columns.start : columns.stop] = [text] * len(columns)


def _visible_rows(sheet: Sheet) -> list[Row]:
    """One empty row stands for any number."""
    hidden_rows, hidden_columns = set(chain(*sheet.hidden_rows)), set(chain(*sheet.hidden_columns))
    rows: list[Row] = []
    for number, row in sheet.rows.items():
        if number - 1 not in sheet.rows and number - 1 not in hidden_rows:
            rows.append([])
        if number not in hidden_rows:
            rows.append([cell for at, cell in enumerate(row) if at not in hidden_columns])
    return rows
