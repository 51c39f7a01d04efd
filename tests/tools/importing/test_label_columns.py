"""Which column has the labels, and which cells have none."""

import csv
import io
import json
import os

import pytest

Q = "how is a boat hired"
BOATS, BIKES = ["boats.md"], ["bikes.md"]
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "hello"},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": [{"type": "text", "text": Q}]},
]


@pytest.fixture(autouse=True)
def corpus(project):
    project.corpus({"boats.md": "A boat is hired by the hour.", "bikes.md": "By the day.", "a.md": "A", "na.md": "NA"})


def as_csv(record, spell=json.dumps):
    text = io.StringIO()
    csv.writer(text).writerows([record, [each if isinstance(each, str) else spell(each) for each in record.values()]])
    return text.getvalue()


@pytest.fixture(params=["jsonl", "csv", "csv from pandas"])
def bring_record(request, bring):
    def run(record, *flags):
        if request.param == "jsonl":
            return bring("a.jsonl", [record], *flags)
        return bring("a.csv", as_csv(record, json.dumps if request.param == "csv" else repr), *flags)

    return run


@pytest.mark.parametrize(
    "record",
    [
        {"question": Q, "filters": {"source": "bikes.md"}, "ground_truth": BOATS},
        {"question": Q, "source": "harbour", "ground_truth": "boats"},
        {"question": Q, "source": "bikes.md", "gold": BOATS, "retrieved_docs": BIKES},
        {"question": Q, "doc_id": "17", "source_file": "boats.md"},
        {"question": Q, "# docs": "1", "counts": {"source_docs": 1}, "ground_truth": "boats.md"},
        {"question": Q, "expected_context": BOATS},
        {"question": Q, "# docs": "1", "docs": "boats.md"},
        {"Timestamp": "2031-03-04", "Question": Q, "Document": "boats.md"},
        {"request": {"input.value": json.dumps({"query": Q}).replace(" ", "\u00a0")}, "expected": BOATS},
        {"question": Q, "Doc No": "boats", "rank": "1"},
        {"id": "1", "inputs": {"question": Q, "source": "bikes.md"}, "outputs": {"answer": "So.", "sources": BOATS}},
        {"input_question": Q, "output_doc_ids": BOATS, "metadata_source": "manual", "created_at": "2026-01-31"},
        {"inputs.question": Q, "outputs.doc_ids": BIKES, "reference.doc_ids": BOATS},
        {"inputs": {"question": Q}, "outputs": {"doc_ids": BIKES}, "reference_outputs": {"doc_ids": BOATS}},
        {"input": Q, "expectedOutput": BOATS, "sourceTraceId": "t1", "metadata": {"source": "web"}},
        {"input": CHAT, "expected_output": {"doc_ids": BOATS}},
        {"inputs": {"messages": [{"type": "human", "data": {"content": Q}}]}, "outputs": {"output": BOATS}},
        {
            "inputs": {"query": Q},
            "expectations": {"expected_response": "So.", "expected_retrieved_context": [{"doc_uri": "boats.md"}]},
            "source": {"source_type": "HUMAN"},
        },
        {
            "request": {"messages": CHAT},
            "retrieved_context": [{"doc_uri": "bikes.md"}],
            "expected_retrieved_context": [{"doc_uri": "s3://kb/boats.md", "content": "A boat"}],
        },
    ],
    ids=range(19),
)
def test_the_labels_are_found(bring_record, by_query, record):
    bring_record(record).expect(0)
    assert by_query() == {Q: BOATS}


@pytest.mark.parametrize(
    "record",
    [
        {"question": Q, "filter": {"source": "boats.md"}},
        {"question": Q, "where": {"doc_id": "boats.md"}, "filter_file": "boats.md"},
        {"question": Q, "target_doc_type": ".pdf"},
        {"question": Q, "# source docs": "2", "counts": {"source_docs": 2}},
        {"question": Q, "source": "web", "timestamp": "2031-03-04"},
        {"input": {"query": Q}, "output": {"sources": BOATS}, "timestamp": "2026-01-31"},
        {"attributes.input.value": Q, "attributes.retrieval.documents": [{"document.id": "boats.md"}]},
    ],
    ids=range(7),
)
def test_filters_and_results_are_no_labels(bring_record, by_query, record):
    bring_record(record).expect(0)
    assert by_query("unlabelled") == {Q: True}


@pytest.mark.parametrize(
    ("record", "column", "docs"),
    [
        ({"question": Q, "source": "harbour"}, "source", ["harbour"]),
        ({"question": Q, "expected_docs": ["c-17", "c-18", "a.md"]}, "expected_docs", ["c-17", "c-18", "a.md"]),
        ({"question": Q, "Quelle": "boats.md", "top_hit": "bikes.md"}, "Quelle", BOATS),
        ({"question": Q, "ground_truth": "By the hour [boats.md]", "Quelle": "boats.md"}, "Quelle", BOATS),
        ({"question": Q, "timestamp": "2031-03-04", "sources": BOATS}, "sources", BOATS),
        ({"input": Q, "expected_output": ["c-17"]}, "expected_output", ["c-17"]),
        ({"inputs": {"question": Q, "file": "boats.md"}}, "inputs.file", BOATS),
        ({"question": Q, "gold": "bikes.md", "citation": "boats.md"}, "citation", BOATS),
        ({"question": Q, "expected_docs": ["c-17"], "source": "boats.md"}, "source", BOATS),
        ({"input": Q, "expected_output": {"a": BOATS, "b": BIKES}}, "expected_output.a", BOATS),
    ],
)
def test_where_it_is_unsure_it_asks(project, bring_record, by_query, record, column, docs):
    bring_record(record).expect(2, column, "--docs-column")
    assert not project.stored("cases/*.json", "*.toml")
    bring_record(record, f"--docs-column={column}").expect(0)
    assert by_query() == {Q: docs}


def test_with_no_corpus_to_ask_a_vague_column_does_not_win(project, bring):
    project.settings('[corpus]\npath = "elsewhere"\n')
    bring("a.csv", "question,source,ground_truth\nq,harbour,KB-7\n").expect(2, "ground_truth", "--docs-column")
    bring("a.csv", "question,source,ground_truth\nq,harbour,boats.md\n").expect(0)
    assert [case["expectedDocs"] for case in project.golden().values()] == [BOATS]


def test_keys_inside_cells_may_be_named(bring_record, by_query):
    bring_record({"in": {"frage": Q}, "out": {"ids": BOATS}}, "--query-column=in.frage", "--docs-column=out.ids")
    assert by_query() == {Q: BOATS}


def test_json_text_in_a_cell_loses_its_quotes(bring, by_query):
    bring("a.csv", "Export of today\n" + as_csv({"input": json.dumps(Q), "expected_output": '"boats.md"'})).expect(0)
    assert by_query() == {Q: BOATS}


def test_records_may_differ_in_their_keys(bring, by_query):
    bring("a.jsonl", [{"q": "one", "doc": "boats.md"}, {"q": "two", "expected_docs": BIKES}]).expect(0)
    assert by_query() == {"one": BOATS, "two": BIKES}


@pytest.mark.parametrize(
    ("name", "is_taken"),
    [
        *((name, True) for name in ("answer_keywords", "required_keywords", "must_include", "mustMention")),
        *((name, True) for name in ("Key phrases", "expected_terms", "expected_output.keywords", "answer_contains")),
        *((name, False) for name in ("must_not_include", "forbidden_keywords", "query_keywords", "filter.keywords")),
    ],
)
def test_names_of_the_keywords(bring, by_query, name, is_taken):
    bring("a.jsonl", [{"question": Q, "expected_docs": BOATS, name: ["by the hour"]}]).expect(0)
    assert by_query("expectedKeywords") == {Q: ["by the hour"] if is_taken else None}


@pytest.mark.parametrize("cell", ["None", "N/A", "null", "—", "(none)", "#N/A", "nan", "N/A (off-topic, say)", ["n/a"]])
def test_a_placeholder_is_a_blank(bring, by_query, cell):
    blanks = dict.fromkeys(("keywords", "scope", "maxRank"), "N/A")
    records = [{"q": Q, "docs": "boats.md; None", **blanks}, {"q": "moon", "docs": cell}, {"q": "us", "docs": "NA"}]
    bring("a.jsonl", [*records, {"q": "race", "docs": cell, "answerable": False}]).expect(0, "moon")
    assert by_query() == {Q: BOATS, "us": ["na.md"], "race": None}
    assert by_query("expectFound")["race"] is False
    assert not any(by_query(key)[Q] for key in ("expectedKeywords", "kbScope", "maxRank"))


@pytest.mark.parametrize(
    ("written", "code", "value"),
    [("3E+00", 0, 3), ('"1e1"', 0, 10), ("3.0", 0, 3), ("NaN", 0, None), ("Infinity", 2, None), ("2.5", 2, None)],
)
def test_max_rank_as_programs_write_it(bring, by_query, written, code, value):
    run = bring("a.jsonl", f'{{"q": "q", "doc": "boats.md", "maxRank": {written}}}\n').expect(code)
    assert value or "maxRank" in run.text
    assert code or by_query("maxRank") == {"q": value}


@pytest.mark.parametrize("failing", ["ragsnap.toml", "golden.json", "imported.json"])
def test_a_second_attempt_finishes_an_import_that_filled_the_disk(project, bring, by_query, monkeypatch, failing):
    def replace(temporary, path, real=os.replace):
        if path.name == failing:
            raise OSError(28, "No space left on device")
        real(temporary, path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        bring("a.txt", f"{Q}\nprivate\n").expect(2, failing)
    bring("a.txt", f"{Q}\nprivate\n").expect(0)
    assert project.text("ragsnap.toml") == "[corpus]\n"
    project.cases(next(iter(project.golden().values())))
    bring("a.txt", f"{Q}\nprivate\n").expect(0)
    assert list(by_query()) == [Q]
