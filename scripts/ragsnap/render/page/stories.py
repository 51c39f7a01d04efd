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
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.unlabelled import Changed
from ragsnap.render.phrases import STATUS_TITLES
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.golden import Case

ADDED_FAILING, WEAKENED, CHANGED, KNOWN, ACCEPTED = "addedFailing", "weakened", "changed", "known", "accepted"
FAILING, PASSING, UNLABELLED = "failing", "passing", "unlabelled"


class Status(NamedTuple):
    title: str
    # "loss", "warn", "gain" or "quiet".
    tone: str


# The most telling first. A case goes by the first that it has, and the list of cases is in this order.
STATUSES = {
    NEWLY_FAILING: Status(STATUS_TITLES[NEWLY_FAILING], "loss"),
    ADDED_FAILING: Status("Added, fails", "loss"),
    REMOVED: Status(STATUS_TITLES[REMOVED], "warn"),
    WEAKENED: Status("Weakened", "warn"),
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
    # In the order of STATUSES.
    statuses: list[str]

    @property
    def delta(self) -> float:
        return (self.change.delta or 0.0) if self.change else 0.0


def stories_of(diff: Diff) -> list[Story]:
    """Every case of either side, the most interesting first."""
    shown, evaluation = diff.shown, diff.evaluation
    news = {result.case.case_id: result for result in (*evaluation.results, *evaluation.unlabelled)}
    # Seen from a base, a case may also have come and gone on the branch.
    olds = {case_id: old for case_id, old in _entries(diff).items() if case_id not in news} | _entries(shown)
    changes = {change.case_id: change for change in every_change(shown.changes)}
    changed = {each.case_id: each for each in shown.changed}
    changed |= {each.case_id: each for each in diff.changed if each.case_id not in changed}
    weakenings = {each.case_id: each for each in shown.weakenings}
    accepted = _accepted(diff)
    stories = []
    # The diff's own order settles ties.
    for case_id in {**changes, **changed, **news, **olds}:
        old, new = olds.get(case_id), news.get(case_id)
        case = new.case if new else olds[case_id].case
        story = Story(case, old, new, changes.get(case_id), changed.get(case_id), weakenings.get(case_id), [])
        statuses = _outcome(new) | (_history(story) if shown.baseline else set())
        statuses |= {ACCEPTED} if case_id in accepted else set()
        stories.append(story._replace(statuses=sorted(statuses, key=_PLACES.__getitem__)))
    return sorted(stories, key=_interest)


def _entries(diff: Diff) -> dict[str, BaselineCase]:
    return diff.baseline.entries | diff.baseline.unlabelled if diff.baseline else {}


def _accepted(diff: Diff) -> set[str | None]:
    """The cases that changed since a base, in a way that the branch's own baseline has already."""
    shown = diff.shown
    moved = {change.case_id for status in LISTED for change in shown.changes[status] if change.accepted}
    changed = {each.case_id for each in shown.changed} - {each.case_id for each in diff.changed}
    noted = {each.case_id for each in shown.weakenings if each.note}
    still_open = {each.case_id for each in shown.weakenings if not each.note}
    return (moved | changed | noted) - still_open


def _outcome(result: Result | None) -> set[str]:
    if result is None:
        return set()
    return {UNLABELLED if result.case.unlabelled else PASSING if result.passed else FAILING}


def _history(story: Story) -> set[str]:
    change = story.change
    if story.new is None:
        status = REMOVED
    elif story.case.unlabelled:
        status = CHANGED if story.changed else UNLABELLED if story.old else ADDED
    else:
        assert change
        status = change.status
    holds = {
        ADDED_FAILING: status == ADDED and change and change.cause,
        WEAKENED: story.weakening,
        KNOWN: change and change.known_failure,
    }
    return {status} | {name for name, is_so in holds.items() if is_so}


def _interest(story: Story) -> tuple[int, bool, bool, bool]:
    status = story.statuses[0]
    # A known failure that moved is news, and one that stayed is not.
    place = _PLACES[MOVED if status == KNOWN and MOVED not in story.statuses else status]
    hides_a_failure = story.weakening and story.weakening.would_fail
    return place, status == KNOWN, status == WEAKENED and not hides_a_failure, bool(story.case.origin)
