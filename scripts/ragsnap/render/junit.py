"""A diff as test outcomes, one for each labelled case and one for the gate: for pytest, and as reports/junit.xml."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from ragsnap.base.text import printable, printable_lines, quoted
from ragsnap.gate.diff.changes import Change, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import objections_text, stale_notice
from ragsnap.suite.baseline.reviewed import no_baseline

_ELEMENTS = {"failed": "failure", "error": "error", "known": "skipped"}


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


def junit_xml(diff: Diff) -> str:
    groups = ("ragsnap.drafts" if result.case.origin else "ragsnap.cases" for result in diff.evaluation.results)
    return _xml([*zip(groups, case_outcomes(diff), strict=True), ("ragsnap", gate_outcome(diff))])


def cannot_tell_xml(message: str) -> str:
    return _xml([("ragsnap", Outcome("gate", "error", "cannot tell", message))])


def _xml(outcomes: list[tuple[str, Outcome]]) -> str:
    states = [outcome.state for _, outcome in outcomes]
    counts = {"tests": len(states), "failures": states.count("failed"), "errors": states.count("error")}
    totals = {name: str(count) for name, count in counts.items()} | {"name": "ragsnap"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(states.count("known")))
    for group, outcome in outcomes:
        test = ElementTree.SubElement(suite, "testcase", classname=group, name=outcome.name)
        if outcome.state in _ELEMENTS:
            message = f"known failure: {outcome.summary}" if outcome.state == "known" else outcome.summary
            problem = ElementTree.SubElement(test, _ELEMENTS[outcome.state], message=printable_lines(message))
            problem.text = printable_lines(outcome.details)
        elif outcome.details:
            ElementTree.SubElement(test, "system-out").text = printable_lines(outcome.details)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
