"""baseline-update: print the diff, then accept it, or some of its cases."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from ragsnap.base.atomic import exclusive, replace_together
from ragsnap.base.console import complain, say, show, wants_colour
from ragsnap.base.errors import PASSED, WORSE, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed
from ragsnap.commands.diff import add_base_flag, fresh
from ragsnap.gate.diff import acceptance
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.render.baseline import baseline_texts
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import difference_lines, objections_text
from ragsnap.suite.baseline.reviewed import absence_notice
from ragsnap.suite.cases.accept_files import accept_files
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite


class NoteNeededError(InputError):
    """A weakening is accepted only with a note."""


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--note", default="", help="why a weakening or a loss is accepted; kept in the baseline")
    parser.add_argument(
        "--case", dest="cases", action="append", default=[], metavar="ID", help="accept only this case (repeatable)"
    )
    parser.add_argument("--make-cases", help=SUPPRESS)
    parser.add_argument("--reset-drift", action="store_true", help="count accepted losses from this baseline on")
    add_base_flag(parser)


def run(suite: Suite, args: Namespace) -> int:
    prepare_reports(suite)
    with exclusive(suite.reports):
        diff = _read_diff(suite, args.base)
        case_ids = [*args.cases, *_make_cases(args.make_cases, diff)]
        acceptance.check_ids(diff, case_ids)
        if not case_ids:
            show(diff_text(diff, wants_colour(), accepting=True))
        try:
            after = _write(diff, args.note.strip(), case_ids, args.reset_drift)
        except NoteNeededError as error:
            complain(f"\n{error}")
            return WORSE
    if case_ids:
        show(diff_text(after, wants_colour()))
        still = f"Still red: {objections_text(after.objections)}." if after.objections else "The gate passes."
        say(f"\nAccepted {listed(case_ids, 20)}. Every other case is still held to its old result. {still}")
    then = "Commit them with the fixtures."
    if diff.is_merge:
        then = "Add them and the fixtures to git, and go on with the merge."
    say(f"\nWrote {shown(suite.baseline)} and baseline.md. {then}")
    return PASSED


def update(suite: Suite, note: str = "", case_ids: Sequence[str] = (), base: str = "") -> None:
    """The same for other commands, with nothing printed."""
    prepare_reports(suite)
    with exclusive(suite.reports):
        diff = _read_diff(suite, base)
        acceptance.check_ids(diff, case_ids)
        _write(diff, note.strip(), case_ids, reset_drift=False)


def _read_diff(suite: Suite, base: str) -> Diff:
    return fresh(diff_of(suite, base, repairing=True, finishing_merge=True))


def _make_cases(words: str | None, diff: Diff) -> list[str]:
    """CASE='a b' names two cases, unless one is named just so."""
    if not words:
        return []
    return [words] if words in acceptance.known_ids(diff) else words.split() or [words]


def _write(diff: Diff, note: str, case_ids: Sequence[str], reset_drift: bool) -> Diff:
    """Takes the accept files in too. Returns the diff that is left where only some cases are accepted."""
    suite = diff.recording.suite
    if case_ids and diff.baseline is None:
        raise InputError(absence_notice(suite))
    if not note and (due := acceptance.needing_a_note(diff, case_ids or None)):
        variables = {"CASE": " ".join(case_ids), "BASE": diff.since.ref if diff.since else "", "NOTE": "the reason"}
        again = command("baseline-update", **{name: value for name, value in variables.items() if value})
        count = counted(len(due), "weakening")
        raise NoteNeededError(f"The baseline was not written: {count} must be explained. Run `{again}`.")
    if case_ids:
        diff = acceptance.accepting(diff, dict.fromkeys(case_ids, note))
        assert diff.reviewed
        baseline = diff.reviewed._replace(drift=0.0) if reset_drift else diff.reviewed
    else:
        baseline = acceptance.accepted_whole(diff, note, difference_lines(diff.setup), reset_drift)
    json_text, markdown = baseline_texts(baseline, diff.evaluation)
    files: dict[Path, str | None] = {suite.baseline.with_suffix(".md"): markdown, suite.baseline: json_text}
    replace_together(files, suite.baseline_marker)
    # Only now that the baseline has their notes. One that a kill leaves behind accepts nothing new.
    for path in accept_files(suite).paths:
        path.unlink()
    return diff
