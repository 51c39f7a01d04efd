"""loop: seed, snapshot, eval, diff."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import say, warn
from ragsnap.base.errors import BlockedError
from ragsnap.commands import diff, evaluate, snapshot
from ragsnap.commands.refresh import refreshing
from ragsnap.commands.unfinished import say_cannot_tell
from ragsnap.gate.score.evaluation import scorer_for
from ragsnap.suite.baseline.reviewed import absence_notice
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    evaluate.add_flags(parser)
    diff.add_base_flag(parser)
    parser.add_argument(
        "--allow-blocked", action="store_true", help="if the refresh is blocked, check the old fixtures"
    )


def run(suite: Suite, args: Namespace) -> int:
    # A slip in these should show before a long seed, not after it.
    cases = load_cases(suite.golden)
    scorer_for(suite.settings)
    try:
        with refreshing(suite, args):
            snapshot.record(suite, cases, seeding=True)
    except BlockedError as error:
        if not args.allow_blocked:
            raise
        warn(f"blocked: {error}")
        # The mode and scope were meant for the refresh, and say nothing about the old fixtures.
        suite = suite._replace(settings=suite.settings._replace(flagged=frozenset()))
    say("")
    checked = evaluate.run(suite, args)
    say("")
    if not suite.baseline.exists():
        say(absence_notice(suite))
        if any(suite.reports.glob("diff.*")):
            say_cannot_tell(suite, absence_notice(suite))
        return checked
    return max(checked, diff.run(suite, args, finishing_merge=True))
