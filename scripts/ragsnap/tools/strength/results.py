"""Would the golden set notice? The faults that strength tries, and what came of each."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from statistics import median
from typing import NamedTuple

from ragsnap.gate.diff.findings import Objection
from ragsnap.gate.diff.rules import objections_between
from ragsnap.gate.score.evaluation import Result, scorer_for
from ragsnap.gate.score.significance import ENOUGH_CHANGES, MetricChange, compare_paired
from ragsnap.suite.settings.declarations import Settings

SHARES = 5
# Deeper folders are tried for as long as there are no more than so many in all.
_MOST_FOLDERS = 30
# Some sites keep each page in a folder of its own.
MOST_TOP_FOLDERS = 50


class Kind(Enum):
    DENSE_LOST = "dense-lost"
    BM25_LOST = "bm25-lost"
    RERANKER_LOST = "reranker-lost"
    WRONG_MODEL = "wrong-query-model"
    SHARE_LOST = "documents-lost"
    FOLDER_LOST = "folder-lost"
    FIRST_CHUNK = "first-chunk-only"
    REVERSED = "order-reversed"
    FEWER_HITS = "fewer-hits"


class Obstacle(Enum):
    """Why a fault is not tried."""

    ONLY_REPLIES = "only-replies"
    NO_SUCH_LEG = "no-such-leg"
    ONE_CHUNK_EACH = "one-chunk-each"
    NO_FOLDERS = "no-folders"
    MANY_FOLDERS = "many-folders"
    ONE_HIT = "one-hit"


class Fault(NamedTuple):
    kind: Kind
    # The folder that is lost, or how many hits are left.
    folder: str = ""
    hits: int = 0


class Attempt(NamedTuple):
    """The results under a fault."""

    results: Sequence[Result]
    lost: Collection[str] = ()


class Outcome(NamedTuple):
    fault: Fault
    # A fault that is tried in several ways is caught only if all are. The rest describes the least noticed of them.
    tries: int
    tries_caught: int
    objections: list[Objection]
    change: MetricChange | None
    newly_failing: list[str]
    # The lost documents that no passing case expects.
    unguarded: list[str]

    @property
    def caught(self) -> bool:
        return self.tries_caught == self.tries


class Strength(NamedTuple):
    metric: str
    results: Sequence[Result]
    outcomes: list[Outcome]
    not_tried: Mapping[Kind, Obstacle]

    @property
    def scored_cases(self) -> int:
        return sum(result.scores is not None for result in self.results)

    @property
    def smallest_change(self) -> float | None:
        """Half the 95% interval of a change in the metric, if cases differ in it as they did under the median fault.

        Folders are left out, or a corpus of many small ones would outvote the faults that touch every case.
        """
        changes = [each.change for each in self.outcomes if each.change and each.fault.kind is not Kind.FOLDER_LOST]
        margins = [each.interval[1] - each.delta for each in changes if each.interval and each.wins + each.losses]
        # Where all cases moved alike, a fault says nothing of how they differ.
        margins = [margin for margin in margins if margin > 1e-9]
        return median(margins) if margins and self.scored_cases >= ENOUGH_CHANGES else None


def judge(fault: Fault, attempts: Iterable[Attempt], current: Sequence[Result], settings: Settings) -> Outcome:
    """What the gate would say, if the current results were its baseline."""
    outcomes = [_outcome(fault, attempt, current, settings) for attempt in attempts]
    least = min(outcomes, key=lambda each: (each.caught, len(each.newly_failing)))
    return least._replace(tries=len(outcomes), tries_caught=sum(each.caught for each in outcomes))


def _outcome(fault: Fault, attempt: Attempt, current: Sequence[Result], settings: Settings) -> Outcome:
    objections = objections_between(settings, current, attempt.results)
    metric = settings.gate.metric
    at = scorer_for(settings).names.index(metric)
    pairs = list(zip(current, attempt.results, strict=True))
    scores = [(old.scores[at], new.scores[at]) for old, new in pairs if old.scores and new.scores]
    change = compare_paired(metric, *zip(*scores, strict=True)) if scores else None
    failing = [old.case.case_id for old, new in pairs if old.passed and not new.passed]
    guarded = {doc for result in current if result.passed for doc in result.case.relevant}
    return Outcome(fault, 1, int(bool(objections)), objections, change, failing, sorted(set(attempt.lost) - guarded))


def shares_of(doc_ids: Iterable[str]) -> list[set[str]]:
    """Deals the documents into equal shares: as if at random, but the same on every run."""
    dealt = sorted(doc_ids, key=lambda doc: (zlib.crc32(doc.encode(errors="replace")), doc))
    return [set(dealt[start::SHARES]) for start in range(min(SHARES, len(dealt)))]


def folders_of(paths: Mapping[str, str]) -> dict[str, set[str]]:
    """Folder -> the documents below it, from each document's path. One that holds them all is no test."""
    members: dict[str, set[str]] = {}
    for doc, path in paths.items():
        for folder in _parents(path):
            members.setdefault(folder, set()).add(doc)
    # A folder that holds only one other folder stands for both.
    distinct = {
        folder: docs
        for folder, docs in members.items()
        if len(docs) < len(paths) and all(len(members[outer]) > len(docs) for outer in _parents(folder[:-1]))
    }
    levels = {folder: sum(outer in distinct for outer in _parents(folder[:-1])) for folder in distinct}
    sizes, deepest = Counter(levels.values()), 0
    while sizes[deepest + 1] and sum(sizes[level] for level in range(deepest + 2)) <= _MOST_FOLDERS:
        deepest += 1
    return {folder: distinct[folder] for folder in sorted(distinct) if levels[folder] <= deepest}


def largest(folders: Mapping[str, set[str]]) -> dict[str, set[str]]:
    names = sorted(folders, key=lambda name: -len(folders[name]))[:MOST_TOP_FOLDERS]
    return {name: folders[name] for name in sorted(names)}


def _parents(path: str) -> Iterator[str]:
    return (path[: at + 1] for at, char in enumerate(path) if char == "/")
