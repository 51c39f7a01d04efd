"""Merges imported cases into the golden set without undoing anyone's edits.

A case that still has the digest that it was imported with was not edited since, and may follow its source.
"""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from ragsnap.base.atomic import exclusive, write_text
from ragsnap.gate.explain.label_check import query_key
from ragsnap.suite.cases.golden import Case, golden_text, id_text, parse_cases, read_golden
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.importing.imported_cases import CaseJson, ImportedCase
from ragsnap.tools.importing.ledger import Ledger, digest

ADDED, CHANGED, UNCHANGED = "Added", "Changed", "Unchanged"
REPLACED = "Replaced, though edited here"
EDITED = "Kept, since they were edited here and differ from the source (--overwrite replaces them)"
DELETED = "Left out, since they were deleted here (--overwrite brings them back)"
ABSENT = "Kept, though no longer in this source"
RENAMED = "Another case has the same id, so both were kept and these got a new one"


class _Golden:
    """The golden set and its ledger, while an import has them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._document: Any = read_golden(path) if path.exists() else {"schemaVersion": 1, "cases": []}
        is_new = type(self._document) is dict and self._document.get("cases") == []
        self.cases = [] if is_new else parse_cases(self._document, path)
        self.entries: dict[str, CaseJson] = {id_text(entry["caseId"]): entry for entry in self._document["cases"]}
        self.ledger = Ledger(path.with_name("imported.json"), start_anew=is_new)
        # Case ids by what became of them.
        self.outcomes: Remarks = {name: [] for name in (ADDED, CHANGED, UNCHANGED, REPLACED, EDITED, DELETED)}

    def take(self, new: CaseJson, own_id: str, outcome: str) -> None:
        case_id = new["caseId"]
        self.outcomes[outcome].append(case_id)
        if outcome == ADDED and case_id != own_id:
            self.outcomes.setdefault(RENAMED, []).append(f"{own_id} -> {case_id}")
        if outcome in (ADDED, CHANGED, REPLACED):
            self.entries[case_id] = new

    def write(self) -> None:
        self._document["cases"] = list(self.entries.values())
        parse_cases(self._document, self._path)
        # The golden set goes first: if the ledger is then lost, cases are only kept more carefully.
        if self.outcomes[ADDED] or self.outcomes[CHANGED] or self.outcomes[REPLACED]:
            write_text(self._path, golden_text(self._document))
        self.ledger.write()


def merge_cases(suite: Suite, imported: Sequence[ImportedCase], source: Source, overwrite: bool) -> Remarks:
    """Returns the case ids by what became of them."""
    with exclusive(suite.golden.parent):
        golden = _Golden(suite.golden)
        entries, ledger, incoming = golden.entries, golden.ledger, _entries(imported, golden.cases)
        name = ledger.source_for(source.path.name or source.path.resolve().name, incoming, entries)
        ids = _Ids(entries, ledger, ledger.ids_from(name), incoming, _prefix(source))
        for new, case in zip(incoming, imported, strict=True):
            own_id = new["caseId"]
            case_id = new["caseId"] = ids.choose(new) if case.given_id else own_id
            outcome = _outcome(entries.get(case_id), new, ledger.last_digest(case_id), overwrite)
            golden.take(new, own_id, outcome)
            if outcome not in (EDITED, DELETED):
                ledger.note(new, name, own_id)
        unseen = entries.keys() - {new["caseId"] for new in incoming}
        golden.outcomes[ABSENT] = [each for each in ledger.ids_from(name).values() if each in unseen]
        golden.write()
    return golden.outcomes


def add_queries(suite: Suite, imported: Sequence[ImportedCase], source: Source, overwrite: bool) -> Remarks:
    """Queries are only ever added, and only once."""
    with exclusive(suite.golden.parent):
        golden = _Golden(suite.golden)
        known = {_loosely(case.request): case.case_id for case in golden.cases}
        incoming = [case.entry() for case in imported]
        ids = _Ids(golden.entries, golden.ledger, {}, incoming, _prefix(source))
        for new, case in zip(incoming, imported, strict=True):
            request, own_id = _loosely(case.request), new["caseId"]
            if request in known:
                golden.outcomes[UNCHANGED].append(known[request])
            elif golden.ledger.had_query(request) and not overwrite:
                golden.outcomes[DELETED].append(own_id)
            else:
                golden.take(new | {"caseId": ids.unused(own_id)}, own_id, ADDED)
                golden.ledger.note_query(request)
        golden.write()
    return golden.outcomes


def _loosely(request: tuple[str, ...]) -> tuple[str, ...]:
    return query_key(request[0]), *request[1:]


def _entries(imported: Sequence[ImportedCase], cases: Sequence[Case]) -> list[CaseJson]:
    """One that has no id of its own is the case that asks the same."""
    known = {case.request: case.case_id for case in cases}
    # A logged query stands for all its spellings, and the first of them to bring labels takes its place.
    claimed = {known.get(incoming.request) for incoming in imported}
    waiting = {_loosely(c.request): c.case_id for c in cases if c.unlabelled and c.case_id not in claimed}
    entries = [incoming.entry() for incoming in imported]
    for incoming, entry in zip(imported, entries, strict=True):
        if not incoming.given_id:
            entry["caseId"] = known.get(incoming.request) or waiting.pop(_loosely(incoming.request), entry["caseId"])
    return entries


def _prefix(source: Source) -> str:
    return re.sub(r"[\W_]+", "-", (source.sheet or Path(source.path.name).stem).lower()).strip("-") or "import"


class _Ids:
    """Two sheets may both number their rows from 1. An id names the same case only within one source."""

    def __init__(
        self, entries: dict[str, CaseJson], ledger: Ledger, own: dict[str, str], incoming: list[CaseJson], prefix: str
    ) -> None:
        self._entries, self._ledger, self._own, self._prefix = entries, ledger, own, prefix
        self._reserved = {*own.values(), *(new["caseId"] for new in incoming)}
        # Cases that an earlier import gave a new id, by what their source called them.
        self._renamed: dict[str, list[str]] = {}
        for case_id, record in ledger.records.items():
            self._renamed.setdefault(str(record.get("id")), []).append(case_id)

    def choose(self, new: CaseJson) -> str:
        own_id: str = new["caseId"]
        if own_id in self._own:
            return self._own[own_id]
        for case_id in (own_id, *self._renamed.get(own_id, ())):
            if self._is_same(case_id, new):
                return case_id
        return self.unused(own_id)

    def unused(self, own_id: str) -> str:
        if not self._is_taken(own_id):
            return own_id
        names = (f"{self._prefix}{f'-{number}' if number > 1 else ''}-{own_id}" for number in count(1))
        return next(name for name in names if not self._is_taken(name) and name not in self._reserved)

    def _is_same(self, case_id: str, new: CaseJson) -> bool:
        old = self._entries.get(case_id)
        if old and any((old.get(key) or None) != new.get(key) for key in ("kbScope", "params")):
            return self._ledger.last_digest(case_id) == digest(new)
        has_query = old is not None and query_key(old["query"]) == query_key(new["query"])
        return has_query or self._ledger.came_with_query(case_id, new)

    def _is_taken(self, case_id: str) -> bool:
        return case_id in self._entries or case_id in self._ledger.records


def _outcome(old: CaseJson | None, new: CaseJson, last_digest: str | None, overwrite: bool) -> str:
    if old is None:
        return ADDED if last_digest is None or overwrite else DELETED
    if digest(old) == digest(new):
        return UNCHANGED
    if digest(old) == last_digest or (last_digest is None and _is_only_a_query(old, new)):
        return CHANGED
    return REPLACED if overwrite else EDITED


def _is_only_a_query(old: CaseJson, new: CaseJson) -> bool:
    """Whether it is unlabelled, and has nothing that the new case would take away."""
    has_more = old.keys() & {"expectedDocs", "note", "maxRank", "match"} or set(old.get("tags", ())) - {
        *new.get("tags", ())
    }
    return bool(old.get("unlabelled")) and not has_more
