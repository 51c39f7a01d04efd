"""Removes what only helps to find one's way in a PDF: running headers and footers, page numbers and contents."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from ragsnap.engine.documents.readers.pdf.lines import Line

_NUMBER = re.compile(r"\b(?:\d{1,6}|[ivxlc]{1,7})\b")
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_LEADER = re.compile(r"(?<![. ]) ?(?:\. ?){4,}+ ?")
_LEADS_TO_PAGE = re.compile(r"\. ?\. ?\. ?\. ?(\d{1,5}|[ivxlc]{1,7})$")
_PAGE_NUMBER = re.compile(r"(?i)[-– ]*(?:page )?(\d+)(?: ?(?:/|of) ?(\d+))?[-– ]*")
_ROMAN_PAGE_NUMBER = re.compile(r"[ivx]{1,5}")
_CONTENTS = re.compile(r"(?i)(?:table of )?contents|list of \w+")
# So many rows, at most, make up a header or a footer.
_MOST_ROWS = 3
# The share of a page's height in which a header or a footer may stand, and that in which little else does.
_MARGIN, _OUTER_MARGIN = 0.2, 0.08
_FIRST_PAGE = re.compile(r"(?i)\b(?:page|seite|página|pagina) 1\b|(?<![\d/])1 ?(?:/|of) ?1(?![\d/])|[|–·] 1$")
_NOTE = re.compile(r"(?:\d{1,2}|[*†]+) ?[^\W\d].*|.*\w\w\.")


def without_margins(pages: list[list[Line]], body_size: float) -> list[list[Line]]:
    """A running line stands apart at a page's edge, at a height where text repeats from page to page."""
    if len(pages) == 1:
        return [_without_lone_margins(pages[0], body_size)]
    by_height: dict[int, list[Line]] = defaultdict(list)
    for lines in pages:
        for line in _edge_lines(lines, from_top=True) + _edge_lines(lines, from_top=False):
            if line.size <= 1.25 * body_size and (line.from_edge <= _MARGIN or _PAGE_NUMBER.fullmatch(line.text)):
                near = round(line.height)
                by_height[next((at for at in (near - 1, near + 1) if at in by_height), near)].append(line)
    running = {line for lines in by_height.values() for line in _running(lines, len(pages))}
    return [[line for line in lines if line not in running] for lines in pages]


def _without_lone_margins(lines: list[Line], body_size: float) -> list[Line]:
    """With nothing to repeat, a line apart at the edge goes if it counts pages, or is small and no note."""

    def is_running(line: Line) -> bool:
        if _is_page_number(line, 1) or (line.from_edge <= _MARGIN / 2 and _FIRST_PAGE.search(line.text)):
            return line.size <= 1.25 * body_size
        return line.from_edge <= _OUTER_MARGIN and line.size < body_size and not _NOTE.fullmatch(line.text)

    running = set(filter(is_running, _edge_lines(lines, from_top=True) + _edge_lines(lines, from_top=False)))
    return [line for line in lines if line not in running] or lines


def _edge_lines(lines: list[Line], from_top: bool) -> list[Line]:
    """The outermost rows, up to the last wide gap among them."""
    ordered = sorted(lines, key=lambda line: line.height, reverse=from_top)
    taken, rows = len(ordered) if len(ordered) == 1 else 0, 0
    for count, (outer, inner) in enumerate(pairwise(ordered), 1):
        gap = abs(outer.height - inner.height)
        rows += gap > outer.size / 2
        # The header row of a table that runs over many pages repeats too.
        if rows > _MOST_ROWS or (outer.gaps and outer.gaps == inner.gaps and gap < 2.6 * outer.size):
            break
        if gap > 1.7 * outer.size:
            taken = count
    return ordered[:taken]


def _running(lines: list[Line], page_count: int) -> list[Line]:
    """Of the lines at one height."""
    lines = list(dict.fromkeys(lines))
    if len(lines) < 0.3 * page_count:
        return [line for line in lines if _is_page_number(line, page_count)]
    forms = [_forms(line) for line in lines]
    pages_with = Counter(
        form for _, form in {(line.page, form) for line, each in zip(lines, forms, strict=True) for form in each}
    )
    repeats = [any(pages_with[form] > 1 for form in each) for each in forms]
    pages = {line.page for line, repeated in zip(lines, repeats, strict=True) if repeated}
    if len(pages) < 0.3 * page_count or sum(repeats) < len(lines) / 2:
        return [line for line in lines if _is_page_number(line, page_count)]
    # A chapter of one page has a header like the others, which only its page number gives away.
    offsets = {form[1] for each in forms for form in each if form[1] is not None and pages_with[form] > 1}
    return [
        line
        for line, repeated, each in zip(lines, repeats, forms, strict=True)
        if repeated or any(offset in offsets for _, offset in each)
    ]


def _forms(line: Line) -> set[tuple[str, int | None]]:
    """The text as it is, and with each number taken for the page's: what is left, and how far off it counts."""
    text = line.text.lower()[:300]
    numbered = {(text[: at.start()] + text[at.end() :], _value(at[0]) - line.page) for at in _NUMBER.finditer(text)}
    return {(text, None), *numbered}


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    values = [_ROMAN[letter] for letter in number]
    return sum(-value if value < after else value for value, after in pairwise([*values, 0]))


def _is_page_number(line: Line, page_count: int) -> bool:
    if _ROMAN_PAGE_NUMBER.fullmatch(line.text):
        return _value(line.text) <= line.page + 1
    found = _PAGE_NUMBER.fullmatch(line.text)
    return found is not None and found[1] == str(line.page + 1) and found[2] in (None, str(page_count))


def without_contents(lines: list[Line], page_count: int) -> list[Line]:
    """Drops the lines whose dots lead to rising page numbers. Other leaders, as in a price list, become one space."""
    entries = {
        line: found[1] for line in lines if "." in (end := line.text[-16:]) and (found := _LEADS_TO_PAGE.search(end))
    }
    numbers = [int(number) for number in entries.values() if number.isdecimal()]
    is_contents = len(entries) >= 3 and numbers == sorted(numbers) and max(numbers, default=0) <= page_count
    if is_contents:
        # Between the entries are chapters with no dots, and the first halves of long entries.
        places = [index for index, line in enumerate(lines) if line in entries]
        if 2 * len(entries) > places[-1] - places[0]:
            lines = lines[: _contents_start(lines, places[0])] + lines[places[-1] + 1 :]
    kept = [line for line in lines if not (is_contents and line in entries)]
    for line in kept:
        if "...." in line.text or ". . . ." in line.text:
            line.text, line.words, line.gaps = _LEADER.sub(" ", line.text), (), 0
    return kept


def _contents_start(lines: list[Line], first_entry: int) -> int:
    """Above the first dots there may be a chapter's entry, and the word Contents. What is above that stays."""
    start = first_entry
    while start and lines[start - 1].text.rpartition(" ")[2].isdecimal():
        start -= 1
    return start - 1 if start and _CONTENTS.fullmatch(lines[start - 1].text) else first_entry
