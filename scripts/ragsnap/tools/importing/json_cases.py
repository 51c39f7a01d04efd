"""Finds the records in JSON and JSONL: plain, wrapped, or as LlamaIndex and Elasticsearch's rank_eval keep them.

Tracing tools nest a case's fields in objects, in chat messages, and as JSON inside a table's cells. Those are lifted to
the top of their record, under names such as inputs.question.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import listed
from ragsnap.suite.corpus.files import kind_of
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.cells import NUMBERS_AS_TEXT
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, own_name, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source, numbered_lines

_FIELD_QUERIES = {"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"}
# Not `text`, which a list of documents beside the cases has too.
_QUERY_NAMES = {"query": CASE_NAMES["query"].replace(" text ", " ")}
_FILE_KEYS = {"$schema", "schemaVersion", "version"}
_TEXT_KEYS = {"query", "query_text", "model_text", "query_string"}
_JSON_START = re.compile(r"""(\[\s*)?\{\s*["']""")
# These hold JSON of any type, so a plain text has quotes around it.
JSON_COLUMNS = ("input", "inputs", "request", "output", "outputs", "expected", "expectedoutput")


def parse_any(source: Source, text: str, decoder: Any = NUMBERS_AS_TEXT) -> tuple[Any, bool]:
    """One JSON document, or the (place, value) pairs of JSONL, and whether it is the latter."""
    text = re.sub(r"\A\s*(?:GET|POST) \S*_rank_eval\S*", lambda line: "\n" * line[0].count("\n"), text)
    lines = numbered_lines(text)
    first, second = next(lines, None), next(lines, None)
    is_named_so = source.suffix in (".jsonl", ".ndjson")
    try:
        value = jsonio.parse(first[1], source.path, decoder) if first and (second or is_named_so) else None
        is_lines = isinstance(value, dict | str) if second else _is_case(value) or isinstance(value, str)
    except InputError:
        is_lines = bool(second) and is_named_so and text.lstrip()[1:2] != "\n"
    if not is_lines:
        document = jsonio.parse(text, source.path, decoder)
        jsonio.check_nesting(document, source.path)
        return document, False
    placed = [(f"line {at}", jsonio.parse(line, source.path, decoder, at)) for at, line in numbered_lines(text)]
    jsonio.check_nesting([value for _, value in placed], source.path)
    return placed, True


def records_in(source: Source, document: Any, is_lines: bool) -> Records:
    if isinstance(document, dict):
        if isinstance(document.get("queries"), dict) and "relevant_docs" in document:
            return _llama_index(source, document)
        if isinstance(document.get("requests"), list):
            return list(_rank_eval(source, objects(source, numbered(document["requests"], "request"))))
        document = _unwrapped(source, document)
    if not isinstance(document, list):
        raise source.error("", "holds no list of cases. See docs/golden-sets.md for the formats.")
    placed = document if is_lines else numbered(document, "item")
    if placed and all(isinstance(item, str) for _, item in placed):
        return [(place, {"query": item}) for place, item in placed]
    items = [item for _, item in placed]
    if not source.columns and not any(map(_is_case, items)) and (inner := _cases_within(source, items, "")):
        placed = numbered(inner, "item")
    return objects(source, placed)


def numbered(items: list[Any], noun: str) -> list[tuple[str, Any]]:
    return [(f"{noun} {number}", item) for number, item in enumerate(items, 1)]


def objects(source: Source, placed: list[tuple[str, Any]]) -> Records:
    for place, item in placed:
        if not isinstance(item, dict):
            raise source.error(place, "not an object. Each needs a query and its documents.")
    return placed


def _is_case(value: Any) -> bool:
    name = assign_roles(value, _QUERY_NAMES, {}).get("query") if isinstance(value, dict) else None
    return name is not None and isinstance(value[name], str)


def _cases_within(source: Source, value: Any, path: str) -> list[Any]:
    """The cases at any depth, as in a file that groups them by topic. What stands beside them is named."""
    if isinstance(value, list):
        if any(map(_is_case, value)):
            return value
        return [case for item in value for case in _cases_within(source, item, path)]
    if not isinstance(value, dict):
        return []
    groups = {key: _cases_within(source, item, f"{path}{key}.") for key, item in value.items()}
    for key in value if any(groups.values()) else ():
        if not groups[key] and value[key] and key not in _FILE_KEYS:
            source.remark("Keys beside the cases, not used", path + key)
    return [case for cases in groups.values() for case in cases]


def _is_one_record(source: Source, document: dict[str, Any]) -> bool:
    if any(isinstance(document.get(key), str) for key in ("query", "question", "user_input")):
        return True
    named = source.columns.get("query", "").partition(".")[0]
    requests = [document.get(key) for key in ("input", "inputs", "request", named)]
    return any(isinstance(request, dict | str) or last_question(request) for request in requests)


def _unwrapped(source: Source, document: dict[str, Any]) -> list[Any]:
    """The records of an object that is one record, wraps lists of them, or has a list for each column."""
    values = list(document.values())
    if _is_one_record(source, document):
        return [document]
    if values and all(map(_is_case, values)):
        return [{"id": key} | value for key, value in document.items()]
    listed_queries = document.get(assign_roles(document, _QUERY_NAMES, source.columns).get("query", ""))
    if isinstance(listed_queries, list) and all(isinstance(query, str) for query in listed_queries):
        columns = {key: value for key, value in document.items() if isinstance(value, list)}
        if all(len(column) == len(listed_queries) for column in columns.values()):
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        raise source.error("", f"the lists {listed(list(columns))} differ in length. Give each one entry for a query.")
    if "query" not in source.columns and (inner := _cases_within(source, document, "")):
        return inner
    wrapped = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(wrapped) == 1:
        return wrapped[0]
    if values and all(isinstance(value, dict) for value in values):
        return [{"id": key} | value for key, value in document.items()]
    return [document]


def _llama_index(source: Source, dataset: dict[str, Any]) -> Records:
    queries, labels = dataset["queries"], dataset["relevant_docs"]
    if not isinstance(labels, dict):
        raise source.error("relevant_docs", "must map each query's id to a list of ids. Save the dataset again.")
    ids = dict.fromkeys([*queries, *labels])
    return [(f"query {key}", {"id": key, "query": queries.get(key), "docs": labels.get(key)}) for key in ids]


def _rank_eval(source: Source, requests: Records) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, request in requests:
        parameters = request["params"] if isinstance(request.get("params"), dict) else {}
        named = [parameters[key] for key in parameters if key == source.columns.get("query")]
        alone = list(parameters.values()) if len(parameters) == 1 else []
        texts = list(dict.fromkeys(map(str, named or [*_query_texts([parameters, request.get("request")])] or alone)))
        if len(texts) == 1:
            query_key = source.columns.get("query", "query")
            yield place, {"id": request.get("id"), query_key: texts[0], "docs": request.get("ratings")}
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


def flattened(source: Source, records: Records) -> Records:
    chosen = set(map(squeezed, source.columns.values()))
    wants_nested = any("." in name for name in source.columns.values())
    # Among queries in plain words, one that looks like JSON is what someone pasted.
    typed = {key for _, record in records for key, value in record.items() if value and not _is_json(value)}

    def leaves(place: str, record: dict[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in record.items():
            name = f"{prefix}{key}"
            if isinstance(value, str) and not value.startswith(("{", "[", '"')):
                yield name, value
                continue
            role = _role(str(key))
            may_open = squeezed(name) not in chosen and role not in ("docs", "keywords", "tags", "params")
            is_prose = role in ("query", "note") and own_name(name) not in JSON_COLUMNS and (prefix or key in typed)
            if may_open and not is_prose:
                value = _decoded(source, name, value)
                if role == "query" and _is_json(value):
                    raise source.error(
                        place,
                        f"{name} starts like JSON, and is not. Mend it, or take it as the query's own words with "
                        f"--query-column {name}.",
                    )
            # An object whose keys are files has a grade for each.
            if may_open and isinstance(value, dict) and not (value and all(kind_of(str(each)) for each in value)):
                yield from leaves(place, value, f"{name}.")
                continue
            yield name, last_question(value) or value
            if wants_nested:
                yield from _chosen_within(name, _decoded(source, name, value), chosen)

    return [(place, dict(leaves(place, record, ""))) for place, record in records]


@lru_cache(maxsize=4096)
def _role(key: str) -> str:
    return next(iter(assign_roles([key], CASE_NAMES, {})), "")


def _is_json(value: Any) -> bool:
    return isinstance(value, str) and bool(_JSON_START.match(value))


def _decoded(source: Source, name: str, cell: Any) -> Any:
    if _is_json(cell) and (value := cells.literal(cell.replace("\u00a0", " ").strip())):
        jsonio.check_nesting(value, source.path)
        return value
    if isinstance(cell, str) and cell.startswith('"') and source.suffix == ".csv" and own_name(name) in JSON_COLUMNS:
        with suppress(ValueError):
            return json.loads(cell)
    return cell


def last_question(messages: Any) -> Any:
    """What the user said last, if this is a chat as OpenAI or LangChain write it."""
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, dict) and message.get("role", message.get("type")) in ("user", "human"):
            body = message["data"] if isinstance(message.get("data"), dict) else message
            content = body.get("content")
            if isinstance(content, list):
                return " ".join(str(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
            return content
    return None


def _chosen_within(name: str, value: Any, chosen: set[str]) -> Iterator[tuple[str, Any]]:
    """--keywords-column sources.quote takes that key of each object in the list."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, dict) for item in items):
        for key in dict.fromkeys(key for item in items for key in item):
            if squeezed(f"{name}.{key}") in chosen:
                found = [item.get(key) for item in items]
                yield f"{name}.{key}", found if isinstance(value, list) else found[0]
