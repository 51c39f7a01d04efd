"""Holds an evaluation against a baseline."""

import math
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ragsnap.gate.diff import findings, noise, rules
from ragsnap.gate.diff.changes import (
    FIXED,
    MOVED,
    NEWLY_FAILING,
    SHUFFLED,
    Change,
    Changes,
    every_change,
    without_false_fixes,
)
from ragsnap.gate.diff.findings import Notice, Objection, TagFell
from ragsnap.gate.diff.pairing import Pairing, Recording
from ragsnap.gate.diff.renames import renames_since
from ragsnap.gate.diff.weakening import Weakening, weakenings_since
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.significance import MetricChange, compare_paired
from ragsnap.gate.score.unlabelled import Changed, changed_cases, comparable
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.golden import EXTRACTED

# So many times the baseline's text for a query gets a warning.
_MUCH_MORE = 1.5


class Since(NamedTuple):
    """The same results, held against the baseline of a merge base."""

    ref: str
    commit: str
    # None where the base has no baseline for this suite.
    diff: "Diff | None"
    # The weakenings since then that no note covers, and that the branch's own baseline no longer shows.
    unexplained: Sequence[Weakening] = ()


class AcceptedLoss(NamedTuple):
    change: Change
    # Empty where nobody gave a reason.
    note: str

    @property
    def case_id(self) -> str:
        return self.change.case_id


class Diff(Pairing):
    """Without a baseline, every case counts as added. Each part is worked out when it is first asked for."""

    def __init__(self, recording: Recording, sides: Sides | None) -> None:
        super().__init__(recording, sides)
        self.is_merge = bool(sides and sides.theirs)
        self.since: Since | None = None
        # The losses that an accept file, or the branch since its base, took out of the verdict.
        self.accepted: list[AcceptedLoss] = []
        self.other_notices: list[Notice] = []
        # As the committed baseline has it, before any accept file.
        self.earlier_drift = self.baseline.drift if self.baseline else 0.0

    @cached_property
    def changes(self) -> Changes:
        changes = self.changes_of(self.evaluation.results)
        if not changes[FIXED]:
            return changes
        return without_false_fixes(changes, {each.case_id for each in self.weakenings if each.would_fail})

    def is_loss(self, change: Change) -> bool:
        """Whether a case has a part in what the gate objects to."""
        kinds = set(map(type, self.result_objections))
        if change.case_id in self.newly_outdated:
            return findings.ManyOutdated in kinds
        return change.is_objection or ((change.delta or 0.0) < 0 and bool(kinds & {findings.MetricFell, TagFell}))

    @cached_property
    def weakenings(self) -> list[Weakening]:
        if self.baseline is None:
            return []
        renames = renames_since(self.baseline.lock, self.context.documents)
        return weakenings_since(
            self.baseline, self.evaluation, renames, self.recording.blocks_of, self.recording.suite.root
        )

    @cached_property
    def metrics(self) -> list[MetricChange]:
        pairs = [change.scores for change in every_change(self.changes) if change.scores]
        return metric_changes(self.evaluation.scorer.names, pairs)

    @property
    def metrics_moved(self) -> bool:
        return any(change.wins or change.losses for change in self.metrics)

    @cached_property
    def tags(self) -> list[rules.TagChange]:
        return rules.tag_changes(self.changes, self.evaluation.scorer.names.index(self.evaluation.gate.metric))

    @property
    def fallen_tags(self) -> list[TagFell]:
        return rules.fallen_tags(self.evaluation.gate, self.tags)

    @cached_property
    def _compared(self) -> list[Result]:
        """The results of the baseline's unlabelled cases. To label one does not take back that it changed."""
        if not (self.baseline and self.baseline.unlabelled):
            return []
        return [new for _, new in comparable(list(self.evaluation.all_results.values()), self.baseline.unlabelled)]

    @property
    def compared(self) -> int:
        return len(self._compared)

    @cached_property
    def changed(self) -> list[Changed]:
        """The unlabelled cases whose top documents changed."""
        return changed_cases(self._compared, self.baseline.unlabelled) if self.baseline else []

    @cached_property
    def outdated(self) -> list[Result]:
        """The drafts whose words an edit removed, the latest first."""
        if not self.evaluation.gate.drafts_follow_edits:
            return []
        outdated = (result for result in self.evaluation.results if result.outdated)
        return sorted(outdated, key=lambda result: result.case.case_id not in self.newly_outdated)

    @property
    def slipped(self) -> list[Change]:
        return [change for change in self.changes[MOVED] if change.slipped]

    @cached_property
    def uncovered(self) -> list[str]:
        """The documents that no case expects."""
        if not self.context.documents:
            return []
        renamed = self.documents.renamed
        covered = {renamed.get(doc, doc) for result in self.evaluation.results for doc in result.case.relevant}
        return [doc for doc in self.context.documents if doc not in covered]

    @property
    def flaky(self) -> list[noise.Flaky]:
        return noise.flaky_cases(self.evaluation)

    @property
    def shown(self) -> "Diff":
        """The changes to list. The verdict is always this diff's own."""
        return self.since.diff if self.since and self.since.diff else self

    @property
    def gate_change(self) -> MetricChange | None:
        return next((change for change in self.metrics if change.name == self.evaluation.gate.metric), None)

    @property
    def is_stale(self) -> bool:
        return bool(self.evaluation.stale) and not self.evaluation.excused

    @cached_property
    def drift(self) -> float:
        """How far the gate's metric is below the best baseline's, counted change by change."""
        if self.baseline is None or self.baseline.gate.metric != self.evaluation.gate.metric:
            return 0.0
        return self.drift_after(None)

    def drift_after(self, case_ids: Container[str] | None) -> float:
        """Once these cases are accepted, or all of them."""
        assert self.baseline
        compared = [change for change in every_change(self.changes) if change.delta is not None]
        chosen = (change for change in compared if change.delta and (case_ids is None or change.case_id in case_ids))
        gain = math.fsum(map(self._booked, chosen)) / (len(compared) or 1)
        return max(0.0, round(self.baseline.drift - gain, 6))

    def _booked(self, change: Change) -> float:
        """What is no loss under the new labels, as where the page that overtook is right too, is no drift."""
        assert change.old and change.new and change.delta is not None
        if change.old.case.grades == change.new.case.grades:
            return change.delta
        evaluation = self.evaluation
        before = evaluation.gate_score(evaluation.scorer.score(change.old.docs, change.new.case.grades))
        after = evaluation.gate_score(change.new.scores)
        if before is None or after is None:
            return change.delta
        return max(change.delta, min(after - before, 0.0))

    @cached_property
    def result_objections(self) -> list[Objection]:
        """In which ways retrieval got worse."""
        gate = self.evaluation.gate
        found = list(rules.objections(gate, self.changes, self.fallen_tags, len(self.changed), self.compared))
        if self.baseline and (outdated := len(self.newly_outdated)):
            live = (entry for entry in self.baseline.entries.values() if not entry.outdated)
            drafts = outdated + sum(entry.case.origin == EXTRACTED for entry in live)
            if rules.too_many_outdated(outdated, drafts):
                found.append(findings.ManyOutdated(outdated, drafts))
        return [*found, self.noisier] if self.noisier else found

    @property
    def objections(self) -> list[Objection]:
        """Why the gate is red."""
        found = list(self.result_objections)
        if self.weakenings:
            found.append(findings.Weakened(len(self.weakenings)))
        if self.since and self.since.unexplained:
            found.append(findings.Unexplained(len(self.since.unexplained), self.since.ref))
        return found

    @cached_property
    def warnings(self) -> list[Notice]:
        if self.is_stale:
            return []
        found = [*self.evaluation.warnings, *self.other_notices, *self._metric_warnings(), *self._size_warnings()]
        return [*found, *self.shown._label_warnings()]

    def _metric_warnings(self) -> Iterator[Notice]:
        metric, max_drop = self.evaluation.gate.metric, self.evaluation.gate.max_drop
        delta = self.gate_change.delta if self.gate_change else 0.0
        if self.is_merge:
            yield findings.Merging()
        if delta > max_drop + rules.ROUNDING and not self.objections:
            yield findings.UnsavedGain(metric, delta)
        if -delta <= max_drop + rules.ROUNDING:  # Otherwise the whole fell, which says more than its parts.
            yield from (tag for tag in self.shown.fallen_tags if tag.limit is None)
        if self.baseline and self.baseline.drift and self.drift > max_drop + rules.ROUNDING:
            yield findings.Drift(metric, self.drift, max_drop, grew=self.drift > self.shown.earlier_drift)

    def _size_warnings(self) -> Iterator[Notice]:
        evaluation, now = self.evaluation, self.evaluation.returned
        before = self.shown.baseline.returned if self.shown.baseline else None
        if before and before.characters and now.characters >= _MUCH_MORE * before.characters:
            yield findings.MoreText(before.characters, now.characters)
        grew = before is None or now.most_blocks > before.most_blocks
        # Imported results were never asked for top-k, so there only a rise is news.
        if now.most_blocks > evaluation.top_k and (grew or evaluation.lock):
            over = sum(result.blocks > evaluation.top_k for result in evaluation.all_results.values())
            yield findings.OverTopK(over, now.most_blocks, evaluation.top_k, grew)

    def _label_warnings(self) -> Iterator[Notice]:
        if self.baseline is None:
            return
        if self.documents.added or self.documents.removed:
            entries = self.baseline.entries.values()
            expected = {doc for entry in entries for doc in (entry.written or entry.case).relevant}
            added = sorted(set(self.documents.added).intersection(self.uncovered))
            # A case may have been moved off the page, and accepted by itself since.
            for acceptance in self.baseline.accepted:
                expected.update(doc for before, _ in acceptance.cases.values() for doc in before.relevant)
            removed = [doc for doc in self.documents.removed if doc not in expected]
            if added or removed:
                yield findings.Uncovered(added, removed)
        if self.slipped:
            yield findings.Slipped([change.case_id for change in self.slipped])
        firsts = {}
        for change in (change for status in (NEWLY_FAILING, FIXED, MOVED, SHUFFLED) for change in self.changes[status]):
            if change.old and change.new and change.new.docs[:1] not in ([], change.old.docs[:1]):
                first = change.new.docs[0]
                if change.new.case.grades.get(first, 1) <= 0:
                    firsts[change.case_id] = first
        if firsts:
            yield findings.IrrelevantFirst(firsts)


def metric_changes(names: tuple[str, ...], pairs: Sequence[tuple[Scores, Scores]]) -> list[MetricChange]:
    if not pairs:
        return []
    before, after = (zip(*side, strict=True) for side in zip(*pairs, strict=True))
    return [compare_paired(*column) for column in zip(names, before, after, strict=True)]
