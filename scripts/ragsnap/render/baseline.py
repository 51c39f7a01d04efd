"""reports/baseline.json, and the baseline.md that reviewers read."""

from collections.abc import Iterable, Mapping
from typing import Any

from ragsnap.base.jsonio import layout
from ragsnap.gate.score.checks import Failure
from ragsnap.gate.score.evaluation import Evaluation, Result, summed_up
from ragsnap.render import phrases
from ragsnap.render.causes import reason
from ragsnap.render.findings import weakening_text
from ragsnap.render.markdown import code, document, figures, section, text
from ragsnap.render.report_json import report_head, result_row
from ragsnap.render.tables import tally
from ragsnap.suite.baseline.reviewed import (
    Acceptance,
    Baseline,
    BaselineCase,
    acceptance_json,
    entry_json,
    gate_json,
    pages_json,
)
from ragsnap.suite.recording.lock import lock_fields


def baseline_texts(baseline: Baseline, present: Evaluation) -> tuple[str, str]:
    """The JSON and the Markdown. The entries that were just accepted take their reasons from the `present` results."""
    reasons = {result.case.case_id: reason(result.case, result.failure) for result in present.failed}
    reasons |= {case_id: entry.reason for case_id, entry in baseline.entries.items() if entry.reason}
    baseline = baseline._replace(accepted=list(map(_in_words, baseline.accepted)))
    own = present._replace(
        mode=baseline.mode,
        scope=baseline.scope,
        returned=baseline.returned or present.returned,
        unlabelled=_results(baseline.unlabelled.values(), present),
    )
    own = summed_up(own, _results(baseline.entries.values(), present))
    return _json(baseline, own, reasons), _markdown(baseline, own, reasons)


def _in_words(acceptance: Acceptance) -> Acceptance:
    words = [each if isinstance(each, str) else weakening_text(each) for each in acceptance.weakenings]
    return acceptance._replace(weakenings=words)


def _results(entries: Iterable[BaselineCase], present: Evaluation) -> list[Result]:
    """In the order of their ids, so that a git diff shows just the cases that changed."""
    results = []
    for entry in sorted(entries, key=lambda entry: entry.case.case_id):
        scores = None if entry.outdated else present.scorer.score(entry.docs, entry.case.grades)
        failure = None if entry.passed else Failure()
        results.append(Result(entry.case, entry.docs, scores, failure, outdated=entry.outdated))
    return results


def _json(baseline: Baseline, evaluation: Evaluation, reasons: Mapping[str, str]) -> str:
    def row(result: Result) -> dict[str, Any]:
        case_id = result.case.case_id
        fields = result_row(result, evaluation.scorer.names, reasons.get(case_id, ""))
        return fields | entry_json(baseline.entries[case_id])

    stored = report_head(evaluation) | {
        "gate": gate_json(baseline.gate),
        "lock": lock_fields(baseline.lock) if baseline.lock else None,
        "lastChange": {"note": baseline.last_change.note, "changes": baseline.last_change.changes},
        "accepted": list(map(acceptance_json, baseline.accepted)),
        **({"drift": baseline.drift} if baseline.drift else {}),
        **({"pages": pages_json(baseline.pages)} if baseline.pages else {}),
        "cases": list(map(row, evaluation.results)),
    }
    if evaluation.unlabelled:
        stored["unlabelled"] = [
            {"caseId": each.case.case_id, "docs": each.docs, "expect": each.case.expectations()}
            for each in evaluation.unlabelled
        ]
    return layout(stored, 3, {"tags": 2, "origins": 2, "pages": 2, "lastChange": 4, "accepted": 4})


def _markdown(baseline: Baseline, evaluation: Evaluation, reasons: Mapping[str, str]) -> str:
    def describe(result: Result) -> str:
        parts = ["is outdated" if result.outdated else "passes"]
        if result.failure:
            parts = [f"**fails** ({text(reasons.get(result.case.case_id, ''))})"]
        if (score := evaluation.gate_score(result.scores)) is not None:
            parts.append(f"{evaluation.gate.metric} {score:.4f}")
        parts.append(f"first {code(result.docs[0])}" if result.docs else "nothing found")
        return f"{code(result.case.case_id)} {', '.join(parts)}"

    def acceptance(entry: Acceptance) -> str:
        lines = [f"  - In {text(line, 2000)}" for line in entry.weakenings]
        lines += [f"  - {code(case_id)} got worse" for case_id in entry.losses]
        return "\n".join([f"Note: {text(entry.note, 10_000)}", *lines])

    last_change = baseline.last_change
    changes = [f"- Note: {text(last_change.note, 10_000)}"] if last_change.note else []
    for kind, items in last_change.changes.items():
        changes += [f"- {phrases.STATUS_TITLES.get(kind, text(kind.capitalize()))}: {text(item)}" for item in items]
    has_losses = any(entry.losses for entry in baseline.accepted)
    return document(
        "# ragsnap baseline",
        f"{text(tally(evaluation))}. `make baseline-update` writes this file.",
        *figures(evaluation),
        "\n".join(["## Last change\n", *changes]) if changes else "",
        section(
            "Accepted weakenings and losses" if has_losses else "Accepted weakenings", baseline.accepted, acceptance
        ),
        section("Cases", evaluation.results, describe),
    )
