"""Checks every case against its fixture."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.gate.diff.noise import Flaky, flaky_cases
from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.score.metrics import Scorer, Scores
from ragsnap.suite.baseline.reviewed import Gate, Returned, gate_of
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.recording.blocked import excuses
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import Lock, read_lock
from ragsnap.suite.recording.staleness import Difference, staleness
from ragsnap.suite.recording.trace import Ranks, Trace, trace_from
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.suite import Suite

JUDGED_DEPTH = 10
_NOTHING: Mapping[str, Any] = {}


class Blocked(NamedTuple):
    """The last refresh could not run."""

    # The suite has changed since, so this excuses nothing.
    outdated: bool


class Stale(NamedTuple):
    differences: Sequence[Difference]


class FlakyCases(NamedTuple):
    cases: Sequence[Flaky]


Caveat = Blocked | Stale | FlakyCases


class Result(NamedTuple):
    case: Case
    docs: list[str]
    scores: Scores | None
    failure: Failure | None
    # As the fixture has it. Most are never looked at, so `trace` reads it only on demand.
    recorded_trace: Any = None
    # How much was returned.
    blocks: int = 0
    characters: int = 0
    # For a draft that followed an edit: the case as the golden set has it. `case` is what it expects now.
    written: Case | None = None
    # A draft whose words an edit removed. It has no scores.
    outdated: bool = False

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def trace(self) -> Trace:
        return trace_from(self.recorded_trace)

    def stage_ranks(self) -> dict[str, Ranks]:
        """Each relevant document's rank at each stage."""
        traced = self.trace.docs
        return {doc: traced[doc].ranks for doc in sorted(self.case.relevant) if doc in traced}


class TagSummary(NamedTuple):
    cases: int
    passed: int
    metrics: dict[str, float]


class Share(NamedTuple):
    part: int
    whole: int


class Evaluation(NamedTuple):
    mode: str
    scope: str
    gate: Gate
    scorer: Scorer
    # Of the cases that have expectations, and of those that have none.
    results: list[Result]
    unlabelled: list[Result]
    lock: Lock | None
    stale: list[Difference]
    # Whether a blocked refresh is on record, and whether that was written for the suite as it is now.
    blocked: bool
    excused: bool
    returned: Returned
    top_k: int
    # `summed_up` fills these in from the results.
    metrics: Mapping[str, float] = _NOTHING
    tags: Mapping[str, TagSummary] = _NOTHING
    # Drafts apart from people's cases, whose origin is "". Empty where there are no drafts.
    origins: Mapping[str, TagSummary] = _NOTHING
    off_topic_answered: Share = Share(0, 0)
    unjudged_hits: Share = Share(0, 0)

    @property
    def all_results(self) -> dict[str, Result]:
        """The labelled and the unlabelled, by case id."""
        return {result.case.case_id: result for result in (*self.results, *self.unlabelled)}

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.results if result.failure]

    @property
    def warnings(self) -> list[Caveat]:
        found: list[Caveat] = [Blocked(outdated=bool(self.stale) and not self.excused)] if self.blocked else []
        if self.stale:
            found.append(Stale(self.stale))
        if flaky := flaky_cases(self):
            found.append(FlakyCases(flaky))
        return found

    def gate_score(self, scores: Scores | None) -> float | None:
        return scores[self.scorer.names.index(self.gate.metric)] if scores else None


def scorer_for(settings: Settings) -> Scorer:
    return Scorer([*settings.eval.metrics, settings.gate.metric])


def result_of(case: Case, blocks: Blocks, scorer: Scorer, recorded_trace: Any = None, keep: bool = True) -> Result:
    docs, contents = blocks.docs, blocks.contents
    scores, failure = scorer.score(docs, case.grades), check(case, blocks, docs)
    trace = recorded_trace if keep or failure else None
    return Result(case, docs, scores, failure, trace, len(contents), sum(map(len, contents)))


def open_tree(suite: Suite) -> FixtureTree:
    return FixtureTree(suite, load_cases(suite.golden))


def evaluate(suite: Suite, tree: FixtureTree, all_traces: bool = True) -> Evaluation:
    """Unless it keeps `all_traces`, only a failure has its own. They are most of what stays in memory."""
    scorer = scorer_for(suite.settings)
    recorded = [
        result_of(case, blocks, scorer, stored.get("trace"), all_traces)
        for case, (blocks, stored) in tree.read_through()
    ]
    lock = read_lock(suite.lock)
    stale = staleness(suite, lock, [result.case for result in recorded], {SEARCH_MODE: tree.mode, KB_SCOPE: tree.scope})
    blocked = suite.blocked_record.exists()
    return evaluation_of(suite.settings, recorded, lock, scorer)._replace(
        mode=tree.mode,
        scope=tree.scope,
        stale=stale,
        blocked=blocked,
        excused=blocked and bool(stale) and excuses(suite, stale),
    )


def evaluation_of(settings: Settings, recorded: Sequence[Result], lock: Lock | None, scorer: Scorer) -> Evaluation:
    """Of results that are fresh, such as a trial's."""
    gate = gate_of(settings)
    if lock and lock.noise:  # The command line may have given the recording more tries than the file does.
        gate = gate._replace(repeats=max(gate.repeats, lock.noise.tries))
    evaluation = Evaluation(
        mode=settings.retrieval.mode,
        scope=settings.retrieval.kb_scope,
        gate=gate,
        scorer=scorer,
        results=[],
        unlabelled=[result for result in recorded if result.case.unlabelled],
        lock=lock,
        stale=[],
        blocked=False,
        excused=False,
        returned=_returned(recorded),
        top_k=settings.retrieval.top_k,
    )
    return summed_up(evaluation, [result for result in recorded if not result.case.unlabelled])


def summed_up(evaluation: Evaluation, results: list[Result]) -> Evaluation:
    """The evaluation with these as its labelled results."""
    scorer = evaluation.scorer
    off_topic = [result for result in results if not result.case.expect_found]
    has_drafts = any(result.case.origin for result in results)
    return evaluation._replace(
        results=results,
        metrics=scorer.means(result.scores for result in results),
        tags=_summaries(results, scorer, lambda case: set(case.tags)),
        origins=_summaries(results, scorer, lambda case: [case.origin]) if has_drafts else {},
        off_topic_answered=Share(sum(bool(result.docs) for result in off_topic), len(off_topic)),
        unjudged_hits=_unjudged_hits(results),
    )


def _summaries(
    results: list[Result], scorer: Scorer, groups_of: Callable[[Case], Iterable[str]]
) -> dict[str, TagSummary]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        for name in groups_of(result.case):
            groups.setdefault(name, []).append(result)
    return {
        name: TagSummary(
            len(group), sum(not each.failure for each in group), scorer.means(each.scores for each in group)
        )
        for name, group in sorted(groups.items())
    }


def _returned(results: Sequence[Result]) -> Returned:
    blocks = [result.blocks for result in results]
    characters = sum(result.characters for result in results)
    return Returned(round(sum(blocks) / len(results), 2), round(characters / len(results), 2), max(blocks))


def _unjudged_hits(results: list[Result]) -> Share:
    hits = judged = 0
    for result in results:
        if result.scores:
            top = result.docs[:JUDGED_DEPTH]
            hits += len(top)
            judged += len(result.case.grades.keys() & top)
    return Share(hits - judged, hits)
