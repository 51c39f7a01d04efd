"""A list or log of queries that have no labels."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ragsnap.base.text import listed, quoted
from ragsnap.suite.cases.golden import query_key
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, first_usual, own_name
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing.imported_cases import ImportedCase, known_keys, readable_id, rows_of, tags_of

DEFAULT_LIMIT = 200
_NAMES = {
    "query": f"{CASE_NAMES['query']} topqueries searchphrase search term keyword keywords message",
    # A plain `id` numbers a log's lines, and not its queries.
    "id": "caseid queryid questionid qid topicid",
    "count": "count frequency freq searches totalsearches totaluniquesearches searchcount querycount eventcount "
    "occurrences times impressions total n",
    "scope": CASE_NAMES["scope"],
    "tags": CASE_NAMES["tags"],
}
_SURE_NAMES = " ".join(name for name in _NAMES["query"].split() if re.search("que[rs]|search", name))
# What `sort | uniq -c` prints, and a number on either side of a tab.
_NUMBERED_LINES = [
    re.compile(r"(?P<count>\d+) (?P<query>.*)"),
    re.compile(r"(?P<number>\d+)\t(?P<query>[^\t]*)"),
    re.compile(r"(?P<query>[^\t]*)\t(?P<count>\d+)"),
]
# Colour codes and padding, which a logger adds and nobody typed.
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_COMMENTS = ("# ", "## ", "### ")
_BULLET = re.compile(r"(?:[-*•]|\d{1,4}[.)]) +")
_SERVER_LINE = re.compile(r"\[?(?:\d{4}-\d\d-\d\d[T ]\d\d:|\d+\.\d+\.\d+\.\d+ |[A-Z][a-z]{2} +\d+ \d\d:)")
_PRIVATE = re.compile(
    r"\w@\w[\w-]*+\.\w|(?:\d[ .()-]{0,2}){9}|\b(?=[a-zA-Z_-]{0,40}\d)(?=[\d_-]{0,40}[a-zA-Z])[\w-]{28}"
)


class Queries(NamedTuple):
    # The most frequent first.
    cases: list[ImportedCase]
    asked: int
    distinct: int
    # How many of those asked were one of those taken.
    covered: int


def query_column(source: Source, header: list[str]) -> str:
    return assign_roles(header, _NAMES, source.columns).get("query", "")


def is_sure_header(source: Source, header: list[str]) -> bool:
    """Below the first row, a word such as `text` or `q` is more likely someone's query."""
    return "query" in assign_roles(header, {"query": _SURE_NAMES}, source.columns)


def listed_queries(source: Source, text: str, is_certain: bool) -> Records | None:
    """One query to a line. None where the lines have columns."""
    lines = list(numbered_lines(text))
    if source.suffix == ".csv":
        lines = _single_column(text)
        header = next((at for at, (_, line) in enumerate(lines[:5]) if is_sure_header(source, [line])), 0)
        for number, _ in lines[:header]:
            source.remark("Skipped above the header", f"row {number}")
        lines = lines[header:]
    for number, line in lines:
        if line.startswith(_COMMENTS):
            source.remark("Skipped as a comment", f"line {number}")
    lines = [(number, line) for number, line in lines if not line.startswith(_COMMENTS)]
    if lines and query_column(source, [lines[0][1]]):
        lines, is_certain = lines[1:], True
    for pattern in _NUMBERED_LINES:
        found = [pattern.fullmatch(line) for _, line in lines]
        is_uniq = pattern is _NUMBERED_LINES[0]
        if lines and all(found) and (not is_uniq or re.search(r"(?m)^ +\d", text)):
            return _numbered_records(lines, [each.groupdict() for each in found if each])
    texts = [line for _, line in lines]
    if not is_certain and (not texts or _has_columns(source, texts)):
        return None
    if not is_certain and 2 * sum(bool(_SERVER_LINE.match(line)) for line in texts) > len(texts):
        raise source.error(
            "", "looks like a server's log. Take the queries out of it first: one to a line, or as CSV or JSONL."
        )
    if all(_BULLET.match(line) for _, line in lines):
        lines = [(number, _BULLET.sub("", line, count=1)) for number, line in lines]
    elif source.suffix == ".md" and not is_certain:
        return None  # More likely a document than a list.
    return [(f"line {number}", {"query": line}) for number, line in lines]


def _has_columns(source: Source, lines: list[str]) -> bool:
    delimiters = "\t;|," if source.suffix == ".csv" else "\t;|"
    if any(all(delimiter in line for line in lines[:50]) for delimiter in delimiters):
        return True
    # The header of a golden set whose query column is missing.
    return "docs" in assign_roles(re.split("[,;\t|]", lines[0]), CASE_NAMES, {}) and not lines[0].isalpha()


def _single_column(text: str) -> list[tuple[int, str]]:
    """A comma is part of the query, whether or not it was put in quotes."""
    try:
        rows = [",".join(row).strip(" ,") for row in csv.reader(io.StringIO(text), strict=True)]
    except csv.Error:
        return list(numbered_lines(text))
    return [(number, row) for number, row in enumerate(rows, 1) if row]


def _numbered_records(lines: list[tuple[int, str]], rows: list[dict[str, Any]]) -> Records:
    """Numbers in front are ids if no two are equal and they do not fall, as counts in a sorted list do."""
    numbers = [int(row["number"][:18]) for row in rows if "number" in row]
    are_ids = len(set(numbers)) == len(numbers) and numbers != sorted(numbers, reverse=True)
    for row in rows if numbers else ():
        row["qid" if are_ids else "count"] = row.pop("number")
    return [(f"line {number}", row) for (number, _), row in zip(lines, rows, strict=True)]


@dataclass
class _Repeats:
    """All the times that one query was asked."""

    place: str
    spellings: Counter[str] = field(default_factory=Counter)
    ids: set[str] = field(default_factory=set)
    tags: dict[str, None] = field(default_factory=dict)


def most_frequent(source: Source, records: Records, limit: int | None) -> Queries:
    limit = limit or DEFAULT_LIMIT
    keys, names = known_keys(source, records), _NAMES
    # In a service's log, a line with a `message` and no `query` is about something else.
    if first_usual(map(own_name, keys), f"{_SURE_NAMES} q"):
        names = _NAMES | {"query": f"{_SURE_NAMES} q input"}
    rows = rows_of(source, records, names)
    if rows and not any("query" in row.keys for row in rows):
        raise source.error("", f"no query among the keys {listed(keys, 20)}. Name it with --query-column.")
    for name in sorted({row.keys["count"] for row in rows if "count" in row.keys}):
        source.remark("Taken as how often a query was asked (--count-column none counts the rows)", name)
    groups: dict[tuple[str, str], _Repeats] = {}
    for place, row, _ in rows:
        if isinstance(row.get("query"), list | dict):
            source.remark("Not imported, since the query is not text", place)
            continue
        query, scope, case_id = (cells.text_of(row.get(role), source, place) for role in ("query", "scope", "id"))
        query = " ".join(_CONTROL.sub(" ", cells.tidy_query(query)).split())
        if not re.search(r"\w", query):
            source.remark("Not imported, since there is no query", place)
            continue
        key = query_key(query), scope
        repeats = groups.get(key) or groups.setdefault(key, _Repeats(place))
        repeats.spellings[query] += _count(source, place, row.get("count"))
        repeats.ids.add(case_id)
        repeats.tags |= dict.fromkeys(tags_of(source, place, row.get("tags")))
    ranked = sorted(groups.items(), key=lambda group: -group[1].spellings.total())
    ids = [case_id for repeats in groups.values() for case_id in repeats.ids]
    has_own_ids = all(ids) and len(set(ids)) == len(ids) == len(groups)
    taken = [_case(source, key, repeats, has_own_ids) for key, repeats in ranked[:limit]]
    counts = [repeats.spellings.total() for _, repeats in ranked]
    return Queries(taken, sum(counts), len(counts), sum(counts[:limit]))


def _count(source: Source, place: str, value: Any) -> int:
    text = cells.text_of(value, source, place)
    if re.fullmatch(r"\d(?:\.\d+)?[eE]\+?\d\d?", text):
        return round(float(text))
    # 1,204 and 1.204 and 1 204 are thousands, since a count is whole.
    found = re.fullmatch(r"(\d{1,3}(?:[,.'’\s]\d{3})+|\d{1,15})(?:[.,]0{1,2})?", text or "1")
    if not found:
        raise source.error(
            place, f"the count {quoted(text, 40)} is not a whole number. Mend it, or pass --count-column none."
        )
    return int(re.sub(r"\D", "", found[1]))


def _case(source: Source, key: tuple[str, str], repeats: _Repeats, has_own_id: bool) -> ImportedCase:
    query = repeats.spellings.most_common(1)[0][0]
    if _PRIVATE.search(query):
        source.remark("May hold an address, a long number or a key", f"{repeats.place} {quoted(query, 60)}")
    # An id from the merged form stays the same when another spelling becomes the commonest.
    case_id = min(repeats.ids) if has_own_id else readable_id(*key)
    case = ImportedCase(repeats.place, query, case_id, tags=list(repeats.tags))
    if scope := key[1]:
        case.options["kbScope"] = scope
    case.options["unlabelled"] = True
    return case
