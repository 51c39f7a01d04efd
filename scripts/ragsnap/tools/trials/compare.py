"""Two variants of one golden set, side by side."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable
from ragsnap.engine.progress import notify, warn
from ragsnap.engine.session import Session
from ragsnap.engine.variants import Runner, Trial, Variant, is_within_noise
from ragsnap.gate.diff.diff import metric_changes
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.run import Result
from ragsnap.gate.score.significance import MetricChange
from ragsnap.render import phrases, tables
from ragsnap.render.causes import cause_text, stage_label
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.suite.cases.golden import EXTRACTED, Case, labelled, load_cases
from ragsnap.suite.recording.trace import FUSED, Trace
from ragsnap.suite.settings.declarations import SEARCH_MODE, Settings, declaration_of
from ragsnap.suite.settings.loading import idle_warnings
from ragsnap.suite.settings.rules import HTTP, OWN, SHARED_STAGES, SOURCE_NAMES
from ragsnap.suite.suite import Suite


class Fall(NamedTuple):
    """A relevant document that ranks lower than it did, and the stage that it fell in."""

    doc: str
    before: int
    after: int | None
    # Empty where the source names no stages.
    stage: str = ""
    # True for a stage that had lifted the document, and that the second trial lacks.
    stage_is_gone: bool = False


class Move(NamedTuple):
    before: Result
    after: Result
    delta: float
    # Why it fails, if it passed before.
    cause: Cause | None
    fall: Fall | None


class Comparison(NamedTuple):
    names: tuple[str, str]
    first: Trial
    second: Trial
    metric: MetricChange | None
    metrics: list[MetricChange]
    # For the second trial, the greatest swing first.
    won: list[Move]
    lost: list[Move]
    # Whether the lookup's own noise could explain the change in the metric.
    within_noise: bool

    @property
    def is_alike(self) -> bool:
        """Whether both trials rank the same documents for every case."""
        return [each.docs for each in self.first.typical] == [each.docs for each in self.second.typical]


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
        comparison = _compared(runner, names, Variant(old), Variant(new), cases)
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


def _compared(runner: Runner, names: tuple[str, str], old: Variant, new: Variant, cases: Sequence[Case]) -> Comparison:
    first, second = (runner.run(variant, cases, checks_noise=True) for variant in (old, new))
    won, lost = runner.worse_cases(first, second), runner.worse_cases(second, first)
    if (won or lost) and (first.is_noisy or second.is_noisy):
        # Among many cases, one may move by chance. It will hardly do so twice.
        moved = [case for case in cases if case.case_id in won | lost]
        first_again, second_again = runner.run(old, moved), runner.run(new, moved)
        won &= runner.worse_cases(first_again, second_again)
        lost &= runner.worse_cases(second_again, first_again)
    pairs, at = list(zip(first.typical, second.typical, strict=True)), runner.metric_at
    metrics = metric_changes(runner.scorer.names, [(a.scores, b.scores) for a, b in pairs if a.scores and b.scores])
    diagnosis, moves = Diagnosis(new.suite), []
    for before, after in pairs:
        if before.case.case_id in won | lost:
            delta = after.scores[at] - before.scores[at] if before.scores and after.scores else 0.0
            is_broken = before.passed and not after.passed
            cause = diagnosis.main_cause(after, before.docs, before.stage_ranks()) if is_broken else None
            fall = _fall(before, after) if before.case.case_id in lost else None
            moves.append(Move(before, after, delta, cause, fall))
    return Comparison(
        names,
        first,
        second,
        metrics[at] if metrics else None,
        metrics,
        won=sorted((move for move in moves if move.after.case.case_id in won), key=_swing, reverse=True),
        lost=sorted((move for move in moves if move.after.case.case_id in lost), key=_swing),
        within_noise=is_within_noise(runner.scores(first), runner.scores(second)),
    )


def _swing(move: Move) -> tuple[int, float]:
    """A case that starts or stops passing counts for more than any change of metric."""
    return move.after.passed - move.before.passed, round(move.delta, 9)


def _fall(before: Result, after: Result) -> Fall | None:
    """That of the first relevant document that fell."""
    for old, doc in enumerate(before.docs, 1):
        new = after.docs.index(doc) + 1 if doc in after.docs else None
        if doc in before.case.relevant and (new is None or new > old):
            return Fall(doc, old, new, *_losing_stage(doc, before.trace, after.trace, old))
    return None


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
    (old, new), metric = comparison.names, comparison.metric

    def describe(move: Move) -> list[str]:
        parts = [f"{metric.name} {move.delta:+.3f}"] if metric and move.delta else []
        if move.before.passed != move.after.passed:
            parts.append("passes" if move.after.passed else "fails")
        if move.fall:
            parts.append(_fall_text(move.fall))
        cause = [f"  {cause_text(move.cause)}"] if move.cause else []
        return [f"{name(move)}: {', '.join(parts)}", *cause]

    def name(move: Move) -> str:
        return move.after.case.case_id

    if comparison.is_alike and not comparison.within_noise:
        verdict = "Both rank the same documents for every case."
    elif metric and comparison.within_noise:
        verdict = f"The lookup's own noise could explain the change in {metric.name}."
    else:
        verdict = phrases.confidence(metric)
    before, after = (sum(each.passed for each in trial.typical) for trial in (comparison.first, comparison.second))
    figure = f"{metric.name} {metric.after:.4f} against {metric.before:.4f}, " if metric else ""
    passes = f"{after:,} against {before:,} of {len(comparison.first.tries):,} cases passed"
    is_moved = any(change.wins or change.losses for change in comparison.metrics)
    return paragraphs(
        [f"{new} against {old}: {figure}{passes}.", verdict],
        table(tables.change_table(comparison.metrics, old, new)) if is_moved else [],
        section(f"Lost by {new}", comparison.lost, describe, name, 8),
        section(f"Won by {new}", comparison.won, describe, name, 8),
        _legs_alone(comparison.first, comparison.second, new),
    )


def _fall_text(fall: Fall) -> str:
    way = f"from rank {fall.before} to {fall.after}" if fall.after else f"from rank {fall.before} out of the results"
    stage = "fusion" if fall.stage == FUSED else stage_label(fall.stage)
    where = f", {'without' if fall.stage_is_gone else 'in'} the {stage} stage" if stage else ""
    return f"{printable(fall.doc)} fell {way}{where}"


def _legs_alone(first: Trial, second: Trial, name: str) -> list[str]:
    rows = {stage_label(leg): means for leg, means in first.legs_alone.items()}
    for leg, means in second.legs_alone.items():
        if means != first.legs_alone.get(leg):
            rows[f"{stage_label(leg)} ({name})"] = means
    if not rows:
        return []
    header = ["each leg alone", *next(iter(rows.values()))]
    return table([header, *([leg, *(f"{value:.4f}" for value in means.values())] for leg, means in rows.items())])
