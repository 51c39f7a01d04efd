"""reports/diff.md, which is also the comment on a pull request."""

from collections.abc import Sequence

from ragsnap.base.text import printable, shorten
from ragsnap.gate.diff.changes import LISTED, Change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.unlabelled import Changed
from ragsnap.render import advice, phrases, tables
from ragsnap.render.causes import cause_text
from ragsnap.render.findings import warning_lines, weakening_text
from ragsnap.render.markdown import code, document, failure, section, table, text, warning
from ragsnap.render.phrases import tag_change_table
from ragsnap.render.tables import shares

# GitHub takes 65,536 characters. Counting bytes, and leaving room, also suits a job that adds a line.
COMMENT_BYTES = 64_000


def diff_markdown(diff: Diff, notes: Sequence[str] = (), title: str = "ragsnap diff") -> str:
    """`notes` are blocks of Markdown that stand right under the verdict."""
    for most in (100, 30, 10, 3):
        comment = _diff_document(diff, most, notes, title)
        if len(comment.encode()) <= COMMENT_BYTES:
            break
    return comment.encode()[:COMMENT_BYTES].decode(errors="ignore").rpartition("\n")[0] + "\n"


def _diff_document(diff: Diff, most: int, notes: Sequence[str], title: str) -> str:
    def describe(change: Change) -> str:
        moved = phrases.movement(change, diff.evaluation.gate.metric)
        if change.new and change.cause:
            return failure(change.new, cause_text(change.cause)) + (f"\n  - {moved}" if moved else "")
        return code(change.case_id) + (f": {moved}" if moved else "")

    def weakened(weakening: Weakening) -> str:
        accepted = f"\n  - Accepted on this branch: {text(weakening.note)}" if weakening.note else ""
        return f"In {text(weakening_text(weakening), 1500)}{accepted}"

    def accepted(loss: AcceptedLoss) -> str:
        return f"{code(loss.case_id)}: {text(phrases.accepted_text(loss, diff.evaluation.gate.metric), 1500)}"

    def outdated(result: Result) -> str:
        return f"{code(result.case.case_id)}: {text(phrases.outdated_text(result))}"

    shown, (word, summary) = diff.shown, phrases.diff_headline(diff)
    return document(
        f"# {text(title)}: {word}" + (f", {phrases.accepted_summary(diff.accepted)}" if diff.accepted else ""),
        f"**{text(summary)}.** {text(phrases.change_counts(shown))}",
        section("Reasons", phrases.objection_lines(diff), text, most),
        *notes,
        "\n".join(f"- {text(line)}" for line in (*phrases.setup_lines(diff), *phrases.side_notes(shown))),
        *map(warning, warning_lines(diff.warnings)),
        table(tables.change_table(shown.metrics)) if shown.metrics_moved else "",
        phrases.confidence(shown.gate_change),
        section("Weakened", shown.weakenings, weakened, most),
        section("Accepted losses", diff.accepted, accepted, most),
        *(section(phrases.STATUS_TITLES[status], shown.changes[status], describe, most) for status in LISTED),
        section("Outdated drafts", shown.outdated, outdated, most),
        section("Unlabelled cases that changed", shown.changed, _changed, most),
        table(tables.origin_table(diff.evaluation)),
        "## By tag" if diff.evaluation.tags else "",
        table(tag_change_table(shown)[: most + 1]),
        "\n".join(f"- {share}" for share in shares(diff.evaluation)),
        _advice(advice.next_step(diff)),
    )


def _changed(changed: Changed) -> str:
    before, after = (", ".join(map(code, docs[:5])) or "nothing" for docs in (changed.before, changed.after))
    title = f"{code(changed.case_id)}: {text(changed.case.query, 200)} (overlap {changed.overlap:.2f})"
    return f"{title}\n  - Before: {before}\n  - Now: {after}"


def _advice(sentence: str) -> str:
    """Keeps the commands between backticks as code."""
    return "".join(code(part) if at % 2 else text(part) for at, part in enumerate(sentence.split("`")))


def cannot_tell_markdown(message: str, title: str = "ragsnap diff") -> str:
    # Indented code needs no escaping.
    lines = ["    " + printable(shorten(line, 500)) for line in message.split("\n")[:100]]
    return document(
        f"# {text(title)}: CANNOT TELL", "The gate could not run, so nothing is known to pass.", "\n".join(lines)
    )
