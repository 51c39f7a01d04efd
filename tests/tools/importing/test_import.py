import csv
import io
import json
import shutil
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsnap.suite.cases.golden import load_cases
from support import ROOT, Project, case

SAMPLES = ROOT / "tests" / "samples"
DISK, REFUND = "disk full, what now?", "café refund"
GRADED = {DISK: {"ops/disk.md": 2, "007": 0}, REFUND: ["1e3"]}
LISTED = {DISK: ["ops/disk.md", "007"], REFUND: ["1e3"], "best pizza": False}
ROWS = [["query", "docid", "rating"], [DISK, "ops/disk.md", "2"], [DISK, "007", "0"], [REFUND, "1e3", "1"]]


def labels(project):
    entries = project.golden().values()
    return {
        each["query"]: each.get("expectedDocs") or each.get("expectedKeywords") or each["expectFound"]
        for each in entries
    }


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "expected", "phrase"),
    [
        ("by-query.csv", LISTED, 'or add these with --as queries) (1): row 5 "not labelled yet"'),
        ("by-document.tsv", GRADED, "Added (2): 01, 02"),
        ("quepid.csv", GRADED, "Unjudged, since the grade is blank (1): row 4"),
        ("graded.xls", GRADED, "2 added"),
        ("graded.ods", GRADED, "2 added"),
        ("records.jsonl", LISTED, "1 off-topic"),
        ("llama-index.json", {DISK: ["n1"], REFUND: ["n2"]}, "cases/corpus.jsonl"),
        ("ragas.csv", {DISK: ["Expand the volume; then wait.", "Don't delete the log."]}, "not used (1): reference"),
        ("rank-eval.json", GRADED, "01, 02"),
        ("trec", GRADED, "01, 02"),
        ("trec/topics.txt", GRADED, "01, 02"),
        ("trec/qrels.txt", GRADED, "01, 02"),
        ("beir", GRADED, "01, 02"),
    ],
)
def test_each_format(project, name, expected, phrase):
    project.run("import", SAMPLES / name).expect(0, phrase)
    assert labels(project) == expected
    before = project.stored("cases/*", "*.toml")
    project.run("import", SAMPLES / name).expect(0, "0 added, 0 changed")
    assert project.stored("cases/*", "*.toml") == before


def test_beir_makes_a_suite_that_runs(project, tmp_path, model):
    beir = shutil.copytree(SAMPLES / "beir", tmp_path / "beir")
    (beir / "qrels/test.tsv").write_bytes(
        (SAMPLES / "beir/qrels/test.tsv").read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )
    project.run("import", beir, "--split=dev").expect(2, "test, train")
    project.run("import", beir).expect(0)
    project.run("import", beir, "--split=train").expect(0, "Added (1): 03")
    shutil.rmtree(beir)
    project.run("loop").expect(0, "3 of 3")
    assert project.blocks("01")[0]["content"] == "Disk Expand the volume."


@pytest.mark.parametrize(
    "content",
    [
        table(ROWS).encode("utf-8-sig"),
        table(ROWS, delimiter="\t").encode("utf-16"),
        table(ROWS).encode("cp1252"),
        table(ROWS, lineterminator="\r\n"),
        table(ROWS, lineterminator="\r"),
        table([ROWS[0], *([query, doc, f"{grade},0"] for query, doc, grade in ROWS[1:])], delimiter=";"),
        "sep=|\n" + table(ROWS, delimiter="|"),
        table([["Golden set, autumn", "", ""], [], *ROWS]),
        table([ROWS[0], ["", "", ""], ROWS[1], [], *ROWS[2:], ROWS[0]]),
        table([[" QUERY ", "Doc ID", "Rating\u00a0", ""], *ROWS[1:]]),
        table([["", *row] for row in ROWS]),
        table(ROWS).replace("café", "\x1b[32mcafé\x1b[0m").replace("refund", "refund\0"),
        table(ROWS).replace("é", "e\u0301").replace("disk full", "disk\u00a0full").replace(",2", ",2e+00"),
    ],
    ids=range(13),
)
def test_files_as_people_save_them(project, content):
    project.run("import", project.write("in.csv", content)).expect(0)
    assert labels(project) == GRADED
    assert list(project.golden()) == ["disk-full-what-now-cf25ad", "cafe-refund-137913"]


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ("['a, b' 'c']", ["a, b", "c"]),
        ("[007, 1e3]", ["007", "1e3"]),
        ("a.md, b.md", ["a.md", "b.md"]),
        ("Smith, 2020", ["Smith, 2020"]),
        ("a|b\nc", ["a", "b", "c"]),
    ],
)
def test_lists_in_a_cell(project, cell, ids):
    project.run("import", project.write("in.csv", table([["query", "doc"], ["ザ q", cell]]))).expect(0, ": ザ-q-")
    assert labels(project) == {"ザ q": ids}


def test_a_workbook(project):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Labels")
    for row in [["Golden set"], [], ROWS[0], [DISK, "ops/disk.md", 2], [None, 7, 0.0], [REFUND, "1e3", True]]:
        sheet.append(row)
    sheet["F6"] = "a remark in the margin"
    sheet["B5"].number_format = "000"
    sheet.merge_cells("A4:A5")
    book.save(path := project.root / "in.xlsx")
    project.run("import", path).expect(0, "Sheets not read (1): Sheet", "not used (1): column 6")
    assert labels(project) == GRADED
    book.copy_worksheet(sheet)
    book.save(path)
    project.run("import", path).expect(2, "--sheet")
    project.run("import", path, "--sheet=Labels").expect(0, "2 unchanged")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    project.run("import", path).expect(2, "declares entities")


@pytest.mark.parametrize(
    ("content", "phrases", "flags", "expected"),
    [
        (
            "query,doc\n磁盘已满,a\n".encode("gbk"),
            ["UTF-8", "line 2"],
            ["--encoding=gbk"],
            {"磁盘已满": ["a"]},
        ),
        (
            "Frage;Antwortseite\nq;a\n",
            ['Frage: "q"'],
            ["--query-column=frage", "--docs-column=Antwortseite"],
            {"q": ["a"]},
        ),
        ("query;doc;grade\nq;a;2,5\n", ["row 2", "2,5"], ["--round-grades"], {"q": {"a": 3}}),
    ],
)
def test_the_message_names_the_flag_that_settles_it(project, content, phrases, flags, expected):
    path = project.write("in.csv", content)
    project.run("import", path).expect(2, *phrases, flags[0].partition("=")[0])
    project.run("import", path, *flags).expect(0)
    assert labels(project) == expected


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("a.csv", "query,doc\nwhat, now,a\n", "row 2: has more cells"),
        ("a.csv", 'query,doc\n"open,a\nq,b\n', "row 2: a quote opens"),
        ("a.csv", "query,doc,grade\nq,a,1\nq,a,2\n", "row 3"),
        ("a.csv", "id,query,doc\n1,q,a\n1,r,b\n", "another query in row 2"),
        ("a.csv", "query,doc,Doc\nq,a,b\n", "have one name"),
        ("a.csv", "query,doc\nq,\n", "gives no case"),
        ("a.csv", "query,docs\nq,[“a”; “b”]\n", "starts like a list"),
        ("a.csv", "query,docs\nq,[{1: 'a'}]\n", "row 2: a document has no `id`"),
        ("a.csv", "query,docs\nq,\"[('a', 1, 2)]\"\n", "row 2: text is needed"),
        ("a.csv", "", "it is empty"),
        ("a.jsonl", '{"query": "q", "doc": "a"}\n\n{"query": }\n', "line 3, column 11"),
        ("a.json", '[{"prose": "q"}]', 'prose: "q"'),
        ("a.xls", b"\xd0\xcf\x11\xe0", "as CSV"),
    ],
)
def test_bad_input_writes_nothing(project, name, content, phrase):
    project.run("import", project.write(name, content)).expect(2, name, phrase)
    assert list(project.stored("**/*")) == [name]


def test_importing_again_respects_edits(project):
    def bring(text, *flags):
        return project.run("import", project.write("in.csv", "id,query,doc\n" + text), *flags)

    bring("follows,f,a\nedited,e,a\ndeleted,d,a\nleaves,l,a\n").expect(0)
    golden = project.golden()
    project.cases(golden["follows"], golden["edited"] | {"maxRank": 2}, golden["leaves"])
    again = "follows,f,b\nedited,e,b\ndeleted,d,a\nnew,n,a\n"
    for phrase in ("1 added, 1 changed", "0 added, 0 changed"):
        bring(again).expect(0, phrase, "replaces them) (1): edited", "back) (1): deleted", "this source (1): leaves")
    assert labels(project) == {"f": ["b"], "e": ["a"], "l": ["a"], "n": ["a"]}
    bring(again, "--overwrite").expect(0, "Replaced, though edited here (1): edited", "Added (1): deleted")
    assert labels(project)["e"] == ["b"]


def test_a_golden_set_imports_as_itself(project):
    project.run("import", ROOT / "cases/golden.json").expect(0, "48 added")
    assert load_cases(project.root / "cases/golden.json") == load_cases(ROOT / "cases/golden.json")
    assert "!baseline.*" in project.text("reports/.gitignore")


def test_corpus_flag_writes_settings_once(project, tmp_path):
    (tmp_path / "docs").mkdir()
    project.run("import", SAMPLES / "quepid.csv", "--corpus", tmp_path / "docs").expect(0)
    written = '[corpus]\npath = "../docs"\n'
    assert project.text("ragsnap.toml") == written
    project.run("import", SAMPLES / "beir").expect(0, "was left as it is")
    assert project.text("ragsnap.toml") == written


def test_only_a_new_suite_gets_a_settings_file_unasked(project, tmp_path):
    project.run("import", SAMPLES / "quepid.csv").expect(0, "ragsnap.toml")
    assert project.text("ragsnap.toml") == "[corpus]\n"
    old = Project(tmp_path / "old").cases(case("a"))
    old.run("import", SAMPLES / "quepid.csv").expect(0)
    assert not (old.root / "ragsnap.toml").exists()
    (tmp_path / "docs").mkdir()
    old.run("import", SAMPLES / "quepid.csv", "--corpus", tmp_path / "docs").expect(0)
    assert old.text("ragsnap.toml") == '[corpus]\npath = "../docs"\n'


TEXT = st.text("ab 07,;\"'\t\n=é中[", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@settings(max_examples=60)
@given(
    st.dictionaries(
        TEXT, st.dictionaries(TEXT.filter(lambda doc: "\n" not in doc), st.integers(2, 3), min_size=1), min_size=1
    ),
    st.sampled_from([",", ";", "\t", "jsonl"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_generated_round_trips(tmp_path_factory, expected, form, encoding):
    project = Project(tmp_path_factory.mktemp("trip"))
    rows = [[query, doc, grade] for query, grades in expected.items() for doc, grade in grades.items()]
    lines = (json.dumps(dict(zip(ROWS[0], row, strict=True))) + "\n" for row in rows)
    text = "".join(lines) if form == "jsonl" else table([ROWS[0], *rows], delimiter=form, lineterminator="\r\n")
    project.run("import", project.write("in.txt", text.encode(encoding))).expect(0)
    assert labels(project) == expected


def test_a_trec_run_as_fixtures(project):
    project.run("import", SAMPLES / "trec").expect(0)
    project.write("fixtures/snapshot.lock", {"schemaVersion": 1, "inputs": {}, "resolved": {}})
    run = project.run("import", SAMPLES / "trec/run.txt", "--search-mode=dense")
    run.expect(0, "no case has this id (1): 99", "finding nothing (1): 02")
    project.run("baseline-update", "--search-mode=dense").expect(0, "1 of 2")
    assert (project.docs("01"), project.docs("02")) == (["ops/disk.md", "007"], [])


def test_a_log_as_fixtures(project):
    project.run("import", SAMPLES / "trec").expect(0)
    first = {
        "query": DISK,
        "results": [{"id": "ops/disk.md", "text": "Expand", "score": 2.5}],
        "timestamp": "2026-01-31T09:30:00Z",
    }
    log = project.write("log.jsonl", json.dumps(first) + "\n")
    project.run("import", log).expect(2, "no result for 02")
    project.write("log.jsonl", json.dumps(first) + '\n{"caseId": "02", "query": "other", "results": []}\n')
    project.run("import", log).expect(2, "line 2", "another query")
    project.write("log.jsonl", json.dumps(first) + '\n{"caseId": "02", "results": ["1e3"]}\n')
    project.run("import", log).expect(0, "2 new")
    project.run("eval").expect(0, "2 of 2")
    assert project.json("fixtures/01.json")["retrievedAt"] == "2026-01-31T09:30:00Z"
    assert project.blocks("01")[0].items() >= {"content": "Expand", "score": 2.5}.items()
