"""compare: dense against hybrid, or other settings against the current ones."""

from argparse import Namespace

from ragsnap.commands.refresh import needing_extra
from ragsnap.core.cases import load_cases
from ragsnap.core.console import say
from ragsnap.core.errors import PASSED
from ragsnap.core.settings import SEARCH_MODE
from ragsnap.core.suite import Suite
from ragsnap.offline.comparison import compare_trials
from ragsnap.offline.evaluation import scorer_for
from ragsnap.render.trials import comparison_text

# These say where to search and how to score, not what to retrieve, so both sides take them.
_SHARED = ("eval.", "gate.", "remote.", "milvus.uri", "milvus.database", "embedding.batch-size")


def run(suite: Suite, args: Namespace) -> int:
    on_trial = {key: value for key, value in args.typed.items() if not key.startswith(_SHARED)}
    suite = suite.overridden({key: value for key, value in args.typed.items() if key not in on_trial})
    if on_trial:
        sides = {"current": suite, "trial": suite.overridden(on_trial)}
        say(f"Trial: {' '.join(f'{key}={value}' for key, value in on_trial.items())}")
    else:
        sides = {mode: suite.overridden({SEARCH_MODE: mode}) for mode in ("hybrid", "dense")}
    cases, scorer = load_cases(suite.golden), scorer_for(suite.settings)
    with needing_extra(suite):
        from ragsnap.live.trials import run_trial

        first, second = (run_trial(name, side, cases, scorer, name != "trial") for name, side in sides.items())
    say(comparison_text(compare_trials(first, second, scorer, suite.settings["gate.metric"])))
    return PASSED
