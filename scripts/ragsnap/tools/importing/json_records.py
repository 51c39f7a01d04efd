"""Finds the records in JSON, JSONL and YAML: plain, wrapped, or as LlamaIndex and Elasticsearch keep them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import listed
from ragsnap.suite.tables.cells import NUMBERS_AS_TEXT
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing.fields import last_question
from ragsnap.tools.importing.names import QUERY, named

_FIELD_QUERIES = {"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"}
_TEXT_KEYS = {"query", "query_text", "model_text", "query_string"}
_FILE_KEYS = {"$schema", "schemaVersion", "version"}


class Lines(Records):
    """The values of a JSONL file, each with its line."""


def parse_json(source: Source, decoder: Any = NUMBERS_AS_TEXT) -> Any:
    """One document, or Lines. Kibana's console puts a request line above a rank_eval body."""
    text = re.sub(r"\A\s*(?:GET|POST) \S*_rank_eval\S*", lambda line: "\n" * line[0].count("\n"), source.text)
    lines = list(numbered_lines(text))
    if not lines:
        raise source.error("", "gives no case, since it is empty. Check that it was saved.")
    is_named_so = source.suffix in (".jsonl", ".ndjson")
    try:
        first = jsonio.parse(lines[0][1], source.path, decoder) if is_named_so or len(lines) > 1 else None
        is_lines = isinstance(first, dict | str)
    except InputError:
        is_lines = is_named_so and len(lines[0][1]) > 1
    if not is_lines:
        document = jsonio.parse(text, source.path, decoder)
        jsonio.check_nesting(document, source.path)
        return document
    placed = Lines((f"line {at}", jsonio.parse(line, source.path, decoder, at)) for at, line in lines)
    jsonio.check_nesting([value for _, value in placed], source.path)
    return placed


def records_in(source: Source, document: Any) -> Records:
    if not isinstance(document, Lines):
        document = _within(source, document, "") or _only_list(document)
    placed = placed_items(document, "item")
    if all(isinstance(item, str) for _, item in placed):
        return [(place, {"query": item}) for place, item in placed]
    return objects(source, placed)


def typed_records(source: Source, decoder: Any) -> Records:
    """Results and params are stored whole, so there numbers stay numbers."""
    return records_in(replace(source, remarks={}), parse_json(source, decoder))


def placed_items(items: Any, noun: str) -> Records:
    if isinstance(items, Lines):
        return items
    return [(f"{noun} {number}", item) for number, item in enumerate(items if isinstance(items, list) else [items], 1)]


def objects(source: Source, placed: Records) -> Records:
    for place, item in placed:
        if not isinstance(item, dict):
            raise source.error(place, "not an object. Each needs a query and its documents.")
    return placed


def _is_record(value: Any, chosen: str = "") -> bool:
    """Whether it has a query or a request, and not a list of them."""
    if not isinstance(value, dict):
        return False
    keys = [*named(value, [*QUERY, "inputs", "request", "messages"], ""), re.split(r"[.\[]", chosen)[0], chosen]
    return any(
        isinstance(value.get(key), str) or last_question(value.get(key)) or _is_request(key, value.get(key))
        for key in keys
    )


def _is_request(key: str, value: Any) -> bool:
    return isinstance(value, dict) and key.lower() not in ("queries", "questions")


def _within(source: Source, value: Any, path: str) -> list[Any]:
    """The records at any depth, as in a file that groups them by topic. What stands beside them is named."""
    chosen = source.columns.get("query", "")
    if isinstance(value, list):
        if any(_is_record(item, chosen) for item in value):
            return value
        return [record for item in value for record in _within(source, item, path)]
    if not isinstance(value, dict):
        return []
    if _is_record(value, chosen):
        return [value] if not path else []
    if value and all(_is_record(item, chosen) for item in value.values()):
        return [{"id": key} | item for key, item in value.items()]
    queries = value.get(chosen or next(iter(named(value, QUERY)), ""))
    if isinstance(queries, list) and queries and all(isinstance(query, str) for query in queries):
        columns = {key: item for key, item in value.items() if isinstance(item, list)}
        if any(len(column) != len(queries) for column in columns.values()):
            raise source.error("", f"the lists {listed(list(columns))} differ in length. Give each one for a query.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    groups = {key: _within(source, item, f"{path}{key}.") for key, item in value.items()}
    for key in value if any(groups.values()) else ():
        if not groups[key] and value[key] and key not in _FILE_KEYS:
            source.remark("Keys beside the cases, not used", path + key)
    return [record for records in groups.values() for record in records]


def _only_list(document: Any) -> Any:
    """Where no query is known by its name, the fields of these records can still be shown."""
    values = document.values() if isinstance(document, dict) else ()
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    return lists[0] if len(lists) == 1 else document


def llama_index(source: Source, dataset: dict[str, Any]) -> tuple[Records, str]:
    """With its corpus, which has the text of each node by its id, as JSONL."""
    queries, labels, nodes = dataset["queries"], dataset["relevant_docs"], dataset.get("corpus")
    if not isinstance(labels, dict):
        raise source.error("relevant_docs", "must map each query's id to a list of ids. Save the dataset again.")
    ids = dict.fromkeys([*queries, *labels])
    records = [(f"query {key}", {"id": key, "query": queries.get(key), "docs": labels.get(key)}) for key in ids]
    if not isinstance(nodes, dict) or not all(isinstance(text, str) for text in nodes.values()):
        return records, ""
    return records, "".join(jsonio.inline({"_id": key, "text": text}) + "\n" for key, text in nodes.items())


def rank_eval(source: Source, requests: list[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, request in objects(source, placed_items(requests, "request")):
        parameters = request["params"] if isinstance(request.get("params"), dict) else {}
        chosen = [parameters[key] for key in parameters if key == source.columns.get("query")]
        alone = list(parameters.values()) if len(parameters) == 1 else []
        texts = list(dict.fromkeys(map(str, chosen or [*_query_texts([parameters, request.get("request")])] or alone)))
        if len(texts) == 1:
            yield place, {"id": request.get("id"), "query": texts[0], "docs": request.get("ratings")}
        else:
            found = f" ({listed(texts, 3)})" if texts else ""
            source.remark("Not imported, no single query text (--query-column names a parameter)", place + found)


def _query_texts(node: Any) -> Iterator[str]:
    """The texts that a query searches for. Filters only narrow the search."""
    if isinstance(node, list):
        for item in node:
            yield from _query_texts(item)
    for key, value in node.items() if isinstance(node, dict) else ():
        if key in _TEXT_KEYS and isinstance(value, str):
            yield value
        elif key in _FIELD_QUERIES and isinstance(value, dict):
            yield from (text for text in value.values() if isinstance(text, str))
            yield from _query_texts([inner for inner in value.values() if isinstance(inner, dict)])
        elif key not in ("filter", "must_not", "post_filter"):
            yield from _query_texts(value)
