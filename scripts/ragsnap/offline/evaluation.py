"""Checks every case against its fixture."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ragsnap.core.blocked import NOTICE
from ragsnap.core.cases import Case, load_cases
from ragsnap.core.fixtures import FixtureTree
from ragsnap.core.lock import read_lock, staleness
from ragsnap.core.settings import Settings
from ragsnap.core.suite import Suite
from ragsnap.offline.checks import Failure, check
from ragsnap.offline.metrics import Scorer, Scores

JUDGED_DEPTH = 10


class Result(NamedTuple):
    case: Case
    docs: list[str]
    scores: Scores | None
    failure: Failure | None
    trace: Any = None

    @property
    def passed(self) -> bool:
        return self.failure is None


class TagSummary(NamedTuple):
    cases: int
    passed: int
    metrics: dict[str, float]


class Share(NamedTuple):
    part: int
    whole: int


class Evaluation(NamedTuple):
    suite: Suite
    tree: FixtureTree
    scorer: Scorer
    results: list[Result]
    lock: dict[str, Any] | None
    stale: list[str]
    blocked: bool
    metrics: dict[str, float]
    tags: Mapping[str, TagSummary]
    off_topic_answered: Share
    unjudged_hits: Share

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.results if result.failure]

    @property
    def gate_metric(self) -> str:
        return str(self.suite.settings["gate.metric"])

    @property
    def warnings(self) -> list[str]:
        stale = [f"The fixtures are stale ({line}). Run `make snapshot`." for line in self.stale]
        return [NOTICE, *stale] if self.blocked else stale

    def gate_score(self, scores: Scores | None) -> float | None:
        return scores[self.scorer.names.index(self.gate_metric)] if scores else None


def scorer_for(settings: Settings) -> Scorer:
    return Scorer([*settings["eval.metrics"], settings["gate.metric"]])


def evaluate(suite: Suite) -> Evaluation:
    scorer = scorer_for(suite.settings)
    tree = FixtureTree(suite, load_cases(suite.golden))
    results = []
    for case, (blocks, document) in tree.read_through():
        docs = blocks.docs
        scores = scorer.score(docs, case.grades)
        results.append(Result(case, docs, scores, check(case, blocks, docs), document.get("trace")))
    lock = read_lock(suite.lock)
    off_topic = [result for result in results if not result.case.expect_found]
    return Evaluation(
        suite,
        tree,
        scorer,
        results,
        lock,
        staleness(suite, lock),
        suite.blocked_record.exists(),
        scorer.means(result.scores for result in results),
        _by_tag(results, scorer),
        Share(sum(bool(result.docs) for result in off_topic), len(off_topic)),
        _unjudged_hits(results),
    )


def _by_tag(results: list[Result], scorer: Scorer) -> dict[str, TagSummary]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        for tag in set(result.case.tags):
            groups.setdefault(tag, []).append(result)
    return {
        tag: TagSummary(
            len(group), sum(not each.failure for each in group), scorer.means(each.scores for each in group)
        )
        for tag, group in sorted(groups.items())
    }


def _unjudged_hits(results: list[Result]) -> Share:
    hits = judged = 0
    for result in results:
        if result.scores:
            top = result.docs[:JUDGED_DEPTH]
            hits += len(top)
            judged += len(result.case.grades.keys() & top)
    return Share(hits - judged, hits)
