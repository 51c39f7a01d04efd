"""Tells the format of what is imported, and reads it."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.text import listed
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.fixture_writer import FixtureJson
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.records import HeaderTest, NoHeaderError, Records, is_workbook, read_table
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing import beir, json_cases, label_columns, logs, queries, results, trec, yaml_files
from ragsnap.tools.importing.imported_cases import COLUMN_ADVICE, ImportedCase, imported_cases, is_case_header
from ragsnap.tools.importing.nesting import flattened
from ragsnap.tools.importing.parquet import is_parquet, read_parquet
from ragsnap.tools.importing.queries import Queries

CASES, QUERIES, FIXTURES = KINDS = "cases", "queries", "fixtures"
_LIST_SUFFIXES = ("", ".txt", ".text", ".log", ".lst", ".list", ".md", ".csv", ".tsv")
_JSON_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*[\[{"\]]|(?:GET|POST) \S*_rank_eval)""")


class Choices(NamedTuple):
    # One of KINDS, where the user said which.
    kind: str | None
    split: str | None
    subset: str | None
    topics: Path | None
    qrels: Path | None
    by_score: bool
    limit: int | None
    # Results can be imported only for cases that are there.
    has_cases: bool


class CaseImport(NamedTuple):
    imported: list[ImportedCase]
    # The documents that the labels refer to, where the source has them: a JSONL file, or its text.
    corpus: Path | str | None = None


FixtureImport = Callable[[list[Case], Suite], list[FixtureJson]]


def read(source: Source, choices: Choices) -> CaseImport | Queries | FixtureImport:
    if not source.path.exists():
        raise source.error("", "not found. Name a file, or a BEIR, MTEB or TREC folder.")
    may_be_beir = source.path.is_dir() and not choices.topics
    if may_be_beir and (dataset := beir.read_dataset(source, choices.split, choices.subset, choices.qrels)):
        return _cases_or_queries(source, dataset.records, choices, dataset.corpus)
    if source.path.is_dir() or choices.topics or choices.qrels:
        return _trec(source, choices, is_qrels=bool(choices.topics))
    text = None if is_workbook(source) or is_parquet(source) else source.text()
    if text is not None and not text.strip():
        raise source.error("", "gives no case, since it is empty. Check that it was saved.")
    if text is not None and source.suffix not in (".csv", *yaml_files.SUFFIXES):
        if choices.kind != QUERIES and trec.is_run(text):
            return partial(results.from_run, source, trec.read_run(source, text, choices.by_score))
        is_topics = trec.is_tagged_topics(text) or ("topic" in source.path.stem and text[:1].isdigit())
        if is_topics and choices.kind == QUERIES:
            topics = trec.read_topics(source).items()
            return _queries(source, [(f"topic {key}", {"qid": key, "query": query}) for key, query in topics], choices)
        if is_topics or (choices.kind != QUERIES and trec.is_qrels(text)):
            return _trec(source, choices, trec.is_qrels(text))
        if ".json" in source.suffix or source.suffix == ".ndjson" or _JSON_START.match(text):
            return _json(source, text, choices)
    if choices.kind == FIXTURES:
        raise source.error("", "neither a TREC run nor a JSON log, so it cannot be imported as fixtures.")
    if is_parquet(source):
        return _cases_or_queries(source, flattened(source, read_parquet(source)), choices)
    if text is not None and source.suffix in yaml_files.SUFFIXES:
        document = yaml_files.parse_yaml(source, text)
        jsonio.check_nesting(document, source.path)
        return _from_document(source, document, json_cases.records_in(source, document, False), choices)
    return _cases_or_queries(source, _table(source, text, choices), choices)


def _cases_or_queries(
    source: Source, records: Records, choices: Choices, corpus: Path | str | None = None
) -> CaseImport | Queries:
    if choices.kind != QUERIES:
        label_columns.recognise_documents(source, records)
    headers = [list(keys) for keys in {tuple(record) for _, record in records}]
    has_labels = any(is_case_header(source, header) for header in headers)
    is_list = not has_labels and any(queries.is_query_header(source, header) for header in headers)
    if choices.kind is None and is_list and not _names_labels(source):
        label_columns.refuse_unknown_labels(source, records)
        return _queries(source, records, choices)
    if choices.kind == QUERIES:
        return _queries(source, records, choices)
    if choices.limit:
        raise source.error("", "has labels, and --limit is for queries. Leave it out, or add --as queries.")
    if choices.kind is None:
        label_columns.refuse_a_log(source, records)
    return CaseImport(imported_cases(source, records), corpus)


def _names_labels(source: Source) -> bool:
    return any(source.columns.get(role, "none") != "none" for role in ("docs", "keywords", "grade"))


def _queries(source: Source, records: Records, choices: Choices) -> Queries:
    return queries.most_frequent(source, records, choices.limit or queries.DEFAULT_LIMIT)


def _table(source: Source, text: str | None, choices: Choices) -> Records:
    """A table with labels, or else one with queries, or else a plain list."""

    def under(is_header: HeaderTest) -> Records | NoHeaderError:
        trial = replace(source, remarks={})
        try:
            records = read_table(trial, is_header, COLUMN_ADVICE, text)
        except NoHeaderError as error:
            return error
        source.remarks |= trial.remarks
        return records

    is_table = text is None or source.suffix in (".csv", ".tsv")
    first_line = next(numbered_lines(text or ""), (0, ""))[1]

    def is_query_header(header: list[str]) -> bool:
        if text is not None and sum(map(bool, header)) < 2:
            return False  # A single column is a plain list, in which a comma is part of the query.
        is_first = text is None or all(name in first_line for name in header)
        return (
            queries.is_query_header(source, header) if is_first else is_table and queries.is_sure_header(source, header)
        )

    found = under(partial(is_case_header, source))
    if isinstance(found, NoHeaderError) and not _names_labels(source):
        found = under(is_query_header)
        is_certain = choices.kind == QUERIES
        may_be_list = is_certain or (choices.kind is None and source.suffix in _LIST_SUFFIXES)
        if isinstance(found, NoHeaderError) and text and may_be_list:
            found = queries.listed_queries(source, text, is_certain) or found
    if isinstance(found, NoHeaderError):
        raise found
    return found


def _trec(source: Source, choices: Choices, is_qrels: bool) -> CaseImport | Queries:
    folder = source.path if source.path.is_dir() else source.path.parent

    def partner(what: str, *words: str) -> Path:
        named = (path for path in sorted(folder.iterdir()) if any(word in path.name.lower() for word in words))
        found = [path for path in named if path.is_file() and path != source.path]
        if len(found) != 1:
            seen = f"there are several: {listed([path.name for path in found])}" if found else "none was found there"
            kinds = "TREC" if given else "BEIR, MTEB and TREC"
            alone = ", or take the topics alone with --as queries" if what == "qrels" and given else ""
            raise source.error("", f"{kinds} cases need {what}, and {seen}. Name the file with --{what}{alone}.")
        return found[0]

    given = None if source.path.is_dir() else source.path
    qrels = choices.qrels or (given if is_qrels else None) or partner("qrels", "qrel")
    topics = choices.topics or (None if is_qrels else given) or partner("topics", "topic", "queries")
    return _cases_or_queries(source, trec.labelled_topics(source, [topics], [qrels]), choices)


def _json(source: Source, text: str, choices: Choices) -> CaseImport | Queries | FixtureImport:
    def exact(decoder: json.JSONDecoder) -> Records:
        """Results and params are stored whole, so there numbers stay numbers."""
        return json_cases.records_in(replace(source, remarks={}), *json_cases.parse_any(source, text, decoder))

    document, is_lines = json_cases.parse_any(source, text)
    records = json_cases.records_in(source, document, is_lines)
    is_log = choices.kind is None and logs.is_log(source, records)
    if choices.kind == FIXTURES or (is_log and choices.has_cases and not choices.limit):
        return partial(logs.from_log, source, exact(jsonio.EDITED))
    if is_log and not any(is_case_header(source, list(record)) for _, record in records[:1]):
        return _queries(source, flattened(source, records), choices)
    if any(isinstance(record.get("params"), dict) for _, record in records):
        for (_, record), (_, typed) in zip(records, exact(json.JSONDecoder()), strict=True):
            record.update({"params": typed["params"]} if isinstance(record.get("params"), dict) else {})
    return _from_document(source, document, records, choices)


def _from_document(source: Source, document: Any, records: Records, choices: Choices) -> CaseImport | Queries:
    if isinstance(document, dict) and str(document.get("schemaVersion")).isdecimal() and "cases" in document:
        jsonio.check_version({"schemaVersion": int(document["schemaVersion"][:9])}, source.path)
    nodes = document.get("corpus") if isinstance(document, dict) else None
    if not isinstance(nodes, dict) or not all(isinstance(passage, str) for passage in nodes.values()):
        nodes = {}
    lines = (json.dumps({"_id": key, "text": passage}, ensure_ascii=False) + "\n" for key, passage in nodes.items())
    return _cases_or_queries(source, flattened(source, records), choices, "".join(lines) or None)
