"""A file with one query to a line."""

import csv
import io
import re

from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing.names import QUERY, label_kind, named, query_fields

_SUFFIXES = ("", ".txt", ".text", ".log", ".lst", ".list", ".md", ".csv", ".tsv")
# What `sort | uniq -c` prints, and a number on either side of a tab.
_NUMBERED_LINES = [
    re.compile(r" +(?P<count>\d+) (?P<query>.*)"),
    re.compile(r"(?P<query>[^\t]*)\t(?P<count>\d+)\s*"),
    re.compile(r"(?P<number>\d{1,18})\t(?P<query>[^\t]*)"),
]
_BULLET = re.compile(r"(?:[-*•]|\d{1,4}[.)]) +")
_SERVER_LINE = re.compile(r"\[?(?:\d{4}-\d\d-\d\d[T ]\d\d:|\d+\.\d+\.\d+\.\d+ |[A-Z][a-z]{2} +\d+ \d\d:)")


def listed_queries(source: Source, is_certain: bool) -> Records:
    """Nothing where the lines have columns, or are a document's, unless the user `is_certain`."""
    lines = _lines(source)
    name = "query"
    top = next((at for at, (_, line) in enumerate(lines[:5]) if source.suffix == ".csv" and named([line], QUERY)), 0)
    if lines and (query_fields([lines[top][1]]) or lines[top][1] == source.columns.get("query")):
        for number, _ in lines[:top]:
            source.remark("Skipped above the header", f"row {number}")
        name, lines, is_certain = lines[top][1], lines[top + 1 :], True
    if numbered := _with_numbers(source, lines):
        return numbered
    texts = [line for _, line in lines]
    has_bullets = all(map(_BULLET.match, texts))
    if not is_certain:
        if (
            source.suffix not in _SUFFIXES
            or _has_columns(source, texts)
            or (source.suffix == ".md" and not has_bullets)
        ):
            return []
        if 2 * sum(bool(_SERVER_LINE.match(line)) for line in texts) > len(texts):
            raise source.error(
                "", "looks like a server's log. Take the queries out of it first: one to a line, or as CSV or JSONL."
            )
    return [(f"line {at}", {name: _BULLET.sub("", line, count=1) if has_bullets else line}) for at, line in lines]


def _lines(source: Source) -> list[tuple[int, str]]:
    lines = list(numbered_lines(source.text))
    if source.suffix == ".csv":
        # In a single column, a comma is part of the query, whether or not that was put in quotes.
        reader = csv.reader(io.StringIO(source.text), strict=True)
        try:
            lines = [(reader.line_num, line) for row in reader if (line := ",".join(row).strip(" ,"))]
        except csv.Error:
            source.remark(
                "Quotes were kept as part of the queries, since one is out of place", f"row {reader.line_num}"
            )
    comments = {number for number, line in lines if line.startswith(("# ", "## ", "### "))}
    for number in sorted(comments):
        source.remark("Skipped as a comment", f"line {number}")
    return [(number, line) for number, line in lines if number not in comments]


def _has_columns(source: Source, lines: list[str]) -> bool:
    delimiters = "\t;|," if source.suffix == ".csv" else "\t;|"
    if any(all(delimiter in line for line in lines[:50]) for delimiter in delimiters):
        return True
    # The header of a golden set whose query column is missing.
    return any(map(label_kind, re.split("[,;\t|]", lines[0]))) and not lines[0].isalpha()


def _with_numbers(source: Source, lines: list[tuple[int, str]]) -> Records:
    unstripped = source.text.split("\n")
    for pattern in _NUMBERED_LINES:
        found = (pattern.fullmatch(unstripped[number - 1]) for number, _ in lines)
        if len(rows := [match.groupdict() for match in found if match]) < len(lines):
            continue
        # Numbers in front are ids if no two are equal and they do not fall, as counts in a sorted list do.
        numbers = [int(row["number"]) for row in rows if "number" in row]
        are_ids = len(set(numbers)) == len(numbers) and numbers != sorted(numbers, reverse=True)
        for row in rows if numbers else ():
            row["qid" if are_ids else "count"] = row.pop("number")
        return [(f"line {number}", row) for (number, _), row in zip(lines, rows, strict=True)]
    return []
