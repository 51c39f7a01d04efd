"""A JSON log of queries and their results, as fixtures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.schema import is_date_time
from ragsnap.base.text import listed, quoted
from ragsnap.gate.explain.label_check import query_key
from ragsnap.suite.cases.golden import Case, id_text, params_text
from ragsnap.suite.recording.blocks import follow, lookup_result
from ragsnap.suite.recording.fixture_writer import FixtureJson, fixture_document
from ragsnap.suite.recording.replies import accepted_result
from ragsnap.suite.settings.declarations import SEARCH_MODE
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.cells import tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, PLAIN_LABEL_NAMES, assign_roles
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import hits
from ragsnap.tools.importing.results import readable

_NAMES = {
    "results": "lookupresult blocks results hits retrieved retrieveddocs retrievedids retrieveddocids "
    "retrievedcontextids sourcedocuments ranking docs docids documents",
    "time": "retrievedat timestamp time",
    "mode": "searchmode",
    "params": "caseparams params",
} | {role: CASE_NAMES[role] for role in ("query", "id", "scope")}
_QUERIES_ALONE = "To take its queries as new cases, add --as queries."


class _Line(NamedTuple):
    place: str
    record: dict[str, Any]
    # The record's values by role.
    row: dict[str, Any]
    # Whether the log named the case, or has its query letter for letter.
    is_exact: bool = True


def is_log(source: Source, records: Records) -> bool:
    """A record with both results and labels counts as a case, unless --as says otherwise."""
    # A line that reports a failure may have no results.
    for _, record in records[:100]:
        if assign_roles(record, PLAIN_LABEL_NAMES, source.columns).keys() & PLAIN_LABEL_NAMES.keys():
            return False
        if name := assign_roles(record, _NAMES, {}).get("results"):
            return isinstance(record[name], list | dict | None)
    return bool(records) and all(record.get("error") for _, record in records)


def from_log(source: Source, records: Records, cases: Sequence[Case], suite: Suite) -> list[FixtureJson]:
    lines = _lines_by_case(source, records, cases)
    if missing := [case.case_id for case in cases if case.case_id not in lines]:
        raise source.error(
            "", f"has no result for {listed(missing, 50)}. Log every case; an empty list is a result. {_QUERIES_ALONE}"
        )
    results = {case_id: _ranked(source, line, suite) for case_id, line in lines.items()}
    every_hit = (hit for result in results.values() if isinstance(result, list) for hit in result)
    id_path = hits.id_field(source, every_hit, {doc for case in cases for doc in case.grades})
    documents = []
    for case in cases:
        result = results[case.case_id]
        if isinstance(result, list):
            result = lookup_result([hits.block_of(hit, id_path) for hit in result])
        documents.append(_fixture(source, lines[case.case_id], case, result, suite))
    if len(modes := {document["searchMode"] for document in documents}) > 1:
        raise source.error("", f"mixes the search modes {listed(sorted(modes))}. Import one of them.")
    return readable(source, documents, suite)


def _lines_by_case(source: Source, records: Records, cases: Sequence[Case]) -> dict[str, _Line]:
    by_id = {case.case_id: case for case in cases}
    by_query: dict[str, list[Case]] = {}
    for case in cases:
        by_query.setdefault(query_key(case.query), []).append(case)
    chosen = {"results" if role == "docs" else role: name for role, name in source.columns.items()}
    layouts = {keys: assign_roles(keys, _NAMES, chosen) for keys in {tuple(record) for _, record in records}}
    lines: dict[str, _Line] = {}
    for place, record in records:
        row = {role: record[name] for role, name in layouts[tuple(record)].items()}
        named = by_id.get(id_text(row["id"])) if isinstance(row.get("id"), str | int) else None
        query = tidy_query(str(row.get("query", named.query if named else ""))).strip()
        if named and query != tidy_query(named.query).strip():
            raise source.error(place, f"has another query than the case {quoted(named.case_id)}. Log it again.")
        matches = _cases_asked(row, named, by_query.get(query_key(query), []))
        # An unlabelled case stands for every spelling of its query, and any other for its own alone.
        matches = [case for case in matches if case.unlabelled or tidy_query(case.query).strip() == query]
        if not matches:
            source.remark("Not imported, since no case has this id or query", place)
        for case in matches:
            line = _Line(place, record, row, tidy_query(case.query).strip() == query)
            if case.case_id in lines and lines[case.case_id].is_exact > line.is_exact:
                continue
            if case.case_id in lines:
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
        blocks[:] = hits.by_rank(source, line.place, blocks)
        return results
    results = hits.unwrapped(results)
    return hits.by_rank(source, line.place, results) if isinstance(results, list) else results


def _fixture(source: Source, line: _Line, case: Case, result: Any, suite: Suite) -> FixtureJson:
    retrieval, row = suite.settings.retrieval, line.row
    try:
        accepted = accepted_result(result, case.case_id, suite, line.record)
    except InputError as error:
        raise source.error(line.place, str(error)) from None
    if not isinstance(result, dict):
        keys = listed(list(line.record), 20)
        raise source.error(line.place, f"no list of results among {keys}. Name it with --docs-column.")
    mode = str(row.get("mode") or retrieval.mode).lower()
    if mode not in ("hybrid", "dense") or (SEARCH_MODE in suite.settings.flagged and mode != retrieval.mode):
        raise source.error(line.place, f"its search mode is {quoted(mode)}. It must be the suite's: hybrid or dense.")
    document = fixture_document(case, mode, case.scope or str(row.get("scope") or retrieval.kb_scope), accepted)
    return document | ({"retrievedAt": row["time"]} if is_date_time(str(row.get("time"))) else {})
