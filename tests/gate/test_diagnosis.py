"""From a trace and a corpus to a cause, with no model."""

import pytest

from support import blocks, case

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


def says(project, code, *values):
    cause = cause_of(project)
    assert cause.startswith(f"{code}: ") and all(value in cause for value in values), cause


def absent(**traced):
    return {"depth": 50, "docs": {"a": traced}}


@pytest.mark.parametrize(
    ("hits", "trace", "cause"),
    [
        ("xyza", built_in(4, 5, 4), ["below-window", "4th", "5th", "top 3", "x, y, z"]),
        (ELSEWHERE, built_in(1, 16, 12), ["lost-in-fusion", "meaning ranks it 1st", "search ranks it 16th", "12th"]),
        (ELSEWHERE, built_in(None, 2, 6), ["lost-in-fusion", "meaning misses it", "2nd", "6th"]),
        (ELSEWHERE, built_in(30, None, 40), ["missed", "30th", "keyword search misses it"]),
        ("xxxyy", built_in(3, 3, 3), ["cut-by-top-k", "3rd", "5 passages", "2 pages"]),
        ("", built_in(1, 1, None, underFloor=True), ["under-floor", "1st"]),
        (ELSEWHERE, built_in(1, 1, 1, rerank=9), ["lost-in-rerank", "reranker", "9th"]),
        (ELSEWHERE, built_in(1, 30, 20, rerank=20), ["lost-in-fusion", "1st", "30th", "20th"]),
        (ELSEWHERE, own(["vector"], vector=2, acl=None, llm=None), ["lost-in-acl", "vector", "2nd", "acl"]),
        (ELSEWHERE, own(["vector"], vector=None, llm=None), ["missed", "vector"]),
        ("x", absent(inCollection=False, nearest="b"), ["not-in-corpus", "nearest id is b"]),
        ("x", absent(inCollection=False, passedOver="it needs a password"), ["passed-over", "it needs a password"]),
        ("x", absent(inCollection=True, inScope=False, scope="old"), ["out-of-scope", '"old"']),
        ("x", "someone else's", ["no-trace", "lookup.stages"]),
    ],
)
def test_a_missing_document(project, hits, trace, cause):
    project.cases(case("q", maxRank=3)).fixture("q", *hits, trace=trace)
    says(project, *cause)


@pytest.mark.parametrize(
    ("block", "traced", "cause"),
    [
        ("other", {"state": "split", "chunks": ["a.md#", "a.md#:2"]}, ["keyword-split", "a.md#, a.md#:2"]),
        ("other", {"state": "whole", "chunks": ["a.md#end"]}, ["wrong-passage", "right page", "a.md#end"]),
        ("Don’t **push** it.", {"state": "absent", "chunks": []}, ["keyword-differs", '"Don’t **push** it"']),
        ("Pull it.", {"state": "absent", "chunks": []}, ["keyword-gone", "is not in a.md"]),
        ("Pull it.", None, ["no-trace", "in no passage"]),
    ],
)
def test_a_missing_keyword(project, block, traced, cause):
    trace = {"trace": {"depth": 50, "docs": {}, "keywords": {"don't push it": traced}}} if traced else {}
    project.cases(case("q", ["a.md"], expectedKeywords=["don't push it"])).fixture("q", ("a.md", block), **trace)
    says(project, *cause, "don't push it")


@pytest.mark.parametrize(("page", "code"), [("Pull it.", "keyword-gone"), ("Pull it. Don't push it.", "wrong-passage")])
def test_the_sketch_says_whether_a_page_has_the_keyword_for_any_source(project, serve, page, code):
    project.settings(f'[lookup]\nsource = "http"\nurl = "{serve(lambda ask: blocks(("a.md", "Pull it."))).url}"\n')
    project.corpus({"a.md": page}).cases(case("q", ["a.md"], expectedKeywords=["don't push it"]))
    project.run("snapshot").expect(0)
    says(project, code, "don't push it", "a.md")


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
