"""Adds drafts to the golden set, and remembers each in cases/drafted.json, so that a dropped one stays dropped."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.text import folded
from ragsnap.suite.cases.editing import GoldenSet, editing
from ragsnap.suite.cases.golden import EXTRACTED, Case
from ragsnap.suite.recording.fixture_writer import drop_fixtures
from ragsnap.suite.suite import Suite
from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.links import page_path
from ragsnap.tools.draft.planning import Taken
from ragsnap.tools.draft.prose import spelled_out
from ragsnap.tools.draft.wording import draft_note

# The default of ten would let a document sink a long way, and these queries use the document's own words.
_WINDOW = 3
# Case id -> the draft as it followed its text, or None for one that is outdated.
Renewals = Mapping[str, Case | None]


class Stored(NamedTuple):
    """The cases as they will be once they are renewed, and the drafts that someone dropped or reworded."""

    cases: list[Case]
    dropped: list[Draft]
    # The document of each outdated draft.
    to_replace: list[str]


def read_stored(suite: Suite, renewals: Renewals) -> Stored:
    cases = GoldenSet(suite.golden, may_be_new=True).cases
    kept = [renewed for case_id, case in cases.items() if (renewed := renewals.get(case_id, case))]
    dropped = [
        draft
        for case_id, draft in _read_ledger(suite).items()
        if draft and (case_id not in cases or cases[case_id].query != draft.query)
    ]
    outdated = [cases[case_id] for case_id, renewed in renewals.items() if not renewed]
    return Stored(kept, dropped, [doc_id for case in outdated for doc_id in list(case.relevant)[:1]])


def save_drafts(suite: Suite, drafts: Sequence[Draft], renewals: Renewals) -> list[Draft]:
    """Returns those that were added, which are all unless another command has just added the same."""
    with editing(suite.golden, may_be_new=True) as golden:
        ledger, before = _read_ledger(suite), list(golden.cases.values())
        for case_id in renewals.keys() & golden.cases.keys():
            if moved := renewals[case_id]:
                golden.put(moved)
            else:
                del golden.entries[case_id]
                ledger[case_id] = None
        taken = Taken((golden.cases[case_id] for case_id in golden.entries), [], EXTRACTED)
        # The baseline would take an id that is used again for the old case, reworded.
        ids = {case_id.lower() for case_id in (*ledger, *golden.cases)}
        added = sorted((each for each in drafts if not taken.has_query(each)), key=lambda each: each.doc_id)
        for draft in added:
            case_id = _new_id(draft.doc_id, ids)
            ids.add(case_id)
            ledger[case_id] = draft
            golden.entries[case_id] = _entry(case_id, draft, draft_note(draft, suite.settings.draft.model))
        # The golden set goes first: a draft that only the ledger has counts as dropped.
        golden.save()
        _write_ledger(suite, ledger)
    drop_fixtures(suite, before, list(golden.cases.values()))
    return added


def _new_id(doc_id: str, taken: set[str]) -> str:
    name = posixpath.basename(page_path(doc_id))
    stem = "-".join(["draft", *re.findall(r"[^\W_]+", folded(spelled_out(name))[:60])])
    case_id, number = stem, 1
    while case_id in taken:
        number += 1
        case_id = f"{stem}-{number}"
    return case_id


def _entry(case_id: str, draft: Draft, note: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"caseId": case_id, "query": draft.query, "expectedDocs": draft.docs}
    if draft.keyword:
        entry["expectedKeywords"] = [draft.keyword]
    if draft.scope:
        entry["kbScope"] = draft.scope
    return entry | {"maxRank": _WINDOW, "tags": [f"draft-{draft.kind}"], "origin": draft.origin, "note": note}


def _write_ledger(suite: Suite, ledger: Mapping[str, Draft | None]) -> None:
    records = {
        case_id: {
            "docs": each.docs,
            "kind": each.kind.value,
            "query": each.query,
            "keyword": each.keyword,
            "scope": each.scope,
        }
        for case_id, each in sorted(ledger.items())
        if each
    }
    document: dict[str, Any] = {"schemaVersion": 1, "drafts": records}
    if replaced := sorted(ledger.keys() - records.keys()):
        document["replaced"] = replaced
    write_text(suite.drafted, jsonio.layout(document, 2))


def _read_ledger(suite: Suite) -> dict[str, Draft | None]:
    """Every draft so far by its case id, with None for one that was replaced. A new golden set starts again."""
    path = suite.drafted
    if not (path.exists() and suite.golden.exists()):
        return {}
    document = jsonio.read_versioned(path)
    try:
        replaced = dict.fromkeys(map(str, document.get("replaced", ())))
        return replaced | {case_id: _draft_from(record) for case_id, record in document["drafts"].items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{shown(path)}: not a record of drafts. Restore it, or delete it: dropped drafts may then come back."
        ) from None


def _draft_from(record: Any) -> Draft:
    doc_id, *copies = map(str, record["docs"])
    query, keyword, scope = (str(record[key]) for key in ("query", "keyword", "scope"))
    return Draft(doc_id, Kind(record["kind"]), query, keyword, scope=scope, copies=tuple(copies))
