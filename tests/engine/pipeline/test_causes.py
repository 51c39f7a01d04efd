"""Makes each fault for real, then checks the cause that eval, diff and why name."""

import shutil
from pathlib import Path

import pytest

from support import HANDBOOK, HANDBOOK_CASES, case, commit, git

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
        assert loop.out.count(f"cause: {row['cause']}") == 2
        handbook.run("why", entry["caseId"]).expect(0, row["cause"], "passed in the baseline")
        return f"{row['causeCode']}: {row['cause']}"

    return run


def test_a_renamed_file(cause_after):
    cause = cause_after(DISK, {"storage/disks.md": HANDBOOK["ops/disk.md"]}, removed="ops/disk.md")
    assert cause == (
        "not-in-corpus: ops/disk.md is not in the corpus: it was renamed to storage/disks.md. "
        "`ragsnap relabel` moves the label"
    )


def test_a_file_that_was_renamed_and_edited_is_found_by_its_text_and_not_by_its_name(cause_after, handbook):
    git(handbook.root, "init", "-q")
    commit(handbook.root)
    cause = cause_after(DISK, {"storage/disks.md": HANDBOOK["ops/disk.md"] + "Then rest."}, removed="ops/disk.md")
    assert cause == "not-in-corpus: ops/disk.md is not in the corpus"
    handbook.run("diff").expect(1, "relabel")
    handbook.run("relabel").expect(0, "ops/disk.md=storage/disks.md")
    shutil.rmtree(".git")
    handbook.run("relabel").expect(0, "ops/disk.md", "neither git", "--map")


def test_a_document_moved_to_another_scope(cause_after):
    cause = cause_after(
        DISK | {"kbScope": "ops"}, {"ops/disk.md": "---\nkbScope: old\n---\n" + HANDBOOK["ops/disk.md"]}
    )
    assert cause == 'out-of-scope: ops/disk.md is outside the scope that was searched: its scope is "old"'


def test_missed_by_both_legs(cause_after):
    rivals = {f"ops/r{n}.md": f"Storage capacity on server {n} is exhausted." for n in range(8)}
    cause = cause_after(DISK, rivals | {"ops/disk.md": "# Pizza\n\nBake with basil."})
    assert cause.startswith("missed: ops/disk.md was missed by both legs (dense 1")


def test_lost_in_fusion(cause_after):
    entry = case("money", ["billing/refund.md"], query="reimbursement of payments", maxRank=1)
    cause = cause_after(entry, {f"ops/n{n}.md": f"The {topic} needs no payments." for n, topic in enumerate(NOISE)})
    assert cause == (
        "lost-in-fusion: billing/refund.md was found by the dense leg (dense 1, BM25 not in 30 blocks) "
        "and lost in fusion, where it ranks 8, overtaken by ops/n0.md, ops/n3.md, ops/n2.md and 4 more"
    )


def test_overtaken(cause_after, handbook):
    cause = cause_after(DISK, {"ops/faq.md": "# Disk out of space\n\nThe disk is out of space."})
    assert (
        cause
        == "below-window: ops/disk.md ranks 2 (dense 2, BM25 2), just below the window of 1, overtaken by ops/faq.md"
    )
    lines = [line.split() for line in handbook.run("why", "disk").out.splitlines()]
    assert ["1", "*", "ops/disk.md", "ops/faq.md", "new"] in lines
    assert ["ops/disk.md", *["1", "->", "2"] * 3] in lines


def test_the_wrong_passage(cause_after):
    entry = DISK | {"query": "writes fail, no free space", "expectedKeywords": ["delete old logs"]}
    assert cause_after(entry, {}, "--set=retrieval.top-k=1") == (
        'wrong-passage: right document, wrong passage: "delete old logs" is in ops/disk.md#mitigation, '
        "which was not retrieved"
    )


def test_a_keyword_split_by_smaller_chunks(cause_after):
    cause = cause_after(TLS | {"expectedKeywords": ["expires. Error"]}, {}, "--set=corpus.chunk-tokens=16")
    assert cause == 'keyword-split: "expires. Error" is split between chunks: ops/tls.md#, ops/tls.md#:2'


@pytest.mark.parametrize(("labels", "where"), [(["ops/tls.md"], "ops/tls.md"), ([], "any document in scope")])
def test_a_keyword_edited_away(cause_after, labels, where):
    cause = cause_after(TLS | {"expectedDocs": labels}, {"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Swap")})
    assert cause == f'keyword-gone: "renew the TLS" is no longer in {where}'


@pytest.mark.parametrize("mode", ["hybrid", "dense"])
def test_under_the_floor(cause_after, mode):
    cause = cause_after(DISK, {}, "--set=retrieval.min-similarity=0.95", f"--search-mode={mode}")
    assert cause.startswith("under-floor: ops/disk.md is under the similarity floor (dense 1")


def test_crowded_out_of_top_k(cause_after):
    faq = {"ops/faq.md": "## Disk\nThe disk is out of space.\n" * 10}
    cause = cause_after(DISK | {"maxRank": 3}, faq, "--set=retrieval.blocks-per-doc=off")
    assert cause.startswith("cut-by-top-k: ops/disk.md ranks 2")


def test_with_no_trace_nothing_is_guessed(project):
    project.cases(case("far", maxRank=1), case("gone")).fixture("far", "x", "a")
    project.fixture("gone", "x", trace={"docs": "someone else's"})
    project.run("why", "far").expect(0, "a ranks 2, just below the window of 1, behind x", "has no trace")
    project.run("why", "gone").expect(0, "a is not the one recorded document; no trace says why")
    project.run("why", "gne").expect(2, "Did you mean `gone`?")
