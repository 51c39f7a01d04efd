"""Turns a passage that was quoted from a document into keywords, each of which one block can hold."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from ragsnap.base.text import normalize
from ragsnap.gate.explain.bare_text import LINK_DEFINITION, TAG, bare, bare_words, without_comments
from ragsnap.gate.explain.phrase_search import PhraseSearch

# Ragas numbers the passages of a question that needs several.
_MARKER = re.compile(r"<\d+-hop>|\[(?:\.\.\.|…)\]")
_FRONT_MATTER = re.compile(r"\A---\s+[\w-]+:.*?\s---(?!\S)", re.DOTALL)
_HEADING = r"^ {0,3}#{1,6}(?:[ \t]++(?P<heading>.*+))?$"
_UNDERLINED_HEADING = r"(?:\A|(?<=\n\n))\S.*+\n(?:={3,}|-{3,})[ \t]*$"
_RULE_OR_FENCE = r"^[ \t|:]*+[-=*_]{3}[-=*_|: \t]*+$|^[ \t]*+(?:```|~~~)\S*+$"
_NOT_IN_A_BLOCK = re.compile(f"(?m){_HEADING}|{_UNDERLINED_HEADING}|{_RULE_OR_FENCE}|{LINK_DEFINITION}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++(?![a-z])|(?<=[。！？])")
# With the default model a chunk has about 1,000 characters, and a paragraph this short is seldom cut.
_LONGEST = 600
# Anything shorter is a keyword that someone typed, in which a tag is meant as written.
_SHORTEST = 60
# Fewer letters than this turn up by chance once the spaces are gone.
_TELLING = 12


def unmarked(passage: str) -> list[str]:
    """The parts between an exporter's markers, without front matter or the dots that mark a cut."""
    parts = _MARKER.split(passage)
    if len(parts) == 1 and len(passage) < _SHORTEST:
        return parts
    uncut = (re.sub(r"\A(?:\.\.\.|…)|(?:\.\.\.|…)\Z", "", part.strip()).strip() for part in parts)
    return [_FRONT_MATTER.sub("", part).strip() or part for part in uncut if part]


def keywords_of(passage: str) -> list[str]:
    """Headings and the like become a block's first line or are left out, and a block may end at any paragraph."""
    if "\n" not in passage and len(passage) < _SHORTEST:
        return [re.sub(r"^#{1,6} +(?=\S)", "", passage)]
    text = re.sub(TAG, "\n\n", _NOT_IN_A_BLOCK.sub("\n\n", without_comments(passage)))
    pieces = re.split(r"\n[ \t]*+\n", text)
    # The chunker cuts a long paragraph at a line, or else at a sentence.
    for split in (str.splitlines, _SENTENCE_END.split):
        pieces = [part.strip() for piece in pieces for part in (split(piece) if len(piece) > _LONGEST else [piece])]
    headings = [found["heading"].strip(" #") for found in _NOT_IN_A_BLOCK.finditer(passage) if found["heading"]]
    return [piece for piece in pieces if re.search(r"\w", piece)] or list(filter(None, headings)) or [passage]


def without_emphasis(passage: str) -> str:
    """The text of an HTML, PDF or docx file has none, whatever another tool made of it."""
    return re.sub(r"\*\*|`|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])", "", passage)


class QuoteSearch:
    """Finds passages in the documents whatever their markup, since exporters add it and strip it."""

    def __init__(self, passages: Iterable[str]) -> None:
        self._forms = {each: (normalize(each), bare(without_comments(each))) for each in passages}
        self._as_written = PhraseSearch(written for written, _ in self._forms.values())
        self._bare = PhraseSearch(stripped for _, stripped in self._forms.values() if len(stripped) >= _TELLING)
        self._quotes: dict[str, str] = {}

    def look_in(self, text: str) -> None:
        if self._as_written.missing:
            self._as_written.take_from(normalize(text))
        if not self._bare.missing:
            return
        words = list(bare_words(text))
        starts = [0, *accumulate(len(word) for word, _ in words)]

        def span_of(at: int) -> tuple[int, int]:
            number = bisect_right(starts, at) - 1
            word, (start, end) = words[number]
            within = start + at - starts[number]
            return (within, within + 1) if len(word) == end - start else (start, end)

        for stripped, at in self._bare.take_from("".join(word for word, _ in words)).items():
            start, end = span_of(at)[0], span_of(at + len(stripped) - 1)[1]
            before = text[max(start - 12, 0) : start]
            if "\n" in text[start:end] and (marks := re.search(r"(?m)^#{1,6} \Z", before)):
                start -= len(marks[0])
            self._quotes[stripped] = text[start:end]

    def is_found(self, passage: str) -> bool:
        written, stripped = self._forms[passage]
        return written not in self._as_written.missing or stripped in self._quotes

    def better_spelling(self, passage: str) -> str:
        """The document's own, if the passage differs from it or does not show where its blocks may end."""
        written, stripped = self._forms[passage]
        quote = self._quotes.get(stripped, "")
        hides_ends = len(keywords_of(quote)) > len(keywords_of(passage)) or _headings(quote) > _headings(passage)
        return quote if written in self._as_written.missing or hides_ends else ""


def _headings(text: str) -> int:
    return sum(1 for _ in _NOT_IN_A_BLOCK.finditer(text))
