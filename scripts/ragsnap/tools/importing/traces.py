"""Keeps the records that count by their own word: a trace's retrieval spans, and none that is marked as retired."""

from collections.abc import Iterator
from typing import Any

from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.fields import flattened, paths_in, refusal
from ragsnap.tools.importing.names import named

_SPAN_LISTS = ("spans", "observations", "childruns", "resourcespans", "scopespans")
_KIND_ENDINGS = ("spankind", "spantype", "runtype", "genaioperationname")
_RETRIEVAL = {"retriever", "retrieval"}
_MODEL = {"llm", "generation", "chatmodel", "chat", "textcompletion", "generatecontent", "embedding", "embeddings"}
_RETIRED = {"archived", "deleted", "deprecated", "disabled", "inactive", "obsolete", "rejected", "retired", "skip"}
_RETIRED |= {"skipped", "removed"}


def current_records(source: Source, records: Records) -> Records:
    """They come back flattened."""
    records = _retrieval_spans(source, flattened(source, records))
    if source.columns.get("status") == "none":
        return records
    paths = paths_in(records)
    states = named(paths, [squeezed(source.columns.get("status", "status")), "state"], "^metadata$")
    if_yes = named(paths, [*_RETIRED, *(f"is{state}" for state in _RETIRED)], "^metadata$")
    if_no = named(paths, ["enabled", "active", "isenabled", "isactive"], "^metadata$")
    current = []
    for place, record in records:
        marks = [path for path in states if squeezed(str(record.get(path))) in _RETIRED]
        marks += [path for path in if_yes if cells.is_yes(record.get(path))]
        marks += [path for path in if_no if cells.is_no(record.get(path))]
        if marks:
            source.remark(f"Not imported, since {marks[0]} marks it as out of use (--status-column none)", place)
        else:
            current.append((place, record))
    return current


def _retrieval_spans(source: Source, records: Records) -> Records:
    spans = list(_with_children(source, records))
    paths = [path for path in paths_in(spans) if squeezed(path).endswith(_KIND_ENDINGS) or squeezed(path) == "type"]

    def has_kind(record: dict[str, Any], kinds: set[str]) -> bool:
        # A plain `type` may as well be that of a question. Langfuse writes its own in capitals.
        values = ((path, str(record.get(path))) for path in paths)
        return any(squeezed(value) in kinds and (value.isupper() or squeezed(path) != "type") for path, value in values)

    if not paths:
        return records
    kept = [(place, span) for place, span in spans if has_kind(span, _RETRIEVAL)]
    if not kept and "query" not in source.columns:
        kept = [(place, record) for place, record in records if not has_kind(record, _MODEL)]
        if not kept:
            advice = "Export the retriever's spans, or name a field that has the bare question with --query-column."
            raise refusal(source, records, "it has only the calls of a model", advice)
    if kept and len(kept) < len(records):
        source.remark("Spans that were read, since the others are no retrieval", f"{len(kept):,} of {len(spans):,}")
    return kept or records


def _with_children(source: Source, records: Records) -> Iterator[tuple[str, dict[str, Any]]]:
    """A span within a trace keeps the trace's metadata, such as its tenant."""
    lists = named(paths_in(records), list(_SPAN_LISTS), "")
    for place, record in records:
        yield place, record
        for path in lists:
            if isinstance(record.get(path), list):
                shared = {key: value for key, value in record.items() if key.startswith(("metadata.", "tags"))}
                children = [(place, shared | child) for child in record[path] if isinstance(child, dict)]
                yield from _with_children(source, flattened(source, children))
