"""reports/latest.md and diff.md, and the Markdown that every report is made of."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ragsnap.base.text import printable, shorten
from ragsnap.gate.diff.changes import LISTED, Change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.diff.verdict import Verdict
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.gate.score.unlabelled import Changed
from ragsnap.render import advice, phrases, tables
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.findings import (
    warning_lines,
    weakening_text,
)

Item = TypeVar("Item")
# GitHub takes 65,536 characters. Counting bytes, and leaving room, also suits a job that adds a line.
COMMENT_BYTES = 64_000
_ESCAPES = {ord(char): f"\\{char}" for char in "\\`*_[]|~$"} | {ord("<"): "&lt;", ord("&"): "&amp;"}
# GitHub finds mentions, issue links and addresses even in escaped text. A word joiner hides them.
_ESCAPES |= {ord("#"): "\\#&#8288;"}
_LINKABLE = re.compile(r"@(?=[A-Za-z0-9][\w-]*[A-Za-z]|[A-Za-z])|:(?=//)|www(?=\.)")


def text(plain: str, most: int = 600) -> str:
    return _LINKABLE.sub(r"\g<0>&#8288;", printable(shorten(plain, most)).translate(_ESCAPES))


def code(plain: str) -> str:
    content = printable(shorten(plain, 200))
    if "`" not in content:
        return f"`{content}`"
    fence = "`" * (max(map(len, re.findall("`+", content))) + 1)
    return f"{fence} {content} {fence}"


def _cell(plain: str) -> str:
    return plain.replace("<", "&lt;") if re.fullmatch(r"[-+<\[\]\d.,/ ]*", plain) else text(plain, 200)


def table(rows: tables.Table) -> str:
    if len(rows) < 2:
        return ""
    header, *body = ([text(row[0], 100), *map(_cell, row[1:])] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] + ["---:"] * (len(header) - 1), *body])


def section(title: str, items: Sequence[Item], describe: Callable[[Item], str], most: int | None = None) -> str:
    if not items:
        return ""
    lines = [f"- {describe(item)}" for item in items[:most]]
    if len(items) > len(lines):
        lines.append(f"- and {len(items) - len(lines):,} more, in the JSON report")
    return f"## {title} ({len(items):,})\n\n" + "\n".join(lines)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _warning(message: str) -> str:
    return f"> **Warning:** {text(message)}"


def _failure(result: Result, cause: str) -> str:
    broken = reason(result.case, result.failure)
    return f"{code(result.case.case_id)}: {text(result.case.query, 200)}\n  - {text(broken)}\n  - Cause: {text(cause)}"


def figures(evaluation: Evaluation) -> list[str]:
    metrics = [["metric", "mean"], *([name, f"{value:.4f}"] for name, value in evaluation.metrics.items())]
    return [
        table(metrics),
        table(tables.origin_table(evaluation)),
        table(tables.tag_table(evaluation)),
        "\n".join(f"- {s}" for s in phrases.shares(evaluation)),
    ]


def latest_markdown(verdict: Verdict) -> str:
    def describe(result: Result) -> str:
        return _failure(result, cause_text(verdict.causes[result.case.case_id]))

    word, summary = phrases.eval_headline(verdict)
    return document(
        f"# ragsnap eval: {word}",
        f"{text(summary)}.",
        *map(_warning, warning_lines(verdict.evaluation.warnings)),
        section("Failing", verdict.failing, describe, 500),
        section("Known failures", verdict.known, describe, 500),
        "## Results",
        *figures(verdict.evaluation),
    )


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
            return _failure(change.new, cause_text(change.cause)) + (f"\n  - {moved}" if moved else "")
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
        *map(_warning, warning_lines(diff.warnings)),
        table(tables.change_table(shown.metrics)),
        phrases.confidence(shown.gate_change),
        section("Weakened", shown.weakenings, weakened, most),
        section("Accepted losses", diff.accepted, accepted, most),
        *(section(phrases.STATUS_TITLES[status], shown.changes[status], describe, most) for status in LISTED),
        section("Outdated drafts", shown.outdated, outdated, most),
        section("Unlabelled cases that changed", shown.changed, _changed, most),
        table(tables.origin_table(diff.evaluation)),
        "## By tag" if diff.evaluation.tags else "",
        table(tables.tag_change_table(shown)[: most + 1]),
        "\n".join(f"- {share}" for share in phrases.shares(diff.evaluation)),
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


def findings_markdown(title: str, findings: dict[str, list[str]]) -> str:
    sections = [section(heading, lines, lambda line: text(line, 2000)) for heading, lines in findings.items()]
    return document(f"# {title}", *(sections if any(sections) else ["Nothing to report."]))
