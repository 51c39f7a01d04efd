"""Whether one lookup meets one case."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.gate.score.near_match import near_match
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks


class Failure(NamedTuple):
    missing_docs: Sequence[str]
    # Each missing keyword, with the documents whose recorded blocks hold it all the same.
    missing_keywords: dict[str, list[str]]
    # How many blocks were recorded, and how many documents they are of.
    blocks: int
    docs: int
    # A missing keyword -> how a block that could have held it spells it.
    near_matches: Mapping[str, str]


def check(case: Case, blocks: Blocks, docs: Sequence[str]) -> Failure | None:
    """`docs` is `blocks.docs`, which the caller already has."""
    if not case.expect_found:
        if not docs:
            return None
        return Failure((), {}, len(blocks.doc_ids), len(docs), {})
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
    return any((keyword in text and text.isascii()) or normalize(keyword) in normalize(text) for text in texts)


def _holders(keyword: str, blocks: Blocks, absent: Sequence[str]) -> list[str]:
    if absent:  # The missing document is the cause, and the search would be wasted.
        return []
    wanted = normalize(keyword)
    return list(dict.fromkeys(doc for doc, content in zip(*blocks, strict=True) if wanted in normalize(content)))
