import csv

import openpyxl
import pytest

from support import case


@pytest.fixture
def judged(project):
    project.cases(case("fine", note="keep me"), case("007", maxRank=1, query="=HYPERLINK(1)"))
    project.fixture("fine", "a", ("1e3", "@SUM(A1)"))
    project.fixture("007", ("-1", "+cmd; =1"), "a", query="=HYPERLINK(1)")
    project.run("baseline-update").expect(0)
    project.run("judge").expect(0, "2 unjudged hits")
    return project


def sheet(project):
    with (project.root / "reports/judge.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_most_consequential_hit_is_first_and_formulas_stay_text(judged):
    assert [row[:7] for row in sheet(judged)] == [
        ["grade", "query", "title", "passage", "rank", "caseId", "docId"],
        ["", "'=HYPERLINK(1)", "", "'+cmd; =1", "1", "007", "'-1"],
        ["", "query fine", "", "'@SUM(A1)", "2", "fine", "1e3"],
    ]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_grades_come_back_from_a_spreadsheet_that_mangled_the_ids(judged, form):
    header, first, second = sheet(judged)
    first[0], first[5], second[0], second[6] = "2,0", "7", "0", "1000"
    path = judged.root / f"graded.{form}"
    if form == "csv":
        with path.open("w", encoding="utf-16", newline="") as file:
            csv.writer(file, delimiter=";").writerows([header, second, first])
    else:
        book = openpyxl.Workbook()
        for row in (header, second, first):
            book.active.append(row)
        book.save(path)
    judged.run("judge", "--from", path).expect(0, "Merged 2 grades", "the test of 007.", "review")
    assert judged.golden()["007"]["expectedDocs"] == {"a": 1, "-1": 2}
    assert judged.golden()["fine"] == case("fine", {"a": 1, "1e3": 0}, note="keep me")
    judged.run("diff").expect(1, "document added (-1)")
    judged.run("judge").expect(0, "0 unjudged hits")


def test_grades_are_never_lost_or_misapplied(judged):
    text = judged.text("reports/judge.csv").replace('\n"",', '\n"1",', 1)
    path = judged.write("reports/judge.csv", text)
    judged.run("judge").expect(2, "not merged yet")
    assert judged.text("reports/judge.csv") == text
    judged.cases(case("fine"), case("007")).run("judge", "--from", path).expect(
        0, "Merged 0", "reworded", "unjudged (1)"
    )


def test_rotted_labels(project):
    project.corpus(
        {
            "ops/disk-space.md": "Expand the volume.",
            "ops/tls.md": "---\ndocId: tls\n---\nSwap the certificate. <!-- renew it -->",
            "billing/refund.md": "Five days.",
        }
    )
    project.cases(
        case("renamed", ["ops/disk.md"], query="Disk full?"),
        case("edited", ["tls"], expectedKeywords=["renew it", "the  CERTIFICATE"], query="disk full"),
        case("loose", None, expectedKeywords=["five days", "six days"]),
    )
    run = project.run("judge").expect(
        2,
        "ops/disk.md (in renamed): likely now ops/disk-space.md",
        'edited: "renew it" is not in tls',
        'loose: "six days" is not in any document',
        'renamed, edited: "Disk full?"',
        "billing/: 1 of 1",
        "ragsnap snapshot",
    )
    assert "CERTIFICATE" not in run.out
    assert "five days" not in run.out


def test_grades_outlive_a_rewording_and_a_correction(judged):
    def grade(old, new):
        return judged.write("reports/judge.csv", judged.text("reports/judge.csv").replace(f'\n"{old}",', f'\n"{new}",'))

    path = grade("", 2)
    judged.cases(case("fine", query="fine?"), judged.golden()["007"]).fixture("fine", "a", "1e3", query="fine?")
    judged.run("judge", "--from", path).expect(0, "Merged 1 grade ", "(--accept-reworded merges them) (1): row 3")
    judged.run("judge").expect(2, "not merged yet (row 3)")
    judged.run("judge", "--from", path, "--accept-reworded").expect(0, "Merged 1 grade ")
    grade(2, 0)
    judged.run("judge").expect(2, "not merged yet (row 2, row 3)")
    judged.run("judge", "--from", path, "--accept-reworded").expect(0, "Merged 2 grades")
    assert judged.golden()["fine"]["expectedDocs"] == {"a": 1, "1e3": 0}
    judged.run("judge").expect(0)


def test_a_file_that_is_no_sheet_is_not_overwritten(judged):
    path = judged.write("notes.csv", "my,notes\n")
    judged.run("judge", "--to", path).expect(2, "The file was kept")
    assert judged.text("notes.csv") == "my,notes\n"


def test_notes_follow_their_rows_and_an_edited_sheet_is_kept(judged):
    header, first, second = sheet(judged)
    first[0], first[3] = "1", "written over the passage"
    rows = [[*header, "why"], [*first, "checked twice"], [*second, "=ask legal"]]
    path = judged.root / "reports/judge.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    edited = path.read_bytes()
    judged.run("judge", "--from", path).expect(0, '"why"')
    judged.run("judge").expect(0, "judge-1.csv")
    assert [(row[6], row[-1]) for row in sheet(judged)] == [("docId", "why"), ("1e3", "'=ask legal")]
    judged.run("judge").expect(0)
    assert sheet(judged)[1][-1] == "'=ask legal"
    assert judged.stored("reports/judge-*") == {"reports/judge-1.csv": edited}
