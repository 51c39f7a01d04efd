"""Reads the stages that a team's own pipeline reports, and traces the expected documents through them."""

import re
from collections.abc import Sequence
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import quoted, shorten
from ragsnap.engine.sources.lookup import Lookup, Ranking
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import MISSING, BlockReader, follow, no_match
from ragsnap.suite.recording.trace import DocTrace, Trace
from ragsnap.suite.settings.declarations import LookupSettings

_SEARCH_WORDS = re.compile("bm25|keyword|sparse|lexical|fulltext|splade|dense|vector|knn")
# These outweigh all other signs: "keyword_filter" does not search, nor does a fusion whose legs are listed in part.
_REWORK_WORDS = re.compile("rerank|rescor|filter|fuse|fusion|rrf|merge|dedup|mmr|boost|final")


class StagesError(Exception):
    """The stages cannot be used, but the result is sound."""


def read_stages(reply: Any, docs: Sequence[str], paths: LookupSettings, is_declared: bool) -> list[Ranking]:
    """Unless the path `is_declared` in the settings, what lies there may be something else, such as timings."""
    listed = follow(reply, paths.stages) if paths.stages else None
    if listed is MISSING and is_declared and docs:
        raise no_match("lookup.stages", paths.stages, reply, "the lookup result")
    if listed is MISSING or not listed:
        return []
    stages = _by_name(listed)
    if not is_declared and not any(isinstance(hits, list) for hits in stages.values()):
        return []
    try:
        if not stages:
            raise _malformed(paths, f"it is {shorten(repr(listed), 60)}")
        rankings = [Ranking(name, _doc_ids(name, hits, paths)) for name, hits in stages.items() if hits is not None]
    except InputError as error:
        raise (error if is_declared else StagesError(str(error))) from None
    named = [doc for ranking in rankings for doc in ranking.doc_ids]
    if docs and named and set(docs).isdisjoint(named):
        raise StagesError(
            f"no stage has any document of the result: they name {quoted(named[0])}, and it {quoted(docs[0])}."
        )
    return rankings


def _by_name(listed: Any) -> dict[str, Any]:
    """Some languages keep no order in an object, so a list of objects with one key each will do too."""
    if isinstance(listed, list) and all(isinstance(each, dict) and len(each) == 1 for each in listed):
        stages = {name: hits for each in listed for name, hits in each.items()}
        return stages if len(stages) == len(listed) else {}
    return listed if isinstance(listed, dict) else {}


def _doc_ids(stage: str, hits: Any, paths: LookupSettings) -> list[str]:
    if not isinstance(hits, list):
        raise _malformed(paths, f"the stage {quoted(stage)} is {shorten(repr(hits), 60)}")
    of_block, bare = BlockReader(paths), BlockReader(paths._replace(doc_id=""))
    ids = []
    for number, hit in enumerate(hits, 1):
        try:
            entry = hit[0] if _is_scored(hit) and not paths.doc_id[:1].isdecimal() else hit
            ids.append((of_block if isinstance(entry, dict | list) else bare).id_of(number, entry))
        except InputError:
            problem = f"entry {number} of the stage {quoted(stage)} has no id: {shorten(repr(hit), 60)}"
            raise _malformed(paths, problem) from None
    return ids


def _is_scored(hit: Any) -> bool:
    return isinstance(hit, list) and len(hit) == 2 and type(hit[1]) in (int, float)


def _malformed(paths: LookupSettings, problem: str) -> InputError:
    return InputError(
        f'lookup.stages = "{paths.stages}" must lead to {{stage: [blocks or document ids]}}, but {problem}.'
    )


def with_legs_and_traces(cases: Sequence[Case], lookups: Sequence[Lookup], legs: set[str]) -> list[Lookup]:
    """One query may not show that a stage searches for itself, so what all of them show is gathered in `legs`."""
    legs.update(leg for lookup in lookups for leg in _legs(lookup.stages))
    traced = []
    for case, lookup in zip(cases, lookups, strict=True):
        stages = [ranking._replace(is_leg=ranking.stage in legs) for ranking in lookup.stages]
        traced.append(lookup._replace(stages=stages, trace=_trace(case, stages)))
    return traced


def _legs(stages: Sequence[Ranking]) -> list[str]:
    legs = [ranking.stage for ranking in stages[:1]]
    docs = [set(ranking.doc_ids) for ranking in stages]
    for place, ranking in enumerate(stages[1:], 1):
        name = "".join(filter(str.isalnum, ranking.stage.lower()))
        earlier = set().union(*docs[:place])
        brings_new = not docs[place] <= earlier
        if not _REWORK_WORDS.search(name) and (brings_new or _SEARCH_WORDS.search(name)):
            legs.append(ranking.stage)
    return legs


def _trace(case: Case, stages: Sequence[Ranking]) -> Trace | None:
    if not stages or not case.relevant:
        return None
    ranks = {ranking.stage: {doc: rank for rank, doc in enumerate(ranking.docs, 1)} for ranking in stages}
    docs = {doc: DocTrace({stage: ranked.get(doc) for stage, ranked in ranks.items()}) for doc in sorted(case.relevant)}
    legs = [ranking for ranking in stages if ranking.is_leg]
    depth = max(1, *(len(leg.doc_ids) for leg in legs))
    return Trace(depth, docs, {}, legs=[leg.stage for leg in legs], is_own=True)
