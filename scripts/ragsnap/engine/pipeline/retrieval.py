"""The built-in search from end to end: legs, fusion, reranking and the cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed
from ragsnap.engine.batching import batched
from ragsnap.engine.pipeline.cut import cut
from ragsnap.engine.pipeline.fusion import Legs, OrderedLegs, fusion_of
from ragsnap.engine.pipeline.legs import Alteration, Fetched, Index
from ragsnap.engine.pipeline.reranking import BlockScores, rerank
from ragsnap.engine.pipeline.tracing import Tracer
from ragsnap.engine.sources.lookup import Lookup, Ranking, scope_of
from ragsnap.engine.store.hits import NEARBY_TIES, Hit, distinct_docs
from ragsnap.engine.store.layout import Row
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks, lookup_result
from ragsnap.suite.recording.lock import Parts
from ragsnap.suite.recording.trace import BM25, DENSE, FUSED, RERANK
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.settings.rules import Stage

_CASES_AT_ONCE = 1000
_DEEPEST = 16_000


class _Stage(NamedTuple):
    name: str
    hits: list[Hit]
    is_leg: bool = False


class _Run(NamedTuple):
    """One query on its way through the stages, with scores as close as `tie` taken for equal."""

    query: str
    tie: float
    stages: list[_Stage]


class Pipeline:
    untold = ()

    def __init__(self, index: Index, settings: Settings, block_scores: BlockScores | None = None) -> None:
        """With `block_scores`, it reranks."""
        self.index, self.block_scores = index, block_scores
        self._settings, self._rerank = settings.retrieval, settings.rerank
        # What runs after fusion, in order. Each appends its ranking to every run. A new stage goes here.
        self._later_stages: list[Callable[[Sequence[_Run]], None]] = []
        if block_scores:
            self._later_stages.append(partial(self._add_reranked, block_scores))
        self.fusion = fusion_of(settings)
        self.falls_back = self._settings.bm25_fallback and index.unreadable and self.fusion.kind != "dense"
        if self.falls_back:
            self.fusion = self.fusion.by_bm25_alone()
        # The trace looks deeper than top-k, even where fusion does not.
        self._depth = max(self.fusion.depth, 2 * self._settings.top_k, self._rerank.depth if block_scores else 0)

    @property
    def resolved(self) -> Parts:
        resolved = dict(self.index.resolved)
        if self.falls_back:
            resolved[Stage.FUSION.value] = {"bm25-alone": True}
        if self.block_scores:
            resolved[Stage.RERANK.value] = self.block_scores.resolved
        return resolved

    def look_up(self, cases: Sequence[Case]) -> list[Lookup]:
        _refuse_params(cases)
        return [lookup for batch in batched(cases, _CASES_AT_ONCE) for lookup in self._look_up_batch(batch)]

    def rank(self, cases: Sequence[Case]) -> list[list[str]]:
        _refuse_params(cases)
        return [distinct_docs(top) for top in self._tops(cases, self._fetched(cases).ordered)]

    def fetch(self, cases: Sequence[Case], deeper: int = 1, alter: Alteration | None = None) -> list[Legs]:
        """The first half of a lookup: the legs, at least `deeper` times as deep as usual and in no set order."""
        legs = self._fetched(cases, deeper, alter).legs
        return [Legs(each.dense, None) for each in legs] if self.fusion.kind == "dense" else legs

    def finish(self, cases: Sequence[Case], legs: Sequence[Legs]) -> list[Blocks]:
        """The second half, on legs that the caller may have changed."""
        tops = self._tops(cases, OrderedLegs(legs))
        rows = self.index.rows(hit.key for top in tops for hit in top)
        return [Blocks([hit.doc for hit in top], [rows[hit.key].text for hit in top]) for top in tops]

    def to_rerank(self, cases: Sequence[Case]) -> Iterator[tuple[str, list[Hit]]]:
        """Each query with the blocks that fusion hands to the reranker."""
        for case, hits in zip(cases, self._fetched(cases).ordered.fused(self.fusion, self._depth), strict=True):
            yield case.query, list(islice(hits, self._rerank.depth))

    def _fetched(self, cases: Sequence[Case], deeper: int = 1, alter: Alteration | None = None) -> Fetched:
        depth = min(self._depth * deeper, _DEEPEST)
        with_bm25 = self.fusion.kind != "dense" and alter is None  # Other vectors change only the dense leg.
        return self.index.fetch(cases, self._settings.kb_scope, depth, with_bm25, alter)

    def _tops(self, cases: Sequence[Case], ordered: OrderedLegs) -> list[list[Hit]]:
        """The blocks alone. Where fusion is the last stage, it need go no further than the cut."""
        if not self._later_stages:
            return [self._cut(hits) for hits in ordered.fused(self.fusion, self._depth)]
        runs = self._fused_runs(cases, ordered)
        self._add_later_stages(runs)
        return [self._cut(run.stages[-1].hits) for run in runs]

    def _fused_runs(self, cases: Sequence[Case], ordered: OrderedLegs) -> list[_Run]:
        runs = []
        for case, legs, fused in zip(cases, ordered.legs, ordered.fused(self.fusion, self._depth), strict=True):
            stages = [_Stage(DENSE, legs.dense[: self._depth], is_leg=True)]
            if legs.bm25 is not None and self.fusion.kind != "dense":
                stages.append(_Stage(BM25, legs.bm25[: self._depth], is_leg=True))
            runs.append(_Run(case.query, ordered.tie, [*stages, _Stage(FUSED, list(fused))]))
        return runs

    def _add_later_stages(self, runs: Sequence[_Run]) -> None:
        for add_stage in self._later_stages:
            add_stage(runs)

    def _add_reranked(self, scores: BlockScores, runs: Sequence[_Run]) -> None:
        depth, weight = self._rerank.depth, self._rerank.weight
        scores.learn((run.query, run.stages[-1].hits[:depth]) for run in runs)
        for query, tie, stages in runs:
            first, rest = stages[-1].hits[:depth], stages[-1].hits[depth:]
            stages.append(_Stage(RERANK, rerank(first, scores.of(query, first), weight, tie) + rest))

    def _cut(self, hits: Iterable[Hit]) -> list[Hit]:
        return cut(hits, attrgetter("doc"), self._settings)

    def _look_up_batch(self, cases: Sequence[Case]) -> list[Lookup]:
        # Beside each run go those that score noise alone could have given instead.
        fetched = self._fetched(cases)
        orders = [fetched.ordered, *(OrderedLegs(fetched.legs, tie) for tie in NEARBY_TIES)]
        runs = list(zip(*(self._fused_runs(cases, ordered) for ordered in orders), strict=True))
        self._add_later_stages([run for possible in runs for run in possible])
        outcomes = [_distinct([run.stages for run in possible]) for possible in runs]
        rows = self.index.rows(hit.key for each in outcomes for stages in each for hit in self._cut(stages[-1].hits))
        tracer = Tracer(self.index.inventory, cases, self._depth, self.fusion.floor)

        def lookup(case: Case, stages: list[_Stage]) -> Lookup:
            last = stages[-1]
            top, reranked = self._cut(last.hits), last.hits[: self._rerank.depth] if last.name == RERANK else []
            rankings = [Ranking(name, [hit.doc for hit in hits], is_leg) for name, hits, is_leg in stages]
            trace = tracer.trace(case, scope_of(case, self._settings), rankings, [rows[hit.key] for hit in top])
            blocks = [self._block(hit, rows[hit.key], hit in reranked) for hit in top]
            return Lookup(lookup_result(blocks), rankings, trace)

        return [
            lookup(case, main)._replace(equivalents=[lookup(case, other) for other in others])
            for case, (main, *others) in zip(cases, outcomes, strict=True)
        ]

    def _block(self, hit: Hit, row: Row, is_reranked: bool) -> dict[str, Any]:
        label = self.index.collection.layout.metric.lower() if self.fusion.kind == "dense" else self.fusion.kind
        label = RERANK if is_reranked else label
        score = round(-hit.score if label == "l2" else hit.score, 6) + 0.0
        source: dict[str, Any] = {"docId": hit.doc, "evidenceKey": hit.key, "title": row.title}
        if row.page:
            source["page"] = row.page
        return source | {"content": row.text, "score": score, "scoreLabel": label}


def rerank_ahead(pipelines: Sequence[Pipeline], cases: Sequence[Case]) -> None:
    """Scores all that these pipelines will rerank, so that a service is asked once for each query."""
    asked: dict[BlockScores, list[Iterable[tuple[str, list[Hit]]]]] = {}
    for pipeline in pipelines:
        if scores := pipeline.block_scores:
            asked.setdefault(scores, []).append(pipeline.to_rerank(cases))
    for scores, queries in asked.items():
        scores.learn(chain.from_iterable(queries))


def _distinct(outcomes: list[list[_Stage]]) -> list[list[_Stage]]:
    return [stages for at, stages in enumerate(outcomes) if stages not in outcomes[:at]]


def _refuse_params(cases: Sequence[Case]) -> None:
    if names := [case.case_id for case in cases if case.params]:
        raise InputError(
            f"The built-in search has no place for `params`, and would ignore those of {listed(names)}. "
            "Take them out of the golden set, or use a lookup of your own (docs/sources.md)."
        )
