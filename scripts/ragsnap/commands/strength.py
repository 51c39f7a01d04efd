"""strength: try faults, to see whether the golden set would notice them."""

from argparse import Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED
from ragsnap.commands.refresh import live_session
from ragsnap.engine.variants import Runner, as_ingested
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.strength.faults import try_faults
from ragsnap.tools.strength.wording import strength_json, strength_markdown, strength_text


def run(suite: Suite, args: Namespace) -> int:
    cases = load_cases(suite.golden)
    with live_session(as_ingested(suite), keeps_legs=True) as session, Runner(session, suite.settings) as runner:
        strength = try_faults(runner, suite, cases)
    write_report(suite, "strength.json", strength_json(strength))
    write_report(suite, "strength.md", strength_markdown(strength))
    say(strength_text(strength))
    return PASSED
