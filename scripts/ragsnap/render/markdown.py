"""The parts that Markdown reports are made of, and reports/latest.md. Users' text stays text in them."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ragsnap.base.text import printable, shorten
from ragsnap.gate.diff.failures import Verdict
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.render import tables
from ragsnap.render.causes import cause_text, reason

Item = TypeVar("Item")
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


def warning(message: str) -> str:
    return f"> **Warning:** {text(message)}"


def failure(result: Result, cause: str) -> str:
    broken = reason(result.case, result.failure)
    return f"{code(result.case.case_id)}: {text(result.case.query, 200)}\n  - {text(broken)}\n  - Cause: {text(cause)}"


def figures(evaluation: Evaluation) -> list[str]:
    metrics = [["metric", "mean"], *([name, f"{value:.4f}"] for name, value in evaluation.metrics.items())]
    return [
        table(metrics),
        table(tables.origin_table(evaluation)),
        table(tables.tag_table(evaluation)),
        "\n".join(f"- {s}" for s in tables.shares(evaluation)),
    ]


def latest_markdown(verdict: Verdict) -> str:
    def describe(result: Result) -> str:
        return failure(result, cause_text(verdict.causes[result.case.case_id]))

    word, summary = tables.eval_headline(verdict)
    return document(
        f"# ragsnap eval: {word}",
        f"{text(summary)}.",
        *map(warning, tables.caveat_lines(verdict.evaluation)),
        section("Failing", verdict.failing, describe, 500),
        section("Known failures", verdict.known, describe, 500),
        "## Results",
        *figures(verdict.evaluation),
    )


def findings_markdown(title: str, findings: dict[str, list[str]]) -> str:
    sections = [section(heading, lines, lambda line: text(line, 2000)) for heading, lines in findings.items()]
    return document(f"# {title}", *(sections if any(sections) else ["Nothing to report."]))
