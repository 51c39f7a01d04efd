"""cases/imported.json: where each imported case came from, and a digest of it as it came."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.suite.cases.golden import case_from
from ragsnap.tools.importing.imported_cases import CaseJson


def digest(entry: CaseJson) -> str:
    """Of the meaning, so that reformatting the file is no edit."""
    case = case_from(entry["caseId"], entry)
    meaning = [case.expectations(), sorted(case.tags), entry.get("note", ""), *([case.origin] if case.origin else [])]
    return _short_digest(meaning, 16)


def _short_digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


class Ledger:
    def __init__(self, path: Path, start_anew: bool) -> None:
        self._path = path
        document: Any = jsonio.read_versioned(path) if path.exists() and not start_anew else {"cases": {}}
        records = document.get("cases") if isinstance(document, dict) else None
        is_sound = isinstance(records, dict) and all(isinstance(record, dict) for record in records.values())
        if not is_sound or not isinstance(document.get("queries", []), list):
            raise InputError(
                f"{shown(path)}: not a record of imports. Restore it, or delete it: all cases then count as edited."
            )
        self.records: dict[str, dict[str, Any]] = document["cases"]
        self._queries = set(map(str, document.get("queries", [])))

    def last_digest(self, case_id: str) -> str | None:
        return self.records.get(case_id, {}).get("digest")

    def came_with_query(self, case_id: str, entry: CaseJson) -> bool:
        record = self.records.get(case_id, {})
        return record.get("query") == _short_digest(entry["query"], 8) or record.get("digest") == digest(entry)

    def ids_from(self, source: str) -> dict[str, str]:
        """The source's own id -> the case's."""
        own = ((case_id, record) for case_id, record in self.records.items() if record.get("source") == source)
        return {str(record.get("id", case_id)): case_id for case_id, record in own}

    def source_for(self, file_name: str, incoming: Sequence[CaseJson], entries: Mapping[str, CaseJson]) -> str:
        """Two sheets of a workbook, or two folders' golden.csv, have one name. The second is `golden.csv (2)`."""
        names = {str(record.get("source")) for record in self.records.values()}
        namesakes = sorted(name for name in names if re.fullmatch(rf"{re.escape(file_name)}(?: \(\d+\))?", name))
        likeness = {name: self._likeness(name, incoming, entries) for name in namesakes}
        if any(likeness.values()):
            return max(likeness, key=likeness.__getitem__)
        numbered = (f"{file_name} ({number})" for number in range(2, len(names) + 3))
        return next(name for name in (file_name, *numbered) if name not in names)

    def _likeness(self, source: str, incoming: Sequence[CaseJson], entries: Mapping[str, CaseJson]) -> int:
        """How many cases show that these are a later version of that source."""
        ids = self.ids_from(source)
        pairs = [(ids[new["caseId"]], new) for new in incoming if new["caseId"] in ids]
        same = sum(
            self.came_with_query(case_id, new) or (case_id in entries and _is_rewording(entries[case_id], new))
            for case_id, new in pairs
        )
        # A new first row gives every query another number.
        queries = {new["query"] for new in incoming}
        moved = sum(entries[case_id]["query"] in queries for case_id in ids.values() if case_id in entries)
        # Two different sheets may have a row or two in common, such as an example from their template.
        return max(same if 2 * same >= len(pairs) else 0, moved if 2 * moved > len(ids) else 0)

    def note(self, entry: CaseJson, source: str, own_id: str) -> None:
        record = {"source": source, "digest": digest(entry), "query": _short_digest(entry["query"], 8)}
        self.records[entry["caseId"]] = record | ({"id": own_id} if own_id != entry["caseId"] else {})

    def had_query(self, request: Sequence[str]) -> bool:
        return _short_digest(request, 16) in self._queries

    def note_query(self, request: Sequence[str]) -> None:
        """Not under its id, which has its words. Those must go when someone deletes the case as private."""
        self._queries.add(_short_digest(request, 16))

    def write(self) -> None:
        document = {"schemaVersion": 1, "cases": dict(sorted(self.records.items()))}
        queries = {"queries": sorted(self._queries)} if self._queries else {}
        write_text(self._path, jsonio.layout(document | queries, 2))


def _is_rewording(old: CaseJson, new: CaseJson) -> bool:
    if old["query"] == new["query"]:
        return True
    before, after = case_from("", old), case_from("", new)
    has_same_labels = (before.grades, before.keywords) == (after.grades, after.keywords)
    return has_same_labels and SequenceMatcher(None, old["query"][:300], new["query"][:300]).ratio() > 0.7
