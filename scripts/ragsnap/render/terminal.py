"""The parts that terminal text is made of."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from ragsnap.base.text import listed, printable, shorten
from ragsnap.render import tables

Item = TypeVar("Item")
_COLOURS = {"PASS": "32", "FAIL": "31"}
DETAILED, _WIDTH = 8, 400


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


def findings_text(findings: dict[str, list[str]]) -> str:
    def shown(heading: str, lines: list[str]) -> list[str]:
        rest = [f"  and {len(lines) - DETAILED:,} more"] if len(lines) > DETAILED else []
        return [f"{heading}:", *(f"  {printable(shorten(line, _WIDTH))}" for line in lines[:DETAILED]), *rest]

    return paragraphs(*(shown(heading, lines) for heading, lines in findings.items() if lines))


def remarks_text(remarks: dict[str, list[str]]) -> str:
    lines = (f"{what} ({len(places):,}): {listed(places, 10)}" for what, places in remarks.items() if places)
    return "\n".join(lines)
