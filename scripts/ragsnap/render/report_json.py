"""The keys that all JSON reports share. They hold no time and no absolute path."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.run import Result
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.summary import Group, Share, Summary
from ragsnap.render.causes import wording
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


def _groups(groups: Mapping[str, Group]) -> dict[str, Any]:
    return {
        name or "people": {"cases": each.cases, "passed": each.passed, "metrics": rounded(each.metrics.items())}
        for name, each in groups.items()
    }


def returned_fields(returned: Returned) -> dict[str, float]:
    return {"blocks": returned.blocks, "characters": returned.characters, "mostBlocks": returned.most_blocks}


def report_head(mode: str, scope: str, summary: Summary) -> dict[str, Any]:
    total, passed, metrics = summary.labelled
    return {
        "schemaVersion": SCHEMA_VERSION,
        "searchMode": mode,
        **({"kbScope": scope} if scope else {}),
        "summary": {"cases": total, "passed": passed, "failed": total - passed},
        "metrics": rounded(metrics.items()),
        "tags": _groups(summary.tags),
        **({"origins": _groups(summary.origins)} if summary.origins else {}),
        "offTopicAnswered": _share(summary.off_topic_answered),
        "unjudgedHits": _share(summary.unjudged_hits),
        "returned": returned_fields(summary.returned),
    }


def result_row(result: Result, names: tuple[str, ...]) -> dict[str, Any]:
    metrics = _case_metrics(names, result.scores)
    return {"caseId": result.case.case_id, "passed": not result.failure, "docs": result.docs, "metrics": metrics}


def cause_fields(cause: Cause) -> dict[str, str]:
    code, text = wording(cause)
    return {"cause": text, "causeCode": code}
