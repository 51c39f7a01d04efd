"""The gate's metric through the baseline's git history."""

from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.git import Commit, GitError, Repository
from ragsnap.base.limits import MEBIBYTE
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.renames import Renames
from ragsnap.suite.baseline.reviewed import parse_baseline_json
from ragsnap.suite.suite import Suite

_MOST_POINTS, _MOST_BYTES = 40, 32 * MEBIBYTE
# A baseline keeps six decimals.
_ROUNDING = 1e-6


class Point(NamedTuple):
    # None for the present results.
    commit: Commit | None
    mean: float
    passed: int
    cases: int
    # The cases or their labels differ from the point before, so the two means do not measure the same thing.
    labels_changed: bool = False


# Case id -> its expectations.
_Labels = dict[str, Any]


def trend_of(suite: Suite, diff: Diff) -> list[Point]:
    """Oldest first, up to the present results where those differ. It is empty where there is no git history."""
    evaluation = diff.evaluation
    metric, results = evaluation.gate.metric, evaluation.results
    points: list[Point] = []
    earlier = None
    committed: list[tuple[Point, _Labels]] = []
    with suppress(GitError):  # The trend only adds to a report, so it goes as far back as git can answer.
        committed.extend(_committed(suite, metric))
    for point, labels in reversed(committed):
        points.append(point._replace(labels_changed=earlier is not None and labels != earlier))
        earlier = labels
    if not points or metric not in evaluation.metrics:
        return points
    labels = {result.case.case_id: result.case.expectations() for result in results}
    now = Point(None, _mean_now(diff), len(results) - len(evaluation.failed), len(results), labels != earlier)
    is_same = not now.labels_changed and now.passed == points[-1].passed and abs(now.mean - points[-1].mean) < _ROUNDING
    return points if is_same else [*points, now]


def _mean_now(diff: Diff) -> float:
    """A renamed document counts as found, as it does for the gate."""
    evaluation, renames = diff.evaluation, Renames(diff.documents.renamed, {})
    if not renames.docs:
        return evaluation.metrics[evaluation.gate.metric]
    scored = (result for result in evaluation.results if result.scores)
    scores = (evaluation.scorer.score(result.docs, renames.of_case(result.case).grades) for result in scored)
    return fmean(evaluation.gate_score(each) or 0.0 for each in scores)


def _committed(suite: Suite, metric: str) -> Iterator[tuple[Point, _Labels]]:
    """Newest first. A baseline that cannot be read, or lacks the metric, is passed over."""
    repository = Repository(suite.root)
    budget = _MOST_BYTES
    for commit in repository.history(suite.baseline, _MOST_POINTS):
        if budget < 0:
            return
        data = repository.read(commit.id, suite.baseline) or b""
        budget -= len(data)
        try:
            document = parse_baseline_json(data, commit.id)
        except InputError:
            continue
        if metric in document["metrics"]:
            summary = document["summary"]
            point = Point(commit, document["metrics"][metric], summary["passed"], summary["cases"])
            yield point, {row["caseId"]: row["expect"] for row in document["cases"]}
