"""Recognises a golden set or a judging sheet among the documents. Seeded, it would answer every query in it."""

import re
from collections.abc import Iterable, Sequence

from ragsnap.base.files import marked_encoding

# Columns are named in lower case, with letters and digits alone.
_QUERY = re.compile(r"(?:user|search|test)?(?:query|queries|questions?)(?:text|id)?|userinput")
_LABEL = re.compile(
    r"(?:expect|groundtruth|gold(?:en)?(?:doc|id|answer|passage|context)|reference(?:context|answer)|relevan).*"
    r"|caseid|corpusid|qrels|unlabelled"
)
# A table of frequently asked questions may have one of these too.
_DOCUMENT = re.compile(r"(?:source)?(?:doc|document|source|file|path)(?:id|name|path)?s?")
_FILE_NAME = re.compile(r"(?i)[^:]+\.(?:mdx?|markdown|txt|html?|pdf|docx|rst|xlsx|pptx)")
_KEY = re.compile(r"""(?m)(?:"|^[ -]*)(\w+)"?[ \t]*:""")
_TABLES, _RECORDS = (".csv", ".tsv"), (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_START_BYTES, _START_ROWS = 65_536, 30


def is_golden_file(path: str) -> bool:
    """By its start. Workbooks are left to their reader."""
    if not path.lower().endswith(_TABLES + _RECORDS):
        return False
    try:
        with open(path, "rb") as file:
            start = file.read(_START_BYTES)
    except OSError:
        return False  # Reading it as a document will say why.
    text = start.decode(marked_encoding(start[:4]) or "utf-8", "ignore")
    if path.lower().endswith(_RECORDS):
        keys = _squeezed(_KEY.findall(text))
        return any(map(_QUERY.fullmatch, keys)) and any(map(_LABEL.fullmatch, keys))
    return is_golden_table([re.split(r"[,;\t|]", line) for line in text.splitlines()[:_START_ROWS]])


def is_golden_table(rows: Sequence[Sequence[str]]) -> bool:
    """Its header has a column of queries, and one of what they should find."""
    names_files = any(_FILE_NAME.fullmatch(cell.strip(' "')) for row in rows[:_START_ROWS] for cell in row)
    for row in rows[:_START_ROWS]:
        names = _squeezed(cell for cell in row if len(cell.split()) <= 3)
        if not any(map(_QUERY.fullmatch, names)):
            continue
        has_answers = any("answer" in name or "response" in name for name in names)
        has_documents = any(map(_DOCUMENT.fullmatch, names)) and (names_files or not has_answers)
        return has_documents or any(map(_LABEL.fullmatch, names))
    return False


def _squeezed(names: Iterable[str]) -> set[str]:
    return {re.sub(r"[\W_]", "", name.lower()) for name in names}
