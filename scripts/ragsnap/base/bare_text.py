"""Markdown without its comments and markup, near enough for commands that have no parser."""

import re
from collections.abc import Iterator

from ragsnap.base.text import normalize

_CODE_OR_COMMENT = re.compile(r"(?m)^[ \t]*+(?P<fence>```|~~~)|`[^`\n]++`|(?P<starts_line>^ {0,3})?(?P<comment><!--)")
_PARAGRAPH_END = re.compile(r"\n[ \t]*+(?:\n|```|~~~)")
TAG = r"</?[A-Za-z][\w.-]*+(?:\s[^<>]*+)?/?>"
LINK_DEFINITION = r"^ {0,3}\[[^\[\]\n^]++\]:[ \t].*+$"
_LINK_TARGET = r"(?<=\])(?:\((?:[^()\n]|\([^()\n]*+\))*+\)|\[[^\[\]\n]*+\])"
# These two count anywhere, since a passage may have been put on one line.
_FENCE = r"(?:```|~~~)[\w+-]*+(?!\S)"
_ITEM_NUMBER = r"(?<!\S)\d{1,2}[.)](?!\S)"
_MARKS = r"\s*_`~\\\[\]|#<>!:•'\"‘’“”–—-"
_PIECE = re.compile(rf"(?m){TAG}|{LINK_DEFINITION}|{_LINK_TARGET}|{_FENCE}|{_ITEM_NUMBER}|(?P<word>[^{_MARKS}]+)")


def without_comments(text: str) -> str:
    """In code a comment is text. So is one that never closes, or that opens in a paragraph and does not close in it."""
    last_end = text.rfind("-->")
    kept, copied, position = [], 0, 0
    # The next of each. They are sought again only once passed, so many openers cost no more than one.
    end = paragraph_end = -1
    while found := _CODE_OR_COMMENT.search(text, position, max(last_end, 0)):
        position = found.end()
        if found["fence"]:
            closing = re.compile(rf"(?m)^[ \t]*+{found['fence']}").search(text, position)
            position = closing.end() if closing else len(text)
        elif found["comment"]:
            if end < position:
                end = text.index("-->", position)
            if paragraph_end < position:
                paragraph_end = gap.start() if (gap := _PARAGRAPH_END.search(text, position)) else len(text)
            if found["starts_line"] is not None or end < paragraph_end:
                kept.append(text[copied : found.start("comment")])
                copied = position = end + 3
    return "".join(kept) + text[copied:]


def bare_words(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """The parts of `bare(text)`, each with its span in `text`."""
    return ((normalize(found["word"]), found.span()) for found in _PIECE.finditer(text) if found["word"])


def bare(text: str) -> str:
    """Equal for texts that differ only in markup, quotes, case or white space."""
    return "".join(word for word, _ in bare_words(text))
