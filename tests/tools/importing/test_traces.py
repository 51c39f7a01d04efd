"""Traces and data sets of tracing tools. A query is plain text, and a record's own word counts."""

import json

import pytest

Q = "how is a boat hired"
PROMPT = f"Boats go by the hour. Reply briefly to {Q}"
TRACE = {"id": "t1", "timestamp": "2031-03-04T10:00:00Z"}


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


@pytest.mark.parametrize(
    "asked",
    [
        json.dumps(Q),
        json.dumps(json.dumps({"question": Q})),
        json.dumps(json.dumps(json.dumps({"question": Q}))),
        json.dumps({"args": [Q], "kwargs": {}}),
        {"args": [Q, 5], "kwargs": {"rerank": True}},
        {"args": [], "kwargs": {"query": Q}},
        {"args": [{"question": Q}], "kwargs": {}},
        {"args": ["acme"], "kwargs": {"question": Q}},
        {"args": [[{"role": "user", "content": Q}]]},
        {"body": json.dumps({"messages": [{"role": "user", "content": Q}]})},
        [Q],
        repr({"args": (Q,), "kwargs": {}}),
        {"messages": [["system", "Be brief."], ["human", Q]]},
    ],
    ids=range(13),
)
def test_the_question_is_unwrapped(bring, by_query, asked):
    bring("a.jsonl", [TRACE | {"input": asked, "output": "By the hour."}]).expect(0)
    assert list(by_query()) == [Q]


@pytest.mark.parametrize("path", ["input.args.1", "input.args[1]"])
def test_one_of_several_arguments_must_be_named(project, bring, by_query, path):
    traces = [TRACE | {"input": json.dumps({"args": ["acme", Q]})}]
    bring("a.jsonl", traces).expect(2, "input.args", Q, "--query-column")
    assert not project.stored("cases/*")
    bring("a.jsonl", traces, f"--query-column={path}", "--scope-column=input.args.0").expect(0)
    assert by_query("kbScope") == {Q: "acme"}


OPEN_TELEMETRY = [
    {"attributes": attributes({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": Q})},
    {"attributes": attributes({"gen_ai.operation.name": "chat", "input.value": PROMPT})},
]
LANGFUSE = [{"type": "RETRIEVER", "input": Q}, {"type": "GENERATION", "input": PROMPT}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"span_kind,attributes.input.value\nLLM,{PROMPT}\nRETRIEVER,{Q}\nCHAIN,hello\n"),
        ("a.jsonl", OPEN_TELEMETRY),
        ("a.json", {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "sdk"}, "spans": OPEN_TELEMETRY}]}]}),
        ("a.jsonl", LANGFUSE),
        ("a.json", {"data": [TRACE | {"input": "hello", "observations": LANGFUSE}]}),
        ("a.jsonl", [{"run_type": k, "inputs": {"query": q}} for k, q in (("retriever", Q), ("tool", "weather"))]),
        ("a.jsonl", [{"run_type": k, "inputs": {"input": q}} for k, q in (("chain", Q), ("llm", PROMPT))]),
        (
            "a.jsonl",
            [
                {"attributes": {"openinference": {"span": {"kind": kind}}, "input": {"value": text}}}
                for kind, text in (("RETRIEVER", Q), ("LLM", PROMPT))
            ],
        ),
    ],
    ids=range(8),
)
def test_only_the_retrieval_spans_are_read(bring, by_query, name, content):
    bring(name, content).expect(0)
    assert by_query("kbScope") == {Q: None}


def test_a_models_calls_alone_give_nothing(bring):
    bring("a.jsonl", LANGFUSE[1:]).expect(2, "--query-column", PROMPT)


def test_the_type_of_a_question_is_no_kind_of_span(bring, by_query):
    bring("a.csv", "question,type,doc\nq,retrieval,a\nr,generation,b\n").expect(0)
    assert list(by_query()) == ["q", "r"]


@pytest.mark.parametrize(
    "text",
    [
        f"You are the desk's helper. Be brief, and answer this: {Q}",
        f"Context:\nBoats go by the hour.\n\nQuestion: {Q}",
        f"Use the following pieces of context to answer.\nBoats go by the hour.\n{Q}",
        f"<|im_start|>user\n{Q}",
        f"Boats go by the hour.\n\nQ: {Q}\nA:",
        pytest.param("Boats go by the hour. " * 100 + Q, id="long"),
        f"QueryBundle(query_str='{Q}')",
        '{"error": "sunk"}',
        '{"question": "how is',
    ],
)
def test_a_prompt_or_json_is_never_a_query(project, bring, by_query, text):
    bring("a.jsonl", [{"input": text}]).expect(2, "--query-column")
    assert not project.stored("cases/*")
    asked = [Q, "you are the worst", "[WARN] context: canceled", '"exact words"']
    bring("a.jsonl", [{"query": query} for query in (text, *asked)]).expect(0, "(1): line 1")
    assert list(by_query()) == asked


@pytest.mark.parametrize(
    "mark", [{"status": "ARCHIVED"}, {"metadata": {"status": "rejected"}}, {"enabled": False}, {"is_deleted": "yes"}]
)
def test_a_record_that_is_out_of_use_is_left_out(bring, by_query, mark):
    records = [{"input": Q, "doc": "a", "status": "ACTIVE"}, {"input": "old", "doc": "b", **mark}]
    bring("a.jsonl", records).expect(0, "(1): line 2")
    assert list(by_query()) == [Q]
    bring("a.jsonl", records, "--status-column=none").expect(0, "1 added")


@pytest.mark.parametrize(
    ("more", "tags"),
    [
        ({"metadata": {"tags": ["boats", "easy"]}}, ["boats", "easy"]),
        ({"metadata": json.dumps({"category": "boats"})}, ["boats"]),
        ({"tags": {"team": "harbour"}}, ["team:harbour"]),
    ],
)
def test_a_records_tags_are_kept(bring, by_query, more, tags):
    bring("a.jsonl", [{"inputs": {"question": Q}, "outputs": {"doc_ids": ["a"]}, **more}]).expect(0)
    assert by_query("tags") == {Q: tags}
