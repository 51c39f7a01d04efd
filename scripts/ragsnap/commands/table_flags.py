"""The flags that say how to read a table, which import and judge share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.suite.tables.source import Source


def add_table_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", default="", help="such as gbk or windows-1252, where the file does not show it")
    parser.add_argument("--delimiter", default="", help="one character, or tab")
    parser.add_argument("--sheet", default="", help="the sheet of a workbook")
    parser.add_argument("--round-grades", action="store_true", help="round grades such as 2.5, rather than refuse them")


def table_source(path: Path, args: Namespace) -> Source:
    return Source(path.expanduser(), args.encoding, args.delimiter, args.sheet, round_grades=args.round_grades)


@contextmanager
def needing_packages() -> Iterator[None]:
    """pyarrow is too large to come with ragsnap, and a bare Python has not even the small ones."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0].replace("yaml", "PyYAML")
        raise InputError(
            f"Reading this file needs {package}, which is not installed here. Run `pip install {package}`."
        ) from None
