"""Would the golden set notice? The faults that strength tries, and what came of each."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from statistics import median
from typing import NamedTuple

from ragsnap.gate.judge import judge
from ragsnap.gate.reference import resolve
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.significance import ENOUGH_CHANGES, MetricChange
from ragsnap.render.findings import objection_text
from ragsnap.suite.baseline.sides import Sides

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
    PASSAGES_CUT = "passages-cut"
    PASSAGES_HALVED = "passages-halved"
    SCOPE_DROPPED = "scope-filter-dropped"


class Obstacle(Enum):
    """Why a fault is not tried."""

    ONLY_REPLIES = "only what your search returns can be altered"
    ONLY_DOCUMENTS = "only your search's pages and what it returns can be altered"
    NO_SUCH_LEG = "this search makes no use of it"
    ONE_CHUNK_EACH = "each page is one passage"
    NO_LONG_TEXT = "no page is plain text of several paragraphs"
    NO_FOLDERS = "the pages are not spread over folders"
    MANY_FOLDERS = f"the limit is the {MOST_TOP_FOLDERS} largest folders"
    ONE_HIT = "no question gets more than one passage"
    NO_SCOPES = "no question and no page has a scope"
    NEEDS_A_SCOPE = "the search could not be asked with no scope"


class Fault(NamedTuple):
    kind: FaultKind
    # The folder that is lost, or how many hits are left.
    folder: str = ""
    hits: int = 0


# The results under one way of trying a fault, and the documents that it lost.
Attempt = tuple[Sequence[Result], Collection[str]]


class FaultOutcome(NamedTuple):
    fault: Fault
    # A fault that is tried in several ways is caught only if all are. The rest describes the least noticed of them.
    tries: int
    tries_caught: int
    objections: list[str]
    change: MetricChange | None
    newly_failing: list[str]
    # The lost documents that no passing case expects.
    unguarded: list[str]

    @property
    def caught(self) -> bool:
        return self.tries_caught == self.tries


class Strength(NamedTuple):
    run: Run
    outcomes: list[FaultOutcome]
    not_tried: Mapping[FaultKind, Obstacle]

    @property
    def scored_cases(self) -> int:
        return sum(result.scores is not None for result in self.run.results.values())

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


def outcome_of(fault: Fault, attempts: Sequence[Attempt], current: Run, baseline: Sides) -> FaultOutcome:
    """Lost documents count as deleted. Any other fault leaves the corpus as it is, and so outdates no draft."""
    guarded = {doc for entry in baseline.ours.entries.values() if entry.passed for doc in entry.case.relevant}
    outcomes = []
    for results, lost in attempts:
        run = current._replace(results={result.case.case_id: result for result in results})
        if run.lock and lost:
            documents = {doc: digest for doc, digest in run.documents.items() if doc not in lost}
            sketches = {doc: sketch for doc, sketch in run.sketches.items() if doc not in lost}
            run = run._replace(lock=run.lock._replace(documents=documents, sketches=sketches), documents=documents)
        verdict = judge(resolve(baseline, run), run)
        objections = [objection_text(each, verdict) for each in verdict.objections]
        failing = [name for name in run.results if verdict.changes[name].is_failing]
        unguarded = sorted(set(lost) - guarded)
        outcomes.append(FaultOutcome(fault, 1, bool(objections), objections, verdict.gate_change, failing, unguarded))
    least = min(outcomes, key=lambda each: (each.caught, len(each.newly_failing)))
    return least._replace(tries=len(outcomes), tries_caught=sum(each.caught for each in outcomes))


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
