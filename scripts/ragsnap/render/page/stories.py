"""Says in a word what became of each case, and which cases come first."""

from typing import NamedTuple

from ragsnap.gate.reference import NONE
from ragsnap.gate.verdict import ADDED, FIXED, MOVED, NEWLY_FAILING, REMOVED, SHUFFLED, UNCHANGED, Change, Kind, Verdict
from ragsnap.render.details import STATUS_TITLES
from ragsnap.suite.cases.decisions import NOISIER, NOTHING_FOUND, SHRUNK

ACCEPTED, ACCEPTED_FAILURE = "accepted", "acceptedFailure"
# Each with its title and its tone, the most telling first. A case goes by the first that it has.
STATUSES = {
    NEWLY_FAILING: (STATUS_TITLES[NEWLY_FAILING], "loss"),
    "addedFailing": ("Added, fails", "loss"),
    ACCEPTED: ("Accepted", "warn"),
    REMOVED: (STATUS_TITLES[REMOVED], "warn"),
    "weakened": ("Test eased", "warn"),
    "faulty": ("Faulty passages", "warn"),
    "noisier": ("Noisier", "warn"),
    "answerMoved": ("Answer moved", "warn"),
    "outdated": ("Outdated draft", "warn"),
    "slipped": ("Slipped draft", "warn"),
    "flaky": ("Flaky", "warn"),
    "changed": ("Changed, unlabelled", "warn"),
    FIXED: (STATUS_TITLES[FIXED], "gain"),
    ACCEPTED_FAILURE: ("Fails, loss accepted", "warn"),
    "known": ("Known failure", "quiet"),
    **{status: (STATUS_TITLES[status], "quiet") for status in (MOVED, ADDED, SHUFFLED, UNCHANGED)},
    "failing": ("Failing", "loss"),
    "passing": ("Passing", "gain"),
    "unlabelled": ("Unlabelled", "quiet"),
}
_PLACES = {status: place for place, status in enumerate(STATUSES)}


class Story(NamedTuple):
    change: Change
    # In the order of STATUSES.
    statuses: list[str]


def stories_of(verdict: Verdict) -> list[Story]:
    """What keeps the check red comes first, in the verdict's order. The check's own settings count as a case."""
    accepted, flaky = ({each.case_id for each in listing} for listing in (verdict.accepted, verdict.flaky))
    # One question's passages are often shorter by chance.
    has_shrunk = any(each.kind is Kind.SHRUNK for each in (*verdict.objections, *verdict.warnings))
    stories = {}
    for change in (*verdict.changes.values(), *([verdict.suite] if verdict.suite.losses else [])):
        holds = {"flaky": change.case_id in flaky}
        if new := change.new:
            holds["unlabelled" if new.case.unlabelled else "passing" if new.passed else "failing"] = True
        if verdict.reference.kind != NONE:
            holds |= _history(change, change.case_id in accepted, has_shrunk)
        stories[change.case_id] = Story(change, [status for status in STATUSES if holds.get(status)])
    due = [stories.pop(case_id) for case_id in verdict.due]
    return due + sorted(stories.values(), key=lambda story: _PLACES[story.statuses[0]])


def _history(change: Change, is_accepted: bool, has_shrunk: bool) -> dict[str, bool]:
    old, new, lost = change.old, change.new, {term.kind for term in change.losses}
    was_given_up = change.fails_anew or bool(old and old.accepted is not None)
    return {
        change.status: not (change.status == UNCHANGED and (new is None or new.case.unlabelled)),
        NEWLY_FAILING: change.is_failing and change.status == NEWLY_FAILING,
        "addedFailing": change.is_failing and change.status == ADDED,
        ACCEPTED: is_accepted,
        "weakened": bool(change.weakening),
        "faulty": bool(change.new_faults) or NOTHING_FOUND in lost or (has_shrunk and SHRUNK in lost),
        "noisier": NOISIER in lost,
        "answerMoved": bool(change.moves),
        "outdated": bool(new and new.outdated),
        "slipped": change.slipped,
        "changed": change.overlap is not None,
        ACCEPTED_FAILURE: change.is_known_failure and was_given_up,
        "known": change.is_known_failure and not (was_given_up or change.slipped),
    }
