"""Walks a document's ranks through the stages of a pipeline, to the one that lost it."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.gate.explain import causes
from ragsnap.gate.explain.causes import Cause, Legs
from ragsnap.gate.score.evaluation import Result
from ragsnap.suite.recording.trace import FUSED, DocTrace, Ranks, Trace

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
    legs = Legs({stage: rank for stage, rank in traced.ranks.items() if stage in trace.legs}, trace.depth, trace.is_own)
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


def below_window(doc: str, rank: int, legs: Legs | None, result: Result, before: Sequence[str]) -> Cause:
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
