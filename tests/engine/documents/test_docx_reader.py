import pytest

from document_files import NAMESPACE, docx, word_paragraph, word_table
from ragsnap.engine.documents.converted import UnreadableError
from ragsnap.engine.documents.readers.docx import read_docx


def test_a_word_file_gives_its_title_headings_and_tables():
    read = read_docx(
        docx(
            word_paragraph("Travel policy", "Title"),
            word_paragraph("Hotels 2", "TOC1"),
            word_paragraph("Hotels", "Heading1"),
            word_paragraph("Use max_rate * 2 <at most>."),
            word_paragraph("A note to the editor", hidden=True),
            "<w:p><w:del><w:r><w:delText>Struck</w:delText></w:r></w:del><w:ins><w:r><w:t>Added</w:t></w:r></w:ins></w:p>",
            word_paragraph("Rates", "Clause"),
            word_table(["City", "Rate"], ["Oslo", "180"]),
        )
    )
    assert read.title == "Travel policy"
    assert read.text == (
        "# Hotels\n\nUse max_rate * 2 <at most>.\n\nAdded\n\n## Rates\n\n| City | Rate |\n| --- | --- |\n| Oslo | 180 |"
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "needs a password"),
        (b"\xd0\xcf\x11\xe0 and so on", "old format"),
        (docx(word_paragraph("x"))[:200], "damaged"),
        (docx(document="<not closed"), "damaged"),
    ],
    ids=["password", "doc", "cut short", "bad XML"],
)
def test_what_cannot_be_read_says_why(data, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_docx(data)


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


FORMULA = (
    '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math">'
    "<m:sSup><m:e><m:r><m:t>E=mc</m:t></m:r></m:e><m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup></m:oMath>"
)
CONTENTS = (
    '<w:sdt><w:sdtPr><w:docPartObj><w:docPartGallery w:val="Table of Contents"/></w:docPartObj></w:sdtPr>'
    f"<w:sdtContent>{word_paragraph('Contents')}</w:sdtContent></w:sdt>"
)


@pytest.mark.parametrize(
    ("xml", "shown"),
    [
        (f'<w:p>{run("Table ")}<w:fldSimple w:instr="SEQ Table">{run("4")}</w:fldSimple></w:p>', "Table 4"),
        (f"<w:p>{FORMULA}</w:p>", "E=mc^2"),
        (f'<w:p><w:dir w:val="rtl">{run("שלום")}</w:dir></w:p>', "שלום"),
        (
            f"<w:p><w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r></w:p>",
            "漢",
        ),
        ("<w:p><w:r><w:t>one</w:t><w:cr/><w:t>two</w:t></w:r></w:p>", "one\ntwo"),
        (f'<w:p><w:pPr><w:outlineLvl w:val="1"/></w:pPr>{run("Rates")}</w:p>', "## Rates"),
        (word_paragraph("To the editor", "Remark"), ""),
        (word_paragraph("Rates", "Heading3"), "### Rates"),
        (CONTENTS, ""),
    ],
    ids=[
        "field",
        "formula",
        "right to left",
        "ruby",
        "line end",
        "outline level",
        "hidden style",
        "heading",
        "contents",
    ],
)
def test_the_text_is_what_word_shows(xml, shown):
    assert read_docx(docx(xml)).text == shown


def test_text_that_cannot_be_reached_gets_a_warning():
    read = read_docx(docx(word_paragraph("Text"), '<w:altChunk xmlns:r="r" r:id="rId1"/>'))
    assert (read.text, read.warnings) == ("Text", ("it has an embedded document, whose text was not read",))


def item(text, level, list_id=1, style=""):
    numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return f"<w:p><w:pPr>{style}{numbering}</w:pPr>{run(text)}</w:p>"


def test_a_clause_has_the_number_that_word_shows():
    rules = [("upperRoman", "Article %1", ""), ("decimal", "%1.%2", "<w:isLgl/>"), ("lowerLetter", "(%3)", "")]
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>{more}'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for level, (style, label, more) in enumerate([*rules, ("bullet", "o", "")])
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{number}"><w:abstractNumId w:val="0"/>{more}</w:num>'
        for number, more in ((1, ""), (2, restart))
    )
    numbering = (
        f'<w:numbering {NAMESPACE}><w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>{lists}</w:numbering>'
    )
    blocks = [
        item("Rent", 0, style='<w:pStyle w:val="Heading1"/>'),
        *(item(text, level) for text, level in [("Due", 1), ("cash", 2), ("card", 2), ("any", 3)]),
        word_paragraph("A remark."),
        *(item(text, level) for text, level in [("Late", 1), ("fee", 2), ("Sheds", 0), ("Wood", 1)]),
        item("Annex", 0, list_id=2),
    ]
    lines = read_docx(docx(*blocks, numbering=numbering)).text.split("\n")
    assert [line.strip() for line in lines if line] == [
        *["# Article I Rent", "1.1 Due", "(a) cash", "(b) card", "- any", "A remark."],
        *["1.2 Late", "(a) fee", "Article II Sheds", "2.1 Wood", "Article IX Annex"],
    ]


def styled(text, style):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def form_field(kind, data):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
    return f'{begin}<w:r><w:instrText>{kind}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


BOX = f"<w:txbxContent>{word_paragraph('In a box')}</w:txbxContent>"
FORMS = '<w:r><c:AlternateContent xmlns:c="http://schemas.openxmlformats.org/markup-compatibility/2006">{}</c:AlternateContent></w:r>'
CHOICES = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Red"/><w:listEntry w:val="Blue"/></w:ddList>'
FRACTION = (
    '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><m:r><m:t>3</m:t></m:r>'
    "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>a+b</m:t></m:r></m:den></m:f></m:oMath>"
)


@pytest.mark.parametrize(
    ("xml", "shown"),
    [
        (form_field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>") + run("Dogs"), "☒ Dogs"),
        (form_field("FORMCHECKBOX", "<w:checkBox/>") + run("Dogs"), "☐ Dogs"),
        (form_field("FORMDROPDOWN", CHOICES), "Blue"),
        (styled("\uf0fc", '<w:rFonts w:ascii="Wingdings"/>') + run(" Done"), "✓ Done"),
        ('<w:r><w:t>12</w:t><w:br w:type="page"/><w:t>34</w:t></w:r>', "12\n34"),
        (run("10") + styled("-3", '<w:vertAlign w:val="superscript"/>'), "10^-3"),
        (styled("100", "<w:strike/>") + run("120"), "~~100~~120"),
        (run("By") + FORMS.format(f"<c:Choice>{BOX}</c:Choice>") + run(" it"), "By it\n\nIn a box"),
        (FORMS.format(f"<c:Choice>{BOX}</c:Choice><c:Fallback><w:pict>{BOX}</w:pict></c:Fallback>"), "In a box"),
        (FRACTION, "3 1/(a+b)"),
    ],
    ids=lambda value: value[-20:],
)
def test_nothing_in_a_paragraph_is_lost_or_joined(xml, shown):
    assert read_docx(docx(f"<w:p>{xml}</w:p>")).text == shown
