"""An import never costs a case."""

import openpyxl
import pytest

from support import case

BILLING = "id,question,doc\n1,how do refunds work,refunds.md\n2,where is my invoice,invoices.md\n3,help,index.md\n"
OPS = "id,question,doc\n1,disk is full,disk.md\n2,roll back a release,rollback.md\n3,help,index.md\n"


def queries(project):
    return {case_id: entry["query"] for case_id, entry in project.golden().items()}


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
@pytest.mark.parametrize(("first", "second"), [("billing.csv", "ops.csv"), ("billing/ops.csv", "ops.csv")])
def test_two_sheets_that_both_count_from_one(project, bring, first, second, flags):
    bring(first, BILLING).expect(0)
    bring(second, OPS, *flags).expect(0, "2 added, 0 changed", "both were kept", "1 -> ops-1, 2 -> ops-2")
    both = {"1": "how do refunds work", "2": "where is my invoice", "3": "help"}
    both |= {"ops-1": "disk is full", "ops-2": "roll back a release"}
    assert queries(project) == both
    # Each goes on following its own source.
    bring(second, OPS.replace("disk is", "the disk is"), *flags).expect(0, "0 added, 1 changed", "Changed (1): ops-1")
    bring(first, BILLING.replace("my", "an"), *flags).expect(0, "0 added, 1 changed", "Changed (1): 2")
    assert queries(project) == both | {"ops-1": "the disk is full", "2": "where is an invoice"}


def test_two_sheets_of_one_workbook(project):
    book = openpyxl.Workbook()
    for name, text in (("Billing", BILLING), ("Ops", OPS)):
        sheet = book.create_sheet(name)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(path := project.root / "golden.xlsx")
    for _ in range(2):
        for name in ("Billing", "Ops"):
            project.run("import", path, "--sheet", name).expect(0, "0 changed")
    assert list(project.golden()) == ["1", "2", "3", "ops-1", "ops-2"]


def test_a_case_that_was_written_here_keeps_its_id(project, bring):
    project.cases(case("1"), case("ops-1"))
    bring("ops.csv", OPS, "--overwrite").expect(0, "1 -> ops-2-1")
    assert project.golden()["1"] == case("1")


def test_a_renamed_sheet_adds_no_copies(project, bring):
    bring("billing.csv", BILLING).expect(0)
    bring("ops.csv", OPS).expect(0)
    bring("ops (final).csv", OPS.replace("disk.md", "storage.md")).expect(0, "0 added, 1 changed", "(1): ops-1")


def test_a_renumbered_sheet_adds_no_copies(project, bring):
    bring("billing.csv", BILLING).expect(0)
    bring("billing.csv", BILLING.replace("\n3", "\n4").replace("\n2", "\n3").replace("\n1", "\n1,new,a\n2")).expect(0)
    assert queries(project) == {"1": "new", "2": "how do refunds work", "3": "where is my invoice", "4": "help"}


def test_a_shared_golden_set_is_written_through_its_link(project, bring):
    shared = project.cases(case("a")).root / "shared.json"
    golden = project.root / "cases/golden.json"
    golden.rename(shared)
    golden.symlink_to("../shared.json")
    bring("ops.csv", OPS).expect(0)
    project.run("judge", "--from", project.write("grades.csv", "grade,caseId,docId\n2,a,b\n")).expect(0)
    assert golden.is_symlink()
    assert [entry["expectedDocs"] for entry in project.json("shared.json")["cases"]][:2] == [
        {"a": 1, "b": 2},
        ["disk.md"],
    ]
