"""The cases that a reviewer should look at, the worst first."""

from ragsnap.gate.diff.changes import every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import TagFell, TooManyChanged


def worst_case(diff: Diff) -> str:
    """Its id, or "" where nothing got worse. What the gate objects to goes before what a branch accepted."""
    for side in (diff, diff.shown):
        if found := cases_to_accept(side) or _fallen(side) or [each.case_id for each in side.changed]:
            return found[0]
    return ""


def cases_to_accept(diff: Diff) -> list[str]:
    """The cases that have a part in the gate's objections. To accept them all leaves only its own settings."""
    changes = {change.case_id: change for change in every_change(diff.changes)}
    found = [case_id for case_id, change in changes.items() if change.is_objection]
    weakenings = (*diff.weakenings, *(diff.since.unexplained if diff.since else ()))
    found += [each.case_id for each in weakenings if each.case_id is not None]
    fallen = [changes[case_id] for case_id in _fallen(diff) if diff.is_loss(changes[case_id])]
    for objection in diff.objections:
        if isinstance(objection, TagFell):
            found += [change.case_id for change in fallen if change.old and objection.tag in change.old.case.tags]
        elif isinstance(objection, TooManyChanged):
            found += [each.case_id for each in diff.changed]
    found += [change.case_id for change in fallen]
    found += [case_id for case_id in diff.newly_outdated if case_id in changes and diff.is_loss(changes[case_id])]
    return list(dict.fromkeys(found))


def _fallen(diff: Diff) -> list[str]:
    fallen = [change for change in every_change(diff.changes) if (change.delta or 0.0) < 0]
    return [change.case_id for change in sorted(fallen, key=lambda change: change.delta or 0.0)]
