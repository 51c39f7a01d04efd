"""The last step of a search: the first top-k blocks, with no more than the cap from one document."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ragsnap.suite.settings.declarations import RetrievalSettings

Block = TypeVar("Block")


def cut(blocks: Iterable[Block], doc_of: Callable[[Block], str], settings: RetrievalSettings) -> list[Block]:
    cap = settings.blocks_per_doc
    return list(islice(_capped(blocks, doc_of, cap) if cap else blocks, settings.top_k))


def _capped(blocks: Iterable[Block], doc_of: Callable[[Block], str], cap: int) -> Iterator[Block]:
    seen: dict[str, int] = {}
    for block in blocks:
        doc = doc_of(block)
        seen[doc] = seen.get(doc, 0) + 1
        if seen[doc] <= cap:
            yield block
