"""Finds a PDF's headings: the lines that its bookmarks name, and those in larger type than the text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.engine.documents.readers.pdf.lines import BROKEN_WORD, Line

_LARGER = 1.12
# In points.
_SMALL_PRINT, _LARGEST_TEXT = 8.5, 13
_MOST_LINES, _LONGEST = 3, 200
_NUMBERING = re.compile(r"^(?:(?:chapter|appendix|part|section) )?(?:\d+|[a-z](?=[. ]))(?:\.\d+)*[.:)]? ")
# Such as "Chapter 2", on a line of its own above the chapter's name.
_LABEL = re.compile(r"(?:\w+ )?(?:\d+|[A-Z]|[IVX]+)")


class Bookmark(NamedTuple):
    page: int
    # The outermost is 0.
    depth: int
    title: str


class PageHeading(NamedTuple):
    page: int
    level: int
    name: str


def body_size(pages: list[list[Line]]) -> float:
    """That of most of the prose, or of a larger type in which a fair part of it is set."""
    prose = [line for lines in pages for line in lines if not line.is_code]
    long_lines = [line for line in prose if len(line.text) > 60 or line.text.endswith((".", "。"))]
    amounts: Counter[float] = Counter()
    for line in long_lines or prose:
        amounts[line.size] += len(line.text)
    if not long_lines:
        return min(amounts, default=10.0)
    common = max(size for size, amount in amounts.items() if 3 * amount >= max(amounts.values()))
    return max([common, *_larger_text_sizes(prose, common)])


def _larger_text_sizes(lines: list[Line], common: float) -> Iterator[float]:
    """Small print may be most of a file. Its real text then shows by running in sentences, or over several lines."""
    total: Counter[float] = Counter()
    running: Counter[float] = Counter()
    for size, group in groupby(lines, key=lambda line: line.size):
        if common < size <= _LARGEST_TEXT:
            own = [line.text for line in group]
            text = " ".join(own)
            is_sentence = text.endswith("。") or (text.endswith(".") and text.count(" ") > 5)
            total[size] += len(text)
            running[size] += len(text) if is_sentence or (common <= _SMALL_PRINT and len(own) > 2) else 0
    return (size for size in total if 2 * running[size] > total[size])


class HeadingFinder:
    def __init__(self, bookmarks: list[Bookmark], body_size: float) -> None:
        self._large = _LARGER * body_size
        self._bookmarks: dict[int, dict[str, list[int]]] = defaultdict(dict)
        # A line that ends like no bookmark of its page need not be looked at.
        self._endings = {(page, title.strip()[-2:].lower()) for page, _, title in bookmarks}
        for page, depth, title in bookmarks:
            self._bookmarks[page].setdefault(_key(title), []).append(depth)
        # The size and level of each heading that the current line stands under.
        self._open: list[tuple[float, int]] = []

    def runs(self, lines: list[Line]) -> Iterator[PageHeading | list[Line]]:
        """The headings of one page, and the runs of lines between them."""
        start = index = 0
        while index < len(lines):
            group = self._group(lines, index)
            if heading := self._heading(group):
                yield lines[start:index]
                yield heading
                start = index + len(group)
            index += len(group)
        yield lines[start:]

    def _group(self, lines: list[Line], start: int) -> list[Line]:
        """A line, with those that carry it on in the same large type."""
        end, size = start + 1, lines[start].size
        if size >= self._large and _LABEL.fullmatch(lines[start].text) and end < len(lines) and lines[end].size > size:
            end, size = end + 1, lines[end].size
        while size >= self._large and end < len(lines) and lines[end].size == size:
            if not -size / 2 < lines[end - 1].height - lines[end].height < 1.55 * size:
                break
            end += 1
        return lines[start:end]

    def _heading(self, group: list[Line]) -> PageHeading | None:
        page, size = group[0].page, group[-1].size
        if size < self._large and (group[0].is_code or (page, group[0].text[-2:].lower()) not in self._endings):
            return None
        name = " ".join(line.text for line in group).replace(f"{BROKEN_WORD} ", "")
        if len(group) > _MOST_LINES or len(name) > _LONGEST or not re.search(r"[^\W\d_]", name):
            return None
        depths = self._bookmarks.get(page, {}).get(_key(name))
        if depths and (size >= self._large or not name.endswith((".", ","))):
            level = depths.pop(0) + 1
            self._open = [outer for outer in self._open if outer[1] < level]
        elif size >= self._large and not (name.endswith(".") and len(name) > 60):
            self._open = [outer for outer in self._open if outer[0] > size]
            level = self._open[-1][1] + 1 if self._open else 1
        else:
            return None
        self._open.append((size, level))
        return PageHeading(page, level, name)


def _key(title: str) -> str:
    """Bookmarks and pages differ in their numbering, spacing and punctuation."""
    return re.sub(r"\W", "", _NUMBERING.sub("", normalize(title)))
