"""The verdict, and the values that it is made of."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.noise import Flaky
from ragsnap.gate.reference import Reference
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.significance import MetricChange
from ragsnap.gate.score.summary import Summary
from ragsnap.gate.weakening import Weakening
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.decisions import OF_ANSWERS, OF_RANKINGS, Decision, Term
from ragsnap.suite.cases.golden import Case

NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED = "newlyFailing", "fixed", "moved", "added", "removed"
LISTED = (NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED)
# In a shuffled ranking, only documents that are not relevant moved.
SHUFFLED, UNCHANGED = "shuffled", "same"
_NOTHING: Mapping[str, Any] = {}


class Deed(Enum):
    """What a branch did to a case, as far as that is known."""

    DELETES_PAGE = auto()
    CUTS_PAGE = auto()
    MOVES_ANSWER = auto()
    ADDS_PAGE = auto()
    EDITS_PAGE = auto()
    # Documents changed, and none of them is the case's own or went ahead of it.
    EDITS_OTHER_PAGES = auto()
    # Settings or code changed, and perhaps documents too.
    CHANGES_SETUP = auto()
    ADDS_CASE = auto()
    REMOVES_CASE = auto()
    EASES_CASE = auto()
    UNKNOWN = auto()


class Event(NamedTuple):
    deed: Deed
    pages: tuple[str, ...] = ()


class Change(NamedTuple):
    """What became of one case."""

    case_id: str
    status: str
    old: BaselineCase | None
    new: Result | None
    # Before and after, both under the reference's labels, so that editing labels never looks like better retrieval.
    scores: tuple[Scores, Scores] | None = None
    # Their difference in the gate's metric.
    delta: float = 0.0
    # Every way in which it is worse, and those that no decision covers.
    losses: Sequence[Term] = ()
    undecided: Sequence[Term] = ()
    decisions: Sequence[Decision] = ()
    weakening: Weakening | None = None
    # An expected page -> the page that has its answer now.
    moves: Mapping[str, str] = _NOTHING
    # Where its answer may have gone, and what it would still have lost there.
    likely: str = ""
    losses_if_moved: Sequence[Term] = ()
    # A kind of fault in its passages -> the documents that show it, and those that newly do.
    faults: Mapping[str, Sequence[str]] = _NOTHING
    new_faults: Mapping[str, Sequence[str]] = _NOTHING
    # A draft that an edit of the documents pushed further below its window.
    slipped: bool = False
    # For a case that had no labels: how much of its top documents is the same, where they changed.
    overlap: float | None = None
    cause: Cause | None = None
    event: Event | None = None

    @property
    def case(self) -> Case:
        latest = self.new or self.old
        assert latest
        return latest.case

    @property
    def fails_anew(self) -> bool:
        return self.status == NEWLY_FAILING or (self.status == ADDED and bool(self.new and self.new.failure))

    @property
    def is_failing(self) -> bool:
        """It fails in a way that nobody has accepted."""
        return self.fails_anew and self.is_undecided(OF_ANSWERS)

    @property
    def is_known_failure(self) -> bool:
        return bool(self.new and self.new.failure) and not self.is_failing

    @property
    def is_newly_outdated(self) -> bool:
        return bool(self.old and not self.old.outdated and (self.new.outdated if self.new else not self.weakening))

    @property
    def undecided_delta(self) -> float:
        return self.delta if self.delta >= 0 or self.is_undecided(OF_RANKINGS) else 0.0

    @property
    def reason(self) -> str:
        """Why its losses were accepted, or its label was moved."""
        given = [each for each in self.decisions if each.moved_to or any(map(each.covers, self.losses))]
        if self.weakening:  # It may have come about in several steps, each with a note.
            given = [each for each in self.decisions if each in given or each.covers_an_easing]
        elif self.moves:
            given = list(self.decisions)
        return "; ".join(dict.fromkeys(each.reason for each in given if each.reason))

    def is_undecided(self, kinds: Iterable[str]) -> bool:
        return any(term.kind in kinds for term in self.undecided) if self.undecided else False


class Kind(Enum):
    """What the gate objects to, or warns of. render/findings.py puts each into words."""

    NEWLY_FAILING = auto()
    ADDED_FAILING = auto()
    MEAN_FELL = auto()
    PEOPLES_MEAN_FELL = auto()
    TAG_FELL = auto()
    DRIFT = auto()
    EMPTIED = auto()
    SHRUNK = auto()
    REPEATED = auto()
    DELETED = auto()
    OUT_OF_SCOPE = auto()
    NOTHING_FOUND = auto()
    MANY_OUTDATED = auto()
    MANY_CHANGED = auto()
    NOISIER = auto()
    REMOVED = auto()
    EASED = auto()
    GATE_EASED = auto()
    BLOCKED = auto()
    BLOCKED_EARLIER = auto()
    STALE = auto()
    MERGING = auto()
    NO_SKETCHES = auto()
    FLAKY = auto()
    UNSAVED_GAIN = auto()
    MORE_TEXT = auto()
    OVER_TOP_K = auto()
    UNCOVERED_ADDED = auto()
    UNCOVERED_REMOVED = auto()
    SLIPPED = auto()
    IRRELEVANT_FIRST = auto()
    NOT_ACCEPT_FILES = auto()


class Finding(NamedTuple):
    kind: Kind
    # The cases that have a part in it, and the kinds of their losses that a decision must cover.
    cases: Sequence[str] = ()
    terms: Sequence[str] = ()
    # The pages, files, tag or metric that it is about.
    names: Sequence[str] = ()
    before: float = 0.0
    after: float = 0.0
    # None where it has none.
    limit: float | None = None


class TagChange(NamedTuple):
    """The gate's metric over the cases of one tag that both sides have."""

    tag: str
    before: float
    after: float
    cases: Sequence[str]


class RemovedText(NamedTuple):
    doc: str
    heading: str
    # The cases that it answered.
    cases: Sequence[str]


class Verdict(NamedTuple):
    reference: Reference
    run: Run
    decisions: Sequence[Decision]
    # Every case of either side, the worst first.
    changes: Mapping[str, Change]
    # What became of the gate's own settings and of the noise. Its id is SUITE, and it has no case.
    suite: Change
    objections: Sequence[Finding]
    warnings: Sequence[Finding]
    # For each case that has a part in an objection, the worst first: what to accept. That covers every objection.
    due: Mapping[str, Sequence[Term]]
    # The changes that would have a part in one, but for a decision.
    accepted: Sequence[Change]
    # Of the results as they are held now, with each label where its answer went.
    summary: Summary
    metrics: Sequence[MetricChange]
    tags: Sequence[TagChange]
    removed_text: Sequence[RemovedText]
    # The words that each page which was edited or removed still has, here or on other pages.
    page_words: Mapping[str, int]
    # The documents that no case expects.
    uncovered: Sequence[str]
    flaky: Sequence[Flaky]
    # What it would be with these results as the baseline.
    drift: float

    @property
    def results(self) -> list[Result]:
        """As they are held now, in the golden set's order."""
        return [new for case_id in self.run.results if (new := self.changes[case_id].new)]

    @property
    def gate_change(self) -> MetricChange | None:
        return next((change for change in self.metrics if change.name == self.run.gate.metric), None)

    def change_of(self, case_id: str) -> Change:
        """The id may be SUITE."""
        return self.changes.get(case_id, self.suite)

    def with_status(self, status: str) -> list[Change]:
        """Of the labelled cases."""
        return [each for each in self.changes.values() if each.status == status and not each.case.unlabelled]
