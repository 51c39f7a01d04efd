"""Labels and quoted passages, fitted to the corpus."""

import csv
import io

import pytest

from support import case

CORPUS = ["refunds.md", "index.md", "ops/index.md", "ops/Disk full.md", "ops/tls.md", "web/tls.md", "ops/café.pdf"]


@pytest.fixture
def docs(project):
    for name in CORPUS:
        project.write(f"docs/{name}", "Some text.")
    project.write("docs/leave.md", "---\ndocId: HR-7\n---\nTwenty days.")
    project.write("docs/prices.zip", "")
    return project.root / "docs"


def test_labels_written_as_paths(bring, by_query, docs):
    meant = {
        "refunds": "refunds.md",
        "./docs/refunds.md": "refunds.md",
        "C:\\work\\app\\..\\docs\\ops\\tls.md": "ops/tls.md",
        "/srv/kb/ops/tls.md": "ops/tls.md",
        "docs/index.md": "index.md",
        "disk FULL": "ops/Disk full.md",
        "https://kb.example.com/ops/Disk%20full/#symptoms": "ops/Disk full.md",
        "cafe\u0301": "ops/café.pdf",
        "leave.md": "HR-7",
        "refunds.md#2": "refunds.md",
        "refunds.md:12": "refunds.md",
        "refunds_chunk_3": "refunds.md",
        "café.pdf (p. 3)": "ops/café.pdf",
        "café.pdf_chunk_20": "ops/café.pdf",
        "`refunds.md`": "refunds.md",
        "[Refunds](../docs/refunds.md)": "refunds.md",
    }
    rows = [{"question": f"q{at}", "sources": [label]} for at, label in enumerate(meant)]
    run = bring("a.jsonl", rows, "--corpus", docs).expect(0, "resolved to a document's id (16): refunds -> refunds.md")
    assert list(by_query().values()) == [[doc] for doc in meant.values()]
    assert not run.err
    bring("a.jsonl", rows).expect(0, "16 unchanged")


@pytest.mark.parametrize(
    ("label", "phrase"),
    [
        ("tls", "fit several documents, and so name none (1): tls (ops/tls.md, web/tls.md)"),
        ("refund.md", "not in the corpus (1): refund.md (nearest: refunds.md)"),
        ("web/index.md", "not in the corpus (1): web/index.md"),
        ("refunds.md.bak", "not in the corpus (1): refunds.md.bak"),
        ("refunds.md and index.md", "not in the corpus (1): refunds.md and index.md"),
        ("prices.zip", "leaves the file out"),
    ],
)
def test_a_label_that_fits_no_single_document_is_named(bring, by_query, docs, label, phrase):
    bring("a.csv", f"question,source\nq,{label}\nr,index.md\n", "--corpus", docs).expect(0, phrase, "find 1 label")
    assert by_query() == {"q": [label], "r": ["index.md"]}


def test_a_document_is_as_relevant_as_its_best_chunk(bring, by_query, docs):
    sheet = "query,doc,grade\nq,refunds.md#0,0\nq,refunds.md#1,2\nq,refunds.md#2,1\n"
    bring("a.csv", sheet, "--corpus", docs).expect(0, "the higher was taken")
    assert by_query() == {"q": {"refunds.md": 2}}


def test_labels_are_fitted_once_there_is_a_corpus(project, bring, by_query):
    sheet = "question,source\nq,refunds\n"
    bring("a.csv", sheet).expect(0, "not checked, since there is no corpus")
    project.corpus({"refunds.md": "Five days."})
    bring("a.csv", sheet, "--keep-labels").expect(0, "1 unchanged", "nearest: refunds.md")
    bring("a.csv", sheet).expect(0, "1 changed")
    assert by_query() == {"q": ["refunds.md"]}


def test_the_ids_of_a_teams_own_source_are_not_rewritten(project, bring, by_query):
    project.corpus({"refunds.md": "Five days."}).cases(case("mine"))
    project.settings('[lookup]\nsource = "python"\nfunction = "retrieval:search"\n')
    bring("a.csv", "question,source\nq,refunds\n").expect(0, "nearest: refunds.md")
    assert by_query()["q"] == ["refunds"]


REFUNDS = """---
title: Refunds
---
# Refunds

A refund takes **five** working days; it’s paid to the [card](cards.md) that was charged.
<!-- Ask finance before changing this. -->

## Fees

| Plan | Fee |
| --- | --- |
| Basic | 2 euros |

## By hand

1. Open the `billing` console.
2. Run:

```sh
refund --order 7
```
"""
PASSAGES = [
    "<1-hop>\n\nA refund takes **five** working days;",
    "A refund takes five working days; it's paid to the card that was charged.",
    "...paid to the [card](cards.md) that was charged. <!-- Ask finance before changing this. --> ## Fees | Plan |...",
    "Refunds A refund takes five working days; it’s paid to the card that was charged. Fees Plan Fee Basic 2 euros",
    "A refund takes **five** working days [...] Open the `billing` console.",
    REFUNDS[REFUNDS.index("## Fees") :],
    " ".join(REFUNDS[REFUNDS.index("## Fees") :].split()),
    " ".join(REFUNDS.split()),
    REFUNDS,
]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_quoted_passage_matches_the_blocks_that_hold_it(project, bring, by_query, model, form):
    project.corpus({"refunds.md": REFUNDS})
    queries = [f"refund {number}" for number in range(len(PASSAGES))]
    if form == "csv":
        text = io.StringIO()
        csv.writer(text).writerows([("question", "gold_passage"), *zip(queries, PASSAGES, strict=True)])
        run = bring("a.csv", text.getvalue())
    else:
        records = [{"user_input": q, "reference_contexts": [p]} for q, p in zip(queries, PASSAGES, strict=True)]
        run = bring("a.jsonl", records)
    assert "not in the corpus" not in run.expect(0).out
    project.run("loop").expect(0, "9 of 9")
    # They still ask for the text.
    project.corpus({"refunds.md": REFUNDS.replace("five", "ten").replace("charged", "used").replace("2 e", "3 e")})
    project.run("loop").expect(1, "0 of 9")


def test_a_passage_is_sought_in_its_own_document(project, bring, by_query):
    project.corpus({"a.md": "It takes *five* working days.", "b.md": "It takes **five** working days.", "c.md": "No."})
    sheet = "question,source,gold_quote\n" + "".join(f"{doc},{doc},takes five working days\n" for doc in "bc")
    bring("a.csv", sheet).expect(0, "not in their case's documents (1): row 3")
    assert by_query("expectedKeywords") == {"b": ["takes **five** working days"], "c": ["takes five working days"]}


def test_a_passage_that_is_nowhere_is_named(project, bring, by_query):
    project.corpus({"refunds.md": REFUNDS})
    bring("a.csv", "question,keywords\nq,six working days\n").expect(0, 'not in the corpus (1): row 2 "six working')
    assert by_query("expectedKeywords") == {"q": ["six working days"]}
