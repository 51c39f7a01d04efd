"""reports/diff.json."""

from collections.abc import Iterator, Mapping
from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.gate.reference import NONE
from ragsnap.gate.score.overlap import TOP
from ragsnap.gate.score.significance import MetricChange
from ragsnap.gate.verdict import LISTED, SHUFFLED, Change, Kind, Verdict
from ragsnap.gate.weakening import Weakening
from ragsnap.render.account import changed_unlabelled
from ragsnap.render.causes import reason
from ragsnap.render.fates import outdated_text
from ragsnap.render.findings import difference_lines, limit_text, objection_text, warning_lines
from ragsnap.render.report_json import cause_fields, report_head, returned_fields, rounded
from ragsnap.suite.cases.decisions import OF_RESULTS, OF_TESTS, SUITE, outcome_text

_OF_PASSAGES = (Kind.EMPTIED, Kind.SHRUNK, Kind.REPEATED, Kind.DELETED, Kind.OUT_OF_SCOPE, Kind.NOTHING_FOUND)


def diff_json(verdict: Verdict, more: Mapping[str, Any] = {}) -> str:
    reference, run = verdict.reference, verdict.run
    baseline, base = reference.baseline, reference.base
    losses = [each for each in verdict.accepted if any(term.kind in OF_RESULTS for term in each.losses)]
    # Seen from a base, all that the branch did is listed. Otherwise what was accepted is as good as in the baseline.
    settled = set() if base else {change.case_id for change in losses}
    changes = [*verdict.changes.values()]
    document = report_head(run.mode, run.scope, verdict.summary) | {
        "passed": not verdict.objections,
        "objections": [
            ": ".join(filter(None, (objection_text(each, verdict), limit_text(each)))) for each in verdict.objections
        ],
        "warnings": warning_lines(verdict),
        "reference": {"kind": reference.kind},
        **more,
        **({"base": {"ref": base.ref, "commit": base.commit, "hasBaseline": base.has_baseline}} if base else {}),
        "baselineSearchMode": None if reference.kind == NONE else baseline.mode,
        "baselineReturned": baseline.returned and returned_fields(baseline.returned),
        "differences": difference_lines(reference.setup),
        "documents": {
            kind: dict(ids) if kind == "renamed" else list(ids) for kind, ids in reference.documents._asdict().items()
        },
        "drift": verdict.drift,
        "metricChanges": {change.name: metric_change_fields(change) for change in verdict.metrics},
        "weakenings": [
            _weakening(each, each.weakening)
            for each in (verdict.suite, *changes)
            if each.weakening and (base or each.is_undecided(OF_TESTS))
        ],
        **{
            status: [_change(each) for each in verdict.with_status(status) if each.case_id not in settled]
            for status in LISTED
        },
        SHUFFLED: [change.case_id for change in verdict.with_status(SHUFFLED)],
        "passages": list(_passages(verdict)),
        "removedText": [{"docId": doc, "heading": name, "cases": cases} for doc, name, cases in verdict.removed_text],
        "movedLabels": [{"caseId": each.case_id, "moves": each.moves} for each in changes if each.moves],
        "outdated": [
            {"caseId": each.case_id, "reason": outdated_text(each.new)}
            for each in changes
            if each.new and each.new.outdated
        ],
        "accepted": [{"caseId": each.case_id, "note": each.reason} for each in losses],
        "toAccept": [{"caseId": case_id, "outcome": outcome_text(terms)} for case_id, terms in verdict.due.items()],
        "flaky": [{"caseId": case_id, "failed": failed, "tries": tries} for case_id, failed, tries in verdict.flaky],
        "uncovered": verdict.uncovered,
        "changed": [
            {
                "caseId": case_id,
                "overlap": round(each.overlap or 0, 6),
                "before": old.docs[:TOP],
                "after": new.docs[:TOP],
            }
            for each in changed_unlabelled(verdict)
            if (case_id := each.case_id) not in settled and (old := each.old) and (new := each.new)
        ],
    }
    return layout(document, 2)


def cannot_tell_json(message: str) -> str:
    return layout(
        {"schemaVersion": SCHEMA_VERSION, "passed": False, "objections": ["cannot tell"], "error": message}, 1
    )


def _passages(verdict: Verdict) -> Iterator[dict[str, Any]]:
    for finding in (*verdict.objections, *verdict.warnings):
        if finding.kind in _OF_PASSAGES:
            yield {"kind": finding.kind.name.lower().replace("_", "-"), "cases": finding.cases}


def _change(change: Change) -> dict[str, Any]:
    row: dict[str, Any] = {"caseId": change.case_id}
    if change.scores:
        row["delta"] = round(change.delta, 6) + 0.0
    if change.old:
        row["before"] = change.old.docs
    if change.new:
        row["after"], row["passed"] = change.new.docs, change.new.passed
    if change.new and change.cause:
        row |= {"reason": reason(change.new.case, change.new.failure)} | cause_fields(change.cause)
    return row | {"accepted": True} if change.decisions and not change.undecided else row


def metric_change_fields(change: MetricChange) -> dict[str, Any]:
    return {
        **rounded([("before", change.before), ("after", change.after), ("delta", change.delta)]),
        "wins": change.wins,
        "losses": change.losses,
        "ties": change.ties,
        "interval": [round(end, 6) + 0.0 for end in change.interval] if change.interval else None,
        "pValue": None if change.p_value is None else float(f"{change.p_value:.6g}"),
        "tooFewCases": change.too_few,
    }


def _weakening(change: Change, weakening: Weakening) -> dict[str, Any]:
    edits = [{"what": edit.what, "old": edit.old, "new": edit.new} for edit in weakening.edits]
    row = {"caseId": None if change.case_id == SUITE else change.case_id, "edits": edits}
    note = {} if change.is_undecided(OF_TESTS) else {"note": change.reason}
    return row | {"wouldFail": weakening.would_fail} | note
