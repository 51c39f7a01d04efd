"""Runs the golden queries under other settings or on other documents, and scores them in memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ragsnap.engine.pipeline.cut import cut
from ragsnap.engine.session import Session
from ragsnap.engine.sources.lookup import Lookup
from ragsnap.gate.score.evaluation import Result, result_of
from ragsnap.gate.score.metrics import Scorer, Scores
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.trace import trace_json
from ragsnap.suite.settings.declarations import DECLARED, SEARCH_MODE, Settings
from ragsnap.suite.settings.rules import INDEX_STAGES, MILVUS
from ragsnap.suite.suite import Suite


class Trial(NamedTuple):
    name: str
    results: list[Result]
    # Leg -> the means that it scores by itself.
    legs_alone: dict[str, dict[str, float]]


class Variant(NamedTuple):
    name: str
    # Its settings, and through corpus.path its documents.
    suite: Suite
    # False for the suite as it is, which may bring the seeded collection up to date.
    on_trial: bool = True
    # Answers in place of the suite's source, as that would under a fault.
    stand_in: Callable[[Sequence[Case]], Sequence[Blocks]] | None = None


def is_on_trial(suite: Suite) -> bool:
    """Whether the command line asks for another collection than the settings file does."""
    settings = suite.settings
    asked = (DECLARED[key] for key in settings.flagged if DECLARED[key].rule.stage in INDEX_STAGES)
    return any(settings.value(each.key) != settings.in_file.get(each.key, each.default) for each in asked)


def untold_keys(session: Session, suite: Suite) -> list[str]:
    """The settings that a team's own lookup could be told, and has no place for."""
    if suite.settings.source in MILVUS:
        return []
    retriever = session.retriever(suite)
    is_told = {SEARCH_MODE: retriever.takes_mode, "retrieval.top-k": retriever.takes_top_k}
    return [key for key, told in is_told.items() if not told]


def run_variant(
    session: Session, variant: Variant, cases: Sequence[Case], scorer: Scorer, checked: bool = True
) -> Trial:
    """No fixture is touched. Results that need not be `checked` have only their documents and scores."""
    if variant.stand_in:
        replies = zip(cases, variant.stand_in(cases), strict=True)
        return Trial(variant.name, [result_of(case, blocks, scorer) for case, blocks in replies], {})
    retriever, settings = session.retriever(variant.suite, variant.on_trial), variant.suite.settings
    if not checked:
        ranked = zip(cases, retriever.rank(cases), strict=True)
        return Trial(
            variant.name, [Result(case, docs, scorer.score(docs, case.grades), None) for case, docs in ranked], {}
        )
    lookups, reader = retriever.look_up(cases), BlockReader(settings.lookup)
    results = [
        result_of(case, reader.read(lookup.result), scorer, trace_json(lookup.trace) if lookup.trace else None)
        for case, lookup in zip(cases, lookups, strict=True)
    ]
    return Trial(variant.name, results, _legs_alone(cases, lookups, scorer, settings))


def _legs_alone(
    cases: Sequence[Case], lookups: Sequence[Lookup], scorer: Scorer, settings: Settings
) -> dict[str, dict[str, float]]:
    retrieval = settings.retrieval if settings.source in MILVUS else settings.retrieval._replace(blocks_per_doc=None)
    scores: dict[str, list[Scores | None]] = {}
    for case, lookup in zip(cases, lookups, strict=True):
        for leg in (ranking for ranking in lookup.stages if ranking.is_leg):
            docs = list(dict.fromkeys(cut(leg.doc_ids, str, retrieval)))
            scores.setdefault(leg.stage, []).append(scorer.score(docs, case.grades))
    return {leg: means for leg, rows in scores.items() if (means := scorer.means(rows))}
