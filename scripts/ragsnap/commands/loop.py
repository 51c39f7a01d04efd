"""loop: seed, snapshot, eval, diff."""

from argparse import ArgumentParser, Namespace

from ragsnap.commands import diff, evaluate, seed, snapshot
from ragsnap.core.cases import load_cases
from ragsnap.core.console import say, warn
from ragsnap.core.errors import BlockedError
from ragsnap.core.lock import is_seeded
from ragsnap.core.suite import Suite
from ragsnap.offline.baseline import absence_notice
from ragsnap.offline.evaluation import scorer_for


def add_flags(parser: ArgumentParser) -> None:
    evaluate.add_flags(parser)
    parser.add_argument(
        "--allow-blocked", action="store_true", help="if the refresh is blocked, check the old fixtures"
    )


def run(suite: Suite, args: Namespace) -> int:
    # A slip in these should show before a long seed, not after it.
    load_cases(suite.golden)
    scorer_for(suite.settings)
    try:
        if is_seeded(suite.settings):
            seed.run(suite, args)
        snapshot.run(suite, args)
    except BlockedError as error:
        if not args.allow_blocked:
            raise
        warn(f"blocked: {error}")
        # The mode and scope were meant for the refresh, and say nothing about the old fixtures.
        suite = Suite(suite.root, suite.settings.unflagged())
    say("")
    checked = evaluate.run(suite, args)
    say("")
    if not suite.baseline.exists():
        say(absence_notice(suite))
        return checked
    return max(checked, diff.run(suite, args))
