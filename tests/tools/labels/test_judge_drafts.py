"""Drafts and queries with no labels, on their way through judge's sheet."""

import csv

import openpyxl
import pytest

from support import case


def rows(project):
    with (project.root / "reports/judge.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(project, answers, encoding="utf-8-sig"):
    """`answers` has the new cells of each row, by its case id and document."""
    filled = [row | answers.get(f"{row['caseId']} {row['docId']}", {}) for row in rows(project)]
    path = project.root / "reports/judge.csv"
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, filled[0])
        writer.writeheader()
        writer.writerows(filled)
    return path


def merge(project, answers, *flags, **options):
    return project.run("judge", "--from", fill_in(project, answers, **options), *flags)


def unlabelled(case_id):
    return case(case_id, None, unlabelled=True)


@pytest.fixture
def logged(project):
    project.corpus({"gone.md": "# Gone\n\nThe answer."})
    project.cases(case("labelled"), *map(unlabelled, ("same", "swapped", "replaced")))
    for case_id in ("labelled", "same", "swapped"):
        project.fixture(case_id, "a", "b")
    project.fixture("replaced", "gone.md")
    project.run("baseline-update").expect(0)
    project.fixture("swapped", "b", "a")
    project.fixture("replaced", "c")
    project.run("judge").expect(0, "rows 2 to 5: hits of queries with no labels whose results changed")
    return project


def test_changed_queries_come_first_with_what_dropped_out(logged):
    assert [(row["caseId"], row["docId"], row["rank"]) for row in rows(logged)] == [
        *[("replaced", "c", "1"), ("replaced", "gone.md", "was 1")],
        *[("swapped", "b", "1"), ("swapped", "a", "2")],
        ("labelled", "b", "2"),
        *[("same", "a", "1"), ("same", "b", "2")],
    ]
    assert "The answer." in rows(logged)[1]["passage"]


def test_a_grade_makes_a_labelled_case(logged):
    run = merge(logged, {"swapped a": {"grade": "2"}, "swapped b": {"grade": "0"}, "same a": {"grade": "0"}})
    run.expect(0, "Now labelled (1): swapped", "no hit was graded relevant (1): same")
    assert "changes the test" not in run.out
    assert logged.golden()["swapped"] == case("swapped", {"b": 0, "a": 2})
    assert logged.golden()["same"] == case("same", {"a": 0}, unlabelled=True)
    logged.run("diff").expect(0, "2 of 2 cases passed")
    logged.run("judge").expect(0, "4 unjudged hits")


def test_a_grade_for_what_dropped_out_fails_the_case(logged):
    merge(logged, {"replaced gone.md": {"grade": "1"}}).expect(0, "Now labelled (1): replaced")
    logged.run("eval").expect(1, "gone.md is not in the top 10")


def test_only_a_query_with_no_labels_can_be_dropped_from_a_hit(logged):
    before = logged.golden()
    merge(logged, {"labelled b": {"grade": "drop"}, "same a": {"grade": "drop"}}).expect(2, "row 6", "Give it a grade")
    assert logged.golden() == before
    merge(logged, {"labelled b": {"grade": ""}}).expect(0, "Dropped (1): same", "the test of same")
    assert list(logged.golden()) == ["labelled", "swapped", "replaced"]


def draft(case_id, query):
    return case(case_id, ["a.md"], query=query, expectedKeywords=["five days"], origin="extracted", note="Drafted.")


DRAFTS = [draft("one", "refund time"), draft("two", "-force refund"), draft("three", "1e3"), draft("four", "退款 café")]


@pytest.fixture
def drafted(project):
    project.corpus({"a.md": "# Refunds\n\nA refund takes five\ndays."}).cases(*DRAFTS)
    project.run("judge").expect(0, "Wrote 4 drafts", "no hits to grade")
    return project


def test_drafts_are_shown_before_anything_is_recorded(drafted):
    assert [row["query"] for row in rows(drafted)] == ["refund time", "'-force refund", "1e3", "退款 café"]
    assert rows(drafted)[0]["passage"].endswith("A refund takes «five days».")


def test_keep_reword_and_drop(drafted):
    answers = {"one a.md": {"query": "When is my money back?"}, "two a.md": {"grade": "Keep "}}
    run = merge(drafted, answers | {"three a.md": {"grade": "drop"}})
    run.expect(0, "Kept (1): two", '"refund time" -> "When is my money back?"', "Dropped (1): three", "unjudged (1)")
    note = 'Reworded from the draft "refund time". Drafted.'
    reworded = case("one", ["a.md"], query="When is my money back?", expectedKeywords=["five days"], note=note)
    assert list(drafted.golden().values()) == [reworded, DRAFTS[1] | {"tags": ["reviewed"]}, DRAFTS[3]]
    merged = drafted.golden()
    assert "Not merged" not in merge(drafted, {}).expect(0, "Merged 0").out
    assert drafted.golden() == merged
    drafted.run("judge").expect(0, "Wrote 1 draft ")


def test_a_recorded_draft_shows_its_rank_and_its_other_hits_wait_for_the_review(drafted):
    for entry in DRAFTS:
        drafted.fixture(entry["caseId"], "b.md", ("a.md", "It takes five days."), query=entry["query"])
    drafted.run("baseline-update").expect(0)
    drafted.run("judge").expect(0, "Wrote 4 drafts to")
    assert {(row["rank"], row["passage"]) for row in rows(drafted)} == {("2", "It takes «five days».")}
    assert "changes the test" not in merge(drafted, {"one a.md": {"grade": "keep"}}).expect(0).out
    drafted.run("diff").expect(0)
    drafted.run("judge").expect(0, "3 drafts and 1 unjudged hit")
    merge(drafted, {"two a.md": {"grade": "drop"}}).expect(0, "the test of two")


@pytest.mark.parametrize(
    "answer", [{"grade": "keep"}, {"grade": "drop"}, {"query": "my own words"}, {"grade": "perhaps"}], ids=str
)
def test_a_review_that_is_not_merged_is_never_overwritten(drafted, answer):
    before = fill_in(drafted, {"one a.md": answer}).read_bytes()
    drafted.run("judge").expect(2, "row 2", "kept")
    assert (drafted.root / "reports/judge.csv").read_bytes() == before


def test_what_a_spreadsheet_did_to_a_query_is_no_rewording(drafted):
    answers = {"three a.md": {"query": "1.00E+03"}, "four a.md": {"grade": "keep"}}
    merge(drafted, answers, "--encoding=cp1252", encoding="cp1252").expect(0, "reword if you did) (2): row 4, row 5")
    assert [entry["query"] for entry in drafted.golden().values()] == [entry["query"] for entry in DRAFTS]
    assert drafted.golden()["four"]["tags"] == ["reviewed"]
    drafted.run("judge", "--encoding=cp1252").expect(0, "Wrote 3 drafts")
    merge(drafted, {"three a.md": {"query": "502", "grade": "reword"}}).expect(0, '"1e3" -> "502"')


def test_a_review_in_a_sorted_workbook_with_fewer_columns(drafted):
    book = openpyxl.Workbook()
    book.active.append(["ref", "Query", "Grade"])
    for row, verdict in zip(reversed(rows(drafted)), ["k", 0, 1, None], strict=True):
        book.active.append([row["ref"], row["query"].lstrip("'"), verdict])
    book.save(path := drafted.root / "review.xlsx")
    drafted.run("judge", "--from", path).expect(0, "Kept (2): two, four", "Dropped (1): three")


@pytest.mark.parametrize(
    ("answers", "phrase"),
    [
        ({"one a.md": {"grade": "reword"}}, "its query is as it was"),
        ({"one a.md": {"grade": "perhaps"}}, 'keep, reword or drop, and not "perhaps"'),
        ({"one a.md": {"grade": "keep", "ref": "draft:one"}}, "row 2"),
        ({f"{entry['caseId']} a.md": {"grade": "drop"} for entry in DRAFTS}, "drops every case"),
    ],
)
def test_a_bad_answer_merges_nothing(drafted, answers, phrase):
    merge(drafted, {"two a.md": {"grade": "keep"}} | answers).expect(2, phrase)
    assert list(drafted.golden().values()) == DRAFTS


def test_a_reviewed_draft_is_not_drafted_again(handbook):
    (handbook.root / "cases/golden.json").unlink()
    handbook.run("draft").expect(0)
    handbook.run("judge").expect(0)
    first, second = (f"{row['caseId']} {row['docId']}" for row in rows(handbook)[:2])
    merge(handbook, {first: {"grade": "drop"}, second: {"query": "in my own words"}}).expect(0)
    reviewed = handbook.golden()
    handbook.run("draft").expect(0)
    assert handbook.golden() == reviewed
