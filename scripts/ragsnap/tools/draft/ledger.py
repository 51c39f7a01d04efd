"""Adds drafts to the golden set, and remembers each in cases/drafted.json, so that a dropped one stays dropped."""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.text import folded
from ragsnap.suite.cases.golden import EXTRACTED, Case, golden_text, parse_cases, read_golden
from ragsnap.suite.suite import Suite
from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.links import page_path
from ragsnap.tools.draft.taken import Taken
from ragsnap.tools.draft.words import spelled_out

# The default of ten would let a document sink a long way, and these queries use the document's own words.
_WINDOW = 3


class Stored(NamedTuple):
    golden: dict[str, Any]
    cases: list[Case]
    # Every draft so far by its case id, whether or not it is still in the golden set.
    drafts: dict[str, Draft]


def read_stored(suite: Suite) -> Stored:
    """To delete the golden set is to start again."""
    if not suite.golden.exists():
        return Stored({"schemaVersion": 1, "cases": []}, [], {})
    golden = read_golden(suite.golden)
    is_empty = type(golden) is dict and golden.get("cases") == []
    return Stored(golden, [] if is_empty else parse_cases(golden, suite.golden), _read_ledger(_ledger_path(suite)))


def add_drafts(suite: Suite, drafts: Sequence[Draft], note: Callable[[Draft], str]) -> list[Draft]:
    """Returns those that were added, which are all unless another command has just added the same."""
    with exclusive(suite.golden.parent):
        golden, cases, ledger = read_stored(suite)
        taken = Taken(cases, [], EXTRACTED)
        # The baseline would take an id that is used again for the old case, reworded.
        ids = {case_id.lower() for case_id in (*ledger, *(case.case_id for case in cases))}
        added = sorted((each for each in drafts if not taken.has_query(each)), key=lambda each: each.doc_id)
        for draft in added:
            case_id = _new_id(draft.doc_id, ids)
            ids.add(case_id)
            ledger[case_id] = draft
            golden["cases"].append(_entry(case_id, draft, note(draft)))
        parse_cases(golden, suite.golden)
        # The golden set goes first: a draft that only the ledger has counts as dropped.
        write_text(suite.golden, golden_text(golden))
        records = {case_id: _record(draft) for case_id, draft in sorted(ledger.items())}
        write_text(_ledger_path(suite), jsonio.layout({"schemaVersion": 1, "drafts": records}, 2))
    return added


def _ledger_path(suite: Suite) -> Path:
    return suite.golden.with_name("drafted.json")


def _new_id(doc_id: str, taken: set[str]) -> str:
    name = posixpath.basename(page_path(doc_id))
    stem = "-".join(["draft", *re.findall(r"[^\W_]+", folded(spelled_out(name))[:60])])
    case_id, number = stem, 1
    while case_id in taken:
        number += 1
        case_id = f"{stem}-{number}"
    return case_id


def _entry(case_id: str, draft: Draft, note: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"caseId": case_id, "query": draft.query, "expectedDocs": [draft.doc_id, *draft.copies]}
    if draft.keyword:
        entry["expectedKeywords"] = [draft.keyword]
    if draft.scope:
        entry["kbScope"] = draft.scope
    return entry | {"maxRank": _WINDOW, "tags": [f"draft-{draft.kind}"], "origin": draft.origin, "note": note}


def _record(draft: Draft) -> dict[str, Any]:
    docs = [draft.doc_id, *draft.copies]
    return {
        "docs": docs,
        "kind": draft.kind.value,
        "query": draft.query,
        "keyword": draft.keyword,
        "scope": draft.scope,
    }


def _read_ledger(path: Path) -> dict[str, Draft]:
    document = jsonio.read_versioned(path) if path.exists() else {"drafts": {}}
    try:
        return {case_id: _draft_from(record) for case_id, record in document["drafts"].items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{shown(path)}: not a record of drafts. Restore it, or delete it: dropped drafts may then come back."
        ) from None


def _draft_from(record: Any) -> Draft:
    doc_id, *copies = map(str, record["docs"])
    query, keyword, scope = (str(record[key]) for key in ("query", "keyword", "scope"))
    return Draft(doc_id, Kind(record["kind"]), query, keyword, scope=scope, copies=tuple(copies))
