"""Gathers all that is known of each case, and says in a word what became of it."""

from typing import NamedTuple

from ragsnap.gate.diff.changes import (
    ADDED,
    FIXED,
    LISTED,
    MOVED,
    NEWLY_FAILING,
    REMOVED,
    SHUFFLED,
    UNCHANGED,
    Change,
    every_change,
)
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.noise import Flaky
from ragsnap.gate.run import Result
from ragsnap.gate.score.overlap import Changed
from ragsnap.gate.weakening import Weakening
from ragsnap.render.phrases import STATUS_TITLES
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.golden import Case

ADDED_FAILING, WEAKENED, CHANGED, KNOWN, ACCEPTED = "addedFailing", "weakened", "changed", "known", "accepted"
ACCEPTED_LOSS, OUTDATED, SLIPPED, FLAKY = "acceptedLoss", "outdated", "slipped", "flaky"
FAILING, PASSING, UNLABELLED = "failing", "passing", "unlabelled"


class Status(NamedTuple):
    title: str
    # "loss", "warn", "gain" or "quiet".
    tone: str


# The most telling first. A case goes by the first that it has, and the list of cases is in this order.
STATUSES = {
    NEWLY_FAILING: Status(STATUS_TITLES[NEWLY_FAILING], "loss"),
    ADDED_FAILING: Status("Added, fails", "loss"),
    ACCEPTED_LOSS: Status("Accepted loss", "warn"),
    REMOVED: Status(STATUS_TITLES[REMOVED], "warn"),
    WEAKENED: Status("Weakened", "warn"),
    OUTDATED: Status("Outdated draft", "warn"),
    SLIPPED: Status("Slipped draft", "warn"),
    FLAKY: Status("Flaky", "warn"),
    CHANGED: Status("Changed, unlabelled", "warn"),
    FIXED: Status(STATUS_TITLES[FIXED], "gain"),
    KNOWN: Status("Known failure", "quiet"),
    MOVED: Status(STATUS_TITLES[MOVED], "quiet"),
    ADDED: Status(STATUS_TITLES[ADDED], "quiet"),
    SHUFFLED: Status(STATUS_TITLES[SHUFFLED], "quiet"),
    UNCHANGED: Status(STATUS_TITLES[UNCHANGED], "quiet"),
    ACCEPTED: Status("Accepted on this branch", "quiet"),
    FAILING: Status("Failing", "loss"),
    PASSING: Status("Passing", "gain"),
    UNLABELLED: Status("Unlabelled", "quiet"),
}
_PLACES = {status: place for place, status in enumerate(STATUSES)}


class Story(NamedTuple):
    case: Case
    old: BaselineCase | None
    new: Result | None
    change: Change | None
    changed: Changed | None
    weakening: Weakening | None
    loss: AcceptedLoss | None
    flaky: Flaky | None
    # In the order of STATUSES.
    statuses: list[str]

    @property
    def delta(self) -> float:
        return (self.change.delta or 0.0) if self.change else 0.0


def stories_of(diff: Diff) -> list[Story]:
    """Every case of either side, the most interesting first."""
    shown, news = diff.shown, diff.shown.evaluation.all_results
    # Seen from a base, a case may also have come and gone on the branch.
    olds = {case_id: old for case_id, old in _entries(diff).items() if case_id not in news} | _entries(shown)
    changes = {change.case_id: change for change in every_change(shown.changes)}
    losses = {loss.case_id: loss for loss in diff.accepted}
    if shown is diff:  # An accept file has already put the loss into the baseline, so only the loss knows what was.
        changes |= {case_id: loss.change for case_id, loss in losses.items()}
        olds |= {case_id: loss.change.old for case_id, loss in losses.items() if loss.change.old}
    changed = {each.case_id: each for each in shown.changed}
    changed |= {each.case_id: each for each in diff.changed if each.case_id not in changed}
    weakenings = {each.case_id: each for each in shown.weakenings}
    flaky = {each.case_id: each for each in diff.flaky}
    accepted = _accepted(diff)
    stories = []
    # The diff's own order settles ties.
    for case_id in {**changes, **changed, **news, **olds}:
        old, new = olds.get(case_id), news.get(case_id)
        case, change = new.case if new else olds[case_id].case, changes.get(case_id)
        weakening, loss = weakenings.get(case_id), losses.get(case_id)
        story = Story(case, old, new, change, changed.get(case_id), weakening, loss, flaky.get(case_id), [])
        statuses = _outcome(story) | (_history(story) if shown.baseline else set())
        statuses |= {ACCEPTED} if case_id in accepted else set()
        stories.append(story._replace(statuses=sorted(statuses, key=_PLACES.__getitem__)))
    return sorted(stories, key=_interest)


def _entries(diff: Diff) -> dict[str, BaselineCase]:
    return diff.reviewed.all_entries if diff.reviewed else {}


def _accepted(diff: Diff) -> set[str | None]:
    """The cases that changed since a base, in a way that the branch's own baseline has already."""
    shown = diff.shown
    moved = {change.case_id for status in LISTED for change in shown.changes[status] if change.accepted}
    changed = {each.case_id for each in shown.changed} - {each.case_id for each in diff.changed}
    noted = {each.case_id for each in shown.weakenings if each.note}
    still_open = {each.case_id for each in shown.weakenings if not each.note}
    return (moved | changed | noted) - still_open


def _outcome(story: Story) -> set[str]:
    if story.new is None:
        return set()
    if story.case.unlabelled:
        return {UNLABELLED}
    return {PASSING if story.new.passed else FAILING} | ({FLAKY} if story.flaky else set())


def _history(story: Story) -> set[str]:
    change = story.change
    found = {WEAKENED} if story.weakening else set()
    if story.new is None:
        return found | {REMOVED}
    if change is None or story.case.unlabelled:
        if story.changed:
            return found | {CHANGED}
        return found if story.old else found | {ADDED}
    if story.loss:
        return found | {ACCEPTED_LOSS}
    holds = {
        ADDED_FAILING: change.status == ADDED and change.cause,
        OUTDATED: story.new.outdated,
        SLIPPED: change.slipped,
        KNOWN: change.known_failure and not change.slipped,
    }
    return found | {change.status} | {name for name, is_so in holds.items() if is_so}


def _interest(story: Story) -> tuple[int, bool, bool, bool]:
    status = story.statuses[0]
    # A known failure that moved is news, and one that stayed is not.
    place = _PLACES[MOVED if status == KNOWN and MOVED not in story.statuses else status]
    hides_a_failure = story.weakening and story.weakening.would_fail
    return place, status == KNOWN, status == WEAKENED and not hides_a_failure, bool(story.case.origin)
