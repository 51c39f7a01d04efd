"""The case that a reviewer should look at first."""

from collections.abc import Iterator

from ragsnap.gate.diff.changes import ADDED, NEWLY_FAILING, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import TagFell, TooManyChanged


def worst_case(diff: Diff) -> str:
    """Its id, or "" where nothing got worse. What the gate objects to goes before what a branch accepted."""
    return next((case_id for side in (diff, diff.shown) for case_id in _worst_first(side) if case_id), "")


def _worst_first(diff: Diff) -> Iterator[str | None]:
    yield from (change.case_id for status in (NEWLY_FAILING, ADDED) for change in diff.changes[status] if change.cause)
    yield from (each.case_id for each in (*diff.weakenings, *(diff.since.unexplained if diff.since else ())))
    losses = [change for change in every_change(diff.changes) if (change.delta or 0.0) < 0]
    losses.sort(key=lambda change: change.delta or 0.0)
    for objection in diff.objections:
        if isinstance(objection, TagFell):
            yield from (change.case_id for change in losses if change.new and objection.tag in change.new.case.tags)
        elif isinstance(objection, TooManyChanged):
            yield diff.changed[0].case_id
    yield from (change.case_id for change in losses)
    yield from (each.case_id for each in diff.changed)
