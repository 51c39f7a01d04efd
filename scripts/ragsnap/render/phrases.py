"""Wording and figures that every format shares."""

from collections.abc import Container, Sequence

from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.diff.changes import ADDED, FIXED, LISTED, MOVED, NEWLY_FAILING, REMOVED, SHUFFLED, UNCHANGED, Change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.score.evaluation import Result, TagSummary
from ragsnap.gate.score.significance import ENOUGH_CHANGES, MetricChange
from ragsnap.render.causes import reason
from ragsnap.render.findings import IN_A_HEADLINE, difference_lines, objection_text, objections_text
from ragsnap.render.tables import Table, _group_row, tag_table, tally
from ragsnap.suite.cases.golden import Case

STATUS_TITLES = {
    NEWLY_FAILING: "Newly failing",
    FIXED: "Fixed",
    MOVED: "Moved",
    ADDED: "Added",
    REMOVED: "Removed",
    SHUFFLED: "Shuffled",
    UNCHANGED: "Unchanged",
}


def diff_headline(diff: Diff) -> tuple[str, str]:
    if diff.is_stale:
        return "CANNOT TELL", "the fixtures are stale"
    if diff.baseline is None:
        return "NO BASELINE", tally(diff.evaluation)
    parts = [objections_text(diff.objections)] if diff.objections else []
    if diff.accepted:
        parts.append(accepted_summary(diff.accepted))
    summary = "; ".join(parts) or _passing_text(diff)
    if diff.evaluation.mode != diff.baseline.mode:
        summary += f" ({diff.evaluation.mode} against a {diff.baseline.mode} baseline)"
    if not diff.objections and diff.since and diff.since.diff and _has_changes(diff.since.diff):
        summary += f", with changes since {printable(diff.since.ref)}"
    return "FAIL" if diff.objections else "PASS", summary


def accepted_summary(losses: Sequence[AcceptedLoss]) -> str:
    accepted, unexplained = f"{counted(len(losses), 'loss', 'losses')} accepted", sum(not each.note for each in losses)
    if not unexplained:
        return f"{accepted}, {'with' if len(losses) == 1 else 'each with'} a reason"
    return f"{accepted}, {'' if unexplained == len(losses) else f'{unexplained:,} of them '}with no reason"


def _passing_text(diff: Diff) -> str:
    if diff.changed:
        return f"{len(diff.changed):,} of {counted(diff.compared, 'unlabelled case')} changed"
    if diff.newly_outdated:
        return f"no loss, and {counted(len(diff.newly_outdated), 'draft')} outdated"
    if diff.slipped:
        return f"{counted(len(diff.slipped), 'draft')} slipped, and nothing was lost"
    return "no worse than the baseline" if _has_changes(diff) else "same results as the baseline"


def objection_lines(diff: Diff) -> list[str]:
    """Every reason, where the headline cannot hold them."""
    objections = diff.objections
    return list(map(objection_text, objections)) if len(objections) > IN_A_HEADLINE and not diff.is_stale else []


def accepted_text(loss: AcceptedLoss, metric: str) -> str:
    """What was lost, and why that is all right."""
    new = loss.change.new
    lost = reason(new.case, new.failure) if new and new.failure else ", ".join(_movements(loss.change, metric))
    return f"{lost or 'it is outdated'}. " + (
        f"Reason: {printable(loss.note)}" if loss.note else "No reason was given."
    )


def outdated_text(result: Result) -> str:
    """Which of a draft's words an edit removed."""
    written = result.written or result.case
    gone = [quoted(keyword) for keyword in written.keywords if keyword not in result.case.keywords]
    return f"{listed(result.case.relevant)} no longer has {listed(gone) or 'the words of its query'}"


def _has_changes(diff: Diff) -> bool:
    return bool(diff.changed or diff.weakenings) or any(diff.changes[status] for status in (*LISTED, SHUFFLED))


def setup_lines(diff: Diff) -> list[str]:
    """What the listed changes are measured from, and how its mode, corpus and settings differ."""
    since, lines = diff.since, []
    if since:
        base = f"the merge base with {printable(since.ref)} ({since.commit[:10]})"
        lines.append(
            f"Showing all that changed since {base}."
            if since.diff
            else f"There is no baseline at {base}, so the whole suite is new there."
        )
    other = "the base" if since and since.diff else "the baseline"
    return lines + [f"Differs from {other}: {line}" for line in difference_lines(diff.shown.setup)]


def side_notes(diff: Diff) -> list[str]:
    """Changes that are worth a line each, and no list."""
    lines = []
    if earlier := sum(result.case.case_id not in diff.newly_outdated for result in diff.outdated):
        lines.append(f"{counted(earlier, 'draft was', 'drafts were')} outdated before.")
    if shuffled := len(diff.changes[SHUFFLED]):
        lines.append(f"In {counted(shuffled, 'case')}, only documents that are not labelled relevant moved.")
    before, now = diff.baseline.returned if diff.baseline else None, diff.evaluation.returned
    if before and (f"{before.blocks:.1f}", round(before.characters)) != (f"{now.blocks:.1f}", round(now.characters)):
        lines.append(
            f"A query returns {now.blocks:.1f} blocks and {now.characters:,.0f} characters, "
            f"against {before.blocks:.1f} and {before.characters:,.0f}."
        )
    return lines


def marks(change: Change) -> list[str]:
    latest, found = change.new or change.old, []
    if latest and latest.case.origin:
        found.append("outdated draft" if latest.outdated else "draft")
    if change.new and change.new.written and change.new.written.grades != change.new.case.grades:
        found.append(f"follows its text to {listed(change.new.case.relevant)}")
    if change.accepted:
        found.append("accepted on this branch")
    return found


def newly_outdated(diff: Diff) -> list[Result]:
    return [result for result in diff.outdated if result.case.case_id in diff.newly_outdated]


def change_counts(diff: Diff) -> str:
    counts = (f"{len(diff.changes[status]):,} {STATUS_TITLES[status].lower()}" for status in LISTED)
    return f"{tally(diff.evaluation)}: {', '.join(counts)}."


def movement(change: Change, metric: str) -> str:
    """How a case's ranking changed, in a few words."""
    return ", ".join([*_movements(change, metric), *marks(change)])


def _movements(change: Change, metric: str) -> list[str]:
    if change.new is None:
        return []
    if change.old is None:
        return ["passes" if change.new.passed else "fails"]
    parts = [f"{metric} {change.delta:+.3f}"] if change.delta else []
    relevant = {*change.old.case.relevant}
    # A label that was moved to a page's successor is the same answer.
    answers = relevant if relevant <= change.new.case.grades.keys() else {*relevant, *change.new.case.relevant}
    before, after = _first_rank(change.old.docs, relevant), _first_rank(change.new.docs, answers)
    if before != after:
        parts.append(f"first relevant rank {before} -> {after}")
    if not parts and change.old.docs != change.new.docs:
        parts.append("other documents moved")
    return parts


def _first_rank(docs: Sequence[str], relevant: Container[str]) -> str:
    return next((str(rank) for rank, doc in enumerate(docs, 1) if doc in relevant), "none")


def confidence(change: MetricChange | None) -> str:
    if change is None:
        return "No case has a relevant document on both sides, so no metric can be compared."
    moved = change.wins + change.losses
    if not moved:
        return f"{change.name} is the same for every case."
    if change.too_few:
        return f"Too few cases to tell: {change.name} changed for {moved}, and a test needs {ENOUGH_CHANGES}."
    return f"The change in {change.name} {'is unlikely to' if change.reliable else 'could well'} be chance."


def expectation(case: Case) -> str:
    if case.unlabelled:
        return "no labels yet"
    if not case.expect_found:
        return "no result"
    docs = f"{case.match + ' of ' if len(case.relevant) > 1 else ''}{listed(case.relevant, 10)}"
    parts = [part for part in (docs, listed([quoted(keyword) for keyword in case.keywords], 10)) if part]
    return f"{' with '.join(parts)} in the top {case.window}"


def tag_change_table(diff: Diff) -> Table:
    """The greatest fall first. The figures are the gate's own: over the cases that both sides have."""
    evaluation = diff.evaluation
    if diff.baseline is None:
        return tag_table(evaluation)
    figures = {
        each.tag: [f"{each.before:.4f}", f"{each.after:.4f}", f"{each.after - each.before:+.4f}"] for each in diff.tags
    }
    rows = []
    for tag in dict.fromkeys([*figures, *evaluation.tags]):
        group = evaluation.tags.get(tag, TagSummary(0, 0, {}))
        name, passed, mean = _group_row(tag, group, evaluation)
        rows.append([name, passed, *figures.get(tag, ["-", mean, "-"])])
    return [["tag", "passed", "baseline", evaluation.gate.metric, "change"], *rows]
