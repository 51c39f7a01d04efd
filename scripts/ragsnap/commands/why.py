"""why: explain one case."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.commands.diff import add_base_flag
from ragsnap.gate.diff.changes import LISTED
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.gate.score.evaluation import open_tree
from ragsnap.render.findings import warning_lines, weakening_text
from ragsnap.render.phrases import outdated_text, setup_lines
from ragsnap.render.why import why_text
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("case", nargs="?", help="the case's id")
    parser.add_argument("--case", dest="case_flag", metavar="ID", help="the same, for an id that starts with a dash")
    add_base_flag(parser)


def run(suite: Suite, args: Namespace) -> int:
    case_id = args.case_flag or args.case
    if not case_id:
        raise InputError(f"Name a case: `{command('why', CASE='<id>')}`.")
    diff = diff_of(suite, args.base, finishing_merge=True)
    evaluation, baseline = diff.evaluation, diff.shown.baseline
    results = evaluation.all_results
    if case_id not in results:
        hint = suggestion(case_id, results) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{case_id}`.{hint}")
    new = results[case_id]
    old = baseline.all_entries.get(case_id) if baseline else None
    causes = list(diff.recording.diagnosis.causes(new, old.docs if old else (), old.ranks if old else None))
    against = "the baseline" if diff.shown is diff else f"the base {args.base}"
    show(why_text(new, open_tree(suite).load(case_id), old, causes, _notes(diff, case_id), wants_colour(), against))
    return PASSED


def _notes(diff: Diff, case_id: str) -> list[str]:
    notes = setup_lines(diff)
    for weakening in (each for each in diff.shown.weakenings if each.case_id == case_id):
        accepted = f"; accepted on this branch: {weakening.note}" if weakening.note else ""
        notes.append(f"Weakened: {weakening_text(weakening)}{accepted}")
    result = diff.evaluation.all_results[case_id]
    if result.outdated:
        notes.append(f"Outdated: {outdated_text(result)}. `{command('draft')}` replaces it.")
    notes += [f"Accepted: {each.note}" for each in diff.accepted if each.case_id == case_id and each.note]
    if any(change.accepted and change.case_id == case_id for status in LISTED for change in diff.shown.changes[status]):
        notes.append("This result was accepted on this branch.")
    return notes + [f"Warning: {line}" for line in warning_lines(diff.evaluation.warnings)]
