"""Makes one baseline of the two sides of a merge, much as git makes one file."""

from collections.abc import Mapping
from typing import Any, TypeVar

from ragsnap.gate.diff.renames import renames_since
from ragsnap.gate.score.evaluation import Evaluation
from ragsnap.suite.baseline.reviewed import Baseline, BaselineCase, Gate, Lacks, LastChange
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.golden import Case

Value = TypeVar("Value")
# Stands for a value of a side that is not there.
_UNKNOWN: Any = object()


def merged_baseline(sides: Sides, evaluation: Evaluation) -> Baseline:
    """Documents have their present ids in it."""
    now = evaluation.lock.documents if evaluation.lock else {}
    ours, theirs, ancestor = (side and renames_since(side.lock, now).of_baseline(side) for side in sides)
    assert ours
    if theirs is None:
        return _with_origins(ours, evaluation)
    ours, theirs = _with_origins(ours, evaluation), _with_origins(theirs, evaluation)
    earlier = _with_origins(ancestor, evaluation).all_entries if ancestor else {}
    current = {case_id: result.case for case_id, result in evaluation.all_results.items()}
    return ours.with_entries(_merged_entries(earlier, ours.all_entries, theirs.all_entries, current))._replace(
        pages={**theirs.pages, **ours.pages},
        gate=Gate(**_merged_fields(ancestor and ancestor.gate, ours.gate, theirs.gate, evaluation.gate)),
        lock=_pick(ancestor.lock if ancestor else _UNKNOWN, ours.lock, theirs.lock, ours.lock),
        accepted=ours.accepted + [each for each in theirs.accepted if each not in ours.accepted],
        last_change=LastChange(_both_notes(ancestor, ours, theirs), {}),
        drift=max(ours.drift, theirs.drift),
    )


def _with_origins(baseline: Baseline, evaluation: Evaluation) -> Baseline:
    """A baseline that does not say which cases are drafts takes the golden set's word for it."""
    if baseline.knows_origins:
        return baseline
    entries = dict(baseline.entries)
    for case in (result.case for result in evaluation.results if result.case.origin):
        if entry := entries.get(case.case_id):
            entries[case.case_id] = entry._replace(case=entry.case._replace(origin=case.origin))
    return baseline._replace(entries=entries, knows_origins=True)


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
    changed = [side for side in (ours, theirs) if not ancestor or _outcome(side) != _outcome(ancestor)]
    if len(changed) == 1:
        return changed[0]
    cases = (ancestor and ancestor.case, ours.case, theirs.case, now)
    case = Case(**_merged_fields(*cases))._replace(grades=_merged_grades(*cases))
    sides = [side for side in (ours, theirs) if side.case.request == case.request] or [ours, theirs]
    # Only what both sides met must be met. The ranking is that of a side that moved, and then the worse.
    moved = [side for side in sides if not ancestor or side.docs != ancestor.docs] or sides
    worse = max(moved, key=lambda side: [doc not in case.relevant for doc in side.docs] + [True])
    failing = [side for side in (ours, theirs) if not side.passed]
    return worse._replace(
        case=case,
        passed=not failing,
        reason=failing[0].reason if failing else "",
        lacks=_lacks_of_both(failing),
        written=ours.written or theirs.written,
        outdated=ours.outdated or theirs.outdated,
    )


def _outcome(entry: BaselineCase) -> tuple[object, ...]:
    """What a side can have changed of a case. Where other documents stand is no part of it."""
    ranks = [(rank, doc) for rank, doc in enumerate(entry.docs) if entry.case.unlabelled or doc in entry.case.relevant]
    return entry.case, entry.passed, entry.outdated, ranks, entry.lacks.keywords if entry.lacks else []


def _lacks_of_both(failing: list[BaselineCase]) -> Lacks | None:
    known = [side.lacks for side in failing if side.lacks]
    if not failing or len(known) < len(failing):
        return None
    keywords = sorted({keyword for lacks in known for keyword in lacks.keywords})
    return Lacks(keywords, sorted({doc for lacks in known for doc in lacks.docs}))


def _merged_grades(ancestor: Case | None, ours: Case, theirs: Case, now: Case | None) -> dict[str, int]:
    grades = {}
    for doc in {**ours.grades, **theirs.grades}:
        grade = _pick(*(case.grades.get(doc) if case else _UNKNOWN for case in (ancestor, ours, theirs, now)))
        if grade is not None:
            grades[doc] = grade
    return grades


def _both_notes(ancestor: Baseline | None, ours: Baseline, theirs: Baseline) -> str:
    inherited = ancestor.last_change.note if ancestor else ""
    notes = dict.fromkeys(side.last_change.note for side in (ours, theirs))
    return "; ".join(note for note in notes if note not in ("", inherited))
