"""relabel: move labels to where their documents went."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.relabelling import relabel, relabel_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the moves, and write nothing")
    parser.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="move a label whose document was also edited, or replace a keyword (repeatable)",
    )
    parser.add_argument("--all", action="store_true", help="take every proposal")


def run(suite: Suite, args: Namespace) -> int:
    say(relabel_text(relabel(suite, args.map, args.all, args.dry_run), args.dry_run))
    return PASSED
