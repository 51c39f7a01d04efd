"""Finds the causes of a failure from its trace and from the sketches, and never guesses beyond those."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ragsnap.gate.explain import causes
from ragsnap.gate.explain.causes import Cause, LegRanks
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.gate.renames import renames_since
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.checks import Failure
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.recording.sketches import sketch_of
from ragsnap.suite.recording.trace import FUSED, DocTrace, KeywordTrace, Ranks, Trace
from ragsnap.suite.settings.rules import MILVUS, SEEDED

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
    stage, given = _losing_stage(traced.ranks, trace, len(result.docs) if is_cut else window, before.ranks)
    if stage and (trace.is_own or stage != FUSED):
        stages = list(traced.ranks)
        so_far = {name: traced.ranks[name] for name in stages[: stages.index(stage) + 1]}
        return causes.LostInStage(doc, stage, so_far, overtakers, not _within(traced.ranks[stage], given))
    if final and is_cut:
        return causes.CutByTopK(doc, final, legs, len(result.blocks.doc_ids), len(result.docs))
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


def _losing_stage(ranks: Ranks, trace: Trace, window: int, before: Ranks) -> tuple[str, int]:
    """The last stage that was given a document in good standing, and passed it on below the window or not at all.

    It comes with the rank at which it was given the document.
    """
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
            return stage, given
    return "", 0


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
    def __init__(self, run: Run) -> None:
        self._run, self._gone = run, run.lock.gone if run.lock else {}

    @cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self._run.documents)

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return dict(renames_since(self._run.lock, self._run.documents).docs)

    def causes(self, result: Result, old: BaselineCase | None) -> Iterator[Cause]:
        """The most telling first."""
        failure, case, settings = result.failure, result.case, self._run.settings
        if failure is None:
            return
        if not case.expect_found:
            yield causes.NotEmpty(result.docs[0], settings.source in MILVUS, settings.retrieval.min_similarity)
            return
        for doc, percent in failure.cut.items():
            if doc in self._run.documents:
                yield causes.PageCut(doc, percent)
            elif doc not in failure.missing_docs:
                yield causes.NotInCorpus(doc, "")
        trace, (before, ranks) = result.trace, (old.docs, old.ranks) if old else ([], {})

        def interest(doc: str) -> tuple[bool, float]:
            return doc not in before[: case.window], final_rank(doc, result, trace) or math.inf

        for doc in sorted(failure.missing_docs, key=interest):
            yield self._document_cause(doc, result, trace, Before(before, ranks.get(doc, {})))
        for keyword in failure.missing_keywords:
            cause = self._keyword_cause(keyword, failure, result, trace, old)
            if isinstance(cause, causes.KeywordSplit) or not failure.missing_docs:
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
        corpus = self._run.documents
        if doc in corpus or doc in result.docs or (traced and any(traced.ranks.values())):
            return False
        # A team's own source may name its documents otherwise. Then the corpus proves nothing.
        return doc in self._gone or any(other in corpus for other in result.docs)

    def _absence_cause(self, doc: str, traced: DocTrace | None, result: Result) -> Cause:
        if new_id := self._renamed.get(doc):
            return causes.Renamed(doc, new_id)
        why = (traced and traced.passed_over) or self._run.passed_over.get(doc)
        if why and self._run.settings.source == SEEDED:
            return causes.PassedOver(doc, why)
        likely = traced.nearest if traced else ""
        if not likely and (traced is None or traced.in_collection):
            likely = self._nearest.find(doc, result.docs[:5]) or ""
        # A page that was there is no typing slip, and a name that is only like its own proves nothing.
        if doc in self._gone and posixpath.basename(likely) != posixpath.basename(doc):
            likely = ""
        return causes.NotInCorpus(doc, likely)

    def _keyword_cause(
        self, keyword: str, failure: Failure, result: Result, trace: Trace, old: BaselineCase | None
    ) -> Cause:
        relevant, holders = result.case.relevant, failure.missing_keywords[keyword]
        if eligible := [doc for doc in holders if doc in relevant or not relevant]:
            rank = recorded_rank(eligible[0], result)
            return causes.KeywordBelowWindow(keyword, eligible[0], rank, result.case.window)
        # A trace speaks of the pages that the case expected when it was recorded.
        traced = trace.keywords.get(keyword) if trace.docs.keys() >= set(relevant) or not trace.docs else None
        if traced and traced.state != "absent":
            return _chunk_cause(keyword, traced, result)
        if keyword in failure.near_matches:
            return causes.KeywordDiffers(keyword, failure.near_matches[keyword])
        has = {doc: sketch.has.get(keyword) for doc in relevant if (sketch := sketch_of(self._run.sketches, doc))}
        if found := [doc for doc in result.docs if has.get(doc)]:
            return causes.KeywordNotReturned(keyword, found[0])
        if traced or set(has.values()) == {False}:
            was_met = bool(old and keyword in old.case.keywords and keyword not in old.lacks.keywords)
            return causes.KeywordGone(keyword, relevant, was_met)
        return causes.KeywordUntraced(keyword, holders)


def _chunk_cause(keyword: str, traced: KeywordTrace, result: Result) -> Cause:
    if traced.state == "split":
        return causes.KeywordSplit(keyword, traced.chunks)
    retrieved = any(key.startswith(f"{doc}#") for key in traced.chunks for doc in result.docs)
    return causes.WrongPassage(keyword, traced.chunks, retrieved)
