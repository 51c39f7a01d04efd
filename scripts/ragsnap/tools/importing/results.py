"""Results that were recorded elsewhere, as fixtures: a TREC run, or a JSON log of queries and their hits."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.schema import is_date_time
from ragsnap.base.text import composed, listed, quoted
from ragsnap.suite.cases.golden import Case, id_text, load_cases, params_text, query_key
from ragsnap.suite.recording.blocks import BlockReader, follow, lookup_result
from ragsnap.suite.recording.fixture_writer import FixtureJson, fixture_document
from ragsnap.suite.recording.replies import accepted_result
from ragsnap.suite.settings.declarations import SEARCH_MODE
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.cells import tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import trec
from ragsnap.tools.importing.fields import by_role, find_roles, flattened
from ragsnap.tools.importing.json_records import typed_records
from ragsnap.tools.importing.names import Kind, keyword_fields, label_kind, query_fields

_NAMES = {
    "results": "lookupresult blocks results hits retrieved retrieveddocs retrievedids retrieveddocids "
    "retrievedcontextids sourcedocuments ranking docs docids documents",
    "time": "retrievedat timestamp time",
    "mode": "searchmode",
    "params": "caseparams params",
    "status": "status statuscode",
} | {role: CASE_NAMES[role] for role in ("query", "id", "scope")}
_ID_NAMES = ("docid", "documentid", "source", "id", "path", "url", "filepath", "filename")
_CONTENT_NAMES = ("content", "text", "pagecontent", "passage", "snippet", "body")
# Where LangChain, Elasticsearch, Qdrant and Milvus keep a hit's own fields.
_HOLDERS = ("metadata", "_source", "payload", "entity", "fields")
_FAILED = re.compile(r"(?i)error|fail\w*|time.?(?:d.?)?out|cancell?ed|[45]\d\d")
_QUERIES_ALONE = "To take its queries as new cases, add --as queries."


class _Line(NamedTuple):
    place: str
    record: dict[str, Any]
    # The record's values by role.
    row: dict[str, Any]
    # Whether the log named the case, or has its query letter for letter.
    is_exact: bool


def fixtures_in(source: Source, suite: Suite, by_score: bool) -> list[FixtureJson]:
    """Refuses those in which the suite's paths find no blocks."""
    cases, reader = load_cases(suite.golden), BlockReader(suite.settings.lookup)
    if trec.is_run(source.text):
        documents = _from_run(source, by_score, cases, suite)
    else:
        documents = _from_log(source, cases, suite)
    for document in documents:
        try:
            reader.read(document["lookupResult"])
        except InputError as error:
            raise source.error(f"case {document['caseId']}", str(error)) from None
    return documents


def _from_run(source: Source, by_score: bool, cases: Sequence[Case], suite: Suite) -> list[FixtureJson]:
    run, ids = trec.read_run(source, by_score), {case.case_id for case in cases}
    if not ids & run.keys():
        raise source.error("", f"none of its topics ({listed(list(run))}) is a caseId. Import the cases first.")
    for topic in (topic for topic in run if topic not in ids):
        source.remark("Not imported, since no case has this id", topic)
    retrieval, documents = suite.settings.retrieval, []
    for case in cases:
        if case.case_id not in run:
            source.remark("Not in the run, so recorded as finding nothing", case.case_id)
        if case.keywords:
            source.remark("A run has no text, so these cases' keywords will fail", case.case_id)
        result = lookup_result(run.get(case.case_id, []))
        documents.append(fixture_document(case, retrieval.mode, case.scope or retrieval.kb_scope, result))
    return documents


def is_log(records: Records) -> bool:
    """A record with both results and labels counts as a case, unless --as says otherwise."""
    # A line that reports a failure may have no results.
    for _, record in records[:100]:
        kinds = [kind[0] for key in record if squeezed(key) != "sourcedocuments" and (kind := label_kind(key))]
        if min(kinds, default=Kind.VAGUE) < Kind.VAGUE or keyword_fields(record) or "expectFound" in record:
            return False
        if name := assign_roles(record, _NAMES).get("results"):
            return isinstance(record[name], list | dict | None)
    return bool(records) and all(record.get("error") for _, record in records)


def _from_log(source: Source, cases: Sequence[Case], suite: Suite) -> list[FixtureJson]:
    lines = _lines_by_case(source, typed_records(source, jsonio.EDITED), cases)
    if missing := [case.case_id for case in cases if case.case_id not in lines]:
        raise source.error(
            "", f"has no result for {listed(missing, 50)}. Log every case; an empty list is a result. {_QUERIES_ALONE}"
        )
    results = {case_id: _ranked(source, line, suite) for case_id, line in lines.items()}
    every_hit = (hit for result in results.values() if isinstance(result, list) for hit in result)
    id_path = _id_field(source, every_hit, {doc for case in cases for doc in case.grades})
    documents = []
    for case in cases:
        result = results[case.case_id]
        if isinstance(result, list):
            result = lookup_result([_block_of(hit, id_path) for hit in result])
        documents.append(_fixture(source, lines[case.case_id], case, result, suite))
    if len(modes := {document["searchMode"] for document in documents}) > 1:
        raise source.error("", f"mixes the search modes {listed(sorted(modes))}. Import one of them.")
    return documents


def _lines_by_case(source: Source, records: Records, cases: Sequence[Case]) -> dict[str, _Line]:
    by_id = {case.case_id: case for case in cases}
    by_query: dict[str, list[Case]] = {}
    for case in cases:
        by_query.setdefault(query_key(case.query), []).append(case)
    source = replace(source, columns={role.replace("docs", "results"): path for role, path in source.columns.items()})
    # A result is stored as it is, so the record's own values go before its unwrapped ones.
    fields = flattened(source, records)
    for (_, record), (_, flat) in zip(records, fields, strict=True):
        requests = query_fields(record)
        flat.update({key: value for key, value in record.items() if key not in requests})
    lines: dict[str, _Line] = {}
    rows = by_role(source, fields, find_roles(source, fields, _NAMES))
    for (place, record), (_, _, row, _) in zip(records, rows, strict=True):
        named = by_id.get(id_text(row["id"])) if isinstance(row.get("id"), str | int) else None
        if not isinstance(row.get("query"), str | int | float):
            row["query"] = named.query if named else ""
        query = tidy_query(str(row["query"])).strip()
        if named and query != tidy_query(named.query).strip():
            raise source.error(place, f"has another query than the case {quoted(named.case_id)}. Log it again.")
        matches = _cases_asked(row, named, by_query.get(query_key(query), []))
        # An unlabelled case stands for every spelling of its query, and any other for its own alone.
        matches = [case for case in matches if case.unlabelled or tidy_query(case.query).strip() == query]
        if not matches:
            source.remark("Not imported, since no case has this id or query", place)
        for case in matches:
            line = _Line(place, record, row, tidy_query(case.query).strip() == query)
            earlier = lines.get(case.case_id)
            if earlier and earlier.is_exact and not line.is_exact:
                continue
            if earlier:
                source.remark("Logged more than once, and the last one counts", case.case_id)
            lines[case.case_id] = line
    return lines


def _cases_asked(row: dict[str, Any], named: Case | None, with_query: list[Case]) -> list[Case]:
    """A case with a scope or params needs a line that has the same, unless the line names it and has none."""
    matches = [named] if named else with_query
    scope, params = row.get("scope") or "", params_text(row.get("params"))
    matches = [case for case in matches if not case.scope or case.scope == scope or (named and "scope" not in row)]
    matches = [case for case in matches if case.scope] or matches
    matches = [case for case in matches if params_text(case.params) in ("", params) or (named and not params)]
    return [case for case in matches if case.params] or matches


def _ranked(source: Source, line: _Line, suite: Suite) -> Any:
    """A list of hits, or a whole lookup result that the suite's paths can read."""
    results = line.row.get("results")
    if isinstance(results, dict) and isinstance(blocks := follow(results, suite.settings.lookup.blocks), list):
        blocks[:] = _by_rank(source, line.place, blocks)
        return results
    # Elasticsearch has its list at hits.hits.
    inner = results
    while isinstance(inner, dict) and "hits" in inner:
        inner = inner["hits"]
    return _by_rank(source, line.place, inner) if isinstance(inner, list) else results


def _fixture(source: Source, line: _Line, case: Case, result: Any, suite: Suite) -> FixtureJson:
    retrieval, row = suite.settings.retrieval, line.row
    try:
        accepted = accepted_result(result, case.case_id, suite, line.record)
    except InputError as error:
        raise source.error(line.place, str(error)) from None
    if not isinstance(result, dict):
        keys = listed(list(line.record), 20)
        raise source.error(line.place, f"no list of results among {keys}. Name it with --docs-column.")
    if _FAILED.fullmatch(status := str(row.get("status"))) and not follow(result, suite.settings.lookup.blocks):
        advice = "Log it again, or pass --status-column none."
        raise source.error(line.place, f"it has no hits, and its status is {quoted(status)}. {advice}")
    mode = str(row.get("mode") or retrieval.mode).lower()
    if mode not in ("hybrid", "dense") or (SEARCH_MODE in suite.settings.flagged and mode != retrieval.mode):
        raise source.error(line.place, f"its search mode is {quoted(mode)}. It must be the suite's: hybrid or dense.")
    document = fixture_document(case, mode, case.scope or str(row.get("scope") or retrieval.kb_scope), accepted)
    if is_date_time(str(row.get("time"))):
        document["retrievedAt"] = row["time"]
    return document


def _by_rank(source: Source, place: str, hits: list[Any]) -> list[Any]:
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


def _id_field(source: Source, hits: Iterable[Any], labels: set[str]) -> str:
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


def _block_of(hit: Any, id_path: str) -> Any:
    if not isinstance(hit, dict):
        return {"docId": hit, "content": ""}
    ids, contents = _fields(hit, _ID_NAMES), _fields(hit, _CONTENT_NAMES)
    block = {"content": ""} | hit
    if ids:
        block["docId"] = ids.get(id_path, next(iter(ids.values())))
    if contents:
        block["content"] = next(iter(contents.values()))
    return block
