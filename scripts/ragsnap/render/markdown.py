"""The parts that Markdown reports are made of. Users' text stays text in them."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ragsnap.base.text import printable, shorten
from ragsnap.gate.score.summary import Summary
from ragsnap.render import tables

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


def figures(summary: Summary, metric: str) -> list[str]:
    means = [["metric", "mean"], *([name, f"{value:.4f}"] for name, value in summary.labelled.metrics.items())]
    return [
        table(means),
        table(tables.origin_table(summary, metric)),
        table(tables.tag_table(summary, metric)),
        "\n".join(f"- {share}" for share in tables.shares(summary)),
    ]


def findings_markdown(title: str, findings: dict[str, list[str]]) -> str:
    sections = [section(heading, lines, lambda line: text(line, 2000)) for heading, lines in findings.items()]
    return document(f"# {title}", *(sections if any(sections) else ["Nothing to report."]))
