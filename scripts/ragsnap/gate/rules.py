"""When the gate is red. Each rule looks only at what no decision covers, and statistics have no say."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.gate import noise
from ragsnap.gate.passages import SHORTER, Passages, mean_length
from ragsnap.gate.reference import Reference
from ragsnap.gate.run import Run
from ragsnap.gate.verdict import ADDED, NEWLY_FAILING, Change, Finding, Kind, TagChange
from ragsnap.suite.cases import decisions as kinds
from ragsnap.suite.cases.decisions import OF_ANSWERS, OF_RANKINGS, SUITE
from ragsnap.suite.cases.golden import EXTRACTED

ROUNDING = 1e-9
_MUCH_SHORTER = 0.25
_SHARE_FINDING_NOTHING = 0.1
# One edit may outdate this many drafts, or this share of them.
_FEW_DRAFTS, _SHARE_OF_DRAFTS = 5, 0.2


class Facts(NamedTuple):
    reference: Reference
    run: Run
    passages: Passages
    changes: Sequence[Change]
    # Those of them that have a loss which no decision covers.
    undecided: Sequence[Change]
    suite: Change
    # In the share of tries that fail, and in what the other tries lose.
    noise: tuple[noise.Shift, noise.Shift] | None

    def losing(self, *terms: str) -> list[str]:
        return [change.case_id for change in self.undecided if change.is_undecided(terms)]

    @property
    def fallen(self) -> list[str]:
        return [change.case_id for change in self.undecided if change.undecided_delta < 0]


def a_case_that_passed_fails(facts: Facts) -> Iterator[Finding]:
    """Or a known failure loses something that it met, or a page that it expects loses a quarter of its words."""
    if cases := [each.case_id for each in facts.undecided if each.is_failing and each.status == NEWLY_FAILING]:
        yield Finding(Kind.NEWLY_FAILING, cases, OF_ANSWERS)


def a_new_case_fails(facts: Facts) -> Iterator[Finding]:
    if cases := [each.case_id for each in facts.undecided if each.is_failing and each.status == ADDED]:
        yield Finding(Kind.ADDED_FAILING, cases, OF_ANSWERS)


def a_result_holds_what_it_must_not(facts: Facts) -> Iterator[Finding]:
    for kind, term in ((Kind.OUT_OF_SCOPE, kinds.OUT_OF_SCOPE), (Kind.DELETED, kinds.DELETED)):
        if cases := facts.losing(term):
            yield Finding(kind, cases, [term])


def passages_lost_their_text(facts: Facts) -> Iterator[Finding]:
    if emptied := facts.losing(kinds.EMPTIED):
        yield Finding(Kind.EMPTIED, emptied, [kinds.EMPTIED])
    if not (shorter := facts.losing(kinds.SHRUNK)):
        return
    before, after = passage_lengths(facts)
    if after < _MUCH_SHORTER * before:
        yield Finding(Kind.SHRUNK, shorter, [kinds.SHRUNK], (), before, after)
    elif cut := [each.case_id for each in facts.undecided if _has_the_same_pages_cut(each, facts)]:
        yield Finding(Kind.SHRUNK, cut, [kinds.SHRUNK])


def queries_find_nothing(facts: Facts) -> Iterator[Finding]:
    if cases := facts.losing(kinds.NOTHING_FOUND):
        had_results = sum(bool(change.old and change.old.docs) for change in _comparable_unlabelled(facts))
        if len(cases) > _SHARE_FINDING_NOTHING * had_results + ROUNDING:
            yield Finding(Kind.NOTHING_FOUND, cases, [kinds.NOTHING_FOUND], before=had_results)


def the_mean_falls(facts: Facts) -> Iterator[Finding]:
    """Many easy drafts must not thin out a loss among people's cases. The reference says which those are."""
    gate = facts.run.gate
    of_people = (change for change in facts.changes if change.old and not change.old.case.origin)
    for kind, group in ((Kind.MEAN_FELL, facts.changes), (Kind.PEOPLES_MEAN_FELL, of_people)):
        if facts.fallen and (drop := _mean_drop(group)) > gate.max_drop + ROUNDING:
            yield Finding(kind, facts.fallen, OF_RANKINGS, [gate.metric], after=drop, limit=gate.max_drop)
            return


def a_tag_falls(facts: Facts) -> Iterator[Finding]:
    if (limit := facts.run.gate.max_tag_drop) is not None:
        yield from fallen_tags(facts, limit)


def small_losses_add_up(facts: Facts) -> Iterator[Finding]:
    """A change that is red for its own size says more than the sum does."""
    gate, added = facts.run.gate, added_drift(facts)
    drift = facts.reference.baseline.drift + added
    if added > ROUNDING and drift > gate.max_drift + ROUNDING and not any(the_mean_falls(facts)):
        cases = [*facts.fallen, *([SUITE] if facts.suite.is_undecided([kinds.NOISIER]) else [])]
        yield Finding(Kind.DRIFT, cases, [*OF_RANKINGS, kinds.NOISIER], [gate.metric], 0, drift, gate.max_drift)


def an_edit_outdates_many_drafts(facts: Facts) -> Iterator[Finding]:
    if len(cases := facts.losing(kinds.OUTDATED)) > _FEW_DRAFTS:
        entries = facts.reference.baseline.entries.values()
        drafts = sum(entry.case.origin == EXTRACTED and not entry.outdated for entry in entries)
        if len(cases) > _SHARE_OF_DRAFTS * drafts:
            yield Finding(Kind.MANY_OUTDATED, cases, [kinds.OUTDATED], before=drafts)


def many_unlabelled_cases_change(facts: Facts) -> Iterator[Finding]:
    limit, cases = facts.run.gate.max_changed, facts.losing(kinds.CHANGED)
    if limit is not None and len(cases) > limit * (compared := len(_comparable_unlabelled(facts))) + ROUNDING:
        yield Finding(Kind.MANY_CHANGED, cases, [kinds.CHANGED], before=compared, limit=limit)


def the_pipeline_gets_noisier(facts: Facts) -> Iterator[Finding]:
    gate = facts.run.gate
    rise = facts.noise and noise.rise(*facts.noise, gate.metric, gate.max_drop)
    if rise and facts.suite.is_undecided([kinds.NOISIER]):
        yield Finding(Kind.NOISIER, [SUITE], [kinds.NOISIER], [rise.metric], rise.before, rise.after)


def the_tests_are_eased(facts: Facts) -> Iterator[Finding]:
    for kind, term in ((Kind.REMOVED, kinds.REMOVED), (Kind.EASED, kinds.EASED)):
        if cases := facts.losing(term):
            yield Finding(kind, cases, [term])
    if facts.suite.is_undecided([kinds.EASED]):
        yield Finding(Kind.GATE_EASED, [SUITE], [kinds.EASED])


RULES: Sequence[Callable[[Facts], Iterator[Finding]]] = (
    a_case_that_passed_fails,
    a_new_case_fails,
    a_result_holds_what_it_must_not,
    passages_lost_their_text,
    queries_find_nothing,
    the_tests_are_eased,
    the_mean_falls,
    a_tag_falls,
    small_losses_add_up,
    an_edit_outdates_many_drafts,
    many_unlabelled_cases_change,
    the_pipeline_gets_noisier,
)


def objections_to(facts: Facts) -> list[Finding]:
    return [finding for rule in RULES for finding in rule(facts)]


def _mean_drop(changes: Iterable[Change]) -> float:
    deltas = [change.undecided_delta for change in changes if change.scores]
    return -math.fsum(deltas) / len(deltas) if deltas else 0.0


def added_drift(facts: Facts) -> float:
    """What these results would add to the losses that nobody decided on. A gain makes it negative."""
    scored = [change for change in facts.changes if change.scores]
    deltas = (_booked(change, facts.run) for change in scored if change.delta and not change.is_failing)
    shifts = [shift.size for shift in facts.noise or () if shift.is_real]
    if not facts.suite.is_undecided([kinds.NOISIER]):
        shifts = [size for size in shifts if size < 0]
    return math.fsum(shifts) - math.fsum(deltas) / (len(scored) or 1)


def _booked(change: Change, run: Run) -> float:
    """What is no loss under the new labels, as where the page that went ahead is right too, is no drift."""
    assert change.old and change.new
    delta, now = change.undecided_delta, change.new.scores
    before = run.scorer.score(change.old.docs, change.new.case.grades)
    if not (before and now) or change.moves:
        return delta
    return max(delta, min(now[run.metric_at] - before[run.metric_at], 0.0))


def passage_lengths(facts: Facts) -> tuple[float, float]:
    """The mean length of a passage, before and now. One whose shrinking was accepted counts as it was."""
    pairs = []
    for change in facts.changes:
        before, now = facts.passages.length_before(change.old), change.new and mean_length(change.new)
        if before and now is not None:
            is_accepted = now < SHORTER * before and not change.is_undecided([kinds.SHRUNK])
            pairs.append((before, before if is_accepted else now))
    return sum(before for before, _ in pairs) / len(pairs), sum(now for _, now in pairs) / len(pairs)


def _has_the_same_pages_cut(change: Change, facts: Facts) -> bool:
    """Other pages may well be shorter, so only the same ones, unedited, prove a fault in one case alone."""
    old, new = change.old, change.new
    if not (old and old.length and new and old.docs == new.docs and change.is_undecided([kinds.SHRUNK])):
        return False
    is_edited = not set(new.docs).isdisjoint(facts.reference.documents.edited)
    return not is_edited and (mean_length(new) or 0) < _MUCH_SHORTER * old.length


def _comparable_unlabelled(facts: Facts) -> list[Change]:
    both = [(each, each.old, each.new) for each in facts.changes if each.old and each.new and each.old.is_recorded]
    return [change for change, old, new in both if old.case.unlabelled and old.case.asks_the_same_as(new.case)]


def fallen_tags(facts: Facts, limit: float) -> Iterator[Finding]:
    if not (fallen := set(facts.fallen)):
        return
    for tag, before, after, cases in tag_changes(facts.changes, facts.run.metric_at, lambda each: each.undecided_delta):
        if before - after > limit + ROUNDING:
            names, ids = [tag, facts.run.gate.metric], [case_id for case_id in cases if case_id in fallen]
            yield Finding(Kind.TAG_FELL, ids, OF_RANKINGS, names, before, after, facts.run.gate.max_tag_drop)


def tag_changes(changes: Iterable[Change], at: int, delta_of: Callable[[Change], float]) -> list[TagChange]:
    """`at` is the metric's place among the scores. The greatest fall comes first.

    A tag is measured over the cases that had it, and again with those that have it since. The worse of the two counts,
    so that retagging hides nothing.
    """
    had: dict[str, list[Change]] = {}
    gained: dict[str, list[Change]] = {}
    for change in changes:
        if change.scores and change.old and change.new:
            for tag in {*change.old.case.tags, *change.new.case.tags}:
                (had if tag in change.old.case.tags else gained).setdefault(tag, []).append(change)

    def measured(tag: str, group: Sequence[Change]) -> TagChange:
        before = math.fsum(each.scores[0][at] for each in group if each.scores) / len(group)
        return TagChange(
            tag, before, before + math.fsum(map(delta_of, group)) / len(group), [each[0] for each in group]
        )

    def gain(change: TagChange) -> float:
        return change.after - change.before

    found = []
    for tag in sorted({*had, *gained}):
        groups = [had.get(tag), tag in gained and had.get(tag, []) + gained[tag]]
        found.append(min((measured(tag, group) for group in groups if group), key=gain))
    return sorted(found, key=gain)
