"""The reference: what each case must still meet, once merges and renames are worked out."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.renames import NO_RENAMES, Renames, renames_since
from ragsnap.gate.run import Run
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.corpus.changes import NO_CHANGES, DocumentChanges, document_changes
from ragsnap.suite.recording.lock import INDEX
from ragsnap.suite.recording.staleness import DOCUMENTS, Difference, lock_differences

BASELINE, MERGE_BASE, NONE = "baseline", "merge-base", "none"
# The parts of a Difference that are no parts of the lock.
MODE, SCOPE, LOCK = "search mode", "scope", "lock"


class Base(NamedTuple):
    """The merge base that a branch is seen from."""

    ref: str
    commit: str
    has_baseline: bool = True
    # Why its baseline stands in for what it retrieves, where it may not be the same.
    doubt: str = ""
    # The ids of the cases that it had lost itself, and whether it had to answer for anything at all.
    lost: Sequence[str] = ()
    is_red: bool = False


class Reference(NamedTuple):
    # With the documents' present ids.
    baseline: Baseline
    kind: str = BASELINE
    renames: Renames = NO_RENAMES
    # What became of the documents since, and where mode, scope and settings differ.
    documents: DocumentChanges = NO_CHANGES
    setup: Sequence[Difference] = ()
    is_merge: bool = False
    base: Base | None = None
    # Of the files that it watched, those that no longer exist.
    deleted_files: Container[str] = ()
    # Other files that changed since, and that a team's own pipeline may read, each with what changed in it.
    changed_files: Mapping[str, str] = {}

    @property
    def other_changes(self) -> list[Difference]:
        """Those that are not the documents'. A team's index gets a new version with each edit."""
        return [each for each in self.setup if each.name != DOCUMENTS and each.part != INDEX]

    @property
    def only_documents_changed(self) -> bool:
        return any(self.documents) and not (self.other_changes or self.changed_files)


def resolve(sides: Sides | None, run: Run) -> Reference:
    """With no baseline, every case counts as new."""
    if sides is None:
        return Reference(Baseline(run.mode, run.scope, {}, run.gate, run.lock), NONE)
    now = run.lock.documents if run.lock else {}
    baseline, theirs, ancestor = (side and renames_since(side.lock, now).of_baseline(side) for side in sides)
    assert baseline
    if theirs:
        from ragsnap.gate.merging import merged

        baseline = merged(ancestor, baseline, theirs, run)
    before = baseline.lock.documents if baseline.lock else {}
    documents = document_changes(before, now) if before and now else NO_CHANGES
    renames = renames_since(baseline.lock, now)
    return Reference(baseline, BASELINE, renames, documents, _setup_changes(baseline, run), bool(theirs))


def _setup_changes(baseline: Baseline, run: Run) -> list[Difference]:
    found = []
    if run.mode != baseline.mode:
        found.append(Difference(MODE, "", baseline.mode, run.mode))
    if run.scope != baseline.scope:
        found.append(Difference(SCOPE, "", baseline.scope, run.scope))
    if baseline.lock and run.lock:
        found += lock_differences(baseline.lock, run.lock)
    elif run.lock:
        found.append(Difference(LOCK, "", None, True))
    return found
