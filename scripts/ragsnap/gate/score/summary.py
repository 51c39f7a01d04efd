"""The figures of a set of results, with no baseline in view."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.run import Result
from ragsnap.gate.score.metrics import Scorer
from ragsnap.suite.baseline.reviewed import Returned
from ragsnap.suite.cases.golden import Case

JUDGED_DEPTH = 10


class Group(NamedTuple):
    cases: int
    passed: int
    metrics: Mapping[str, float]


class Share(NamedTuple):
    part: int
    whole: int


class Summary(NamedTuple):
    labelled: Group
    unlabelled: int
    tags: Mapping[str, Group]
    # Drafts apart from people's cases, whose origin is "". Empty where there are no drafts.
    origins: Mapping[str, Group]
    off_topic_answered: Share
    unjudged_hits: Share
    returned: Returned


def summary_of(results: Sequence[Result], scorer: Scorer) -> Summary:
    labelled = [result for result in results if not result.case.unlabelled]
    off_topic = [result for result in labelled if not result.case.expect_found]
    has_drafts = any(result.case.origin for result in labelled)
    return Summary(
        _group(labelled, scorer),
        len(results) - len(labelled),
        _groups(labelled, scorer, lambda case: set(case.tags)),
        _groups(labelled, scorer, lambda case: [case.origin]) if has_drafts else {},
        Share(sum(bool(result.docs) for result in off_topic), len(off_topic)),
        _unjudged_hits(labelled),
        _returned(results),
    )


def _group(results: Sequence[Result], scorer: Scorer) -> Group:
    return Group(len(results), sum(not each.failure for each in results), scorer.means(each.scores for each in results))


def _groups(results: Sequence[Result], scorer: Scorer, names_of: Callable[[Case], Iterable[str]]) -> dict[str, Group]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        for name in names_of(result.case):
            groups.setdefault(name, []).append(result)
    return {name: _group(group, scorer) for name, group in sorted(groups.items())}


def _returned(results: Sequence[Result]) -> Returned:
    blocks = [len(result.blocks.contents) for result in results]
    characters = sum(sum(map(len, result.blocks.contents)) for result in results)
    count = len(results) or 1
    return Returned(round(sum(blocks) / count, 2), round(characters / count, 2), max(blocks, default=0))


def _unjudged_hits(results: Sequence[Result]) -> Share:
    hits = judged = 0
    for result in results:
        if result.scores:
            top = result.docs[:JUDGED_DEPTH]
            hits += len(top)
            judged += len(result.case.grades.keys() & top)
    return Share(hits - judged, hits)
