"""reports/diff.json."""

from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.gate.diff.changes import LISTED, SHUFFLED, Change
from ragsnap.gate.diff.diff import Diff, Since
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.significance import MetricChange
from ragsnap.render.causes import reason
from ragsnap.render.findings import difference_lines, objection_text, warning_lines
from ragsnap.render.noise import flaky_json
from ragsnap.render.phrases import outdated_text
from ragsnap.render.report_json import cause_fields, report_head, returned_fields, rounded


def diff_json(diff: Diff) -> str:
    shown = diff.shown
    before = shown.baseline.returned if shown.baseline else None
    document = report_head(diff.evaluation) | {
        "passed": not diff.objections,
        "objections": list(map(objection_text, diff.objections)),
        "warnings": warning_lines(diff.warnings),
        **({"base": _base(diff.since)} if diff.since else {}),
        "baselineSearchMode": shown.baseline.mode if shown.baseline else None,
        "baselineReturned": returned_fields(before) if before else None,
        "differences": difference_lines(shown.setup),
        "documents": {
            kind: dict(ids) if kind == "renamed" else list(ids) for kind, ids in shown.documents._asdict().items()
        },
        "drift": diff.drift,
        "metricChanges": {change.name: metric_change_fields(change) for change in shown.metrics},
        "weakenings": [_weakening(weakening) for weakening in shown.weakenings],
        **{status: [_change(change) for change in shown.changes[status]] for status in LISTED},
        SHUFFLED: [change.case_id for change in shown.changes[SHUFFLED]],
        "outdated": [{"caseId": each.case.case_id, "reason": outdated_text(each)} for each in shown.outdated],
        "accepted": [{"caseId": each.case_id, "note": each.note} for each in diff.accepted],
        "flaky": flaky_json(diff.flaky),
        "uncovered": diff.uncovered,
        "changed": [
            {"caseId": each.case_id, "overlap": round(each.overlap, 6), "before": each.before, "after": each.after}
            for each in shown.changed
        ],
    }
    return layout(document, 2)


def cannot_tell_json(message: str) -> str:
    return layout(
        {"schemaVersion": SCHEMA_VERSION, "passed": False, "objections": ["cannot tell"], "error": message}, 1
    )


def _base(since: Since) -> dict[str, Any]:
    return {"ref": since.ref, "commit": since.commit, "hasBaseline": since.diff is not None}


def _change(change: Change) -> dict[str, Any]:
    row: dict[str, Any] = {"caseId": change.case_id}
    if change.delta is not None:
        row["delta"] = round(change.delta, 6) + 0.0
    if change.old:
        row["before"] = change.old.docs
    if change.new:
        row["after"], row["passed"] = change.new.docs, change.new.passed
    if change.new and change.cause:
        row |= {"reason": reason(change.new.case, change.new.failure)} | cause_fields(change.cause)
    return row | {"accepted": True} if change.accepted else row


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


def _weakening(weakening: Weakening) -> dict[str, Any]:
    edits = [{"what": edit.what, "old": edit.old, "new": edit.new} for edit in weakening.edits]
    row = {"caseId": weakening.case_id, "edits": edits, "wouldFail": weakening.would_fail}
    return row | {"note": weakening.note} if weakening.note else row
