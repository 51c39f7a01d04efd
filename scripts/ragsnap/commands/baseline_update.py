"""baseline-update: print the diff, then accept it."""

from argparse import ArgumentParser, Namespace

from ragsnap.base import limits
from ragsnap.base.atomic import exclusive, replace_together
from ragsnap.base.console import complain, say, show, wants_colour
from ragsnap.base.errors import PASSED, WORSE
from ragsnap.base.files import read_text, shown, unify_line_ends
from ragsnap.base.hints import command
from ragsnap.base.text import counted
from ragsnap.commands.diff import add_base_flag, fresh
from ragsnap.gate.diff.changes import LISTED
from ragsnap.gate.diff.diff import Diff, diff_of
from ragsnap.gate.diff.guard import LOCK_REMOVED
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.render.findings import difference_lines, weakening_text
from ragsnap.render.markdown import baseline_markdown
from ragsnap.render.report_json import baseline_json
from ragsnap.render.terminal import diff_text
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, LastChange
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--note", default="", help="why a weakening is accepted; kept in the baseline")
    parser.add_argument("--reset-drift", action="store_true", help="count accepted losses from this baseline on")
    add_base_flag(parser)


def run(suite: Suite, args: Namespace) -> int:
    note = args.note.strip()
    prepare_reports(suite)
    with exclusive(suite.reports):
        diff = fresh(diff_of(suite, args.base, repairing=True, finishing_merge=True))
        show(diff_text(diff, wants_colour(), accepting=True))
        needed = _acceptances(diff, note)
        if needed and not note:
            count = counted(sum(len(each.weakenings) for each in needed), "weakening")
            again = command("baseline-update", **({"BASE": args.base} if args.base else {}), NOTE="the reason")
            complain(f"\nThe baseline was not written: {count} must be explained. Run `{again}`.")
            return WORSE
        accepted = [*(diff.baseline.accepted if diff.baseline else ()), *needed]
        drift = 0.0 if args.reset_drift else diff.drift
        last_change = _last_change(suite, diff, accepted, note, drift)
        files = {
            suite.baseline.with_suffix(".md"): baseline_markdown(diff.evaluation, accepted, last_change),
            suite.baseline: baseline_json(diff.evaluation, accepted, last_change, drift),
        }
        replace_together(files, suite.baseline_marker)
    then = (
        "Add them and the fixtures to git, and go on with the merge."
        if diff.is_merge
        else "Commit them with the fixtures."
    )
    say(f"\nWrote {shown(suite.baseline)} and baseline.md. {then}")
    return PASSED


def _acceptances(diff: Diff, note: str) -> list[Acceptance]:
    """What the note has to cover: weakenings since the baseline, and unexplained ones since the base."""
    found = []
    if diff.baseline and diff.weakenings:
        found.append(_acceptance(note, list(diff.weakenings), diff.baseline, diff))
    if diff.since and diff.since.unexplained and diff.shown.baseline:
        found.append(_acceptance(note, list(diff.since.unexplained), diff.shown.baseline, diff))
    return found


def _acceptance(note: str, weakenings: list[Weakening], baseline: Baseline, diff: Diff) -> Acceptance:
    before = baseline.entries | baseline.unlabelled
    now = {result.case.case_id: result.case for result in (*diff.evaluation.results, *diff.evaluation.unlabelled)}
    cases = {
        each.case_id: (before[each.case_id].case, now.get(each.case_id))
        for each in weakenings
        if each.case_id is not None
    }
    gate_edits = [edit for each in weakenings if each.case_id is None for edit in each.edits]
    gate = (baseline.gate, diff.evaluation.gate) if gate_edits else None
    return Acceptance(note, list(map(weakening_text, weakenings)), cases, gate, LOCK_REMOVED in gate_edits)


def _last_change(suite: Suite, diff: Diff, accepted: list[Acceptance], note: str, drift: float) -> LastChange:
    """What a reviewer is asked to accept. An update that changes nothing keeps the previous account."""
    if diff.baseline is None:
        return LastChange(note, {})
    previous = diff.baseline.last_change
    if diff.is_merge:
        note = "; ".join(filter(None, (previous.note, note)))
    else:
        on_disk = unify_line_ends(read_text(suite.baseline, limits.TABLE_BYTES))
        unchanged = baseline_json(diff.evaluation, accepted, previous, drift)
        if unchanged.encode(errors="backslashreplace") == on_disk.encode():
            return previous._replace(note=note or previous.note)
    moved = [each for each in diff.metrics if each.wins or each.losses]
    changes = {
        "setup": difference_lines(diff.setup),
        "metric": [f"{each.name} {each.before:.4f} -> {each.after:.4f}" for each in moved],
        "drift": [f"{diff.drift:.4f} was written off"] if drift < diff.drift else [],
        **{status: sorted(change.case_id for change in diff.changes[status]) for status in LISTED},
        "changed": sorted(each.case_id for each in diff.changed),
    }
    # The first release's baseline gains keys, `returned` among them, so its bytes differ even where nothing changed.
    only_gains_keys = diff.baseline.returned is None and not (diff.is_merge or diff.weakenings or any(changes.values()))
    if only_gains_keys:
        return previous._replace(note=note or previous.note)
    return LastChange(note, {kind: items for kind, items in changes.items() if items})
