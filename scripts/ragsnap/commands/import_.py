"""import: bring in cases, queries or recorded results."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base.console import say, warn
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.commands.table_flags import add_table_flags, needing_packages, table_source
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import remarks_text
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.importing.formats import KINDS, ImportOptions
from ragsnap.tools.importing.importing import Import
from ragsnap.tools.importing.queries import BY_TRAFFIC, DEFAULT_LIMIT, SAMPLES

_COLUMN_ROLES = ("query", "id", "docs", "grade", "keywords", "tags", "scope", "count", "status")
# remarks_text shows this many places of each remark.
_SHOWN = 10


def _path(typed: str) -> Path:
    return Path(typed).expanduser()


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, help="a file, or a BEIR, MTEB or TREC folder")
    parser.add_argument("--from", dest="source", type=Path, metavar="PATH", help="the same")
    parser.add_argument("--corpus", type=_path, metavar="PATH", help="the documents, for a suite with no settings yet")
    parser.add_argument("--as", dest="kind", choices=KINDS, help="for a file that could be several of these")
    parser.add_argument(
        "--limit", type=int, metavar="N", help=f"how many queries with no labels to take (default: {DEFAULT_LIMIT})"
    )
    parser.add_argument("--sample", choices=SAMPLES, default=BY_TRAFFIC, help="draw them by traffic, or take the top")
    parser.add_argument("--keep-private", action="store_true", help="also take logged queries that look private")
    parser.add_argument("--keep-labels", action="store_true", help="do not rewrite labels to fit the corpus")
    parser.add_argument("--overwrite", action="store_true", help="replace cases that were edited in the suite")
    for role in _COLUMN_ROLES:
        parser.add_argument(f"--{role}-column", metavar="PATH", help=f"the field of the {role}, or none")
    parser.add_argument("--list-separator", default="", metavar="CHARS", help="what parts a cell's documents, or none")
    add_table_flags(parser)
    parser.add_argument("--split", help="the split of a BEIR or MTEB folder (default: test)")
    parser.add_argument("--subset", help="the language or subset of an MTEB folder that has several")
    parser.add_argument("--topics", type=_path, metavar="FILE", help="the TREC topics that go with qrels")
    parser.add_argument("--qrels", type=_path, metavar="PATH", help="the qrels that go with topics or a BEIR folder")
    parser.add_argument("--by-score", action="store_true", help="order a TREC run as trec_eval does, not by rank")


@needing_packages()
def run(suite: Suite, args: Namespace) -> int:
    if not (args.source or args.path):
        raise InputError(f"Name what to import: `{command('import', FROM='<path>')}`.")
    if args.corpus and not args.corpus.exists():
        raise InputError(f"{args.corpus}: not found. The corpus must be a folder of documents or a .jsonl file.")
    if args.limit is not None and args.limit < 1:
        raise InputError(f"--limit must be 1 or more, not {args.limit}.")
    source = table_source(args.source or args.path, args)
    source.list_separator = args.list_separator
    source.columns = {role: name for role in _COLUMN_ROLES if (name := getattr(args, f"{role}_column"))}
    work = Import(suite, source, ImportOptions(*(getattr(args, name) for name in ImportOptions._fields)))
    work.run()
    report = write_report(suite, "import.md", findings_markdown("ragsnap import", work.account))
    lines = [*work.summary, remarks_text(work.account)]
    if any(len(places) > _SHOWN for places in source.remarks.values()):
        lines.append(f"All of them are listed in {shown(report)}.")
    say("\n".join(filter(None, [*lines, work.next_step])))
    for warning in work.warnings:
        warn(warning)
    return PASSED
