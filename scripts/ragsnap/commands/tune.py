"""tune: search for better settings."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED
from ragsnap.base.secrets import mask_known
from ragsnap.commands.refresh import live_session
from ragsnap.engine.variants import as_ingested
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.candidates import tried_values
from ragsnap.tools.trials.tune import cases_to_tune_on, tune
from ragsnap.tools.trials.tune_wording import tuning_json, tuning_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--try", dest="tried", action="append", default=[], metavar="KEY=A,B", help="values to sweep (repeatable)"
    )


def run(suite: Suite, args: Namespace) -> int:
    tried, cases = tried_values(suite, args.tried), cases_to_tune_on(suite)
    with live_session(as_ingested(suite), keeps_legs=True) as session:
        tuning = tune(session, suite, cases, tried)
    write_report(suite, "tune.json", mask_known(tuning_json(tuning)))
    say(tuning_text(tuning))
    return PASSED
