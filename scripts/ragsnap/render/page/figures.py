"""The metrics, their breakdowns and their trend."""

from collections.abc import Sequence
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.text import counted, printable
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.trend import Point
from ragsnap.render import phrases, tables


def figures_data(diff: Diff, trend: Sequence[Point]) -> dict[str, Any]:
    shown, evaluation = diff.shown, diff.evaluation
    compared = shown.metrics if any(change.wins or change.losses for change in shown.metrics) else []
    _, *rows = tables.change_table(compared)
    confidence = [phrases.confidence(shown.gate_change)] if shown.baseline and evaluation.results else []
    return {
        "compared": [
            {"cells": row, "delta": change.delta, "interval": change.interval}
            for row, change in zip(rows, compared, strict=True)
        ],
        "means": [[name, f"{value:.4f}"] for name, value in evaluation.metrics.items()],
        "remarks": [*confidence, *(_coverage(shown) if compared else []), *phrases.shares(evaluation)],
        "origins": tables.origin_table(evaluation),
        "tags": [list(map(printable, row)) for row in tables.tag_table(evaluation)],
        "trend": list(map(_point, trend)) if len(trend) > 1 else [],
    }


def _coverage(diff: Diff) -> list[str]:
    """Why these means may not be those of eval."""
    change, evaluation = diff.gate_change, diff.evaluation
    if change is None:
        return []
    cases = counted(change.wins + change.losses + change.ties, "case")
    lines = [f"The means cover only the {cases} with a relevant document on both sides, under the earlier labels."]
    overall = evaluation.metrics.get(change.name)
    if overall is not None and f"{overall:.4f}" != f"{change.after:.4f}":
        lines.append(f"`{command('eval')}` takes all cases as they are now, and gives {change.name} {overall:.4f}.")
    return lines


def _point(point: Point) -> dict[str, Any]:
    commit = point.commit
    return {
        "commit": commit.id[:7] if commit else "",
        "date": commit.date if commit else "now",
        "subject": printable(commit.subject) if commit else "These results",
        "mean": point.mean,
        "meanText": f"{point.mean:.4f}",
        "passed": f"{point.passed}/{point.cases}",
        "labelsChanged": point.labels_changed,
    }
