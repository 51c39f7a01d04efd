"""All that stands above the list of cases: the account, what changed, and the metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.text import counted, printable
from ragsnap.gate.reference import NONE
from ragsnap.gate.trend import Point, trend_of
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render import details, tables
from ragsnap.render.account import Account, accept_lines, next_step
from ragsnap.render.fates import cause_of, fate_of, question_of


def overview_data(
    account: Account, verdict: Verdict, history: Sequence[Point], blame: Mapping[str, Any] | None
) -> dict[str, Any]:
    base, has_reference = verdict.reference.base, verdict.reference.kind != NONE
    removed = [
        [printable(doc), printable(title), list(map(printable, ids))] for doc, title, ids in verdict.removed_text
    ]
    return {
        "against": ("Base" if base and base.has_baseline else "Baseline") * has_reference,
        "commands": {"draft": command("draft"), "report": command("report", BASE="main")},
        "account": _account(account, verdict),
        "removedText": removed,
        "changes": {
            "notes": list(map(printable, details.comparison_lines(verdict))) if has_reference else [],
            "documents": _documents(verdict),
            "blame": _blame(blame) if blame and blame["changes"] else None,
        },
        "figures": _figures(verdict) | {"trend": list(_trend(trend_of(history, verdict), verdict.run.gate.metric))},
    }


def _account(account: Account, verdict: Verdict) -> dict[str, Any]:
    def row(change: Change) -> list[str]:
        return list(map(printable, (change.case_id, question_of(change), fate_of(change, verdict), cause_of(change))))

    return {
        "reasons": [{"text": text, "cases": list(map(printable, cases))} for text, cases in account.reasons],
        "caveats": list(map(printable, account.caveats)),
        "groups": [[printable(title), list(map(row, changes))] for title, changes in account.groups],
        "remarks": list(map(printable, account.remarks)),
        "nextStep": next_step(account, verdict),
        "acceptLines": accept_lines(verdict),
    }


def _documents(verdict: Verdict) -> list[list[str]]:
    added, removed, edited, renamed = verdict.reference.documents
    kinds = {"edited": edited, "added": added, "removed": removed}
    rows = [[kind, printable(doc)] for kind, docs in kinds.items() for doc in docs]
    return rows + [["renamed", printable(new), printable(old)] for old, new in renamed.items()]


def _blame(blame: Mapping[str, Any]) -> dict[str, Any]:
    table = [["change", blame["metric"], "cases broken", "fixed", "unlabelled changed"]]
    for change in blame["changes"]:
        delta = "-" if change["delta"] is None else f"{round(change['delta'], 4) + 0.0:+.4f}"
        table.append(
            [printable(change["name"]), delta, *(f"{change[key]:,}" for key in ("broken", "fixed", "changed"))]
        )
    doubts = [f"Cannot be replayed: {printable(line)}" for line in blame["notReplayed"]]
    if not blame["reproduced"]:
        doubts.insert(0, "Undoing everything did not give the baseline's rankings, so this may not be the whole story.")
    has_unlabelled = any(change["changed"] for change in blame["changes"])
    return {"table": table if has_unlabelled else [row[:-1] for row in table], "doubts": doubts}


def _figures(verdict: Verdict) -> dict[str, Any]:
    """A metric has one present value on the page: the one that the gate judged, if it compared any."""
    summary, metric, gate = verdict.summary, verdict.run.gate.metric, verdict.gate_change
    means = {each.name: each.after for each in verdict.metrics} or summary.labelled.metrics
    compared = verdict.metrics if any(each.wins or each.losses for each in verdict.metrics) else []
    rows = zip(tables.change_table(compared)[1:], compared, strict=True)
    remarks = [details.confidence(gate)] if gate else []
    if gate and f"{gate.after:.4f}" != f"{summary.labelled.metrics.get(metric, 0):.4f}":
        cases = counted(gate.wins + gate.losses + gate.ties, "case")
        remarks.append(f"The means cover only the {cases} with an expected page on both sides, under the old labels.")
    tags = details.tag_change_table(verdict) if gate else tables.tag_table(summary, metric)
    return {
        "compared": [{"cells": row, "delta": change.delta, "interval": change.interval} for row, change in rows],
        "means": [[name, f"{value:.4f}"] for name, value in means.items()],
        "remarks": [*remarks, *tables.shares(summary)],
        "origins": tables.origin_table(summary, metric),
        "tags": [list(map(printable, row)) for row in tags],
        "uncovered": list(map(printable, verdict.uncovered)),
    }


def _trend(points: Sequence[Point], metric: str) -> Iterator[dict[str, Any]]:
    for at, (commit, means, passed, cases, labels, _) in enumerate(points):
        yield {
            "commit": commit.id[:7] if commit else "",
            "date": commit.date if commit else "now",
            "subject": printable(commit.subject) if commit else "These results",
            "mean": means[metric],
            "meanText": f"{means[metric]:.4f}",
            "passed": f"{passed}/{cases}",
            "labelsChanged": at > 0 and labels != points[at - 1].labels,
        }
