"""export: write TREC qrels and a run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base.atomic import write_text
from ragsnap.base.console import say, warn
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.base.text import counted
from ragsnap.gate.judge import judge
from ragsnap.gate.reading import read_run
from ragsnap.gate.reference import resolve
from ragsnap.render.findings import OF_THE_RECORDING, warning_lines
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite
from ragsnap.tools.importing.trec import QRELS_FILE, RUN_FILE, export_files, is_own_run


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--to", type=Path, metavar="DIR", help="the folder to write (default: reports/trec)")


def run(suite: Suite, args: Namespace) -> int:
    folder: Path = args.to.expanduser() if args.to else suite.reports / "trec"
    recorded = read_run(suite)
    verdict = judge(resolve(None, recorded), recorded)
    files = export_files(verdict.results)
    if (taken := [name for name in files if (folder / name).exists()]) and not is_own_run(folder / RUN_FILE):
        raise InputError(
            f"{shown(folder / taken[0])}: not from an earlier export, so it was kept. Name another folder."
        )
    for warning in warning_lines(verdict, OF_THE_RECORDING):
        warn(warning)
    if not args.to:
        prepare_reports(suite)
    for name, text in files.items():
        write_text(folder / name, text, durable=False)
    scored = sum(bool(result.scores) for result in verdict.results)
    say(f"Wrote {', '.join(files)} to {shown(folder)}: {counted(scored, 'case')} with a relevant document.")
    say(f"Score them with: trec_eval -m ndcg_cut.10 {shown(folder / QRELS_FILE)} {shown(folder / RUN_FILE)}")
    return PASSED
