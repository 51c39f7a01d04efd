"""Merges imported cases into the golden set without undoing anyone's edits.

A case that still has the digest that it was imported with was not edited since, and may follow its source.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import count
from pathlib import Path
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.suite.cases.editing import Entry, GoldenSet
from ragsnap.suite.cases.golden import case_from, query_key
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.importing.imported_cases import ImportedCase

ADDED, CHANGED, UNCHANGED = "Added", "Changed", "Unchanged"
REPLACED = "Replaced, though edited here"
EDITED = "Kept, since they were edited here and differ from the source (--overwrite replaces them)"
DELETED = "Left out, since they were deleted here (--overwrite brings them back)"
ABSENT = "Kept, though no longer in this source"
RENAMED = "Another case has the same id, so both were kept and these got a new one"


class Merge:
    """One import's changes to the golden set. Nothing is written before `save`."""

    def __init__(self, golden: GoldenSet, source: Source, overwrite: bool) -> None:
        self._golden, self._entries, self._source, self._overwrite = golden, golden.entries, source, overwrite
        self._ledger = _Ledger(golden.path.with_name("imported.json"), start_anew=not golden.cases)
        # Case ids by what became of them.
        self.outcomes: Remarks = {name: [] for name in (ADDED, CHANGED, UNCHANGED, REPLACED, EDITED, DELETED)}

    def add_cases(self, cases: Sequence[ImportedCase]) -> None:
        incoming, ledger, path = self._entries_of(cases), self._ledger, self._source.path
        source_name = ledger.source_for(path.name or path.resolve().name, incoming, self._entries)
        # Two sheets may both number their rows from 1. An id names the same case only within one source.
        earlier = ledger.ids_from(source_name)
        reserved = {*earlier.values(), *(new["caseId"] for new in incoming)}
        renamed: dict[str, list[str]] = {}
        for case_id, record in ledger.records.items():
            renamed.setdefault(str(record.get("id")), []).append(case_id)
        for new, case in zip(incoming, cases, strict=True):
            own_id = new["caseId"]
            if case.given_id:
                same = (each for each in (own_id, *renamed.get(own_id, ())) if self._is_same(each, new))
                new["caseId"] = earlier.get(own_id) or next(same, "") or self._unused_id(own_id, reserved)
            outcome = self._outcome(new)
            self._take(new, own_id, outcome)
            if outcome not in (EDITED, DELETED):
                ledger.note(new, source_name, own_id)
        unseen = self._entries.keys() - {new["caseId"] for new in incoming}
        self.outcomes[ABSENT] = [each for each in ledger.ids_from(source_name).values() if each in unseen]

    def add_queries(self, cases: Sequence[ImportedCase]) -> None:
        """Queries are only ever added, and only once."""
        known = {_loosely(case.request): case for case in self._golden.cases.values()}
        reserved = {case.given_id for case in cases}
        for case in cases:
            request = _loosely(case.request)
            digest = _short_digest(request, 16)
            if request in known:
                self.outcomes[UNCHANGED].append(known[request].case_id)
            elif digest in self._ledger.queries and not self._overwrite:
                self.outcomes[DELETED].append(case.given_id)
            else:
                self._take(case.entry() | {"caseId": self._unused_id(case.given_id, reserved)}, case.given_id, ADDED)
            if request not in known or known[request].unlabelled:
                self._ledger.queries.add(digest)

    def save(self) -> None:
        # The golden set goes first: if the ledger is then lost, cases are only kept more carefully.
        self._golden.save()
        self._ledger.write()

    def _entries_of(self, cases: Sequence[ImportedCase]) -> list[Entry]:
        """One that has no id of its own is the case that asks the same."""
        present = self._golden.cases.values()
        known = {case.request: case.case_id for case in present}
        # A logged query stands for all its spellings, and the first of them to bring labels takes its place.
        claimed = {known.get(case.request) for case in cases}
        waiting = {_loosely(c.request): c.case_id for c in present if c.unlabelled and c.case_id not in claimed}
        entries = [case.entry() for case in cases]
        for case, entry in zip(cases, entries, strict=True):
            if not case.given_id:
                entry["caseId"] = known.get(case.request) or waiting.pop(_loosely(case.request), entry["caseId"])
        return entries

    def _is_same(self, case_id: str, new: Entry) -> bool:
        old = self._entries.get(case_id)
        if old and any((old.get(key) or None) != new.get(key) for key in ("kbScope", "params")):
            return self._ledger.last_digest(case_id) == _digest(new)
        has_query = old is not None and query_key(old["query"]) == query_key(new["query"])
        return has_query or self._ledger.came_with_query(case_id, new)

    def _unused_id(self, own_id: str, reserved: set[str]) -> str:
        def is_free(case_id: str) -> bool:
            return case_id not in self._entries and case_id not in self._ledger.records

        if is_free(own_id):
            return own_id
        stem = re.sub(r"[\W_]+", "-", (self._source.sheet or self._source.path.stem).lower()).strip("-") or "import"
        names = (f"{stem}-{number}-{own_id}" if number > 1 else f"{stem}-{own_id}" for number in count(1))
        return next(name for name in names if is_free(name) and name not in reserved)

    def _outcome(self, new: Entry) -> str:
        old, last_digest = self._entries.get(new["caseId"]), self._ledger.last_digest(new["caseId"])
        if old is None:
            return ADDED if last_digest is None or self._overwrite else DELETED
        if _digest(old) == _digest(new):
            return UNCHANGED
        if _digest(old) == last_digest or (last_digest is None and _is_only_a_query(old, new)):
            return CHANGED
        return REPLACED if self._overwrite else EDITED

    def _take(self, new: Entry, own_id: str, outcome: str) -> None:
        case_id = new["caseId"]
        self.outcomes[outcome].append(case_id)
        if outcome == ADDED and case_id != own_id:
            self.outcomes.setdefault(RENAMED, []).append(f"{own_id} -> {case_id}")
        if outcome in (ADDED, CHANGED, REPLACED):
            self._entries[case_id] = new


def _loosely(request: tuple[str, ...]) -> tuple[str, ...]:
    return query_key(request[0]), *request[1:]


def _is_only_a_query(old: Entry, new: Entry) -> bool:
    """Whether it is unlabelled, and has nothing that the new case would take away."""
    keeps_tags = set(old.get("tags", ())) <= set(new.get("tags", ()))
    return bool(old.get("unlabelled")) and keeps_tags and not old.keys() & {"expectedDocs", "note", "maxRank", "match"}


def _digest(entry: Entry) -> str:
    """Of the meaning, so that reformatting the file is no edit."""
    case = case_from(entry["caseId"], entry)
    meaning = [case.expectations(), sorted(case.tags), entry.get("note", "")]
    if case.origin:
        meaning.append(case.origin)
    return _short_digest(meaning, 16)


def _short_digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


class _Ledger:
    """cases/imported.json: where each imported case came from, and a digest of it as it came."""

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
        # Digests of the logged queries. Their words must go when someone deletes the case as private.
        self.queries = set(map(str, document.get("queries", [])))

    def last_digest(self, case_id: str) -> str | None:
        return self.records.get(case_id, {}).get("digest")

    def came_with_query(self, case_id: str, entry: Entry) -> bool:
        record = self.records.get(case_id, {})
        return record.get("query") == _short_digest(entry["query"], 8) or record.get("digest") == _digest(entry)

    def ids_from(self, source: str) -> dict[str, str]:
        """The source's own id -> the case's."""
        own = ((case_id, record) for case_id, record in self.records.items() if record.get("source") == source)
        return {str(record.get("id", case_id)): case_id for case_id, record in own}

    def source_for(self, file_name: str, incoming: Sequence[Entry], entries: Mapping[str, Entry]) -> str:
        """Two sheets of a workbook, or two folders' golden.csv, have one name. The second is `golden.csv (2)`."""
        names = {str(record.get("source")) for record in self.records.values()}
        namesakes = sorted(name for name in names if re.fullmatch(rf"{re.escape(file_name)}(?: \(\d+\))?", name))
        likeness = {name: self._likeness(name, incoming, entries) for name in namesakes}
        if any(likeness.values()):
            return max(likeness, key=likeness.__getitem__)
        numbered = (f"{file_name} ({number})" for number in range(2, len(names) + 3))
        return next(name for name in (file_name, *numbered) if name not in names)

    def _likeness(self, source: str, incoming: Sequence[Entry], entries: Mapping[str, Entry]) -> int:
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

    def note(self, entry: Entry, source: str, own_id: str) -> None:
        record = {"source": source, "digest": _digest(entry), "query": _short_digest(entry["query"], 8)}
        if own_id != entry["caseId"]:
            record["id"] = own_id
        self.records[entry["caseId"]] = record

    def write(self) -> None:
        document = {"schemaVersion": 1, "cases": dict(sorted(self.records.items()))}
        if self.queries:
            document["queries"] = sorted(self.queries)
        write_text(self._path, jsonio.layout(document, 2))


def _is_rewording(old: Entry, new: Entry) -> bool:
    if old["query"] == new["query"]:
        return True
    before, after = case_from("", old), case_from("", new)
    has_same_labels = (before.grades, before.keywords) == (after.grades, after.keywords)
    return has_same_labels and SequenceMatcher(None, old["query"][:300], new["query"][:300]).ratio() > 0.7
