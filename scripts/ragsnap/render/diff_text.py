"""A diff on the terminal: the verdict first, then the worst cases, at about a screen's length for any suite."""

from itertools import zip_longest

from ragsnap.base.text import printable, quoted, shorten
from ragsnap.gate.diff.changes import ADDED, LISTED, NEWLY_FAILING, Change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.diff.findings import Merging, UnsavedGain
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.unlabelled import Changed
from ragsnap.render import advice, phrases, tables
from ragsnap.render.causes import cause_text
from ragsnap.render.findings import edit_text, under_old_text, warning_lines, weakening_subject
from ragsnap.render.terminal import BRIEF, DETAILED, as_warnings, failure_lines, headline, paragraphs, section, table


def diff_text(diff: Diff, colour: bool, accepting: bool = False) -> str:
    """One who is `accepting` the diff needs no advice to."""
    shown, metric = diff.shown, diff.evaluation.gate.metric

    def describe(change: Change) -> list[str]:
        moved = phrases.movement(change, metric)
        if change.new and change.cause and not change.known_failure:
            return failure_lines(change.new, cause_text(change.cause), f"  ({moved})" if moved else "")
        line = change.case_id + (f": {moved}" if moved else "")
        if not change.cause:
            return [line]
        return [line, f"  {'slipped' if change.slipped else 'still failing'}: {cause_text(change.cause)}"]

    def accepted(loss: AcceptedLoss) -> list[str]:
        return [f"{loss.case_id}: {phrases.accepted_text(loss, metric)}"]

    def outdated(result: Result) -> list[str]:
        return [f"{result.case.case_id}: {phrases.outdated_text(result)}"]

    def listing(status: str) -> list[str]:
        most = DETAILED if status in (NEWLY_FAILING, ADDED) else BRIEF
        return section(phrases.STATUS_TITLES[status], shown.changes[status], describe, lambda each: each.case_id, most)

    warnings = [each for each in diff.warnings if not (accepting and isinstance(each, UnsavedGain | Merging))]
    has_labels = bool(diff.baseline and diff.evaluation.results)
    return paragraphs(
        [
            headline(*phrases.diff_headline(diff), colour),
            *(f"  - {line}" for line in phrases.objection_lines(diff)),
            *map(printable, phrases.setup_lines(diff)),
            phrases.change_counts(shown) if has_labels else "",
            *phrases.side_notes(shown),
            *as_warnings(warning_lines(warnings)),
        ],
        section("Weakened", shown.weakenings, _weakening_lines, weakening_subject, DETAILED),
        listing(NEWLY_FAILING),
        section("Accepted losses", diff.accepted, accepted, lambda each: each.case_id, DETAILED),
        section("Outdated drafts", phrases.newly_outdated(shown), outdated, lambda each: each.case.case_id, DETAILED),
        *map(listing, LISTED[1:]),
        section("Unlabelled cases that changed", shown.changed, _changed_lines, lambda each: each.case_id, BRIEF),
        table(tables.change_table(shown.metrics)) if shown.metrics_moved else [],
        table(tables.origin_table(diff.evaluation)) if shown.metrics_moved else [],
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


def _weakening_lines(weakening: Weakening) -> list[str]:
    details = [*map(edit_text, weakening.edits[:BRIEF]), under_old_text(weakening)]
    if weakening.note:
        details.append(f"accepted on this branch: {weakening.note}")
    return [weakening_subject(weakening), *(f"  {line}" for line in details if line)]
