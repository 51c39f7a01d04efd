"""All that stands above the list of cases: the first screen, what to review, what changed, and the metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.text import counted, printable
from ragsnap.gate.diff.changes import LISTED, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.worst import worst_case
from ragsnap.gate.trend import Point
from ragsnap.render import advice, phrases, tables
from ragsnap.render.findings import warning_lines, weakening_subject
from ragsnap.render.page.cases import tries_text, weakening_lines
from ragsnap.render.phrases import tag_change_table
from ragsnap.render.tables import shares, tally
from ragsnap.suite.corpus.changes import DocumentChanges


def summary_data(diff: Diff) -> dict[str, Any]:
    return {
        "reasons": phrases.objection_lines(diff),
        "remarks": list(_remarks(diff)),
        "worst": printable(worst_case(diff)),
        "nextStep": advice.next_step(diff) or _step_after_a_pass(diff),
        "warnings": list(map(printable, warning_lines(diff.warnings))),
    }


def _remarks(diff: Diff) -> Iterator[str]:
    """Explains what the verdict alone would leave a reader wondering about."""
    if diff.baseline:  # Otherwise the headline is the tally.
        yield f"{tally(diff.evaluation)}."
    if diff.since:
        yield phrases.setup_lines(diff)[0]
    accepted = {loss.case_id for loss in diff.accepted}
    known = sum(each.known_failure for each in every_change(diff.shown.changes) if each.case_id not in accepted)
    if diff.baseline is None:
        yield "A baseline is the reviewed result that later runs are held against. Without one there is no gate."
        if failed := len(diff.evaluation.failed):
            yield f"Accepting these results would record {counted(failed, 'known failure')}."
    elif known := known - len(diff.shown.slipped):
        excused = f"{counted(known, 'known failure')} that the {'baseline' if diff.shown is diff else 'base'} has too"
        yield f"The gate objects only to what gets worse, so it lets through {excused}."


def _step_after_a_pass(diff: Diff) -> str:
    if diff.accepted:
        return "Review the accepted losses and their reasons. Merging makes these results the baseline."
    if diff.changed or any(diff.changes[status] for status in LISTED):
        return f"Look over what changed. To hold later runs against these results, run `{command('baseline-update')}`."
    if diff.since and any(change.accepted for status in LISTED for change in diff.shown.changes[status]):
        return "Review what this branch accepted. Merging it makes these results the baseline."
    if any(weakening.note for weakening in diff.shown.weakenings):
        return "Review the weakenings that this branch accepted, and the notes that it gave for them."
    if failed := diff.evaluation.failed:
        why = advice.why_command(failed[0].case.case_id)
        return f"Nothing has to be done. To mend a known failure, start with `{why}`."
    return "Nothing has to be done."


def changes_data(diff: Diff, blame: Mapping[str, Any] | None) -> dict[str, Any]:
    # Seen from a base, the first line names that, and stands under the verdict.
    differences = phrases.setup_lines(diff)[1 if diff.since else 0 :]
    return {
        "notes": list(map(printable, [*differences, *phrases.side_notes(diff.shown), *_branch_note(diff)])),
        "documents": _documents(diff.shown.documents),
        "blame": _blame(blame) if blame and blame["changes"] else None,
    }


def review_data(diff: Diff) -> dict[str, list[dict[str, Any]]]:
    """What a reviewer should read, whatever the verdict."""

    def row(case_id: str, text: str) -> dict[str, Any]:
        return {"subject": printable(case_id), "isCase": True, "lines": [text]}

    weakened = [
        {"subject": weakening_subject(each), "isCase": each.case_id is not None, "lines": weakening_lines(each)}
        for each in diff.shown.weakenings
    ]
    metric = diff.evaluation.gate.metric
    return {
        "accepted": [row(loss.case_id, phrases.accepted_text(loss, metric)) for loss in diff.accepted],
        "weakened": weakened,
        "outdated": [row(each.case.case_id, phrases.outdated_text(each)) for each in diff.shown.outdated],
        "flaky": [row(each.case_id, tries_text(each)) for each in diff.flaky],
    }


def _branch_note(diff: Diff) -> list[str]:
    own, base = diff.baseline, diff.shown.baseline
    if own and base and own.last_change.note not in ("", base.last_change.note):
        return [f"This branch last updated its baseline with the note: {own.last_change.note}"]
    return []


def _documents(changes: DocumentChanges) -> list[dict[str, str]]:
    kinds = {"edited": changes.edited, "added": changes.added, "removed": changes.removed}
    rows = [{"kind": kind, "id": printable(doc)} for kind, docs in kinds.items() for doc in docs]
    return rows + [
        {"kind": "renamed", "id": printable(new), "was": printable(old)} for old, new in changes.renamed.items()
    ]


def _blame(blame: Mapping[str, Any]) -> dict[str, Any]:
    rows = [
        [
            printable(change["name"]),
            "-" if change["delta"] is None else f"{round(change['delta'], 4) + 0.0:+.4f}",
            f"{change['broken']:,}",
            f"{change['fixed']:,}",
            f"{change['changed']:,}",
        ]
        for change in blame["changes"]
    ]
    doubts = [f"Cannot be replayed: {printable(line)}" for line in blame["notReplayed"]]
    if not blame["reproduced"]:
        doubts.insert(0, "Undoing everything did not give the baseline's rankings, so this may not be the whole story.")
    table = [["change", blame["metric"], "cases broken", "fixed", "unlabelled changed"], *rows]
    has_unlabelled = any(change["changed"] for change in blame["changes"])
    return {"table": table if has_unlabelled else [row[:-1] for row in table], "doubts": doubts}


def figures_data(diff: Diff, trend: Sequence[Point]) -> dict[str, Any]:
    shown, evaluation = diff.shown, diff.evaluation
    coverage = _coverage(shown)
    compared = shown.metrics if shown.metrics_moved or len(coverage) > 1 else []
    _, *rows = tables.change_table(compared)
    confidence = [phrases.confidence(shown.gate_change)] if shown.baseline and evaluation.results else []
    return {
        "compared": [
            {"cells": row, "delta": change.delta, "interval": change.interval}
            for row, change in zip(rows, compared, strict=True)
        ],
        "means": [[name, f"{value:.4f}"] for name, value in evaluation.metrics.items()],
        "remarks": [*confidence, *(coverage if compared else []), *shares(evaluation)],
        "origins": tables.origin_table(evaluation),
        "tags": [list(map(printable, row)) for row in tag_change_table(shown)],
        "uncovered": list(map(printable, diff.uncovered)),
        "draft": command("draft"),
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
    if diff.documents.renamed:
        lines[0] += " Those follow a renamed document."
    if diff.accepted and not diff.since:
        lines[0] += " An accepted loss counts as part of the baseline."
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
