"""What eval says: which single cases fail, and the figures. It shows no comparison with the baseline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.jsonio import layout
from ragsnap.base.text import counted, printable, shorten
from ragsnap.gate.verdict import Change, Kind, Verdict
from ragsnap.render import markdown, tables
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.fates import question_of
from ragsnap.render.findings import OF_THE_RECORDING, objection_text, warning_lines
from ragsnap.render.report_json import cause_fields, report_head, result_row
from ragsnap.render.terminal import headline, paragraphs, table

_SHOWN, _TAGS_SHOWN, _WIDEST = 10, 50, 400


class Evaluation(NamedTuple):
    verdict: Verdict
    # Both lists have the worst case first.
    failing: Sequence[Change]
    known: Sequence[Change]
    # The fixtures hold the best of several tries, so they alone would pass a pipeline that often fails.
    noisier: Sequence[str]

    @property
    def is_red(self) -> bool:
        return bool(self.failing or self.noisier)


def evaluation_of(verdict: Verdict, strict: bool) -> Evaluation:
    """Unless it is `strict`, a failure that the gate lets pass is excused."""
    failed = [change for change in verdict.changes.values() if change.cause]
    return Evaluation(
        verdict,
        [change for change in failed if strict or change.is_failing],
        [change for change in failed if not (strict or change.is_failing)],
        [objection_text(each, verdict) for each in verdict.objections if each.kind is Kind.NOISIER],
    )


def _headline(evaluation: Evaluation) -> tuple[str, str]:
    verdict, failing, known, noisier = evaluation
    parts = [tables.tally(verdict.summary, verdict.run)]
    parts += [f"{len(failing):,} failed"] if failing else []
    parts += [counted(len(known), "known failure")] if known else []
    if outdated := sum(bool(change.new and change.new.outdated) for change in verdict.changes.values()):
        parts.append(f"{counted(outdated, 'draft')} outdated")
    return "FAIL" if evaluation.is_red else "PASS", ", ".join([*parts, *noisier])


def _failure(change: Change) -> tuple[str, str]:
    assert change.new and change.cause
    return f"{question_of(change)}   {reason(change.case, change.new.failure)}", f"Why: {cause_text(change.cause)}"


def eval_text(evaluation: Evaluation, report: str, colour: bool, verbose: bool, step: str = "") -> str:
    verdict, failing, known, _ = evaluation
    summary, metric = verdict.summary, verdict.run.gate.metric

    def listing(changes: Sequence[Change]) -> list[str]:
        pairs = map(_failure, changes)
        return [printable(shorten(line, _WIDEST)) for what, why in pairs for line in (f"  {what}", f"    {why}")]

    top = [headline(*_headline(evaluation), colour)]
    top += [f"Warning: {printable(line)}" for line in warning_lines(verdict, OF_THE_RECORDING)]
    means = summary.labelled.metrics
    if verbose:
        return paragraphs(
            top,
            ["Failing:", *listing(failing)] if failing else [],
            ["Known failures:", *listing(known)] if known else [],
            table([list(means), [f"{value:.4f}" for value in means.values()]], left=0),
            table(tables.origin_table(summary, metric)),
            table(tables.tag_table(summary, metric)[: _TAGS_SHOWN + 1]) if summary.tags else [],
            [*tables.shares(summary), f"Full results: {report}", step],
        )
    figure = f"Search quality ({metric}): {means[metric]:.3f}. " if means else ""
    end = [f"{figure}`{command('eval', VERBOSE=True)}` shows every figure, and so does {report}.", step]
    rest = [f"And {len(failing) - _SHOWN:,} more."] if len(failing) > _SHOWN else []
    return paragraphs(top, [*listing(failing[:_SHOWN]), *rest], end) if failing else paragraphs([*top, *end])


def latest_markdown(evaluation: Evaluation) -> str:
    def describe(change: Change) -> str:
        return "\n  - ".join(map(markdown.text, _failure(change)))

    verdict, (word, summary) = evaluation.verdict, _headline(evaluation)
    return markdown.document(
        f"# ragsnap eval: {word}",
        f"{markdown.text(summary)}.",
        *map(markdown.warning, warning_lines(verdict, OF_THE_RECORDING)),
        markdown.section("Failing", evaluation.failing, describe, 500),
        markdown.section("Known failures", evaluation.known, describe, 500),
        "## Results",
        *markdown.figures(verdict.summary, verdict.run.gate.metric),
    )


def latest_json(evaluation: Evaluation) -> str:
    verdict, run = evaluation.verdict, evaluation.verdict.run
    rows: list[dict[str, Any]] = []
    unlabelled = []
    for result in verdict.results:
        case = result.case
        if case.unlabelled:
            unlabelled.append({"caseId": case.case_id, "docs": result.docs})
            continue
        rows.append(row := result_row(result, run.scorer.names))
        if case.origin:
            row["origin"] = case.origin
        if result.outdated:
            row["outdated"] = True
        if result.failure and (cause := verdict.changes[case.case_id].cause):
            row |= {"reason": reason(case, result.failure)} | cause_fields(cause)
    document = report_head(run.mode, run.scope, verdict.summary) | {
        "knownFailures": sorted(change.case_id for change in evaluation.known),
        "warnings": warning_lines(verdict, OF_THE_RECORDING),
        "cases": rows,
    }
    return layout(document | {"unlabelled": unlabelled} if unlabelled else document, 2)
