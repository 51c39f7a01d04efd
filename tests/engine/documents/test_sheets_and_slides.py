"""CSV files, workbooks and slides."""

import io
import shutil
import subprocess
import zipfile

import openpyxl
import pptx
import pytest
from openpyxl.styles import PatternFill
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from ragsnap.engine.documents.chunking import SectionChunker
from ragsnap.engine.documents.converted import UnreadableError
from ragsnap.engine.documents.readers.sheets import read_csv
from ragsnap.engine.documents.readers.slides import read_pptx
from ragsnap.engine.documents.readers.workbooks import read_workbook
from ragsnap.suite.corpus.documents import Document

RATES = "| City | Rate |\n| --- | --- |\n| Oslo, centre | 1,5 |\n| Bergen | 2 |"
BOX = (0, 0, 900_000, 900_000)


def saved(file):
    packed = io.BytesIO()
    file.save(packed)
    return packed.getvalue()


def passages(read, limit=200):
    document = Document("d", read.title, read.text, "converted", "", "d", "d", pages=read.pages)
    return [(chunk.page, chunk.text) for chunk in SectionChunker(lambda text: len(text.split()), limit, "")(document)]


@pytest.mark.parametrize(
    "text",
    [
        'City,Rate\n"Oslo, centre","1,5"\nBergen,2',
        "City;Rate\nOslo, centre;1,5\nBergen;2\n",
        "City\tRate\n\nOslo, centre\t1,5\n\t\nBergen\t2",
        'sep=|\nCity|Rate\n"Oslo,\ncentre"|1,5\nBergen|2',
        ',City, Rate,\n,"Oslo, centre", "1,5",\n,Bergen, 2,',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read_csv(text).text == RATES


@pytest.mark.parametrize("row", ["Bergen,unlimited,by post", "Bergen,n/a,n/a"])
def test_words_below_an_empty_row_may_be_values(row):
    above = "City,Rate,Paid\nOslo,180," + ("12" if "n/a" in row else "by card")
    assert read_csv(f"{above}\n\n{row}\nBodø,3,4").text == read_csv(f"{above}\n{row}\nBodø,3,4").text


def test_a_title_is_no_header_and_a_second_table_has_its_own():
    assert read_csv("Rates\n\nCity,Rate\nOslo,180\n\nCars\nKind,Limit\nVan,3").text == (
        "Rates\n\n| City | Rate |\n| --- | --- |\n| Oslo | 180 |\n\n"
        "Cars\n\n| Kind | Limit |\n| --- | --- |\n| Van | 3 |"
    )


@pytest.mark.parametrize("columns", [3, 60])
def test_each_passage_has_the_header_of_its_cells(columns):
    rows = [[f"{row}x{column}" for column in range(columns)] for row in ["name", *range(40)]]
    found = passages(read_csv("\n".join(map(",".join, rows))), limit=50)
    [passage] = [text for _, text in found if f"39x{columns - 1}" in text]
    assert f"namex{columns - 1}" in passage
    assert len(found) > 3


def test_tables_side_by_side_above_a_wide_one():
    text = "Boat,Seats,,Snack,Price\nCanoe,2,,Waffle,3\nPunt,6,,,\n\nDay,A,B,C,D\nMon,1,2,3,4"
    assert [len(table.splitlines()) for table in read_csv(text).text.split("\n\n")] == [4, 3, 3]


def test_a_header_of_two_rows():
    assert read_csv("Place,Price,\nCity,Day,Week\nOslo,1,5").text.startswith("| Place City | Price Day | Week |")


BOATS = "| Boat | Seats |\n| --- | --- |\n| Canoe | 2 |\n| Punt | 6 |"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Boat,Seats,,Snack,Price\nCanoe,2,,Waffle,3\nPunt,6,,,", "| Snack | Price |\n| --- | --- |\n| Waffle | 3 |"),
        ("Boat,Seats,,,\nCanoe,2,,Year,Trips\nPunt,6,,2031,9", "| Year | Trips |\n| --- | --- |\n| 2031 | 9 |"),
        ("Boat,Seats,,Days,\nCanoe,2,,Day,Open\nPunt,6,,Mon,no", "Days\n\n| Day | Open |\n| --- | --- |\n| Mon | no |"),
    ],
)
def test_tables_side_by_side_are_read_apart(text, expected):
    assert read_csv(text).text == f"{BOATS}\n\n{expected}"


@pytest.mark.parametrize(
    "text", ["Boat,,May,June\nCanoe,,2,3\nPunt,,6,7", "Boat,Q1,,Q3,Q4\nCanoe,1,,2,3", "Boat,Seats,,Note\nCanoe,2,,wet"]
)
def test_a_column_that_spaces_out_one_table_does_not_part_it(text):
    assert read_csv(text).text == read_csv(text.replace(",,", ",")).text


def price_list():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Prices"
    rows = [
        ["Our plans"],
        ["Plan", "Cost", "Discount", None],
        [None, None, "First year", "Later"],
        ["Team", 11, 0.15, 0.05],
        [None, 12, 0.2, 0.1],
        ["Retired", 13, 0.5, 0.5],
    ]
    for row in rows:
        sheet.append(row)
    for cells in ("A1:D1", "A2:A3", "C2:D2", "A4:A5"):
        sheet.merge_cells(cells)
    for name in ("C4", "C5", "D4", "D5"):
        sheet[name].number_format = "0%"
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[6].hidden = True
    book.create_sheet("Workings").append(["Margin", 3])
    book["Workings"].sheet_state = "hidden"
    return book


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_workbook_gives_what_its_sheets_show(suffix, tmp_path):
    path = tmp_path / "prices.xlsx"
    price_list().save(path)
    if suffix != "xlsx":
        if not shutil.which("soffice"):
            pytest.skip("LibreOffice, which writes this format, is not on the PATH")
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        subprocess.run(["soffice", profile, "--headless", "--convert-to", suffix, path], cwd=tmp_path, check=True)
    assert read_workbook(path.with_suffix(f".{suffix}").read_bytes()).text == (
        "## Prices\n\nOur plans\n\n| Plan | Discount First year | Discount Later |\n| --- | --- | --- |\n"
        "| Team | 15% | 5% |\n| Team | 20% | 10% |"
    )


def test_a_far_cell_costs_nothing():
    book = price_list()
    book.active["XFD1048575"].fill = PatternFill("solid", "FFFF00")
    book.active["XFD1048576"] = "far"
    assert "far" in read_workbook(saved(book)).text


def test_cells_that_repeat_beyond_the_limit_are_refused():
    cell = '<t:table-cell t:number-columns-repeated="9000"><x:p>a</x:p></t:table-cell>'
    space = "urn:oasis:names:tc:opendocument:xmlns"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        row = f'<t:table-row t:number-rows-repeated="900000">{cell}</t:table-row>'
        archive.writestr(
            "content.xml", f'<t:table xmlns:t="{space}:table:1.0" xmlns:x="{space}:text:1.0">{row}</t:table>'
        )
    with pytest.raises(UnreadableError, match="5,000,000"):
        read_workbook(packed.getvalue())


def test_a_formula_that_was_never_worked_out_gets_a_warning():
    book = price_list()
    assert read_workbook(saved(book)).warnings == ()
    book.active["D5"] = "=D4*2"
    assert len(read_workbook(saved(book)).warnings) == 1


def test_a_slide_keeps_its_title_notes_and_number():
    deck = pptx.Presentation()
    first, hidden, figures, untitled = (deck.slides.add_slide(deck.slide_layouts[at]) for at in (1, 1, 5, 6))
    first.shapes.title.text, first.placeholders[1].text = "Safety\vday", "Wear boots\nWear gloves"
    first.notes_slide.notes_text_frame.text = "Mention the ladder."
    hidden.shapes.title.text = "Spare"
    hidden.element.set("show", "0")
    figures.shapes.title.text = "Figures"
    table = figures.shapes.add_table(3, 2, *BOX).table
    table.cell(1, 0).merge(table.cell(2, 0))
    for (row, column), text in {(0, 0): "Site", (0, 1): "Falls", (1, 0): "Dock", (1, 1): "2", (2, 1): "3"}.items():
        table.cell(row, column).text = text
    data = CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Cuts", (4, 1))
    figures.shapes.add_chart(XL_CHART_TYPE.LINE, *BOX, data)
    untitled.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "Ask the warden."
    assert passages(read_pptx(saved(deck))) == [
        (1, "Safety day\n\nWear boots\nWear gloves\n\nMention the ladder."),
        (
            3,
            "Safety day > Figures\n\n| Site | Falls |\n| --- | --- |\n| Dock | 2 |\n| Dock | 3 |\n\n"
            "Cuts: May 4; June 1",
        ),
        (4, "Safety day\n\nAsk the warden."),
    ]
