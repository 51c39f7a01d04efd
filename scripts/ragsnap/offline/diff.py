"""Holds an evaluation against the baseline."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsnap.core.errors import bullets
from ragsnap.core.lock import differences
from ragsnap.core.suite import Suite
from ragsnap.core.text import counted, printable, quoted
from ragsnap.offline.baseline import Baseline, Entry, load_baseline
from ragsnap.offline.checks import check
from ragsnap.offline.diagnosis import Cause, main_cause
from ragsnap.offline.evaluation import Evaluation, Result, evaluate
from ragsnap.offline.metrics import Scores
from ragsnap.offline.significance import MetricChange, compare_paired
from ragsnap.offline.weakening import Edit, Weakening, case_edits, gate_edits, gate_of

NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED, UNCHANGED = "newlyFailing", "fixed", "moved", "added", "removed", "same"
LISTED = (NEWLY_FAILING, FIXED, MOVED, ADDED, REMOVED)
_ROUNDING = 1e-9


class Change(NamedTuple):
    case_id: str
    status: str
    old: Entry | None
    new: Result | None
    # In the gate metric, with both rankings scored under the baseline's labels.
    delta: float | None
    cause: Cause | None

    @property
    def known_failure(self) -> bool:
        return bool(self.cause and self.old and not self.old.passed)


class Diff(NamedTuple):
    evaluation: Evaluation
    baseline: Baseline | None
    # By status, each list with the greatest loss first.
    changes: dict[str, list[Change]]
    metrics: list[MetricChange]
    weakenings: list[Weakening]
    # Mode, scope, corpus and settings, where they differ from the baseline's.
    setup: list[str]

    @property
    def gate_change(self) -> MetricChange | None:
        return next((change for change in self.metrics if change.name == self.evaluation.gate_metric), None)

    @property
    def max_drop(self) -> float:
        return float(self.evaluation.suite.settings["gate.max-drop"])

    @property
    def is_stale(self) -> bool:
        return bool(self.evaluation.stale) and not self.evaluation.blocked

    @property
    def objections(self) -> list[str]:
        """Why the gate is red. Statistics have no say here."""
        found = []
        if self.changes[NEWLY_FAILING]:
            found.append(f"{counted(len(self.changes[NEWLY_FAILING]), 'case')} newly failing")
        if failing := sum(change.cause is not None for change in self.changes[ADDED]):
            found.append(f"{counted(failing, 'added case')} failing")
        if (gate := self.gate_change) and -gate.delta > self.max_drop + _ROUNDING:
            found.append(f"{gate.name} fell by {-gate.delta:.4f} (max-drop is {self.max_drop:g})")
        if self.weakenings:
            found.append(counted(len(self.weakenings), "weakening"))
        return found

    @property
    def warnings(self) -> list[str]:
        found = [] if self.is_stale else self.evaluation.warnings
        if (gate := self.gate_change) and gate.delta > self.max_drop + _ROUNDING:
            found.append(
                f"{gate.name} is {gate.delta:.4f} above the baseline. Run `make baseline-update` to keep the gain: "
                "until then it would hide a loss of that size."
            )
        return found


def stale_notice(evaluation: Evaluation) -> str:
    return (
        "The fixtures are stale: the suite no longer matches fixtures/snapshot.lock.\n"
        f"{bullets(evaluation.stale)}\nRun `make snapshot` to record them again."
    )


def diff_of(suite: Suite, repairing: bool = False) -> Diff:
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    baseline = load_baseline(suite, repairing)
    return _compare(evaluate(suite), baseline)


def _compare(evaluation: Evaluation, baseline: Baseline | None) -> Diff:
    """Without a baseline, every case counts as added."""
    entries = baseline.entries if baseline else {}
    scorer, gate = evaluation.scorer, evaluation.scorer.names.index(evaluation.gate_metric)
    changes: dict[str, list[Change]] = {status: [] for status in (*LISTED, UNCHANGED)}
    pairs: list[tuple[Scores, Scores]] = []
    weakenings = []
    for new in evaluation.results:
        case_id, delta = new.case.case_id, None
        old = entries.get(case_id)
        if old and (old.case.query, old.case.scope) == (new.case.query, new.case.scope):
            labels = old.case.grades
            after = new.scores if labels == new.case.grades else scorer.score(new.docs, labels)
            before = after if old.docs == new.docs else scorer.score(old.docs, labels)
            if before and after:
                pairs.append((before, after))
                delta = after[gate] - before[gate]
        if old and (edits := list(case_edits(old.case, new.case))):
            weakenings.append(_tried_under_old(evaluation, old, new, edits))
        status = _status(old, new)
        cause = main_cause(new, old.docs if old else None) if new.failure else None
        changes[status].append(Change(case_id, status, old, new, delta, cause))
    current = {result.case.case_id for result in evaluation.results}
    changes[REMOVED] = [
        Change(key, REMOVED, old, None, None, None) for key, old in entries.items() if key not in current
    ]
    for group in changes.values():
        group.sort(key=lambda change: (change.delta or 0.0, change.cause is None))
    weakenings += _removals(evaluation, changes)
    weakenings.sort(key=lambda weakening: not weakening.would_fail)
    if baseline is None:
        return Diff(evaluation, None, changes, [], [], [])
    # Only a lock on both sides can show that other paths go with another back end.
    old_lock, new_lock = baseline.lock, evaluation.lock
    same_backend = not (old_lock and new_lock) or old_lock["inputs"].get("backend") == new_lock["inputs"].get("backend")
    if edits := list(gate_edits(baseline.gate, gate_of(evaluation.suite.settings), same_backend)):
        weakenings.insert(0, Weakening(None, edits))
    metrics = metric_changes(scorer.names, pairs)
    return Diff(evaluation, baseline, changes, metrics, weakenings, list(_setup_changes(evaluation, baseline)))


def metric_changes(names: tuple[str, ...], pairs: list[tuple[Scores, Scores]]) -> list[MetricChange]:
    if not pairs:
        return []
    before, after = (zip(*side, strict=True) for side in zip(*pairs, strict=True))
    return [compare_paired(*column) for column in zip(names, before, after, strict=True)]


def _status(old: Entry | None, new: Result) -> str:
    if old is None:
        return ADDED
    if old.passed != new.passed:
        return FIXED if new.passed else NEWLY_FAILING
    return UNCHANGED if old.docs == new.docs else MOVED


def _tried_under_old(evaluation: Evaluation, old: Entry, new: Result, edits: list[Edit]) -> Weakening:
    failure = check(old.case, evaluation.tree.load(new.case.case_id).blocks, new.docs)
    outcome = f"would {'fail' if failure else 'pass'} under the old expectations"
    if (old.case.query, old.case.scope) != (new.case.query, new.case.scope):
        outcome += ", on the results of the new query or scope"
    return Weakening(old.case.case_id, edits, bool(failure), outcome + (f": {failure.reason}" if failure else ""))


def _removals(evaluation: Evaluation, changes: dict[str, list[Change]]) -> Iterator[Weakening]:
    arrivals = {(added.new.case.query, added.new.case.scope): added.new for added in changes[ADDED] if added.new}
    for old in (removed.old for removed in changes[REMOVED] if removed.old):
        if twin := arrivals.get((old.case.query, old.case.scope)):
            renamed = Edit("case renamed", printable(old.case.case_id), printable(twin.case.case_id))
            yield _tried_under_old(evaluation, old, twin, [renamed, *case_edits(old.case, twin.case)])
        else:
            outcome = f"it {'passed' if old.passed else 'failed'} in the baseline, and no fixture says if it would now"
            yield Weakening(old.case.case_id, [Edit("case removed", quoted(old.case.query), "none")], None, outcome)


def _setup_changes(evaluation: Evaluation, baseline: Baseline) -> Iterator[str]:
    tree, old, new = evaluation.tree, baseline.lock, evaluation.lock
    if tree.mode != baseline.mode:
        yield f"search mode: the baseline is {baseline.mode}, this run is {tree.mode}"
    if tree.scope != baseline.scope:
        before, after = (quoted(scope) if scope else "no scope" for scope in (baseline.scope, tree.scope))
        yield f"scope: the baseline has {before}, this run has {after}"
    if old and new:
        changed = differences(old["inputs"], new["inputs"])
        named = {line.partition(":")[0] for line in changed}
        yield from changed
        yield from (
            line for line in differences(old["resolved"], new["resolved"]) if line.partition(":")[0] not in named
        )
    elif old:
        yield "fixtures/snapshot.lock is gone, so stale fixtures cannot be detected"
    elif new:
        yield "the baseline was made without a lock file, so corpus and settings cannot be compared"
