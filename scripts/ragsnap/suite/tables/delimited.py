"""The rows of CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterator

from ragsnap.base import limits

DELIMITERS = ",;\t|"
Rows = Iterator[tuple[int, list[str]]]


def declared_delimiter(text: str) -> tuple[str, str]:
    """The one that Excel's first line `sep=;` names, if any, and the text without that line's content."""
    found = re.match(r'(?i)"?sep=(.)"?[,;\t]*(?=\n)', text)
    return (found[1], text[found.end() :]) if found else ("", text)


def numbered_rows(text: str, delimiter: str) -> Rows:
    """Each with the line on which it starts."""
    csv.field_size_limit(limits.TABLE_BYTES)
    lines = io.StringIO(text)
    # Tab-separated files are often written with no quoting at all, so a quote may be plain text there.
    if delimiter == "\t" and not _is_well_quoted(text):
        reader = csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE)
    else:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    first = 1
    for cells in reader:
        yield first, cells
        first = reader.line_num + 1


def _is_well_quoted(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True
