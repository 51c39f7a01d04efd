"""The flags that say how to read a table, which import and judge share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.suite.tables.source import Source


def add_table_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", default="", help="such as gbk or windows-1252, where the file does not show it")
    parser.add_argument("--delimiter", default="", help="one character, or tab")
    parser.add_argument("--sheet", default="", help="the sheet of a workbook")
    parser.add_argument("--round-grades", action="store_true", help="round grades such as 2.5, rather than refuse them")


def table_source(path: Path, args: Namespace) -> Source:
    return Source(path.expanduser(), args.encoding, args.delimiter, args.sheet, round_grades=args.round_grades)
