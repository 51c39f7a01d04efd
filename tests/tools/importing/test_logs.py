"""Logs of results, as fixtures."""

import pytest

from support import blocks, case


@pytest.fixture
def log(project, bring):
    project.cases(case("a", ["d"], query="q", maxRank=1))
    return lambda *lines: bring("log.jsonl", [{"query": "q", **line} for line in lines])


@pytest.mark.parametrize(
    "line",
    [
        {"results": [{"id": "d", "rank": 10, "score": 0.9}, {"id": "x", "rank": 9, "score": 0.1}]},
        {"results": [{"id": "d", "rank": "10"}, {"id": "x", "rank": "9"}]},
        {"hits": {"hits": [{"_id": "d", "_rank": 1}, {"_id": "x", "_rank": 0}]}},
        {"lookupResult": {"blocks": [{"docId": doc, "content": "", "rank": at} for doc, at in (("d", 2), ("x", 1))]}},
    ],
)
def test_a_log_keeps_to_its_ranks(project, log, line):
    log(line).expect(0, "in the order of their `rank` (1): line 1")
    assert project.docs("a") == ["x", "d"]
    project.run("eval").expect(1)


def test_ranks_on_some_hits_only(log):
    log({"results": [{"id": "d", "rank": 2}, {"id": "x"}]}).expect(2, "line 1", "Give each one, or none")


@pytest.mark.parametrize(
    ("hit", "phrase"),
    [
        (lambda doc: {"id": doc, "source": "wiki"}, "which the labels use (1): id, and not source"),
        (lambda doc: {"id": f"{doc}-0", "source": doc}, "which the labels use (1): source, and not id"),
        (lambda doc: {"id": f"{doc}-0", "metadata": {"source": doc}}, "(1): metadata.source, and not id"),
        (lambda doc: {"_id": doc, "_source": {"url": f"/{doc}"}}, "(1): _id, and not _source.url"),
    ],
)
def test_the_document_is_the_field_that_the_labels_use(project, log, hit, phrase):
    log({"results": [hit("d"), hit("x")]}).expect(0, phrase)
    assert project.docs("a") == ["d", "x"]


def test_with_no_label_among_the_hits_the_guess_is_named(project, log):
    log({"results": [{"id": doc, "source": "wiki"} for doc in "xy"]}).expect(0, "no label is among its values (1): id")
    assert project.docs("a") == ["x", "y"]


def test_the_text_of_a_search_engines_hit(project, log):
    log({"hits": [{"_id": "d", "_source": {"text": "Expand it."}}]}).expect(0)
    assert project.blocks("a")[0]["content"] == "Expand it."


@pytest.mark.parametrize(
    "line",
    [
        {"results": [], "error": "timed out"},
        {"results": None, "error": {"code": 504, "message": "timed out"}},
        {"lookupResult": {"found": False, "blocks": [], "error": "timed out"}},
        {"error": "timed out"},
    ],
)
def test_a_line_that_reports_an_error_is_no_result(project, log, line):
    log({"results": ["d"]}).expect(0)
    before = project.stored()
    log({"results": ["x"]}, line).expect(2, "line 2", "| timed out\n", 'lookup.error = ""')
    assert project.stored() == before
    log(line, {"results": ["d"]}).expect(0, "the last one counts")


@pytest.mark.parametrize("status", ["ERROR", "timed_out", 504])
def test_a_line_whose_status_is_a_failure_is_no_result(log, status):
    log({"results": [], "status": status}).expect(2, "line 1", str(status))
    log({"results": [], "status": 200}).expect(0)


def test_errors_that_are_let_through(project, log):
    log({"results": ["d"], "error": "one shard was slow"}).expect(0)
    log({"results": [], "error": None}).expect(0)
    nothing = blocks() | {"error": "no match"}
    project.fixture("a", query="q", lookupResult=nothing)
    log({"lookupResult": nothing}).expect(0)
    project.settings('[lookup]\nerror = ""\n')
    log({"results": [], "error": "timed out"}).expect(0)
    assert project.docs("a") == []


def test_a_log_of_nothing_but_errors_is_not_taken_for_queries(log):
    log({"error": "timed out"}).expect(2, "timed out")
