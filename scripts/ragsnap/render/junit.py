"""A verdict as test outcomes, one for each labelled case and one for the gate: for pytest, and as reports/junit.xml."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from ragsnap.base.text import printable, printable_lines, quoted
from ragsnap.gate.reference import NONE
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render.account import account_of
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import stale_notice
from ragsnap.suite.baseline.stored import no_baseline
from ragsnap.suite.cases.golden import Case, labelled

_ELEMENTS = {"failed": "failure", "error": "error", "known": "skipped"}


class Outcome(NamedTuple):
    name: str
    # "passed", "failed", "known" (a failure that the baseline records) or "error" (cannot tell).
    state: str
    summary: str = ""
    details: str = ""


def case_outcomes(verdict: Verdict) -> Iterator[Outcome]:
    return (_case_outcome(verdict.changes[case.case_id]) for case in _labelled(verdict))


def _labelled(verdict: Verdict) -> list[Case]:
    return labelled(result.case for result in verdict.results)


def _case_outcome(change: Change) -> Outcome:
    name = printable(change.case_id)
    if not (change.new and change.new.failure and change.cause):
        return Outcome(name, "passed")
    case, cause = change.new.case, cause_text(change.cause)
    details = f"query: {quoted(case.query, 1000)}\n{reason(case, change.new.failure)}\ncause: {cause}"
    return Outcome(name, "known" if change.is_known_failure else "failed", cause, details)


def gate_outcome(verdict: Verdict) -> Outcome:
    if verdict.run.is_stale:
        return Outcome("gate", "error", "the fixtures are stale", stale_notice(verdict.run))
    if verdict.reference.kind == NONE:
        return Outcome("gate", "error", "no baseline", f"There is {no_baseline()}")
    account = account_of(verdict)
    state = "failed" if verdict.objections else "passed"
    return Outcome("gate", state, account.headline, diff_text(account, verdict, colour=False))


def junit_xml(verdict: Verdict) -> str:
    groups = ("ragsnap.drafts" if case.origin else "ragsnap.cases" for case in _labelled(verdict))
    return _xml([*zip(groups, case_outcomes(verdict), strict=True), ("ragsnap", gate_outcome(verdict))])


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
