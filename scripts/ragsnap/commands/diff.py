"""diff: the CI gate."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, WORSE, InputError
from ragsnap.base.hints import portable
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.render.diff_json import diff_json
from ragsnap.render.diff_markdown import diff_markdown
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import stale_notice
from ragsnap.suite.baseline.reviewed import absence_notice
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite


def add_base_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base", default="", metavar="REF", help="all that changed since the merge base with this git ref"
    )


add_flags = add_base_flag


def fresh(diff: Diff) -> Diff:
    if diff.is_stale:
        raise InputError(stale_notice(diff.evaluation))
    return diff


def run(suite: Suite, args: Namespace, finishing_merge: bool = False) -> int:
    diff = fresh(diff_of(suite, args.base, finishing_merge=finishing_merge, all_traces=False))
    if diff.baseline is None:
        raise InputError(absence_notice(suite))
    write_reports(suite, diff)
    show(diff_text(diff, wants_colour()))
    return WORSE if diff.objections else PASSED


def write_reports(suite: Suite, diff: Diff) -> None:
    with portable():
        write_report(suite, "diff.json", diff_json(diff))
        write_report(suite, "diff.md", diff_markdown(diff))
