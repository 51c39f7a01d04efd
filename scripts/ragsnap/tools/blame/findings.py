"""The changes since the baseline, and what undoing them showed."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from ragsnap.base.git import Commit
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.staleness import Difference

SETTING, ADDED, REMOVED, EDITED, RENAMED = "setting", "added", "removed", "edited", "renamed"
# The way down to a value in a table.
Entry = tuple[str, ...]
# A setting or entry -> its old and its present value, for those that hold no secret.
Values = Mapping[str, tuple[Any, Any]]


class Question(NamedTuple):
    # The git ref, and the id of the one case to explain.
    base: str | None
    only: str | None
    most_trials: int


class Change(NamedTuple):
    """One thing that can be undone."""

    kind: str
    # Settings that only work together, a document's id, or the old and the new name of a document or folder.
    names: tuple[str, ...]
    # Of a setting that is a table, where only these entries are meant.
    entries: tuple[Entry, ...] = ()
    # Of a renaming: the old and the new id of each document.
    pairs: tuple[tuple[str, str], ...] = ()

    @property
    def old_ids(self) -> Sequence[str]:
        return self.names if self.kind in (EDITED, REMOVED) else [old for old, _ in self.pairs]

    @property
    def new_ids(self) -> Sequence[str]:
        return self.names if self.kind in (EDITED, ADDED) else [new for _, new in self.pairs]

    @property
    def documents(self) -> int:
        return max(len(self.old_ids), len(self.new_ids))

    @property
    def spelled(self) -> list[str]:
        """The settings or entries, as the command line names them."""
        return [".".join((self.names[0], *entry)) for entry in self.entries] or list(self.names)


Undone = frozenset[Change]


class Reading(NamedTuple):
    """How one case fares. Renamed documents have their new ids here."""

    docs: Sequence[str]
    # For an unlabelled case: whether its top documents are the baseline's.
    passed: bool
    # In the gate's metric, under the baseline's labels.
    score: float | None


class Need(Enum):
    # Each of the causes restores the case by itself; or only all together do.
    ANY = "any"
    ALL = "all"
    # The causes restore it together, and there were no trials left to narrow them down.
    AT_MOST = "atMost"
    UNEXPLAINED = "unexplained"


class Loss(NamedTuple):
    case: Case
    # In the baseline, or for a case that it does not have, with everything undone.
    before: Reading
    now: Reading
    relabelled: bool = False
    causes: Sequence[Change] = ()
    need: Need = Need.UNEXPLAINED
    # The causes answer only for how far it is below what undoing everything gives, which is less than it had.
    is_partial: bool = False

    @property
    def newly_failing(self) -> bool:
        return self.before.passed and not self.now.passed and not self.case.unlabelled

    @property
    def delta(self) -> float:
        return 0.0 if self.now.score is None or self.before.score is None else self.now.score - self.before.score


class Effect(NamedTuple):
    """What one change, or all the documents' together, does while the others stay."""

    changes: Undone
    # The gate's metric as it is now, less what it is with this undone.
    delta: float | None
    broken: int
    fixed: int
    # The unlabelled cases to which it gives other top documents.
    changed: int
    # For each lost case, by id: how it fares with this undone, and whether that restores it.
    readings: Mapping[str, Reading]
    restored: frozenset[str]


class Limits(NamedTuple):
    """What cannot be put back as it was."""

    # Changed documents whose old text git does not have.
    documents: Sequence[str] = ()
    # Addresses to which the present secret would have to be sent.
    addresses: Sequence[str] = ()
    # What the baseline's lock has otherwise than even the old settings give, such as watched code.
    differences: Sequence[Difference] = ()
    # The source is not seeded by ragsnap, so its data and code stay as they are.
    foreign_source: bool = False
    # Nothing showed which documents the baseline had, so those of its commit are taken on trust.
    unproven_documents: bool = False
    shallow: bool = False


class Blame(NamedTuple):
    question: Question
    metric: str
    # None for a baseline that is not committed.
    commit: Commit | None
    changes: Sequence[Change]
    values: Values
    limits: Limits
    # How many cases ask what they asked in the baseline, and which of them rank otherwise with everything undone.
    compared: int
    unreproduced: Sequence[str]
    # Both have the worst first.
    losses: Sequence[Loss]
    effects: Sequence[Effect]
    # Why a trial could not run.
    failures: Mapping[Undone, str]
    trials: int
    now: Mapping[str, Reading]

    @property
    def reproduced(self) -> bool:
        return bool(self.compared) and not self.unreproduced
