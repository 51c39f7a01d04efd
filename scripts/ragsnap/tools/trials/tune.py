"""Sweeps settings, with cross-validation. Each index is built once, and its legs are fetched once."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import counted, folded
from ragsnap.engine.progress import notify, progress
from ragsnap.engine.session import Session
from ragsnap.engine.variants import Runner, Trial, Variant, is_searched_here, is_within_noise
from ragsnap.gate.score.significance import MetricChange, compare_paired
from ragsnap.suite.cases.golden import EXTRACTED, Case, labelled, load_cases
from ragsnap.suite.settings.rules import INDEX_STAGES, SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.candidates import Contender, setups, under_each_fusion
from ragsnap.tools.trials.floor import FLOOR, Floor, choose_floor

FOLDS = 5


class Scored(NamedTuple):
    settings: dict[str, Any]
    # For each case that has a relevant document: the score of each try.
    tries: list[list[float]]
    # And their mean.
    scores: list[float]

    @property
    def mean(self) -> float:
        return _mean(self.scores)


class Tuning(NamedTuple):
    # The current settings against those chosen without seeing the case.
    held_out: MetricChange
    is_gain: bool
    candidates: int
    # What scores best on all cases, and the documents that it ranks for each case.
    best: Scored
    predicted: dict[str, list[str]]
    # The best of each combination of the values tried, or with none, of each kind of fusion.
    leaders: list[Scored]
    floor: Floor | None
    # What to put in ragsnap.toml.
    advised: dict[str, Any]


class _Sweep(NamedTuple):
    """One setup under every fusion."""

    outcomes: list[Scored]
    # The floor to choose for the setup as it is, and for its best fusion.
    own_floor: Floor | None
    floor: Floor | None
    # Its best outcome, under that floor if the floor is a gain, and the documents that it then ranks.
    best: Scored
    predicted: dict[str, list[str]]


def cases_to_tune_on(suite: Suite) -> list[Case]:
    every = load_cases(suite.golden)
    cases = [case for case in labelled(every) if case.origin != EXTRACTED]
    if extracted := len(labelled(every)) - len(cases):
        notify(f"Left out {counted(extracted, 'extracted case')}: a document's own words favour BM25.")
    if unlabelled := len(every) - len(labelled(every)):
        notify(f"Left out {counted(unlabelled, 'unlabelled case')}.")
    queries = len({folded(case.query) for case in cases if case.relevant})
    if queries < 2 * FOLDS:
        raise InputError(
            f"Too few cases to tune on: {counted(queries, 'query', 'queries')} with a relevant document, and "
            f"{FOLDS} folds need {2 * FOLDS}. No gain would be reliable. Add cases."
        )
    return cases


def tune(session: Session, suite: Suite, cases: Sequence[Case], tried: Mapping[str, Sequence[str]]) -> Tuning:
    """`tried` has the values for each key, as they were typed."""
    with Runner(session, suite.settings.with_values({"eval.metrics": ()})) as runner:
        found = setups(suite, tried, runner.untold_keys(suite))
        _announce_work(session, found, always=bool(tried))
        # Those that search one collection go side by side.
        needs = [setup.suite.settings.cache_key(*INDEX_STAGES) for setup in found]
        order = sorted(range(len(found)), key=lambda place: needs.index(needs[place]))
        swept = {place: _sweep(runner, found[place], suite, cases, tried) for place in order}
    sweeps = [swept[place] for place in range(len(found))]
    # The current settings come first, so they win a tie.
    outcomes = [outcome for sweep in sweeps for outcome in sweep.outcomes]
    held_out = _held_out(outcomes, _folds([case for case in cases if case.relevant]))
    change = compare_paired(suite.settings.gate.metric, outcomes[0].scores, list(map(fmean, held_out)))
    is_gain = change.delta > 0 and change.reliable and not is_within_noise(outcomes[0].tries, held_out)
    winner = max(sweeps, key=lambda sweep: _best(sweep.outcomes).mean)
    floor = winner.floor if is_gain else sweeps[0].own_floor
    if tried:
        leaders = [_best(sweep.outcomes) for sweep in sweeps]
    else:
        leaders = [_best(each for each in outcomes if kind in each.settings.values()) for kind in ("rrf", "weighted")]
    advised = winner.best.settings if is_gain else _floor_values(floor)
    return Tuning(change, is_gain, len(outcomes), winner.best, winner.predicted, leaders, floor, advised)


def _announce_work(session: Session, found: Sequence[Contender], always: bool) -> None:
    """A setup that cannot work fails here, before anything is built."""
    seeded = [setup.suite for setup in found if setup.suite.settings.source == SEEDED]
    if not seeded:
        return
    indexes, chunks, to_embed = session.engine.workload(seeded)
    if indexes:
        notify(
            f"{counted(indexes, 'index', 'indexes')} to build, with {counted(chunks, 'chunk')} in all. "
            f"{to_embed:,} must be embedded; the cache covers the rest."
        )
    elif always:
        notify("No index to build, and no chunk to embed.")


def _sweep(
    runner: Runner, setup: Contender, current: Suite, cases: Sequence[Case], tried: Mapping[str, Sequence[str]]
) -> _Sweep:
    def scored(values: dict[str, Any], trial: Trial) -> Scored:
        tries = runner.scores(trial)
        return Scored(values, tries, list(map(fmean, tries)))

    def floor_for(suite: Suite) -> Floor | None:
        if not has_pipeline or unreadable or FLOOR in tried:
            return None
        return choose_floor(runner.pipeline(Variant(suite)), suite.settings.retrieval, cases, _folds(cases))

    has_pipeline = is_searched_here(Variant(setup.suite))
    unreadable = has_pipeline and runner.pipeline(Variant(setup.suite)).index.unreadable
    candidates = under_each_fusion(setup, current.settings, tried, unreadable)
    order = sorted(range(len(candidates)), key=lambda place: _shallowness(candidates[place]))
    if has_pipeline and setup.suite.settings.rerank.model:
        from ragsnap.engine.pipeline.retrieval import rerank_ahead

        rerank_ahead([runner.pipeline(Variant(candidates[place].suite)) for place in order], cases)
    by_place = {}
    with progress("Tuning", len(candidates), "settings") as bar:
        for place in order:
            trial = runner.rank(Variant(candidates[place].suite), cases)
            by_place[place] = scored(candidates[place].values, trial)
            bar.update()
    outcomes = [by_place[place] for place in range(len(candidates))]
    values, suite = candidates[outcomes.index(_best(outcomes))]
    floor = floor_for(suite)
    # A team's own lookup has one candidate, and is not asked again.
    if len(candidates) > 1 or floor:
        trial = runner.rank(Variant(suite.with_values(_floor_values(floor))), cases)
    predicted = {result.case.case_id: result.docs for result in trial.typical}
    return _Sweep(outcomes, floor_for(setup.suite), floor, scored(values | _floor_values(floor), trial), predicted)


def _held_out(outcomes: Sequence[Scored], folds: Sequence[int]) -> list[list[float]]:
    """Each case's tries under the settings that do best on the other folds."""

    def best_without(fold: int) -> Scored:
        places = [place for place, each in enumerate(folds) if each != fold]
        return max(outcomes, key=lambda outcome: _mean([outcome.scores[place] for place in places]))

    chosen = [best_without(fold) for fold in range(FOLDS)]
    return [chosen[fold].tries[place] for place, fold in enumerate(folds)]


def _best(outcomes: Iterable[Scored]) -> Scored:
    return max(outcomes, key=lambda outcome: outcome.mean)


def _floor_values(floor: Floor | None) -> dict[str, Any]:
    return {FLOOR: floor.value} if floor and floor.is_gain else {}


def _shallowness(candidate: Contender) -> tuple[bool, int]:
    """The deepest hybrid search goes first, so that its legs serve all the others."""
    retrieval = candidate.suite.settings.retrieval
    return retrieval.mode == "dense", -retrieval.depth


def _mean(scores: Sequence[float]) -> float:
    return round(math.fsum(scores) / len(scores), 12)


def _folds(cases: Sequence[Case]) -> list[int]:
    """The fold of each case. A repeated query stays within one fold."""
    digests = [hashlib.sha256(folded(case.query).encode(errors="replace")).digest() for case in cases]
    places = {digest: place for place, digest in enumerate(sorted(set(digests)))}
    return [places[digest] % FOLDS for digest in digests]
