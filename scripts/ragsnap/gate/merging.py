"""Makes one baseline of the two sides of a merge, much as git makes one file."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ragsnap.gate.run import Run
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, BaselineCase, Gate, Lacks, LastChange
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import Lock

Value = TypeVar("Value")
# Stands for a value of a side that is not there.
_UNKNOWN: Any = object()


def merged(ancestor: Baseline | None, ours: Baseline, theirs: Baseline, run: Run) -> Baseline:
    current = {case_id: result.case for case_id, result in run.results.items()}
    earlier_drift = ancestor.drift if ancestor else min(ours.drift, theirs.drift)
    return ours._replace(
        entries=_merged_entries(ancestor.entries if ancestor else {}, ours.entries, theirs.entries, current),
        gate=Gate(**_merged_fields(ancestor and ancestor.gate, ours.gate, theirs.gate, run.gate)),
        lock=_merged_lock(ancestor and ancestor.lock, ours.lock, theirs.lock, run.lock),
        accepted=_merged_history(ancestor, ours, theirs),
        last_change=LastChange(_both_notes(ancestor, ours, theirs)),
        drift=max(0.0, round(ours.drift + theirs.drift - earlier_drift, 6)),
        deleted=sorted({*ours.deleted, *theirs.deleted}),
    )


def _merged_lock(ancestor: Lock | None, ours: Lock | None, theirs: Lock | None, now: Lock | None) -> Lock | None:
    """Each page's text is as the side that edited it left it, since that side has accepted the edit."""
    lock = _pick(ancestor or _UNKNOWN, ours, theirs, ours)
    if not (lock and ancestor and ours and theirs and now):
        return lock
    return lock._replace(sketches=_merged_values(*(each.sketches for each in (ancestor, ours, theirs, now))))


def _merged_history(ancestor: Baseline | None, ours: Baseline, theirs: Baseline) -> list[Acceptance]:
    """One side may have taken a removed query out of an earlier acceptance."""
    earlier = ancestor.accepted if ancestor else ()
    replaced = [each for each in earlier if each not in ours.accepted or each not in theirs.accepted]
    both = [*ours.accepted, *(each for each in theirs.accepted if each not in ours.accepted)]
    notes = {each.note for each in both if each not in replaced}
    return [each for each in both if each not in replaced or each.note not in notes]


def _pick(ancestor: Value, ours: Value, theirs: Value, now: Value) -> Value:
    """The side that changed. Where both did, each was accepted, so the one that the user kept."""
    if ours == ancestor or (theirs != ancestor and theirs == now):
        return theirs
    return ours


def _merged_fields(ancestor: Any, ours: Any, theirs: Any, now: Any) -> dict[str, Any]:
    records = (ancestor, ours, theirs, now)
    return {name: _pick(*(getattr(record, name, _UNKNOWN) for record in records)) for name in ours._fields}


def _merged_entries(
    ancestor: Mapping[str, BaselineCase],
    ours: Mapping[str, BaselineCase],
    theirs: Mapping[str, BaselineCase],
    current: Mapping[str, Case],
) -> dict[str, BaselineCase]:
    merged = {}
    for case_id, entry in {**theirs, **ours}.items():
        if case_id in ours and case_id in theirs:
            merged[case_id] = _merged_entry(ancestor.get(case_id), entry, theirs[case_id], current.get(case_id))
        elif case_id in current or case_id not in ancestor:  # Otherwise one side removed it, and accepted that.
            merged[case_id] = entry
    return merged


def _merged_entry(
    ancestor: BaselineCase | None, ours: BaselineCase, theirs: BaselineCase, now: Case | None
) -> BaselineCase:
    changed = [side for side in (ours, theirs) if not ancestor or outcome_of(side) != outcome_of(ancestor)]
    if len(changed) == 1:
        return changed[0]
    cases = (ancestor and ancestor.case, ours.case, theirs.case, now)
    case = Case(**_merged_fields(*cases))._replace(grades=_merged_values(*(each and each.grades for each in cases)))
    sides = [side for side in (ours, theirs) if side.case.request == case.request] or [ours, theirs]
    # Only what both sides met must be met. The ranking is that of a side that moved, and then the worse.
    moved = [side for side in sides if not ancestor or side.docs != ancestor.docs] or sides
    worse = max(moved, key=lambda side: [doc not in case.relevant for doc in side.docs] + [True])
    failing = [side for side in (ours, theirs) if not side.passed]
    return worse._replace(
        case=case,
        passed=not failing,
        reason=failing[0].reason if failing else "",
        lacks=_lacks_of_both(ours.lacks, theirs.lacks),
        written=ours.written or theirs.written,
        outdated=ours.outdated or theirs.outdated,
        query_gone=ours.query_gone or theirs.query_gone,
    )


def outcome_of(entry: BaselineCase) -> tuple[object, ...]:
    """What a side can have changed of a case. Where other documents stand is no part of it."""
    ranks = [(rank, doc) for rank, doc in enumerate(entry.docs) if entry.case.unlabelled or doc in entry.case.relevant]
    return entry.case, entry.passed, entry.outdated, ranks, list(entry.lacks.keywords)


def _lacks_of_both(ours: Lacks, theirs: Lacks) -> Lacks:
    return Lacks(sorted({*ours.keywords, *theirs.keywords}), sorted({*ours.docs, *theirs.docs}))


def _merged_values(
    ancestor: Mapping[str, Value] | None,
    ours: Mapping[str, Value] | None,
    theirs: Mapping[str, Value] | None,
    now: Mapping[str, Value] | None,
) -> dict[str, Value]:
    values = {}
    for key in {**(ours or {}), **(theirs or {})}:
        value = _pick(*(_UNKNOWN if side is None else side.get(key) for side in (ancestor, ours, theirs, now)))
        if value is not None:
            values[key] = value
    return values


def _both_notes(ancestor: Baseline | None, ours: Baseline, theirs: Baseline) -> str:
    inherited = ancestor.last_change.note if ancestor else ""
    notes = dict.fromkeys(side.last_change.note for side in (ours, theirs))
    return "; ".join(note for note in notes if note not in ("", inherited))
