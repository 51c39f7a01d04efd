"""The flags that several verbs take."""

from argparse import ArgumentParser


def add_base_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base", default="", metavar="REF", help="all that changed since the merge base with this git ref"
    )


def add_verbose_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="also every figure, moved case and changed fixture")


def add_output_flags(parser: ArgumentParser) -> None:
    add_verbose_flag(parser)
    parser.add_argument("--json", action="store_true", help="print the JSON report, and nothing else")


def add_strict_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="allow no known failures")


def add_blocked_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-blocked", action="store_true", help="if the source cannot be reached, check the committed fixtures"
    )
