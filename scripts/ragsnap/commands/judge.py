"""judge: put hits and drafts before a person and check the labels, or merge the answers back."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ragsnap.base.console import say, warn
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.commands.table_flags import add_table_flags, table_source
from ragsnap.gate.explain import label_check
from ragsnap.gate.score.evaluation import evaluate
from ragsnap.gate.score.unlabelled import changed_cases
from ragsnap.render.findings import warning_lines
from ragsnap.render.labels import label_markdown, label_text
from ragsnap.suite.baseline.reviewed import Baseline, load_baseline
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.reports import prepare_reports, write_report
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source
from ragsnap.tools.labels.judging import merge_answers, replace_sheet, weakened
from ragsnap.tools.labels.judging_wording import merge_text, sheet_text
from ragsnap.tools.labels.relabelling import proven_renames
from ragsnap.tools.labels.sheet import awaits_review, sheet_of_drafts, sheet_of_results


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="source", type=Path, metavar="FILE", help="a filled-in sheet to merge")
    parser.add_argument("--to", type=Path, metavar="FILE", help="the CSV file to write (default: reports/judge.csv)")
    parser.add_argument(
        "--accept-reworded", action="store_true", help="also merge rows whose query has been reworded since"
    )
    add_table_flags(parser)


def run(suite: Suite, args: Namespace) -> int:
    if args.source:
        source = table_source(args.source, args)
        changes = merge_answers(suite, source, args.accept_reworded)
        say(merge_text(changes, source.remarks, weakened(changes, _baseline(suite)), suite.golden))
    else:
        _write_sheet(suite, table_source(args.to or suite.reports / "judge.csv", args))
    return PASSED


def _write_sheet(suite: Suite, target: Source) -> None:
    cases = load_cases(suite.golden)
    prepare_reports(suite)
    try:
        tree = FixtureTree(suite, cases)
        evaluation = evaluate(suite, tree)
    except InputError as error:
        # Labels can be checked, and drafts reviewed, before anything is recorded.
        if not any(map(awaits_review, cases)):
            _check_labels(suite, cases, {})
            raise
        sheet, hits = sheet_of_drafts(suite, cases), {}
        warnings = [f"The sheet has no hits to grade. {str(error).splitlines()[0]}"]
    else:
        baseline = _baseline(suite) if evaluation.unlabelled else None
        changed = changed_cases(evaluation.unlabelled, baseline.unlabelled) if baseline else []
        sheet = sheet_of_results(suite, tree, evaluation, changed)
        hits = {result.case.case_id: result.docs for result in evaluation.results}
        warnings = list(warning_lines(evaluation.warnings))
    replace_sheet(target, sheet, cases)
    for warning in warnings:
        warn(warning)
    say(sheet_text(sheet, target.path))
    _check_labels(suite, cases, hits)


def _baseline(suite: Suite) -> Baseline | None:
    """Judging does not depend on it, so a damaged one is left for `diff` to name."""
    with suppress(InputError):
        return load_baseline(suite)
    return None


def _with_renames(suite: Suite, check: label_check.LabelCheck) -> label_check.LabelCheck:
    """The same content under a new id beats any guess from the name."""
    if not check.documents:
        return check
    baseline = _baseline(suite)
    locks = [baseline.lock if baseline else None, previous_lock(suite.lock)]
    renamed = proven_renames(locks, document_digests(suite)).docs
    return check._replace(
        documents=[gone._replace(likely_now=renamed.get(gone.doc, gone.likely_now)) for gone in check.documents]
    )


def _check_labels(suite: Suite, cases: Sequence[Case], hits: Mapping[str, list[str]]) -> None:
    check = None
    if suite.corpus.exists():
        check = _with_renames(suite, label_check.against_corpus(cases, documents(suite, plain_yaml), hits))
    else:
        say(f"There is no corpus at {shown(suite.corpus)}, so the labels were not checked against one.")
    repeats = label_check.repeated_queries(cases)
    report = write_report(suite, "labels.md", label_markdown(check, repeats))
    if text := label_text(check, repeats, report):
        say(text)
