"""A diff as test outcomes, one for each case and one for the gate. JUnit and pytest both show these."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.base.text import printable, quoted
from ragsnap.gate.diff.changes import Change, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.findings import (
    objections_text,
    stale_notice,
)
from ragsnap.render.terminal import diff_text
from ragsnap.suite.baseline.reviewed import no_baseline


class Outcome(NamedTuple):
    name: str
    # "passed", "failed", "known" (a failure that the baseline records) or "error" (cannot tell).
    state: str
    summary: str = ""
    details: str = ""


def case_outcomes(diff: Diff) -> Iterator[Outcome]:
    changes = {change.case_id: change for change in every_change(diff.changes)}
    return (_case_outcome(changes[result.case.case_id]) for result in diff.evaluation.results)


def _case_outcome(change: Change) -> Outcome:
    name = printable(change.case_id)
    if not (change.new and change.new.failure and change.cause):
        return Outcome(name, "passed")
    case, cause = change.new.case, cause_text(change.cause)
    details = f"query: {quoted(case.query, 1000)}\n{reason(case, change.new.failure)}\ncause: {cause}"
    return Outcome(name, "known" if change.known_failure else "failed", cause, details)


def gate_outcome(diff: Diff) -> Outcome:
    if diff.is_stale:
        return Outcome("gate", "error", "the fixtures are stale", stale_notice(diff.evaluation))
    if diff.baseline is None:
        return Outcome("gate", "error", "no baseline", f"There is {no_baseline()}")
    return Outcome(
        "gate", "failed" if diff.objections else "passed", objections_text(diff.objections), diff_text(diff, False)
    )
