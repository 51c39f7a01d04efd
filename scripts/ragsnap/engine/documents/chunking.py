"""Cuts a document into the chunks that are embedded and searched."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ragsnap.base.text import folded
from ragsnap.engine.documents.cutting import Cutter, has_word, longest_start
from ragsnap.engine.documents.markdown import Section, sections
from ragsnap.suite.corpus.documents import Document

# A Milvus server counts a VARCHAR's length in UTF-8 bytes.
TEXT_BYTES, TITLE_BYTES, KEY_BYTES = 65_535, 2048, 4096
# Raise this when a change moves results, so that diff can name it.
CHUNKER_REVISION = 2
HEADER_END = "\n\n"
Span = tuple[int, int]


class Chunk(NamedTuple):
    key: str
    doc_id: str
    title: str
    text: str
    scope: str
    # The part of the document's text that it was made from, apart from repeated headings and table headers.
    span: Span = (0, 0)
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
    return [_chunk(document, _key_prefix(document.doc_id), title, text, (0, len(document.text)))]


class SectionChunker:
    def __init__(self, count_tokens: Callable[[str], int], limit: int, prefix: str, overlap: int = 0) -> None:
        self._count, self._limit, self._prefix, self._overlap = count_tokens, limit, prefix, overlap

    def __call__(self, document: Document) -> list[Chunk]:
        parts = list(sections(document.text, document.kind))
        first = parts[1].headings[0] if len(parts) > 1 else None
        top = first if first and first[0] == 1 else None
        title = " ".join((document.title or (top[1] if top else "") or document.fallback_title).split())
        chunks = []
        uses: Counter[str] = Counter()
        for index, part in enumerate(parts):
            next_level = parts[index + 1].headings[-1][0] if index + 1 < len(parts) else 0
            passages = list(self._passages(title, part, next_level, document.pages))
            if not passages:
                continue
            anchor = _anchor(part, top)
            uses[anchor] += 1
            key = f"{_key_prefix(document.doc_id)}#{anchor}" + (f"~{uses[anchor]}" if uses[anchor] > 1 else "")
            for number, (text, span) in enumerate(passages, 1):
                chunks.append(_chunk(document, key + (f":{number}" if number > 1 else ""), title, text, span))
        return chunks

    def _passages(
        self, title: str, part: Section, next_level: int, pages: tuple[int, ...]
    ) -> Iterator[tuple[str, Span]]:
        level, name = part.headings[-1] if part.headings else (0, "")
        header, is_whole = self._header(title, part)
        if not is_whole:
            # A paragraph above "---" is a heading too. What the header has no room for is indexed as text.
            for piece in self._cutter("", name).pieces():
                yield name[piece.start : piece.end], part.heading_span
        if has_word(part.body):
            for piece in self._cutter(header, part.body).pieces(_page_starts(part, pages)):
                text = header + piece.table_header + part.body[piece.start : piece.end]
                yield text, part.span(piece.start, piece.end)
        elif is_whole and has_word(name):
            # Signs such as a tick say something, and a rule does not.
            signs = part.body if re.search(r"[^\s\-_*=~`|+:>#]", part.body) and self._fits(header + part.body) else ""
            if signs:
                yield header + signs, (part.heading_span[0], part.span(0, len(signs))[1])
            elif next_level <= level:  # Or else a section within this one carries its heading.
                yield header.strip(), part.heading_span

    def _header(self, title: str, part: Section) -> tuple[str, bool]:
        """The title and the heading path, and whether there was room for all of it."""
        same = folded(title[:TITLE_BYTES])
        path = [name[:TITLE_BYTES] for _, name in part.headings if folded(name[:TITLE_BYTES]) != same]
        header = " > ".join(filter(None, [title[: TITLE_BYTES + 1], *path]))
        # A runaway heading must leave room for the text.
        length = longest_start(header[:TITLE_BYTES], lambda start: self._count(start) <= self._limit // 2)
        return header[:length] + HEADER_END if length else "", length == len(header)

    def _fits(self, text: str) -> bool:
        return self._tokens(text) <= self._limit

    def _tokens(self, text: str) -> int:
        """A text that Milvus cannot store counts as too long, however few its tokens."""
        tokens = self._count(self._prefix + text)
        if len(text) * 4 > TEXT_BYTES and (size := len(text.encode())) > TEXT_BYTES:
            return max(tokens, self._limit * size // TEXT_BYTES + 1)
        return tokens

    def _cutter(self, header: str, text: str) -> Cutter:
        taken = self._tokens(header)
        return Cutter(text, lambda piece: self._tokens(header + piece) - taken, self._limit - taken, self._overlap)


def _chunk(document: Document, key: str, title: str, text: str, span: Span) -> Chunk:
    page = bisect_right(document.pages, span[0])
    return Chunk(key, document.doc_id, fit_bytes(title, TITLE_BYTES), text, document.scope, span, page)


def _page_starts(part: Section, pages: tuple[int, ...]) -> list[int]:
    """Where in a section's body a new page begins."""
    start, end = part.span(0, len(part.body))
    within = pages[bisect_right(pages, start) : bisect_left(pages, end)]
    return [bisect_left(range(len(part.body)), page, key=lambda at: part.span(at, at + 1)[0]) for page in within]


def _key_prefix(doc_id: str) -> str:
    return doc_id.replace("%", "%25").replace("#", "%23")


def _anchor(part: Section, top: tuple[int, str] | None) -> str:
    """The heading path, which no edit elsewhere can change. The document's own title is left out."""
    headings = part.headings[1:] if part.headings[:1] == (top,) else part.headings
    slugs = (re.sub(r"\W+", "-", folded(name[:TITLE_BYTES])).strip("-") or "-" for _, name in headings)
    return fit_bytes("/".join(slugs), 800) or ("" if part.headings or not top else "-preface")
