"""A list or log of queries that have no labels."""

import csv
import io
import re
from collections import Counter
from typing import Any, NamedTuple

from ragsnap.base.text import listed, quoted
from ragsnap.gate.explain.label_check import query_key
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.cells import tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, assign_roles, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing.imported_cases import ImportedCase, known_keys, readable_id, remark_on_unused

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
    taken: list[ImportedCase]
    asked: int
    distinct: int
    # How many of those asked were one of those taken.
    covered: int


def is_query_header(source: Source, header: list[str]) -> bool:
    return "query" in assign_roles(header, _NAMES, source.columns)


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
    if lines and is_query_header(source, [lines[0][1]]):
        lines, is_certain = lines[1:], True
    for pattern in _NUMBERED_LINES:
        found = [pattern.fullmatch(line) for _, line in lines]
        is_uniq = pattern is _NUMBERED_LINES[0]
        if lines and all(found) and (not is_uniq or re.search(r"(?m)^ +\d", text)):
            return _numbered_records(lines, [each.groupdict() for each in found if each])
    if not is_certain and (not lines or any(all(mark in line for _, line in lines[:50]) for mark in _marks(source))):
        return None
    if not is_certain and _is_header_with_labels(lines[0][1]):
        return None
    if not is_certain and 2 * sum(bool(_SERVER_LINE.match(line)) for _, line in lines) > len(lines):
        raise source.error(
            "", "looks like a server's log. Take the queries out of it first: one to a line, or as CSV or JSONL."
        )
    if all(_BULLET.match(line) for _, line in lines):
        lines = [(number, _BULLET.sub("", line, count=1)) for number, line in lines]
    elif source.suffix == ".md" and not is_certain:
        return None  # More likely a document than a list.
    return [(f"line {number}", {"query": line}) for number, line in lines]


def _is_header_with_labels(line: str) -> bool:
    """That of a golden set whose query column is missing."""
    return "docs" in assign_roles(re.split("[,;\t|]", line), CASE_NAMES, {}) and not line.isalpha()


def _marks(source: Source) -> str:
    return "\t;|," if source.suffix == ".csv" else "\t;|"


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


class _Repeats:
    def __init__(self, place: str) -> None:
        self.place = place
        self.spellings = Counter[str]()
        self.ids: set[str] = set()
        self.tags: dict[str, None] = {}


def most_frequent(source: Source, records: Records, limit: int) -> Queries:
    keys = known_keys(source, records)
    # In a service's log, a line with a `message` and no `query` is about something else.
    is_sure = any(squeezed(key.rpartition(".")[2]) in (*_SURE_NAMES.split(), "q") for key in keys)
    names = _NAMES | ({"query": f"{_SURE_NAMES} q"} if is_sure else {})
    layouts = {header: assign_roles(header, names, source.columns) for header in {tuple(r) for _, r in records}}
    for name in sorted({roles["count"] for roles in layouts.values() if "count" in roles}):
        source.remark("Taken as how often a query was asked (--count-column none counts the rows)", name)
    if records and not any("query" in roles for roles in layouts.values()):
        raise source.error("", f"no query among the keys {listed(keys, 20)}. Name it with --query-column.")
    remark_on_unused(source, records, {name for roles in layouts.values() for name in roles.values()})
    groups: dict[tuple[str, str], _Repeats] = {}
    for place, record in records:
        row = {role: record[name] for role, name in layouts[tuple(record)].items()}
        if isinstance(row.get("query"), list | dict):
            source.remark("Not imported, since the query is not text", place)
            continue
        query, scope, case_id = (cells.text_of(row.get(role), source, place) for role in ("query", "scope", "id"))
        query = " ".join(_CONTROL.sub(" ", tidy_query(query)).split())
        if not re.search(r"\w", query):
            source.remark("Not imported, since there is no query", place)
            continue
        key = query_key(query), scope
        repeats = groups.get(key) or groups.setdefault(key, _Repeats(place))
        repeats.spellings[query] += _count(source, place, row.get("count"))
        repeats.ids.add(case_id)
        for tag in cells.items_of(row.get("tags"), ",;|\n", source, place):
            repeats.tags[cells.text_of(tag, source, place)] = None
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
    options: dict[str, Any] = {"kbScope": key[1]} if key[1] else {}
    tags = list(filter(None, repeats.tags))
    return ImportedCase(repeats.place, query, case_id, tags=tags, options=options | {"unlabelled": True})
