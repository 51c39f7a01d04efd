"""compare: dense against hybrid, or other settings against the current ones."""

from argparse import Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED
from ragsnap.commands.refresh import live_session
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.compare import compare, comparison_text, scored_cases, split_shared


def run(suite: Suite, args: Namespace) -> int:
    shared, on_trial = split_shared(args.typed)
    suite = suite.overridden(shared)
    suite.overridden(on_trial)  # A mistyped value should not wait for an ingest.
    cases = scored_cases(suite)
    with live_session(suite, keeps_legs=True) as session:
        comparison = compare(session, suite, on_trial, cases)
    say(comparison_text(comparison))
    return PASSED
