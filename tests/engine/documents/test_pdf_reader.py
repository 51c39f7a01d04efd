import pytest

from document_files import PICTURE, Text, paragraph, pdf
from ragsnap.engine.documents.chunking import SectionChunker
from ragsnap.engine.documents.converted import UnreadableError
from ragsnap.engine.documents.readers.pdf.reader import read_pdf
from ragsnap.suite.corpus.documents import Document

LONG = "This line is long enough to be taken for the running text of the document."


def passages(data, limit=200):
    read = read_pdf(data)
    document = Document("d.pdf", read.title, read.text, "converted", "", "d.pdf", "d", pages=read.pages)
    return [(chunk.page, chunk.text) for chunk in SectionChunker(lambda text: len(text.split()), limit, "")(document)]


def row(y, *cells):
    return [Text(cell, y, 72 + 150 * column) for column, cell in enumerate(cells) if cell]


def test_larger_type_and_bookmarks_make_headings():
    page = [
        Text("Handbook", 740, size=20),
        Text("Leave", 700, size=14),
        Text(LONG, 680),
        Text("2.1 Sick days", 650),
        *paragraph("# is no heading here,", "and this goes on.", top=630),
        Text("Pay", 580, size=14),
        *paragraph("run --now", "# a remark", top=560, font="Courier"),
    ]
    assert read_pdf(pdf(page)).text == (
        f"# Handbook\n\n## Leave\n\n{LONG}\n\n2.1 Sick days\n\n\\# is no heading here,\nand this goes on.\n\n"
        "## Pay\n\n```\nrun --now\n# a remark\n```"
    )
    assert (1, "Handbook > 2.1 Sick days\n\n# is no heading here,\nand this goes on.") in passages(
        pdf(page, title="Handbook", bookmarks=[("Sick days", 0)])
    )


@pytest.mark.parametrize("footer", ["Page {} of 3", "{}", "- {} -", "Acme handbook, 2031 | {}"])
def test_running_lines_go_and_each_chunk_knows_its_page(footer):
    bodies = ["Alpha comes first.", "Beta comes second.", "Gamma comes last."]
    pages = [
        [Text("Acme, internal", 760), Text(body, 700), Text(footer.format(number), 40)]
        for number, body in enumerate(bodies, 1)
    ]
    assert passages(pdf(*pages)) == [(number, f"d\n\n{body}") for number, body in enumerate(bodies, 1)]


def test_lines_that_only_look_alike_are_content():
    pages = [
        [Text(f"Error E{code} means that the disk is full.", 700), Text(f"Wait {code} s.", 660)] for code in (4, 70, 19)
    ]
    assert read_pdf(pdf(*pages)).text.count("\n\n") == 5


def test_a_page_with_no_text_keeps_the_count():
    data = pdf([Text("One.", 700)], [PICTURE], [], [Text("Four.", 700)])
    assert passages(data) == [(1, "d\n\nOne."), (4, "d\n\nFour.")]
    assert read_pdf(data).warnings == ("these pages are pictures with no text, and need OCR: 2",)


def test_a_sentence_stays_with_the_page_on_which_it_began():
    start = "Refunds that are asked for in writing within the month are paid in"
    assert passages(pdf([Text(start, 100)], [Text("five working days. Invoices differ.", 700)])) == [
        (1, f"d\n\n{start}\nfive working days."),
        (2, "d\n\nInvoices differ."),
    ]


def test_a_hyphen_stays_where_the_word_has_one():
    lines = paragraph(
        "The configuration of kube-proxy is one configu-", "ration among many, and so kube-", "proxy reads it."
    )
    assert "one configuration among many, and so kube-proxy reads it." in read_pdf(pdf(lines)).text


def test_a_name_with_hyphens_keeps_the_one_at_which_it_is_broken():
    lines = paragraph("The configuration of fonts is one configu-", "ration among many: fonts-sil-", "charis has it.")
    assert "one configuration among many: fonts-sil-charis has it." in read_pdf(pdf(lines)).text


@pytest.mark.parametrize("header_again", [True, False])
def test_a_table_keeps_its_cells_and_its_header_on_the_next_page(header_again):
    header = ("Plan", "Seats", "Support")
    first = [Text(LONG, 730), *row(700, *header), *row(685, "Free", "3", "Forum and"), *row(673, "", "", "email")]
    second = [
        *(row(715, *header) if header_again else []),
        *row(700, "Team", "20", "Chat"),
        *row(685, "Big", "", "Phone"),
    ]
    top = "| Plan | Seats | Support |\n| --- | --- | --- |\n"
    assert passages(pdf(first, [*second, Text(LONG[5:], 650)])) == [
        (1, f"d\n\n{LONG}\n\n{top}| Free | 3 | Forum and email |"),
        (2, f"d\n\n{top}| Team | 20 | Chat |\n| Big | | Phone |\n\n{LONG[5:]}"),
    ]


@pytest.mark.parametrize(
    ("upper", "step", "expected"),
    [
        ("Seats for all of the", 12, "| Seats for all of the departments | 20 |"),
        ("Seats for all of the", 16, "| Seats for all of the | |\n| departments | 20 |"),
        ("By use", 12, "| By use | |\n| departments | 20 |"),
    ],
)
def test_a_wrapped_first_cell_keeps_its_row_and_a_subheading_its_own(upper, step, expected):
    rows = [(700, "What is counted in this plan", "Number"), (684, "Guests", "3"), (668 - step, "departments", "20")]
    lines = [[Text(name, y), Text(number, y, 215)] for y, name, number in rows]
    page = [Text(LONG, 730), *lines[0], *lines[1], Text(upper, 668), *lines[2]]
    assert read_pdf(pdf(page)).text.endswith(f"| Guests | 3 |\n{expected}")


def test_a_list_is_no_table():
    page = [Text(mark, y, 72) for mark, y in [("1.", 700)]] + [
        Text("Stop it.", 700, 100),
        Text("2.", 688),
        Text("Start it.", 688, 100),
    ]
    assert read_pdf(pdf(page)).text == "1. Stop it.\n2. Start it."


def test_the_contents_go_and_a_price_list_stays():
    contents = paragraph("Contents", "Tea ........ 1", "Cake ........ 2", "Bread ........ 2")
    prices = paragraph("Tea ........ 4", "Cake ........ 2", "Bread ........ 9", top=600)
    assert read_pdf(pdf(contents, prices)).text == "Tea 4\nCake 2\nBread 9"


def test_the_title_of_a_template_is_not_believed():
    assert read_pdf(pdf([Text(LONG, 700)], title="Microsoft Word - draft3")).title == ""


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pdf([PICTURE]), "a scan with no text"),
        (pdf([Text("x", 700)], locked=True), "needs a password"),
        (b"%PDF-1.4\nand no more", "damaged"),
        (b"", "damaged"),
    ],
    ids=["scan", "password", "cut short", "no bytes"],
)
def test_what_cannot_be_read_says_why(data, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_pdf(data)


def test_a_browsers_table_has_tight_cells_and_tall_rows():
    page = [
        *[Text("Plan", 700), Text("Seats", 700, 150), Text("Notes", 700, 180)],
        *[Text("Free of charge", 655), Text("3", 655, 170)],
        *paragraph("one two", "three", "four", "five", "six", top=679, x=180),
        *[Text("Team", 610), Text("20", 610, 164), Text("by chat", 610, 180)],
        Text("Table 1: The plans", 585, 170),
        *paragraph(LONG, LONG, top=560),
    ]
    assert read_pdf(pdf(page)).text.startswith(
        "| Plan | Seats | Notes |\n| --- | --- | --- |\n| Free of charge | 3 | one two three four five six |\n"
        "| Team | 20 | by chat |\n\nTable 1: The plans\n\n"
    )


def test_a_chapters_name_stays_above_its_contents():
    contents = paragraph("Contents", "1 Drinks 1", "Tea ........ 1", "Milk ........ 1", "Water ........ 1")
    assert (
        read_pdf(pdf([Text("Using bzip2", 740, size=20), *contents, Text(LONG, 600)])).text
        == f"# Using bzip2\n\n{LONG}"
    )


def test_a_cell_that_overflows_does_not_join_two_columns():
    wide = [Text("a-package-with-a-name-that-overflows", 655), Text("editor", 655, 372)]
    page = [
        Text(LONG, 730),
        *row(700, "Name", "Size", "Use"),
        *row(685, "vim", "3", "editor"),
        *row(670, "mc", "4", "files"),
        *wide,
    ]
    assert "| Name | Size | Use |\n| --- | --- | --- |\n| vim | 3 | editor |" in read_pdf(pdf(page)).text


def test_an_accent_that_tex_draws_apart_joins_its_letter():
    assert read_pdf(pdf([Text("M\xa8oller\xb4s caf\xb4e", 700)])).text == "Möller\xb4s café"


def test_a_preface_loses_its_roman_page_number():
    assert read_pdf(pdf([], [Text(LONG, 700), Text("ii", 40)], *[[]] * 8)).text == LONG


def test_a_line_that_repeats_in_the_middle_of_each_page_is_content():
    pages = [[Text(f"Billed to {name}.", 600), Text("Total due: 100 EUR", 500)] for name in ("Ann", "Bob", "Cy")]
    assert read_pdf(pdf(*pages)).text.count("Total due") == 3


def field(name, left, bottom, keys):
    return f"/Subtype /Widget /T ({name}) /Rect [{left} {bottom} {left + 12} {bottom + 14}] {keys}"


def test_what_was_filled_into_a_form_stands_by_its_label():
    labels = [Text("Room:", 700), Text("Day:", 700, 250), Text("Dogs", 670, 90), Text("Cats", 670, 190)]
    fields = [
        field("day", 280, 697, "/FT /Ch /Ff 131072 /V (2) /Opt [[(1) (Monday)] [(2) (Tuesday)]]"),
        field("room", 110, 697, "/FT /Tx /V (Gallery)"),
        field("dogs", 72, 667, "/FT /Btn /V /Yes /AS /Yes /AP <</N <</Yes 3 0 R>>>>"),
        field("cats", 172, 667, "/FT /Btn /V /Off /AS /Off /AP <</N <</Yes 3 0 R>>>>"),
        field("notes", 72, 620, "/FT /Tx /V (No stairs)"),
        field("unseen", 72, 600, "/FT /Tx /V (Secret) /F 2"),
        field("password", 72, 580, "/FT /Tx /V (Secret) /Ff 8192"),
        "/Subtype /FreeText /Contents (A. Smith) /Rect [120 497 200 511]",
    ]
    text = read_pdf(pdf([*labels, Text("Notes", 640), Text("Signed:", 500)], fields=fields)).text
    assert " ".join(text.split()) == "Room: Gallery Day: Tuesday ☒ Dogs ☐ Cats Notes No stairs Signed: A. Smith"


def test_raised_digits_are_not_joined_to_a_word_or_a_number():
    def line(y, before, mark, width):
        return [Text(before, y), Text(mark, y + 4, 72 + width, size=6)]

    page = [*line(700, "10", "6", 11.2), *line(680, "fee", "12", 14), *line(660, "5 m", "2", 16.7)]
    assert read_pdf(pdf(page)).text.split() == ["10^6", "fee^12", "5", "m2"]


@pytest.mark.parametrize("ligature", ["لا", "\ufefb"])
def test_an_arabic_ligature_keeps_the_order_of_its_letters(ligature):
    letters = {"a": "س", "b": ligature, "c": "م", "d": "في"}
    assert read_pdf(pdf([Text("cba d b", 700)], letters=letters)).text == "لا في سلام"


def test_small_print_does_not_make_the_text_headings():
    terms = paragraph(*[LONG] * 40, top=560, size=6)
    page = [Text("Receipt", 740, size=18), *paragraph("Ann Lee", "One bicycle", "Paid in cash", size=11), *terms]
    assert read_pdf(pdf(page)).text.startswith("# Receipt\n\nAnn Lee\nOne bicycle\nPaid in cash\n\n")


@pytest.mark.parametrize(
    ("last", "is_kept"),
    [
        (Text("Acme, internal | Page 1 of 1", 40), False),
        (Text("Acme Ltd, Dock Road", 40, size=8), False),
        (Text("1 Prices include tax", 40, size=8), True),
        (Text("Total due: 100 EUR", 40), True),
    ],
)
def test_a_single_page_loses_its_footer_and_keeps_its_notes(last, is_kept):
    assert read_pdf(pdf([Text(LONG, 700), last])).text == (f"{LONG}\n\n{last.text}" if is_kept else LONG)


def test_marks_that_are_drawn_last_stand_before_their_items():
    page = [*paragraph("Stop it", "Start it", x=90), *paragraph("•", "2.")]
    assert read_pdf(pdf(page)).text == "• Stop it\n2. Start it"


@pytest.mark.parametrize("junk", ["\x10\x11\ue000\ue0013$", "!\"#&'*", "ÀÁÂÃÄÅ"])
def test_garbled_text_is_left_out_and_its_page_is_named(junk):
    letters = {letter: junk[at % len(junk)] for at, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    with pytest.raises(UnreadableError, match="garbled"):
        read_pdf(pdf(paragraph(LONG), letters=letters))
    read = read_pdf(pdf(paragraph(LONG.upper()), paragraph(LONG), letters=letters))
    assert (read.text, [warning[-3:] for warning in read.warnings]) == (LONG.upper(), [": 2"])


def test_a_scan_with_a_stamp_is_named():
    scan = PICTURE.replace("200 0 0 200 72 400", "612 0 0 792 0 0")
    assert len(read_pdf(pdf([scan, Text("Received", 400)])).warnings) == 1


def test_text_that_nobody_sees_is_left_out_unless_it_is_that_of_a_scan():
    unseen = [Text("Beyond the page", -50), "3 Tr", Text("No ink", 600)]
    assert read_pdf(pdf([Text(LONG, 700), *unseen])).text == LONG
    assert read_pdf(pdf([PICTURE, *unseen])).text == "No ink"
