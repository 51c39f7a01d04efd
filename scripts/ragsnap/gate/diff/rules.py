"""The gate's rules on results. Statistics have no say here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.gate.diff import findings
from ragsnap.gate.diff.changes import ADDED, NEWLY_FAILING, Change, Changes, every_change
from ragsnap.gate.diff.findings import Objection, TagFell
from ragsnap.suite.baseline.reviewed import Gate

ROUNDING = 1e-9
# With no gate.max-tag-drop, a tag whose mean falls by more than this gets a warning.
_FAR = 0.1
# An edit may outdate this many drafts, or this share of them.
_FEW_DRAFTS, _SHARE_OF_DRAFTS = 5, 0.2


class TagChange(NamedTuple):
    """The gate's metric over the cases of one tag that both sides have."""

    tag: str
    before: float
    after: float
    cases: int


def objections(
    gate: Gate, changes: Changes, fallen: Sequence[TagFell], changed: int, compared: int
) -> Iterator[Objection]:
    """`changed` of `compared` unlabelled cases have other top documents."""
    if changes[NEWLY_FAILING]:
        yield findings.NewlyFailing(len(changes[NEWLY_FAILING]))
    if failing := sum(bool(change.new and change.new.failure) for change in changes[ADDED]):
        yield findings.AddedFailing(failing)
    # Many easy drafts must not thin out a loss among people's cases. The baseline says which those are.
    of_people = (change for change in every_change(changes) if change.old and not change.old.case.origin)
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


def too_many_outdated(outdated: int, drafts: int) -> bool:
    return outdated > _FEW_DRAFTS and outdated > _SHARE_OF_DRAFTS * drafts


def tag_changes(changes: Changes, at: int) -> list[TagChange]:
    """`at` is the metric's place among the scores. The greatest fall comes first.

    A tag is measured over the cases that had it, and again with those that have it since. The worse of the two counts,
    so that retagging hides nothing.
    """
    had: dict[str, list[tuple[float, float]]] = {}
    gained: dict[str, list[tuple[float, float]]] = {}
    for change in every_change(changes):
        if change.scores and change.old and change.new:
            pair, old_tags = (change.scores[0][at], change.scores[1][at]), change.old.case.tags
            for tag in {*old_tags, *change.new.case.tags}:
                (had if tag in old_tags else gained).setdefault(tag, []).append(pair)
    found = []
    for tag in sorted({*had, *gained}):
        groups = [had[tag]] if tag in had else []
        if tag in gained:
            groups.append(had.get(tag, []) + gained[tag])
        found.append(min((_tag_change(tag, pairs) for pairs in groups), key=_gain))
    return sorted(found, key=_gain)


def _tag_change(tag: str, pairs: Sequence[tuple[float, float]]) -> TagChange:
    before, after = (math.fsum(column) / len(pairs) for column in zip(*pairs, strict=True))
    return TagChange(tag, before, after, len(pairs))


def _gain(change: TagChange) -> float:
    return change.after - change.before


def fallen_tags(gate: Gate, tags: Sequence[TagChange]) -> list[TagFell]:
    limit = _FAR if gate.max_tag_drop is None else gate.max_tag_drop
    fallen = (each for each in tags if -_gain(each) > limit + ROUNDING)
    return [TagFell(each.tag, gate.metric, each.before, each.after, each.cases, gate.max_tag_drop) for each in fallen]
