"""The one reader of workbooks."""

import io
import re
import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from ragsnap.base import limits
from ragsnap.suite.tables.number_formats import shown_value
from ragsnap.suite.tables.workbooks import WorkbookError, read_sheets
from support import ROOT

TUESDAY = 47911  # 4 March 2031
PHONE = "[<=9999999]###-####;\\(###\\)\\ ###-####"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (5.0, "General", "5"),
        (1234567890123456, "General", "1234567890123456"),
        (-5, "@", "-5"),
        (0.155, "0%", "16%"),
        (15, "0\\%", "15%"),
        (1234.5, '#,##0.00\\ [$€-407];[Red]"minus"', "1,234.50 €"),
        (-1234.5, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$(1,235)"),
        (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1,234.50"),
        (0, '#,##0;-#,##0;"-"??', "-"),
        (-2, "0.0", "-2.0"),
        (501, "00000", "00501"),
        (5550123, "000-0000", "555-0123"),
        (5550123, PHONE, "555-0123"),
        (2025550123, PHONE, "(202) 555-0123"),
        (1, '[=1]0" day";0" days"', "1 day"),
        (3, '[=1]0" day";0" days"', "3 days"),
        (1, '"Yes";;"No"', "Yes"),
        (7, ";;;", ""),
        (7, '0" a;b"', "7 a;b"),
        (2.5, 'General" kg"', "2.5 kg"),
        (4, "0\\ \\h", "4 h"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (1500, "0.00E+00", "1.50E+03"),
        (1.75, "# ?/?", "1 3/4"),
        (0.5, '#\\ ?/8" in"', "4/8 in"),
        (2, "# ??/??", "2"),
        ("12", '"No. "@', "No. 12"),
        ("text", "0.00", "text"),
        (True, "General", "TRUE"),
        (TUESDAY, "dd/mm/yyyy", "2031-03-04"),
        (TUESDAY + 9.5 / 24, "m/d/yy h:mm", "2031-03-04 09:30"),
        (TUESDAY, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2031-03-04"),
        (TUESDAY, "[$-407]d. mmmm yyyy", "2031-03-04"),
        (TUESDAY, "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 4, 2031"),
        (TUESDAY, "mmm-yy", "Mar-31"),
        (TUESDAY, "dddd", "Tuesday"),
        (TUESDAY, "yyyy", "2031"),
        (9.5 / 24, "hh:mm", "09:30"),
        (21.5 / 24, "h:mm AM/PM", "9:30 PM"),
        (90.5 / 86400, "mm:ss.0", "01:30.5"),
        (1.5, "[h]:mm", "36:00"),
    ],
)
def test_a_cell_reads_as_its_format_shows_it(value, number_format, shown):
    assert shown_value(value, number_format) == shown


def workbook(rows, pattern=b"^", replacement=b"", **options):
    """With one change to its XML."""
    book, saved, changed = openpyxl.Workbook(**options), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return changed.getvalue()


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb'<(c|row) r="\w+"', rb"<\1"),
        (rb'<c r="B\d"', b"<c"),
        (rb'<dimension ref="[\w:]+"', b'<dimension ref="A1"'),
        (rb"<fill>.*?</fill>", b"<fill/>"),
        (rb'<family val="2"', b'<family val="34"'),
        (rb"http://schemas.openxmlformats.org/(spreadsheetml)/2006/", rb"http://purl.oclc.org/ooxml/\1/"),
    ],
)
def test_a_workbook_as_other_programs_write_it(pattern, replacement):
    [sheet] = read_sheets(workbook([["Boat", "Deposit", "Seats"], ["Canoe", "", 2]], pattern, replacement))
    assert sheet.rows == {0: ["Boat", "Deposit", "Seats"], 1: ["Canoe", "", "2"]}


def test_escapes_read_as_their_characters():
    [sheet] = read_sheets(workbook([["A"]], b">A<", b">a_x000D__x000A_b _xD83D__xDE00_ _x005F_x0041_<"))
    assert sheet.rows[0][0].split() == ["a", "b", "😀", "_x0041_"]


def test_dates_however_they_are_stored():
    row = [[datetime(2031, 3, 4, 9, 30)]]
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.epoch = MAC_EPOCH
    book.active.append(row[0])
    book.save(saved)
    for data in (workbook(row), workbook(row, iso_dates=True), saved.getvalue()):
        assert read_sheets(data)[0].rows == {0: ["2031-03-04 09:30:00"]}


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_the_other_formats(suffix):
    [sheet] = read_sheets((ROOT / f"tests/samples/graded.{suffix}").read_bytes())
    assert (sheet.rows[2], sheet.merged) == (["", "007", "0"], [(range(1, 3), range(1))])


def test_a_workbook_that_unpacks_beyond_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_XML_BYTES", limits.MEBIBYTE)
    with pytest.raises(WorkbookError, match="1 MiB"):
        read_sheets(workbook([["A"]], b"<sheetData>", b"<sheetData>" + b" " * limits.MEBIBYTE))
