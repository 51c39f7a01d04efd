"""Cuts a long text into pieces that the model can read whole."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# Where to cut, best first: paragraph, line, sentence, clause, word.
_BREAKS = [re.compile(rule) for rule in (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"[,;:]\s|[，；：、]", r"\s")]
_TABLE = re.compile(r"(?m)^(?P<header>(?=.*\|).*+\n(?=.*\|)(?=.*-)[-|: \t>]++\n)(?:(?=.*\|).*+\n?)++")
_FENCE = re.compile(r"(?m)^[ \t>]*+(?:```|~~~)[`~]*+ ?[\w+#.-]*+$")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# A window of more characters than this to a token is not looked at.
_MOST_CHARACTERS_PER_TOKEN = 16


class Piece(NamedTuple):
    start: int
    end: int
    # Of the table in which the piece starts, to be put before it.
    table_header: str = ""


class _Table(NamedTuple):
    start: int
    header: str
    end: int


def has_word(text: str) -> bool:
    """A fence's language is no word of the text."""
    found = _LETTER_OR_DIGIT.search(text)
    while found and (fence := _FENCE.match(text, text.rfind("\n", 0, found.start()) + 1)):
        found = _LETTER_OR_DIGIT.search(text, fence.end())
    return bool(found)


def longest_start(text: str, fits: Callable[[str], bool]) -> int:
    """The length of a long start of `text` that fits."""
    if fits(text):
        return len(text)
    return bisect_left(range(1, len(text)), True, key=lambda end: not fits(text[:end]))


class Cutter:
    """`count` gives the tokens that a piece adds to its chunk, and `room` is how many it may add."""

    def __init__(self, text: str, count: Callable[[str], int], room: int, overlap: int) -> None:
        self._text, self._count, self._room = text, count, max(room, 1)
        self._overlap = min(overlap, room // 2)
        tables = _TABLE.finditer(text) if "|" in text else ()
        self._tables = [_Table(found.start(), found["header"], found.end()) for found in tables]
        fences = _FENCE.finditer(text) if "```" in text or "~~~" in text else iter(())
        self._after_opening_fence = {found.end() + 1 for found in list(fences)[::2]}

    def pieces(self, stops: Sequence[int] = ()) -> Iterator[Piece]:
        """No piece runs over one of the `stops`. What has no word, such as a lone closing fence, is no piece."""
        start = 0
        for stop in [*stops, len(self._text)]:
            repeated_from = start
            while start < stop:
                header = self._header_to_repeat(start)
                end = self._end(header + self._text[repeated_from:start], start, stop)
                if has_word(self._text[start:end]):
                    yield self._stripped(repeated_from, end, header)
                repeated_from, start = self._overlap_start(start, end), end

    def _stripped(self, start: int, end: int, header: str) -> Piece:
        text = self._text[start:end]
        return Piece(end - len(text.lstrip()), start + len(text.rstrip()), header)

    def _table_around(self, position: int) -> _Table | None:
        index = bisect_right(self._tables, position, key=lambda table: table.start) - 1
        return (
            self._tables[index]
            if index >= 0 and self._tables[index].start < position < self._tables[index].end
            else None
        )

    def _header_to_repeat(self, start: int) -> str:
        table = self._table_around(start)
        if not table or start < table.start + len(table.header) or len(table.header) > self._reach:
            return ""
        return table.header if self._count(table.header) <= self._room * 2 // 3 else ""

    def _overlap_start(self, start: int, end: int) -> int:
        """Where the words begin that the next piece repeats. A table repeats its header instead."""
        if not self._overlap or self._table_around(end - 2) or self._table_around(end):
            return end
        text = self._text[start:end]
        length = longest_start(text[::-1], lambda tail: self._count(tail[::-1]) <= self._overlap)
        word_break = re.compile(r"\s|[。！？，；、]").search(self._text, max(end - length - 1, 0), end - 1)
        return word_break.end() if word_break else end - length

    @property
    def _reach(self) -> int:
        return _MOST_CHARACTERS_PER_TOKEN * self._room

    def _end(self, repeated: str, start: int, stop: int) -> int:
        ahead = self._text[start : min(stop, start + self._reach + 1)]

        def count(piece: str) -> int:
            return self._count((repeated + piece).strip())

        length, is_exact = self._estimate(ahead[: self._reach], count)
        if is_exact and length == len(ahead):
            return stop
        # Half a word can take more tokens than the whole, so each cut is tried.
        for cut in self._cuts(ahead, start, min(length + length // 16, self._reach)):
            if count(ahead[:cut]) <= self._room:
                return start + cut
        return start + max(longest_start(ahead[: self._reach], lambda piece: count(piece) <= self._room), 1)

    def _estimate(self, text: str, count: Callable[[str], int]) -> tuple[int, bool]:
        """About how much of the text fits, and whether all of it does. A few steps by the rule of three."""
        length = min(len(text), 4 * self._room)
        for _ in range(5):
            tokens = max(count(text[:length]), 1)
            if length == len(text) and tokens <= self._room:
                return length, True
            length = min(len(text), max(length * self._room // tokens, 1))
            if abs(tokens - self._room) <= self._room // 5 and length * 17 // 16 < len(text):
                return length, False
        return (len(text), True) if count(text) <= self._room else (length, False)

    def _cuts(self, ahead: str, start: int, length: int) -> Iterator[int]:
        """Lengths at which to cut, best first."""
        for rule in _BREAKS:
            for cut in reversed([found.end() for found in rule.finditer(ahead, length // 3, length + 1)]):
                if start + cut not in self._after_opening_fence and not self._is_inside_row(start, start + cut):
                    yield cut
            # A short piece is better than half a row.
            if rule.pattern == r"\n" and (table := self._table_around(start + length // 3)):
                rows = (found.end() for found in rule.finditer(ahead, 0, length // 3))
                yield from reversed([cut for cut in rows if not self._is_inside_row(start, start + cut)])
                if table.start > start:
                    yield table.start - start

    def _is_inside_row(self, start: int, cut: int) -> bool:
        """A header and its first row count as one. A row that the piece starts with may have to be cut."""
        table = self._table_around(cut)
        if not table:
            return False
        first_row = table.start + len(table.header)
        if cut <= first_row:
            return True
        row = self._text.rfind("\n", start, cut) + 1
        return row != cut and (table.start if row == first_row else row) > start
