"""Finds the causes of a failure from its trace and from the corpus, and never guesses beyond those."""

import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ragsnap.gate.explain import causes
from ragsnap.gate.explain.causes import Cause, LegRanks
from ragsnap.gate.explain.corpus_facts import CorpusFacts
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.gate.score.checks import Failure
from ragsnap.gate.score.evaluation import Result
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.recording.trace import FUSED, DocTrace, KeywordTrace, Ranks, Trace
from ragsnap.suite.settings.rules import MILVUS, SEEDED
from ragsnap.suite.suite import Suite

_JUST_BELOW = 2


class Before(NamedTuple):
    """What the baseline has of a case and of one of its documents."""

    docs: Sequence[str]
    ranks: Ranks


def recorded_rank(doc: str, result: Result) -> int | None:
    return result.docs.index(doc) + 1 if doc in result.docs else None


def final_rank(doc: str, result: Result, trace: Trace) -> int | None:
    """The last stage ranks more documents than are recorded."""
    ranks = trace.docs[doc].ranks if doc in trace.docs else {}
    later = [rank for stage, rank in ranks.items() if stage not in trace.legs or len(ranks) == 1]
    return recorded_rank(doc, result) or (later[-1] if later else None)


def ranking_cause(doc: str, traced: DocTrace, trace: Trace, result: Result, before: Before) -> Cause:
    window, near = result.case.window, _last_near_rank(result.case.window)
    legs = LegRanks(
        {stage: rank for stage, rank in traced.ranks.items() if stage in trace.legs}, trace.depth, trace.is_own
    )
    final = final_rank(doc, result, trace)
    if traced.under_floor and (_within(_best(legs.ranks), near) or not result.docs):
        return causes.UnderFloor(doc, legs)
    overtakers = _overtakers(doc, final, result, before.docs)
    is_cut = _within(final, window)
    # Where top-k ends the ranking above the window, falling past that end is the loss.
    stage = _losing_stage(traced.ranks, trace, len(result.docs) if is_cut else window, before.ranks)
    if stage and (trace.is_own or stage != FUSED):
        stages = list(traced.ranks)
        so_far = {name: traced.ranks[name] for name in stages[: stages.index(stage) + 1]}
        return causes.LostInStage(doc, stage, so_far, overtakers)
    if final and is_cut:
        return causes.CutByTopK(doc, final, legs, result.blocks, len(result.docs))
    in_window = [leg for leg, rank in legs.ranks.items() if _within(rank, window)]
    if in_window and len(legs.ranks) > 1:
        return causes.LostInFusion(doc, legs, in_window, final, overtakers)
    if final and final <= near:
        return below_window(doc, final, legs, result, before.docs)
    finders = [leg for leg, rank in legs.ranks.items() if _within(rank, near)]
    if finders and len(legs.ranks) > 1:
        return causes.LostInFusion(doc, legs, finders, final, overtakers)
    return causes.Missed(doc, legs)


def below_window(doc: str, rank: int, legs: LegRanks | None, result: Result, before: Sequence[str]) -> Cause:
    window, ahead = result.case.window, result.docs[: rank - 1]
    recorded = None if doc in result.docs else len(result.docs)
    overtakers = _overtakers(doc, rank, result, before)
    return causes.BelowWindow(doc, rank, legs, window, rank <= window + _JUST_BELOW, ahead, overtakers, recorded)


def _losing_stage(ranks: Ranks, trace: Trace, window: int, before: Ranks) -> str:
    """The last stage that was given a document in good standing, and passed it on below the window or not at all."""
    later = [stage for stage in ranks if stage not in trace.legs]
    for at in reversed(range(len(later))):
        stage, feeders = later[at], later[at - 1 : at] or trace.legs
        given, given_before = (_best({name: side.get(name) for name in feeders}) for side in (ranks, before))
        if given is None or _within(ranks[stage], window):
            continue
        # A reranker that used to lift it from there, and no longer does, is to blame too.
        used_to_lift = given_before is not None and given <= given_before and _within(before.get(stage), window)
        dropped = trace.is_own and ranks[stage] is None and given <= (given_before or _last_near_rank(window))
        if given <= window or used_to_lift or dropped:
            return stage
    return ""


def _best(ranks: Ranks) -> int | None:
    return min(filter(None, ranks.values()), default=None)


def _within(rank: int | None, last: int) -> bool:
    return rank is not None and rank <= last


def _last_near_rank(window: int) -> int:
    return window + max(window, 5)


def _overtakers(doc: str, rank: int | None, result: Result, before: Sequence[str]) -> list[str]:
    """Those ahead of it now that were not in the baseline."""
    if doc not in before:
        return []
    ahead_before = before[: before.index(doc)]
    return [other for other in result.docs[: rank and rank - 1] if other not in ahead_before]


class Diagnosis:
    def __init__(self, suite: Suite, lock: Lock | None = None) -> None:
        self._source = suite.settings.source
        self._floor = suite.settings.retrieval.min_similarity
        self._corpus = CorpusFacts(suite, lock)

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self._corpus.ids)

    def explain(self, result: Result, old: BaselineCase | None) -> Cause:
        return self.main_cause(result, old.docs, old.ranks) if old else self.main_cause(result)

    def main_cause(self, result: Result, before: Sequence[str] = (), ranks: Mapping[str, Ranks] | None = None) -> Cause:
        return next(self.causes(result, before, ranks))

    def causes(
        self, result: Result, before: Sequence[str] = (), ranks: Mapping[str, Ranks] | None = None
    ) -> Iterator[Cause]:
        """The most telling first. `before` is the baseline's ranking, and `ranks` its ranks at each stage."""
        failure, case = result.failure, result.case
        if failure is None:
            return
        if failure.emptied:
            yield from map(causes.Emptied, failure.emptied)
            return
        if not case.expect_found:
            yield causes.NotEmpty(result.docs[0], self._source in MILVUS, self._floor)
            return
        trace, once_in_window = result.trace, before[: case.window]

        def interest(doc: str) -> tuple[bool, float]:
            return doc not in once_in_window, final_rank(doc, result, trace) or math.inf

        of_keywords = [self._keyword_cause(word, failure, result, trace, before) for word in failure.missing_keywords]
        # A passage that moved to another document also explains why its old one is no longer found.
        yield from (cause for cause in of_keywords if isinstance(cause, causes.KeywordMoved))
        for doc in sorted(failure.missing_docs, key=interest):
            yield self._document_cause(doc, result, trace, Before(before, (ranks or {}).get(doc, {})))
        for cause in of_keywords:
            is_telling = isinstance(cause, causes.KeywordSplit) or not failure.missing_docs
            if is_telling and not isinstance(cause, causes.KeywordMoved):
                yield cause

    def _document_cause(self, doc: str, result: Result, trace: Trace, before: Before) -> Cause:
        traced, rank = trace.docs.get(doc), recorded_rank(doc, result)
        if self._is_absent(doc, traced, trace, result):
            return self._absence_cause(doc, traced, result)
        if traced is None:
            return (
                below_window(doc, rank, None, result, before.docs) if rank else causes.Untraced(doc, len(result.docs))
            )
        if not traced.in_scope:
            return causes.OutOfScope(doc, traced.scope)
        return ranking_cause(doc, traced, trace, result, before)

    def _is_absent(self, doc: str, traced: DocTrace | None, trace: Trace, result: Result) -> bool:
        if traced and not trace.is_own:
            return not traced.in_collection
        was_seen = doc in result.docs or (traced is not None and any(traced.ranks.values()))
        return not was_seen and self._corpus.is_absent(doc, result.docs)

    def _absence_cause(self, doc: str, traced: DocTrace | None, result: Result) -> Cause:
        if new_id := self._corpus.renamed.get(doc):
            return causes.Renamed(doc, new_id)
        if self._source == SEEDED and (why := (traced and traced.passed_over) or self._corpus.passed_over(doc)):
            return causes.PassedOver(doc, why)
        likely = traced.nearest if traced else ""
        if not likely and (traced is None or traced.in_collection):
            likely = self._nearest.find(doc, result.docs[:5]) or ""
        # A page that was there is no typing slip, and a name that is only like its own proves nothing.
        if self._corpus.was_there(doc) and posixpath.basename(likely) != posixpath.basename(doc):
            likely = ""
        keywords = result.case.keywords
        return causes.NotInCorpus(doc, likely, self._corpus.holders(keywords[0]) if keywords else ())

    def _keyword_cause(
        self, keyword: str, failure: Failure, result: Result, trace: Trace, before: Sequence[str]
    ) -> Cause:
        relevant, holders, traced = result.case.relevant, failure.missing_keywords[keyword], trace.keywords.get(keyword)
        if eligible := [doc for doc in holders if doc in relevant or not relevant]:
            return causes.KeywordBelowWindow(
                keyword, eligible[0], recorded_rank(eligible[0], result), result.case.window
            )
        if traced and traced.state != "absent":
            return _chunk_cause(keyword, traced, result)
        if keyword in failure.near_matches:
            return causes.KeywordDiffers(keyword, failure.near_matches[keyword])
        present = [doc for doc in relevant if doc in self._corpus.ids]
        is_gone = self._corpus.lacks(keyword, present)
        if is_gone and (spelling := self._corpus.spelling(keyword, present)):
            return causes.KeywordDiffers(keyword, spelling)
        elsewhere = (self._corpus.holders(keyword) or holders) if is_gone or (traced and present) else []
        if elsewhere := [doc for doc in elsewhere if doc not in relevant]:
            return causes.KeywordMoved(keyword, present, elsewhere)
        if traced or is_gone:
            return causes.KeywordGone(keyword, relevant, bool(before))
        if found := [doc for doc in present if doc in result.docs and self._corpus.has(keyword, doc)]:
            return causes.KeywordNotReturned(keyword, found[0])
        return causes.KeywordUntraced(keyword, holders)


def _chunk_cause(keyword: str, traced: KeywordTrace, result: Result) -> Cause:
    if traced.state == "split":
        return causes.KeywordSplit(keyword, traced.chunks)
    retrieved = any(key.startswith(f"{doc}#") for key in traced.chunks for doc in result.docs)
    return causes.WrongPassage(keyword, traced.chunks, retrieved)
