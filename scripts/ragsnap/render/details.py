"""All of a verdict that its account leaves out: for --verbose, the comment's folds and the page."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ragsnap.base.text import counted, printable
from ragsnap.gate.score.significance import ENOUGH_CHANGES, MetricChange
from ragsnap.gate.score.summary import Group
from ragsnap.gate.verdict import ADDED, FIXED, MOVED, NEWLY_FAILING, REMOVED, SHUFFLED, UNCHANGED, Change, Verdict
from ragsnap.render.account import changed_unlabelled, removed_text_lines
from ragsnap.render.causes import cause_text
from ragsnap.render.fates import fate_of, outdated_text, question_of
from ragsnap.render.findings import difference_lines, limit_text
from ragsnap.render.tables import Table, group_row, tally

STATUS_TITLES = {
    NEWLY_FAILING: "Newly failing",
    FIXED: "Fixed",
    MOVED: "Moved",
    ADDED: "Added",
    REMOVED: "Removed",
    SHUFFLED: "Shuffled",
    UNCHANGED: "Unchanged",
}


def comparison_lines(verdict: Verdict) -> Iterator[str]:
    """What the results were held against, and how that differs."""
    reference, now = verdict.reference, verdict.summary.returned
    base, before = reference.base, reference.baseline.returned
    yield f"{tally(verdict.summary, verdict.run)}."
    if base and base.has_baseline:
        yield f"Showing all that changed since the merge base with {printable(base.ref)} ({base.commit[:10]})."
    for line in difference_lines(reference.setup):
        yield f"Differs from {'the base' if base and base.has_baseline else 'the baseline'}: {line}"
    if shuffled := len(verdict.with_status(SHUFFLED)):
        yield f"For {counted(shuffled, 'question')}, only pages that are not expected moved."
    if before and (f"{before.blocks:.1f}", round(before.characters)) != (f"{now.blocks:.1f}", round(now.characters)):
        yield (
            f"A question gets {now.blocks:.1f} passages and {now.characters:,.0f} characters, "
            f"against {before.blocks:.1f} and {before.characters:,.0f}."
        )
    yield from filter(None, map(limit_text, verdict.objections))
    if verdict.drift > reference.baseline.drift:
        gate = verdict.run.gate
        yield f"Small losses that nobody accepted add up to {verdict.drift:.4f} (max-drift is {gate.max_drift:g})."


def listings(verdict: Verdict, most: int | None = None) -> Iterator[tuple[str, int, list[str]]]:
    """Each title, with the number of its items, and a line for the first so many."""

    def line(change: Change) -> str:
        parts = [fate_of(change, verdict)]
        if change.delta:
            parts.append(f"{verdict.run.gate.metric} {change.delta:+.3f}")
        if change.cause:
            parts.append(cause_text(change.cause))
        if change.decisions and not change.undecided:
            parts.append(f"accepted on this branch{': ' * bool(change.reason)}{change.reason}")
        return f"{question_of(change)}: {'; '.join(parts)}"

    changes = [*verdict.changes.values(), verdict.suite]
    outdated = [change.new for change in changes if change.new and change.new.outdated]
    found: dict[str, tuple[Sequence[Any], Callable[[Any], str]]] = {
        "Accepted": (verdict.accepted, line),
        **{STATUS_TITLES[each]: (verdict.with_status(each), line) for each in (NEWLY_FAILING, FIXED, MOVED)},
        "Added": (verdict.with_status(ADDED), lambda change: question_of(change) + ": fails" * change.fails_anew),
        "Tests that were eased or removed": ([change for change in changes if change.weakening], line),
        "Answers that moved": ([change for change in changes if change.moves], line),
        "Faults in the passages": ([change for change in changes if change.new_faults], line),
        "Text that is on no page any more": (removed_text_lines(verdict), str),
        "Outdated drafts": (outdated, lambda result: f"{result.case.case_id}: {outdated_text(result)}"),
        "Unlabelled questions that changed": (changed_unlabelled(verdict), line),
    }
    for title, (items, describe) in found.items():
        if items:
            yield title, len(items), list(map(describe, items[:most]))


def confidence(change: MetricChange | None) -> str:
    """It is about questions that the suite does not have. What became of those that it has is no matter of chance."""
    if change is None:
        return "No question has an expected page on both sides, so no metric can be compared."
    moved = change.wins + change.losses
    if not moved:
        return f"{change.name} is the same for every question."
    if change.too_few:
        return (
            f"Too few cases to tell of other questions: {change.name} changed for {moved}, of {ENOUGH_CHANGES} needed."
        )
    if change.reliable:
        return f"Other questions like these would probably show such a change in {change.name} too."
    return f"These results do not show whether {change.name} would change for other questions too."


def tag_change_table(verdict: Verdict) -> Table:
    """The greatest fall first. The figures are the gate's own: over the cases that both sides have."""
    metric, tags = verdict.run.gate.metric, verdict.summary.tags
    figures = {tag: [f"{old:.4f}", f"{new:.4f}", f"{new - old:+.4f}"] for tag, old, new, _ in verdict.tags}
    rows = []
    for tag in dict.fromkeys([*figures, *tags]):
        name, passed, mean = group_row(tag, tags.get(tag, Group(0, 0, {})), metric)
        rows.append([name, passed, *figures.get(tag, ["-", mean, "-"])])
    return [["tag", "passed", "baseline", metric, "change"], *rows]
