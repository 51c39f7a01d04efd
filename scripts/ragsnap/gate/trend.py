"""What the baseline's git history shows: how the gate's metric went, and since when an accepted loss stands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.git import Commit, GitError, Repository
from ragsnap.base.limits import MEBIBYTE
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.baseline.stored import parse_baseline_json
from ragsnap.suite.suite import Suite

_MOST_POINTS, _MOST_BYTES = 40, 32 * MEBIBYTE
# A baseline keeps six decimals.
_ROUNDING = 1e-6


class Point(NamedTuple):
    # None for the present results.
    commit: Commit | None
    means: Mapping[str, float]
    passed: int
    cases: int
    # Case id -> its expectations. Where these differ, two means do not measure the same thing.
    labels: Mapping[str, Any]
    # The cases that failed because their loss was accepted.
    accepted: frozenset[str] = frozenset()


def history_of(suite: Suite, verdict: Verdict) -> list[Point]:
    """The committed baselines that lead to the reference, the oldest first. One that cannot be read is passed over."""
    points, budget, base = [], _MOST_BYTES, verdict.reference.base
    with suppress(GitError):  # This only adds to a report, so it goes as far back as git can answer.
        repository = Repository(suite.root)
        for commit in repository.history(suite.baseline, _MOST_POINTS, base.commit if base else ""):
            data = repository.read(commit.id, suite.baseline) or b""
            with suppress(InputError):
                points.append(_point(commit, parse_baseline_json(data, commit.id)))
            if (budget := budget - len(data)) < 0:
                break
    return points[::-1]


def _point(commit: Commit, baseline: Mapping[str, Any]) -> Point:
    rows, summary = baseline["cases"], baseline["summary"]
    labels = {row["caseId"]: row["expect"] for row in rows}
    accepted = frozenset(row["caseId"] for row in rows if "lossAccepted" in row)
    return Point(commit, baseline["metrics"], summary["passed"], summary["cases"], labels, accepted)


def trend_of(history: Sequence[Point], verdict: Verdict) -> list[Point]:
    """It ends at the very figure that the gate judged: that of the reference's cases, under their earlier labels."""
    gate, tally = verdict.gate_change, verdict.summary.labelled
    points = [point for point in history if gate and gate.name in point.means]
    if not (gate and points):
        return []
    compared = [
        each.old for each in verdict.changes.values() if each.old and (each.scores or not each.old.case.relevant)
    ]
    labels = {old.case.case_id: (old.written or old.case).expectations() for old in compared if not old.case.unlabelled}
    last, now = points[-1], Point(None, {gate.name: gate.after}, tally.passed, tally.cases, labels)
    is_same = (last.labels, last.passed) == (labels, now.passed) and abs(last.means[gate.name] - gate.after) < _ROUNDING
    return [*points[:-1], last._replace(means=now.means)] if is_same else [*points, now]


def accepted_since(history: Sequence[Point], case_id: str) -> Commit | None:
    """The commit from which on every baseline has the case as an accepted loss."""
    since = None
    for point in reversed(history):
        if case_id not in point.accepted:
            break
        since = point.commit
    return since
