"""From a trace and a corpus to a cause, with no model."""

import pytest

from support import case

ELSEWHERE = list("vwxyz")


def built_in(dense, bm25, fused, **more):
    ranks = {"inCollection": True, "inScope": True, "dense": dense, "bm25": bm25, "fused": fused}
    return {"depth": 50, "docs": {"a": ranks | more}}


def own(legs, **ranks):
    return {"depth": 50, "legs": legs, "docs": {"a": {"ranks": ranks}}}


def cause_of(project):
    project.run("eval").expect(1)
    row = project.results()["q"]
    return f"{row['causeCode']}: {row['cause']}"


@pytest.mark.parametrize(
    ("hits", "trace", "cause"),
    [
        (
            "xyza",
            built_in(4, 5, 4),
            "below-window: a ranks 4 (dense 4, BM25 5), just below the window of 3, behind x, y, z",
        ),
        (
            ELSEWHERE,
            built_in(1, 16, 12),
            "lost-in-fusion: a was found by the dense leg (dense 1, BM25 16) and lost in fusion, where it ranks 12",
        ),
        (
            ELSEWHERE,
            built_in(None, 2, 6),
            "lost-in-fusion: a was found by the BM25 leg (dense not in 50 blocks, BM25 2) and lost in fusion, "
            "where it ranks 6",
        ),
        (
            ELSEWHERE,
            built_in(30, None, 40),
            "missed: a was missed by both legs (dense 30, BM25 not in 50 blocks)",
        ),
        (
            "xxxyy",
            built_in(3, 3, 3),
            "cut-by-top-k: a ranks 3 (dense 3, BM25 3) among documents, but top-k counts blocks, and the 5 recorded "
            "blocks hold only 2 documents",
        ),
        (
            "",
            built_in(1, 1, None, underFloor=True),
            "under-floor: a is under the similarity floor (dense 1, BM25 1)",
        ),
        (
            ELSEWHERE,
            built_in(1, 1, 1, rerank=9),
            "lost-in-rerank: a was lost in the rerank stage (dense 1, BM25 1, fused 1, rerank 9)",
        ),
        (
            ELSEWHERE,
            built_in(1, 30, 20, rerank=20),
            "lost-in-fusion: a was found by the dense leg (dense 1, BM25 30) and lost in fusion, where it ranks 20",
        ),
        (
            ELSEWHERE,
            own(["vector"], vector=2, acl=None, llm=None),
            "lost-in-acl: a was lost in the acl stage (vector 2, acl not returned)",
        ),
        (
            ELSEWHERE,
            own(["vector"], vector=None, llm=None),
            "missed: a was missed by the vector stage (vector not returned)",
        ),
        (
            "x",
            {"depth": 50, "docs": {"a": {"inCollection": False, "nearest": "b"}}},
            "not-in-corpus: a is not in the corpus; the nearest id is b",
        ),
        (
            "x",
            {"depth": 50, "docs": {"a": {"inCollection": False, "passedOver": "it needs a password"}}},
            "passed-over: a was passed over: it needs a password",
        ),
        (
            "x",
            {"depth": 50, "docs": {"a": {"inCollection": True, "inScope": False, "scope": "old"}}},
            'out-of-scope: a is outside the scope that was searched: its scope is "old"',
        ),
        ("x", "someone else's", "no-trace: a is not the one recorded document; no trace says why"),
    ],
)
def test_a_missing_document(project, hits, trace, cause):
    project.cases(case("q", maxRank=3)).fixture("q", *hits, trace=trace)
    assert cause_of(project) == cause


@pytest.mark.parametrize(
    ("corpus", "block", "traced", "cause"),
    [
        (
            {},
            "other",
            {"state": "split", "chunks": ["a.md#", "a.md#:2"]},
            'keyword-split: "don\'t push it" is split between chunks: a.md#, a.md#:2',
        ),
        (
            {},
            "other",
            {"state": "whole", "chunks": ["a.md#end"]},
            'wrong-passage: right document, wrong passage: "don\'t push it" is in a.md#end, which was not retrieved',
        ),
        (
            {},
            "Don’t **push** it.",
            {"state": "absent", "chunks": []},
            'keyword-differs: "don\'t push it" differs from the text in markup or punctuation: '
            'the text has "Don’t **push** it"',
        ),
        ({"a.md": "Pull it."}, "Pull it.", None, 'keyword-gone: "don\'t push it" is not in a.md'),
        (
            {"a.md": "Pull it.", "b.md": "Don't push it."},
            "Pull it.",
            None,
            'keyword-gone: "don\'t push it" is no longer in a.md, and now stands in b.md',
        ),
        (
            {"a.md": "Pull it. Don't push it."},
            "Pull it.",
            None,
            'wrong-passage: right document, wrong passage: "don\'t push it" is in a.md, but whole in none of its '
            "recorded blocks",
        ),
        ({}, "Pull it.", None, 'no-trace: "don\'t push it" is in no recorded block; no trace says why'),
    ],
)
def test_a_missing_keyword(project, corpus, block, traced, cause):
    trace = {"trace": {"depth": 50, "docs": {}, "keywords": {"don't push it": traced}}} if traced else {}
    project.corpus(corpus).cases(case("q", ["a.md"], expectedKeywords=["don't push it"]))
    project.fixture("q", ("a.md", block), **trace)
    assert cause_of(project) == cause


@pytest.mark.parametrize(
    ("settings", "rest"),
    [
        ("", ", and no similarity floor (retrieval.min-similarity) held it back"),
        (
            "retrieval.min-similarity = 0.2",
            ", and the similarity floor (retrieval.min-similarity = 0.2) is too low to hold it back",
        ),
        ('lookup.source = "http"', ""),
    ],
)
def test_an_off_topic_case(project, settings, rest):
    project.cases(case("q", None, expectFound=False)).fixture("q", "x")
    project.settings(settings)
    assert cause_of(project) == f"not-empty: x came first{rest}"


def test_the_corpus_names_a_likely_id_for_any_source(project):
    project.corpus({"ops/disk-space.md": "a", "b.md": "b"}).settings('lookup.source = "python"')
    project.cases(case("q", ["ops/disk-full.md"])).fixture("q", "ops/disk-space.md", "b.md")
    assert cause_of(project).endswith("is not in the corpus; the nearest id is ops/disk-space.md")
    project.fixture("q", "record-17")
    assert cause_of(project).startswith("no-trace")
