"""The text of the blocks. A passage that several cases got stands once, and they refer to it by its number."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from ragsnap.base.text import normalize, printable
from ragsnap.gate.diff.shown_blocks import Block, Recorded
from ragsnap.render.page.cases import RANKS_SHOWN
from ragsnap.render.page.stories import Story
from ragsnap.render.passages import marked_lines

_LONGEST = 4000
# Passages go to the cases in order of interest until this many characters are spent, so that the page stays quick.
_BUDGET = 6_000_000
_REFERENCE_COST = 8


class _Passages:
    def __init__(self) -> None:
        self.table: list[dict[str, Any]] = []
        self.spent = 0
        self._numbers: dict[tuple[str, str, tuple[str, ...]], int] = {}
        self._folded = cache(normalize)

    def of_ranking(self, docs: Sequence[str], blocks: Sequence[Block], keywords: Sequence[str]) -> list[list[int]]:
        """The numbers of each document's passages."""
        numbers: dict[str, list[int]] = {doc: [] for doc in docs[:RANKS_SHOWN]}
        wanted = list(map(normalize, keywords))
        for block in blocks:
            if block.doc in numbers and block.text.strip():
                held = tuple(word for word in wanted if word in self._folded(block.text)) if wanted else ()
                numbers[block.doc].append(self._number_of(block, held))
        return list(numbers.values())

    def _number_of(self, block: Block, keywords: tuple[str, ...]) -> int:
        key = (block.text, block.page, keywords)
        if key not in self._numbers:
            self._numbers[key] = len(self.table)
            pieces = marked_lines(block.text, keywords, _LONGEST)
            self.table.append({"pieces": pieces} | ({"page": printable(block.page)} if block.page else {}))
            self.spent += sum(map(len, pieces))
        self.spent += _REFERENCE_COST
        return self._numbers[key]


def passages_data(stories: Sequence[Story], recorded: Iterable[Recorded]) -> dict[str, Any]:
    """`recorded` is in the order of the stories, and is read only as far as there is room."""
    passages, by_case = _Passages(), []
    for story, (before, after) in zip(stories, recorded, strict=True):
        sides = {"before": (story.old, before), "after": (story.new, after)}
        by_case.append(
            {
                side: passages.of_ranking(ranked.docs, blocks, ranked.case.keywords)
                for side, (ranked, blocks) in sides.items()
                if ranked and blocks is not None
            }
        )
        if passages.spent >= _BUDGET:
            break
    return {"passages": passages.table, "passagesByCase": by_case}
