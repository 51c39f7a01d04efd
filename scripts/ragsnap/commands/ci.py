"""ci: all that a pull request's job does, or with --refresh the main branch's."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from ragsnap.base.console import inform, show, wants_colour, warn
from ragsnap.base.errors import PASSED, WORSE, BlockedError, InputError
from ragsnap.base.files import shown
from ragsnap.base.git import Repository
from ragsnap.base.hints import command, portable
from ragsnap.commands import baseline_update, report, snapshot
from ragsnap.commands.diff import conclusive
from ragsnap.commands.flags import add_base_flag, add_blocked_flag, add_output_flags
from ragsnap.commands.refresh import needing_extra
from ragsnap.engine.store.job import own_collection
from ragsnap.gate.judge import with_decisions
from ragsnap.gate.merge_base import verdict_since
from ragsnap.gate.reading import read_run, verdict_of
from ragsnap.gate.shown_blocks import worst_before
from ragsnap.gate.verdict import Verdict
from ragsnap.render.account import account_of
from ragsnap.render.diff_json import diff_json
from ragsnap.render.diff_text import diff_text
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.baseline.stored import absence_notice
from ragsnap.suite.cases.decisions import as_it_is
from ragsnap.suite.cases.golden import EXTRACTED, load_cases
from ragsnap.suite.reports import write_report
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.suite import Suite
from ragsnap.tools.ci import services
from ragsnap.tools.ci.comment import Comment
from ragsnap.tools.ci.main_branch import MainBranch, find_base
from ragsnap.tools.ci.reachability import is_out_of_reach
from ragsnap.tools.ci.services import PullRequest

_NEW_DRAFT = "This draft is new, and fails from the start, so nothing was lost."
_COMMIT_MESSAGE = "Refresh the retrieval baseline\n\nRecorded by `ragsnap ci --refresh`. The gate passed."


def add_flags(parser: ArgumentParser) -> None:
    for add in (add_base_flag, add_blocked_flag, add_output_flags):
        add(parser)
    parser.add_argument("--refresh", action="store_true", help="record, and commit the suite if the gate passes")


def run(suite: Suite, args: Namespace) -> int:
    pull = services.find_pull_request()
    if args.refresh and (pull or args.base):
        raise InputError("--refresh is for the main branch, so it takes no base and runs on no pull request.")
    if not suite.baseline.exists():
        raise InputError(absence_notice(suite))
    with _no_workflow_commands():
        return _refresh(suite, args) if args.refresh else _check(suite, args, pull)


def _check(suite: Suite, args: Namespace, pull: PullRequest | None) -> int:
    merge_base = find_base(suite, args.base, pull)
    chosen = {SEARCH_MODE: args.search_mode, KB_SCOPE: args.kb_scope}
    typed = args.typed | {key: value for key, value in chosen.items() if value is not None}
    if merge_base is None:
        was_run = _record_or_do_without(suite, args, pull)
        return _conclude(suite, args, verdict_of(suite, finishing_merge=False), was_run, pull)
    with MainBranch(suite, merge_base, typed) as main:
        with services.tokens_withheld():
            main.start()
            was_run = _record_or_do_without(suite, args, pull, merge_base.committed)
            sides, recorded = load_sides(suite, finishing_merge=False), read_run(suite)
            merge_base = main.finish(can_run=was_run)
        return _conclude(suite, args, verdict_since(merge_base, suite, sides, recorded), was_run, pull, main.recorded)


def _record(suite: Suite, args: Namespace, mains: Baseline | None = None) -> None:
    """Of what is committed, it trusts only the sketches that `mains` baseline has too."""
    cases, proved = load_cases(suite.golden), mains.sketches if mains else {}
    with services.tokens_withheld(), own_collection(suite) as job:
        lines = snapshot.record(job, cases, seeding=True, proved_sketches=proved, verbose=args.verbose)
    inform("\n".join(lines) if args.verbose else next(lines))


def _record_or_do_without(
    suite: Suite, args: Namespace, pull: PullRequest | None, mains: Baseline | None = None
) -> bool:
    """Returns whether the source was asked. Only --allow-blocked does without, and only if it answers nothing."""
    try:
        _record(suite, args, mains)
    except (BlockedError, InputError) as error:
        if not (args.allow_blocked and is_out_of_reach(suite, error, pull)):
            raise
        warn(f"blocked: {error}")
        committed = read_run(suite)
        if committed.stale or not committed.lock:
            raise InputError(
                f"The fixtures are stale, and this job cannot record them: {error}\n"
                f"Run it again, or run `{command('snapshot')}` where the source can be reached and commit that."
            ) from None
        return False
    return True


def _refresh(suite: Suite, args: Namespace) -> int:
    repository = Repository(suite.root)
    if repository.has_changed([suite.corpus, suite.settings_file], "HEAD"):
        warn(f"{shown(suite.corpus)} or the settings have changes that are not committed, and are recorded too.")

    def verdict_now() -> Verdict:
        return conclusive(suite, verdict_of(suite, is_main=True))

    was_run = _record_or_do_without(suite, args, None)
    verdict = verdict_now()
    if was_run and not verdict.objections and _renew_drafts(suite):
        _record(suite, args)
        renewed = verdict_now()
        drafts = renewed.run.results.keys() - verdict.run.results.keys()
        verdict = with_decisions(renewed, (as_it_is(case_id, _NEW_DRAFT) for case_id in drafts))
    if verdict.objections or not was_run:
        inform("Nothing was committed.")
        return _conclude(suite, args, verdict, was_run)
    with baseline_update.writing(suite):
        if baseline_update.accept(suite, verdict):  # A label moved, and the fixtures must trace its new page.
            _record(suite, args)
            if (again := verdict_now()).objections:
                return _conclude(suite, args, again, was_run)
            baseline_update.accept(suite, again)
    of_cases = [suite.golden, suite.drafted, suite.accept_folder]
    of_results = [suite.fixtures, suite.baseline, suite.baseline.with_suffix(".md"), suite.blocked_record]
    commit = repository.commit([*of_cases, *of_results], _COMMIT_MESSAGE)
    inform(f"Committed the suite as {commit[:10]}." if commit else "The suite is up to date: nothing to commit.")
    return _conclude(suite, args, verdict, was_run)


def _renew_drafts(suite: Suite) -> bool:
    if not any(case.origin == EXTRACTED for case in load_cases(suite.golden)):
        return False  # Such a suite may be without the packages that drafting imports.
    with needing_extra(suite), services.tokens_withheld():
        from ragsnap.tools.draft.run import refresh_drafts

        done = refresh_drafts(suite)
    inform(f"Drafts: {len(done.drafts):,} new, {len(done.outdated):,} outdated and removed, {len(done.moved):,} moved.")
    return bool(done.drafts or done.outdated or done.moved)


def _conclude(
    suite: Suite,
    args: Namespace,
    verdict: Verdict,
    was_run: bool,
    pull: PullRequest | None = None,
    base_suite: Suite | None = None,
) -> int:
    """`base_suite` is the scratch copy in which the merge base was recorded."""
    comment = Comment(suite, pull)
    with portable():
        account, as_json = account_of(conclusive(suite, verdict), was_run), diff_json(verdict, {"recorded": was_run})
        write_report(suite, "diff.json", as_json)
        report.write_page(suite, verdict, base_suite, was_run)
        comment.publish(account, verdict, worst_before(suite, verdict, base_suite), was_run)
    step = f"Next: {account.advice} If the change is meant, commit the lines that reports/diff.md offers as "
    step = f"{step}{comment.accept_file}, each with your reason." if verdict.due else ""
    show(as_json.rstrip() if args.json else diff_text(account, verdict, wants_colour(), args.verbose, step))
    return WORSE if verdict.objections else PASSED


@contextmanager
def _no_workflow_commands() -> Iterator[None]:
    """GitHub takes some lines of a log for commands, and a team's own code may print a query that spells one."""
    if not services.is_github():
        yield
        return
    word = os.urandom(16).hex()
    print(f"::stop-commands::{word}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(f"::{word}::", file=sys.stderr, flush=True)
