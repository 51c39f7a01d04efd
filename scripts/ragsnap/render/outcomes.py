"""A diff as test outcomes, one for each case and one for the gate. JUnit and pytest both show these."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.core.text import printable, quoted
from ragsnap.offline.baseline import NO_BASELINE
from ragsnap.offline.diff import Change, Diff, stale_notice
from ragsnap.render.terminal import diff_text


class Outcome(NamedTuple):
    name: str
    # "passed", "failed", "known" (a failure that the baseline records) or "error" (cannot tell).
    state: str
    summary: str = ""
    details: str = ""


def case_outcomes(diff: Diff) -> Iterator[Outcome]:
    changes = {change.case_id: change for group in diff.changes.values() for change in group}
    return (_case_outcome(changes[result.case.case_id]) for result in diff.evaluation.results)


def _case_outcome(change: Change) -> Outcome:
    name = printable(change.case_id)
    if not (change.new and change.new.failure and change.cause):
        return Outcome(name, "passed")
    details = f"query: {quoted(change.new.case.query, 1000)}\n{change.new.failure.reason}\ncause: {change.cause.text}"
    return Outcome(name, "known" if change.known_failure else "failed", change.cause.text, details)


def gate_outcome(diff: Diff) -> Outcome:
    if diff.is_stale:
        return Outcome("gate", "error", "the fixtures are stale", stale_notice(diff.evaluation))
    if diff.baseline is None:
        return Outcome("gate", "error", "no baseline", f"There is {NO_BASELINE}")
    return Outcome(
        "gate", "failed" if diff.objections else "passed", ", ".join(diff.objections), diff_text(diff, False)
    )
