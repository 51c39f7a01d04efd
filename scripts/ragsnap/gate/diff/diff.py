"""Holds an evaluation against a baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ragsnap.gate.diff import findings
from ragsnap.gate.diff import rules as gate
from ragsnap.gate.diff.changes import Changes, case_changes, every_change, without_false_fixes
from ragsnap.gate.diff.findings import Notice, Objection, TagFell
from ragsnap.gate.diff.guard import BlocksOf, weakenings_since
from ragsnap.gate.diff.merged_baseline import merged_baseline
from ragsnap.gate.diff.renames import renames_since
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.score.evaluation import Evaluation, evaluate, open_tree
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.significance import MetricChange, compare_paired
from ragsnap.gate.score.unlabelled import Changed, changed_cases, comparable
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.corpus.changes import NO_CHANGES, DocumentChanges, document_changes
from ragsnap.suite.recording.staleness import Difference, lock_differences
from ragsnap.suite.suite import Suite

# The parts of a Difference that are no parts of the lock.
MODE, SCOPE, LOCK = "search mode", "scope", "lock"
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


class Diff(NamedTuple):
    evaluation: Evaluation
    # With the documents' present ids.
    baseline: Baseline | None
    changes: Changes
    metrics: Sequence[MetricChange] = ()
    weakenings: Sequence[Weakening] = ()
    # Mode, scope, corpus and settings, where they differ from the baseline's.
    setup: Sequence[Difference] = ()
    documents: DocumentChanges = NO_CHANGES
    fallen_tags: Sequence[TagFell] = ()
    # The unlabelled cases that changed, and how many could be compared.
    changed: Sequence[Changed] = ()
    compared: int = 0
    is_merge: bool = False
    since: Since | None = None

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

    @property
    def drift(self) -> float:
        """How far the gate's metric is below the best baseline's, counted change by change."""
        if self.baseline is None or self.baseline.gate.metric != self.evaluation.gate.metric:
            return 0.0
        return max(0.0, round(self.baseline.drift - (self.gate_change.delta if self.gate_change else 0.0), 6))

    @property
    def objections(self) -> list[Objection]:
        """Why the gate is red."""
        found = list(
            gate.objections(self.evaluation.gate, self.changes, self.fallen_tags, len(self.changed), self.compared)
        )
        if self.weakenings:
            found.append(findings.Weakened(len(self.weakenings)))
        if self.since and self.since.unexplained:
            found.append(findings.Unexplained(len(self.since.unexplained), self.since.ref))
        return found

    @property
    def warnings(self) -> list[Notice]:
        return [] if self.is_stale else [*self.evaluation.warnings, *self._result_warnings(), *self._size_warnings()]

    def _result_warnings(self) -> Iterator[Notice]:
        metric, max_drop = self.evaluation.gate.metric, self.evaluation.gate.max_drop
        delta = self.gate_change.delta if self.gate_change else 0.0
        if self.is_merge:
            yield findings.Merging()
        if delta > max_drop + gate.ROUNDING and not self.objections:
            yield findings.UnsavedGain(metric, delta)
        if -delta <= max_drop + gate.ROUNDING:  # Otherwise the whole fell, which says more than its parts.
            yield from (tag for tag in self.shown.fallen_tags if tag.limit is None)
        if self.baseline and self.baseline.drift and self.drift > max_drop + gate.ROUNDING:
            yield findings.Drift(metric, self.drift, max_drop)

    def _size_warnings(self) -> Iterator[Notice]:
        evaluation, now = self.evaluation, self.evaluation.returned
        before = self.shown.baseline.returned if self.shown.baseline else None
        if before and before.characters and now.characters >= _MUCH_MORE * before.characters:
            yield findings.MoreText(before.characters, now.characters)
        # Imported results were never asked for top-k, so there only a rise is news.
        is_news = evaluation.lock or before is None or now.most_blocks > before.most_blocks
        if now.most_blocks > evaluation.top_k and is_news:
            over = sum(result.blocks > evaluation.top_k for result in (*evaluation.results, *evaluation.unlabelled))
            yield findings.OverTopK(over, now.most_blocks, evaluation.top_k)


def diff_of(suite: Suite, base: str = "", repairing: bool = False, finishing_merge: bool = False) -> Diff:
    """Without a baseline, every case counts as added. `base` is a git ref."""
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    sides = load_sides(suite, repairing, finishing_merge)
    tree = open_tree(suite)
    evaluation = evaluate(suite, tree)
    diagnosis = Diagnosis(suite, evaluation.lock)

    def held_against(sides: Sides | None) -> Diff:
        return compare(evaluation, sides, diagnosis, lambda case_id: tree.load(case_id).blocks)

    if not base:
        return held_against(sides)
    from ragsnap.gate.diff.since_base import seen_from_base

    return seen_from_base(held_against(sides), suite, base, held_against)


def compare(evaluation: Evaluation, sides: Sides | None, diagnosis: Diagnosis, blocks_of: BlocksOf) -> Diff:
    baseline = merged_baseline(sides, evaluation) if sides else None
    scorer, metric = evaluation.scorer, evaluation.gate.metric
    changes = case_changes(baseline.entries if baseline else {}, evaluation.results, scorer, metric, diagnosis.explain)
    if baseline is None:
        return Diff(evaluation, None, changes)
    before, now = (lock.documents if lock else {} for lock in (baseline.lock, evaluation.lock))
    weakenings = weakenings_since(baseline, evaluation, renames_since(baseline.lock, now), blocks_of)
    return Diff(
        evaluation,
        baseline,
        without_false_fixes(changes, {each.case_id for each in weakenings if each.would_fail}),
        metrics=metric_changes(scorer.names, [change.scores for change in every_change(changes) if change.scores]),
        weakenings=weakenings,
        setup=_setup_changes(evaluation, baseline),
        documents=document_changes(before, now) if before and now else NO_CHANGES,
        fallen_tags=gate.fallen_tags(evaluation.gate, changes, scorer),
        changed=changed_cases(evaluation.unlabelled, baseline.unlabelled),
        compared=len(comparable(evaluation.unlabelled, baseline.unlabelled)),
        is_merge=bool(sides and sides.theirs),
    )


def metric_changes(names: tuple[str, ...], pairs: Sequence[tuple[Scores, Scores]]) -> list[MetricChange]:
    if not pairs:
        return []
    before, after = (zip(*side, strict=True) for side in zip(*pairs, strict=True))
    return [compare_paired(*column) for column in zip(names, before, after, strict=True)]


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
