"""why: explain one case."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from ragsnap.base.console import show, wants_colour
from ragsnap.base.errors import PASSED, InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import quoted
from ragsnap.commands.flags import add_base_flag
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render.fates import event_text, fate_of, outdated_text
from ragsnap.render.findings import OF_THE_RECORDING, difference_lines, warning_lines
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
    verdict = verdict_of(suite, args.base)
    run, base, change = verdict.run, verdict.reference.base, verdict.change_of(case_id)
    if change.new is None:
        hint = suggestion(case_id, run.results) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{case_id}`.{hint}")
    old = change.old if change.old and change.old.is_recorded else None
    scope = change.case.scope or run.scope
    search = run.mode + (f", scope {quoted(scope)}" if scope else "")
    against = f"the base {base.ref}" if base and base.has_baseline else "the baseline"
    causes = list(Diagnosis(run).causes(change.new, old))
    show(why_text(change.new, search, old, causes, list(_notes(verdict, change, against)), wants_colour(), against))
    return PASSED


def _notes(verdict: Verdict, change: Change, against: str) -> Iterator[str]:
    if change.event and change.old:
        yield f"{event_text(change.event, verdict)} This question {fate_of(change, verdict)}."
    yield from (f"Differs from {against}: {line}" for line in difference_lines(verdict.reference.setup))
    if change.new and change.new.outdated:
        yield f"Outdated: {outdated_text(change.new)}. `{command('draft')}` replaces it."
    if change.losses and not change.undecided:
        yield f"This result was accepted on this branch. {change.reason}"
    elif change.old and change.old.accepted is not None:
        yield f"It fails because its loss was accepted. {change.old.accepted}"
    yield from (f"Warning: {line}" for line in warning_lines(verdict, OF_THE_RECORDING))
