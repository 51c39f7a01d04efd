"""Excerpts of passages, with the keywords marked where the check would find them."""

import re
import unicodedata
from collections.abc import Sequence

from ragsnap.base.text import normalize, printable, printable_lines


def keyword_spans(text: str, keywords: Sequence[str]) -> list[tuple[int, int]]:
    """Where each keyword first stands in `text`, whose white space is already collapsed."""
    folded = normalize(text)
    wanted = [word for word in map(normalize, keywords) if word in folded]
    starts: Sequence[int] = range(len(text))
    ends: Sequence[int] = range(1, len(text) + 1)
    if wanted and not text.isascii():
        # Folding changes lengths, so each letter is folded apart, together with its accents.
        cuts = [at for at, char in enumerate(text) if not at or not unicodedata.combining(char)] + [len(text)]
        parts = [(normalize(text[a:b]) or " ", a, b) for a, b in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
        folded = "".join(part for part, _, _ in parts)
        starts, ends = [a for part, a, _ in parts for _ in part], [b for part, _, b in parts for _ in part]
    return sorted((starts[at], ends[at + len(word) - 1]) for word in wanted if (at := folded.find(word)) >= 0)


def excerpt(contents: Sequence[str], keywords: Sequence[str], length: int) -> list[str]:
    """Plain and marked pieces in turn, from the block that has most keywords."""
    texts = (" ".join(content.split()) for content in (contents if keywords else contents[:1]))
    text, spans = max(
        ((text, keyword_spans(text, keywords) if keywords else []) for text in texts), key=lambda t: len(t[1])
    )
    return list(map(printable, _pieces(text, spans, length)))


def marked(pieces: Sequence[str]) -> str:
    """An excerpt as plain text."""
    return "".join(f"«{piece}»" if at % 2 else piece for at, piece in enumerate(pieces))


def marked_lines(content: str, keywords: Sequence[str], length: int) -> list[str]:
    """Like an excerpt of one block, with its line breaks kept."""
    text = "\n".join(line for raw in content.split("\n") if (line := " ".join(raw.split())))
    spans = keyword_spans(text.replace("\n", " "), keywords) if keywords else []
    return list(map(printable_lines, _pieces(text, spans, length)))


def _pieces(text: str, spans: Sequence[tuple[int, int]], length: int) -> list[str]:
    pieces, position = [], 0
    for start, end in spans:
        start = max(start, position)
        if end > start:
            gap = text[position:start]
            shown = gap if len(gap) <= length else f"{gap[: length // 3]} … {gap[-length // 3 :]}"
            pieces += [shown, text[start:end]]
            position = end
    rest, room = text[position:], length // 2 if spans else length
    if len(rest) > room:  # A word that the cut runs through is dropped, unless the text has no space near it.
        rest = re.sub(r"\s\S{0,20}$", "", rest[: room + 1])[:room] + " …"
    return [*pieces, rest]
