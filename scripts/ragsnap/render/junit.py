"""reports/junit.xml. An unlabelled case can neither pass nor fail, so it is no test: the gate's output lists it."""

from xml.etree import ElementTree

from ragsnap.base.text import printable_lines
from ragsnap.gate.diff.diff import Diff
from ragsnap.render.outcomes import Outcome, case_outcomes, gate_outcome

_ELEMENTS = {"failed": "failure", "error": "error", "known": "skipped"}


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
