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
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import HeaderTest, NoHeaderError, Records, is_workbook, read_table
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing import beir, json_cases, queries, results, trec
from ragsnap.tools.importing.imported_cases import COLUMN_ADVICE, ImportedCase, imported_cases, is_case
from ragsnap.tools.importing.json_cases import JSON_COLUMNS, flattened
from ragsnap.tools.importing.label_columns import LabelColumns, may_name_labels
from ragsnap.tools.importing.label_paths import Corpus
from ragsnap.tools.importing.packaged import YAML_SUFFIXES, is_parquet, parse_yaml, read_parquet
from ragsnap.tools.importing.queries import Queries

CASES, QUERIES, FIXTURES = KINDS = "cases", "queries", "fixtures"
_LIST_SUFFIXES = ("", ".txt", ".text", ".log", ".lst", ".list", ".md", ".csv", ".tsv")
_JSON_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*[\[{"\]]|(?:GET|POST) \S*_rank_eval)""")


class ImportOptions(NamedTuple):
    """The flags of `import`, apart from those that the Source has."""

    # One of KINDS, where the user said which.
    kind: str | None
    corpus: Path | None
    overwrite: bool
    keep_labels: bool
    limit: int | None
    split: str | None
    subset: str | None
    topics: Path | None
    qrels: Path | None
    by_score: bool


class CaseImport(NamedTuple):
    cases: list[ImportedCase]
    # The documents that the labels refer to, where the source has them: a JSONL file, or its text.
    corpus: Path | str | None = None


FixtureImport = Callable[[list[Case], Suite], list[FixtureJson]]


class Reader:
    def __init__(self, source: Source, options: ImportOptions, corpus: Corpus) -> None:
        self._source, self._options, self._kind, self._corpus = source, options, options.kind, corpus
        self._names_labels = any(source.columns.get(role, "none") != "none" for role in ("docs", "keywords", "grade"))

    def read(self) -> CaseImport | Queries | FixtureImport:
        source, options = self._source, self._options
        if not source.path.exists():
            raise source.error("", "not found. Name a file, or a BEIR, MTEB or TREC folder.")
        may_be_beir = source.path.is_dir() and not options.topics
        if may_be_beir and (dataset := beir.read_dataset(source, options.split, options.subset, options.qrels)):
            return self._cases_or_queries(*dataset)
        if source.path.is_dir() or options.topics or options.qrels:
            return self._trec(is_qrels=bool(options.topics))
        text = None if is_workbook(source) or is_parquet(source) else source.text()
        if text is not None and not text.strip():
            raise source.error("", "gives no case, since it is empty. Check that it was saved.")
        if text and source.suffix not in (".csv", *YAML_SUFFIXES) and (content := self._by_content(text)):
            return content
        if self._kind == FIXTURES:
            raise source.error("", "neither a TREC run nor a JSON log, so it cannot be imported as fixtures.")
        if is_parquet(source):
            return self._cases_or_queries(read_parquet(source))
        if text and source.suffix in YAML_SUFFIXES:
            document = parse_yaml(source, text)
            jsonio.check_nesting(document, source.path)
            return self._from_document(document, json_cases.records_in(source, document, False))
        return self._cases_or_queries(self._table(text))

    def _by_content(self, text: str) -> CaseImport | Queries | FixtureImport | None:
        """TREC and JSON files may have any suffix."""
        source, wants_queries = self._source, self._kind == QUERIES
        if not wants_queries and trec.is_run(text):
            return partial(results.from_run, source, trec.read_run(source, text, self._options.by_score))
        is_topics = trec.is_tagged_topics(text) or ("topic" in source.path.stem and text[:1].isdigit())
        if is_topics and wants_queries:
            topics = trec.read_topics(source).items()
            return self._cases_or_queries([(f"topic {key}", {"qid": key, "query": query}) for key, query in topics])
        if is_topics or (not wants_queries and trec.is_qrels(text)):
            return self._trec(trec.is_qrels(text))
        if ".json" in source.suffix or source.suffix == ".ndjson" or _JSON_START.match(text):
            return self._json(text)
        return None

    def _cases_or_queries(
        self, records: Records, own_corpus: Path | str | None = None, is_log: bool = False
    ) -> CaseImport | Queries:
        source, limit = self._source, self._options.limit
        records = flattened(source, records)
        if self._kind == QUERIES:
            return queries.most_frequent(source, records, limit)
        columns = LabelColumns(source, records, self._corpus, has_results=is_log)
        names = columns.case_names(is_certain=self._kind == CASES)
        headers = {tuple(record) for _, record in records}
        has_labels = any(is_case(assign_roles(header, names, source.columns)) for header in headers)
        if self._kind is None and not has_labels and not self._names_labels:
            query_keys = {queries.query_column(source, list(header)) for header in headers}
            if any(query_keys) and not is_log:
                columns.refuse_unknown_labels(query_keys)
            if any(query_keys) or is_log:
                return queries.most_frequent(source, records, limit)
        if limit:
            raise source.error("", "has labels, and --limit is for queries. Leave it out, or add --as queries.")
        return CaseImport(imported_cases(source, records, names, self._corpus), own_corpus)

    def _table(self, text: str | None) -> Records:
        """A table with labels, or else one with queries, or else a plain list."""
        source = self._source
        is_table = text is None or source.suffix in (".csv", ".tsv")
        first_line = next(numbered_lines(text or ""), (0, ""))[1]
        # --query-column input.question names a key inside the cells of the column `input`.
        parents = {squeezed(name.partition(".")[0]) for name in source.columns.values() if "." in name}

        def is_case_header(header: list[str]) -> bool:
            roles = assign_roles(header, CASE_NAMES, source.columns)
            if is_case(roles) or not parents.isdisjoint(map(squeezed, header)):
                return True
            others = (name for name in header if name != roles.get("query") and len(name.split()) < 5)
            return "query" in roles and is_table and any(map(may_name_labels, others))

        def is_query_header(header: list[str]) -> bool:
            if text is not None and sum(map(bool, header)) < 2:
                # A single column is a plain list, in which a comma is part of the query, unless its cells are JSON.
                return '\n"{' in text and squeezed("".join(header)) in JSON_COLUMNS
            if text is None or all(name in first_line for name in header):
                return bool(queries.query_column(source, header))
            return is_table and queries.is_sure_header(source, header)

        try:
            return self._under(is_case_header, text)
        except NoHeaderError:
            if self._names_labels:
                raise
        try:
            return self._under(is_query_header, text)
        except NoHeaderError:
            may_be_list = self._kind == QUERIES or (self._kind is None and source.suffix in _LIST_SUFFIXES)
            if text and may_be_list and (records := queries.listed_queries(source, text, self._kind == QUERIES)):
                return records
            raise

    def _under(self, is_header: HeaderTest, text: str | None) -> Records:
        """An attempt that finds no header leaves no remarks."""
        attempt = replace(self._source, remarks={})
        records = read_table(attempt, is_header, COLUMN_ADVICE, text)
        self._source.remarks |= attempt.remarks
        return records

    def _trec(self, is_qrels: bool) -> CaseImport | Queries:
        qrels, topics, path = self._options.qrels, self._options.topics, self._source.path
        if path.is_file() and is_qrels:
            qrels = qrels or path
        elif path.is_file():
            topics = topics or path
        qrels = qrels or self._file_beside("qrels", "qrel")
        topics = topics or self._file_beside("topics", "topic", "queries")
        return self._cases_or_queries(trec.labelled_topics(self._source, [topics], [qrels]))

    def _file_beside(self, what: str, *words: str) -> Path:
        given = self._source.path
        folder = given if given.is_dir() else given.parent
        named = (path for path in sorted(folder.iterdir()) if any(word in path.name.lower() for word in words))
        found = [path for path in named if path.is_file() and path != given]
        if len(found) == 1:
            return found[0]
        seen = f"there are several: {listed([path.name for path in found])}" if found else "none was found there"
        kinds = "BEIR, MTEB and TREC" if given.is_dir() else "TREC"
        alone = ", or take the topics alone with --as queries" if what == "qrels" and given.is_file() else ""
        raise self._source.error("", f"{kinds} cases need {what}, and {seen}. Name the file with --{what}{alone}.")

    def _json(self, text: str) -> CaseImport | Queries | FixtureImport:
        source = self._source

        def exact(decoder: json.JSONDecoder) -> Records:
            """Results and params are stored whole, so there numbers stay numbers."""
            return json_cases.records_in(replace(source, remarks={}), *json_cases.parse_any(source, text, decoder))

        document, is_lines = json_cases.parse_any(source, text)
        records = json_cases.records_in(source, document, is_lines)
        is_log = self._kind is None and results.is_log(source, records)
        # Results can be imported only for cases that are there.
        if self._kind == FIXTURES or (is_log and self._corpus.suite.golden.exists() and not self._options.limit):
            return partial(results.from_log, source, exact(jsonio.EDITED))
        if any(isinstance(record.get("params"), dict) for _, record in records):
            for (_, record), (_, typed) in zip(records, exact(json.JSONDecoder()), strict=True):
                if isinstance(record.get("params"), dict):
                    record["params"] = typed["params"]
        return self._cases_or_queries(records, is_log=True) if is_log else self._from_document(document, records)

    def _from_document(self, document: Any, records: Records) -> CaseImport | Queries:
        top = document if isinstance(document, dict) else {}
        if str(top.get("schemaVersion")).isdecimal() and "cases" in top:
            jsonio.check_version({"schemaVersion": int(top["schemaVersion"][:9])}, self._source.path)
        nodes = top.get("corpus")
        if not isinstance(nodes, dict) or not all(isinstance(passage, str) for passage in nodes.values()):
            nodes = {}
        lines = (json.dumps({"_id": key, "text": passage}, ensure_ascii=False) + "\n" for key, passage in nodes.items())
        return self._cases_or_queries(records, "".join(lines) or None)
