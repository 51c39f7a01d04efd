"""reports/latest.json and diff.json. They hold no time and no absolute path."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.gate.diff.changes import LISTED, SHUFFLED, Change
from ragsnap.gate.diff.diff import Diff, Since
from ragsnap.gate.diff.verdict import Verdict
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.evaluation import Evaluation, Result, Share, TagSummary
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.significance import MetricChange
from ragsnap.render.causes import reason, wording
from ragsnap.render.findings import (
    difference_lines,
    objection_text,
    warning_lines,
)
from ragsnap.render.noise import flaky_json
from ragsnap.render.phrases import outdated_text
from ragsnap.suite.baseline.reviewed import Returned


def _rounded(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    return {name: round(value, 6) + 0.0 for name, value in pairs}  # Adding zero turns -0.0 into 0.0.


@lru_cache(maxsize=4096)
def _case_metrics(names: tuple[str, ...], scores: Scores | None) -> dict[str, float]:
    return _rounded(zip(names, scores or (), strict=False))


def _share(share: Share) -> dict[str, float | None]:
    return {
        "count": share.part,
        "of": share.whole,
        "share": round(share.part / share.whole, 6) if share.whole else None,
    }


def _groups(groups: Mapping[str, TagSummary]) -> dict[str, Any]:
    return {
        name or "people": {"cases": each.cases, "passed": each.passed, "metrics": _rounded(each.metrics.items())}
        for name, each in groups.items()
    }


def _returned(returned: Returned) -> dict[str, float]:
    return {"blocks": returned.blocks, "characters": returned.characters, "mostBlocks": returned.most_blocks}


def report_head(evaluation: Evaluation) -> dict[str, Any]:
    total, failed = len(evaluation.results), len(evaluation.failed)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "searchMode": evaluation.mode,
        **({"kbScope": evaluation.scope} if evaluation.scope else {}),
        "summary": {"cases": total, "passed": total - failed, "failed": failed},
        "metrics": _rounded(evaluation.metrics.items()),
        "tags": _groups(evaluation.tags),
        **({"origins": _groups(evaluation.origins)} if evaluation.origins else {}),
        "offTopicAnswered": _share(evaluation.off_topic_answered),
        "unjudgedHits": _share(evaluation.unjudged_hits),
        "returned": _returned(evaluation.returned),
    }


def result_row(result: Result, names: tuple[str, ...], why_it_fails: str) -> dict[str, Any]:
    metrics = _case_metrics(names, result.scores)
    row = {"caseId": result.case.case_id, "passed": not result.failure, "docs": result.docs, "metrics": metrics}
    if result.failure:
        row["reason"] = why_it_fails
    return row


def _cause(cause: Cause) -> dict[str, str]:
    code, text = wording(cause)
    return {"cause": text, "causeCode": code}


def latest_json(verdict: Verdict) -> str:
    evaluation = verdict.evaluation
    names = evaluation.scorer.names
    rows = [result_row(result, names, reason(result.case, result.failure)) for result in evaluation.results]
    for row, result in zip(rows, evaluation.results, strict=True):
        if result.case.origin:
            row["origin"] = result.case.origin
        if result.outdated:
            row["outdated"] = True
        if not row["passed"]:
            row |= _cause(verdict.causes[row["caseId"]])
    known = sorted(result.case.case_id for result in verdict.known)
    document = report_head(evaluation) | {
        "knownFailures": known,
        "warnings": warning_lines(evaluation.warnings),
        "cases": rows,
    }
    if evaluation.unlabelled:
        document["unlabelled"] = list(map(_recorded, evaluation.unlabelled))
    return layout(document, 2)


def _recorded(result: Result) -> dict[str, Any]:
    return {"caseId": result.case.case_id, "docs": result.docs}


def diff_json(diff: Diff) -> str:
    shown = diff.shown
    before = shown.baseline.returned if shown.baseline else None
    document = report_head(diff.evaluation) | {
        "passed": not diff.objections,
        "objections": list(map(objection_text, diff.objections)),
        "warnings": warning_lines(diff.warnings),
        **({"base": _base(diff.since)} if diff.since else {}),
        "baselineSearchMode": shown.baseline.mode if shown.baseline else None,
        "baselineReturned": _returned(before) if before else None,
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
        row |= {"reason": reason(change.new.case, change.new.failure)} | _cause(change.cause)
    return row | {"accepted": True} if change.accepted else row


def metric_change_fields(change: MetricChange) -> dict[str, Any]:
    return {
        **_rounded([("before", change.before), ("after", change.after), ("delta", change.delta)]),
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
