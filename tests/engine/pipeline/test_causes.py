"""Makes each fault for real, then checks the cause that eval, diff and why name."""

from pathlib import Path

import pytest

from support import HANDBOOK, HANDBOOK_CASES, case

DISK, TLS, _ = HANDBOOK_CASES
NOISE = ["lunch menu", "parking rules", "holiday calendar", "office plants", "team photos", "coffee beans", "bike shed"]


@pytest.fixture
def cause_after(handbook, monkeypatch):
    monkeypatch.chdir(handbook.root)
    handbook.root = Path()  # So that a command in a cause reads alike on the terminal and in a report.

    def run(entry, documents=None, *flags, removed=None):
        handbook.cases(entry).run("loop").expect(0)
        handbook.run("baseline-update").expect(0)
        handbook.corpus(documents or {})
        if removed:
            (handbook.root / "cases/corpus" / removed).unlink()
        loop = handbook.run("loop", *flags).expect(1)
        row = handbook.results()[entry["caseId"]]
        assert row["cause"] in loop.out
        handbook.run("eval").expect(1, row["cause"])
        handbook.run("why", entry["caseId"]).expect(0, row["cause"], "passed in the baseline")
        return f"{row['causeCode']}: {row['cause']}"

    return run


@pytest.mark.parametrize("edit", ["", "Then rest."])
def test_a_renamed_file_is_no_failure_even_with_an_edit(handbook, edit):
    handbook.cases(DISK).run("loop").expect(0)
    handbook.run("baseline-update").expect(0)
    (handbook.root / "cases/corpus/ops/disk.md").unlink()
    handbook.corpus({"storage/disks.md": HANDBOOK["ops/disk.md"] + edit}).run("loop").expect(0)
    moved = handbook.json("reports/diff.json")["movedLabels"]
    assert moved == [{"caseId": "disk", "moves": {"ops/disk.md": "storage/disks.md"}}]


def test_a_label_that_lags_behind_a_rename_with_no_baseline(handbook):
    handbook.cases(DISK).run("loop").expect(0)
    (handbook.root / "cases/corpus/ops/disk.md").unlink()
    handbook.corpus({"storage/disks.md": HANDBOOK["ops/disk.md"]})
    handbook.run("loop").expect(1, "renamed to storage/disks.md", "relabel")
    assert handbook.results()["disk"]["causeCode"] == "not-in-corpus"


def test_a_document_moved_to_another_scope(cause_after):
    cause = cause_after(
        DISK | {"kbScope": "ops"}, {"ops/disk.md": "---\nkbScope: old\n---\n" + HANDBOOK["ops/disk.md"]}
    )
    assert cause == 'out-of-scope: ops/disk.md is outside the scope that was searched: its scope is "old"'


def test_missed_by_both_legs(cause_after):
    rivals = {f"ops/r{n}.md": f"Storage capacity on server {n} is exhausted." for n in range(8)}
    cause = cause_after(DISK, rivals | {"ops/disk.md": "# Pizza\n\n" + "Bake with basil. " * 9})
    assert cause.startswith("missed: no search has ops/disk.md near the top (search by meaning ranks it 1")


def test_lost_in_fusion(cause_after):
    entry = case("money", ["billing/refund.md"], query="reimbursement of payments", maxRank=1)
    cause = cause_after(entry, {f"ops/n{n}.md": f"The {topic} needs no payments." for n, topic in enumerate(NOISE)})
    assert cause == (
        "lost-in-fusion: for billing/refund.md, search by meaning ranks it 1st, keyword search misses it; "
        "together, 8th, overtaken by ops/n0.md, ops/n3.md, ops/n2.md and 4 more"
    )


def test_overtaken(cause_after, handbook):
    cause = cause_after(DISK, {"ops/faq.md": "# Disk out of space\n\nThe disk is out of space."})
    assert cause == (
        "below-window: ops/disk.md is 2nd (search by meaning ranks it 2nd, keyword search ranks it 2nd), "
        "just outside the top 1, overtaken by ops/faq.md"
    )
    lines = [line.split() for line in handbook.run("why", "disk").out.splitlines()]
    assert ["1", "*", "ops/disk.md", "ops/faq.md", "new"] in lines
    assert ["ops/disk.md", *["1", "->", "2"] * 3] in lines


def test_the_wrong_passage(cause_after):
    entry = DISK | {"query": "writes fail, no free space", "expectedKeywords": ["delete old logs"]}
    assert cause_after(entry, {}, "--set=retrieval.top-k=1") == (
        'wrong-passage: right page, wrong passage: "delete old logs" is in ops/disk.md#mitigation, '
        "which did not come back"
    )


def test_a_keyword_split_by_smaller_chunks(cause_after):
    cause = cause_after(TLS | {"expectedKeywords": ["expires. Error"]}, {}, "--set=corpus.chunk-tokens=16")
    assert cause == 'keyword-split: "expires. Error" is split between two passages: ops/tls.md#, ops/tls.md#:2'


@pytest.mark.parametrize(("labels", "where"), [(["ops/tls.md"], "ops/tls.md"), ([], "any page in scope")])
def test_a_keyword_edited_away(cause_after, labels, where):
    cause = cause_after(TLS | {"expectedDocs": labels}, {"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Swap")})
    assert cause == f'keyword-gone: "renew the TLS" is no longer in {where}'


@pytest.mark.parametrize("mode", ["hybrid", "dense"])
def test_under_the_floor(cause_after, mode):
    cause = cause_after(DISK, {}, "--set=retrieval.min-similarity=0.95", f"--search-mode={mode}")
    assert cause.startswith("under-floor: ops/disk.md is under the similarity floor (search by meaning ranks it 1st")


def test_crowded_out_of_top_k(cause_after):
    faq = {"ops/faq.md": "## Disk\nThe disk is out of space.\n" * 10}
    cause = cause_after(DISK | {"maxRank": 3}, faq, "--set=retrieval.blocks-per-doc=off")
    assert cause.startswith("cut-by-top-k: ops/disk.md would be 2nd")


def test_with_no_trace_nothing_is_guessed(project):
    project.cases(case("far", maxRank=1), case("gone")).fixture("far", "x", "a")
    project.fixture("gone", "x", trace={"docs": "someone else's"})
    project.run("why", "far").expect(0, "a is 2nd, just outside the top 1, behind x", "no trace", "lookup.stages")
    project.run("why", "gone").expect(0, "a did not come back", "no trace")
    project.run("why", "gne").expect(2, "Did you mean `gone`?")
