"""Golden sets in the shapes that teams keep them in."""

import sys

import pytest

from support import ROOT, process

Q = "how long, roughly?"


@pytest.mark.parametrize(
    "column",
    ["source_file", "relevant_sources", "expected_doc_id", "ground_truth_sources", "Gold Documents", "filename"],
)
def test_names_of_the_documents(bring, by_query, column):
    bring("a.csv", f"question,expected_answer,{column}\nq,five days,refunds\n").expect(0, "used (1): expected_answer")
    assert by_query() == {"q": ["refunds"]}


@pytest.mark.parametrize(
    ("labels", "expected", "phrase"),
    [
        ({"expected": ["a.md", "b.md"]}, ["a.md", "b.md"], "says otherwise) (1): expected"),
        ({"relevant": {"a.md": 2, "b.md": 0}}, {"a.md": 2, "b.md": 0}, "says otherwise) (1): relevant"),
        ({"relevance": [{"doc_id": "a", "gain": 2.0}]}, {"a": 2}, "says otherwise) (1): relevance"),
        ({"relevant": [{"doc": "a", "contains": "five", "grade": 2}]}, {"a": 2}, "not used (1): relevant.contains"),
        ({"doc": "a", "evidence": "five days"}, ["a"], "not used (1): evidence"),
        ({"sources": [{"file": "a.pdf", "page": 3}]}, ["a.pdf"], "not used (1): sources.page"),
        ({"source": {"file": "a.pdf", "page": 3}}, ["a.pdf"], "not used (1): source.page"),
        ({"metadata": {"source": "a", "level": {"name": "easy"}}}, ["a"], "not used (1): metadata.level.name"),
        ({"expected": {"docs": ["a"], "answer": "five"}}, ["a"], "not used (1): expected.answer"),
    ],
)
def test_nested_labels_are_read_and_what_is_left_out_is_named(bring, by_query, labels, expected, phrase):
    bring("a.jsonl", [{"question": Q, **labels}]).expect(0, phrase)
    assert by_query() == {Q: expected}


@pytest.mark.parametrize("column", ["not_expected", "mustNotReference", "retrieved_docs", "expected_answer"])
def test_what_is_no_label_never_becomes_one(bring, by_query, column):
    bring("a.jsonl", [{"question": Q, "keywords": ["five"], column: ["a.md"]}]).expect(0, f"used (1): {column}")
    assert by_query() == {Q: None}


def test_a_sentence_that_mentions_a_file_is_no_label(bring, by_query):
    bring("a.csv", "question,keywords,expected\nq,five,It is in a.md.\n").expect(0, "used (1): expected")
    assert by_query() == {"q": None}


def test_a_nested_quote_on_request(bring, by_query):
    record = {"question": Q, "relevant": [{"doc": "a", "contains": "five days"}, {"doc": "b"}]}
    run = bring("a.jsonl", [record], "--keywords-column=relevant.contains").expect(0)
    assert (by_query(), by_query("expectedKeywords")) == ({Q: ["a", "b"]}, {Q: ["five days"]})
    assert "not used" not in run.out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"name": "v2", "sets": {"easy": [{"question": Q, "source": "007"}]}}),
        ("a.json", {"q1": {"question": Q, "source": "007"}}),
        ("a.json", {"question": [Q], "source": ["007"]}),
        ("a.md", f"# Golden set\n\n| Question | Source |\n| :--- | --- |\n| {Q} | 007 |\n"),
        ("a.yaml", f"version: 1\nitems:\n  - question: {Q}\n    expected_docs: [007]\n"),
        ("a.yml", f"- vars:\n    question: {Q}\n    source: 007\n"),
        ("a.yaml", f"base: &base\n  source: 007\ncases:\n  - <<: *base\n    question: >\n      {Q}\n"),
        ("a.yaml", f"---\nquestion: {Q}\nsource: 007\n---\n"),
    ],
)
def test_wrappers(bring, by_query, name, content):
    bring(name, content).expect(0)
    assert by_query() == {Q: ["007"]}


def test_a_question_marked_as_unanswerable_is_off_topic(bring, by_query):
    bring("a.csv", "question,source,answerable\nq,a,yes\npizza,,FALSE\nlater,,yes\n").expect(0, "1 off-topic", "later")
    assert by_query("expectFound") == {"q": None, "pizza": False}


def test_yaml_values_stay_text_but_for_params(project, bring):
    bring("a.yaml", "- {id: 010, query: no, docs: [1e3, 2026-01-31], params: {beta: true, year: 2026}}\n").expect(0)
    expected = {"query": "no", "expectedDocs": ["1e3", "2026-01-31"], "params": {"beta": True, "year": 2026}}
    assert project.golden() == {"010": {"caseId": "010", **expected}}


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("- question: error: 500\n  source: a\n", "line 1: not valid YAML"),
        ("- question: q\n  source: a\n  question: r\n", 'line 3: the key "question" stands twice'),
        ("a: &a [*a]\n", "nested deeper"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "aliases repeat"),
        ("", "gives no case"),
    ],
    ids=range(5),
)
def test_bad_yaml_writes_nothing(project, bring, content, phrase):
    bring("a.yaml", content).expect(2, phrase)
    assert list(project.stored("**/*")) == ["a.yaml"]


@pytest.mark.parametrize(("name", "package"), [("a.yaml", "PyYAML"), ("a.parquet", "pyarrow")])
def test_without_its_package_the_format_is_named(project, name, package):
    path = project.write(name, "- question: q\n")
    run = process(sys.executable, "-S", ROOT / "scripts/run.py", "import", path, "--suite", project.root)
    run.expect(2, f"pip install {package}")
