"""Why a case fails, in words: the check that it breaks, and the cause behind that."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.explain import causes
from ragsnap.gate.explain.causes import Cause, LegRanks
from ragsnap.gate.score.checks import Failure
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.trace import BM25, DENSE, Ranks

_PASSED_OVER = {
    corpus.OTHER_TYPE: "ragsnap does not read files of its type",
    corpus.NOT_INCLUDED: "no pattern in corpus.include matches it",
    corpus.EXCLUDED: "corpus.exclude matches it",
}


class Wording(NamedTuple):
    code: str
    text: str


def stage_label(stage: str) -> str:
    return "BM25" if stage == BM25 else printable(stage)


def reason(case: Case, failure: Failure | None) -> str:
    if failure is None:
        return ""
    if failure.emptied:
        return f"{listed(failure.emptied)} was emptied"
    if not case.expect_found:
        return f"expected nothing, and got {counted(failure.blocks, 'block')}"
    absent, parts = failure.missing_docs, []
    if len(absent) > 1 and case.match == "any":
        parts.append(f"none of {listed(absent)} is in the top {case.window}")
    elif absent:
        parts.append(f"{listed(absent)} {'is' if len(absent) == 1 else 'are'} not in the top {case.window}")
    if absent and failure.docs < min(case.window, failure.blocks):
        parts[0] += f" (the {failure.blocks:,} recorded blocks hold only {counted(failure.docs, 'document')})"
    if failure.missing_keywords:
        where = "a relevant document in " if case.relevant else ""
        keywords = listed([quoted(word) for word in failure.missing_keywords])
        parts.append(f"no block of {where}the top {case.window} has {keywords}")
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


def _legs(legs: LegRanks | None) -> str:
    if legs is None:
        return ""
    return _ranks(legs.ranks, "not returned" if legs.is_own else f"not in {legs.depth} blocks")


def _ranks(ranks: Ranks, absent: str) -> str:
    return f" ({', '.join(f'{stage_label(stage)} {rank or absent}' for stage, rank in ranks.items())})" if ranks else ""


def _searchers(stages: Sequence[str], is_own: bool) -> str:
    if is_own:
        return f"the {listed(stages)} {'stage' if len(stages) == 1 else 'stages'}"
    return "both legs" if len(stages) > 1 else f"the {stage_label(stages[0] if stages else DENSE)} leg"


def _overtaken(overtakers: Sequence[str]) -> str:
    return f", overtaken by {listed(overtakers, 3)}" if overtakers else ""


def _absence_wording(cause: causes.AbsenceCause, name: str) -> Wording:
    match cause:
        case causes.Untraced(recorded=0):
            return Wording("no-trace", "the lookup returned nothing; no trace says why")
        case causes.Untraced(recorded=1):
            return Wording("no-trace", f"{name} is not the one recorded document; no trace says why")
        case causes.Untraced():
            recorded = counted(cause.recorded, "recorded document")
            return Wording("no-trace", f"{name} is not among the {recorded}; no trace says why")
        case causes.NotInCorpus():
            hint = f"; the nearest id is {printable(cause.nearest)}" if cause.nearest else ""
            hint += f"; its keyword now stands in {listed(cause.holders, 3)}" if cause.holders else ""
            return Wording("not-in-corpus", f"{name} is not in the corpus{hint}")
        case causes.Emptied():
            return Wording("emptied", f"{name} has next to no text left, and no other page took that over")
        case causes.Renamed():
            renamed = f"{name} is not in the corpus: it was renamed to {printable(cause.new_id)}"
            return Wording("not-in-corpus", f"{renamed}. `{command('relabel')}` moves the label")
        case causes.PassedOver():
            return Wording(
                "passed-over", f"{name} was passed over: {printable(_PASSED_OVER.get(cause.why, cause.why))}"
            )
        case causes.OutOfScope():
            own = f"its scope is {quoted(cause.scope)}" if cause.scope else "it has no scope"
            return Wording("out-of-scope", f"{name} is outside the scope that was searched: {own}")


def _ranking_wording(cause: causes.RankingCause, name: str) -> Wording:
    match cause:
        case causes.UnderFloor():
            return Wording("under-floor", f"{name} is under the similarity floor{_legs(cause.legs)}")
        case causes.CutByTopK():
            place = f"{name} ranks {cause.rank}{_legs(cause.legs)}"
            held = f"the {counted(cause.blocks, 'recorded block')} hold only {counted(cause.docs, 'document')}"
            return Wording("cut-by-top-k", f"{place} among documents, but top-k counts blocks, and {held}")
        case causes.BelowWindow():
            place = f"{name} ranks {cause.rank}{_legs(cause.legs)}"
            window = f"{'just ' if cause.is_near else ''}below the window of {cause.window}"
            others = _overtaken(cause.overtakers) or f", behind {listed(cause.ahead, 3)}"
            if cause.recorded is not None:
                others += f"; top-k cut the recorded list at {counted(cause.recorded, 'document')}"
            return Wording("below-window", f"{place}, {window}{others}")
        case causes.Missed():
            who = _searchers(list(cause.legs.ranks), cause.legs.is_own)
            return Wording("missed", f"{name} was missed by {who}{_legs(cause.legs)}")
        case causes.LostInFusion():
            found = f"{name} was found by {_searchers(cause.finders, cause.legs.is_own)}{_legs(cause.legs)}"
            place = f", where it ranks {cause.rank}" if cause.rank else ""
            return Wording("lost-in-fusion", f"{found} and lost in fusion{place}{_overtaken(cause.overtakers)}")
        case causes.LostInStage():
            stage, ranks = printable(cause.stage), _ranks(cause.ranks, "not returned")
            return Wording(
                f"lost-in-{stage}", f"{name} was lost in the {stage} stage{ranks}{_overtaken(cause.overtakers)}"
            )


def _keyword_wording(cause: causes.KeywordCause, word: str) -> Wording:
    match cause:
        case causes.KeywordBelowWindow():
            place = f"{printable(cause.doc)} at rank {cause.rank}"
            return Wording("below-window", f"{word} is in {place}, below the window of {cause.window}")
        case causes.KeywordUntraced():
            seen = f"is only in blocks of {listed(cause.holders, 3)}" if cause.holders else "is in no recorded block"
            return Wording("no-trace", f"{word} {seen}; no trace says why")
        case causes.KeywordSplit():
            return Wording("keyword-split", f"{word} is split between chunks: {listed(cause.chunks, 3)}")
        case causes.KeywordGone():
            where = listed(cause.docs, 3) or "any document in scope"
            return Wording("keyword-gone", f"{word} is {'no longer' if cause.is_in_baseline else 'not'} in {where}")
        case causes.KeywordMoved():
            moved = f"{word} is no longer in {listed(cause.docs, 3)}"
            return Wording("keyword-gone", f"{moved}, and now stands in {listed(cause.holders, 3)}")
        case causes.KeywordDiffers():
            near = f"{word} differs from the text in markup or punctuation"
            return Wording("keyword-differs", f"{near}: the text has {quoted(cause.spelled, 300)}")
        case causes.KeywordNotReturned():
            where = f"{word} is in {printable(cause.doc)}, but whole in none of its recorded blocks"
            return Wording("wrong-passage", f"right document, wrong passage: {where}")
        case causes.WrongPassage():
            where = f"{word} is in {listed(cause.chunks, 3)}, which was not retrieved"
            lead = "right document, wrong passage: " if cause.document_retrieved else ""
            return Wording("wrong-passage", lead + where)
