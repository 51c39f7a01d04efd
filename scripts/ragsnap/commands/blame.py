"""blame: find by experiment which change caused each loss."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base import hints
from ragsnap.base.console import complain, say
from ragsnap.base.errors import PASSED, InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.commands.refresh import live_session
from ragsnap.engine.variants import Runner, as_ingested
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.inquiry import Inquiry, find_blame
from ragsnap.tools.blame.past import Past
from ragsnap.tools.blame.report import blame_json
from ragsnap.tools.blame.stored import BLAME_FILE
from ragsnap.tools.blame.wording import blame_markdown, blame_text, trial_text

_MOST_TRIALS = 60


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("case", nargs="?", help="explain only the case with this id")
    parser.add_argument("--case", dest="case_flag", metavar="ID", help="the same, for an id that starts with a dash")
    parser.add_argument("--base", metavar="REF", help="start from the baseline at the merge base with this git ref")
    parser.add_argument(
        "--trials",
        type=int,
        default=_MOST_TRIALS,
        metavar="N",
        help="stop narrowing after so many (default: %(default)s)",
    )


def run(suite: Suite, args: Namespace) -> int:
    if args.trials < 1:
        raise InputError(f"--trials must be 1 or more, not {args.trials}.")
    question = Inquiry(args.base or None, args.case_flag or args.case or None, args.trials)
    cases = load_cases(suite.golden)
    if question.only and question.only not in (names := [case.case_id for case in cases]):
        hint = suggestion(question.only, names) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{question.only}`.{hint}")
    with tempfile.TemporaryDirectory(prefix="ragsnap-blame-") as folder:
        past = Past(suite, question.base, Path(folder))
        with live_session(as_ingested(suite), keeps_legs=True) as session, Runner(session, suite.settings) as runner:
            blame = find_blame(runner, past, cases, question, lambda undone: complain(trial_text(undone)))
    with hints.portable():
        write_report(suite, BLAME_FILE, blame_json(blame))
        write_report(suite, "blame.md", blame_markdown(blame))
    say(blame_text(blame))
    return PASSED
