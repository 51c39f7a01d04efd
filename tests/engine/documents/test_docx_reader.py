import pytest

from document_files import docx, word_paragraph, word_table
from ragsnap.base import limits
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
        (docx(word_paragraph("x" * 2 * limits.MEBIBYTE)), "unpacks to more than 1 MiB"),
    ],
    ids=["password", "doc", "cut short", "bad XML", "too large"],
)
def test_what_cannot_be_read_says_why(data, reason, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MEBIBYTE)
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
        (CONTENTS, ""),
    ],
    ids=["field", "formula", "right to left", "ruby", "line end", "outline level", "hidden style", "contents"],
)
def test_the_text_is_what_word_shows(xml, shown):
    assert read_docx(docx(xml)).text == shown


def test_text_that_cannot_be_reached_gets_a_warning():
    read = read_docx(docx(word_paragraph("Text"), '<w:altChunk xmlns:r="r" r:id="rId1"/>'))
    assert (read.text, read.warnings) == ("Text", ("it has an embedded document, whose text was not read",))
