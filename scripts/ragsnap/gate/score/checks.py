"""Whether one lookup meets one case."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base.text import folded, normalize
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks

_NONE: Mapping[str, Any] = {}
# Between two words there may be punctuation, the address of a link, or a tag.
_GAP = r"(?:\]\([^()\s]{0,300}\)|<[^<>]{1,60}>|[\W_]){1,12}"
_MOST_WORDS = 40


class Failure(NamedTuple):
    missing_docs: Sequence[str] = ()
    # Each missing keyword, with the documents whose recorded blocks hold it all the same.
    missing_keywords: Mapping[str, list[str]] = _NONE
    # How many blocks were recorded, and how many documents they are of.
    blocks: int = 0
    docs: int = 0
    # A missing keyword -> how a block that could have held it spells it.
    near_matches: Mapping[str, str] = _NONE
    # An expected page -> the percentage of its words that an edit took away. The judge finds these, and no check does.
    cut: Mapping[str, int] = _NONE


def check(case: Case, blocks: Blocks, docs: Sequence[str]) -> Failure | None:
    """`docs` is `blocks.docs`, which the caller already has."""
    if not case.expect_found:
        if not docs:
            return None
        return Failure(blocks=len(blocks.doc_ids), docs=len(docs))
    window = docs[: case.window]
    relevant = case.relevant
    absent = [doc for doc in relevant if doc not in window]
    if case.match == "any" and len(absent) < len(relevant):
        absent = []
    lacking: dict[str, list[str]] = {}
    near: dict[str, str] = {}
    if case.keywords:
        sources = [doc for doc in window if doc in relevant] if relevant else window
        texts = [content for doc, content in zip(*blocks, strict=True) if doc in sources]
        lacking = {word: _holders(word, blocks, absent) for word in case.keywords if not _is_in(word, texts)}
        for word in lacking:
            if spelled := next(filter(None, (near_match(word, text) for text in texts)), ""):
                near[word] = spelled
    if not absent and not lacking:
        return None
    return Failure(absent, lacking, len(blocks.doc_ids), len(docs), near)


def _is_in(keyword: str, texts: Sequence[str]) -> bool:
    # Most keywords are copied from the text, which spares normalizing it.
    if any(keyword in text and text.isascii() for text in texts):
        return True
    # Making quotes and dashes plain can also take a match away, as where a keyword ends within "--".
    return any(form(keyword) in form(text) for form in (normalize, folded) for text in texts)


def _holders(keyword: str, blocks: Blocks, absent: Sequence[str]) -> list[str]:
    if absent:  # The missing document is the cause, and the search would be wasted.
        return []
    wanted = normalize(keyword)
    return list(dict.fromkeys(doc for doc, content in zip(*blocks, strict=True) if wanted in normalize(content)))


def near_match(keyword: str, text: str) -> str:
    """The keyword as the text spells it, or nothing."""
    words = re.findall(r"[^\W_]+", keyword)
    if not 1 < len(words) <= _MOST_WORDS or max(words, key=len).lower() not in text.lower():
        return ""
    found = re.search(rf"[*_`\[]{{0,3}}{_GAP.join(map(re.escape, words))}[*_`]{{0,3}}", text, re.IGNORECASE)
    return " ".join(found[0].split()) if found else ""
