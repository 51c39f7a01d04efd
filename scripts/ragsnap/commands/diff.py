"""diff: the CI gate."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, WORSE, InputError
from ragsnap.base.hints import portable
from ragsnap.commands.flags import add_base_flag, add_output_flags
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.reference import NONE
from ragsnap.gate.verdict import Verdict
from ragsnap.render.account import account_of
from ragsnap.render.diff_json import diff_json
from ragsnap.render.diff_markdown import Setting, diff_markdown
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import stale_notice
from ragsnap.suite.baseline.stored import absence_notice
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    add_base_flag(parser)
    add_output_flags(parser)


def run(suite: Suite, args: Namespace) -> int:
    verdict = conclusive(suite, verdict_of(suite, args.base, finishing_merge=False))
    report = write_reports(suite, verdict)
    show(report.rstrip() if args.json else diff_text(account_of(verdict), verdict, wants_colour(), args.verbose))
    return WORSE if verdict.objections else PASSED


def fresh(verdict: Verdict) -> Verdict:
    if verdict.run.is_stale:
        raise InputError(stale_notice(verdict.run))
    return verdict


def conclusive(suite: Suite, verdict: Verdict) -> Verdict:
    """Nothing passes on stale results, or with nothing to be held against."""
    if fresh(verdict).reference.kind == NONE:
        raise InputError(absence_notice(suite))
    return verdict


def write_reports(suite: Suite, verdict: Verdict) -> str:
    """Returns the JSON."""
    setting = Setting()
    if verdict.reference.base and verdict.due:
        from ragsnap.gate.shown_blocks import worst_before

        setting = Setting(earlier=worst_before(suite, verdict))
    with portable():
        write_report(suite, "diff.md", diff_markdown(account_of(verdict), verdict, setting))
        write_report(suite, "diff.json", report := diff_json(verdict))
    return report
