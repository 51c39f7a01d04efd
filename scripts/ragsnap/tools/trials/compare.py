"""Two variants of one golden set, side by side."""

import math
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable
from ragsnap.engine.pipeline.cut import cut
from ragsnap.engine.progress import notify, warn
from ragsnap.engine.session import Session
from ragsnap.engine.variants import Runner, Trial, Variant, is_within_noise
from ragsnap.gate.accepting import as_baseline
from ragsnap.gate.judge import judge
from ragsnap.gate.reference import resolve
from ragsnap.gate.run import Result, run_of, scorer_for
from ragsnap.gate.score.metrics import Scores
from ragsnap.gate.score.significance import MetricChange, metric_changes
from ragsnap.gate.verdict import FIXED, Change, Verdict
from ragsnap.render import tables
from ragsnap.render.causes import cause_text, stage_label
from ragsnap.render.details import confidence
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.suite.cases.decisions import OF_ANSWERS
from ragsnap.suite.cases.golden import EXTRACTED, Case, labelled, load_cases
from ragsnap.suite.recording.trace import FUSED, Trace
from ragsnap.suite.settings.declarations import SEARCH_MODE, Settings, declaration_of
from ragsnap.suite.settings.loading import idle_warnings
from ragsnap.suite.settings.rules import HTTP, MILVUS, OWN, SHARED_STAGES, SOURCE_NAMES
from ragsnap.suite.suite import Suite


class Side(NamedTuple):
    name: str
    settings: Settings
    trial: Trial


class Comparison(NamedTuple):
    first: Side
    second: Side
    # Of the means over all tries. The gate's own metric is among the others.
    metric: MetricChange | None
    metrics: list[MetricChange]
    # For the second side, the greatest swing first.
    won: list[Change]
    lost: list[Change]
    # Whether the lookup's own noise could explain the change in the metric.
    within_noise: bool

    @property
    def is_alike(self) -> bool:
        """Whether both sides rank the same documents for every case."""
        return [each.docs for each in self.first.trial.typical] == [each.docs for each in self.second.trial.typical]


def split_shared(typed: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The typed settings that both sides take, and those on trial."""
    shared, on_trial = {}, {}
    for key, text in typed.items():
        declared = declaration_of(key)
        if declared and declared.rule.stage in SHARED_STAGES:
            shared[key] = text
        else:
            on_trial[key] = text
    return shared, on_trial


def scored_cases(suite: Suite) -> list[Case]:
    every = load_cases(suite.golden)
    cases = labelled(every)
    if not cases:
        raise InputError(f"No case has labels, so neither side can be scored. Grade some with `{command('judge')}`.")
    if len(cases) < len(every):
        notify(f"Left out {counted(len(every) - len(cases), 'unlabelled case')}.")
    return cases


def compare(session: Session, suite: Suite, on_trial: Mapping[str, str], cases: Sequence[Case]) -> Comparison:
    """With nothing `on_trial`, it holds dense against hybrid."""
    if on_trial:
        names, old, new = ("current", "trial"), suite, suite.overridden(on_trial)
    else:
        names = ("hybrid", "dense")
        old, new = (suite.overridden({SEARCH_MODE: mode}) for mode in names)
    with Runner(session, suite.settings) as runner:
        untold = runner.untold_keys(new)
        if on_trial:
            _check_effect(old.settings, new.settings, on_trial, untold)
            notify(f"Trial: {' '.join(f'{key}={value}' for key, value in on_trial.items())}")
        elif SEARCH_MODE in untold:
            raise InputError(
                "Your lookup has no place for a search mode, so dense against hybrid would compare it with itself. "
                f"Name a change to try: `{command('compare', WITH=f'{own_table(suite)}.name=value')}`."
            )
        for warning in idle_warnings(new.settings):
            warn(warning)
        comparison = _compared(runner, names, old, new, cases)
    if comparison.is_alike and not on_trial and suite.settings.source in OWN:
        warn("both modes ranked every case alike, so your lookup may ignore the mode. Check lookup.mode-names.")
    if extracted := sum(case.origin == EXTRACTED for case in cases):
        warn(
            f"{extracted:,} of {counted(len(cases), 'case')} {'is' if extracted == 1 else 'are'} extracted from the "
            "documents' own words, which favours BM25. Do not choose settings by them."
        )
    return comparison


def own_table(suite: Suite) -> str:
    """Where a team's lookup takes its own settings."""
    return "lookup.request" if suite.settings.source == HTTP else "lookup.options"


def _check_effect(current: Settings, trial: Settings, keys: Collection[str], untold: Collection[str]) -> None:
    idle = [key for key in keys if key in untold or not trial.can_change_results(key)]
    unused = f"with these settings, {SOURCE_NAMES[trial.source]} makes no use of {listed(idle, 20)}"
    if trial.with_values({key: current.value(key) for key in untold}).effect() == current.effect():
        reasons = [f"{unused} (docs/settings.md says where each setting applies)"] if idle else []
        if same := [key for key in keys if key not in idle]:
            reasons.append(f"{listed(same, 20)} already {'has that value' if len(same) == 1 else 'have those values'}")
        raise InputError(f"Nothing on trial can have an effect: {'; '.join(reasons)}. Name another change to try.")
    # The settings of another kind of source get a warning of their own.
    declarations = filter(None, map(declaration_of, set(idle) - set(untold)))
    if any(trial.source in declared.rule.sources for declared in declarations):
        warn(f"{unused}.")


def _compared(runner: Runner, names: tuple[str, str], old: Suite, new: Suite, cases: Sequence[Case]) -> Comparison:
    def asked(cases: Sequence[Case]) -> list[Side]:
        pairs = zip(names, (old, new), strict=True)
        return [Side(name, each.settings, runner.run(Variant(each), cases, checks_noise=True)) for name, each in pairs]

    first, second = asked(cases)
    won, lost = _worse(first, second), _worse(second, first)
    if (won or lost) and (first.trial.is_noisy or second.trial.is_noisy):
        # Among many cases, one may move by chance. It will hardly do so twice.
        first_again, second_again = asked([case for case in cases if case.case_id in won | lost])
        won &= _worse(first_again, second_again)
        lost &= _worse(second_again, first_again)
    changes = sorted(_verdict(second.trial.typical, second.settings, first).changes.values(), key=_swing)
    means = zip(map(_mean_scores, first.trial.tries), map(_mean_scores, second.trial.tries), strict=True)
    metrics = metric_changes(runner.scorer.names, [pair for pair in means if all(pair)])
    return Comparison(
        first,
        second,
        metrics[runner.metric_at] if metrics else None,
        metrics,
        won=[change for change in reversed(changes) if change.case_id in won],
        lost=[change for change in changes if change.case_id in lost],
        within_noise=is_within_noise(runner.scores(first.trial), runner.scores(second.trial)),
    )


def _verdict(results: Sequence[Result], settings: Settings, baseline: Side) -> Verdict:
    run = run_of(settings, results, None)
    return judge(resolve(as_baseline(run_of(baseline.settings, baseline.trial.typical, None)), run), run)


def _worse(side: Side, other: Side) -> set[str]:
    """The ids of the cases that are worse beyond noise: even their best try is, than their median on the other side."""
    changes = _verdict(side.trial.best, side.settings, other).changes.values()
    return {each.case_id for each in changes if each.is_undecided(OF_ANSWERS) and each.status != FIXED}


def _swing(change: Change) -> tuple[int, float]:
    """A case that starts or stops passing counts for more than any change of metric."""
    return (change.status == FIXED) - change.fails_anew, round(change.delta, 9)


def _mean_scores(tries: Sequence[Result]) -> Scores:
    return tuple(map(fmean, zip(*(each.scores for each in tries if each.scores), strict=True)))


def _fall_text(before: Result, after: Result) -> str:
    """Of the first relevant document that fell."""
    for old, doc in enumerate(before.docs, 1):
        new = after.docs.index(doc) + 1 if doc in after.docs else 0
        if doc in before.case.relevant and not 0 < new <= old:
            text = f"{printable(doc)} fell from rank {old} {f'to {new}' if new else 'out of the results'}"
            stage, is_gone = _losing_stage(doc, before.trace, after.trace, old)
            name = "fusion" if stage == FUSED else stage_label(stage)
            return f"{text}, {'without' if is_gone else 'in'} the {name} stage" if stage else text
    return ""


def _losing_stage(doc: str, before: Trace, after: Trace, final_before: int) -> tuple[str, bool]:
    """The stage, and whether it is one that the second trial lacks."""
    if doc not in before.docs or doc not in after.docs:
        return "", False
    old, new = before.docs[doc].ranks, after.docs[doc].ranks
    # A stage that is new is held to the place that the document used to end in.
    worse = [stage for stage in new if (new[stage] or math.inf) > (old.get(stage, final_before) or math.inf)]
    gone = [stage for stage in old if stage not in new and old[stage]]
    later = [stage for stage in new if stage not in after.legs]
    # A fall that a later stage made up for did no harm, so only what follows the last good stage counts.
    if good := [stage for stage in later if stage not in worse]:
        if good[-1] != later[-1]:
            return later[later.index(good[-1]) + 1], False
        gone_later = [stage for stage in gone if stage not in before.legs]
        return (gone_later[-1], True) if gone_later else ("", False)
    suspects = [(stage, False) for stage in worse if stage in after.legs and stage in old]
    suspects += [(stage, True) for stage in gone if stage in before.legs]
    suspects += [(stage, False) for stage in later]
    return suspects[0] if suspects else ("", False)


def comparison_text(comparison: Comparison) -> str:
    first, second, metric = comparison.first, comparison.second, comparison.metric
    earlier = {result.case.case_id: result for result in first.trial.typical}

    def describe(change: Change) -> list[str]:
        assert change.new
        parts = [f"{metric.name} {change.delta:+.3f}"] if metric and change.delta else []
        if change.fails_anew or change.status == FIXED:
            parts.append("fails" if change.fails_anew else "passes")
        if change in comparison.lost and (fall := _fall_text(earlier[change.case_id], change.new)):
            parts.append(fall)
        cause = [f"  {cause_text(change.cause)}"] if change.cause and change.fails_anew else []
        return [f"{change.case_id}: {', '.join(parts)}", *cause]

    if comparison.is_alike and not comparison.within_noise:
        verdict = "Both rank the same documents for every case."
    elif metric and comparison.within_noise:
        verdict = f"The lookup's own noise could explain the change in {metric.name}."
    else:
        verdict = confidence(metric)
    before, after = (sum(each.passed for each in side.trial.typical) for side in (first, second))
    figure = f"{metric.name} {metric.after:.4f} against {metric.before:.4f}, " if metric else ""
    passes = f"{after:,} against {before:,} of {len(earlier):,} cases passed"
    is_moved = any(change.wins or change.losses for change in comparison.metrics)
    return paragraphs(
        [f"{second.name} against {first.name}: {figure}{passes}.", verdict],
        table(tables.change_table(comparison.metrics, first.name, second.name)) if is_moved else [],
        section(f"Lost by {second.name}", comparison.lost, describe, attrgetter("case_id"), 8),
        section(f"Won by {second.name}", comparison.won, describe, attrgetter("case_id"), 8),
        _leg_table(first, second),
    )


def _leg_table(first: Side, second: Side) -> list[str]:
    rows = _legs_alone(first)
    rows |= {f"{leg} ({second.name})": means for leg, means in _legs_alone(second).items() if means != rows.get(leg)}
    if not rows:
        return []
    header = ["each search alone", *next(iter(rows.values()))]
    return table([header, *([leg, *(f"{value:.4f}" for value in means.values())] for leg, means in rows.items())])


def _legs_alone(side: Side) -> dict[str, dict[str, float]]:
    """The means that each leg scores by itself."""
    retrieval, scorer = side.settings.retrieval, scorer_for(side.settings)
    if side.settings.source not in MILVUS:
        retrieval = retrieval._replace(blocks_per_doc=None)
    scores: dict[str, list[Scores | None]] = {}
    for result, lookup in zip(side.trial.best, side.trial.answers.rounds[0], strict=True):
        for leg in (ranking for ranking in lookup.stages if ranking.is_leg):
            docs = list(dict.fromkeys(cut(leg.doc_ids, str, retrieval)))
            scores.setdefault(stage_label(leg.stage), []).append(scorer.score(docs, result.case.grades))
    return {leg: means for leg, rows in scores.items() if (means := scorer.means(rows))}
