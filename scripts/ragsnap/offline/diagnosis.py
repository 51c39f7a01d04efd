"""Names the cause of a failure from the fixture's trace, and never guesses beyond it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ragsnap.core.schema import validator
from ragsnap.core.text import counted, listed, printable, quoted
from ragsnap.offline.evaluation import Result

LEGS = {"dense": "dense", "bm25": "BM25"}
# Document -> "dense", "bm25" or "fused" -> its rank there, or None where it was not found.
Ranks = dict[str, dict[str, int | None]]
_NO_TRACE: dict[str, Any] = {"docs": {}}
_UNRANKED = 10**9


class Cause(NamedTuple):
    code: str
    text: str


def usable_trace(result: Result) -> dict[str, Any]:
    """Another program may use the name `trace` for something else."""
    return result.trace if validator("fixture", "trace").accepts(result.trace) else _NO_TRACE


def leg_ranks(result: Result) -> Ranks:
    traced = usable_trace(result)["docs"]
    return {
        doc: {name: traced[doc][name] for name in (*LEGS, "fused") if name in traced[doc]}
        for doc in sorted(result.case.relevant)
        if doc in traced
    }


def main_cause(result: Result, before: Sequence[str] | None = None) -> Cause:
    return next(causes(result, before))


def causes(result: Result, before: Sequence[str] | None = None) -> Iterator[Cause]:
    """The causes of a failure, the most telling first. `before` is the baseline's ranking."""
    failure, case = result.failure, result.case
    if failure is None:
        return
    if not case.expect_found:
        yield Cause(
            "not-empty",
            f"{printable(result.docs[0])} came first, and no similarity floor (retrieval.min-similarity) held it back",
        )
        return
    trace = usable_trace(result)
    once_in_window = (before or ())[: case.window]

    def interest(doc: str) -> tuple[bool, int]:
        return doc not in once_in_window, trace["docs"].get(doc, {}).get("fused") or _rank(doc, result) or _UNRANKED

    for doc in sorted(failure.missing_docs, key=interest):
        yield _document_cause(doc, result, trace, before)
    for keyword, holders in failure.missing_keywords.items():
        traced = trace.get("keywords", {}).get(keyword)
        if not failure.missing_docs or (traced and traced["state"] == "split"):
            yield _keyword_cause(keyword, holders, result, traced)


def _last_near_rank(window: int) -> int:
    return window + max(window, 5)


def _rank(doc: str, result: Result) -> int | None:
    return result.docs.index(doc) + 1 if doc in result.docs else None


def _document_cause(doc: str, result: Result, trace: dict[str, Any], before: Sequence[str] | None) -> Cause:
    name, entry, recorded = printable(doc), trace["docs"].get(doc), _rank(doc, result)
    if entry is None:
        if recorded:
            return _below_window(doc, recorded, "", result, before)
        absence = f"{name} is not among the {counted(len(result.docs), 'recorded document')}"
        return Cause("no-trace", f"{absence if result.docs else 'the lookup returned nothing'}; no trace says why")
    if not entry["inCollection"]:
        hint = f"; the nearest id is {printable(entry['nearest'])}" if "nearest" in entry else ""
        return Cause("not-in-corpus", f"{name} is not in the corpus{hint}")
    if not entry.get("inScope", True):
        own = f"its scope is {quoted(entry['scope'])}" if entry.get("scope") else "it has no scope"
        return Cause("out-of-scope", f"{name} is outside the scope that was searched: {own}")
    return _ranking_cause(doc, entry, trace["depth"], result, before)


def _ranking_cause(doc: str, entry: dict[str, Any], depth: int, result: Result, before: Sequence[str] | None) -> Cause:
    name, window = printable(doc), result.case.window
    ranks = {label: entry[leg] or _UNRANKED for leg, label in LEGS.items() if leg in entry}
    spelled = (f"{leg} {rank if rank < _UNRANKED else f'not in {depth} blocks'}" for leg, rank in ranks.items())
    legs = f" ({', '.join(spelled)})"
    best, worst = min(ranks.values(), default=_UNRANKED), max(ranks.values(), default=_UNRANKED)
    fused = _rank(doc, result) or entry.get("fused") or _UNRANKED
    near = _last_near_rank(window)
    if entry.get("underFloor") and (best <= near or not result.docs):
        return Cause("under-floor", f"{name} is under the similarity floor{legs}")
    if fused <= window:
        return Cause("cut-by-top-k", f"{name} ranks {fused}{legs}, but other documents' blocks used up top-k")
    if fused <= near and not (best <= window and worst > near):
        return _below_window(doc, fused, legs, result, before)
    if len(ranks) < 2:
        return Cause("missed", f"{name} was missed by the dense leg{legs}")
    if best > near:
        return Cause("missed", f"{name} was missed by both legs{legs}")
    finder = "both legs" if worst <= near else f"the {min(ranks, key=ranks.__getitem__)} leg"
    place = f", where it ranks {fused}" if fused < _UNRANKED else ""
    return Cause("lost-in-fusion", f"{name} was found by {finder}{legs} and lost in fusion{place}")


def _below_window(doc: str, rank: int, legs: str, result: Result, before: Sequence[str] | None) -> Cause:
    window, ahead = result.case.window, result.docs[: rank - 1]
    newcomers = (
        [other for other in ahead if other not in before[: before.index(doc)]] if before and doc in before else []
    )
    others = f"overtaken by {listed(newcomers, 3)}" if newcomers else f"behind {listed(ahead, 3)}"
    just = "just " if rank <= _last_near_rank(window) else ""
    return Cause("below-window", f"{printable(doc)} ranks {rank}{legs}, {just}below the window of {window}, {others}")


def _keyword_cause(keyword: str, holders: list[str], result: Result, traced: dict[str, Any] | None) -> Cause:
    word, relevant = quoted(keyword), result.case.relevant
    eligible = [doc for doc in holders if doc in relevant or not relevant]
    if eligible:
        place = f"{printable(eligible[0])} at rank {_rank(eligible[0], result)}"
        return Cause("below-window", f"{word} is in {place}, below the window of {result.case.window}")
    if traced is None:
        seen = f"is only in blocks of {listed(holders, 3)}" if holders else "is in no recorded block"
        return Cause("no-trace", f"{word} {seen}; no trace says why")
    if traced["state"] == "split":
        return Cause("keyword-split", f"{word} is split between chunks: {listed(traced['chunks'], 3)}")
    if traced["state"] == "absent":
        return Cause("keyword-gone", f"{word} is no longer in {listed(relevant, 3) or 'any document in scope'}")
    where = f"{word} is in {listed(traced['chunks'], 3)}, which was not retrieved"
    retrieved = any(key.startswith(f"{doc}#") for key in traced["chunks"] for doc in result.docs)
    return Cause("wrong-passage", f"right document, wrong passage: {where}" if retrieved else where)
