"""What a fixture records in order to explain a failure later: ranks and places, never scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base.schema import validator
from ragsnap.base.text import composed

DENSE, BM25, FUSED, RERANK = "dense", "bm25", "fused", "rerank"
_BUILT_IN_STAGES = (DENSE, BM25, FUSED, RERANK)
_BUILT_IN_LEGS = (DENSE, BM25)

# Stage -> a document's rank there, or None where the stage does not have it. The stages are in pipeline order.
Ranks = Mapping[str, int | None]
_UNRANKED: Ranks = {}


class DocTrace(NamedTuple):
    ranks: Ranks = _UNRANKED
    in_collection: bool = True
    # For a document that is not in the collection, the id that it most likely has now.
    nearest: str = ""
    # Or why its file gave no document, such as "it is a scan with no text".
    passed_over: str = ""
    in_scope: bool = True
    scope: str = ""
    under_floor: bool = False


class KeywordTrace(NamedTuple):
    # "whole", "split" or "absent".
    state: str
    chunks: Sequence[str] = ()


class Trace(NamedTuple):
    # How many blocks of each leg were looked at.
    depth: int
    docs: Mapping[str, DocTrace]
    keywords: Mapping[str, KeywordTrace]
    # The stages that search side by side. Each of the others works on what came before it.
    legs: Sequence[str] = _BUILT_IN_LEGS
    # Of a team's own pipeline, whose stages may have any names and whose collection is unknown.
    is_own: bool = False


NO_TRACE = Trace(1, {}, {})


def trace_from(recorded: Any) -> Trace:
    """Another program may use the name `trace` for something else."""
    if not validator("fixture", "trace").accepts(recorded):
        return NO_TRACE
    docs = {composed(doc): _doc_from(entry) for doc, entry in recorded["docs"].items()}
    keywords = {
        word: KeywordTrace(each["state"], each["chunks"]) for word, each in recorded.get("keywords", {}).items()
    }
    return Trace(recorded["depth"], docs, keywords, recorded.get("legs", _BUILT_IN_LEGS), "legs" in recorded)


def _doc_from(entry: dict[str, Any]) -> DocTrace:
    return DocTrace(
        ranks=entry.get("ranks") or {stage: entry[stage] for stage in _BUILT_IN_STAGES if stage in entry},
        in_collection=entry.get("inCollection", True),
        nearest=entry.get("nearest", ""),
        passed_over=entry.get("passedOver", ""),
        in_scope=entry.get("inScope", True),
        scope=entry.get("scope", ""),
        under_floor=entry.get("underFloor", False),
    )


def trace_json(trace: Trace) -> dict[str, Any]:
    if trace.is_own:
        ranked = {doc: {"ranks": dict(each.ranks)} for doc, each in trace.docs.items()}
        return {"depth": trace.depth, "legs": list(trace.legs), "docs": ranked}
    recorded: dict[str, Any] = {
        "depth": trace.depth,
        "docs": {doc: _doc_json(each) for doc, each in trace.docs.items()},
    }
    if trace.keywords:
        recorded["keywords"] = {
            word: {"state": each.state, "chunks": list(each.chunks)} for word, each in trace.keywords.items()
        }
    return recorded


def _doc_json(doc: DocTrace) -> dict[str, Any]:
    entry: dict[str, Any] = {"inCollection": doc.in_collection}
    if not doc.in_collection:
        hints = {"nearest": doc.nearest, "passedOver": doc.passed_over}
        return entry | {key: hint for key, hint in hints.items() if hint}
    entry["inScope"] = doc.in_scope
    if not doc.in_scope:
        return entry | {"scope": doc.scope}
    return entry | dict(doc.ranks) | ({"underFloor": True} if doc.under_floor else {})
