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

LOCK_CHECK = "lock"
_NO_RANKS: Mapping[str, Ranks] = {}
_NO_PAGES: Mapping[str, "PageSample"] = {}


class Gate(NamedTuple):
    metric: str
    max_drop: float
    # Where eval looks inside a lookup result. Pointing it at a longer list would widen every window.
    paths: dict[str, str]
    max_tag_drop: float | None = None
    max_changed: float | None = None
    drafts_follow_edits: bool = False
    repeats: int = 1
    version: str = ""
    max_drift: float = 0.03


# The fields of a Gate that are stored only where they are set, with their keys.
_OPTIONAL_GATE_KEYS = {
    "max_tag_drop": "maxTagDrop",
    "max_changed": "maxChanged",
    "drafts_follow_edits": "draftsFollowEdits",
    "repeats": "repeats",
    "version": "version",
    "max_drift": "maxDrift",
}


class Lacks(NamedTuple):
    """What a failing case lacked that its ranking does not show. All else it met, and still guards."""

    keywords: Sequence[str]
    # Its relevant documents that the corpus did not have.
    docs: Sequence[str]


class BaselineCase(NamedTuple):
    # For a draft that followed an edit: what it expects since then.
    case: Case
    passed: bool
    docs: list[str]
    # Each relevant document's rank at each stage.
    ranks: Mapping[str, Ranks] = _NO_RANKS
    # Why it failed, in words.
    reason: str = ""
    # None for a case that passed, and in baselines that did not keep this.
    lacks: Lacks | None = None
    # For a draft that followed an edit: the case as the golden set has it.
    written: Case | None = None
    outdated: bool = False
    # A draft's words that were not to be seen in its page, so that no edit can be said to have removed them.
    unseen: Sequence[str] = ()
    # It was accepted by name, so it is newer than the baseline's lock.
    accepted_alone: bool = False


class PageSample(NamedTuple):
    """Enough of a drafted page to tell later whether it was emptied, and where its text went."""

    words: int
    sentences: Sequence[str]


class Returned(NamedTuple):
    """What a query gets: the mean blocks and characters, and the most blocks."""

    blocks: float
    characters: float
    most_blocks: int


class Acceptance(NamedTuple):
    """Weakenings and losses that someone explained."""

    note: str
    # In the words that were shown then, or the gate's own records until they are written.
    weakenings: Sequence[Any]
    # Case id -> the case before and after. A removed case has no after.
    cases: Mapping[str, tuple[Case, Case | None]]
    gate: tuple[Gate, Gate] | None = None
    # The checks that were switched off: LOCK_CHECK, a watched file, or a case's standing as a person's.
    lifted: Sequence[str] = ()
    # The ids of the cases that got worse.
    losses: Sequence[str] = ()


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
    pages: Mapping[str, PageSample] = _NO_PAGES
    # False for an older baseline with drafts, which counted them and did not say which they were.
    knows_origins: bool = True

    @property
    def all_entries(self) -> dict[str, BaselineCase]:
        return self.entries | self.unlabelled if self.unlabelled else self.entries

    def with_entries(self, entries: Mapping[str, BaselineCase]) -> "Baseline":
        """`entries` has the labelled and the unlabelled cases."""
        return self._replace(
            entries={case_id: entry for case_id, entry in entries.items() if not entry.case.unlabelled},
            unlabelled={case_id: entry for case_id, entry in entries.items() if entry.case.unlabelled},
        )


def gate_of(settings: Settings) -> Gate:
    gate, lookup = settings.gate, settings.lookup
    return Gate(
        gate.metric,
        gate.max_drop,
        {key: settings.value(key) for key in PATH_SETTINGS},
        gate.max_tag_drop,
        gate.max_changed,
        gate.drafts_follow_edits,
        lookup.repeats,
        lookup.version if settings.reads("lookup.version") else "",
        gate.max_drift,
    )


def gate_json(gate: Gate) -> dict[str, Any]:
    stored: dict[str, Any] = {"metric": gate.metric, "maxDrop": gate.max_drop}
    for field, key in _OPTIONAL_GATE_KEYS.items():
        if getattr(gate, field) != Gate._field_defaults[field]:
            stored[key] = getattr(gate, field)
    return stored | {"paths": gate.paths}


def acceptance_json(acceptance: Acceptance) -> dict[str, Any]:
    stored: dict[str, Any] = {"note": acceptance.note, "weakenings": list(acceptance.weakenings)}
    for case_id, (before, after) in acceptance.cases.items():
        edit = {"from": before.expectations()} | ({"to": after.expectations()} if after else {})
        stored.setdefault("cases", {})[case_id] = edit
    if acceptance.gate:
        stored["gate"] = {"from": gate_json(acceptance.gate[0]), "to": gate_json(acceptance.gate[1])}
    others = {
        "lockRemoved": LOCK_CHECK in acceptance.lifted,
        "lifted": [check for check in acceptance.lifted if check != LOCK_CHECK],
        "losses": list(acceptance.losses),
    }
    return stored | {key: value for key, value in others.items() if value}


def entry_json(entry: BaselineCase) -> dict[str, Any]:
    """The keys that a baseline's row has beyond those of any report's."""
    case = entry.written or entry.case
    others = {
        "tags": sorted(set(case.tags)),
        "origin": case.origin,
        "ranks": entry.ranks,
        "lacks": entry.lacks and entry.lacks._asdict(),
        "follows": entry.written and {"docs": entry.case.grades, "keywords": entry.case.keywords},
        "outdated": entry.outdated,
        "unseen": entry.unseen,
        "acceptedAlone": entry.accepted_alone,
    }
    return {"expect": case.expectations()} | {key: value for key, value in others.items() if value}


def pages_json(pages: Mapping[str, PageSample]) -> dict[str, Any]:
    return {doc: {"words": page.words, "sentences": " ".join(page.sentences)} for doc, page in sorted(pages.items())}


def no_baseline() -> str:
    return f"no baseline yet. Review the results, then run `{command('baseline-update')}`."


def absence_notice(suite: Suite) -> str:
    return f"{shown(suite.baseline)}: {no_baseline()}"


def load_baseline(suite: Suite, repairing: bool = False) -> Baseline | None:
    """The file as it is. During a merge, sides.py reads what both sides had."""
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
            entry = _entry_from(row)
            case_id = entry.case.case_id
            if case_id in entries or case_id in unlabelled:
                raise _damaged(origin, f"case {case_id} stands twice")
            group[case_id] = entry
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
        {doc: PageSample(page["words"], page["sentences"].split()) for doc, page in document.get("pages", {}).items()},
        "origins" not in document or any(entry.case.origin for entry in entries.values()),
    )


def _entry_from(row: dict[str, Any]) -> BaselineCase:
    case, written = case_from(row["caseId"], row["expect"], row.get("tags")), None
    if "origin" in row:
        case = case._replace(origin=row["origin"])
    if "follows" in row:
        written = case
        case = case._replace(grades=row["follows"]["docs"], keywords=tuple(row["follows"]["keywords"]))
    docs = row["docs"] if "".join(row["docs"]).isascii() else map(composed, row["docs"])
    return BaselineCase(
        case,
        row.get("passed", True),
        list(dict.fromkeys(docs)),
        row.get("ranks", _NO_RANKS),
        row.get("reason", ""),
        Lacks(row["lacks"]["keywords"], row["lacks"]["docs"]) if "lacks" in row else None,
        written,
        row.get("outdated", False),
        row.get("unseen", ()),
        row.get("acceptedAlone", False),
    )


def _gate_from(stored: dict[str, Any]) -> Gate:
    optional = {field: stored[key] for field, key in _OPTIONAL_GATE_KEYS.items() if key in stored}
    return Gate(stored["metric"], stored["maxDrop"], stored["paths"], **optional)


def _acceptance_from(stored: dict[str, Any]) -> Acceptance:
    cases = {
        case_id: (case_from(case_id, edit["from"]), case_from(case_id, edit["to"]) if "to" in edit else None)
        for case_id, edit in stored.get("cases", {}).items()
    }
    gate = (_gate_from(stored["gate"]["from"]), _gate_from(stored["gate"]["to"])) if "gate" in stored else None
    lifted = [LOCK_CHECK] if stored.get("lockRemoved") else []
    lifted += stored.get("lifted", ())
    return Acceptance(stored["note"], stored["weakenings"], cases, gate, lifted, stored.get("losses", []))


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
