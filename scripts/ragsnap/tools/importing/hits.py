"""The hits of a log line, in whichever shape a search engine gave them, as blocks."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ragsnap.base.text import composed, listed
from ragsnap.suite.tables.columns import squeezed
from ragsnap.suite.tables.source import Source

_ID_NAMES = ("docid", "documentid", "source", "id", "path", "url", "filepath", "filename")
_CONTENT_NAMES = ("content", "text", "pagecontent", "passage", "snippet", "body")
# Where LangChain, Elasticsearch, Qdrant and Milvus keep a hit's own fields.
_HOLDERS = ("metadata", "_source", "payload", "entity", "fields")


def unwrapped(results: Any) -> Any:
    """Elasticsearch has its list at hits.hits."""
    inner = results
    while isinstance(inner, dict) and "hits" in inner:
        inner = inner["hits"]
    return inner if isinstance(inner, list) else results


def by_rank(source: Source, place: str, hits: list[Any]) -> list[Any]:
    written = [hit.get("rank", hit.get("_rank")) if isinstance(hit, dict) else None for hit in hits]
    if all(rank is None for rank in written):
        return hits
    ranks = list(map(_number, written))
    if not all(map(math.isfinite, ranks)):
        raise source.error(
            place, "some of its hits have a number as their `rank`, and some do not. Give each one, or none."
        )
    if ranks != sorted(ranks):
        source.remark("The hits were put in the order of their `rank`", place)
    return [hit for _, hit in sorted(zip(ranks, hits, strict=True), key=lambda pair: pair[0])]


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _fields(hit: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Path -> value, for the fields with one of the `names`, the most telling first."""
    found, holders = [], [("", hit)]
    for prefix, holder in holders:
        holders += [(f"{prefix}{key}.", holder[key]) for key in _HOLDERS if isinstance(holder.get(key), dict)]
        for key, value in holder.items():
            if squeezed(key) in names and value not in (None, "") and not isinstance(value, dict):
                found.append((names.index(squeezed(key)), prefix + key, value))
    return {path: value for _, path, value in sorted(found, key=lambda field: field[0])}


def id_field(source: Source, hits: Iterable[Any], labels: set[str]) -> str:
    """Of the fields that could name a hit's document, the one whose values the labels use."""
    values: dict[str, set[str]] = {}
    most = 0
    for hit in hits:
        fields = _fields(hit, _ID_NAMES) if isinstance(hit, dict) else {}
        most = max(most, len(fields))
        for path, value in fields.items():
            values.setdefault(path, set()).add(composed(str(value)))
    if most < 2:
        return ""
    usual = sorted(values, key=lambda path: _ID_NAMES.index(squeezed(path.rpartition(".")[2])))
    # With no label to go by, a field with one value for every hit, such as source = "wiki", names no document.
    chosen = max(usual, key=lambda path: (len(values[path] & labels), len(values[path]) > 1))
    why = "which the labels use" if values[chosen] & labels else "though no label is among its values"
    others = listed([path for path in usual if path != chosen])
    source.remark(f"The field taken as each hit's document, {why}", f"{chosen}, and not {others}")
    return chosen


def block_of(hit: Any, id_path: str) -> Any:
    if not isinstance(hit, dict):
        return {"docId": hit, "content": ""}
    ids, contents = _fields(hit, _ID_NAMES), _fields(hit, _CONTENT_NAMES)
    block = {"content": ""} | hit
    if ids:
        block["docId"] = ids.get(id_path, next(iter(ids.values())))
    return block | ({"content": next(iter(contents.values()))} if contents else {})
