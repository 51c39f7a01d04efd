"""Cuts a document into the chunks that are embedded and searched."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.base.text import folded
from ragsnap.engine.documents.markdown import Section, sections
from ragsnap.suite.corpus.documents import Document

# Where to cut, best first: paragraph, line, sentence, clause, word.
_BREAKS = [re.compile(rule) for rule in (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"[,;:]\s|[，；：、]", r"\s")]
_TABLE = re.compile(r"(?m)^(?P<header>(?=.*\|).*+\n(?=.*\|)(?=.*-)[-|: \t>]++\n)(?:(?=.*\|).*+\n?)++")
_FENCE = re.compile(r"(?m)^[ \t>]*+(?:```|~~~)[`~]*+ ?[\w+#.-]*+$")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
# A window of more characters than this to a token is not looked at.
_MOST_CHARACTERS_PER_TOKEN = 16
# A Milvus server counts a VARCHAR's length in UTF-8 bytes.
TEXT_BYTES, TITLE_BYTES, KEY_BYTES = 65_535, 2048, 4096
# Raise this when a change moves results, so that diff can name it.
CHUNKER_REVISION = 2
HEADER_END = "\n\n"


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
        self._reach = _MOST_CHARACTERS_PER_TOKEN * self._room
        tables = _TABLE.finditer(text) if "|" in text else ()
        self._tables = [_Table(found.start(), found["header"], found.end()) for found in tables]
        fences = _FENCE.finditer(text) if "```" in text or "~~~" in text else iter(())
        self._after_opening_fence = {found.end() + 1 for found in list(fences)[::2]}

    def pieces(self, stops: Sequence[int] = ()) -> Iterator[tuple[int, str]]:
        """Each with its start. None runs over a stop. What has no word, such as a lone closing fence, is no piece."""
        start = 0
        for stop in [*stops, len(self._text)]:
            repeated_from = start
            while start < stop:
                header = self._header_to_repeat(start)
                end = self._end(header + self._text[repeated_from:start], start, stop)
                if has_word(self._text[start:end]):
                    text = self._text[repeated_from:end]
                    yield end - len(text.lstrip()), header + text.strip()
                repeated_from, start = self._overlap_start(start, end), end

    def _table_around(self, position: int) -> _Table | None:
        index = bisect_right(self._tables, position, key=lambda table: table.start) - 1
        if index >= 0 and self._tables[index].start < position < self._tables[index].end:
            return self._tables[index]
        return None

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


class Chunk(NamedTuple):
    key: str
    doc_id: str
    title: str
    text: str
    scope: str
    # Counted from 1. It is 0 in a document that has no pages.
    page: int = 0


def fit_bytes(text: str, most: int) -> str:
    return text if len(text) * 4 <= most else text.encode()[:most].decode(errors="ignore")


def whole_chunk(document: Document) -> list[Chunk]:
    """One chunk, title + " " + text, as retrieval benchmarks have it. The caller cuts what is too long."""
    title = document.title.strip()
    parts = sections(document.text, document.kind)
    lines = (line for part in parts for line in (part.headings[-1][1] if part.headings else "", part.body))
    body = "\n\n".join(filter(None, lines))
    text = f"{title} {body}".strip()
    if not (text if document.kind == "text" else has_word(body)):
        return []
    return [_chunk(document, _key_prefix(document.doc_id), title, text, bisect_right(document.pages, 0))]


class SectionChunker:
    def __init__(self, count_tokens: Callable[[str], int], limit: int, prefix: str, overlap: int = 0) -> None:
        self._count, self._limit, self._prefix, self._overlap = count_tokens, limit, prefix, overlap

    def __call__(self, document: Document) -> list[Chunk]:
        parts = list(sections(document.text, document.kind, document.pages))
        first = parts[1].headings[0] if len(parts) > 1 else None
        top = first if first and first[0] == 1 else None
        title = title_of(document, parts)
        chunks = []
        uses: Counter[str] = Counter()
        for index, part in enumerate(parts):
            next_level = parts[index + 1].headings[-1][0] if index + 1 < len(parts) else 0
            passages = list(self._passages(title, part, next_level))
            if not passages:
                continue
            anchor = _anchor(part, top)
            uses[anchor] += 1
            key = f"{_key_prefix(document.doc_id)}#{anchor}" + (f"~{uses[anchor]}" if uses[anchor] > 1 else "")
            for number, (text, page) in enumerate(passages, 1):
                chunks.append(_chunk(document, key + (f":{number}" if number > 1 else ""), title, text, page))
        return chunks

    def _passages(self, title: str, part: Section, next_level: int) -> Iterator[tuple[str, int]]:
        """Each with its page."""
        level, name = part.headings[-1] if part.headings else (0, "")
        header, is_whole = self._header(title, part)
        if not is_whole:
            # A paragraph above "---" is a heading too. What the header has no room for is indexed as text.
            for _, piece in self._cutter("", name).pieces():
                yield piece, part.page
        if has_word(part.body):
            for start, piece in self._cutter(header, part.body).pieces(part.page_starts):
                yield header + piece, part.page + bisect_right(part.page_starts, start)
        elif is_whole and has_word(name):
            # Signs such as a tick say something, and a rule does not.
            if re.search(r"[^\s\-_*=~`|+:>#]", part.body) and self._tokens(header + part.body) <= self._limit:
                yield header + part.body, part.page
            elif next_level <= level:  # Or else a section within this one carries its heading.
                yield header.strip(), part.page

    def _header(self, title: str, part: Section) -> tuple[str, bool]:
        """The title and the heading path, and whether there was room for all of it."""
        same = folded(title[:TITLE_BYTES])
        path = [name[:TITLE_BYTES] for _, name in part.headings if folded(name[:TITLE_BYTES]) != same]
        header = " > ".join(filter(None, [title[: TITLE_BYTES + 1], *path]))
        # A runaway heading must leave room for the text.
        length = longest_start(header[:TITLE_BYTES], lambda start: self._count(start) <= self._limit // 2)
        return header[:length] + HEADER_END if length else "", length == len(header)

    def _tokens(self, text: str) -> int:
        """A text that Milvus cannot store counts as too long, however few its tokens."""
        tokens = self._count(self._prefix + text)
        if len(text) * 4 > TEXT_BYTES and (size := len(text.encode())) > TEXT_BYTES:
            return max(tokens, self._limit * size // TEXT_BYTES + 1)
        return tokens

    def _cutter(self, header: str, text: str) -> Cutter:
        taken = self._tokens(header)
        return Cutter(text, lambda piece: self._tokens(header + piece) - taken, self._limit - taken, self._overlap)


def title_of(document: Document, parts: Sequence[Section]) -> str:
    top = next((name for part in parts[:2] for level, name in part.headings[:1] if level == 1), "")
    return " ".join((document.title or top or document.fallback_title).split())


def _chunk(document: Document, key: str, title: str, text: str, page: int) -> Chunk:
    return Chunk(key, document.doc_id, fit_bytes(title, TITLE_BYTES), text, document.scope, page)


def _key_prefix(doc_id: str) -> str:
    return doc_id.replace("%", "%25").replace("#", "%23")


def _anchor(part: Section, top: tuple[int, str] | None) -> str:
    """The heading path, which no edit elsewhere can change. The document's own title is left out."""
    headings = part.headings[1:] if part.headings[:1] == (top,) else part.headings
    slugs = (re.sub(r"\W+", "-", folded(name[:TITLE_BYTES])).strip("-") or "-" for _, name in headings)
    return fit_bytes("/".join(slugs), 800) or ("" if part.headings or not top else "-preface")
