"""blame: find by experiment which change caused each loss."""

import math
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base import hints, jsonio
from ragsnap.base.console import complain, say
from ragsnap.base.errors import PASSED, InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.commands.refresh import live_session
from ragsnap.suite.cases.golden import Case, labelled, load_cases
from ragsnap.suite.recording.lock import current_inputs
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.blame_json import blame_document
from ragsnap.tools.blame.blame_phrases import trial_text
from ragsnap.tools.blame.findings import Question, Undone, Values
from ragsnap.tools.blame.inquiry import find_blame
from ragsnap.tools.blame.past import open_past
from ragsnap.tools.blame.stored import BLAME_FILE, sealed
from ragsnap.tools.blame.wording import blame_markdown, blame_text

_MOST_TRIALS = 60
_SECONDS_BETWEEN_LINES = 2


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
    question = Question(args.base or None, args.case_flag or args.case or None, args.trials)
    golden = load_cases(suite.golden)
    cases = _cases_to_run(suite, golden, question.only)
    with tempfile.TemporaryDirectory(prefix="ragsnap-blame-") as folder:
        past = open_past(suite, golden, question.base, Path(folder))
        with live_session(suite, keeps_legs=True) as session:
            from ragsnap.tools.blame.replay import Replayer

            replayer = Replayer(session, past, Path(folder), _Progress(past.values).announce)
            blame = find_blame(past, replayer, cases, question)
    results = [(case, blame.now[case.case_id].docs, blame.now[case.case_id].passed) for case in labelled(cases)]
    with hints.portable():
        document = sealed(blame_document(blame), past.baseline, current_inputs(suite), results)
        write_report(suite, BLAME_FILE, jsonio.layout(document, 2))
        write_report(suite, "blame.md", blame_markdown(blame))
    say(blame_text(blame))
    return PASSED


def _cases_to_run(suite: Suite, golden: list[Case], only: str | None) -> list[Case]:
    """A query log may be long, so it is run only where the gate can fail on it, or there is nothing else to ask."""
    names = [case.case_id for case in golden]
    if only and only not in names:
        hint = suggestion(only, names) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{only}`.{hint}")
    if suite.settings.gate.max_changed is not None or not labelled(golden):
        return golden
    return [case for case in golden if not case.unlabelled or case.case_id == only]


class _Progress:
    """Lines and no bar, since the number of trials is not known beforehand, and a CI log should show them too."""

    def __init__(self, values: Values) -> None:
        self._values, self._last = values, -math.inf
        self._tried: set[Undone] = set()

    def announce(self, undone: Undone) -> None:
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            complain(trial_text(len(self._tried), undone, self._values))
        self._tried.add(undone)
