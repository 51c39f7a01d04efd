"""eval: check the cases against the fixtures."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, WORSE
from ragsnap.base.files import shown
from ragsnap.base.hints import portable
from ragsnap.base.text import printable
from ragsnap.gate.diff.failures import verdict_of
from ragsnap.render.markdown import latest_markdown
from ragsnap.render.report_json import latest_json
from ragsnap.render.terminal import eval_text
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="allow no known failures")


def run(suite: Suite, args: Namespace) -> int:
    verdict = verdict_of(suite, args.strict)
    with portable():
        write_report(suite, "latest.json", latest_json(verdict))
        report = write_report(suite, "latest.md", latest_markdown(verdict))
    show(eval_text(verdict, printable(shown(report)), wants_colour()))
    return WORSE if verdict.is_red else PASSED
