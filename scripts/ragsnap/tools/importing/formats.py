"""Tells the format of what is imported, and reads it."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.text import quoted
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.fixture_writer import FixtureJson
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.columns import CASE_NAMES, squeezed
from ragsnap.suite.tables.records import NoHeaderError, Records, read_table
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import beir, json_records, results, trec
from ragsnap.tools.importing.fields import by_role, find_roles, refusal, rows_with_plain_queries
from ragsnap.tools.importing.imported_cases import ImportedCase, imported_cases
from ragsnap.tools.importing.label_columns import with_label_roles
from ragsnap.tools.importing.label_paths import Corpus
from ragsnap.tools.importing.names import QUERY, keyword_fields, label_kind, named, query_fields
from ragsnap.tools.importing.packaged import parse_yaml, read_parquet
from ragsnap.tools.importing.queries import DEFAULT_LIMIT, Queries, sampled_queries
from ragsnap.tools.importing.query_lists import listed_queries
from ragsnap.tools.importing.traces import current_records

CASES, QUERIES, FIXTURES = KINDS = "cases", "queries", "fixtures"
_JSON_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*[\[{"\]]|(?:GET|POST) \S*_rank_eval)""")
_COLUMN_ADVICE = "Name the columns with --query-column and --docs-column (or --keywords-column)."


class ImportOptions(NamedTuple):
    """The flags of `import`, apart from those that the Source has."""

    # One of KINDS, where the user said which.
    kind: str | None
    corpus: Path | None
    overwrite: bool
    keep_labels: bool
    keep_private: bool
    limit: int | None
    sample: str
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
Content = CaseImport | Queries | FixtureImport


class Reader:
    def __init__(self, source: Source, options: ImportOptions, corpus: Corpus) -> None:
        self._source, self._options, self._kind, self._corpus = source, options, options.kind, corpus
        self._names_labels = any(source.columns.get(role, "none") != "none" for role in ("docs", "keywords", "grade"))

    def read(self) -> Content:
        source, options = self._source, self._options
        if not source.path.exists():
            raise source.error("", "not found. Name a file, or a BEIR, MTEB or TREC folder.")
        if source.path.is_dir() or options.topics or options.qrels:
            return self._data_set(
                *beir.read_dataset(source, options.split, options.subset, options.topics, options.qrels)
            )
        if source.suffix != ".parquet" and not source.is_workbook:
            if not source.text.strip():
                raise source.error("", "gives no case, since it is empty. Check that it was saved.")
            if source.suffix not in (".csv", ".yaml", ".yml") and (content := self._by_content(source.text)):
                return content
        if self._kind == FIXTURES:
            raise source.error("", "neither a TREC run nor a JSON log, so it cannot be imported as fixtures.")
        if source.suffix in (".yaml", ".yml"):
            return self._document(parse_yaml(source))
        return self._cases_or_queries(read_parquet(source) if source.suffix == ".parquet" else self._table())

    def _by_content(self, text: str) -> Content | None:
        """TREC and JSON files may have any suffix."""
        source, wants_queries = self._source, self._kind == QUERIES
        if not wants_queries and trec.is_run(text):
            return partial(results.from_run, source, trec.read_run(source, self._options.by_score))
        if trec.is_tagged_topics(text) or ("topic" in source.path.stem and text[:1].isdigit()):
            if wants_queries:
                return self._data_set(trec.labelled_topics(source, [source.path], []))
            return self._data_set(trec.read_pair(source, None, None))
        if not wants_queries and trec.is_qrels(text):
            return self._data_set(trec.read_pair(source, None, None))
        if ".json" in source.suffix or source.suffix == ".ndjson" or _JSON_START.match(text):
            return self._json()
        return None

    def _json(self) -> Content:
        source = self._source

        def typed(decoder: json.JSONDecoder) -> Records:
            """Results and params are stored whole, so there numbers stay numbers."""
            return json_records.records_in(replace(source, remarks={}), json_records.parse_json(source, decoder))

        if self._kind == FIXTURES:
            return partial(results.from_log, source, typed(jsonio.EDITED))
        return self._document(json_records.parse_json(source), typed)

    def _document(self, document: Any, typed: Callable[[json.JSONDecoder], Records] | None = None) -> Content:
        source, top = self._source, document if isinstance(document, dict) else {}
        if str(top.get("schemaVersion")).isdecimal() and "cases" in top:
            jsonio.check_version({"schemaVersion": int(top["schemaVersion"][:9])}, source.path)
        if isinstance(top.get("queries"), dict) and "relevant_docs" in top:
            return self._data_set(json_records.llama_index(source, top), _as_jsonl(top.get("corpus")))
        if isinstance(top.get("requests"), list):
            return self._data_set(list(json_records.rank_eval(source, top["requests"])))
        records = json_records.records_in(source, document)
        if typed and self._kind is None and not self._names_labels and results.is_log(records):
            # Results can be imported only for cases that are there.
            if self._corpus.suite.golden.exists() and not self._options.limit:
                return partial(results.from_log, source, typed(jsonio.EDITED))
            return self._queries(source, current_records(source, records))
        if typed and any(isinstance(record.get("params"), dict) for _, record in records):
            for (_, record), (_, exact) in zip(records, typed(json.JSONDecoder()), strict=True):
                if isinstance(record.get("params"), dict):
                    record["params"] = exact["params"]
        return self._cases_or_queries(records)

    def _data_set(self, records: Records, own_corpus: Path | str | None = None) -> CaseImport | Queries:
        """A format that says itself which are its queries and labels. Its records have `id`, `query` and `docs`."""
        if self._kind == QUERIES:
            return self._queries(replace(self._source, columns={"id": "id"}), records)
        roles = {role: [role] for role in ("id", "query", "docs") if self._source.columns.get(role) != "none"}
        return CaseImport(imported_cases(self._source, by_role(records, roles), self._corpus), own_corpus)

    def _cases_or_queries(self, records: Records) -> CaseImport | Queries:
        source = self._source
        records = current_records(source, records)
        if self._kind == QUERIES:
            return self._queries(source, records)
        roles = find_roles(source, records, CASE_NAMES)
        if roles["query"]:
            roles = with_label_roles(source, records, roles, self._corpus, self._kind == CASES)
        if any(roles.get(role) for role in ("docs", "keywords", "found", "unlabelled")):
            return CaseImport(imported_cases(source, rows_with_plain_queries(source, records, roles), self._corpus))
        if records and (self._kind == CASES or self._names_labels):
            raise refusal(source, records, "no query with its labels was found", _COLUMN_ADVICE)
        return self._queries(source, records)

    def _queries(self, source: Source, records: Records) -> Queries:
        options = self._options
        return sampled_queries(source, records, options.limit or DEFAULT_LIMIT, options.sample, options.keep_private)

    def _table(self) -> Records:
        """A table with labels, or else one with queries, or else a plain list."""
        source = self._source
        try:
            return read_table(source, self._heads_cases, "")
        except NoHeaderError:
            pass
        try:
            return read_table(source, self._heads_queries, "")
        except NoHeaderError as error:
            if not source.is_workbook and (records := listed_queries(source, self._kind == QUERIES)):
                return records
            wanted = quoted(source.columns["query"]) if "query" in source.columns else "a query"
            raise refusal(source, [("", error.sample)], f"no header row names {wanted}", _COLUMN_ADVICE) from None

    def _has_query(self, header: list[str]) -> bool:
        if chosen := self._source.columns.get("query"):
            # --query-column input.question may name a key inside the cells of the column `input`.
            return bool(
                named(header, [squeezed(chosen.rsplit(".", depth)[0]) for depth in range(chosen.count(".") + 1)])
            )
        return bool(query_fields(header))

    def _heads_cases(self, header: list[str]) -> bool:
        chosen = [squeezed(name) for name in self._source.columns.values()]
        has_labels = any(map(label_kind, header)) or keyword_fields(header) or len(named(header, chosen)) > 1
        return sum(map(bool, header)) > 1 and self._has_query(header) and bool(has_labels)

    def _heads_queries(self, header: list[str]) -> bool:
        source = self._source
        if source.is_workbook:
            return self._has_query(header)
        # A single column is a plain list. Below the first line, `text` or `q` is more likely part of a query.
        first_line = source.text.lstrip()[:10_000].partition("\n")[0]
        is_sure = source.suffix in (".csv", ".tsv") and (source.columns or named(header, QUERY[:-1], ""))
        is_first = all(name in first_line for name in header)
        return sum(map(bool, header)) > 1 and self._has_query(header) and bool(is_sure or is_first)


def _as_jsonl(nodes: Any) -> str | None:
    """LlamaIndex's corpus has the text of each node by its id."""
    if not isinstance(nodes, dict) or not all(isinstance(text, str) for text in nodes.values()):
        return None
    return "".join(jsonio.inline({"_id": key, "text": text}) + "\n" for key, text in nodes.items()) or None
