"""Reads the visible cells of Excel and OpenDocument workbooks. Each sheet is a section."""

import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, NamedTuple

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import Converted, UnreadableError, check_elements, one_line
from ragsnap.engine.documents.readers import office
from ragsnap.engine.documents.readers.elements import LONGEST_REPEATED_CELL, Element, text_of
from ragsnap.engine.documents.readers.sheets import Row, write_rows
from ragsnap.suite.corpus.files import GOLDEN_SET
from ragsnap.suite.corpus.golden_tables import is_golden_table

_SHEET_PART = re.compile(r"xl/worksheets/[^/]+\.xml")
_EMPTY_CELL = re.compile(rb"<c [^<>]*(?:/>|></c>)")
_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([\w:]+)""")
_UNCALCULATED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
# The first row, the row after the last, and likewise the columns, counted from 0.
_Range = tuple[int, int, int, int]
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>[#0?][#0?,]*(?:\.[#0?]*)?,*|\.[#0?]+)|(?P<sign>.)"
)
# Exponents, fractions and conditions. The plain number stands for these.
_NOT_FOLLOWED = re.compile(r"(?i)general|^@|[0#]e[+-]|[?#]/[?#\d]|\[[<>=]")


class _Sheet(NamedTuple):
    name: str
    rows: list[Row]
    merged: list[_Range]
    hidden_rows: Collection[int]
    hidden_columns: Collection[int]


def read_workbook(data: bytes) -> Converted:
    """The content tells the format, since exports often have the wrong suffix."""
    with office.unreadable_if_damaged("spreadsheet"):
        if data.startswith(office.COMPOUND_FILE) and "Workbook".encode("utf-16-le") in data:
            return Converted(_written(_xls_sheets(data)))
        parts = office.unpack(data)
        if "content.xml" in parts:
            return Converted(_written(_ods_sheets(office.parse_xml(parts["content.xml"]))))
        return Converted(_written(_xlsx_sheets(parts)), warnings=tuple(_unread(parts)))


def _written(sheets: Iterable[_Sheet]) -> str:
    sections, cells, length = [], 0, 0
    for sheet in sheets:
        cells += sum(map(len, sheet.rows))
        check_elements(cells)
        rows = _visible_rows(sheet)
        if is_golden_table(rows):
            raise UnreadableError(GOLDEN_SET)
        if text := write_rows(rows):
            sections.append((one_line(sheet.name), text))
            length += len(text)
            converted.check_length(length)
    if len(sections) == 1 and re.fullmatch(r"Sheet|[^\W\d]+ ?1", sections[0][0]):
        return sections[0][1]  # Nobody gave it a name.
    return "\n\n".join(f"{converted.write_heading(2, name)}\n\n{text}" for name, text in sections)


def _visible_rows(sheet: _Sheet) -> list[Row]:
    """A merged cell stands in each of its rows, and unless it is a title that starts its row, in each column."""
    rows = sheet.rows
    check_elements(sum((bottom - top) * (right - left) for top, bottom, left, right in sheet.merged))
    for top, bottom, left, right in sheet.merged:
        text = "".join(rows[top][left : left + 1]) if top < len(rows) else ""
        if not text or len(text) > LONGEST_REPEATED_CELL:
            continue
        is_alone = sum(map(bool, rows[top])) == 1
        if is_alone and not left:
            continue
        for row in rows[top:bottom]:
            row += [""] * (right - len(row))
            row[left:right] = [text] * (right - left)
    shown = (row for at, row in enumerate(rows) if at not in sheet.hidden_rows)
    return [[cell for at, cell in enumerate(row) if at not in sheet.hidden_columns] for row in shown]


def _xlsx_sheets(parts: dict[str, bytes]) -> Iterator[_Sheet]:
    import openpyxl
    from openpyxl.worksheet.cell_range import CellRange

    # openpyxl makes an object for each cell up to the last, even where that only has a colour.
    sheets = {name: _EMPTY_CELL.sub(b"", xml) for name, xml in parts.items() if _SHEET_PART.fullmatch(name)}
    sizes = [CellRange(found.decode()).size for xml in sheets.values() for found in _RANGE.findall(xml)]
    check_elements(sum(size["rows"] * size["columns"] for size in sizes))
    with warnings.catch_warnings(action="ignore"):  # They tell of what would be lost on saving.
        book = openpyxl.load_workbook(office.pack(parts | sheets), data_only=True, keep_links=False)
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        check_elements(sheet.max_row * sheet.max_column)
        hidden_columns = [each for each in sheet.column_dimensions.values() if each.hidden]
        yield _Sheet(
            sheet.title,
            [[cell_text(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()],
            [(each.min_row - 1, each.max_row, each.min_col - 1, each.max_col) for each in sheet.merged_cells.ranges],
            {number - 1 for number, row in sheet.row_dimensions.items() if row.hidden},
            {at for each in hidden_columns for at in range(each.min - 1, min(each.max, sheet.max_column))},
        )


def _unread(parts: dict[str, bytes]) -> Iterator[str]:
    if any(_UNCALCULATED.search(xml) for name, xml in parts.items() if _SHEET_PART.fullmatch(name)):
        yield "it has formulas with no stored result, which read as empty. Save it from a spreadsheet program"
    if any(b"<a:t>" in xml for name, xml in parts.items() if name.startswith("xl/drawings/")):
        yield "it has text boxes, whose text was not read"


def _xls_sheets(data: bytes) -> Iterator[_Sheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def text(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(value, book.datemode)
            value = moment.time() if value < 1 else moment
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        return cell_text(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")

    for sheet in (each for each in book.sheets() if not each.visibility):
        check_elements(sum(map(sheet.row_len, range(sheet.nrows))))
        yield _Sheet(
            sheet.name,
            [[text(cell) for cell in row] for row in sheet.get_rows()],
            sheet.merged_cells,
            {at for at, row in sheet.rowinfo_map.items() if row.hidden},
            {at for at, column in sheet.colinfo_map.items() if column.hidden},
        )


def _ods_sheets(content: Element) -> Iterator[_Sheet]:
    """The file holds each cell's text as it is shown."""
    hidden = content.iterfind(f".//{{*}}table-properties[@{_TABLE}display='false']/..")
    hidden_styles = {style.get(f"{_STYLE}name") for style in hidden}
    for space in content.iter(f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        space.text = " "
    for table in content.iter(f"{_TABLE}table"):
        if table.get(f"{_TABLE}style-name") not in hidden_styles:
            yield _ods_sheet(table)


def _ods_sheet(table: Element) -> _Sheet:
    rows: list[Row] = []
    hidden_rows: set[int] = set()
    merged, size = [], 0
    for element in table.iter(f"{_TABLE}table-row"):
        row: Row = []
        for first, after, cell in _ods_columns(element):
            if text := " ".join(map(text_of, cell.iterfind(f"{_TEXT}p"))):
                check_elements(after)
                row += [""] * (first - len(row)) + [text] * (after - first)
                height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                if height * width > 1:
                    merged.append((len(rows), len(rows) + height, first, first + width))
        # The empty rows at the end of a sheet repeat a million times.
        repeats = _count(element, "rows-repeated") if row else 1
        size += repeats * len(row)
        check_elements(size)
        if _is_hidden(element):
            hidden_rows.update(range(len(rows), len(rows) + repeats))
        rows += [row.copy() for _ in range(repeats)]
    width = max(map(len, rows), default=0)
    columns = _ods_columns(table.iter(f"{_TABLE}table-column"))
    hidden_columns = {
        at for first, after, each in columns if _is_hidden(each) for at in range(first, min(after, width))
    }
    return _Sheet(table.get(f"{_TABLE}name", ""), rows, merged, hidden_rows, hidden_columns)


def _ods_columns(elements: Iterable[Element]) -> Iterator[tuple[int, int, Element]]:
    """Each with its first column and the one after its last, since an element may stand for many."""
    first = 0
    for element in elements:
        after = first + _count(element, "columns-repeated")
        yield first, after, element
        first = after


def _count(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", "1"))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"


def cell_text(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, datetime) and (value.time() == time() or "h" not in number_format.lower()):
        return value.date().isoformat()
    if isinstance(value, datetime | time):
        return re.sub(r"(:\d\d):00$", r"\1", str(value.replace(microsecond=0)))
    return value.isoformat() if isinstance(value, date) else str(value)


def _number(value: float, number_format: str) -> str:
    plain = f"{value:.15g}"
    if not number_format or _NOT_FOLLOWED.search(number_format):
        return plain
    # A format may have further sections, for negative numbers and for zero.
    sections, sign = number_format.split(";"), "-" * (value < 0)
    section = sections[0]
    if value < 0 and len(sections) > 1:
        section, sign = sections[1], ""
    elif value == 0 and len(sections) > 2:
        section = sections[2]
    tokens = list(_TOKEN.finditer(section))
    groups = [token["digits"] for token in tokens if token["digits"]]
    amount = abs(Decimal(plain)) * (100 if any(token["sign"] == "%" for token in tokens) else 1)
    digits = iter(_digit_groups(amount, groups))
    return sign + "".join(next(digits) if token["digits"] else "".join(token.groups("")) for token in tokens)


def _digit_groups(amount: Decimal, groups: list[str]) -> list[str]:
    """Several groups, as in 000-0000, take the digits from the right."""
    if len(groups) <= 1:
        return [_digits(amount, group) for group in groups]
    rest, filled = _digits(amount, "".join(groups)), []
    for group in reversed(groups[1:]):
        filled.append(rest[-len(group) :])
        rest = rest[: -len(group)]
    return [rest, *reversed(filled)]


def _digits(amount: Decimal, pattern: str) -> str:
    # Each comma at the end divides by a thousand.
    amount /= 1000 ** (len(pattern) - len(pattern.rstrip(",")))
    whole_pattern, _, decimals = pattern.rstrip(",").partition(".")
    rounded = amount.quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(prec=400))
    whole, _, fraction = format(rounded, ",f" if "," in whole_pattern else "f").partition(".")
    whole = whole.lstrip("0").zfill(whole_pattern.count("0"))
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    return f"{whole}.{fraction}" if fraction else whole
