"""reports/baseline.json: the results that were last reviewed, and all that was accepted on the way."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.conflicts import ConflictError
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode, refuse_lfs_pointer, shown
from ragsnap.base.hints import command
from ragsnap.base.schema import validator
from ragsnap.base.text import composed
from ragsnap.suite.cases.golden import Case, case_from
from ragsnap.suite.recording.blocks import PATH_SETTINGS
from ragsnap.suite.recording.lock import Lock, lock_from
from ragsnap.suite.recording.trace import Ranks
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.suite import Suite

_NO_RANKS: Mapping[str, Ranks] = {}


class Gate(NamedTuple):
    metric: str
    max_drop: float
    # Where eval looks inside a lookup result. Pointing it at a longer list would widen every window.
    paths: dict[str, str]
    max_tag_drop: float | None = None
    max_changed: float | None = None


class BaselineCase(NamedTuple):
    case: Case
    passed: bool
    docs: list[str]
    # Each relevant document's rank at each stage.
    ranks: Mapping[str, Ranks] = _NO_RANKS


class Returned(NamedTuple):
    """What a query gets: the mean blocks and characters, and the most blocks."""

    blocks: float
    characters: float
    most_blocks: int


class Acceptance(NamedTuple):
    """Weakenings that someone explained."""

    note: str
    # As they were shown then. The first release kept no more than this.
    weakenings: Sequence[str]
    # Case id -> the case before and after. A removed case has no after.
    cases: Mapping[str, tuple[Case, Case | None]]
    gate: tuple[Gate, Gate] | None = None
    lock_removed: bool = False


class LastChange(NamedTuple):
    note: str
    # Kind -> what changed, for reviewers to read.
    changes: Mapping[str, Sequence[str]]


class Baseline(NamedTuple):
    mode: str
    scope: str
    entries: dict[str, BaselineCase]
    unlabelled: dict[str, BaselineCase]
    gate: Gate
    lock: Lock | None
    accepted: list[Acceptance]
    last_change: LastChange
    # The accepted losses in the gate's metric since the best baseline.
    drift: float = 0.0
    returned: Returned | None = None


def gate_of(settings: Settings) -> Gate:
    gate, paths = settings.gate, {key: settings.value(key) for key in PATH_SETTINGS}
    return Gate(gate.metric, gate.max_drop, paths, gate.max_tag_drop, gate.max_changed)


def gate_json(gate: Gate) -> dict[str, Any]:
    limits = {"maxDrop": gate.max_drop, "maxTagDrop": gate.max_tag_drop, "maxChanged": gate.max_changed}
    return {
        "metric": gate.metric,
        **{key: limit for key, limit in limits.items() if limit is not None},
        "paths": gate.paths,
    }


def acceptance_json(acceptance: Acceptance) -> dict[str, Any]:
    stored: dict[str, Any] = {"note": acceptance.note, "weakenings": list(acceptance.weakenings)}
    for case_id, (before, after) in acceptance.cases.items():
        edit = {"from": before.expectations()} | ({"to": after.expectations()} if after else {})
        stored.setdefault("cases", {})[case_id] = edit
    if acceptance.gate:
        stored["gate"] = {"from": gate_json(acceptance.gate[0]), "to": gate_json(acceptance.gate[1])}
    return stored | ({"lockRemoved": True} if acceptance.lock_removed else {})


def no_baseline() -> str:
    return f"no baseline yet. Review the results, then run `{command('baseline-update')}`."


def absence_notice(suite: Suite) -> str:
    return f"{shown(suite.baseline)}: {no_baseline()}"


def load_baseline(suite: Suite, repairing: bool = False) -> Baseline | None:
    """The file as it is. During a merge, baseline_sides.py reads what both sides had."""
    document = read_baseline(suite, repairing)
    return None if document is None else _baseline_from(document, shown(suite.baseline))


def parse_baseline(data: bytes, origin: str) -> Baseline:
    """One that git kept."""
    return _baseline_from(parse_baseline_json(data, origin), origin)


def parse_baseline_json(data: bytes, origin: str) -> dict[str, Any]:
    refuse_lfs_pointer(data, origin)
    return _checked(jsonio.parse(decode(data, origin), origin), origin)


def read_baseline(suite: Suite, repairing: bool = False) -> dict[str, Any] | None:
    """Only the command that is `repairing` it may read a baseline whose update was cut short."""
    if suite.baseline_marker.exists() and not repairing:
        update = command("baseline-update")
        raise InputError(f"{shown(suite.baseline_marker)}: a baseline update was cut short. Run `{update}` again.")
    if not suite.baseline.exists():
        return None
    try:
        return _checked(jsonio.read_versioned(suite.baseline), shown(suite.baseline))
    except ConflictError as conflict:
        raise BaselineConflictError(
            f"{conflict.place}: has a merge conflict. Run `{command('loop')}`, then `{command('baseline-update')}`: "
            "they read both sides."
        ) from None


class BaselineConflictError(InputError):
    """The baseline's file has conflict markers."""


def _baseline_from(document: dict[str, Any], origin: str) -> Baseline:
    entries: dict[str, BaselineCase] = {}
    unlabelled: dict[str, BaselineCase] = {}
    for rows, group in ((document["cases"], entries), (document.get("unlabelled", ()), unlabelled)):
        for row in rows:
            case = case_from(row["caseId"], row["expect"], row.get("tags"))
            if case.case_id in entries or case.case_id in unlabelled:
                raise _damaged(origin, f"case {case.case_id} stands twice")
            docs = list(dict.fromkeys(row["docs"] if "".join(row["docs"]).isascii() else map(composed, row["docs"])))
            group[case.case_id] = BaselineCase(case, row.get("passed", True), docs, row.get("ranks", _NO_RANKS))
    returned = document.get("returned")
    return Baseline(
        document["searchMode"],
        document.get("kbScope", ""),
        entries,
        unlabelled,
        _gate_from(document["gate"]),
        lock_from(document["lock"]) if document["lock"] else None,
        list(map(_acceptance_from, document["accepted"])),
        LastChange(document["lastChange"]["note"], document["lastChange"]["changes"]),
        document.get("drift", 0.0),
        Returned(returned["blocks"], returned["characters"], returned["mostBlocks"]) if returned else None,
    )


def _gate_from(stored: dict[str, Any]) -> Gate:
    return Gate(
        stored["metric"], stored["maxDrop"], stored["paths"], stored.get("maxTagDrop"), stored.get("maxChanged")
    )


def _acceptance_from(stored: dict[str, Any]) -> Acceptance:
    cases = {
        case_id: (case_from(case_id, edit["from"]), case_from(case_id, edit["to"]) if "to" in edit else None)
        for case_id, edit in stored.get("cases", {}).items()
    }
    gate = (_gate_from(stored["gate"]["from"]), _gate_from(stored["gate"]["to"])) if "gate" in stored else None
    return Acceptance(stored["note"], stored["weakenings"], cases, gate, stored.get("lockRemoved", False))


def _checked(document: dict[str, Any], origin: str) -> dict[str, Any]:
    jsonio.check_version(document, origin)
    if problem := validator("report", "baseline").first_problem(document):
        raise _damaged(origin, problem)
    return document


def _damaged(origin: str, problem: str) -> InputError:
    return InputError(
        f"{origin}: not a valid baseline: {problem}. Restore it from version control, "
        f"or delete it and run `{command('baseline-update')}` to start anew."
    )
