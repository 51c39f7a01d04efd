"""Tells from its values whether a column holds labels, where its name leaves that open."""

import re
from typing import Any

from ragsnap.base.text import quoted
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import LABEL_NAMES, known_keys
from ragsnap.tools.importing.label_paths import DOCUMENT_SUFFIX
from ragsnap.tools.importing.queries import is_query_header

_RIGHT = re.compile("relevan|gold|expect|truth|label|correct|target|reference|citation|evidence|support")
_DOCUMENTS = re.compile("doc|source|file|context|passage|citation|evidence|chunk|relevan|gold|expected|truth|label")
_NOT_LABELS = re.compile("answer|response|output|retrieved|result|count|num|negative|forbid|irrelevant|wrong|click")
_NEGATED = re.compile(r"(?i:(?<![a-z])no[nt](?![a-z]))|Not(?![a-z])|^not[A-Z]")
# In a log these are where a request came from, or went to.
_VAGUE = ("source", "sources", "path", "url")
_LOG_NAMES = {"time": "timestamp time ts datetime createdat requestid sessionid session"}
_SAMPLE = 200


def recognise_documents(source: Source, records: Records) -> None:
    """Takes a column such as `expected` or `relevant` for the documents, if it has nothing but documents."""
    keys = known_keys(source, records)
    roles = assign_roles(keys, CASE_NAMES, source.columns)
    if "docs" in source.columns or "docs" in roles:
        return
    free = [key for key in keys if key == roles.get("grade") or key not in roles.values()]
    found = [key for key in free if _is_named(key, _RIGHT) and _has_documents(_values(records, key))]
    if len(found) == 1:
        source.columns["docs"] = found[0]
        source.remark("Taken as the expected documents (--docs-column says otherwise)", found[0])


def refuse_unknown_labels(source: Source, records: Records) -> None:
    """A golden set whose labels have a name that is new to us must not lose them."""
    for key in known_keys(source, records):
        values = _values(records, key)
        has_files = _has_documents(values) and not _NOT_LABELS.search(squeezed(key))
        if values and (_is_named(key, _DOCUMENTS) or has_files) and not is_query_header(source, [key]):
            raise source.error(
                "",
                f"{quoted(key)} may hold labels. Name it with --docs-column or --keywords-column, "
                "or take the queries alone with --as queries.",
            )


def refuse_a_log(source: Source, records: Records) -> None:
    """And a log's `source`, such as web or mobile, must not become a label."""
    keys = known_keys(source, records)
    name = assign_roles(keys, CASE_NAMES, source.columns).get("docs", "")
    is_vague = "docs" not in source.columns and squeezed(name.rpartition(".")[2]) in _VAGUE
    if not is_vague or not assign_roles(keys, _LOG_NAMES, {}):
        return
    values = _values(records, name)
    if not _has_documents(values) and 2 * len(set(map(str, values))) <= len(values):
        raise source.error(
            "",
            f"looks like a log, in which {quoted(name)} names no document. Take its queries with --as queries, "
            "or its labels with --as cases.",
        )
    source.remark("Taken as labels, though the file has times as a log does (--as queries takes none)", name)


def _is_named(key: str, words: re.Pattern[str]) -> bool:
    return bool(words.search(squeezed(key))) and not (_NOT_LABELS.search(squeezed(key)) or _NEGATED.search(key))


def _values(records: Records, key: str) -> list[Any]:
    values = (record.get(key) for _, record in records[:_SAMPLE])
    return [value for value in values if not cells.is_blank(value) and value not in ([], {}, "[]")]


def _has_documents(values: list[Any]) -> bool:
    return bool(values) and all(_is_document(value[0] if isinstance(value, list) else value) for value in values)


def _is_document(value: Any) -> bool:
    if isinstance(value, dict):
        return "id" in assign_roles(value, LABEL_NAMES, {}) or all(map(_is_document, value))
    # Not a sentence that mentions a file.
    return isinstance(value, str) and bool(re.match(rf"[^,;|\n]*?{DOCUMENT_SUFFIX}(?![ .]+[a-z]|\.$)", value))
