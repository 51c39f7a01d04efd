"""The one writer of the golden set. What an edit does not change keeps its place and its spelling."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.text import composed
from ragsnap.suite.cases.golden import Case, expected_docs, id_text, parse_cases, read_golden

# A case as the file has it.
Entry = dict[str, Any]


class CaseChange(NamedTuple):
    before: Case
    # None for a case that was dropped.
    after: Case | None


class GoldenSet:
    """Add, change or delete `entries`, or `put` a changed case, and then `save`. To write, get one from `editing`."""

    def __init__(self, path: Path, may_be_new: bool = False) -> None:
        """With `may_be_new`, a file that is absent or has no cases is a new golden set, and no error."""
        self.path = path
        self._document: Any = {"schemaVersion": jsonio.SCHEMA_VERSION, "cases": []}
        if path.exists() or not may_be_new:
            self._document = read_golden(path)
        is_new = may_be_new and type(self._document) is dict and self._document.get("cases") == []
        # As they were read or last saved, by id.
        self.cases = {} if is_new else {case.case_id: case for case in parse_cases(self._document, path)}
        self.entries: dict[str, Entry] = dict(zip(self.cases, self._document["cases"], strict=True))
        self._saved = jsonio.inline(self._document)

    def put(self, case: Case) -> None:
        """Writes the keys in which this case differs from the saved case of the same id."""
        entry, old, new = self.entries[case.case_id], _keys_of(self.cases[case.case_id]), _keys_of(case)
        for key in old.keys() - new.keys():
            del entry[key]
        for key, value in new.items():
            if value != old.get(key):
                entry[key] = _labels_like(entry.get(key, []), case.grades) if key == "expectedDocs" else value

    def save(self) -> list[CaseChange]:
        """Writes the file, if it is valid and has changed. Returns the cases that were changed or dropped."""
        self._document["cases"] = list(self.entries.values())
        before, after = self.cases, {case.case_id: case for case in parse_cases(self._document, self.path)}
        content = jsonio.inline(self._document)
        if content != self._saved:
            write_text(self.path, jsonio.layout(self._document, levels=3))
        self.cases, self._saved = after, content
        return [CaseChange(case, after.get(case_id)) for case_id, case in before.items() if case != after.get(case_id)]


@contextmanager
def editing(path: Path, may_be_new: bool = False) -> Iterator[GoldenSet]:
    """No other command writes in the golden set's folder meanwhile. Nothing is written without `save`."""
    with exclusive(path.parent):
        yield GoldenSet(path, may_be_new)


def _keys_of(case: Case) -> Entry:
    extras = {"tags": list(case.tags), "origin": case.origin}
    return case.expectations() | {key: value for key, value in extras.items() if value}


def _labels_like(written: list[Any] | dict[str, int], grades: dict[str, int]) -> list[Any] | dict[str, int]:
    """The grades in the form that was written, as far as that can hold them, and with each id spelled as it was."""
    spelling = {composed(id_text(doc)): doc for doc in written}
    if isinstance(written, list) and isinstance(expected_docs(grades), list):
        return [spelling.get(doc, doc) for doc in grades]
    return {id_text(spelling.get(doc, doc)): grade for doc, grade in grades.items()}
