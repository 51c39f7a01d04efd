"""Puts a recording beside a baseline, through merges, renames and the edits that drafts follow."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ragsnap.gate.diff import noise
from ragsnap.gate.diff.changes import BlocksOf, Changes, Context, case_changes
from ragsnap.gate.diff.merged_baseline import merged_baseline
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.score.evaluation import Evaluation, Result, evaluate, open_tree
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.corpus.changes import NO_CHANGES, DocumentChanges, document_changes
from ragsnap.suite.recording.lock import INDEX
from ragsnap.suite.recording.staleness import DOCUMENTS, Difference, lock_differences
from ragsnap.suite.suite import Suite

# The parts of a Difference that are no parts of the lock.
MODE, SCOPE, LOCK = "search mode", "scope", "lock"


class Recording(NamedTuple):
    """The results to judge, with all that the gate may need to look up about them."""

    suite: Suite
    evaluation: Evaluation
    blocks_of: BlocksOf
    diagnosis: Diagnosis


def recording_of(suite: Suite, evaluation: Evaluation, blocks_of: BlocksOf) -> Recording:
    return Recording(suite, evaluation, blocks_of, Diagnosis(suite, evaluation.lock))


class Pairing:
    """Each result with its row of the baseline. This much is all that eval needs of a diff."""

    def __init__(self, recording: Recording, sides: Sides | None) -> None:
        self.recording, self.sides = recording, sides
        # The baseline as it was reviewed, with the documents' present ids.
        self.reviewed = merged_baseline(sides, recording.evaluation) if sides else None
        # The two sides, with each draft as it followed the edits between them.
        self.baseline, self.evaluation = self.reviewed, recording.evaluation
        self.newly_outdated: list[str] = []
        if self.baseline and (self.baseline.gate.drafts_follow_edits or self.evaluation.gate.drafts_follow_edits):
            from ragsnap.gate.diff.drafts import follow_edits

            followed = follow_edits(self.baseline, self.evaluation, recording.suite, self.context)
            self.baseline, self.evaluation, self.newly_outdated = followed

    @cached_property
    def context(self) -> Context:
        lock = self.evaluation.lock
        rewritten = {*self.documents.edited, *self.documents.removed}
        lets_slip = self.evaluation.gate.drafts_follow_edits and any(self.documents) and only_documents(self.setup)
        return Context(self.recording.blocks_of, lock.documents if lock else {}, rewritten, lets_slip)

    def changes_of(self, results: Sequence[Result]) -> Changes:
        """Of any results, such as a trial's. The baseline's other cases count as removed."""
        entries, scorer = self.baseline.entries if self.baseline else {}, self.evaluation.scorer
        explain = self.recording.diagnosis.explain
        return case_changes(entries, results, scorer, self.evaluation.gate.metric, explain, self.context)

    @cached_property
    def setup(self) -> list[Difference]:
        """Mode, scope, corpus and settings, where they differ from the baseline's."""
        return _setup_changes(self.evaluation, self.baseline) if self.baseline else []

    @cached_property
    def documents(self) -> DocumentChanges:
        before, now = self.baseline and self.baseline.lock, self.evaluation.lock
        if before and now and before.documents and now.documents:
            return document_changes(before.documents, now.documents)
        return NO_CHANGES

    @cached_property
    def noisier(self) -> noise.Noisier | None:
        return noise.noisier(self.baseline, self.evaluation)


def only_documents(setup: Sequence[Difference]) -> bool:
    return all(difference.name == DOCUMENTS or difference.part == INDEX for difference in setup)


def _setup_changes(evaluation: Evaluation, baseline: Baseline) -> list[Difference]:
    found = []
    if evaluation.mode != baseline.mode:
        found.append(Difference(MODE, "", baseline.mode, evaluation.mode))
    if evaluation.scope != baseline.scope:
        found.append(Difference(SCOPE, "", baseline.scope, evaluation.scope))
    if baseline.lock and evaluation.lock:
        found += lock_differences(baseline.lock, evaluation.lock)
    elif evaluation.lock:
        found.append(Difference(LOCK, "", None, True))
    return found


def read_recording(suite: Suite, all_traces: bool = True) -> Recording:
    tree = open_tree(suite)
    return recording_of(
        suite,
        evaluate(suite, tree, all_traces or suite.settings.gate.drafts_follow_edits),
        lambda case_id: tree.load(case_id).blocks,
    )
