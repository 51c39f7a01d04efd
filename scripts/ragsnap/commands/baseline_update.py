"""baseline-update: print the verdict, then accept it, or some of its cases."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from ragsnap.base.atomic import exclusive
from ragsnap.base.console import complain, say, show, wants_colour
from ragsnap.base.errors import PASSED, WORSE, InputError, bullets, suggestion
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import listed, quoted
from ragsnap.commands.diff import conclusive, fresh
from ragsnap.commands.flags import add_base_flag
from ragsnap.gate import accepting
from ragsnap.gate.judge import with_decisions
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.reference import NONE
from ragsnap.gate.verdict import Kind, Verdict
from ragsnap.render.account import NO_BASELINE, account_of
from ragsnap.render.baseline import baseline_texts
from ragsnap.render.diff_text import diff_text
from ragsnap.render.findings import difference_lines
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.stored import finish_writing, write_baseline
from ragsnap.suite.cases.accept_files import accept_files
from ragsnap.suite.cases.decisions import OF_TESTS, SUITE, Decision, as_it_is, is_placeholder
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite


class NoteNeededError(InputError):
    """A test that was eased or removed is accepted only with a note."""


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--note", default="", help="why a loss or an eased test is accepted; kept in the baseline")
    parser.add_argument(
        "--case", dest="cases", action="append", default=[], metavar="ID", help="accept only this case (repeatable)"
    )
    parser.add_argument("--make-cases", help=SUPPRESS)
    parser.add_argument("--reset-drift", action="store_true", help="count small losses from this baseline on")
    add_base_flag(parser)


def run(suite: Suite, args: Namespace) -> int:
    with writing(suite):
        verdict = fresh(verdict_of(suite))
        since = verdict_of(suite, args.base) if args.base else None
        case_ids = _named_cases([*args.cases], args.make_cases, {*verdict.changes, *(since.changes if since else ())})
        if not case_ids:
            _show(since or verdict, step="")
        try:
            has_moved = accept(suite, verdict, args.note, case_ids, since, args.reset_drift)
        except NoteNeededError as error:
            complain(f"\n{error}")
            return WORSE
    if case_ids:
        _show(verdict_of(suite, args.base))
        say(f"\nAccepted {listed(case_ids, 20)}. Every other case is still held to its old result.")
    also = "cases/golden.json, whose labels moved, and the fixtures" if has_moved else "the fixtures"
    then = f"Add them and {also} to git, and go on with the merge." if verdict.reference.is_merge else ""
    say(f"\nWrote {shown(suite.baseline)} and baseline.md. {then or f'Commit them with {also}.'}")
    return PASSED


def _show(verdict: Verdict, step: str | None = None) -> None:
    """Someone who is updating the baseline needs no advice to."""
    needless = (Kind.UNSAVED_GAIN, Kind.MERGING, Kind.NO_SKETCHES) if step == "" else ()
    account = account_of(verdict, without=needless)
    if account.word == NO_BASELINE and step == "":
        account = account._replace(word="FIRST BASELINE")
    show(diff_text(account, verdict, wants_colour(), step=step))


def _named_cases(case_ids: list[str], words: str | None, known: Collection[str]) -> list[str]:
    """CASE='a b' names two cases, unless one is named just so."""
    if words:
        case_ids += [words] if words in known else words.split() or [words]
    if unknown := [case_id for case_id in case_ids if case_id not in known]:
        problems = [f"no case is named {quoted(each)}.{suggestion(each, known)}" for each in unknown[:10]]
        raise InputError(f"Nothing was accepted.\n{bullets(problems)}\nThe ids are in cases/golden.json.")
    return case_ids


@contextmanager
def writing(suite: Suite) -> Iterator[None]:
    """No other command writes the baseline meanwhile, and a write that was cut short is finished first."""
    prepare_reports(suite)
    with exclusive(suite.reports):
        finish_writing(suite)
        yield


def accept(
    suite: Suite,
    verdict: Verdict,
    note: str = "",
    case_ids: Sequence[str] = (),
    since: Verdict | None = None,
    reset_drift: bool = False,
) -> bool:
    """Makes all the results the baseline, or those of some cases, and takes the accept files in.

    `verdict` is against the suite's own baseline, and `since` against a merge base. Returns whether a label moved.
    """
    note = note.strip()
    if note and is_placeholder(note):
        raise NoteNeededError(f"The baseline was not written: {quoted(note)} is no reason. Say why in your own words.")
    if case_ids:
        conclusive(suite, verdict)
    # What is accepted over a red was decided on, all of it, and so is no drift.
    losing = [each.case_id for each in (*verdict.changes.values(), verdict.suite) if each.undecided and verdict.due]
    decided = with_decisions(verdict, (as_it_is(case_id, note) for case_id in case_ids or losing))
    due_since = [Decision(case_id, terms, note) for case_id, terms in (since.due.items() if since else ())]
    due_since = [each for each in due_since if each.case_id in case_ids or not case_ids]
    _demand_a_note(decided, due_since, case_ids, since)

    if case_ids:
        chosen = {each.case_id for each in decided.decisions}.difference(decided.due)
        baseline = accepting.accepted_cases(decided, chosen, note)
    else:
        baseline = accepting.accepted_whole(decided, note, difference_lines(verdict.reference.setup))
    baseline = baseline._replace(accepted=[*baseline.accepted, *accepting.beyond_the_baseline(decided, due_since)])
    labelled = _with_labels_moved(suite, accepting.written_off(baseline) if reset_drift else baseline)
    write_baseline(suite, *baseline_texts(labelled, decided), accepts_all=not case_ids)
    # Only now that the baseline has their reasons. A line for the whole suite waits for a whole update.
    if not (case_ids and any(each.case_id == SUITE for each in verdict.decisions)):
        for path in accept_files(suite).paths:
            path.unlink()
    return labelled.entries != baseline.entries


def _demand_a_note(
    decided: Verdict, due_since: Sequence[Decision], case_ids: Sequence[str], since: Verdict | None
) -> None:
    eased = [case_id for case_id in decided.due if case_id in case_ids or not case_ids]
    eased += [name for name, terms, note in due_since if not note and any(term.kind in OF_TESTS for term in terms)]
    if eased and decided.reference.kind != NONE:
        base = since.reference.base if since else None
        variables = {"CASE": " ".join(case_ids), "BASE": base.ref if base else "", "NOTE": "the reason"}
        again = command("baseline-update", **{name: value for name, value in variables.items() if value})
        names = listed(list(dict.fromkeys(eased)))
        raise NoteNeededError(
            f"The baseline was not written: a test that was eased or removed must be explained ({names}). "
            f"Run `{again}`, with your own reason."
        )


def _with_labels_moved(suite: Suite, baseline: Baseline) -> Baseline:
    """The golden set takes each label to where its answer went, so that every other command knows of that too."""
    lagging = {
        name: row for name, row in baseline.entries.items() if row.written and row.written.grades != row.case.grades
    }
    if not lagging:
        return baseline
    entries = dict(baseline.entries)
    with editing(suite.golden) as golden:
        for case_id, entry in lagging.items():
            if (case := golden.cases.get(case_id)) and entry.written and case.grades == entry.written.grades:
                golden.put(case := case._replace(grades=entry.case.grades))
                entries[case_id] = entry._replace(written=None if case == entry.case else case)
        golden.save()
    return baseline._replace(entries=entries)
