"""snapshot: record one fixture for each case, or prove that the committed ones are what it records."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError, bullets
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import counted
from ragsnap.commands.refresh import live_session, refreshing
from ragsnap.render.findings import difference_lines
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--check", action="store_true", help="write nothing, and name each fixture that differs")
    either.add_argument("--rewrite", action="store_true", help="also write fixtures in which only scores moved")


def run(suite: Suite, args: Namespace) -> int:
    cases = load_cases(suite.golden)
    if not args.check:
        with refreshing(suite, args):
            record(suite, cases, rewrite=args.rewrite)
        return PASSED
    # A check that is blocked leaves no record, which would excuse the very fixtures that it doubts.
    if problems := disproofs(suite, cases):
        raise InputError(
            "\n".join([*problems, f"Nothing was written. Run `{command('snapshot')}`, and commit the result."])
        )
    say(f"Checked {counted(len(cases), 'fixture')}: each is what a snapshot records now. Nothing was written.")
    return PASSED


def record(suite: Suite, cases: list[Case], seeding: bool = False, rewrite: bool = False) -> None:
    with live_session(suite) as session:
        from ragsnap.engine import recording

        if seeding and suite.corpus.exists():
            document_digests(suite)  # One reading then serves the seed and the lock alike.
        if seeding:
            session.seed(suite)
        say(recording.record(suite, cases, session, rewrite))
    suite.blocked_record.unlink(missing_ok=True)


def disproofs(suite: Suite, cases: list[Case]) -> list[str]:
    """How the committed fixtures and lock differ from a recording made now, in a paragraph each."""
    if not suite.lock.exists():
        return [f"{shown(suite.lock)} is missing, so stale fixtures would go unnoticed."]
    with live_session(suite) as session:
        from ragsnap.engine.recording import check

        differing, stale = check(suite, cases, session)
    problems = []
    if differing:
        count = counted(len(differing), "committed fixture differs", "committed fixtures differ")
        problems.append(f"{count} from what is recorded now:\n{bullets(differing, len(differing))}")
    if stale:
        problems.append(f"The suite no longer matches fixtures/snapshot.lock:\n{bullets(difference_lines(stale))}")
    return problems
