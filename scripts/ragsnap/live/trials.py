"""Runs the golden queries under some settings and scores them in memory. No fixture is touched."""

from collections.abc import Sequence

from ragsnap.core.blocks import BlockReader
from ragsnap.core.cases import Case
from ragsnap.core.settings import SEARCH_MODE
from ragsnap.core.suite import Suite
from ragsnap.live.fusion import distinct_docs
from ragsnap.live.recording import look_up
from ragsnap.offline.checks import check
from ragsnap.offline.comparison import Trial
from ragsnap.offline.evaluation import Result
from ragsnap.offline.metrics import Scorer


def run_trial(name: str, suite: Suite, cases: Sequence[Case], scorer: Scorer, is_current: bool) -> Trial:
    settings, reader = suite.settings, BlockReader(suite.settings)
    alone: dict[str, dict[str, float]] = {}
    if settings["lookup.source"] == "milvus":
        from ragsnap.live.retrieval import open_retriever, open_trial_retriever, settled

        with open_retriever(suite) if is_current else open_trial_retriever(suite) as retriever:
            fetched = retriever.fetch_legs(cases, retriever.depth, settings[SEARCH_MODE] == "hybrid")
            lookups = retriever.assemble(cases, fetched)
        tops = [settled(legs, settings["retrieval.top-k"]) for legs in fetched]
        for leg, rankings in (("dense", [top.dense for top in tops]), ("BM25", [top.bm25 for top in tops])):
            pairs = zip(rankings, cases, strict=True)
            rows = [scorer.score(distinct_docs(hits), case.grades) for hits, case in pairs if hits is not None]
            alone |= {leg: means} if (means := scorer.means(rows)) else {}
    else:
        lookups, _ = look_up(suite, cases)
    results = []
    for case, lookup in zip(cases, lookups, strict=True):
        blocks = reader.read(lookup.result)
        docs = blocks.docs
        results.append(Result(case, docs, scorer.score(docs, case.grades), check(case, blocks, docs), lookup.trace))
    return Trial(name, results, alone)
