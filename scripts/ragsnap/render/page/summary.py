"""The first screen: what the verdict means, the worst case, and what to do."""

from collections.abc import Iterator
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.text import counted, printable
from ragsnap.gate.diff.changes import ADDED, LISTED, NEWLY_FAILING, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.worst import worst_case
from ragsnap.render import advice, phrases
from ragsnap.render.findings import warning_lines


def summary_data(diff: Diff) -> dict[str, Any]:
    warnings = diff.evaluation.warnings if diff.is_stale else diff.warnings
    return {
        # With no baseline, the headline is the tally.
        "tally": f"{phrases.tally(diff.evaluation)}." if diff.baseline else "",
        "remarks": [*phrases.setup_lines(diff)[: 1 if diff.since else 0], *_remarks(diff)],
        "worst": "" if diff.is_stale else printable(worst_case(diff)),
        "nextStep": advice.next_step(diff) or _step_after_a_pass(diff),
        "warnings": list(map(printable, warning_lines(warnings))),
    }


def _remarks(diff: Diff) -> Iterator[str]:
    """Explains what the verdict alone would leave a reader wondering about."""
    shown = diff.shown
    if diff.is_stale:
        yield "The suite has changed since its fixtures were recorded, so the results below may no longer be true."
    if diff.baseline is None:
        yield "A baseline is the reviewed result that later runs are held against. Without one there is no gate."
        if failed := len(diff.evaluation.failed):
            yield f"Accepting these results would record {counted(failed, 'known failure')}."
        return
    if known := sum(change.known_failure for change in every_change(shown.changes)):
        where = "the baseline" if shown is diff else "the base"
        excused = f"{counted(known, 'known failure')} that {where} has too"
        yield f"The gate objects only to what gets worse, so it lets through {excused}."
    failures = (change for status in (NEWLY_FAILING, ADDED) for change in shown.changes[status] if change.cause)
    if accepted := sum(change.accepted for change in failures):
        yield f"This branch accepted {counted(accepted, 'new failure')} into its baseline."


def _step_after_a_pass(diff: Diff) -> str:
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
