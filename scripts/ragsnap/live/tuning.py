"""Sweeps fusion settings over legs that were fetched once, with cross-validation."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

from ragsnap.core.cases import Case
from ragsnap.core.errors import InputError
from ragsnap.core.settings import SEARCH_MODE
from ragsnap.core.suite import Suite
from ragsnap.core.text import counted, normalize
from ragsnap.live.fusion import Fusion, distinct_docs, fuse, fusion_of
from ragsnap.live.progress import progress
from ragsnap.live.retrieval import open_retriever, settled
from ragsnap.offline.comparison import Tuning
from ragsnap.offline.metrics import Scorer
from ragsnap.offline.significance import compare_paired

FOLDS = 5
_DEPTHS = (20, 50, 100)
_RRF_CONSTANTS = (1, 5, 10, 20, 40, 60, 100)
_DENSE_WEIGHTS = tuple(step / 10 for step in range(11))


def tune(suite: Suite, cases: Sequence[Case]) -> Tuning:
    settings, metric, top_k = suite.settings, suite.settings["gate.metric"], suite.settings["retrieval.top-k"]
    scorer, folds = Scorer([metric]), _folds(cases)
    current = fusion_of(settings)
    candidates = _candidates(current, top_k)
    depth = max(candidate.depth for candidate in candidates)
    with open_retriever(suite.overridden({SEARCH_MODE: "hybrid"})) as retriever:
        legs = [settled(fetched, depth) for fetched in retriever.fetch_legs(cases, depth, with_bm25=True)]

    def ranking(index: int, fusion: Fusion) -> list[str]:
        return distinct_docs(fuse(legs[index], fusion)[:top_k])

    scores: dict[Fusion, dict[int, float]] = {}
    with progress("Tuning", len(candidates), "settings") as bar:
        for fusion in candidates:
            rows = {index: scorer.score(ranking(index, fusion), cases[index].grades) for index in folds}
            scores[fusion] = {index: row[0] for index, row in rows.items() if row}
            bar.update()

    def mean(fusion: Fusion, without: int | None = None) -> float:
        kept = [score for index, score in scores[fusion].items() if folds[index] != without]
        return round(math.fsum(kept) / len(kept), 12)

    # The current settings come first, so they win a tie.
    chosen = [max(candidates, key=lambda fusion: mean(fusion, fold)) for fold in range(FOLDS)]
    held_out = [scores[chosen[fold]][index] for index, fold in folds.items()]
    best = max(candidates, key=mean)
    leaders = (max((each for each in candidates if each.kind == kind), key=mean) for kind in ("rrf", "weighted"))
    return Tuning(
        compare_paired(metric, list(scores[current].values()), held_out),
        FOLDS,
        len(candidates),
        _settings_of(best, current),
        mean(best),
        {case.case_id: ranking(index, best) for index, case in enumerate(cases)},
        [(_settings_of(leader, current), mean(leader)) for leader in leaders],
    )


def _folds(cases: Sequence[Case]) -> dict[int, int]:
    """The fold of each case that has a relevant document. A repeated query stays within one fold."""
    digests = {
        index: hashlib.sha256(normalize(case.query).encode(errors="replace")).digest()
        for index, case in enumerate(cases)
        if case.relevant
    }
    places = {digest: place for place, digest in enumerate(sorted(set(digests.values())))}
    if len(places) < 2 * FOLDS:
        raise InputError(
            f"Too few cases to tune on: {counted(len(places), 'query', 'queries')} with a relevant document, and "
            f"{FOLDS} folds need {2 * FOLDS}. No gain would be reliable. Add cases."
        )
    return {index: places[digest] % FOLDS for index, digest in digests.items()}


def _candidates(current: Fusion, top_k: int) -> list[Fusion]:
    candidates = [current]
    for depth in dict.fromkeys([current.depth, *(max(depth, top_k) for depth in _DEPTHS)]):
        candidates += [current._replace(kind="rrf", depth=depth, rrf_k=constant) for constant in _RRF_CONSTANTS]
        candidates += [current._replace(kind="weighted", depth=depth, dense_weight=mix) for mix in _DENSE_WEIGHTS]
    return list(dict.fromkeys(candidates))


def _settings_of(fusion: Fusion, current: Fusion) -> dict[str, Any]:
    if fusion.kind == "dense":
        return {"search.mode": "dense"}
    mode: dict[str, Any] = {"search.mode": "hybrid"} if current.kind == "dense" else {}
    mix = {"rrf-k": fusion.rrf_k} if fusion.kind == "rrf" else {"dense-weight": fusion.dense_weight}
    return mode | {"fusion": fusion.kind} | mix | {"depth": fusion.depth}
