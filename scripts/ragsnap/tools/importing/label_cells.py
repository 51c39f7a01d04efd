"""The documents and the passages that one cell or key lists."""

import re
from collections.abc import Iterator
from typing import Any

from ragsnap.base.text import composed, listed
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles, squeezed
from ragsnap.tools.importing.fields import UNUSED, Row
from ragsnap.tools.importing.names import DOCUMENT_KEYS

_LABEL_NAMES = {"id": " ".join(DOCUMENT_KEYS), "grade": f"{CASE_NAMES['grade']} gain queryrelevancelabel"}
_PASSAGE_NAMES = {"text": "text content pagecontent passage quote snippet"}
# A cell with a heading, a fence, a table or the like in it is one passage, and not a keyword on each line.
_MARKDOWN_BLOCKS = re.compile(r"(?m)^(?:# |\|.*\|$|\[[^]\n]+\]: )|(?<!\S)#{2,6} |```|~~~|<!--|<\d+-hop>|\| ?:?---")
# What people and programs write in a cell that has no value.
NO_VALUE = re.compile(r"[-–—?]+|[(<#\[]?(?:none|null|nan|n/a|<na)[.)>\]]?", re.IGNORECASE)
# These could be a tag or a keyword, but are no document. A remark may follow.
NO_DOCUMENT = re.compile(
    rf"(?i)(?:{NO_VALUE.pattern}|n\.?a\.?|nil|undefined|unknown|tbd|todo|unanswerable|off.topic|out.of.scope"
    r"|not.(?:applicable|available|answerable|found|in.(?:the.)?(?:corpus|docs|kb))"
    r"|no.(?:relevant.)?(?:answer|match|source|doc|document)s?)(?: [-–—] .*| \(.*\))?"
)
_FILE_NAME = re.compile(r"\S.*\.[A-Za-z]\w{0,4}")


def labels_of(row: Row) -> Iterator[tuple[str, Any]]:
    """Each document with its grade as written."""
    source, place, values, _ = row
    labels: Any = cells.items_of(values.get("docs"), _separators(row), source, place)
    if isinstance(labels, dict):
        # {"file": "a.md", "page": 3} is one label, and not a grade for each of two documents.
        named = labels.get(assign_roles(labels, _LABEL_NAMES).get("id", ""))
        labels = [labels] if isinstance(named, str) and not re.fullmatch(r"-?\d{1,2}", named) else labels.items()
    for label in labels:
        is_pair = isinstance(label, tuple) and len(label) == 2
        doc, grade = label if is_pair else (label, values.get("grade", "1"))
        if isinstance(doc, dict):
            parts = _parts(row, "docs", doc, _LABEL_NAMES)
            if "id" not in parts:
                raise row.error(f"a document has no `id` among its keys {listed(list(doc))}. Add one.")
            doc, grade = parts["id"], parts.get("grade", grade)
        if doc_id := cells.text_of(doc, source, place):
            yield composed(doc_id), grade


def _separators(row: Row) -> str:
    source, cell = row.source, row.values.get("docs")
    if source.list_separator or "grade" in row.values or not isinstance(cell, str):
        return source.list_separator.replace("none", "")
    if cell.startswith(("[", "{")) or NO_DOCUMENT.fullmatch(cell) or not re.search("[,;|]", cell):
        return "\n"
    # An id may have a comma of its own, so a comma splits only where a list is plainly meant.
    plural = squeezed(row.paths["docs"]).endswith("s") and not re.search("[;|\n]", cell)
    if "," not in cell or plural or all(_FILE_NAME.fullmatch(part.strip()) for part in re.split("[,;|\n]", cell)):
        row.remark("Read as several documents (--list-separator none reads one id)")
        return ",;|\n"
    row.remark("A comma was read as part of an id (--list-separator , splits there)")
    return ";|\n"


def passages_of(row: Row) -> Iterator[str]:
    source, cell = row.source, row.values.get("keywords")
    separators = source.list_separator or ("" if _MARKDOWN_BLOCKS.search(str(cell)) else ";|\n")
    for phrase in cells.items_of(cell, separators.replace("none", ""), source, row.place):
        parts = _parts(row, "keywords", phrase, _PASSAGE_NAMES) if isinstance(phrase, dict) else {}
        if text := cells.text_of(parts.get("text", phrase), source, row.place):
            yield text


def _parts(row: Row, holder: str, item: dict[str, Any], names: Names) -> dict[str, Any]:
    """What an object in a list has for each role. Its other keys are named, once each."""
    source, column, roles = row.source, row.paths[holder], assign_roles(item, names)
    known = [*source.columns.values(), *source.remarks.get(UNUSED, ())]
    for key, value in item.items():
        if key not in roles.values() and not cells.is_blank(value) and f"{column}.{key}" not in known:
            source.remark(UNUSED, f"{column}.{key}")
    return {role: item[key] for role, key in roles.items()}
