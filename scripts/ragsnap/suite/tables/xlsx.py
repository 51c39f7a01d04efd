"""Reads the cells of an Excel workbook as the text that a user sees in them."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, timedelta
from xml.etree import ElementTree

from ragsnap.base import limits
from ragsnap.suite.tables.source import Source

Grid = list[tuple[int, list[str]]]
_DATE_STYLES = {str(style) for style in (*range(14, 18), 22)}
_MOST_COLUMNS = 16_384


def sheets(source: Source) -> dict[str, Grid]:
    """The visible sheets in order, and the one that --sheet names."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            return dict(_Workbook(source, archive).sheets())
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, LookupError, ValueError, RuntimeError) as error:
        raise source.error("", f"not a workbook that can be read ({error}). Save it again as xlsx or CSV.") from None


class _Workbook:
    def __init__(self, source: Source, archive: zipfile.ZipFile) -> None:
        self._source, self._archive = source, archive
        self._strings = [_rich_text(item) for item in self._part("xl/sharedStrings.xml").findall("{*}si")]
        styles = self._part("xl/styles.xml")
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.findall("{*}numFmts/{*}numFmt")}
        used = (style.get("numFmtId") for style in styles.findall("{*}cellXfs/{*}xf"))
        self._formats = [codes.get(number, "yy" if number in _DATE_STYLES else "") for number in used]

    def _part(self, name: str) -> ElementTree.Element:
        if name not in self._archive.namelist():
            return ElementTree.Element("absent")
        if self._archive.getinfo(name).file_size > limits.TABLE_BYTES // 2:
            raise ValueError(f"{name} unpacks to more than {limits.TABLE_BYTES // 2 // limits.MEBIBYTE} MiB")
        data = self._archive.read(name)
        if b"<!DOCTYPE" in data.replace(b"\0", b""):
            raise ValueError(f"{name} declares entities, which no spreadsheet program does")
        return ElementTree.fromstring(data)

    def sheets(self) -> Iterator[tuple[str, Grid]]:
        targets = {link.get("Id"): link.get("Target", "") for link in self._part("xl/_rels/workbook.xml.rels")}
        for sheet in self._part("xl/workbook.xml").findall("{*}sheets/{*}sheet"):
            name = sheet.get("name", "")
            if sheet.get("state", "visible") == "visible" or name == self._source.sheet:
                target = targets[next((value for key, value in sheet.items() if key.endswith("}id")), None)]
                yield name, self._grid(self._part(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")))

    def _grid(self, sheet: ElementTree.Element) -> Grid:
        rows: dict[int, dict[int, str]] = {}
        number = 0
        for row in sheet.findall("{*}sheetData/{*}row"):
            number, column = int(row.get("r", number + 1)), -1
            for cell in row.findall("{*}c"):
                column = _place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if text := self._cell_text(cell):
                    rows.setdefault(number, {})[column] = text
        # A query merged down over its documents' rows belongs to each of them.
        for merged in sheet.findall("{*}mergeCells/{*}mergeCell"):
            corners = merged.get("ref", "").split(":")
            (top, column), (bottom, _) = _place(corners[0]), _place(corners[-1])
            for below in range(top + 1, min(bottom, number) + 1):
                if below in rows and column in rows.get(top, {}):
                    rows[below][column] = rows[top][column]
        return [(at, [cells.get(column, "") for column in range(max(cells) + 1)]) for at, cells in rows.items()]

    def _cell_text(self, cell: ElementTree.Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("{*}v") or ""
        if kind == "inlineStr":
            return "".join(_rich_text(inline) for inline in cell.findall("{*}is"))
        if not value or kind in ("str", "d"):
            return value
        if kind == "e":
            self._source.remark("Cells with a spreadsheet error, read as blank", cell.get("r", value))
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        style = int(cell.get("s", 0))
        return _number_text(value, self._formats[style] if style < len(self._formats) else "")


def _number_text(value: str, code: str) -> str:
    number = float(value)
    if "yy" in code.lower() and 0 < number < 2_000_000:
        return str(date(1899, 12, 30) + timedelta(days=int(number)))
    if not number.is_integer():
        return repr(number)
    whole = value if value.lstrip("-").isdigit() else str(int(number))
    # The format 000 is how a spreadsheet shows 7 as 007.
    return whole.zfill(len(code)) if set(code) == {"0"} else whole


def _rich_text(item: ElementTree.Element) -> str:
    text = "".join(part.text or "" for part in (*item.findall("{*}t"), *item.findall("{*}r/{*}t")))
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text).replace("\r\n", "\n")


def _place(reference: str) -> tuple[int, int]:
    """C7 as row 7, column 2."""
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters.upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    if not 0 < column <= _MOST_COLUMNS:
        raise ValueError(f"there is no cell {reference}")
    return int(reference[len(letters) :]), column - 1
