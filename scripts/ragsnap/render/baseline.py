"""reports/baseline.json, and the baseline.md that reviewers read."""

from collections.abc import Sequence
from typing import Any

from ragsnap.base.jsonio import layout
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.checks import Failure
from ragsnap.gate.score.summary import Summary, summary_of
from ragsnap.gate.verdict import Verdict
from ragsnap.render.causes import reason
from ragsnap.render.details import STATUS_TITLES
from ragsnap.render.markdown import code, document, figures, section, text
from ragsnap.render.report_json import report_head, result_row
from ragsnap.render.tables import tally
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline
from ragsnap.suite.baseline.stored import entry_json, history_json
from ragsnap.suite.recording.blocks import Blocks


def baseline_texts(baseline: Baseline, verdict: Verdict) -> tuple[str, str]:
    """The JSON and the Markdown. The entries that were just accepted take their reasons from the verdict's results."""
    run, entries, results = verdict.run._replace(mode=baseline.mode, scope=baseline.scope), {}, []
    # In the order of their ids, so that a git diff shows just the cases that changed.
    for case_id, entry in sorted(baseline.entries.items()):
        if not (entry.passed or entry.reason) and (new := verdict.change_of(case_id).new):
            entry = entry._replace(reason=reason(new.case, new.failure))
        scores = None if entry.query_gone else run.scorer.score(entry.docs, entry.case.grades)
        failure = None if entry.passed else Failure()
        entries[case_id] = entry
        results.append(Result(entry.case, Blocks([], []), entry.docs, scores, failure, outdated=entry.outdated))
    baseline = baseline._replace(entries=entries)
    summary = summary_of(results, run.scorer)._replace(returned=baseline.returned or verdict.summary.returned)
    labelled = [result for result in results if not result.case.unlabelled]
    return _json(baseline, run, summary, labelled), _markdown(baseline, run, summary, labelled)


def _json(baseline: Baseline, run: Run, summary: Summary, labelled: Sequence[Result]) -> str:
    entries = baseline.entries
    rows = [result_row(result, run.scorer.names) | entry_json(entries[result.case.case_id]) for result in labelled]
    stored: dict[str, Any] = report_head(run.mode, run.scope, summary) | history_json(baseline) | {"cases": rows}
    if summary.unlabelled:
        stored["unlabelled"] = [
            {"caseId": case_id, "docs": entry.docs} | entry_json(entry)
            for case_id, entry in entries.items()
            if entry.case.unlabelled
        ]
    return layout(stored, 3, {"tags": 2, "origins": 2, "lastChange": 4, "accepted": 4})


def _markdown(baseline: Baseline, run: Run, summary: Summary, labelled: Sequence[Result]) -> str:
    def describe(result: Result) -> str:
        parts = ["is outdated" if result.outdated else "passes"]
        if result.failure:
            parts = [f"**fails** ({text(baseline.entries[result.case.case_id].reason)})"]
        if result.scores:
            parts.append(f"{run.gate.metric} {result.scores[run.metric_at]:.4f}")
        parts.append(f"first {code(result.docs[0])}" if result.docs else "nothing found")
        return f"{code(result.case.case_id)} {', '.join(parts)}"

    def acceptance(entry: Acceptance) -> str:
        lines = [f"  - In {text(line, 2000)}" for line in entry.weakenings]
        lines += [f"  - {code(case_id)} got worse" for case_id in entry.losses]
        return "\n".join([f"Note: {text(entry.note, 10_000)}", *lines])

    last_change = baseline.last_change
    changes = [f"- Note: {text(last_change.note, 10_000)}"] if last_change.note else []
    for kind, items in last_change.changes.items():
        changes += [f"- {STATUS_TITLES.get(kind, text(kind.capitalize()))}: {text(item)}" for item in items]
    return document(
        "# ragsnap baseline",
        f"{text(tally(summary, run))}. `make baseline-update` writes this file.",
        *figures(summary, run.gate.metric),
        "\n".join(["## Last change\n", *changes]) if changes else "",
        section("Accepted", baseline.accepted, acceptance),
        section("Cases", labelled, describe),
    )
