"""Sweeps settings, with cross-validation. Each index is built once, and its legs are fetched once."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import counted, normalize
from ragsnap.engine.progress import progress
from ragsnap.engine.session import Session
from ragsnap.engine.sources.lookup import Workload
from ragsnap.engine.variants import Variant, is_on_trial, run_variant, untold_keys
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.score.significance import compare_paired
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import index_inputs
from ragsnap.suite.settings.rules import MILVUS, SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.candidates import Candidate, setups, under_each_fusion
from ragsnap.tools.trials.comparison import Floor, Scored, Tuning

if TYPE_CHECKING:
    from ragsnap.engine.pipeline.retrieval import Pipeline

FOLDS = 5
_FLOOR = "retrieval.min-similarity"


class _Outcome(NamedTuple):
    candidate: Candidate
    # One for each case that has a relevant document.
    scores: list[float]

    @property
    def mean(self) -> float:
        return _mean(self.scores)


class _Sweep(NamedTuple):
    """One setup under every fusion."""

    outcomes: list[_Outcome]
    # The floor to choose for the setup as it is, and for its best fusion.
    own_floor: Floor | None
    floor: Floor | None
    # Its best outcome, under that floor if the floor is a gain, and the documents that it then ranks.
    best: Scored
    predicted: dict[str, list[str]]


class Tuner:
    def __init__(
        self, session: Session, suite: Suite, cases: Sequence[Case], tried: Mapping[str, Sequence[str]]
    ) -> None:
        """`tried` has the values for each key, as they were typed."""
        self._session, self._suite, self._cases, self._tried = session, suite, cases, tried
        self._scorer = Scorer([suite.settings.gate.metric])
        scored = [case for case in cases if case.relevant]
        _check_enough(scored)
        self._folds = _folds(scored)
        self._setups = setups(suite, tried, untold_keys(session, suite))

    def workload(self) -> Workload | None:
        """What has to be done before anything can be scored. A setup that cannot work fails here."""
        seeded = [setup.suite for setup in self._setups if setup.suite.settings.source == SEEDED]
        return self._session.engine.workload(seeded) if seeded else None

    def tune(self) -> Tuning:
        swept = {place: self._sweep(self._setups[place]) for place in self._by_index()}
        sweeps = [swept[place] for place in range(len(swept))]
        # The current settings come first, so they win a tie.
        outcomes = [outcome for sweep in sweeps for outcome in sweep.outcomes]
        chosen = [self._best_without(fold, outcomes) for fold in range(FOLDS)]
        held_out = [chosen[fold].scores[place] for place, fold in enumerate(self._folds)]
        change = compare_paired(self._scorer.names[0], outcomes[0].scores, held_out)
        winner = max(sweeps, key=lambda sweep: max(outcome.mean for outcome in sweep.outcomes))
        is_gain = change.delta > 0 and change.reliable
        floor = winner.floor if is_gain else sweeps[0].own_floor
        return Tuning(
            change,
            FOLDS,
            len(outcomes),
            winner.best,
            winner.predicted,
            [Scored(each.candidate.values, each.mean) for each in self._leaders(sweeps)],
            floor,
            advised=winner.best.settings if is_gain else _floor_values(floor),
        )

    def _by_index(self) -> list[int]:
        """The places of the setups, with those that search one collection side by side."""
        groups: dict[str, list[int]] = {}
        for place, (_, suite) in enumerate(self._setups):
            groups.setdefault(repr(index_inputs(suite)) if suite.settings.source == SEEDED else "", []).append(place)
        return [place for places in groups.values() for place in places]

    def _best_without(self, fold: int, outcomes: list[_Outcome]) -> _Outcome:
        places = [place for place, each in enumerate(self._folds) if each != fold]
        return max(outcomes, key=lambda outcome: _mean([outcome.scores[place] for place in places]))

    def _leaders(self, sweeps: list[_Sweep]) -> list[_Outcome]:
        """The best of each setup, or with only one, the best of each kind of fusion."""
        groups = [sweep.outcomes for sweep in sweeps]
        if not self._tried:
            kinds = ("rrf", "weighted")
            groups = [[each for each in groups[0] if kind in each.candidate.values.values()] for kind in kinds]
        return [max(group, key=lambda outcome: outcome.mean) for group in groups]

    def _sweep(self, setup: Candidate) -> _Sweep:
        unreadable = setup.suite.settings.source in MILVUS and self._pipeline(setup.suite).index.unreadable
        candidates = under_each_fusion(setup, self._suite.settings, self._tried, unreadable)
        results: dict[int, list[Result]] = {}
        scores: dict[int, list[float]] = {}
        order = sorted(range(len(candidates)), key=lambda place: _shallowness(candidates[place]))
        if setup.suite.settings.source in MILVUS and setup.suite.settings.rerank.model:
            from ragsnap.engine.pipeline.retrieval import rerank_ahead

            rerank_ahead([self._pipeline(candidates[place].suite) for place in order], self._cases)
        with progress("Tuning", len(candidates), "settings") as bar:
            for place in order:
                results[place] = self._run(candidates[place].suite)
                scores[place] = [result.scores[0] for result in results[place] if result.scores]
                best = max(sorted(results), key=lambda place: _mean(scores[place]))
                results = {best: results[best]}
                bar.update()
        values, suite = candidates[best]
        own_floor, floor = (None if unreadable else self._floor(each) for each in (setup.suite, suite))
        final = self._run(suite.with_values(_floor_values(floor))) if _floor_values(floor) else results[best]
        return _Sweep(
            [_Outcome(candidate, scores[place]) for place, candidate in enumerate(candidates)],
            own_floor,
            floor,
            Scored(values | _floor_values(floor), _mean([result.scores[0] for result in final if result.scores])),
            {result.case.case_id: result.docs for result in final},
        )

    def _run(self, suite: Suite) -> list[Result]:
        variant = Variant("", suite, is_on_trial(suite))
        return run_variant(self._session, variant, self._cases, self._scorer, checked=False).results

    def _pipeline(self, suite: Suite) -> "Pipeline":
        return self._session.engine.pipeline(suite, is_on_trial(suite))

    def _floor(self, suite: Suite) -> Floor | None:
        settings = suite.settings
        if settings.source not in MILVUS or _FLOOR in self._tried or all(case.expect_found for case in self._cases):
            return None
        from ragsnap.tools.trials.floor import choose_floor, levels_of

        pipeline = self._pipeline(suite)
        if pipeline.index.collection.layout.metric == "L2":
            return None
        levels = levels_of(pipeline, self._cases, _folds(self._cases), settings.retrieval.top_k)
        return choose_floor(levels, settings.retrieval.min_similarity)


def _floor_values(floor: Floor | None) -> dict[str, Any]:
    return {_FLOOR: floor.value} if floor and floor.is_gain else {}


def _shallowness(candidate: Candidate) -> tuple[bool, int]:
    """The deepest hybrid search goes first, so that its legs serve all the others."""
    retrieval = candidate.suite.settings.retrieval
    return retrieval.mode == "dense", -retrieval.depth


def _mean(scores: Sequence[float]) -> float:
    return round(math.fsum(scores) / len(scores), 12)


def _folds(cases: Sequence[Case]) -> list[int]:
    """The fold of each case. A repeated query stays within one fold."""
    digests = [hashlib.sha256(normalize(case.query).encode(errors="replace")).digest() for case in cases]
    places = {digest: place for place, digest in enumerate(sorted(set(digests)))}
    return [places[digest] % FOLDS for digest in digests]


def _check_enough(cases: Sequence[Case]) -> None:
    queries = len({normalize(case.query) for case in cases})
    if queries < 2 * FOLDS:
        raise InputError(
            f"Too few cases to tune on: {counted(queries, 'query', 'queries')} with a relevant document, and "
            f"{FOLDS} folds need {2 * FOLDS}. No gain would be reliable. Add cases."
        )
