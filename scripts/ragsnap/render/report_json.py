"""reports/latest.json, and the keys that all JSON reports share. They hold no time and no absolute path."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.gate.diff.failures import Verdict
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.evaluation import Evaluation, Result, Share, TagSummary
from ragsnap.gate.score.metrics import Scores
from ragsnap.render.causes import reason, wording
from ragsnap.render.tables import caveat_lines
from ragsnap.suite.baseline.reviewed import Returned


def rounded(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    return {name: round(value, 6) + 0.0 for name, value in pairs}  # Adding zero turns -0.0 into 0.0.


@lru_cache(maxsize=4096)
def _case_metrics(names: tuple[str, ...], scores: Scores | None) -> dict[str, float]:
    return rounded(zip(names, scores or (), strict=False))


def _share(share: Share) -> dict[str, float | None]:
    return {
        "count": share.part,
        "of": share.whole,
        "share": round(share.part / share.whole, 6) if share.whole else None,
    }


def _groups(groups: Mapping[str, TagSummary]) -> dict[str, Any]:
    return {
        name or "people": {"cases": each.cases, "passed": each.passed, "metrics": rounded(each.metrics.items())}
        for name, each in groups.items()
    }


def returned_fields(returned: Returned) -> dict[str, float]:
    return {"blocks": returned.blocks, "characters": returned.characters, "mostBlocks": returned.most_blocks}


def report_head(evaluation: Evaluation) -> dict[str, Any]:
    total, failed = len(evaluation.results), len(evaluation.failed)
    return {
        "schemaVersion": SCHEMA_VERSION,
        "searchMode": evaluation.mode,
        **({"kbScope": evaluation.scope} if evaluation.scope else {}),
        "summary": {"cases": total, "passed": total - failed, "failed": failed},
        "metrics": rounded(evaluation.metrics.items()),
        "tags": _groups(evaluation.tags),
        **({"origins": _groups(evaluation.origins)} if evaluation.origins else {}),
        "offTopicAnswered": _share(evaluation.off_topic_answered),
        "unjudgedHits": _share(evaluation.unjudged_hits),
        "returned": returned_fields(evaluation.returned),
    }


def result_row(result: Result, names: tuple[str, ...], why_it_fails: str) -> dict[str, Any]:
    metrics = _case_metrics(names, result.scores)
    row = {"caseId": result.case.case_id, "passed": not result.failure, "docs": result.docs, "metrics": metrics}
    if result.failure:
        row["reason"] = why_it_fails
    return row


def cause_fields(cause: Cause) -> dict[str, str]:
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
            row |= cause_fields(verdict.causes[row["caseId"]])
    known = sorted(result.case.case_id for result in verdict.known)
    document = report_head(evaluation) | {
        "knownFailures": known,
        "warnings": caveat_lines(evaluation),
        "cases": rows,
    }
    if evaluation.unlabelled:
        document["unlabelled"] = list(map(_recorded, evaluation.unlabelled))
    return layout(document, 2)


def _recorded(result: Result) -> dict[str, Any]:
    return {"caseId": result.case.case_id, "docs": result.docs}
