"""Terminal text: the verdict first, then the worst cases, at about a screen's length for any suite."""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeVar

from ragsnap.base.text import listed, printable, quoted, shorten
from ragsnap.gate.diff.changes import ADDED, LISTED, NEWLY_FAILING, Change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.diff.findings import Merging, UnsavedGain
from ragsnap.gate.diff.verdict import Verdict
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.gate.score.unlabelled import Changed
from ragsnap.render import advice, phrases, tables
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.findings import (
    edit_text,
    under_old_text,
    warning_lines,
    weakening_subject,
)

Item = TypeVar("Item")
_COLOURS = {"PASS": "32", "FAIL": "31"}
_DETAILED, _BRIEF, _WIDTH = 8, 5, 400


def headline(word: str, text: str, colour: bool) -> str:
    return (f"\x1b[1;{_COLOURS.get(word, '33')}m{word}\x1b[0m" if colour else word) + f": {text}"


def table(rows: tables.Table, left: int = 1) -> list[str]:
    """Columns, of which the first `left` are aligned left and the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - _width(cell))
        return cell + gap if index < left else gap + cell

    return [("  " + "  ".join(padded(*cell) for cell in enumerate(row))).rstrip() for row in cells]


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def paragraphs(*groups: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for group in groups if (lines := [line for line in group if line]))


def section(
    title: str, items: Sequence[Item], describe: Callable[[Item], list[str]], name: Callable[[Item], str], most: int
) -> list[str]:
    if not items:
        return []
    lines = [f"{title} ({len(items):,}):"]
    lines += ["  " + printable(shorten(line, _WIDTH)) for item in items[:most] for line in describe(item)]
    if len(items) > most:
        lines.append(f"  also: {listed([shorten(name(item), 60) for item in items[most:]], 20)}")
    return lines


def eval_text(verdict: Verdict, report: str, colour: bool) -> str:
    evaluation = verdict.evaluation

    def detailed(result: Result) -> list[str]:
        return _failure_lines(result, cause_text(verdict.causes[result.case.case_id]), "")

    def brief(result: Result) -> list[str]:
        return [f"{result.case.case_id}: {cause_text(verdict.causes[result.case.case_id])}"]

    return paragraphs(
        [headline(*phrases.eval_headline(verdict), colour), *_warnings(warning_lines(evaluation.warnings))],
        section("Failing", verdict.failing, detailed, lambda result: result.case.case_id, _DETAILED),
        section("Known failures", verdict.known, brief, lambda result: result.case.case_id, _BRIEF),
        table([list(evaluation.metrics), [f"{value:.4f}" for value in evaluation.metrics.values()]], left=0),
        table(tables.origin_table(evaluation)),
        _tags(evaluation),
        [*phrases.shares(evaluation), f"Full results: {report}"],
    )


def diff_text(diff: Diff, colour: bool, accepting: bool = False) -> str:
    """One who is `accepting` the diff needs no advice to."""
    shown, metric = diff.shown, diff.evaluation.gate.metric

    def describe(change: Change) -> list[str]:
        moved = phrases.movement(change, metric)
        if change.new and change.cause and not change.known_failure:
            return _failure_lines(change.new, cause_text(change.cause), f"  ({moved})" if moved else "")
        line = change.case_id + (f": {moved}" if moved else "")
        if not change.cause:
            return [line]
        return [line, f"  {'slipped' if change.slipped else 'still failing'}: {cause_text(change.cause)}"]

    def accepted(loss: AcceptedLoss) -> list[str]:
        return [f"{loss.case_id}: {phrases.accepted_text(loss, metric)}"]

    def outdated(result: Result) -> list[str]:
        return [f"{result.case.case_id}: {phrases.outdated_text(result)}"]

    def listing(status: str) -> list[str]:
        most = _DETAILED if status in (NEWLY_FAILING, ADDED) else _BRIEF
        return section(phrases.STATUS_TITLES[status], shown.changes[status], describe, lambda each: each.case_id, most)

    moved = any(change.wins or change.losses for change in shown.metrics)
    warnings = [each for each in diff.warnings if not (accepting and isinstance(each, UnsavedGain | Merging))]
    has_labels = bool(diff.baseline and diff.evaluation.results)
    return paragraphs(
        [
            headline(*phrases.diff_headline(diff), colour),
            *(f"  - {line}" for line in phrases.objection_lines(diff)),
            *map(printable, phrases.setup_lines(diff)),
            phrases.change_counts(shown) if has_labels else "",
            *phrases.side_notes(shown),
            *_warnings(warning_lines(warnings)),
        ],
        section("Weakened", shown.weakenings, _weakening_lines, weakening_subject, _DETAILED),
        listing(NEWLY_FAILING),
        section("Accepted losses", diff.accepted, accepted, lambda each: each.case_id, _DETAILED),
        section("Outdated drafts", phrases.newly_outdated(shown), outdated, lambda each: each.case.case_id, _DETAILED),
        *map(listing, LISTED[1:]),
        section("Unlabelled cases that changed", shown.changed, _changed_lines, lambda each: each.case_id, _BRIEF),
        table(tables.change_table(shown.metrics)) if moved else [],
        table(tables.origin_table(diff.evaluation)) if moved else [],
        [phrases.confidence(shown.gate_change) if has_labels else "", "" if accepting else advice.next_step(diff)],
    )


def _changed_lines(changed: Changed) -> list[str]:
    """Old beside new, around the first difference."""
    pairs = list(zip_longest(changed.before, changed.after, fillvalue=""))
    first = next(at for at, (old, new) in enumerate(pairs) if old != new)
    start = max(0, first - 1)
    rows = [
        [str(rank), shorten(old, 60), shorten(new, 60)]
        for rank, (old, new) in enumerate(pairs[start : start + 3], start + 1)
    ]
    title = f"{changed.case_id}  {quoted(changed.case.query, 80)}  (overlap {changed.overlap:.2f})"
    return [title, *table([["rank", "before", "now"], *rows], left=3)]


def _failure_lines(result: Result, cause: str, suffix: str) -> list[str]:
    broken = reason(result.case, result.failure)
    return [f"{result.case.case_id}  {quoted(result.case.query, 80)}{suffix}", f"  {broken}", f"  cause: {cause}"]


def _weakening_lines(weakening: Weakening) -> list[str]:
    details = [*map(edit_text, weakening.edits[:_BRIEF]), under_old_text(weakening)]
    if weakening.note:
        details.append(f"accepted on this branch: {weakening.note}")
    return [weakening_subject(weakening), *(f"  {line}" for line in details if line)]


def _warnings(warnings: list[str]) -> list[str]:
    return [f"Warning: {printable(warning)}" for warning in warnings]


def _tags(evaluation: Evaluation) -> list[str]:
    header, *rows = tables.tag_table(evaluation)
    rest = [f"  and {len(rows) - 12:,} more tags"] if len(rows) > 12 else []
    return table([header, *([shorten(row[0], 40), *row[1:]] for row in rows[:12])]) + rest if rows else []


def findings_text(findings: dict[str, list[str]]) -> str:
    def shown(heading: str, lines: list[str]) -> list[str]:
        rest = [f"  and {len(lines) - _DETAILED:,} more"] if len(lines) > _DETAILED else []
        return [f"{heading}:", *(f"  {printable(shorten(line, _WIDTH))}" for line in lines[:_DETAILED]), *rest]

    return paragraphs(*(shown(heading, lines) for heading, lines in findings.items() if lines))


def remarks_text(remarks: dict[str, list[str]]) -> str:
    lines = (f"{what} ({len(places):,}): {listed(places, 10)}" for what, places in remarks.items() if places)
    return "\n".join(lines)
