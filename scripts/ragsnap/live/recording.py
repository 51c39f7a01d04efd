"""Records the fixtures: fetch all, validate all, then write what changed."""

from collections.abc import Sequence
from typing import Any

import jsonschema

from ragsnap.core.blocks import BlockReader
from ragsnap.core.cases import Case
from ragsnap.core.errors import InputError
from ragsnap.core.fixture_writer import Document, Written, fixture_document, write_tree
from ragsnap.core.lock import Inputs, current_inputs, lock_document
from ragsnap.core.schema import load_schema
from ragsnap.core.settings import KB_SCOPE, SEARCH_MODE
from ragsnap.core.suite import Suite
from ragsnap.core.text import counted, listed, printable, quoted, shorten
from ragsnap.live.lookup import Lookup, scope_of
from ragsnap.live.payloads import describe_change, same_but_for_noise

_CHANGES_SHOWN = 10


def record(suite: Suite, cases: Sequence[Case]) -> str:
    """Returns a summary for the user."""
    settings, reader = suite.settings, BlockReader(suite.settings)
    inputs = current_inputs(suite)
    lookups, resolved = look_up(suite, cases)
    documents = [
        fixture_document(case, settings[SEARCH_MODE], scope_of(case, settings), lookup.result, lookup.trace)
        for case, lookup in zip(cases, lookups, strict=True)
    ]
    lock = lock_document(inputs, resolved)
    _validate("fixture", documents, _fixture_schema(settings["lookup.source"] == "milvus"))
    _validate("lock", [lock], load_schema("lock"))
    by_id = {case.case_id: lookup for case, lookup in zip(cases, lookups, strict=True)}

    def same(old: Document, new: Document) -> bool:
        lookup = by_id[new["caseId"]]
        return any(_is_recorded(each, old, reader, settings["lookup.ignore"]) for each in (lookup, *lookup.equivalents))

    # Paths that eval could not follow are refused before anything is written.
    for document in documents:
        reader.read(document["lookupResult"])
    return _summary(suite, write_tree(suite, documents, lock, same), reader)


def look_up(suite: Suite, cases: Sequence[Case]) -> tuple[list[Lookup], Inputs]:
    # Each source imports only what it needs, so that the `http` extra is enough for the first two.
    if suite.settings["lookup.source"] == "http":
        from ragsnap.live import http_lookup

        return http_lookup.look_up(suite.settings, cases), {}
    if suite.settings["lookup.source"] == "python":
        from ragsnap.live import python_lookup

        return python_lookup.look_up(suite, cases), {}
    from ragsnap.live.retrieval import open_retriever

    with open_retriever(suite) as retriever:
        return retriever.look_up(cases), retriever.resolved


def _is_recorded(lookup: Lookup, old: Document, reader: BlockReader, ignored: list[str]) -> bool:
    if old.get("trace") != lookup.trace or not same_but_for_noise(old["lookupResult"], lookup.result, ignored):
        return False
    # Whatever is ignored or counts as noise, it is never what eval reads.
    try:
        return reader.read(old["lookupResult"]) == reader.read(lookup.result)
    except InputError:
        return False


def _fixture_schema(from_milvus: bool) -> dict[str, Any]:
    schema = load_schema("fixture")
    exact = {"trace": schema["$defs"]["trace"]}
    exact |= {"lookupResult": schema["$defs"]["milvusResult"]} if from_milvus else {}
    return schema | {"properties": schema["properties"] | exact}


def _validate(what: str, documents: list[Document], schema: dict[str, Any]) -> None:
    checker = jsonschema.Draft202012Validator(schema)
    for document in documents:
        if error := next(iter(checker.iter_errors(document)), None):
            name = printable(f"{what} {document.get('caseId', '')}".strip())
            raise InputError(f"The {name} breaks its schema at {error.json_path}: {shorten(error.message, 200)}")


def _summary(suite: Suite, written: Written, reader: BlockReader) -> str:
    total = len(written.added) + len(written.changed) + written.unchanged
    scope = f", scope {quoted(suite.settings[KB_SCOPE])}" if suite.settings[KB_SCOPE] else ""
    lines = [
        f"Recorded {counted(total, 'fixture')} ({suite.settings[SEARCH_MODE]}{scope}): "
        f"{len(written.added):,} new, {len(written.changed):,} changed, {written.unchanged:,} unchanged."
    ]
    for old, new in written.changed[:_CHANGES_SHOWN]:
        lines.append("  " + printable(shorten(f"{new['caseId']}: {describe_change(old, new, reader)}", 300)))
    if rest := written.changed[_CHANGES_SHOWN:]:
        lines.append(f"  also: {listed([new['caseId'] for _, new in rest], 10)}")
    if written.removed:
        lines.append(f"Removed the fixtures of deleted cases: {listed(written.removed, 1000)}")
    return "\n".join(lines)
