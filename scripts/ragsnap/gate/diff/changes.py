"""What became of each labelled case since a baseline."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.metrics import Scorer, Scores
from ragsnap.suite.baseline.reviewed import BaselineCase

NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED = "newlyFailing", "fixed", "moved", "added", "removed"
LISTED = (NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED)
# In a shuffled ranking, only documents that are not relevant moved.
SHUFFLED, UNCHANGED = "shuffled", "same"


class Change(NamedTuple):
    case_id: str
    status: str
    old: BaselineCase | None
    new: Result | None
    # Before and after, both under the baseline's labels, so that editing labels never looks like better retrieval.
    scores: tuple[Scores, Scores] | None = None
    # Their difference in the gate's metric.
    delta: float | None = None
    cause: Cause | None = None
    # Seen from a base: whether the branch's own baseline already has this result.
    accepted: bool = False

    @property
    def known_failure(self) -> bool:
        return bool(self.new and self.new.failure and self.old and not self.old.passed)


# By status, each list with the greatest loss first.
Changes = dict[str, list[Change]]
# Takes a failing result, and what the baseline has of it.
Explainer = Callable[[Result, BaselineCase | None], Cause | None]


def case_changes(
    entries: Mapping[str, BaselineCase], results: Sequence[Result], scorer: Scorer, metric: str, explain: Explainer
) -> Changes:
    changes: Changes = {status: [] for status in (*LISTED, SHUFFLED, UNCHANGED)}
    at = scorer.names.index(metric)
    for new in results:
        old = entries.get(new.case.case_id)
        scores = _score_pair(old, new, scorer) if old else None
        delta = scores[1][at] - scores[0][at] if scores else None
        status = _status(old, new)
        cause = explain(new, old) if new.failure else None
        changes[status].append(Change(new.case.case_id, status, old, new, scores, delta, cause))
    current = {result.case.case_id for result in results}
    changes[REMOVED] = [
        Change(case_id, REMOVED, old, None) for case_id, old in entries.items() if case_id not in current
    ]
    for group in changes.values():
        group.sort(key=lambda change: (change.delta or 0.0, change.cause is None))
    return changes


def without_false_fixes(changes: Changes, eased: Container[str | None]) -> Changes:
    """The `eased` cases still fail under the baseline's expectations, so nothing was fixed for them."""
    kept = {status: list(group) for status, group in changes.items()}
    kept[FIXED] = []
    for change in changes[FIXED]:
        status = _movement(change.old, change.new) if change.case_id in eased and change.old and change.new else FIXED
        kept[status].append(change._replace(status=status))
    return kept


def every_change(changes: Changes) -> Iterator[Change]:
    return (change for group in changes.values() for change in group)


def _score_pair(old: BaselineCase, new: Result, scorer: Scorer) -> tuple[Scores, Scores] | None:
    if not old.case.asks_the_same_as(new.case):
        return None
    labels = old.case.grades
    after = new.scores if labels == new.case.grades else scorer.score(new.docs, labels)
    before = after if old.docs == new.docs else scorer.score(old.docs, labels)
    return (before, after) if before and after else None


def _status(old: BaselineCase | None, new: Result) -> str:
    if old is None:
        return ADDED
    if old.passed != new.passed:
        return FIXED if new.passed else NEWLY_FAILING
    return _movement(old, new)


def _movement(old: BaselineCase, new: Result) -> str:
    if old.docs == new.docs:
        return UNCHANGED
    relevant = {*old.case.relevant, *new.case.relevant}
    before, after = ([(rank, doc) for rank, doc in enumerate(docs) if doc in relevant] for docs in (old.docs, new.docs))
    return SHUFFLED if before == after else MOVED
