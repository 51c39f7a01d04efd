"""reports/report.html: one file that needs no network. Its script draws the data as text, never as markup."""

import base64
import hashlib
import html
from pathlib import Path
from typing import Any

from ragsnap.core.jsonio import inline
from ragsnap.core.text import printable
from ragsnap.offline.baseline import NO_BASELINE
from ragsnap.offline.diagnosis import leg_ranks
from ragsnap.offline.diff import ADDED, FIXED, MOVED, NEWLY_FAILING, REMOVED, UNCHANGED, Change, Diff
from ragsnap.render import phrases
from ragsnap.render.passages import excerpt

_ASSETS = Path(__file__).parent / "assets"
_ORDER = (NEWLY_FAILING, ADDED, REMOVED, MOVED, FIXED, UNCHANGED)
_EXCERPT_LENGTH, _RANKS_SHOWN = 260, 30
# Passages go to the cases in order of interest until this many characters are spent, so that the page stays quick.
_PASSAGE_BUDGET = 6_000_000


def page_html(diff: Diff) -> str:
    style, script = ((_ASSETS / name).read_text("utf-8") for name in ("page.css", "page.js"))
    word, summary = phrases.diff_headline(diff)
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    # With no < in it, the data can neither end its element nor start a comment.
    data = inline(_data(diff)).replace("<", "\\u003c")
    fields = {"policy": policy, "style": style, "script": script, "data": data, "tone": word.split()[0].lower()}
    return (_ASSETS / "page.html").read_text("utf-8").format(word=word, summary=html.escape(summary), **fields)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _data(diff: Diff) -> dict[str, Any]:
    evaluation = diff.evaluation
    notes = [f"Differs from the baseline: {line}" for line in diff.setup]
    notes += evaluation.warnings if diff.is_stale else diff.warnings
    notes += [] if diff.baseline else [f"There is {NO_BASELINE}"]
    _, *rows = phrases.change_table(diff.metrics)
    return {
        "counts": phrases.change_counts(diff) if diff.baseline else "",
        "notes": list(map(printable, notes)),
        "metric": evaluation.gate_metric,
        "metrics": [
            {"cells": row, "delta": change.delta, "interval": change.interval}
            for row, change in zip(rows, diff.metrics, strict=True)
        ],
        "means": {name: f"{value:.4f}" for name, value in evaluation.metrics.items()},
        "remarks": ([phrases.confidence(diff.gate_change)] if diff.baseline else []) + phrases.shares(evaluation),
        "weakenings": list(map(str, diff.weakenings)),
        "statuses": {status: phrases.STATUS_TITLES[status] for status in _ORDER},
        "cases": _cases(diff),
    }


def _cases(diff: Diff) -> list[dict[str, Any]]:
    changes = [change for status in _ORDER for change in diff.changes[status]]
    rows = {change.case_id: _case(change) for change in changes}
    budget = _PASSAGE_BUDGET
    for change in sorted(changes, key=lambda change: change.cause is None):
        if change.new and budget > 0:
            blocks = diff.evaluation.tree.load(change.case_id).blocks
            passages = [
                excerpt(
                    [text for other, text in zip(*blocks, strict=True) if other == doc],
                    change.new.case.keywords,
                    _EXCERPT_LENGTH,
                )
                for doc in change.new.docs[:_RANKS_SHOWN]
            ]
            rows[change.case_id]["passages"] = passages
            budget -= sum(len(piece) for pieces in passages for piece in pieces)
    return list(rows.values())


def _case(change: Change) -> dict[str, Any]:
    latest = change.new or change.old
    assert latest
    case = latest.case
    row: dict[str, Any] = {"id": printable(case.case_id), "query": printable(case.query), "status": change.status}
    row |= {"tags": [printable(tag) for tag in case.tags], "window": case.window, "delta": round(change.delta or 0, 4)}
    row |= {"expects": phrases.expectation(case), "grades": [[printable(d), grade] for d, grade in case.grades.items()]}
    for side, entry in (("before", change.old), ("after", change.new)):
        row |= {side: [printable(doc) for doc in entry.docs[:_RANKS_SHOWN]]} if entry else {}
    if change.new and change.new.failure and change.cause:
        row |= {"reason": change.new.failure.reason, "cause": change.cause.text, "known": change.known_failure}
    if change.new and (ranks := leg_ranks(change.new)):
        row["legs"] = phrases.leg_table(ranks, (change.old.ranks if change.old else None) or {})
    return row
