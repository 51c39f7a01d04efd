"""Tells the format of what is imported, and reads it into plain records."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.text import quoted
from ragsnap.suite.tables.columns import squeezed
from ragsnap.suite.tables.records import NoHeaderError, Records, read_table
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import beir, json_records, results, trec
from ragsnap.tools.importing.fields import names_labels, refusal
from ragsnap.tools.importing.names import COLUMN_ADVICE, QUERY, keyword_fields, label_kind, named, query_fields
from ragsnap.tools.importing.packaged import parse_yaml, read_parquet
from ragsnap.tools.importing.query_lists import listed_queries

CASES, QUERIES, FIXTURES = KINDS = "cases", "queries", "fixtures"
_JSON_START = re.compile(r"""\s*(?:\{\s*["}]|\[\s*[\[{"\]]|(?:GET|POST) \S*_rank_eval)""")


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


class Content(NamedTuple):
    # One of KINDS, where the format tells it. The records of CASES have just `id`, `query` and `docs`.
    kind: str | None
    # Empty for a file that can only be FIXTURES.
    records: Records
    # The documents that the labels refer to, where the source has them: a JSONL file, or its text.
    corpus: Path | str | None = None


def read_content(source: Source, options: ImportOptions) -> Content:
    if not source.path.exists():
        raise source.error("", "not found. Name a file, or a BEIR, MTEB or TREC folder.")
    if source.path.is_dir() or options.topics or options.qrels:
        return Content(CASES, *beir.read_dataset(source, options.split, options.subset, options.topics, options.qrels))
    if source.suffix != ".parquet" and not source.is_workbook:
        if not source.text.strip():
            raise source.error("", "gives no case, since it is empty. Check that it was saved.")
        if source.suffix not in (".csv", ".yaml", ".yml") and (content := _trec_or_json(source, options.kind)):
            return content
    if options.kind == FIXTURES:
        raise source.error("", "neither a TREC run nor a JSON log, so it cannot be imported as fixtures.")
    if source.suffix in (".yaml", ".yml"):
        return _document(source, parse_yaml(source))
    return Content(None, read_parquet(source) if source.suffix == ".parquet" else _table(source, options.kind))


def _trec_or_json(source: Source, wanted: str | None) -> Content | None:
    """These may have any suffix."""
    text = source.text
    if wanted != QUERIES and trec.is_run(text):
        return Content(FIXTURES, [])
    has_topics = trec.is_tagged_topics(text) or ("topic" in source.path.stem and text[:1].isdigit())
    if has_topics and wanted == QUERIES:
        return Content(CASES, trec.labelled_topics(source, [source.path], []))
    if has_topics or (wanted != QUERIES and trec.is_qrels(text)):
        return Content(CASES, trec.read_pair(source, None, None))
    if ".json" in source.suffix or source.suffix == ".ndjson" or _JSON_START.match(text):
        return Content(FIXTURES, []) if wanted == FIXTURES else _json(source, wanted)
    return None


def _json(source: Source, wanted: str | None) -> Content:
    content = _document(source, json_records.parse_json(source))
    if not (content.kind or wanted or names_labels(source)) and results.is_log(content.records):
        return Content(FIXTURES, content.records)
    if any(isinstance(record.get("params"), dict) for _, record in content.records):
        typed = json_records.typed_records(source, json.JSONDecoder())
        for (_, record), (_, exact) in zip(content.records, typed, strict=True):
            if isinstance(record.get("params"), dict):
                record["params"] = exact["params"]
    return content


def _document(source: Source, document: Any) -> Content:
    top = document if isinstance(document, dict) else {}
    if str(top.get("schemaVersion")).isdecimal() and "cases" in top:
        jsonio.check_version({"schemaVersion": int(top["schemaVersion"][:9])}, source.path)
    if isinstance(top.get("queries"), dict) and "relevant_docs" in top:
        return Content(CASES, *json_records.llama_index(source, top))
    if isinstance(top.get("requests"), list):
        return Content(CASES, list(json_records.rank_eval(source, top["requests"])))
    return Content(None, json_records.records_in(source, document))


def _table(source: Source, wanted: str | None) -> Records:
    """A table with labels, or else one with queries, or else a plain list."""
    for is_header in (_heads_cases, _heads_queries):
        try:
            return read_table(source, partial(is_header, source), "")
        except NoHeaderError as error:
            sample = error.sample
    if not source.is_workbook and (records := listed_queries(source, wanted == QUERIES)):
        return records
    query = quoted(source.columns["query"]) if "query" in source.columns else "a query"
    raise refusal(source, [("", sample)], f"no header row names {query}", COLUMN_ADVICE)


def _has_query(source: Source, header: list[str]) -> bool:
    if chosen := source.columns.get("query"):
        # --query-column input.question may name a key inside the cells of the column `input`.
        return bool(named(header, [squeezed(chosen.rsplit(".", depth)[0]) for depth in range(chosen.count(".") + 1)]))
    return bool(query_fields(header))


def _heads_cases(source: Source, header: list[str]) -> bool:
    chosen = [squeezed(name) for name in source.columns.values()]
    has_labels = any(map(label_kind, header)) or keyword_fields(header) or len(named(header, chosen)) > 1
    return sum(map(bool, header)) > 1 and _has_query(source, header) and bool(has_labels)


def _heads_queries(source: Source, header: list[str]) -> bool:
    if source.is_workbook:
        return _has_query(source, header)
    # A single column is a plain list. Below the first line, `text` or `q` is more likely part of a query.
    first_line = source.text.lstrip()[:10_000].partition("\n")[0]
    is_sure = source.suffix in (".csv", ".tsv") and (source.columns or named(header, QUERY[:-1], ""))
    is_first = all(name in first_line for name in header)
    return sum(map(bool, header)) > 1 and _has_query(source, header) and bool(is_sure or is_first)
