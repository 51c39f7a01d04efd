"""What became of each labelled case since a baseline."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.checks import check
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.metrics import Scorer, Scores
from ragsnap.suite.baseline.reviewed import BaselineCase, Lacks
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import Digests
from ragsnap.suite.recording.blocks import Blocks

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
    def is_objection(self) -> bool:
        return self.cause is not None and self.status in (NEWLY_FAILING, ADDED)

    @property
    def known_failure(self) -> bool:
        """It fails, and the gate lets that pass."""
        return bool(self.new and self.new.failure) and self.status not in (NEWLY_FAILING, ADDED)

    @property
    def slipped(self) -> bool:
        """A draft that passed, and that an edit of the documents pushed below its window."""
        return self.known_failure and bool(self.old and self.old.passed)


# By status, each list with the greatest loss first.
Changes = dict[str, list[Change]]
# Takes a failing result, and what the baseline has of it.
Explainer = Callable[[Result, BaselineCase | None], Cause | None]


# Takes a case's id, and gives what its fixture holds.
BlocksOf = Callable[[str], Blocks]
# How near a relevant document came to meeting its case.
_NOT_IN_CORPUS, _IN_CORPUS, _IN_WINDOW = range(3)


class Context(NamedTuple):
    """What the gate knows of a change, beyond the two rankings of a case."""

    blocks_of: BlocksOf
    # The corpus as it is now. It is empty where the lock does not know it.
    documents: Digests
    # The documents that were edited or removed since the baseline.
    rewritten: Container[str] = ()
    # Drafts follow edits, and nothing but documents changed.
    lets_drafts_slip: bool = False

    def is_loss(self, old: BaselineCase, new: Result) -> bool:
        """Whether a result misses something that the baseline's met."""
        if not new.failure or not (old.passed or old.lacks):
            return False
        if new.failure.emptied:
            return old.passed or not old.accepted_alone
        may_slip = self.lets_drafts_slip and bool(old.case.origin and new.case.origin)
        if old.passed and not old.outdated:
            return not (may_slip and self._meets(_with_any_rank(new.case, new), new))
        lacks = old.lacks or Lacks((), ())
        if not old.case.expect_found or not old.case.asks_the_same_as(new.case):
            return False
        guarded = _with_any_rank(old.case, new) if may_slip else old.case
        before = _standings(old.case, old.docs, lacks.docs)
        after = _standings(guarded, new.docs, self.absent_docs(old.case))
        if any(now < was for was, now in zip(before, after, strict=True)):
            return True
        met = tuple(keyword for keyword in old.case.keywords if keyword not in lacks.keywords)
        failure = check(guarded._replace(keywords=met), self.blocks_of(new.case.case_id), new.docs) if met else None
        return bool(failure and failure.missing_keywords)

    def absent_docs(self, case: Case) -> list[str]:
        return [doc for doc in case.relevant if doc not in self.documents] if self.documents else []

    def _meets(self, case: Case, result: Result) -> bool:
        return check(case, self.blocks_of(case.case_id), result.docs) is None


def _with_any_rank(case: Case, result: Result) -> Case:
    return case._replace(window=len(result.docs))


def _standings(case: Case, ranking: Sequence[str], absent: Container[str]) -> list[int]:
    """One for each relevant document, or the best of them where any will do."""
    standings = []
    for doc in case.relevant:
        if doc in ranking[: case.window]:
            standings.append(_IN_WINDOW)
        else:
            standings.append(_NOT_IN_CORPUS if doc in absent and doc not in ranking else _IN_CORPUS)
    return [max(standings)] if standings and case.match == "any" else standings


def case_changes(
    entries: Mapping[str, BaselineCase],
    results: Sequence[Result],
    scorer: Scorer,
    metric: str,
    explain: Explainer,
    context: Context,
) -> Changes:
    changes: Changes = {status: [] for status in (*LISTED, SHUFFLED, UNCHANGED)}
    at = scorer.names.index(metric)
    for new in results:
        old = entries.get(new.case.case_id)
        scores = _score_pair(old, new, scorer, context.rewritten) if old else None
        delta = scores[1][at] - scores[0][at] if scores else None
        status = _status(old, new, context)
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


def _score_pair(
    old: BaselineCase, new: Result, scorer: Scorer, rewritten: Container[str]
) -> tuple[Scores, Scores] | None:
    if new.outdated or not old.case.asks_the_same_as(new.case):
        return None
    labels = old.case.grades
    after = new.scores if labels == new.case.grades else scorer.score(new.docs, labels)
    before = after if old.docs == new.docs else scorer.score(old.docs, labels)
    if not before or not after:
        return None
    if labels != new.case.grades and (through := scorer.score(new.docs, _moved_labels(old.case, new, rewritten))):
        # Moving a label can take a false loss away, and can make no gain.
        columns = zip(before, after, through, strict=True)
        after = tuple(max(plain, min(moved, was)) for was, plain, moved in columns)
    return before, after


def _moved_labels(old: Case, new: Result, rewritten: Container[str]) -> dict[str, int]:
    """The old labels, with each page that was split or merged in the place of its best-ranked successor."""
    labels = dict(old.grades)
    moved = [doc for doc in old.relevant if doc in rewritten and doc not in new.case.grades]
    successors = [doc for doc in new.docs if doc in new.case.relevant and doc not in labels]
    if successors:
        grades = sorted((labels.pop(doc) for doc in moved), reverse=True)
        labels.update(zip(successors, grades, strict=False))
    return labels


def _status(old: BaselineCase | None, new: Result, context: Context) -> str:
    if old is None:
        return ADDED
    if new.failure and context.is_loss(old, new):
        return NEWLY_FAILING
    if not (new.failure or old.passed or new.outdated):
        return FIXED
    return _movement(old, new)


def _movement(old: BaselineCase, new: Result) -> str:
    if old.docs == new.docs:
        return UNCHANGED
    relevant = {*old.case.relevant, *new.case.relevant}
    before, after = ([(rank, doc) for rank, doc in enumerate(docs) if doc in relevant] for docs in (old.docs, new.docs))
    return SHUFFLED if before == after else MOVED
