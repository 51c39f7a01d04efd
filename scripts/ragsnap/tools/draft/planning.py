"""Which documents get a draft, in what order, and how many."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, Protocol

from ragsnap.tools.draft.drafts import Draft
from ragsnap.tools.draft.survey import Listed
from ragsnap.tools.draft.taken import Taken
from ragsnap.tools.draft.words import digest

DEFAULT_COUNT = 200
# One case says little about a manual of forty pages. This is about two pages.
_BYTES_FOR_A_CASE = 8000


class Drafter(Protocol):
    def next_drafts(self, doc_ids: Sequence[str]) -> Iterator[Draft | None]:
        """One more draft for each of these documents, or None for one that has no more to give."""


class Outcome(NamedTuple):
    drafts: list[Draft]
    # The documents that still have no case: those that gave none, and those that the count did not reach.
    barren: list[str]
    waiting: list[str]


def spread(listed: Mapping[str, Listed]) -> list[str]:
    """An order of which any start is spread evenly over the scopes, and within each over the folders."""
    # By digest, or a limit would favour the start of the alphabet.
    ids = sorted(listed, key=digest)
    return _in_turns(ids, {doc_id: [listed[doc_id].scope, *doc_id.split("/")[:-1][:8]] for doc_id in ids}, 0)


def _in_turns(ids: list[str], paths: Mapping[str, list[str]], depth: int) -> list[str]:
    groups: dict[str | None, list[str]] = {}
    for doc_id in ids:
        groups.setdefault(paths[doc_id][depth] if depth < len(paths[doc_id]) else None, []).append(doc_id)
    orders = [group if name is None else _in_turns(group, paths, depth + 1) for name, group in groups.items()]
    return list(filter(None, chain.from_iterable(zip_longest(*orders))))


def most_cases(listed: Mapping[str, Listed], taken: Taken, count: int | None) -> int:
    sizes = (each.size for doc_id, each in listed.items() if not taken.has_document(doc_id))
    return count or min(DEFAULT_COUNT, sum(math.ceil(size / _BYTES_FOR_A_CASE) for size in sizes))


def fill(
    drafter: Drafter,
    listed: Mapping[str, Listed],
    taken: Taken,
    count: int | None,
    advance: Callable[[], object],
) -> Outcome:
    """Gives each document that has no case one draft, then the long ones more.

    A `count` goes on until it is met, in the other passages of every document that no person's case expects.
    """
    bare = spread({doc_id: each for doc_id, each in listed.items() if not taken.has_document(doc_id)})
    rounds = _Rounds(drafter, count or DEFAULT_COUNT, advance)
    rounds.offer(bare)
    while long := [doc for doc in rounds.open(bare) if listed[doc].size > rounds.given[doc] * _BYTES_FOR_A_CASE]:
        rounds.offer(long)
    if count:
        further = spread({doc_id: each for doc_id, each in listed.items() if doc_id not in taken.by_people})
        while doc_ids := rounds.open(further):
            rounds.offer(doc_ids)
    without = sorted(doc_id for doc_id in bare if not rounds.given[doc_id])
    barren = [doc_id for doc_id in without if doc_id in rounds.spent]
    return Outcome(rounds.drafts, barren, [doc_id for doc_id in without if doc_id not in rounds.spent])


class _Rounds:
    def __init__(self, drafter: Drafter, wanted: int, advance: Callable[[], object]) -> None:
        self._drafter, self._wanted, self._advance = drafter, wanted, advance
        self.drafts: list[Draft] = []
        self.given: Counter[str] = Counter()
        self.spent: set[str] = set()

    def open(self, doc_ids: Iterable[str]) -> list[str]:
        """Those that may still give a draft, while one is wanted."""
        return [doc_id for doc_id in doc_ids if doc_id not in self.spent] if len(self.drafts) < self._wanted else []

    def offer(self, doc_ids: Sequence[str]) -> None:
        start = 0
        while batch := doc_ids[start : start + self._wanted - len(self.drafts)]:
            start += len(batch)
            for doc_id, draft in zip(batch, self._drafter.next_drafts(batch), strict=True):
                if draft is None:
                    self.spent.add(doc_id)
                    continue
                self.drafts.append(draft)
                self.given.update([doc_id, *draft.copies])
                self._advance()
