"""reports/baseline.json, read and written."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.atomic import write_text
from ragsnap.base.conflicts import ConflictError
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode, refuse_lfs_pointer, shown
from ragsnap.base.hints import command
from ragsnap.base.schema import validator
from ragsnap.base.text import composed
from ragsnap.suite.baseline.reviewed import (
    LOCK_CHECK,
    Acceptance,
    Answer,
    Baseline,
    BaselineCase,
    Gate,
    Lacks,
    LastChange,
    Returned,
)
from ragsnap.suite.cases.golden import case_from
from ragsnap.suite.recording.lock import lock_fields, lock_from
from ragsnap.suite.suite import Suite
from ragsnap.suite.upgrade import REVISION, upgraded_baseline

# The fields that are stored only where they differ from their defaults, with their keys.
_GATE_KEYS = {
    "max_tag_drop": "maxTagDrop",
    "max_changed": "maxChanged",
    "drafts_follow_edits": "draftsFollowEdits",
    "repeats": "repeats",
    "version": "version",
    "max_drift": "maxDrift",
}
_ROW_KEYS = {
    "ranks": "ranks",
    "length": "passageLength",
    "faults": "passageFaults",
    "reason": "reason",
    "held_rank": "heldAtRank",
    "accepted": "lossAccepted",
    "outdated": "outdated",
    "query_gone": "queryGone",
    "accepted_alone": "acceptedAlone",
    "page_words": "pageWords",
}
_ROW_FIELDS = {key: field for field, key in _ROW_KEYS.items()}


class BaselineConflictError(InputError):
    """The baseline's file has conflict markers."""


def no_baseline() -> str:
    return f"no baseline yet. Review the results, then run `{command('baseline-update')}`."


def absence_notice(suite: Suite) -> str:
    return f"{shown(suite.baseline)}: {no_baseline()}"


def load_baseline(suite: Suite) -> Baseline | None:
    """The file as it is. During a merge, sides.py reads what both sides had."""
    if suite.baseline_marker.exists():
        again = command("baseline-update" if _unfinished(suite).get("acceptsAll") else "review")
        raise InputError(f"{shown(suite.baseline_marker)}: a baseline update was cut short. `{again}` finishes it.")
    if not suite.baseline.exists():
        return None
    origin = shown(suite.baseline)
    try:
        return _baseline_from(_checked(jsonio.read_versioned(suite.baseline), origin), origin)
    except ConflictError as conflict:
        raise BaselineConflictError(
            f"{conflict.place}: has a merge conflict. Run `{command('loop')}`, then `{command('baseline-update')}`: "
            "they read both sides."
        ) from None


def parse_baseline(data: bytes, origin: str) -> Baseline:
    """One that git kept."""
    return _baseline_from(parse_baseline_json(data, origin), origin)


def parse_baseline_json(data: bytes, origin: str) -> Mapping[str, Any]:
    refuse_lfs_pointer(data, origin)
    return _checked(jsonio.parse(decode(data, origin), origin), origin)


def write_baseline(suite: Suite, json_text: str, markdown: str, accepts_all: bool) -> None:
    """Both texts go into the marker first, so a write that is cut short can be finished with no decision made again.

    The caller holds `exclusive` on the reports folder.
    """
    write_text(suite.baseline_marker, json.dumps({"acceptsAll": accepts_all, "json": json_text, "md": markdown}))
    finish_writing(suite)


def finish_writing(suite: Suite) -> None:
    if suite.baseline_marker.exists():
        texts = _unfinished(suite)
        for suffix in ("md", "json"):
            if suffix in texts:
                write_text(suite.baseline.with_suffix(f".{suffix}"), texts[suffix])
        suite.baseline_marker.unlink()


def _unfinished(suite: Suite) -> Mapping[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(suite.baseline_marker.read_bytes()))
    return {}


def history_json(baseline: Baseline) -> dict[str, Any]:
    """The keys that a baseline has beyond those of any report."""
    stored = {
        "revision": REVISION,
        "gate": _gate_json(baseline.gate),
        "lock": baseline.lock and lock_fields(baseline.lock),
        "lastChange": baseline.last_change._asdict(),
        "accepted": list(map(_acceptance_json, baseline.accepted)),
    }
    return stored | _not_empty({"drift": baseline.drift, "deletedDocs": baseline.deleted})


def entry_json(entry: BaselineCase) -> dict[str, Any]:
    """The keys that a baseline's row has beyond those of any report's."""
    case = entry.written or entry.case
    others = {
        "tags": sorted(set(case.tags)),
        "origin": case.origin,
        "lacks": not entry.passed and entry.lacks._asdict(),
        "follows": entry.written and {"docs": entry.case.grades, "keywords": entry.case.keywords},
        "answer": entry.answer and [entry.answer.doc, " ".join(entry.answer.runs)],
    }
    return {"expect": case.expectations()} | _not_empty(others) | _where_set(entry, _ROW_KEYS)


def _gate_json(gate: Gate) -> dict[str, Any]:
    return {"metric": gate.metric, "maxDrop": gate.max_drop, **_where_set(gate, _GATE_KEYS), "paths": gate.paths}


def _acceptance_json(acceptance: Acceptance) -> dict[str, Any]:
    cases = {
        case_id: _not_empty({"from": before.expectations(), "to": after and after.expectations()})
        for case_id, (before, after) in acceptance.cases.items()
    }
    others = {
        "cases": cases,
        "gate": acceptance.gate and {"from": _gate_json(acceptance.gate[0]), "to": _gate_json(acceptance.gate[1])},
        "lockRemoved": LOCK_CHECK in acceptance.lifted,
        "lifted": [check for check in acceptance.lifted if check != LOCK_CHECK],
        "losses": list(acceptance.losses),
        "outcomes": acceptance.outcomes,
    }
    return {"note": acceptance.note, "weakenings": list(acceptance.weakenings)} | _not_empty(others)


def _not_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _where_set(record: Gate | BaselineCase, keys: Mapping[str, str]) -> dict[str, Any]:
    values = {field: getattr(record, field) for field in keys}
    return {keys[field]: value for field, value in values.items() if value != record._field_defaults[field]}


def _baseline_from(document: Mapping[str, Any], origin: str) -> Baseline:
    entries: dict[str, BaselineCase] = {}
    for row in (*document["cases"], *document.get("unlabelled", ())):
        entry = _entry_from(row)
        if entries.setdefault(entry.case.case_id, entry) is not entry:
            raise _damaged(origin, f"case {entry.case.case_id} stands twice")
    returned = document.get("returned")
    return Baseline(
        document["searchMode"],
        document.get("kbScope", ""),
        entries,
        _gate_from(document["gate"]),
        lock_from(document["lock"]) if document["lock"] else None,
        list(map(_acceptance_from, document["accepted"])),
        LastChange(document["lastChange"]["note"], document["lastChange"]["changes"]),
        document.get("drift", 0.0),
        Returned(returned["blocks"], returned["characters"], returned["mostBlocks"]) if returned else None,
        document.get("deletedDocs", ()),
    )


def _entry_from(row: dict[str, Any]) -> BaselineCase:
    case = case_from(row["caseId"], row["expect"], row.get("tags"))
    fields = {_ROW_FIELDS[key]: row[key] for key in row.keys() & _ROW_FIELDS}
    if "origin" in row:
        case = case._replace(origin=row["origin"])
    if "follows" in row:
        fields["written"] = case
        case = case._replace(grades=row["follows"]["docs"], keywords=tuple(row["follows"]["keywords"]))
    if "lacks" in row:
        fields["lacks"] = Lacks(row["lacks"]["keywords"], row["lacks"]["docs"])
    if len(row.get("answer", ())) == len(Answer._fields):
        fields["answer"] = Answer(row["answer"][0], row["answer"][1].split())
    docs = row["docs"] if "".join(row["docs"]).isascii() else map(composed, row["docs"])
    return BaselineCase(case, row.get("passed", True), list(dict.fromkeys(docs)), **fields)


def _gate_from(stored: dict[str, Any]) -> Gate:
    optional = {field: stored[key] for field, key in _GATE_KEYS.items() if key in stored}
    return Gate(stored["metric"], stored["maxDrop"], stored["paths"], **optional)


def _acceptance_from(stored: dict[str, Any]) -> Acceptance:
    cases = {
        case_id: (case_from(case_id, edit["from"]), case_from(case_id, edit["to"]) if "to" in edit else None)
        for case_id, edit in stored.get("cases", {}).items()
    }
    gate = (_gate_from(stored["gate"]["from"]), _gate_from(stored["gate"]["to"])) if "gate" in stored else None
    lifted = [LOCK_CHECK] if stored.get("lockRemoved") else []
    lifted += stored.get("lifted", ())
    losses, outcomes = stored.get("losses", []), stored.get("outcomes", {})
    return Acceptance(stored["note"], stored["weakenings"], cases, gate, lifted, losses, outcomes)


def _checked(document: dict[str, Any], origin: str) -> Mapping[str, Any]:
    jsonio.check_version(document, origin)
    if problem := validator("report", "baseline").first_problem(document):
        raise _damaged(origin, problem)
    return upgraded_baseline(document)


def _damaged(origin: str, problem: str) -> InputError:
    return InputError(
        f"{origin}: not a valid baseline: {problem}. Restore it from version control, "
        f"or delete it and run `{command('baseline-update')}` to start anew."
    )
