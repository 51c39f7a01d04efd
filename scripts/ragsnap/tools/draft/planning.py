"""Which documents get a draft, in what order, and what must not be drafted again."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest

from ragsnap.base.text import normalize
from ragsnap.engine.progress import progress
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, Case
from ragsnap.tools.draft.drafts import Draft, Drafting
from ragsnap.tools.draft.prose import digest, query_key
from ragsnap.tools.draft.survey import Listed, Survey

DEFAULT_COUNT = 200
# One case says little about a manual of forty pages. This is about two pages.
_BYTES_FOR_A_CASE = 8000
# Gives one more draft for each of these documents, or None for one that has no more to give.
Drafter = Callable[[Sequence[str]], Iterator[Draft | None]]


class Taken:
    """The queries and the passages that have a case, or had one that was dropped."""

    def __init__(self, cases: Iterable[Case], dropped: Iterable[Draft], origin: str) -> None:
        """For drafts of that `origin`. To a model, whose questions tell more, an extracted case covers nothing."""
        self._ignored = EXTRACTED if origin == GENERATED else None
        # The scopes in which each query is asked.
        self._queries: dict[str, set[str]] = {}
        self._keywords: dict[str, list[str]] = {}
        # The documents that a person's case expects.
        self.by_people: set[str] = set()
        for case in cases:
            self._add(case, case.relevant, case.keywords)
            self.by_people.update(() if case.origin else case.relevant)
        for draft in dropped:
            self.add(draft)

    def add(self, draft: Draft) -> None:
        self._add(draft, draft.docs, [draft.keyword])

    def _add(self, asked: Case | Draft, doc_ids: Iterable[str], keywords: Sequence[str]) -> None:
        self._queries.setdefault(query_key(asked.query), set()).add(asked.scope)
        if asked.origin != self._ignored:
            for doc_id in doc_ids:
                self._keywords.setdefault(doc_id, []).extend(filter(None, keywords))

    def has_query(self, draft: Draft) -> bool:
        """The same words in another scope are another query."""
        scopes = self._queries.get(query_key(draft.query), set())
        return bool(scopes & {"", draft.scope} if draft.scope else scopes)

    def has_passage(self, doc_id: str, text: str) -> bool:
        normal = normalize(text)
        return any(normalize(keyword) in normal for keyword in self._keywords.get(doc_id, ()))

    def has_document(self, doc_id: str) -> bool:
        return doc_id in self._keywords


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


def fill(drafter: Drafter, survey: Survey, taken: Taken, count: int | None) -> Drafting:
    """Asks for drafts, round by round, until there are enough."""
    listed, wanted = survey.listed, count or DEFAULT_COUNT
    covered = sum(map(taken.has_document, listed))
    drafts: list[Draft] = []
    # How many drafts each document got, and the documents that have no more to give.
    given: Counter[str] = Counter()
    used_up: set[str] = set()

    def rounds() -> Iterator[list[str]]:
        """Each document that has no case gets one draft, then the long ones more."""
        bare = spread({doc_id: each for doc_id, each in listed.items() if not taken.has_document(doc_id)})
        yield bare
        while long := [doc for doc in bare if doc not in used_up and listed[doc].size > given[doc] * _BYTES_FOR_A_CASE]:
            yield long
        if count:  # It goes on until it is met, in the other passages of every document that no person's case expects.
            further = spread({doc_id: each for doc_id, each in listed.items() if doc_id not in taken.by_people})
            while doc_ids := [doc for doc in further if doc not in used_up]:
                yield doc_ids

    with progress("Drafting", most_cases(listed, taken, count), "cases") as bar:
        for waiting in map(iter, rounds()):
            while batch := list(islice(waiting, wanted - len(drafts))):
                for doc_id, draft in zip(batch, drafter(batch), strict=True):
                    if draft is None:
                        used_up.add(doc_id)
                        continue
                    drafts.append(draft)
                    given.update(draft.docs)
                    bar.update()
            if len(drafts) == wanted:
                break
    without = {doc_id for doc_id in listed if not taken.has_document(doc_id)}
    return Drafting(
        drafts,
        documents=len(listed),
        covered=covered,
        gave_none=sorted(without & used_up),
        not_reached=sorted(without - used_up),
        navigation=survey.navigation,
    )
