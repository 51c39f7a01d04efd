"""Would the golden set notice? The faults that strength tries, and what came of each."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from statistics import median
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.gate.diff.acceptance import accepted_whole
from ragsnap.gate.diff.changes import NEWLY_FAILING
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import Objection
from ragsnap.gate.diff.pairing import recording_of
from ragsnap.gate.score.evaluation import Result, evaluation_of, result_of, scorer_for
from ragsnap.gate.score.significance import ENOUGH_CHANGES, MetricChange
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import new_lock, previous_lock
from ragsnap.suite.suite import Suite

SHARES = 5
# Deeper folders are tried for as long as there are no more than so many in all.
_MOST_FOLDERS = 30
# Some sites keep each page in a folder of its own.
MOST_TOP_FOLDERS = 50


class FaultKind(Enum):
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

    ONLY_REPLIES = "only the source's replies can be altered"
    ONLY_DOCUMENTS = "only the source's documents and replies can be altered"
    NO_SUCH_LEG = "this search makes no use of that leg"
    ONE_CHUNK_EACH = "each document is one chunk"
    NO_LONG_TEXT = "no document is plain text of several paragraphs"
    NO_FOLDERS = "the documents are not spread over folders"
    MANY_FOLDERS = f"the limit is the {MOST_TOP_FOLDERS} largest folders"
    ONE_HIT = "no lookup has more than one hit"


class Fault(NamedTuple):
    kind: FaultKind
    # The folder that is lost, or how many hits are left.
    folder: str = ""
    hits: int = 0


# The replies under one way of trying a fault, and the documents that it lost.
Attempt = tuple[Sequence[Blocks], Collection[str]]


class FaultOutcome(NamedTuple):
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
    outcomes: list[FaultOutcome]
    not_tried: Mapping[FaultKind, Obstacle]

    @property
    def scored_cases(self) -> int:
        return sum(result.scores is not None for result in self.results)

    @property
    def smallest_change(self) -> float | None:
        """Half the 95% interval of a change in the metric, if cases differ in it as they did under the median fault.

        Folders are left out, or a corpus of many small ones would outvote the faults that touch every case.
        """
        changes = [
            each.change for each in self.outcomes if each.change and each.fault.kind is not FaultKind.FOLDER_LOST
        ]
        margins = [each.interval[1] - each.delta for each in changes if each.interval and each.wins + each.losses]
        # Where all cases moved alike, a fault says nothing of how they differ.
        margins = [margin for margin in margins if margin > 1e-9]
        return median(margins) if margins and self.scored_cases >= ENOUGH_CHANGES else None


class Judge:
    """The gate itself, with the current results as its baseline.

    Lost documents count as deleted. Any other fault leaves the corpus as it is, and so outdates no draft.
    """

    def __init__(self, suite: Suite, cases: Sequence[Case], current: Sequence[Blocks]) -> None:
        self._suite, self._cases, self._scorer = suite, cases, scorer_for(suite.settings)
        self._lock = new_lock(suite, {}, cases, previous_lock(suite.lock)) if suite.corpus.exists() else None
        sides = None
        with suppress(InputError):  # The suite's own baseline only says which drafts have followed an edit.
            sides = load_sides(suite)
        diff = self._diff(current, (), sides)
        self._sides, self.current = Sides(accepted_whole(diff)), list(diff.evaluation.all_results.values())
        self._guarded = {doc for result in self.current if result.passed for doc in result.case.relevant}

    def _diff(self, replies: Sequence[Blocks], lost: Collection[str], sides: Sides | None) -> Diff:
        by_id = {case.case_id: blocks for case, blocks in zip(self._cases, replies, strict=True)}
        results = [result_of(case, by_id[case.case_id], self._scorer) for case in self._cases]
        if lock := self._lock:
            lock = lock._replace(documents={doc: digest for doc, digest in lock.documents.items() if doc not in lost})
        evaluation = evaluation_of(self._suite.settings, results, lock, self._scorer)
        return Diff(recording_of(self._suite, evaluation, by_id.__getitem__), sides)

    def outcome(self, fault: Fault, attempts: Sequence[Attempt]) -> FaultOutcome:
        outcomes = [self._outcome(fault, *attempt) for attempt in attempts]
        least = min(outcomes, key=lambda each: (each.caught, len(each.newly_failing)))
        return least._replace(tries=len(outcomes), tries_caught=sum(each.caught for each in outcomes))

    def _outcome(self, fault: Fault, replies: Sequence[Blocks], lost: Collection[str]) -> FaultOutcome:
        diff = self._diff(replies, lost, self._sides)
        failing, objections = {change.case_id for change in diff.changes[NEWLY_FAILING]}, diff.result_objections
        in_order = [case.case_id for case in self._cases if case.case_id in failing]
        unguarded = sorted(set(lost) - self._guarded)
        return FaultOutcome(fault, 1, int(bool(objections)), objections, diff.gate_change, in_order, unguarded)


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


def _parents(path: str) -> Iterator[str]:
    return (path[: at + 1] for at, char in enumerate(path) if char == "/")
