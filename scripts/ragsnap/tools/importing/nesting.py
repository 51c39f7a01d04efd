"""Lifts nested values to the top of their record, under names such as inputs.question.

Tracing tools nest a case's fields in objects, in lists of chat messages, and as JSON inside a table's cells.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ragsnap.base import jsonio
from ragsnap.suite.corpus.files import kind_of
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, own_name, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source

_JSON_START = re.compile(r"""(\[\s*)?\{\s*["']""")
# These hold JSON of any type, so a plain text has quotes around it.
JSON_COLUMNS = ("input", "inputs", "request", "output", "outputs", "expected", "expectedoutput")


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
