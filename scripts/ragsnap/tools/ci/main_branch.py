"""What main retrieves at the merge base, which may be some edits past its baseline."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.git import GitError, Repository
from ragsnap.base.value_changes import WITH_VALUES, value_changes
from ragsnap.engine.progress import notify
from ragsnap.engine.scratch import Checkout, commit_copy
from ragsnap.gate.accepting import state_of
from ragsnap.gate.merge_base import MergeBase, read_merge_base
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.reference import MERGE_BASE
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.decisions import OF_RESULTS
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.recording.staleness import staleness
from ragsnap.suite.recording.watch import is_suites_own, other_changed_files
from ragsnap.suite.settings.rules import HTTP, PYTHON, SEEDED
from ragsnap.suite.suite import Suite, open_suite
from ragsnap.tools.ci.services import PullRequest


class _Recorded(NamedTuple):
    """What a commit retrieves in this job, and how that fares against its own baseline."""

    state: Baseline
    # The ids that its own check is red for, and those of them that got worse.
    due: Sequence[str]
    lost: Sequence[str]
    # Whether it got worse in a way that an accept file or an edit excuses.
    is_excused: bool


def find_base(suite: Suite, ref: str, pull: PullRequest | None) -> MergeBase | None:
    """It fetches the base branch, and what a shallow clone lacks. `ref` is the command line's."""
    if ref:
        branch = ref.removeprefix("origin/")
        refs = [ref, f"origin/{branch}"]
    elif pull:
        branch, refs = pull.base_branch, pull.base_refs
    else:
        return None
    repository, failure = Repository(suite.root), ""
    if not ref or repository.is_shallow or not repository.commit_of(ref):
        try:
            repository.fetch(branch)
        except GitError as error:
            failure = f"\n{error}"
            if repository.is_shallow:
                with suppress(GitError):  # The base may be a commit or a tag, and no branch.
                    repository.fetch()
    known = next(filter(repository.commit_of, refs), refs[0])
    try:
        commit = repository.merge_base(known)
    except GitError as error:
        raise GitError(f"{error}{failure}") from None
    return read_merge_base(suite, known if ref else f"origin/{branch}", commit)


class MainBranch:
    """`start` it before the branch is recorded, and `finish` it afterwards."""

    def __init__(self, suite: Suite, merge_base: MergeBase, typed: Mapping[str, str]) -> None:
        """`typed` are the settings of the command line, which hold for the merge base too."""
        self._suite, self._merge_base, self._typed = suite, merge_base, typed
        self._repository, self._opened = Repository(suite.root), ExitStack()
        self._commit = merge_base.base.commit
        baselines = self._repository.commits_touching([merge_base.root / "reports/baseline.json"], 1, self._commit)
        self._baseline_commit = baselines[0].id if baselines else self._commit
        self._run: Callable[[], _Recorded] | None = None
        self._doubt = ""
        # The suite in the scratch copy of the merge base, once that holds its results.
        self.recorded: Suite | None = None

    def __enter__(self) -> "MainBranch":
        return self

    def __exit__(self, *error: Any) -> None:
        self._opened.close()

    def start(self) -> None:
        if not self._merge_base.committed:
            return
        try:
            copy, self._then = self._copy_of(self._commit)
            if self._is_its_baseline(self._then):
                return
            self._check_apart(copy, self._then)
        except InputError as error:
            self._doubt = str(error)
            return
        call = (_record, self._then.root, self._typed)
        # An ingest or a service may need what the branch's has, and a model's vectors are best made once.
        if self._suite.settings.source == PYTHON and not self._suite.settings.lookup.ingest:
            self._run = self._opened.enter_context(copy.calling(*call))
        else:
            self._run = lambda: copy.call(*call)

    def finish(self, can_run: bool) -> MergeBase:
        """Where the merge base cannot be shown to retrieve otherwise, its baseline stands in."""
        merge_base, doubt = self._merge_base, self._doubt
        if self._run and not can_run:
            doubt = "it could not be run."
        elif self._run:
            notify(f"Recording {self._commit[:10]} in a scratch copy.")
            try:
                merge_base = self._with_results(self._run())
            except (InputError, BlockedError) as error:
                doubt = str(error).replace(f"{self._then.root}{os.sep}", "")
        if doubt:
            base = merge_base.base._replace(doubt=doubt)
            return merge_base._replace(base=base, changed_files=self._changed_files(self._baseline_commit))
        return merge_base._replace(kind=MERGE_BASE, changed_files=self._changed_files(self._commit))

    def _copy_of(self, commit: str) -> tuple[Checkout, Suite]:
        copy = self._opened.enter_context(commit_copy(self._suite, commit))
        try:
            return copy, open_suite(copy.place(self._merge_base.root.resolve()), self._typed)
        except InputError as error:
            raise InputError(str(error).replace(f"{copy.place(self._repository.top)}{os.sep}", "")) from None

    def _is_its_baseline(self, then: Suite) -> bool:
        """Whether its recording is the one that its baseline accepted, and no input has changed since."""
        baseline, lock = self._merge_base.committed, previous_lock(then.lock)
        if not (lock and baseline and baseline.lock and baseline == self._merge_base.state):
            return False
        has_lengths = all(entry.length is not None for entry in baseline.entries.values() if entry.docs)
        has_sketches = baseline.sketches or not lock.documents
        if not (lock.recording == baseline.lock.recording != "" and has_lengths and has_sketches):
            return False
        changed = self._repository.changed_between(self._baseline_commit, self._commit)
        if then.settings.source != SEEDED and not all(is_suites_own(self._merge_base.root, path) for path in changed):
            return False
        return not staleness(then, lock, load_cases(then.golden))

    def _check_apart(self, copy: Checkout, then: Suite) -> None:
        for settings in (then.settings, self._suite.settings) if then.settings.source != SEEDED else ():
            if settings.source == HTTP and not settings.lookup.serve:
                raise InputError("ragsnap does not start the service, so it cannot start main's (lookup.serve).")
            if not settings.runs_apart:
                raise InputError("the index may lie outside the checkout (lookup.local-index is not true).")
        if then.corpus.exists() and not then.corpus.resolve().is_relative_to(copy.place(self._repository.top)):
            raise InputError("its corpus is not in git.")

    def _with_results(self, recorded: _Recorded) -> MergeBase:
        """A scratch copy shares the branch's installed packages, so a loss there may still be the branch's."""
        merge_base = self._merge_base
        assert merge_base.committed and merge_base.state
        known, committed = merge_base.state.entries, merge_base.committed.entries
        unproved = {name: known[name] for name in recorded.due if name in known and known[name] != committed.get(name)}
        lost = [case_id for case_id in recorded.lost if case_id not in unproved]
        if lost or recorded.is_excused:
            copy, then = self._copy_of(self._baseline_commit)
            self._check_apart(copy, then)
            before = copy.call(_record, then.root, self._typed)
            if before.due or before.is_excused:
                raise InputError(f"even {self._baseline_commit[:10]}, which last changed it, fails in this job.")
        self.recorded = self._then
        base = merge_base.base._replace(lost=lost, is_red=any(case_id not in unproved for case_id in recorded.due))
        return merge_base._replace(
            base=base, state=recorded.state._replace(entries={**recorded.state.entries, **unproved})
        )

    def _changed_files(self, since: str) -> dict[str, str]:
        files = dict.fromkeys(other_changed_files(self._suite, self._repository, since), "")
        for name in (name for name in files if name.lower().endswith(WITH_VALUES)):
            path = self._suite.root / name
            with suppress(GitError, OSError):  # The file is named all the same.
                files[name] = value_changes(name, self._repository.read(since, path) or b"", path.read_bytes())
        return files


def _record(root: Path, typed: Mapping[str, str]) -> _Recorded:
    """It runs in the scratch copy, in a process of its own."""
    from ragsnap.engine.recording import Purpose, Recorder
    from ragsnap.engine.session import Session
    from ragsnap.engine.store.job import own_collection

    suite = open_suite(root, typed)
    with own_collection(suite) as job, Session() as session:
        session.ingest(job)
        session.seed(job)
        recorder = Recorder(job, load_cases(job.golden), session, previous_lock(job.lock), Purpose.RECORD)
        recorder.ask()
        recorder.finish()
    verdict = verdict_of(suite, is_main=True)
    lost = [case_id for case_id, terms in verdict.due.items() if any(term.kind in OF_RESULTS for term in terms)]
    lost += [case_id for case_id in verdict.due if verdict.change_of(case_id).likely and case_id not in lost]
    is_excused = bool(verdict.accepted) or any(change.slipped for change in verdict.changes.values())
    return _Recorded(state_of(verdict), list(verdict.due), lost, is_excused)
