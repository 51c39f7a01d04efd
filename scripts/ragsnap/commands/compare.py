"""compare: dense against hybrid, or other settings against the current ones."""

from argparse import Namespace
from collections.abc import Collection

from ragsnap.base.console import say, warn
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed
from ragsnap.commands.refresh import live_session
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.score.evaluation import scorer_for
from ragsnap.suite.cases.golden import EXTRACTED, Case, labelled, load_cases
from ragsnap.suite.settings.declarations import SEARCH_MODE, Settings, declaration_of
from ragsnap.suite.settings.loading import warn_of_idle
from ragsnap.suite.settings.rules import HTTP, OWN, SHARED_STAGES, SOURCE_NAMES
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.compare_wording import comparison_text
from ragsnap.tools.trials.comparison import compare_trials


def run(suite: Suite, args: Namespace) -> int:
    on_trial = {key: value for key, value in args.typed.items() if not _is_shared(key)}
    suite = suite.overridden({key: value for key, value in args.typed.items() if key not in on_trial})
    if on_trial:
        sides = {"current": suite, "trial": suite.overridden(on_trial)}
    else:
        sides = {mode: suite.overridden({SEARCH_MODE: mode}) for mode in ("hybrid", "dense")}
    *_, last = sides.values()
    cases, scorer = _scored_cases(suite), scorer_for(suite.settings)
    with live_session(suite, keeps_legs=True) as session:
        from ragsnap.engine.variants import Variant, run_variant, untold_keys

        untold = untold_keys(session, last)
        if on_trial:
            _check_effect(suite.settings, last.settings, on_trial, untold)
            say(f"Trial: {' '.join(f'{key}={value}' for key, value in on_trial.items())}")
        elif SEARCH_MODE in untold:
            example = f"lookup.{'request' if suite.settings.source == HTTP else 'options'}.name=value"
            raise InputError(
                "Your lookup has no place for a search mode, so dense against hybrid would compare it with itself. "
                f"Name a change to try: `{command('compare', WITH=example)}`."
            )
        warn_of_idle(last.settings)
        variants = [Variant(name, side, on_trial=name == "trial") for name, side in sides.items()]
        first, second = (run_variant(session, variant, cases, scorer) for variant in variants)
    comparison = compare_trials(first, second, scorer, suite.settings.gate.metric, Diagnosis(last))
    say(comparison_text(comparison))
    if comparison.is_alike and not on_trial and suite.settings.source in OWN:
        warn("both modes ranked every case alike, so your lookup may ignore the mode. Check lookup.mode-names.")
    if extracted := sum(case.origin == EXTRACTED for case in cases):
        warn(
            f"{extracted:,} of {counted(len(cases), 'case')} {'is' if extracted == 1 else 'are'} extracted from the "
            "documents' own words, which favours BM25. Do not choose settings by them."
        )
    return PASSED


def _scored_cases(suite: Suite) -> list[Case]:
    every = load_cases(suite.golden)
    cases = labelled(every)
    if not cases:
        raise InputError(f"No case has labels, so neither side can be scored. Grade some with `{command('judge')}`.")
    if len(cases) < len(every):
        say(f"Left out {counted(len(every) - len(cases), 'unlabelled case')}.")
    return cases


def _is_shared(key: str) -> bool:
    declared = declaration_of(key)
    return declared is not None and declared.rule.stage in SHARED_STAGES


def _check_effect(current: Settings, trial: Settings, keys: Collection[str], untold: Collection[str]) -> None:
    idle = [key for key in keys if key in untold or not trial.can_change_results(key)]
    unused = f"with these settings, {SOURCE_NAMES[trial.source]} makes no use of {listed(idle, 20)}"
    if trial.with_values({key: current.value(key) for key in untold}).effect() == current.effect():
        reasons = [f"{unused} (docs/settings.md says where each setting applies)"] if idle else []
        if same := [key for key in keys if key not in idle]:
            reasons.append(f"{listed(same, 20)} already {'has that value' if len(same) == 1 else 'have those values'}")
        raise InputError(f"Nothing on trial can have an effect: {'; '.join(reasons)}. Name another change to try.")
    # Those that this source is never told get their warning anyway.
    if any(
        trial.source in declared.rule.sources for declared in map(declaration_of, set(idle) - set(untold)) if declared
    ):
        warn(f"{unused}.")
