"""eval: check the cases against the fixtures."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, WORSE
from ragsnap.base.files import shown
from ragsnap.base.hints import portable
from ragsnap.base.text import printable
from ragsnap.commands.flags import add_output_flags, add_strict_flag
from ragsnap.gate.reading import verdict_of
from ragsnap.render.evaluation import Evaluation, eval_text, evaluation_of, latest_json, latest_markdown
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    add_strict_flag(parser)
    add_output_flags(parser)


def run(suite: Suite, args: Namespace) -> int:
    evaluation = evaluation_of(verdict_of(suite), args.strict)
    report = write_reports(suite, evaluation)
    show(report.rstrip() if args.json else text_of(suite, evaluation, args.verbose))
    return WORSE if evaluation.is_red else PASSED


def write_reports(suite: Suite, evaluation: Evaluation) -> str:
    """Returns the JSON."""
    with portable():
        write_report(suite, "latest.md", latest_markdown(evaluation))
        write_report(suite, "latest.json", report := latest_json(evaluation))
    return report


def text_of(suite: Suite, evaluation: Evaluation, verbose: bool, step: str = "") -> str:
    return eval_text(evaluation, printable(shown(suite.reports / "latest.md")), wants_colour(), verbose, step)
