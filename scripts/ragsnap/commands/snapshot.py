"""snapshot: record one fixture for each case."""

from argparse import Namespace

from ragsnap.commands.refresh import refreshing
from ragsnap.core.cases import load_cases
from ragsnap.core.console import say
from ragsnap.core.errors import PASSED
from ragsnap.core.suite import Suite


def run(suite: Suite, args: Namespace) -> int:
    cases = load_cases(suite.golden)
    with refreshing(suite, args):
        from ragsnap.live.recording import record

        say(record(suite, cases))
    suite.blocked_record.unlink(missing_ok=True)
    return PASSED
