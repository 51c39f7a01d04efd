"""What changed around the results: settings, documents, expectations, and what blame proved of them."""

from collections.abc import Mapping
from typing import Any

from ragsnap.base.text import printable
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.render import phrases
from ragsnap.render.findings import edit_text, under_old_text, weakening_subject
from ragsnap.suite.corpus.changes import DocumentChanges


def changes_data(diff: Diff, blame: Mapping[str, Any] | None) -> dict[str, Any]:
    shown = diff.shown
    # Seen from a base, the first line names that, and stands under the verdict.
    differences = phrases.setup_lines(diff)[1 if diff.since else 0 :]
    return {
        "notes": list(map(printable, [*differences, *phrases.side_notes(shown), *_branch_note(diff)])),
        "documents": _documents(shown.documents),
        "weakenings": list(map(weakening_data, shown.weakenings)),
        "blame": _blame(blame) if blame and blame["changes"] else None,
    }


def weakening_data(weakening: Weakening) -> dict[str, Any]:
    return {
        "subject": weakening_subject(weakening),
        "isCase": weakening.case_id is not None,
        "edits": list(map(edit_text, weakening.edits)),
        "underOld": under_old_text(weakening),
        "note": printable(weakening.note),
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
