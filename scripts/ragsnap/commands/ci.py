"""ci: all that a pull request's job does, or with --refresh the main branch's."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from ragsnap.base.console import complain, say, show, wants_colour, warn
from ragsnap.base.errors import BLOCKED, CANNOT_TELL, PASSED, WORSE, BlockedError, InputError
from ragsnap.base.files import shown
from ragsnap.base.git import Repository
from ragsnap.base.hints import command, portable
from ragsnap.base.secrets import MILVUS_TOKEN, from_environment, mask_known
from ragsnap.commands import baseline_update, report, snapshot
from ragsnap.commands.diff import add_base_flag, fresh, write_reports
from ragsnap.commands.refresh import live_session, needing_extra
from ragsnap.commands.unfinished import say_cannot_tell, without_paths
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import AddedFailing
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.render.diff_text import diff_text
from ragsnap.suite.baseline.reviewed import absence_notice
from ragsnap.suite.cases.golden import EXTRACTED, load_cases
from ragsnap.suite.reports import write_report
from ragsnap.suite.settings.declarations import DECLARED, KB_SCOPE, SEARCH_MODE
from ragsnap.suite.suite import Suite
from ragsnap.tools.ci import services
from ragsnap.tools.ci.comment import Comment, about_main
from ragsnap.tools.ci.merge_base import MergeBase, find_base, is_stale, judge
from ragsnap.tools.ci.services import PullRequest

_COMMIT_MESSAGE = "Refresh the retrieval baseline\n\nRecorded by `ragsnap ci --refresh`. The gate passed."


def add_flags(parser: ArgumentParser) -> None:
    add_base_flag(parser)
    parser.add_argument("--refresh", action="store_true", help="record, and commit the suite if the gate passes")


def run(suite: Suite, args: Namespace) -> int:
    pull = services.find_pull_request()
    if args.refresh and (pull or args.base):
        raise InputError("--refresh is for the main branch, so it takes no base and runs on no pull request.")
    with _no_workflow_commands():
        try:
            if not suite.baseline.exists():
                raise InputError(absence_notice(suite))
            diff, notes = _refresh(suite) if args.refresh else _check(suite, args, pull)
        except (InputError, BlockedError) as error:
            complain(str(error))
            publish_cannot_tell(suite, str(error))
            return BLOCKED if isinstance(error, BlockedError) else CANNOT_TELL
        show(diff_text(diff, wants_colour()))
        for note in notes:
            say(f"\n{note}")
        write_reports(suite, diff)
        report.write_page(suite, diff)
        comment = Comment(suite, pull)
        with portable():
            _publish(suite, comment.of_diff(diff, notes), comment)
    return WORSE if diff.objections else PASSED


def publish_cannot_tell(suite: Suite, message: str) -> None:
    """No report, and no comment of an earlier run, may still say PASS."""
    say_cannot_tell(suite, message)
    report.write_cannot_tell(suite, message)
    comment = Comment(suite, services.find_pull_request())
    _publish(suite, comment.of_error(without_paths(suite, message)), comment)


def _check(suite: Suite, args: Namespace, pull: PullRequest | None) -> tuple[Diff, list[str]]:
    base = _base(suite, args.base, pull)
    chosen = {SEARCH_MODE: args.search_mode, KB_SCOPE: args.kb_scope}
    typed = args.typed | {key: value for key, value in chosen.items() if value is not None}
    # Where a secret is missing, a service or a team's own code can fail in any way.
    lacks_secrets = (pull and pull.has_no_secrets) or _lacks_a_token(suite)
    unreachable = (BlockedError, InputError) if lacks_secrets else (BlockedError,)
    with services.tokens_withheld():
        was_stale, notes, problems = is_stale(suite), [], []
        try:
            if was_stale:
                snapshot.record(suite, load_cases(suite.golden), seeding=True)
            else:
                problems = _disproofs(suite)
        except unreachable as error:
            if was_stale:
                raise InputError(
                    f"The fixtures are stale, and this job cannot record them: {error}\n"
                    f"Run it again, or run `{command('snapshot')}` where the source can be reached and commit that."
                ) from None
            notes.append(f"Judged offline: the source could not be asked, so the fixtures are not proved. {error}")
        if problems:
            raise InputError("\n".join([*problems, f"Run `{command('snapshot')}`, and commit the result."]))
        judgement = judge(suite, base, was_stale, typed)
    return fresh(judgement.diff), [without_paths(suite, note) for note in (*about_main(judgement), *notes)]


def _base(suite: Suite, ref: str, pull: PullRequest | None) -> MergeBase | None:
    if ref:
        branch = ref.removeprefix("origin/")
        return find_base(suite, branch, [ref, f"origin/{branch}"], must_fetch=False)
    return find_base(suite, pull.base_branch, pull.base_refs, must_fetch=True) if pull else None


def _lacks_a_token(suite: Suite) -> bool:
    """Whether the suite asks a service whose token is not set."""
    settings = suite.settings
    variables = [each.rule.secret for key, each in DECLARED.items() if settings.reads(key) and settings.value(key)]
    if settings.milvus.is_server:
        variables.append(MILVUS_TOKEN)
    return any(name and not from_environment(name) for name in variables)


def _disproofs(suite: Suite) -> list[str]:
    if suite.settings.milvus.is_server:  # There, the collection may be another branch's.
        with live_session(suite) as session:
            session.seed(suite)
    return snapshot.disproofs(suite, load_cases(suite.golden))


def _refresh(suite: Suite) -> tuple[Diff, list[str]]:
    repository = Repository(suite.root)
    if repository.has_changed([suite.corpus, suite.settings_file], "HEAD"):
        warn(f"{shown(suite.corpus)} or the settings have changes that are not committed, and are recorded too.")
    with services.tokens_withheld():
        diff = _recorded(suite)
        if not diff.objections and _renew_drafts(suite):
            renewed = _recorded(suite)
            # A new draft that fails from the start has lost nothing.
            if not all(isinstance(each, AddedFailing) for each in renewed.objections):
                diff = renewed
            diff.uncovered = renewed.uncovered
        if diff.objections:
            return diff, ["Nothing was committed. Mend the loss, or merge a file that accepts it."]
        baseline_update.update(suite)
        of_cases = [suite.golden, suite.golden.with_name("drafted.json"), suite.accept_folder]
        of_results = [suite.fixtures, suite.baseline, suite.baseline.with_suffix(".md"), suite.blocked_record]
        commit = repository.commit([*of_cases, *of_results], _COMMIT_MESSAGE)
    return diff, [f"Committed the suite as {commit[:10]}." if commit else "The suite is up to date: nothing to commit."]


def _renew_drafts(suite: Suite) -> bool:
    if not any(case.origin == EXTRACTED for case in load_cases(suite.golden)):
        return False  # Such a suite may be without the packages that drafting imports.
    with needing_extra(suite):
        from ragsnap.tools.draft.run import refresh_drafts

        done = refresh_drafts(suite)
    say(f"Drafts: {len(done.drafts):,} new, {len(done.outdated):,} outdated and removed, {len(done.moved):,} moved.")
    return bool(done.drafts or done.outdated or done.moved)


def _recorded(suite: Suite) -> Diff:
    snapshot.record(suite, load_cases(suite.golden), seeding=True)
    return fresh(diff_of(suite))


def _publish(suite: Suite, markdown: str, comment: Comment) -> None:
    markdown = mask_known(markdown)
    write_report(suite, "diff.md", markdown)
    try:
        services.add_to_summary(markdown)
    except OSError as error:
        warn(f"The job's summary was not written: {error.strerror}.")
    try:
        if comment.pull:
            services.keep_comment(comment.pull, markdown, comment.marker)
    except services.CommentError as error:
        warn(f"The comment was not posted: {error}")


@contextmanager
def _no_workflow_commands() -> Iterator[None]:
    """GitHub takes some lines of a log for commands, and a team's own code may print a query that spells one."""
    if not services.is_github():
        yield
        return
    word = os.urandom(16).hex()
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        print(f"::{word}::", flush=True)
