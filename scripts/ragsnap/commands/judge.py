"""judge: review unlabelled hits and rotted labels, or merge the grades back."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.commands.import_ import add_table_flags, table_source
from ragsnap.core import corpus
from ragsnap.core.atomic import write_text
from ragsnap.core.cases import Case, load_cases
from ragsnap.core.console import say, warn
from ragsnap.core.errors import PASSED, InputError
from ragsnap.core.files import shown
from ragsnap.core.suite import Suite
from ragsnap.core.text import counted, listed
from ragsnap.exchange.judging import has_unmerged_grades, merge_grades, unjudged_sheet
from ragsnap.exchange.source import Source
from ragsnap.offline import rot
from ragsnap.offline.evaluation import evaluate
from ragsnap.offline.weakening import case_edits
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import findings_text, remarks_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", type=Path, metavar="FILE", help="a graded sheet to merge")
    parser.add_argument("--to", type=Path, metavar="FILE", help="the sheet to write (default: reports/judge.csv)")
    add_table_flags(parser)


def run(suite: Suite, args: Namespace) -> int:
    if args.source:
        _merge(suite, table_source(args.source, args))
        return PASSED
    cases = load_cases(suite.golden)
    try:
        evaluation = evaluate(suite)
    except InputError:
        # Labels can be checked before anything is recorded.
        _report_rot(suite, cases, {})
        raise
    path: Path = args.to.expanduser() if args.to else suite.reports / "judge.csv"
    if path.exists() and has_unmerged_grades(path, cases):
        raise InputError(
            f"{shown(path)}: has grades that are not merged yet, so it was kept. "
            f"Run `make judge FROM={shown(path)}`, or delete it."
        )
    for warning in evaluation.warnings:
        warn(warning)
    sheet, hits = unjudged_sheet(evaluation)
    write_text(path, sheet)
    say(f"Wrote {counted(hits, 'unjudged hit')} to {shown(path)}, the most consequential first.")
    if hits:
        say(f"Grade some (0 is not relevant; 1 or more is), then run `make judge FROM={shown(path)}`.")
    _report_rot(suite, cases, {result.case.case_id: result.docs for result in evaluation.results})
    return PASSED


def _report_rot(suite: Suite, cases: list[Case], hits: dict[str, list[str]]) -> None:
    findings = rot.repeated_queries(cases)
    if suite.corpus.exists():
        findings = rot.against_corpus(cases, corpus.documents(suite, corpus.plain_yaml), hits) | findings
    else:
        say(f"There is no corpus at {shown(suite.corpus)}, so the labels were not checked against one.")
    path = suite.reports / "labels.md"
    write_text(path, findings_markdown("ragsnap label check", findings), durable=False)
    text = findings_text(findings)
    say(f"\n{text}\n\nThe whole list is in {shown(path)}." if text else "No label has rotted.")


def _merge(suite: Suite, source: Source) -> None:
    changed = merge_grades(suite, source)
    grades = sum(old.grades.get(doc) != grade for old, new in changed for doc, grade in new.grades.items())
    say(f"Merged {counted(grades, 'grade')} into {counted(len(changed), 'case')} of {shown(suite.golden)}.")
    if source.remarks:
        say(remarks_text(source.remarks))
    if weakened := [old.case_id for old, new in changed if any(case_edits(old, new))]:
        say(
            f"That is a weakening of {listed(weakened)}, so `make diff` fails until you accept it with "
            "`make baseline-update NOTE='the reason'`."
        )
