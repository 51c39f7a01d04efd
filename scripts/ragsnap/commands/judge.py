"""judge: put hits and drafts before a person and check the labels, or merge the answers back."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from ragsnap.base.console import say, warn
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.commands.table_flags import add_table_flags, needing_packages, table_source
from ragsnap.gate.judge import judge
from ragsnap.gate.reading import read_run
from ragsnap.gate.reference import resolve
from ragsnap.render.findings import OF_THE_RECORDING, warning_lines
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.baseline.stored import load_baseline
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source
from ragsnap.tools.labels.judging import merge_answers, replace_sheet, weakened
from ragsnap.tools.labels.judging_wording import merge_text, sheet_text
from ragsnap.tools.labels.label_check import check_labels
from ragsnap.tools.labels.sheet import awaits_review, sheet_of_drafts, sheet_of_results


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", type=Path, metavar="FILE", help="a filled-in sheet to merge")
    parser.add_argument("--to", type=Path, metavar="FILE", help="the CSV file to write (default: reports/judge.csv)")
    parser.add_argument(
        "--accept-reworded", action="store_true", help="also merge rows whose query has been reworded since"
    )
    add_table_flags(parser)


@needing_packages()
def run(suite: Suite, args: Namespace) -> int:
    if args.source:
        source = table_source(args.source, args)
        changes = merge_answers(suite, source, args.accept_reworded)
        say(merge_text(changes, source.remarks, weakened(changes, _baseline(suite)), suite.golden))
    else:
        _write_sheet(suite, table_source(args.to or suite.reports / "judge.csv", args))
    return PASSED


def _write_sheet(suite: Suite, target: Source) -> None:
    cases, baseline = load_cases(suite.golden), _baseline(suite)
    prepare_reports(suite)
    try:
        recorded = read_run(suite)
    except InputError as error:
        # Labels can be checked, and drafts reviewed, before anything is recorded.
        if not any(map(awaits_review, cases)):
            say(check_labels(suite, cases, {}, baseline))
            raise
        sheet, hits = sheet_of_drafts(suite, cases), {}
        warnings = [f"The sheet has no hits to grade. {str(error).splitlines()[0]}"]
    else:
        verdict = judge(resolve(Sides(baseline) if baseline else None, recorded), recorded)
        sheet = sheet_of_results(suite, verdict)
        hits = {case_id: result.docs for case_id, result in recorded.results.items()}
        warnings = warning_lines(verdict, OF_THE_RECORDING)
    copy = replace_sheet(suite, target, sheet, cases)
    for warning in warnings:
        warn(warning)
    if copy:
        say(f"The old sheet is kept as {shown(copy)}, with any notes in it. Columns that you added follow their rows.")
    say(sheet_text(sheet, target.path))
    say(check_labels(suite, cases, hits, baseline))


def _baseline(suite: Suite) -> Baseline | None:
    """Judging does not depend on it, so a damaged one is left for `diff` to name."""
    with suppress(InputError):
        return load_baseline(suite)
    return None
