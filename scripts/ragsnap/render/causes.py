"""Why a case fails, in plain words: what it lacks, and the cause behind that."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.explain import causes
from ragsnap.gate.explain.causes import Cause, LegRanks
from ragsnap.gate.score.checks import Failure
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.trace import BM25, DENSE, FUSED, RERANK, Ranks

_PASSED_OVER = {
    corpus.OTHER_TYPE: "ragsnap does not read files of its type",
    corpus.NOT_INCLUDED: "no pattern in corpus.include matches it",
    corpus.EXCLUDED: "corpus.exclude matches it",
}
_STAGES = {DENSE: "search by meaning", BM25: "keyword search", FUSED: "the combined search", RERANK: "the reranker"}
HOW_TO_TRACE = "To see which step lost it, record it again, and have your own lookup return its stages (lookup.stages)"


class Wording(NamedTuple):
    code: str
    text: str


def stage_label(stage: str) -> str:
    return "BM25" if stage == BM25 else printable(stage)


def ordinal(rank: int) -> str:
    ending = "th" if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{ending}"


def expectation(case: Case) -> str:
    if case.unlabelled:
        return "no labels yet"
    if not case.expect_found:
        return "no result"
    docs = f"{case.match + ' of ' if len(case.relevant) > 1 else ''}{listed(case.relevant, 10)}"
    parts = [part for part in (docs, listed([quoted(keyword) for keyword in case.keywords], 10)) if part]
    return f"{' with '.join(parts)} in the top {case.window}"


def reason(case: Case, failure: Failure | None) -> str:
    if failure is None:
        return ""
    if not case.expect_found:
        return f"expected nothing, and got {counted(failure.blocks, 'passage')}"
    absent = failure.missing_docs
    parts = [
        f"{printable(doc)} lost {percent}% of its words" for doc, percent in failure.cut.items() if doc not in absent
    ]
    if len(absent) > 1 and case.match == "any":
        parts.append(f"none of {listed(absent)} is in the top {case.window}")
    elif absent:
        parts.append(f"{listed(absent)} {'is' if len(absent) == 1 else 'are'} not in the top {case.window}")
    if absent and failure.docs < min(case.window, failure.blocks):
        parts[-1] += f" (the {failure.blocks:,} passages come from only {counted(failure.docs, 'page')})"
    if failure.missing_keywords:
        keywords = listed([quoted(word) for word in failure.missing_keywords])
        parts.append(f"the passage with {keywords} is not in the top {case.window}")
    return "; ".join(parts)


def cause_text(cause: Cause) -> str:
    return wording(cause).text


def wording(cause: Cause) -> Wording:
    if isinstance(cause, causes.NotEmpty):
        return Wording("not-empty", f"{printable(cause.first)} came first{_floor(cause)}")
    if isinstance(cause, causes.AbsenceCause):
        return _absence_wording(cause, printable(cause.doc))
    if isinstance(cause, causes.RankingCause):
        return _ranking_wording(cause, printable(cause.doc))
    return _keyword_wording(cause, quoted(cause.keyword))


def _floor(cause: causes.NotEmpty) -> str:
    if not cause.can_have_floor:
        return ""
    if cause.floor is None:
        return ", and no similarity floor (retrieval.min-similarity) held it back"
    return f", and the similarity floor (retrieval.min-similarity = {cause.floor:g}) is too low to hold it back"


def _stage_name(stage: str, is_own: bool) -> str:
    return f"the {printable(stage)} stage" if is_own or stage not in _STAGES else _STAGES[stage]


def _places(ranks: Ranks, is_own: bool) -> str:
    """As in `keyword search ranks it 3rd, search by meaning misses it`."""
    places = {stage: f"ranks it {ordinal(rank)}" if rank else "misses it" for stage, rank in ranks.items()}
    return ", ".join(f"{_stage_name(stage, is_own)} {place}" for stage, place in places.items())


def _legs(legs: LegRanks | None) -> str:
    return f" ({_places(legs.ranks, legs.is_own)})" if legs and legs.ranks else ""


def _overtaken(overtakers: Sequence[str]) -> str:
    return f", overtaken by {listed(overtakers, 3)}" if overtakers else ""


def _absence_wording(cause: causes.AbsenceCause, name: str) -> Wording:
    match cause:
        case causes.Untraced(recorded=0):
            return Wording("no-trace", f"the lookup returned nothing. {HOW_TO_TRACE}")
        case causes.Untraced():
            return Wording("no-trace", f"{name} did not come back. {HOW_TO_TRACE}")
        case causes.NotInCorpus():
            hint = f"; the nearest id is {printable(cause.nearest)}" if cause.nearest else ""
            return Wording("not-in-corpus", f"{name} is not in the corpus{hint}")
        case causes.PageCut():
            return Wording("emptied", f"{name} lost {cause.percent}% of its words, and no other page took them over")
        case causes.Renamed():
            renamed = f"{name} is not in the corpus: it was renamed to {printable(cause.new_id)}"
            return Wording("not-in-corpus", f"{renamed}. `{command('relabel')}` moves the label")
        case causes.PassedOver():
            why = printable(_PASSED_OVER.get(cause.why, cause.why))
            return Wording("passed-over", f"{name} was passed over: {why}")
        case causes.OutOfScope():
            own = f"its scope is {quoted(cause.scope)}" if cause.scope else "it has no scope"
            return Wording("out-of-scope", f"{name} is outside the scope that was searched: {own}")


def _ranking_wording(cause: causes.RankingCause, name: str) -> Wording:
    match cause:
        case causes.UnderFloor():
            return Wording("under-floor", f"{name} is under the similarity floor{_legs(cause.legs)}")
        case causes.CutByTopK():
            held = f"the {counted(cause.blocks, 'passage')} that top-k allows come from {counted(cause.docs, 'page')}"
            return Wording("cut-by-top-k", f"{name} would be {ordinal(cause.rank)}{_legs(cause.legs)}, but {held}")
        case causes.BelowWindow():
            place = f"{name} is {ordinal(cause.rank)}{_legs(cause.legs)}"
            window = f"{'just ' * cause.is_near}outside the top {cause.window}"
            others = _overtaken(cause.overtakers) or f", behind {listed(cause.ahead, 3)}"
            if cause.recorded is not None:
                others += f"; top-k ends the results after {counted(cause.recorded, 'page')}"
            return Wording("below-window", f"{place}, {window}{others}")
        case causes.Missed():
            return Wording("missed", f"no search has {name} near the top{_legs(cause.legs)}")
        case causes.LostInFusion():
            together = f"together, {ordinal(cause.rank)}" if cause.rank else "together, they leave it out"
            places = _places(cause.legs.ranks, cause.legs.is_own)
            return Wording("lost-in-fusion", f"for {name}, {places}; {together}{_overtaken(cause.overtakers)}")
        case causes.LostInStage():
            is_own = not _STAGES.keys() >= cause.ranks.keys()
            deed = f"pushed {name} down" if cause.is_pushed_down else f"no longer lifts {name}"
            lost = f"{_stage_name(cause.stage, is_own)} {deed} ({_places(cause.ranks, is_own)})"
            return Wording(f"lost-in-{printable(cause.stage)}", lost + _overtaken(cause.overtakers))


def _keyword_wording(cause: causes.KeywordCause, word: str) -> Wording:
    match cause:
        case causes.KeywordBelowWindow():
            place = f"{printable(cause.doc)}, which is {ordinal(cause.rank or 0)}"
            return Wording("below-window", f"{word} is in {place}, outside the top {cause.window}")
        case causes.KeywordUntraced():
            seen = f"only in passages of {listed(cause.holders, 3)}" if cause.holders else "in no passage"
            return Wording("no-trace", f"{word} is {seen} that came back")
        case causes.KeywordSplit():
            return Wording("keyword-split", f"{word} is split between two passages: {listed(cause.chunks, 3)}")
        case causes.KeywordGone():
            where = listed(cause.docs, 3) or "any page in scope"
            return Wording("keyword-gone", f"{word} is {'no longer' if cause.was_there else 'not'} in {where}")
        case causes.KeywordDiffers():
            near = f"{word} differs from the text in markup or punctuation"
            return Wording("keyword-differs", f"{near}: the text has {quoted(cause.spelled, 300)}")
        case causes.KeywordNotReturned():
            where = f"{word} is in {printable(cause.doc)}, but in none of its passages that came back"
            return Wording("wrong-passage", f"right page, wrong passage: {where}")
        case causes.WrongPassage():
            where = f"{word} is in {listed(cause.chunks, 3)}, which did not come back"
            return Wording("wrong-passage", "right page, wrong passage: " * cause.document_retrieved + where)
