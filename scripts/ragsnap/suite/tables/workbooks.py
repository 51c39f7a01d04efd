"""The sheets of an Excel or OpenDocument workbook, with each cell as it is shown."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from ragsnap.base import limits
from ragsnap.base.text import shorten
from ragsnap.suite.tables.number_formats import shown_value

Row = list[str]
# An xls file, and any with a password, is a compound file and not an archive.
ARCHIVE, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_CELLS = 5_000_000
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
# "Strict" files have the same elements under other namespaces.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_ESCAPES = re.compile(rb"(?:_x[0-9A-Fa-f]{4}_)+")
_UNCALCULATED = re.compile(rb'<c(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>')
# The built-in formats of East Asian dates, which a file need not spell out.
_LOCAL_DATES = dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd")
_TABLE, _STYLE, _TEXT = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "style", "text"))


class WorkbookError(Exception):
    """The message is a clause, such as "it needs a password"."""


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    name: str
    is_hidden: bool
    # Only the rows that have a value.
    rows: dict[int, Row] = field(default_factory=dict)
    # The rows and the columns of each merged cell.
    merged: list[tuple[range, range]] = field(default_factory=list)
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    # What it has that was not read, each as a clause.
    unread: list[str] = field(default_factory=list)


def read_sheets(data: bytes) -> list[Sheet]:
    """The content tells the format, since exports often have the wrong suffix."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They tell of what would be lost on saving.
            return _Reader().sheets(data)
    except (WorkbookError, ImportError, MemoryError):
        raise
    except Exception as error:  # A damaged archive fails in as many ways as it has parts.
        raise WorkbookError(f"it is damaged, or no spreadsheet ({shorten(' '.join(str(error).split()))})") from None


class _Reader:
    _cells = 0

    def sheets(self, data: bytes) -> list[Sheet]:
        if data.startswith(COMPOUND_FILE):
            if "EncryptedPackage".encode("utf-16-le") in data:
                raise WorkbookError("it needs a password")
            return list(self._xls(data))
        parts = _unpacked(data)
        return list(self._ods(parts["content.xml"]) if "content.xml" in parts else self._xlsx(parts))

    def _count(self, cells: int) -> None:
        """A few bytes can stand for a vast number of cells."""
        self._cells += cells
        if self._cells > _MOST_CELLS:
            raise WorkbookError(f"it has more than {_MOST_CELLS:,} cells. Split it")

    def _add(self, sheet: Sheet, number: int, row: Row) -> None:
        while row and not row[-1]:
            row.pop()
        if row:
            self._count(len(row))
            sheet.rows[number] = row

    def _xlsx(self, parts: dict[str, bytes]) -> Iterator[Sheet]:
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils.datetime import MAC_EPOCH, to_excel

        formats, parts["xl/styles.xml"] = _number_formats(parts.get("xl/styles.xml", b"<none/>"))
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, xml in parts.items():
                transitional = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", xml)
                archive.writestr(name, _ESCAPES.sub(_unescaped, transitional))
        reader = ExcelReader(packed, read_only=True, data_only=True, keep_links=False)
        reader.read()
        epoch = reader.wb.epoch

        def text(cell: Any) -> str:
            if cell.value is None:
                return ""
            value = to_excel(cell.value, epoch) if cell.data_type == "d" else cell.value
            return shown_value(value, formats.get(cell.number_format, ""), epoch == MAC_EPOCH)

        paths = {entry.name: link.target for entry, link in reader.parser.find_sheets()}
        for cells in reader.wb.worksheets:
            sheet = Sheet(cells.title, cells.sheet_state != "visible")
            cells.reset_dimensions()  # Many exporters state them wrongly.
            for number, row in enumerate(cells.rows):
                self._add(sheet, number, list(map(text, row)))
            _add_layout(sheet, parts[paths[sheet.name]])
            if _UNCALCULATED.search(parts[paths[sheet.name]]):
                sheet.unread.append(
                    "it has formulas with no stored result, which read as empty. Save it from a spreadsheet program"
                )
            if any(b"<a:t>" in xml for name, xml in parts.items() if name.startswith("xl/drawings/")):
                sheet.unread.append("it has text boxes, whose text was not read")
            yield sheet

    def _xls(self, data: bytes) -> Iterator[Sheet]:
        import xlrd

        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

        def text(cell: Any) -> str:
            if cell.ctype == xlrd.XL_CELL_ERROR:
                return str(xlrd.error_text_from_code[cell.value])
            key = book.xf_list[cell.xf_index].format_key
            value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
            number_format = book.format_map[key].format_str or _LOCAL_DATES.get(key, "")
            return "" if value == "" else shown_value(value, number_format, book.datemode == 1)

        for cells in book.sheets():
            sheet = Sheet(cells.name, bool(cells.visibility))
            for number, row in enumerate(cells.get_rows()):
                self._add(sheet, number, list(map(text, row)))
            sheet.merged = [(range(*bounds[:2]), range(*bounds[2:])) for bounds in cells.merged_cells]
            sheet.hidden_rows = [range(at, at + 1) for at, row in cells.rowinfo_map.items() if row.hidden]
            sheet.hidden_columns = [range(at, at + 1) for at, column in cells.colinfo_map.items() if column.hidden]
            yield sheet

    def _ods(self, xml: bytes) -> Iterator[Sheet]:
        """The file holds each cell's text as it is shown."""
        content = ElementTree.fromstring(xml)
        hidden = content.iterfind(f".//{{*}}table-properties[@{_TABLE}display='false']/..")
        hidden_styles = {style.get(f"{_STYLE}name") for style in hidden}
        for name, space in {"s": " ", "tab": " ", "line-break": "\n"}.items():
            for element in content.iter(_TEXT + name):
                element.text = space
        for table in content.iter(f"{_TABLE}table"):
            sheet = Sheet(table.get(f"{_TABLE}name", ""), table.get(f"{_TABLE}style-name") in hidden_styles)
            columns = _spread(table.iter(f"{_TABLE}table-column"), "columns")
            sheet.hidden_columns = [places for places, column in columns if _is_hidden(column)]
            for numbers, element in _spread(table.iter(f"{_TABLE}table-row"), "rows"):
                row = self._ods_row(sheet, numbers.start, element)
                self._count(len(row) * (len(numbers) - 1))
                if row:  # The empty rows at the end of a sheet repeat a million times.
                    sheet.rows |= {number: row.copy() for number in numbers}
                if _is_hidden(element):
                    sheet.hidden_rows.append(numbers)
            yield sheet

    def _ods_row(self, sheet: Sheet, number: int, element: Element) -> Row:
        row: Row = []
        for places, cell in _spread(element, "columns"):
            if text := "\n".join("".join(line.itertext()) for line in cell.iterfind(f"{_TEXT}p")):
                self._count(places.stop - len(row))
                row += [""] * (places.start - len(row)) + [text] * len(places)
                height, width = _number(cell, "rows-spanned"), _number(cell, "columns-spanned")
                if height * width > 1:
                    sheet.merged.append((range(number, number + height), range(places.start, places.start + width)))
        return row


def _unpacked(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith((".xml", ".rels"))]
        if sum(entry.file_size for entry in entries) > limits.WORKBOOK_XML_BYTES:
            raise WorkbookError(f"it unpacks to more than {limits.WORKBOOK_XML_BYTES // limits.MEBIBYTE} MiB. Split it")
        parts = {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}
    if any(b"<!ENTITY" in xml.replace(b"\0", b"") for xml in parts.values()):
        raise WorkbookError("it declares entities, which no spreadsheet program does")
    return parts


def _unescaped(escapes: re.Match[bytes]) -> bytes:
    """Excel writes a character that XML cannot hold as _x000D_, and openpyxl would leave it so."""
    text = bytes.fromhex(re.sub("[_x]", "", escapes[0].decode())).decode("utf-16-be", "replace")
    return "".join(f"&#{ord(each)};" if each.isprintable() or each == "\n" else " " for each in text).encode()


def _number_formats(xml: bytes) -> tuple[dict[str, str], bytes]:
    """The formats by a serial number, and styles that have nothing but that number as their format.

    openpyxl refuses some valid fonts and fills, and takes some numbers for dates.
    """
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    styles = ElementTree.fromstring(xml)
    codes: dict[int, str] = BUILTIN_FORMATS | _LOCAL_DATES
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(own.get("numFmtId", 0))] = own.get("formatCode", "")
    used = [codes.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    serials = range(1000, 1000 + len(used))
    declared = "".join(f'<numFmt numFmtId="{serial}" formatCode="{serial}"/>' for serial in serials)
    cells = "".join(f'<xf numFmtId="{serial}"/>' for serial in serials)
    bare = f'<styleSheet xmlns="{_MAIN}"><numFmts>{declared}</numFmts><cellXfs>{cells}</cellXfs></styleSheet>'
    return dict(zip(map(str, serials), used, strict=True)), bare.encode()


def _add_layout(sheet: Sheet, xml: bytes) -> None:
    """openpyxl tells of merged and hidden cells only by making an object for every cell, even an empty one."""
    from openpyxl.utils import range_boundaries

    row = 0

    def start(name: str, values: dict[str, str]) -> None:
        nonlocal row
        name, is_hidden = name.rpartition(":")[2], values.get("hidden") in ("1", "true")
        if name == "row":
            row = int(values.get("r", row + 1))
            if is_hidden:
                sheet.hidden_rows.append(range(row - 1, row))
        elif name == "col" and is_hidden:
            sheet.hidden_columns.append(range(int(values["min"]) - 1, int(values["max"])))
        elif name == "mergeCell":
            left, top, right, bottom = range_boundaries(values["ref"])
            sheet.merged.append((range(top - 1, bottom), range(left - 1, right)))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(xml, True)


def _spread(elements: Iterable[Element], direction: str) -> Iterator[tuple[range, Element]]:
    """Each with its places, since an element may stand for many rows or columns."""
    places = range(0)
    for element in elements:
        places = range(places.stop, places.stop + _number(element, f"{direction}-repeated"))
        yield places, element


def _number(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", "1"))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"
