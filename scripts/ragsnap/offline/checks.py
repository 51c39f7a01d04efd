"""Whether one lookup meets one case."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.core.blocks import Blocks
from ragsnap.core.cases import Case
from ragsnap.core.text import counted, listed, normalize, quoted


class Failure(NamedTuple):
    missing_docs: Sequence[str]
    # Each missing keyword, with the documents whose recorded blocks hold it all the same.
    missing_keywords: dict[str, list[str]]
    reason: str


def check(case: Case, blocks: Blocks, docs: Sequence[str]) -> Failure | None:
    """`docs` is `blocks.docs`, which the caller already has."""
    if not case.expect_found:
        if not docs:
            return None
        return Failure((), {}, f"expected nothing, and got {counted(len(blocks.doc_ids), 'block')}")
    window = docs[: case.window]
    relevant = case.relevant
    absent = [doc for doc in relevant if doc not in window]
    if case.match == "any" and len(absent) < len(relevant):
        absent = []
    lacking: dict[str, list[str]] = {}
    if case.keywords:
        sources = [doc for doc in window if doc in relevant] if relevant else window
        texts = [normalize(content) for doc, content in zip(*blocks, strict=True) if doc in sources]
        # No normalized keyword has a line end, so none can match across two blocks.
        joined = "\n".join(texts)
        lacking = {word: _holders(word, blocks, absent) for word in case.keywords if normalize(word) not in joined}
    if not absent and not lacking:
        return None
    return Failure(absent, lacking, _reason(case, absent, list(lacking)))


def _holders(keyword: str, blocks: Blocks, absent: Sequence[str]) -> list[str]:
    if absent:  # The missing document is the cause, and the search would be wasted.
        return []
    wanted = normalize(keyword)
    return list(dict.fromkeys(doc for doc, content in zip(*blocks, strict=True) if wanted in normalize(content)))


def _reason(case: Case, absent: Sequence[str], lacking: Sequence[str]) -> str:
    parts = []
    if len(absent) > 1 and case.match == "any":
        parts.append(f"none of {listed(absent)} is in the top {case.window}")
    elif absent:
        parts.append(f"{listed(absent)} {'is' if len(absent) == 1 else 'are'} not in the top {case.window}")
    if lacking:
        where = "a relevant document in " if case.relevant else ""
        parts.append(f"no block of {where}the top {case.window} has {listed([quoted(word) for word in lacking])}")
    return "; ".join(parts)
