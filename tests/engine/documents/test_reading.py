"""A folder of mixed files, through the real commands."""

import io
import json
import sys

import openpyxl
import pytest

from document_files import PICTURE, Text, docx, pdf, word_paragraph
from ragsnap.base.errors import InputError
from ragsnap.engine.documents.readers import rst
from ragsnap.engine.documents.reading import read_corpus, why_passed_over
from ragsnap.suite.suite import open_suite
from support import ROOT, case, process

EVERY_FILE = '[corpus]\ninclude = ["**/*"]\nexclude = ["templates/**"]\n'
FILES = {
    "disk.html": "<nav>Home</nav><h1>Disk</h1><p>Expand the volume when storage runs out.",
    "refunds.PDF": pdf([Text("Invoices are sent monthly.", 700)], [Text("Money is returned in five days.", 700)]),
    "travel.docx": docx(word_paragraph("Hotels may cost 180 euros a night.")),
    "tls.rst": "Certificates\n============\n\nRenew the TLS certificate before it expires.",
    "scan.pdf": pdf([PICTURE]),
    "locked.pdf": pdf([Text("x", 700)], locked=True),
    "app.html": "<script>start()</script>",
    "logo.png": b"PNG",
    "~$travel.docx": b"owner",
    "templates/note.md": "Write here.",
    "dated.md": "---\ncreated: {{date}}, {{time}}\n---\n\nA diary.",
}
QUERIES = {
    "disk.html": "storage is full",
    "refunds.PDF": "when is my money returned?",
    "travel.docx": "price of a hotel",
    "tls.rst": "certificate expiry",
}


@pytest.fixture
def mixed(project):
    project.settings(EVERY_FILE)
    cases = [{"caseId": doc[:3], "query": query, "expectedDocs": [doc], "maxRank": 1} for doc, query in QUERIES.items()]
    return project.corpus(FILES).cases(*cases)


def texts(project):
    return {document.doc_id: document.text for document in read_corpus(open_suite(project.root, {}))}


def test_every_format_is_found_and_the_rest_is_named(mixed, model):
    mixed.run("snapshot").expect(
        0,
        "Seeded 5 documents",
        "Skipped 1 empty document: app.html.\n"
        "Passed over 4 files:\n"
        "  locked.pdf: it needs a password\n"
        "  scan.pdf: it is a scan with no text, and needs OCR first\n"
        "  logo.png: the type .png is not read",
        "  templates/note.md: corpus.exclude names it\n",
        "dated.md: the front matter is not valid YAML",
    )
    mixed.run("eval").expect(0)
    assert mixed.blocks("ref")[0]["page"] == 2
    # With -S no installed package can be imported.
    assert (
        process(sys.executable, "-S", ROOT / "scripts" / "run.py", "baseline-update", "--suite", mixed.root).code == 0
    )
    mixed.corpus({"travel.docx": docx(word_paragraph("Hotels may cost 200 euros a night."))})
    process(sys.executable, "-S", ROOT / "scripts" / "run.py", "diff", "--suite", mixed.root).expect(2, "corpus")


def test_diff_names_mended_readers_as_a_difference(mixed, model):
    mixed.run("snapshot").expect(0)
    mixed.run("baseline-update").expect(0)
    stored = mixed.json("reports/baseline.json")
    del stored["lock"]["resolved"]["corpus"]["readers"]
    mixed.write("reports/baseline.json", stored)
    mixed.run("diff", "--verbose").expect(0, "this release", "how it reads")


def test_a_suite_is_told_how_to_read_a_type_that_it_leaves_out(project, model):
    project.corpus({"a.pdf": FILES["refunds.PDF"]}).settings('[corpus]\ninclude = ["**/*.md"]\n')
    advice = 'a.pdf: corpus.include does not name it (add "**/*.pdf" to read it)'
    project.run("seed").expect(2, "no document with any text", advice)
    project.corpus({"b.md": "Text"}).run("seed").expect(0, "Seeded 1 document", advice)


def test_a_file_says_why_it_is_no_document(mixed):
    suite = open_suite(mixed.root, {})
    assert [why_passed_over(suite, name) for name in ("locked.pdf", "app.html", "disk.html", "gone.md")] == [
        "it needs a password",
        "it has no text",
        "",
        "",
    ]


def test_problems_are_listed_all_at_once(mixed, model):
    chinese = "磁盘空间不足".encode("gbk")
    mixed.corpus({"a.md": chinese, "b.html": chinese, "c.md": "---\ndocId: tls.rst\n---\nText"})
    mixed.run("seed").expect(2, "3 problems", "a.md, line 1", "b.html, line 1", 'docId "tls.rst" is also that of')


def test_too_much_overlap_is_refused(mixed, model):
    mixed.run("seed", "--set", "corpus.overlap-tokens=129").expect(2, "Lower it to 128 or less")


def test_a_file_is_converted_once_and_a_damaged_entry_again(mixed, empty_cache, monkeypatch):
    calls, read_rst = [], rst.read_rst
    monkeypatch.setattr(rst, "read_rst", lambda *given: calls.append(given) or read_rst(*given))
    first = list(read_corpus(open_suite(mixed.root, {})))
    assert (list(read_corpus(open_suite(mixed.root, {}))), len(calls)) == (first, 1)
    for entry in empty_cache.rglob("*.gz"):
        data = entry.read_bytes()
        entry.write_bytes(data[:20] + bytes([data[20] ^ 1]) + data[21:])
    assert (list(read_corpus(open_suite(mixed.root, {}))), len(calls)) == (first, 2)


def test_an_include_follows_its_file_and_never_leaves_the_corpus(project):
    outside = project.write("cases/private.rst", "Private")
    includes = ["../part.txt", "/part.txt", "../../private.rst", outside, "../templates/a.rst"]
    project.settings(EVERY_FILE)
    project.corpus(
        {"guide/a.rst": "\n\n".join(f".. include:: {path}" for path in includes), "templates/a.rst": "Private"}
    )
    for text in ("One.", "Two."):
        assert texts(project.corpus({"part.txt": text}))["guide/a.rst"] == f"{text}\n\n{text}"


def test_markdown_and_text_need_no_library_of_another_format(project):
    project.corpus({"a.md": "---\ntitle: A\n---\n![[b]]", "b.md": "B", "c.txt": "C"})
    script = (
        "import sys; from pathlib import Path; from ragsnap.suite.suite import open_suite;"
        "from ragsnap.engine.documents.reading import read_corpus;"
        "assert len(list(read_corpus(open_suite(Path(sys.argv[1]), {})))) == 3; print(*sys.modules)"
    )
    loaded = set(process(sys.executable, "-c", script, project.root).expect(0).text.split())
    assert {"markdown_it", "yaml"} <= loaded
    assert not loaded & {"docutils", "lxml", "numpy", "openpyxl", "platformdirs", "psutil", "pypdfium2", "regex"}


def test_sphinx_sources_are_read_as_rst(project):
    assert texts(project.corpus({"a.rst.txt": "Title\n=====\n\n:func:`f`"})) == {"a.rst.txt": "# Title\n\nf"}


def test_reading_fetches_nothing(project, serve):
    service = serve(lambda request: b"Private")
    addresses = [service.url, project.write("private.txt", "Private").as_uri()]
    entities = "".join(f'<!ENTITY e{index} SYSTEM "{address}">' for index, address in enumerate(addresses))
    embedded = "".join(
        f'<link rel=stylesheet href="{address}"><script src="{address}"></script><iframe src="{address}"></iframe>'
        f'<img src="{address}"><object data="{address}"></object>'
        for address in addresses
    )
    word = docx(word_paragraph("Public"), document=f'<!DOCTYPE d SYSTEM "{service.url}" [{entities}]><d>&e0;&e1;</d>')
    files = {
        "a.html": f"{embedded}Public",
        "b.xhtml": f'<?xml version="1.0"?><!DOCTYPE html SYSTEM "{service.url}" [{entities}]><p>Public &e0; &e1;</p>',
        "c.rst": f"Public\n\n.. raw:: html\n\n   {embedded}\n\n.. image:: {service.url}\n   :scale: 50",
        "d.docx": word,
    }
    project.corpus(files).settings(EVERY_FILE)
    read = texts(project)
    assert [name for name, text in read.items() if "Public" in text] == ["a.html", "b.xhtml", "c.rst"]
    assert "Private" not in "".join(read.values())
    assert service.requests == []


def test_an_id_has_its_accents_composed_wherever_it_comes_from(project):
    project.corpus({"cafe\u0301.md": "One", "b.md": "---\ndocId: the\u0301\n---\nTwo"})
    assert list(texts(project)) == ["th\xe9", "caf\xe9.md"]
    project.write("records.jsonl", json.dumps({"_id": "cafe\u0301", "text": "Three"}))
    project.settings('[corpus]\npath = "records.jsonl"\n')
    assert list(texts(project)) == ["caf\xe9"]


def test_two_files_whose_names_read_alike_are_refused(project):
    project.corpus({"cafe\u0301.md": "One", "caf\xe9.md": "Two"})
    if len(list((project.root / "cases" / "corpus").iterdir())) == 1:
        pytest.skip("this file system takes the two names for one")
    with pytest.raises(InputError, match="another file has the same name"):
        texts(project)


def test_another_suffix_is_plain_text_only_where_a_pattern_names_it(project):
    files = {"a.yaml": "---\nkey: 1\n---\nkey: 2", "b.py": "# x", "c.go": "go", "d.bin": b"\x89\0\1"}
    project.corpus(files).settings('[corpus]\ninclude = ["**/*", "**/*.{yaml,bin}", "b.py"]\n')
    read = {each.doc_id: each for each in read_corpus(open_suite(project.root, {}))}
    assert {name: each.text for name, each in read.items()} == {"a.yaml": files["a.yaml"], "b.py": "# x", "d.bin": ""}
    assert read["d.bin"].unreadable


def test_a_golden_set_or_a_judging_sheet_is_never_a_document(project):
    book = openpyxl.Workbook()
    book.active.append(["grade", "query", "title", "passage", "rank", "caseId", "docId", "ref"])
    book.save(packed := io.BytesIO())
    files = {
        "golden.csv": "Our tests\nQuestion;Expected docs\nWhy?;a",
        "answers.tsv": "question\tanswer\tsource\nWhy?\tBecause.\tdocs/a.md".encode("utf-16"),
        "cases.jsonl": '{"query": "Why?", "relevant_docs": ["a"]}',
        "sheet.xlsx": packed.getvalue(),
        "faq.csv": "question,answer,source\nWhy?,Because.,https://example.com/a.html",
    }
    project.corpus(files).cases().settings('[corpus]\npath = "."\ninclude = ["**/*", "**/*.{json,jsonl,toml}"]\n')
    project.write("cases/accept/note.txt", "why: it moved")
    assert [name for name, text in texts(project).items() if text] == ["cases/corpus/faq.csv"]


def test_each_file_whose_encoding_is_guessed_is_named(project, model):
    names = [f"{number}.{suffix}" for number in range(4) for suffix in ("md", "html", "csv")]
    project.corpus(dict.fromkeys(names, "Un café noir".encode("cp1252")) | {"sound.md": "Un café"}).settings(EVERY_FILE)
    assert "sound.md" not in project.run("seed").expect(0, *names).text


def test_offline_a_file_that_is_not_utf8_is_known_by_its_bytes(project, model):
    def diff():
        return process(sys.executable, "-S", ROOT / "scripts" / "run.py", "diff", "--suite", project.root)

    project.corpus({"a.md": "---\ndocId: menu\n---\nUn café noir".encode("cp1252")}).cases(case("a", ["menu"]))
    project.run("snapshot").expect(0)
    assert "Un café noir" in project.blocks("a")[0]["content"]
    project.run("baseline-update").expect(0)
    diff().expect(0)
    project.corpus({"a.md": "磁盘空间不足".encode("gbk")})
    diff().expect(2, "corpus")
    project.run("seed").expect(2, "a.md", "corpus.encoding")


def test_a_new_table_makes_a_recording_stale(project, model):
    project.corpus({"a.md": "Hotels"}).cases(case("a", ["a.md"])).settings(EVERY_FILE)
    project.run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    project.corpus({"rates [1].csv": "City,Rate\nOslo,180"}).run("diff").expect(2, "rates [1].csv")
