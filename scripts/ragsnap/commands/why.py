"""why: explain one case."""

from argparse import ArgumentParser, Namespace

from ragsnap.core.console import show, wants_colour
from ragsnap.core.errors import PASSED, InputError, suggestion
from ragsnap.core.files import shown
from ragsnap.core.suite import Suite
from ragsnap.offline.baseline import load_baseline
from ragsnap.offline.evaluation import evaluate
from ragsnap.render.why import why_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("case", nargs="?", help="the case's id")
    parser.add_argument("--case", dest="case_flag", metavar="ID", help="the same, for an id that starts with a dash")


def run(suite: Suite, args: Namespace) -> int:
    case_id = args.case_flag or args.case
    if not case_id:
        raise InputError("Name a case: `make why CASE=<id>` or `ragsnap why <id>`.")
    baseline, evaluation = load_baseline(suite), evaluate(suite)
    results = {result.case.case_id: result for result in evaluation.results}
    if case_id not in results:
        hint = suggestion(case_id, results) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{case_id}`.{hint}")
    old = baseline.entries.get(case_id) if baseline else None
    show(why_text(results[case_id], evaluation.tree.load(case_id), old, evaluation.warnings, wants_colour()))
    return PASSED
