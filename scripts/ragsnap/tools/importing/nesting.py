"""Lifts nested values to the top of their record, under names such as metadata.source."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ragsnap.suite.corpus.files import kind_of
from ragsnap.suite.tables.columns import CASE_NAMES, NestedName, assign_roles, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source

# An object under one of these is a value of its own: grades by document, or a lookup's parameters.
_WHOLE = {role: CASE_NAMES[role] for role in ("docs", "keywords", "tags", "params")}


@lru_cache(maxsize=4096)
def _names_a_whole(key: str) -> bool:
    return bool(assign_roles([key], _WHOLE, {}))


def _is_whole(key: str, value: dict[str, Any]) -> bool:
    return _names_a_whole(key) or (bool(value) and all(map(kind_of, value)))


def flattened(source: Source, records: Records) -> Records:
    chosen = set(map(squeezed, source.columns.values()))
    has_lists = any("." in name for name in source.columns.values())

    def leaves(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in record.items():
            name = NestedName(prefix + key) if prefix else key
            if isinstance(value, dict) and squeezed(name) not in chosen and not _is_whole(key, value):
                yield from leaves(value, f"{name}.")
                continue
            yield name, value
            items = value if isinstance(value, list) else [value]
            if has_lists and items and all(isinstance(item, dict) for item in items):
                # Only on request: --keywords-column sources.quote takes that key of each object in the list.
                for inner in dict.fromkeys(inner for item in items for inner in item):
                    if squeezed(f"{name}.{inner}") in chosen:
                        found = [item.get(inner) for item in items]
                        yield f"{name}.{inner}", found if isinstance(value, list) else found[0]

    return [(place, dict(leaves(record, ""))) for place, record in records]
