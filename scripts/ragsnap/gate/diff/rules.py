"""The gate's rules on results. Statistics have no say here."""

import math
from collections.abc import Iterable, Iterator, Sequence

from ragsnap.gate.diff import findings
from ragsnap.gate.diff.changes import ADDED, NEWLY_FAILING, Change, Changes, case_changes, every_change
from ragsnap.gate.diff.findings import Objection, TagFell
from ragsnap.gate.score.evaluation import Result, scorer_for
from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.score.unlabelled import changed_cases, comparable
from ragsnap.suite.baseline.reviewed import BaselineCase, Gate, gate_of
from ragsnap.suite.settings.declarations import Settings

ROUNDING = 1e-9
# With no gate.max-tag-drop, a tag whose mean falls by more than this gets a warning.
_FAR = 0.1


def objections(
    gate: Gate, changes: Changes, fallen: Sequence[TagFell], changed: int, compared: int
) -> Iterator[Objection]:
    """`changed` of `compared` unlabelled cases have other top documents."""
    if changes[NEWLY_FAILING]:
        yield findings.NewlyFailing(len(changes[NEWLY_FAILING]))
    if failing := sum(bool(change.new and change.new.failure) for change in changes[ADDED]):
        yield findings.AddedFailing(failing)
    # Many easy drafts must not thin out a loss among people's cases.
    of_people = (change for change in every_change(changes) if change.new and not change.new.case.origin)
    for group, without_drafts in ((every_change(changes), False), (of_people, True)):
        if (drop := _mean_drop(group)) > gate.max_drop + ROUNDING:
            yield findings.MetricFell(gate.metric, drop, gate.max_drop, without_drafts)
            break
    yield from (tag for tag in fallen if tag.limit is not None)
    if gate.max_changed is not None and changed > gate.max_changed * compared + ROUNDING:
        yield findings.TooManyChanged(changed, compared, gate.max_changed)


def _mean_drop(changes: Iterable[Change]) -> float:
    deltas = [change.delta for change in changes if change.delta is not None]
    return -math.fsum(deltas) / len(deltas) if deltas else 0.0


def fallen_tags(gate: Gate, changes: Changes, scorer: Scorer) -> list[TagFell]:
    """The greatest fall first. A case counts for its old tags too, so that retagging hides nothing."""
    at = scorer.names.index(gate.metric)
    pairs: dict[str, list[tuple[float, float]]] = {}
    for change in every_change(changes):
        if change.scores and change.old and change.new:
            for tag in {*change.old.case.tags, *change.new.case.tags}:
                pairs.setdefault(tag, []).append((change.scores[0][at], change.scores[1][at]))
    fallen = []
    for tag, rows in sorted(pairs.items()):
        before, after = (math.fsum(column) / len(rows) for column in zip(*rows, strict=True))
        if before - after > (_FAR if gate.max_tag_drop is None else gate.max_tag_drop) + ROUNDING:
            fallen.append(TagFell(tag, gate.metric, before, after, len(rows), gate.max_tag_drop))
    return sorted(fallen, key=lambda each: each.after - each.before)


def objections_between(settings: Settings, before: Sequence[Result], after: Sequence[Result]) -> list[Objection]:
    """What the gate would say if `before` were the baseline. Both must be scored by `scorer_for(settings)`."""
    gate, scorer = gate_of(settings), scorer_for(settings)
    entries = {each.case.case_id: BaselineCase(each.case, each.passed, each.docs) for each in before}
    unlabelled = [result for result in after if result.case.unlabelled]
    labelled = [result for result in after if not result.case.unlabelled]
    changes = case_changes(entries, labelled, scorer, gate.metric, lambda new, old: None)
    changed, compared = len(changed_cases(unlabelled, entries)), len(comparable(unlabelled, entries))
    return list(objections(gate, changes, fallen_tags(gate, changes, scorer), changed, compared))
